"""Find sentence pairs: in two files side by side, or in two of a table's columns."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from statistics import multimode

from annotated.data.encodings import LARGEST, read_lines, tidy
from annotated.data.tables import QUOTED, Row, as_cell, count, find_header, is_wide, read_rows
from annotated.data.workbook import text_of
from annotated.runtime import say

Pair = tuple[str, str]
# Each line of this file has words that mean the same in a header. The first stands for them all.
_GROUPS = Path(__file__).with_name("column_names.txt").read_text("utf-8").splitlines()
_MEANING = {word: group.split()[0] for group in _GROUPS for word in group.split()}
_ORDER = {"source": -1, "input": -1, "target": 1, "output": 1, "reference": 1, "translation": 1}
_WAY_OUT = 'give a sentence, a tab and its translation, or head two columns "source" and "target"'
_NO_SENTENCE = re.compile(r"[\W\d_]+|(?=\S*\d)[!-~]+|https?://\S+|[a-z]{2,3}")  # ids, dates, codes


def read_pairs(
    path: str | Path, target_path: str | Path | None = None, *, encoding: str | None = None
) -> list[Pair]:
    """Read one table with a pair a row, or two files with a sentence a line.

    Each thing that was decided or dropped gets a line on standard error.

    A table is read by these rules:

    - The separator is a tab, semicolon, comma, `|` or `|||`, found from the first 1,000 rows.
    - In a CSV, quotation marks enclose cells. Between tabs they are part of the sentence, unless
      the whole file is quoted as a spreadsheet does it.
    - Every cell is text, so `NA`, `null` and `007` stay as they are. JSON's own `null` and `NaN`
      are blanks.
    - In JSON, the keys of the first object are the header. An inner object, as in `{"translation":
      {"de": ..., "en": ...}}`, counts as its keys.
    - A title and a header are skipped. A header names two different languages or roles, from
      `column_names.txt`, or stands above a column of numbers or Markdown's rule. Any other first
      row is kept.
    - Ids, language codes, credits and columns headed like `comment` are ignored. So are Anki's
      HTML, sounds, decks and tags.
    - The left column is the source, unless the right is headed `source` or `input`, or the left
      `target`, `output`, `reference` or `translation`.
    - A line ends at LF, CRLF or the CR of an old Mac, but not at a stray CR, a form feed or U+2028.
    """
    path = Path(path).expanduser()
    if target_path is None:
        form, rows = read_rows(path, encoding, LARGEST, verbatim=False)
        if form != "table":
            rows = _as_table(rows, path)
    else:
        rows = _side_by_side(path, Path(target_path).expanduser(), encoding)
    if not (pairs := list(_find_pairs(rows, path))):
        raise ValueError(f"{path} holds no sentence pairs")
    return pairs


def _side_by_side(path: Path, other: Path, encoding: str | None) -> Iterator[Row]:
    left = list(read_sentences(path, encoding))
    right = list(read_sentences(other, encoding))
    sides = enumerate(zip_longest(left, right), 1)
    lone = {line: bool(first) for line, (first, second) in sides if bool(first) != bool(second)}
    if lone and 2 * sum(lone.values()) == len(lone):  # without the blanks, they would pair up too
        raise ValueError(
            f"{path} and {other} have {count('one-sided blank', list(lone))}, which may shift the "
            "rest: delete those, or blank both sides"
        )
    if max(lone, default=0) > min(len(left), len(right)):
        raise ValueError(f"{path} has {len(left)} lines but {other} has {len(right)}")
    return enumerate(map(list, zip(left, right, strict=False)), 1)


def read_sentences(path: Path, encoding: str | None) -> Iterator[str]:
    """Give the tidy lines of a file that has a sentence on each."""
    for text in map(tidy, read_lines(path, encoding)):
        if re.fullmatch(QUOTED, text) and ".csv" in path.name.lower():  # a spreadsheet's column
            text = tidy(text[1:-1].replace('""', '"'))
        yield text


def _as_table(records: Iterator[Row], path: Path) -> Iterator[Row]:
    """Give the keys of the first JSON object as line 0, and then each object's values."""
    keys: list[str] = []
    for line, record in records:
        if not isinstance(record, dict):
            raise ValueError(f"{path}, line {line}: JSON needs one whole object a line")
        fields = {}
        for key, value in record.items():
            fields.update(value if isinstance(value, dict) else {key: value})
        if not keys:
            keys = list(fields)
            yield 0, keys
        yield line, [tidy(v) if isinstance(v, str) else as_cell(v) for v in map(fields.get, keys)]


def _find_pairs(rows: Iterator[Row], path: Path) -> Iterator[Pair]:
    header, sample, rows = find_header(rows, path, _is_header)
    if not sample:
        return
    first_line, first = sample[0]
    body = [cells for _, cells in sample]  # these decide the layout
    width = max(min(multimode(len(cells) for cells in body if cells[1:]), default=1), len(header))
    columns = [list(filter(None, column)) for column in zip_longest(*body)][:width]
    unnamed = [""] if len(header) < width and first[0].isdigit() else []  # R's row numbers
    names = [_meanings(cell) for cell in unnamed + header + [""] * width]
    source, target = _find_sides(columns, names, f"{path}, line {first_line or 1}")
    if any(columns[2:]) or (not header and all(map(_is_name, first))):
        say(f"{path}: took columns {source + 1} and {target + 1}, from line {first_line} on")
    # A separator inside a sentence pushes its end into a last column that few other rows fill.
    end, last = max(source, target) + 1, columns[-1]
    is_sparse = 2 * len(last) < len(body) and not (any(header[end:]) or all(map(_is_name, last)))
    blank, misshapen = [], []
    for line, cells in rows:
        if len(cells) > width == 2 == sum(map(bool, cells)):  # lined up with several tabs
            cells = list(filter(None, cells))
        spills = (is_sparse or len(cells) > width) and any(cells[end:])
        if spills or len(cells) < (end if header else width):
            misshapen.append(line)
        elif not (cells[source] and cells[target]):
            blank.append(line)
        elif cells != header:
            try:
                yield text_of(cells[source]), text_of(cells[target])
            except ValueError as error:
                raise ValueError(f"{path}, line {line}: {error}") from None
    if blank:
        say(f"{path}: dropped {count('pair', blank)} with a blank side")
    if misshapen:
        cause = f"{count('row', misshapen)} with a separator missing, or inside a sentence"
        if len(misshapen) > line / 20:  # so many that the layout itself is in doubt
            raise ValueError(f"{path} has {cause}: fix that, or give a file for each language")
        say(f"{path}: dropped {cause}")


def _is_header(top: list[Row], index: int) -> bool:
    """Say whether a row names its columns, and has no pair above it."""
    line, cells = top[index]
    if not all(_is_name(cell) or _meanings(cell) for cell in cells):
        return False
    rows = [row for _, row in top]
    above, below = list(filter(is_wide, rows[:index])), rows[index + 1 :] or [[]]
    in_words = 2 * sum(all(map(_is_name, row)) for row in rows[1:]) > len(rows)
    # In a list of words every row is a pair. Elsewhere a title may have up to seven wide rows.
    if above[7:] or any(in_words or sum(not _is_name(cell) for cell in row) > 1 for row in above):
        return False
    # "Deutsch / German" is a pair, and a name that comes again below is a label in every row.
    names = [_meanings(c) for c in cells if _meanings(c) - {"id"} and c not in below[0]]
    is_named = line == 0 or cells == ["0", "1"] or (len(names) > 1 and names[0] != names[1])
    columns = zip(cells, *below, strict=False)
    return is_named or any(all(map(str.isdigit, ids)) and not c.isdigit() for c, *ids in columns)


def _find_sides(columns: list[list[str]], names: list[set[str]], where: str) -> list[int]:
    """Choose the first two columns of sentences: not of numbers, ids, labels or comments."""
    used = [n for n, cells in enumerate(columns) if cells and "id" not in names[n]]
    text = [n for n in used if _holdsread_sentences(columns[n], max(map(len, columns)))]
    named = [n for n in used if names[n]]
    choices = [[n for n in text if names[n]][:2], text[:2], named, used, [*range(len(columns))]]
    sides = next((choice for choice in choices if len(choice) == 2), [])
    if any(re.match(r"""\{['"][\w-]+['"]:""", "".join(columns[n][-1:])) for n in sides or used):
        raise ValueError(f"{where}: a cell holds a dict: save the data set as JSON Lines instead")
    if not sides:
        raise ValueError(f"{where}: no two of {len(columns)} column(s) hold sentences: {_WAY_OUT}")
    return sorted(sides, key=lambda n: sum(_ORDER.get(name, 0) for name in names[n]))


def _holdsread_sentences(cells: list[str], rows: int) -> bool:
    is_label = len(cells) > 1 and len(set(cells)) <= max(1, len(cells) / 10) and _is_name(cells[0])
    ids = sum(bool(_NO_SENTENCE.fullmatch(cell)) for cell in cells)
    return not is_label and ids < 0.9 * len(cells) and len(cells) > rows / 10


def _is_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 4 and not re.search("[.!?。！？…]", cell[-2:])


def _meanings(cell: str) -> set[str]:
    """Give what a header's words mean, or nothing unless all of them can name a column."""
    words = [_MEANING.get(word, "") for word in re.findall(r"\d+|[^\W\d_]+", cell.lower())]
    if words[-1:] == ["id"]:  # or another column that holds no sentences, such as "comment"
        return {"id"}
    return set(words) if all(words) and len(cell) > 1 and _is_name(cell) else set()
