"""The one writer and the one reader of our model folders. Nothing is pickled.

`config.json` has these entries:

- `format`, which is 1, and the `model`'s config.
- `length_penalty`, in a translator: the exponent for beam search.
- `language_model`, in a language model: "llama", "llama family" (see `annotated.families`),
  "gpt2", or "gpt2 with eps" if its norms have an unusual epsilon. `start` and `ends` are the ids
  that start and end a text, and `chat` is any chat template.
- `own_model` marks a model with a user's parts. `outputs` then has a few of its log-probabilities,
  by which another model is refused.
- `unfinished_at` is the step of a run that has not ended.

`model.safetensors` holds the parameters by name, a tied matrix only once, and a checksum for each
of the three files. An edit to the sizes in `config.json` that still fits the weights gets a note.
"""

import copy
import json
import textwrap
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil
import safetensors.torch
import torch
from torch import nn

from annotated.config import Config
from annotated.probing.heads import with_zeros_for_ablations
from annotated.probing.weights import Weights, load_weights, weights_of
from annotated.rewire import build, differences
from annotated.runtime import say
from annotated.storage.files import Settings, read_json, write_atomically, write_json
from annotated.storage.outputs import differ, outputs_of
from annotated.storage.places import ADAPTER, CONFIG, WEIGHTS, free_folder
from annotated.storage.tensors import crc32, read_tensors

FORMAT = 1
OTHER_PARTS = "it has your own parts, so open it with model=make, where make builds the same parts"

Make = Callable[[Config], nn.Module]


class Bundle:
    """A model with its tokenizer and its config, which is what a model folder holds."""

    # By the name that config.json has under "language_model": the config's class and the model's.
    architectures: ClassVar[dict[Any, tuple[Any, Any]]]
    tokenizer_file: ClassVar[str]
    stacks: ClassVar[int]  # a translator has two, and is called with tokens for each
    tokenizer: Any
    config: Any = None  # from which the model was made
    _model: Any = None

    @property
    def model(self) -> Any:
        """The network. If you assign one of other sizes, it brings its config."""
        return self._model

    @model.setter
    def model(self, model: nn.Module) -> None:
        config = getattr(model, "config", None)
        if isinstance(config, Config) and config != getattr(self._model, "config", None):
            self.config = config
        self._model = model

    def with_model(self, model: nn.Module) -> Self:
        """Give a copy with another model, and the same tokenizer."""
        other = copy.copy(self)
        other.model = model
        return other

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a model folder. Only with `overwrite` may it hold a model already."""
        with free_folder(folder, overwrite) as path:
            self.write(path)

    def settings(self) -> dict:
        """Give the task's entries of config.json."""
        raise NotImplementedError

    def write(self, folder: Path, unfinished_at: int | None = None) -> None:
        """Write the files. The settings go last, so a folder that has them is whole."""
        if not isinstance(self.config, Config):
            raise ValueError("set translator.config to the Config from which the model was made")
        settings = {"format": FORMAT, **self.settings(), "model": asdict(self.config)}
        model = with_zeros_for_ablations(self.model)
        _, ours = self.architectures[settings.get("language_model")]
        if differences(model, ours, self.config):
            settings |= {"own_model": True, "outputs": outputs_of(model, self.config, self.stacks)}
        if unfinished_at:
            settings["unfinished_at"] = unfinished_at
        weights = weights_of(model)
        tokenizer = self.tokenizer.to_bytes()
        # One entry, because safetensors writes several in an order that differs from run to run.
        metadata = {"crc32": " ".join(_checksums(weights, settings, tokenizer))}
        # The large file goes first: if the disk is too full for it, the old model stays whole.
        write_atomically(folder / WEIGHTS, safetensors.torch.save(weights, metadata))
        write_atomically(folder / self.tokenizer_file, tokenizer)
        write_json(folder / CONFIG, settings)
        (folder / ADAPTER).unlink(missing_ok=True)  # an overwritten adapter would be opened first

    @classmethod
    def read(cls, folder: Path, make: Make | None) -> tuple[nn.Module, Config, bytes, Settings]:
        """Check the files, and give `make(config)` or our model, the tokenizer and the settings."""
        settings = read_json(folder / CONFIG)
        if settings["format"] != FORMAT:
            raise ValueError(
                f"it has format {settings['format']!r}; upgrade this package to read it"
            )
        if (name := settings.get("language_model")) not in cls.architectures:
            raise ValueError(f"upgrade this package to read a {name!r}")
        sizes, ours = cls.architectures[name]
        config = sizes(**settings.section("model"))
        tokenizer = (folder / cls.tokenizer_file).read_bytes()
        weights, metadata = read_tensors(folder / WEIGHTS)

        # The shipped models keep theirs in the settings. Weights from another program have none.
        found = _checksums(weights, settings, tokenizer)
        stored = str(metadata.get("crc32", settings.get("crc32", ""))).split() or found
        if stored[0] != found[0]:
            raise ValueError(f"{WEIGHTS} is damaged: its checksum is wrong")
        if stored[-1] != found[-1]:
            raise ValueError(f"{cls.tokenizer_file} is damaged, or belongs to another model")

        if not make:
            if settings.get("own_model"):
                raise ValueError(OTHER_PARTS)
            if fewest_parameters(config, cls.stacks) > sum(w.numel() for w in weights.values()):
                raise ValueError(f"{CONFIG} describes a larger model than {WEIGHTS} holds")
        with torch.random.fork_rng(devices=[]):  # loading should not disturb a seeded experiment
            model = build(make or ours, config).eval()
        load_weights(model, weights)
        for name, parameter in model.named_parameters():
            if not parameter.isfinite().all():
                raise ValueError(f"{WEIGHTS} has NaN or infinite values in {name}")
        if settings.get("own_model"):
            outputs = outputs_of(model, config, cls.stacks)
            if not differences(model, ours, config) or differ(settings.get("outputs", []), outputs):
                raise ValueError(
                    "it has your own parts, and was saved with other code than this model's. To "
                    f'take its weights all the same, delete "own_model" in {CONFIG}'
                )

        if stored[1:-1] not in ([], found[1:-1]):
            say(f"{folder / CONFIG} was edited: the model was trained otherwise")
        note_if_unfinished(folder, settings)
        return model, config, tokenizer, settings


def fewest_parameters(config: Config, stacks: int = 1) -> int:
    """Count a model's matrices, short of any cross-attention, so that none too large is built."""
    layers = config.encoder_layers + config.decoder_layers * (stacks - 1)
    heads = config.heads + (getattr(config, "key_heads", None) or config.heads)
    inner = config.d_ff * (3 if config.activation == "silu" else 2)  # SwiGLU has a gate
    rows = layers * (2 * heads * config.head_dimension + inner)
    rows += config.vocab_size * (2 - config.tie_embeddings)
    rows += config.max_length * (config.positions == "learned")
    return config.d_model * rows


def check_memory(needed: int, work: str, way_out: str) -> None:
    """Refuse work that needs more bytes than the machine has."""
    if needed > (there := psutil.virtual_memory().total):
        raise ValueError(
            f"{work} takes over {needed / 1e9:,.1f} GB of memory, and there are "
            f"{there / 1e9:,.1f}: {way_out}"
        )


def note_if_unfinished(folder: Path, settings: dict) -> None:
    """Say so if these are the settings of a model whose run has not ended."""
    if step := settings.get("unfinished_at"):
        say(f"{folder} holds step {step} of a run that is not finished")


@contextmanager
def explained(name: str | Path, advice: bool) -> Iterator[None]:
    """Turn whatever a damaged folder raises into one line."""
    try:
        yield
    except (ValueError, TypeError, RuntimeError) as error:
        cause = textwrap.shorten(str(error), 400, placeholder=" ...")
        way_out = " (if it is damaged, copy the folder again or train anew)" if advice else ""
        raise ValueError(f"cannot open the model in '{name}': {cause}{way_out}") from error


def _checksums(weights: Weights, settings: dict, tokenizer: bytes) -> list[str]:
    """Give one for each file. That of the settings leaves out what is there to be edited."""
    total = 0
    for name in sorted(weights):
        total = crc32(weights[name], total)
    sizes = json.dumps(settings["model"], sort_keys=True).encode()
    return [str(total), str(zlib.crc32(sizes)), str(zlib.crc32(tokenizer))]
