"""Write one translation for each line."""

import io
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from annotated.cli.options import add_search, search_of, write


def add_options(command: ArgumentParser) -> None:
    given = command.add_mutually_exclusive_group()
    given.add_argument("file", nargs="?", help="a sentence a line (default: stdin)")
    given.add_argument("--text", metavar="SENTENCE", help="translate this sentence")
    add_search(command)


def run(args: Namespace) -> None:
    with _input(args) as file:
        from annotated.translation.lines import translate_lines

        translator, reverse = search_of(args, args.model or "de-en")
        encoding = args.encoding if args.text is None else "utf-8"
        for text in translate_lines(translator, file, args.beam, encoding, reverse):
            write(text + "\n")


def _input(args: Namespace) -> Any:
    if args.text is not None:
        return io.BytesIO(args.text.encode(errors="replace") + b"\n")
    try:
        return sys.stdin.buffer if args.file in (None, "-") else Path(args.file).open("rb")
    except OSError as error:
        hint = "to translate a sentence, put --text before it"
        raise ValueError(f"{args.file:.80}: {error.strerror}; {hint}") from None
