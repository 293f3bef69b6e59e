"""Train a translator, or a language model on --text or --chat."""

import argparse
import io
import sys
from collections.abc import Iterable
from contextlib import redirect_stderr
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from annotated.cli.options import add_common, add_data, pairs_of, refuse
from annotated.config import Config
from annotated.field_types import Count, kind_of
from annotated.training.recipe import CHAT_RECIPE, PAIRS_ONLY, PAIRS_RECIPE, TEXT_RECIPE, Recipe

# The fields of Config that `train` offers, and their meaning.
MODEL_OPTIONS = {
    "vocab_size": "most subwords in the tokenizer",
    "d_model": "dimension of each token's vector",
    "heads": "attention heads",
    "d_ff": "inner dimension of the feed-forward network",
    "encoder_layers": "layers in the encoder",
    "decoder_layers": "layers in the decoder",
    "dropout": "dropout on embeddings and sublayers",
    "norm": "norm after the sum, or before the sublayer",
    "positions": "positional encoding; bias is ALiBi, rotary RoPE",
}
# Those that only a language model has: the field of its config, and its meaning.
TEXT_OPTIONS = {
    "layers": ("encoder_layers", "layers"),
    "context": ("max_length", "tokens that it reads at once"),
    "key_heads": ("key_heads", "heads of keys and values (default: as many as --heads)"),
}
COLUMNS = "prompt_column", "answer_column"
TRANSLATORS_ONLY = ["encoder_layers", "decoder_layers", "norm", "positions", *PAIRS_ONLY]
TRANSLATORS_ONLY += ["target", "val_pairs", "val_source", "val_target"]


def add_options(command: argparse.ArgumentParser) -> None:
    add_data(command, chat=True)
    command.add_argument("--out", required=True, metavar="FOLDER", help="where the model goes")
    command.add_argument("--resume", action="store_true", help="go on from --out's checkpoint")
    command.add_argument("--start-from", metavar="MODEL", help="take its weights and tokenizer")
    command.add_argument("--lora", type=int, metavar="RANK", help="with --chat, train an adapter")
    columns = command.add_argument_group("columns, with --chat (default: by their names)")
    columns.add_argument("--prompt-column", action="append", metavar="NAME", help="repeat to join")
    columns.add_argument("--answer-column", metavar="NAME")
    add_common(command)
    validation = command.add_argument_group("validation (default: split off the training data)")
    files = validation.add_mutually_exclusive_group()
    files.add_argument("--val-pairs", metavar="FILE", help="like --pairs")
    files.add_argument("--val-source", metavar="FILE", help="like --source")
    files.add_argument("--val-text", metavar="FILE", help="like --text")
    files.add_argument("--val-chat", metavar="FILE", help="like --chat")
    validation.add_argument("--val-target", metavar="FILE", help="like --target")
    recipe, model = command.add_argument_group("recipe"), command.add_argument_group("model")
    length = recipe.add_mutually_exclusive_group()
    for option in fields(Recipe):
        group = length if option.name in ("steps", "minutes") else recipe
        default = getattr(PAIRS_RECIPE, option.name)
        others = {"text": TEXT_RECIPE, "chat": CHAT_RECIPE} if option.name not in PAIRS_ONLY else {}
        values = {flag: getattr(other, option.name) for flag, other in others.items()}
        also = "".join(f", {v} with --{flag}" for flag, v in values.items() if v != default)
        usual = "" if default is None else f" (default: {default}{also})"
        _add_setting(group, option.name, option.type, option.metadata["help"] + usual)
    for name, meaning in MODEL_OPTIONS.items():
        _add_setting(model, name, Config.__annotations__[name], meaning)
    language = command.add_argument_group("language model, with --text")
    for name, (_, meaning) in TEXT_OPTIONS.items():
        _add_setting(language, name, Count, meaning)


def run(args: argparse.Namespace) -> None:
    _refuse_unused(args)
    from annotated.parallel.world import join_world

    recipe = _given(args, [option.name for option in fields(Recipe)])
    if args.minutes is not None:
        recipe["steps"] = None  # which a resumed run may have
    options = {"recipe": recipe, **_given(args, ["start_from", "resume", "device", "lora"])}
    sizes = {TEXT_OPTIONS[name][0]: value for name, value in _given(args, TEXT_OPTIONS).items()}
    if sizes := sizes | _given(args, MODEL_OPTIONS):
        options["config"] = sizes
    # Ranks meet before anything can fail, so that none is left waiting for one that has.
    with join_world(args.device) as ranks:
        # Every rank reads the data, but only the first shows the notes on it.
        with redirect_stderr(io.StringIO() if ranks.rank else sys.stderr):
            train, data, validation = _read_data(args)
        train(data, args.out, validation=validation, **options)
    if ranks.rank == 0:
        print(args.out)


def _refuse_unused(args: argparse.Namespace) -> None:
    if args.start_from and args.vocab_size:
        raise ValueError("--start-from brings its own tokenizer: leave out --vocab-size")
    if args.chat is not None:
        unused = [*TRANSLATORS_ONLY, *TEXT_OPTIONS, *MODEL_OPTIONS, "val_text", "sublayer_scale"]
        refuse(args, unused, "has no use in tuning a model: leave it out with --chat")
        if not args.start_from:
            usual = "--start-from HuggingFaceTB/SmolLM2-135M-Instruct"
            example = "the --start-from that the run began with" if args.resume else usual
            raise ValueError(f"--chat tunes a model that is trained already: add {example}")
        return
    refuse(args, ["lora", "val_chat", *COLUMNS], "needs --chat")
    if args.text is None:
        refuse(args, [*TEXT_OPTIONS, "val_text"], "is for a language model, and so needs --text")
    else:
        refuse(args, TRANSLATORS_ONLY, "is for a translator: leave it out with --text")


def _read_data(args: argparse.Namespace) -> tuple[Any, ...]:
    """Give the function that trains, its training data and its validation data."""
    from annotated import data, language, training

    def read(reader: Any, *paths: str | None) -> list[Any]:
        columns = _given(args, COLUMNS)
        return [None if path is None else reader(path, args.encoding, **columns) for path in paths]

    if args.chat is not None:
        return language.train_chat_model, *read(data.read_chats, args.chat, args.val_chat)
    if args.text is not None:
        return language.train_language_model, *read(data.read_text, args.text, args.val_text)
    return training.train_translator, pairs_of(args, "train"), pairs_of(args, "val", "val-")


def _add_setting(group: Any, name: str, kind: Any, meaning: str) -> None:
    flag = "--" + name.replace("_", "-")
    choices = get_args(kind_of(kind))  # or else the number's type, with its description and test
    if get_origin(kind) is Literal:
        group.add_argument(flag, choices=choices, help=meaning)
    elif choices[0] is bool:
        group.add_argument(flag, action="store_true", default=None, help=meaning)
    else:
        group.add_argument(flag, type=choices[0], metavar="N", help=meaning)


def _given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
