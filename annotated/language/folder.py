"""A language model's files: a folder of ours, a published GPT-2 or Llama, or an adapter."""

import functools
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from annotated.config import Config
from annotated.imported import GPT2, Llama, load_gpt2, load_llama
from annotated.imported.files import TOKENIZER, Unavailable, locate
from annotated.language import adapter
from annotated.language.template import SETTINGS, Source, read_template
from annotated.language.tokenizer import TextTokenizer
from annotated.modern import LlamaConfig
from annotated.probing.parts import is_ours
from annotated.storage import folder as storage
from annotated.storage.files import write_atomically

FILES = storage.CONFIG, storage.WEIGHTS, TOKENIZER
KINDS: dict[str, tuple[type[Config], Any]] = {"gpt2": (Config, GPT2), "llama": (LlamaConfig, Llama)}
LOADERS: dict[object, Any] = {"gpt2": load_gpt2, "llama": load_llama}


class Saved(NamedTuple):
    """What a language model's folder holds."""

    model: nn.Module
    tokenizer: TextTokenizer
    config: Config  # from which the model was made
    template: Callable[[], Source] = dict  # called late, since it may download


def kind_of(config: Config) -> str:
    """Name the architecture that this config makes."""
    return "llama" if isinstance(config, LlamaConfig) else "gpt2"


def fewest_parameters(config: Config) -> int:
    """Give a lower bound on a stack's size, so that an absurd one is never built."""
    layer = 2 * config.heads * config.head_dimension + 2 * config.d_ff
    learned = config.max_length * (config.positions == "learned")
    return config.d_model * (config.vocab_size + config.encoder_layers * layer + learned)


def save_folder(folder: Path, saved: Saved, unfinished_at: int | None = None) -> None:
    """Write a model folder."""
    model, tokenizer, config, find_template = saved
    settings: dict[str, Any] = {"format": storage.FORMAT, "language_model": kind_of(config)}
    settings |= {"model": asdict(config), "start": tokenizer.start, "ends": tokenizer.ends}
    if source := template_if_any(find_template):
        settings["chat"] = source
    own = not (is_ours(model, KINDS[kind_of(config)][1]) and model.config == config)
    storage.write_files(folder, model, settings, (TOKENIZER, tokenizer.content), own, unfinished_at)


def template_if_any(find: Callable[[], Source]) -> Source:
    """A model is worth saving even if its chat template cannot be had."""
    try:
        return find()
    except (Unavailable, ValueError):
        return {}


def save_adapter(folder: Path, model: nn.Module, base: str | Path, chat: Source) -> None:
    """Write LoRA's matrices, with the chat template that they were trained under."""
    if (folder / storage.CONFIG).exists():
        raise FileExistsError(f"{folder} holds a whole model: give the adapter a folder of its own")
    weights, settings = adapter.adapter_files(model, base).items()
    # As in a model folder, the large file goes first and the settings last.
    for name, content in (weights, (SETTINGS, json.dumps(chat, indent=2).encode()), settings):
        write_atomically(folder / name, content)


def load_unmerged(folder: Path, make: storage.Make | None = None) -> tuple[Saved, adapter.Factors]:
    """Read an adapter, and the model that it corrects."""
    with storage.explained(folder, advice=False):
        if (storage.find_folder(base := adapter.read_base(folder)) / storage.ADAPTER).is_file():
            raise ValueError(f"it corrects '{base}', which is an adapter too")
    try:
        saved = load_folder(base, make)
    except Unavailable as error:
        hint = f"if it has moved, say where in {storage.ADAPTER}"
        raise Unavailable(
            f"'{folder}' is an adapter for another model ({hint}): {error}"
        ) from error
    with storage.explained(folder, advice=False):
        factors = adapter.read_factors(folder, saved.model)
    own = read_template(folder)
    return saved._replace(template=own.copy) if own else saved, factors


def load_folder(name: str | Path, make: storage.Make | None = None) -> Saved:
    """Read a shipped model, a folder, or a model on the hub, into `make(config)` or our class."""
    if ((folder := storage.find_folder(name)) / storage.ADAPTER).is_file():
        saved, factors = load_unmerged(folder, make)
        adapter.add_factors(saved.model, factors)
        return saved
    if (folder / storage.TOKENIZER).is_file() and not (folder / TOKENIZER).is_file():
        raise ValueError(
            f"'{name}' has no {TOKENIZER}: if it is a translator, use `annotated translate`"
        )
    source = folder if folder.is_dir() else name
    folder = locate(source, storage.CONFIG, TOKENIZER)
    with storage.explained(name, advice=not make):
        settings = storage.read_json(folder)
        if "language_model" in settings:
            return _read(locate(folder, *FILES), make)
        if settings.get("model_type") not in LOADERS:
            raise ValueError(f"its type is {settings.get('model_type')!r}, not gpt2 or llama")
    model = LOADERS[settings["model_type"]](source, *([make] if make else []))
    ends = settings.get("eos_token_id")
    ends = [] if ends is None else ends if isinstance(ends, list) else [ends]
    # A small model's settings often keep these ids from the large one's vocabulary.
    start, known = settings.get("bos_token_id"), range(model.config.vocab_size)
    start, ends = start if start in known else None, [end for end in ends if end in known]
    tokenizer = TextTokenizer((folder / TOKENIZER).read_bytes(), start, ends)
    _check_fit(tokenizer, model.config)
    lasting = source.absolute() if isinstance(source, Path) else source  # whatever the directory
    find_template = functools.partial(read_template, lasting)
    return Saved(model, tokenizer, model.config, find_template)


def _read(folder: Path, make: storage.Make | None) -> Saved:
    settings = storage.read_format(folder)
    if settings["language_model"] not in KINDS:
        raise ValueError(f"upgrade this package to read a {settings['language_model']!r}")
    if settings.get("own_model") and not make:
        raise ValueError("it has your own parts: open it with LanguageModel.load(..., model=make)")
    sizes, ours = KINDS[settings["language_model"]]
    config, content = sizes(**settings["model"]), (folder / TOKENIZER).read_bytes()
    fewest = 0 if make else fewest_parameters(config)
    model = storage.read_model(
        folder, settings, (TOKENIZER, content), lambda: (make or ours)(config), fewest
    )
    tokenizer = TextTokenizer(content, settings.get("start"), settings.get("ends", ()))
    _check_fit(tokenizer, config)
    return Saved(model, tokenizer, config, dict(settings.get("chat", {})).copy)


def _check_fit(tokenizer: TextTokenizer, config: Config) -> None:
    if len(tokenizer) > config.vocab_size or tokenizer.start not in range(config.vocab_size):
        raise ValueError(f"{TOKENIZER} has tokens beyond the model's {config.vocab_size:,}")
