"""The options that several commands share, the data that they name, and their output."""

import errno
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable
from typing import Any


def add_common(command: ArgumentParser) -> None:
    command.add_argument("--encoding", help="of the text (default: detected)")
    add_device(command)


def add_device(command: ArgumentParser) -> None:
    command.add_argument("--device", help="cpu, cuda or mps (default: cuda if there is one)")


def add_search(command: ArgumentParser) -> None:
    command.add_argument("--model", help="a shipped model, such as de-en, or a model folder")
    command.add_argument("--beam", type=int, help="1 is greedy (default: 5, or 20 with --rerank)")
    command.add_argument(
        "--rerank", metavar="REVERSE_MODEL", help="choose from the beam by translating back"
    )
    add_common(command)


def add_data(command: ArgumentParser, chat: bool = False) -> None:
    data = command.add_mutually_exclusive_group(required=True)
    data.add_argument("--multi30k", choices=["de-en", "en-de"], help="use Multi30k's captions")
    data.add_argument("--pairs", metavar="FILE", help="a table: sentence, translation")
    data.add_argument("--source", metavar="FILE", help="one sentence a line")
    data.add_argument("--text", metavar="FILE", help="running text, for a language model")
    if chat:
        data.add_argument("--chat", metavar="FILE", help="conversations, or prompts and answers")
    command.add_argument("--target", metavar="FILE", help="the translations of --source")


def pairs_of(args: Namespace, split: str, prefix: str = "") -> list[tuple[str, str]]:
    """Read the files that the flags with this prefix name, or else Multi30k if it is asked for."""
    from annotated.data import load_multi30k, read_pairs

    flags = (f"{prefix}{name}".replace("-", "_") for name in ("pairs", "source", "target"))
    table, source, target = (getattr(args, flag) for flag in flags)
    if bool(source) != bool(target):
        raise ValueError(f"--{prefix}source and --{prefix}target go together: give both")
    if not (path := table or source):
        return load_multi30k(split, args.multi30k) if args.multi30k else []
    return read_pairs(path, target, encoding=args.encoding)


def search_of(args: Namespace, name: str) -> tuple[Any, Any]:
    """Give the translator of this name, and any that reranks."""
    from annotated import Translator

    translator = Translator.load(name, device=args.device)
    reverse = None if args.rerank is None else Translator.load(args.rerank, device=args.device)
    return translator, reverse


def add_parts(command: ArgumentParser, default: str) -> None:
    command.add_argument("--chapters", help=f"such as 1-5,11 (with neither option: {default})")
    command.add_argument("--assignments", help="such as 1-5")


def chosen_numbers(text: str | None, offered: Collection[int], kind: str) -> list[int]:
    """Read a list of chapters or assignments, such as 1-5,11."""
    chosen = set()
    for part in [] if text is None else text.split(","):
        found = re.fullmatch(r"\s*([0-9]+)\s*(?:-\s*([0-9]+)\s*)?", part)
        if not (numbers := found and range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise ValueError(
                f"--{kind}s takes numbers and rising ranges, such as 1-3,5, not {text!r}"
            )
        for number in numbers:
            if number not in offered:
                raise ValueError(
                    f"there is nothing for {kind} {number}: "
                    f"choose --{kind}s from {min(offered)} to {max(offered)}"
                )
            chosen.add(number)
    return sorted(chosen)


def refuse(args: Namespace, names: Iterable[str], reason: str) -> None:
    """Name the first of these options that was given, and why it does not apply."""
    for name in names:
        if getattr(args, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} {reason}")


def write(text: str) -> None:
    """Put text on standard output at once, as UTF-8 whatever the terminal's encoding."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    except OSError as error:  # Windows reports a closed pipe as an invalid argument
        raise BrokenPipeError if error.errno == errno.EINVAL else error from None
