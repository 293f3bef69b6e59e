"""Model folders: `config.json`, `model.safetensors` and a tokenizer. Nothing is pickled."""

import json
import sys
import textwrap
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import nn

from annotated.config import Config
from annotated.data.tokenizer import Tokenizer
from annotated.model import Transformer
from annotated.probing.parts import is_ours
from annotated.probing.weights import Weights, load_weights, weights_of
from annotated.storage.files import write_atomically
from annotated.storage.tensors import checksum, read_tensors

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "models"
FILES = CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.model"
TEXT_TOKENIZER = "tokenizer.json"  # a language model's, in the place of TOKENIZER
ADAPTER = "adapter_config.json"  # a LoRA adapter's, in the place of CONFIG
CHECKPOINT = "checkpoint.safetensors"  # a run's, beside the model that it trains
LENGTH_PENALTY = 1.4  # for a new model: the best on validation for the shipped ones
_LARGEST = {CONFIG: 2**16, TOKENIZER: 2**26}  # in bytes, far above any real one

Make = Callable[[Config], nn.Module]


class Saved(NamedTuple):
    """What a model folder holds."""

    model: nn.Module
    tokenizer: Tokenizer
    length_penalty: float
    config: Config  # from which the model was made


def save_folder(folder: Path, saved: Saved, unfinished_at: int | None = None) -> None:
    """Write a translator's folder."""
    model, tokenizer, length_penalty, config = saved
    _check_penalty(length_penalty := float(length_penalty))
    settings = {"format": FORMAT, "model": asdict(config), "length_penalty": length_penalty}
    own = not (is_ours(model) and model.config == config)
    write_files(folder, model, settings, (TOKENIZER, tokenizer.to_bytes()), own, unfinished_at)


def write_files(
    folder: Path,
    model: nn.Module,
    settings: dict[str, Any],
    tokenizer: tuple[str, bytes],
    own: bool,
    unfinished_at: int | None,
) -> None:
    """Write any task's folder. The configuration goes last: a folder that has one is whole."""
    marks = {"own_model": own, "unfinished_at": unfinished_at}
    settings = settings | {name: value for name, value in marks.items() if value}
    weights, (file, pieces) = weights_of(model), tokenizer
    # One entry, because safetensors writes several in an order that differs from run to run.
    metadata = {"crc32": " ".join(checksums(weights, settings, pieces))}
    # The large file goes first: if the disk is too full for it, the old model stays whole.
    write_atomically(folder / WEIGHTS, safetensors.torch.save(weights, metadata))
    write_atomically(folder / file, pieces)
    write_atomically(folder / CONFIG, (json.dumps(settings, indent=2) + "\n").encode())
    (folder / ADAPTER).unlink(missing_ok=True)  # an overwritten adapter would be opened first


def holds_a_model(folder: Path) -> bool:
    """Say whether the folder has any file of a translator or of a language model."""
    return any((folder / file).exists() for file in (*FILES, TEXT_TOKENIZER, ADAPTER))


@contextmanager
def free_folder(name: str | Path, overwrite: bool) -> Iterator[Path]:
    """Give the path to save a model at. Only with `overwrite` may it hold one already.

    New weights put a run's checkpoint aside, since to resume it would write over them.
    """
    if holds_a_model(folder := output_folder(name)) and not overwrite:
        raise FileExistsError(f"{folder} holds a model already: add overwrite=True to replace it")
    run = folder / CHECKPOINT

    def weights() -> list[int]:
        files = sorted(folder.glob(f"*{WEIGHTS}")) if run.exists() else []
        return [sum(map(checksum, read_tensors(file)[0].values())) for file in files]

    before = None
    with suppress(ValueError):  # damaged weights may be replaced too
        before = weights()
    yield folder
    if run.exists() and weights() != before:
        run.replace(run.with_stem("checkpoint_replaced"))


def output_folder(name: str | Path) -> Path:
    """Give the path for a new model, unless its name would open a shipped one."""
    if name in _shipped():
        raise ValueError(f"'{name}' names a shipped model: choose another, such as my-{name}")
    if (folder := Path(name).expanduser()).is_file():
        raise NotADirectoryError(f"{folder} is a file: name a folder for the model")
    return folder


def find_folder(name: str | Path) -> Path:
    """Give a shipped model's folder by its name, or else take the name for a path."""
    return SHIPPED / name if name in _shipped() else Path(name).expanduser()


def load_folder(name: str | Path, make: Make | None = None) -> Saved:
    """Read a translator by its name or its path, into `make(config)` or our class."""
    folder = find_folder(name)
    of_text = (folder / TEXT_TOKENIZER).is_file() or (folder / ADAPTER).is_file()
    if of_text and not (folder / TOKENIZER).is_file():
        raise ValueError(f"'{name}' is no translator: `annotated generate` takes a language model")
    for file in FILES:
        if not (folder / file).is_file():
            raise FileNotFoundError(
                f"no model at '{name}' ({file} is missing): "
                f"give {', '.join(_shipped(TOKENIZER))}, or a folder that `annotated train` wrote"
            )
    with explained(name, advice=not make):
        return _read(folder, make)


@contextmanager
def explained(name: str | Path, advice: bool) -> Iterator[None]:
    """Turn whatever a damaged folder raises into one line."""
    try:
        yield
    except (ValueError, TypeError, RuntimeError) as error:
        cause = textwrap.shorten(str(error), 400, placeholder=" ...")
        way_out = " (if it is damaged, copy the folder again or train anew)" * advice
        raise ValueError(f"cannot open the model in '{name}': {cause}{way_out}") from error


def read_json(folder: Path) -> dict[str, Any]:
    """Give what `config.json` holds, whoever wrote it."""
    try:
        settings = json.loads((folder / CONFIG).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{CONFIG} is not valid JSON: {error}") from error
    return settings if isinstance(settings, dict) else {}


def read_format(folder: Path) -> dict[str, Any]:
    """Give what a `config.json` of ours holds."""
    if type((settings := read_json(folder)).get("format")) is not int:
        raise ValueError(f"{CONFIG} has no format number, so `annotated train` did not write it")
    if settings["format"] != FORMAT:
        raise ValueError(f"it has format {settings['format']}; upgrade this package to read it")
    if not isinstance(settings.get("model"), dict):
        raise ValueError(f'{CONFIG} lacks the sizes under "model"')
    return settings


def read_settings(folder: Path) -> dict[str, Any]:
    """Give what a translator's `config.json` holds."""
    settings = read_format(folder)
    _check_penalty(settings.get("length_penalty"))
    return settings


def fewest_parameters(config: Config) -> int:
    """Give a lower bound on a `Transformer`'s size, so that an absurd one is never built."""
    layers = config.encoder_layers + config.decoder_layers
    rows = config.vocab_size + layers * (4 * config.d_model + 2 * config.d_ff)
    return config.d_model * (rows + config.max_length * (config.positions == "learned"))


def checksums(weights: Weights, settings: dict[str, Any], pieces: bytes) -> list[str]:
    """Give one for each file. That of the settings leaves out what is there to be edited."""
    total = 0
    for name in sorted(weights):
        total = checksum(weights[name], total)
    sizes = json.dumps(settings["model"], sort_keys=True).encode()
    return [str(total), str(zlib.crc32(sizes)), str(zlib.crc32(pieces))]


def read_model(
    folder: Path,
    settings: dict[str, Any],
    tokenizer: tuple[str, bytes],
    make: Callable[[], nn.Module],
    fewest: int,
) -> nn.Module:
    """Check a folder's files against their checksums, make the model, and give it its weights."""
    weights, metadata = read_tensors(folder / WEIGHTS)
    # The shipped models keep theirs in the settings. Weights from another program have none.
    found = checksums(weights, settings, tokenizer[1])
    stored = str(metadata.get("crc32", settings.get("crc32", ""))).split() or found
    if stored[0] != found[0]:
        raise ValueError(f"{WEIGHTS} is damaged: its checksum is wrong")
    if stored[-1] != found[-1]:
        raise ValueError(f"{tokenizer[0]} is damaged, or belongs to another model")
    if fewest > sum(w.numel() for w in weights.values()):
        raise ValueError(f"{CONFIG} describes a larger model than {WEIGHTS} holds")
    with torch.random.fork_rng(devices=[]):  # loading should not disturb a seeded experiment
        model = make()
    load_weights(model, weights)
    for name, parameter in model.named_parameters():
        if not parameter.isfinite().all():
            raise ValueError(f"{WEIGHTS} has NaN or infinite values in {name}")
    if stored[1:-1] not in ([], found[1:-1]):
        print(f"{folder / CONFIG} was edited: the model was trained otherwise", file=sys.stderr)
    if step := settings.get("unfinished_at"):
        print(f"{folder} holds step {step} of a run that is not finished", file=sys.stderr)
    return model.eval()


def _check_penalty(alpha: object) -> None:
    if not (isinstance(alpha, int | float) and 0 <= alpha <= 10):
        raise ValueError(f"length_penalty must be a number from 0 to 10, not {alpha!r}")


def _shipped(file: str = CONFIG) -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{file}"))


def _read(folder: Path, make: Make | None) -> Saved:
    for file, largest in _LARGEST.items():
        if not 0 < (size := (folder / file).stat().st_size) <= largest:
            raise ValueError(f"{file} is damaged: it has {size:,} bytes")
    settings, pieces = read_settings(folder), (folder / TOKENIZER).read_bytes()
    config = Config(**settings["model"])
    if settings.get("own_model") and not make:
        raise ValueError("it has your own parts, so open it with Translator.load(..., model=make)")

    def build() -> nn.Module:
        if (size := len(Tokenizer(pieces))) != config.vocab_size:
            raise ValueError(f"{TOKENIZER} has {size} subwords, not {config.vocab_size}")
        return (make or Transformer)(config)

    fewest = 0 if make else fewest_parameters(config)
    model = read_model(folder, settings, (TOKENIZER, pieces), build, fewest)
    return Saved(model, Tokenizer(pieces), float(settings["length_penalty"]), config)
