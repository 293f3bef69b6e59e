"""The `annotated` command. Each command imports what it needs, so `--help` loads no torch."""

import io
import os
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import NoReturn

from annotated import __version__
from annotated.runtime import say
from annotated.runtime.allocator import keep_freed_memory

COMMANDS = "lab", "fetch", "translate", "generate", "train", "evaluate", "export", "handout"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"annotated: {message} (see `{self.prog} --help`)\n")


def main(argv: list[str] | None = None) -> int:
    """Run a command and give its exit status."""
    words = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe would get the code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = _parse(words)
    keep_freed_memory()
    try:
        args.run(args)
        return 0
    except BrokenPipeError:
        # Python flushes stdout once more on its way out: give it somewhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return int(words[0] == "train")  # a reader may stop reading, but a run was cut short
    except KeyboardInterrupt as stop:
        say(": ".join(["annotated: interrupted", *stop.args]))
        return 130
    except RuntimeError as error:  # PyTorch has no class of its own for a CPU that runs out
        if "out of memory" not in str(error) and "allocate memory" not in str(error):
            raise
        say("annotated: out of memory: try a smaller model, batch or beam")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        say(f"annotated: {cause}")
    except (ValueError, FloatingPointError) as error:
        say(f"annotated: {error}")
    return 1


def _parse(words: list[str]) -> Namespace:
    parser = _Parser("annotated", description="An interactive course on the Transformer.")
    parser.add_argument("--version", action="version", version=f"annotated {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"annotated.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_options(command)
    cut = words.index("--") if "--" in words and words[0] == "lab" else len(words)
    return parser.parse_args(words[:cut], Namespace(jupyter=words[cut + 1 :]))
