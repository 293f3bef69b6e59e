"""A run's curve and its recipe, in files that any program can read."""

import csv
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import TextIO

from annotated import __version__
from annotated.storage.files import write_atomically, write_json
from annotated.training.loop import Loop

HEADER = b"step,seconds,loss,rate,gradient_norm,validation"


def open_log(folder: Path, loop: Loop) -> TextIO:
    """Open the log at the loop's step. A killed run's later rows go, since it makes them again."""
    path = folder / "log.csv"
    content = path.read_bytes() if path.exists() else HEADER
    if content.removeprefix(BOM_UTF8).split()[:1] != [HEADER]:  # a file of the reader's own
        raise FileExistsError(f"{path} has other columns than a run writes: move it, or rename it")
    rows = re.finditer(rb"(?m)^(\d+),[^\r\n]*", content)  # only a row past the checkpoint is torn
    kept = [row[0] for row in rows if int(row[1]) <= loop.step]
    write_atomically(path, b"\r\n".join([HEADER, *kept, b""]))  # as `csv` ends a row
    if loop.progress < 1:  # a finished run keeps the record of what trained it
        used = {"version": __version__, "ranks": loop.ranks.size, "recipe": vars(loop.recipe)}
        write_json(folder / "recipe_used.json", used)
    return path.open("a", buffering=1, newline="")  # each line goes to the file at once


def write_row(log: TextIO, loop: Loop, validation: float | None) -> None:
    """Add the latest update, at once, so that a kill does not lose it."""
    row = loop.step, loop.seconds, loop.plain_loss, loop.rate, loop.gradient_norm, validation
    csv.writer(log).writerow(row)
