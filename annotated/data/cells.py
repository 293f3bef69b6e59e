"""Read a file as rows of cells: from delimited text, JSON Lines or a workbook."""

import csv
import html
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice, takewhile, zip_longest
from pathlib import Path

from annotated.data.encodings import decode, split_lines, tidy

Row = tuple[int, list[str]]  # the line on which it starts, and its tidy cells
LARGEST, LARGEST_WORKBOOK = 500_000_000, 20_000_000  # bytes
_QUOTED = r'"(?:[^"]|"")*+"'
_NOISE = re.compile(r"\r|\tCC-BY 2\.0 .*|`(?<=^`)``\w*$")  # stray CRs, Tatoeba's credits, fences
_SETTING = re.compile(r'"?sep=.|#(separator|html|tags|columns|deck|notetype|\w+ column):')


def read_rows(paths: list[Path], encoding: str | None, notes: list[str]) -> Iterator[Row]:
    """Give the rows of a table, or of two files side by side. JSON's keys come as line 0."""
    if len(paths) == 1 and paths[0].suffix.lower() == ".xlsx":
        return read_table(paths[0], None, notes)
    files = [read_lines(path, encoding, notes, LARGEST) for path in paths]
    if len(files) == 2:
        return _side_by_side(files, paths)
    lines, path = files[0], paths[0]
    return _from_json(lines, path) if is_json(lines) else read_table(path, lines, notes)


def read_lines(path: Path, encoding: str | None, notes: list[str], largest: int) -> deque[str]:
    """Give a file's lines. They can be taken off one by one, so the text is never held twice."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder: name a file inside it")
    with path.open("rb") as file:
        reads = split_lines(decode(file, str(path), encoding, notes.append, largest), str(path))
        return deque(line.rstrip("\r") for _, lines in reads for line in lines)


def is_json(lines: deque[str]) -> bool:
    return bool(re.match(r'[\s\[{]*[\[{]\s*("|$)', next(filter(str.strip, lines), "")))


def read_table(
    path: Path, lines: deque[str] | None, notes: list[str], verbatim: bool = False
) -> Iterator[Row]:
    """Split lines into cells, or else read a workbook. A verbatim cell keeps its white space."""
    if lines is None:
        return _from_workbook(path, notes, str.rstrip if verbatim else tidy)
    return _from_text(lines, path, verbatim)


def count(what: str, lines: list[int]) -> str:
    s, first = "s" * (len(lines) != 1), ", ".join(map(str, lines[:5]))
    return f"{len(lines):,} {what}{s} (line{s} {first}{', ...' if lines[5:] else ''})"


def _side_by_side(files: list[deque[str]], paths: list[Path]) -> Iterator[Row]:
    sides = enumerate(zip_longest(*(map(str.strip, lines) for lines in files), fillvalue=""), 1)
    lone = {line: bool(first) for line, (first, second) in sides if bool(first) != bool(second)}
    if lone and 2 * sum(lone.values()) == len(lone):  # without the blanks, they would pair up too
        where = f"{paths[0]} and {paths[1]} have {count('one-sided blank', list(lone))}"
        raise ValueError(f"{where}, which may shift the rest: delete those, or blank both sides")
    if max(lone, default=0) > (shorter := min(map(len, files))):
        raise ValueError(f"{paths[0]} has {len(files[0])} lines but {paths[1]} has {len(files[1])}")
    for line in range(1, shorter + 1):
        cells = [tidy(lines.popleft()) for lines in files]
        for n, path in enumerate(paths):  # a CSV is one column of a spreadsheet
            if re.fullmatch(_QUOTED, cells[n]) and ".csv" in path.name.lower():
                cells[n] = tidy(cells[n][1:-1].replace('""', '"'))
        yield line, cells


def _from_workbook(path: Path, notes: list[str], clean: Callable[[str], str]) -> Iterator[Row]:
    import pandas  # slow to import

    if path.stat().st_size > LARGEST_WORKBOOK:
        raise ValueError(f"{path} is over {LARGEST_WORKBOOK / 1e6:.0f} MB: save it as CSV")
    try:
        book = pandas.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False)
    except Exception as error:  # a damaged workbook fails in any of zip, XML, openpyxl and pandas
        raise ValueError(f"{path} is not a whole workbook: save it again, or as CSV") from error
    name = max(book, key=lambda name: len(book[name]))
    notes.append(f'read the longest sheet, "{name}"')
    return enumerate(book[name].fillna("").map(clean).values.tolist(), 1)


def _from_json(lines: deque[str], path: Path) -> Iterator[Row]:
    names: list[str] = []
    for line in range(1, len(lines) + 1):
        fields = {}
        try:
            for key, value in json.loads(lines.popleft().strip() or "{}").items():
                fields.update(value if isinstance(value, dict) else {key: value})
        except (ValueError, AttributeError) as error:
            raise ValueError(f"{path}, line {line}: JSON needs one whole object a line") from error
        if not names and (names := list(fields)):
            yield 0, names
        yield line, ["" if fields.get(name) is None else tidy(str(fields[name])) for name in names]


def _from_text(lines: deque[str], path: Path, verbatim: bool) -> Iterator[Row]:
    # Excel may write "sep=;" on top. Anki says there which columns are its own, and if it has HTML.
    settings = [lines.popleft() for _ in list(takewhile(_SETTING.match, lines))]
    asides = [int(number) for number in re.findall(r" column:(\d+)", " ".join(settings))]
    clean = _without_html if "#html:true" in settings else str.rstrip if verbatim else tidy
    noise = re.compile("\r") if verbatim else _NOISE
    sample = "\n".join(islice(filter(str.strip, lines), 1000))
    sign = max(("\t", "|||", ";", ",", "|"), key=lambda sign: _votes(sign, sample, path))
    texts = (noise.sub(" ", lines.popleft()) + "\n" for _ in range(len(lines)))
    if sign == "|||":  # csv splits only at one character
        texts, sign = (text.replace("|||", "\x1f") for text in texts), "\x1f"
    quote = '"' if sign in ",;" or _is_quoted(lines, sign, verbatim) else None
    if quote and not verbatim:  # csv allows no space after a closing quotation mark
        texts = (re.sub(f'" +(?=[{sign}\n])', '"', text) for text in texts)
    skip = not (verbatim and sign == "\t")  # a space after a comma is only spacing
    reader = csv.reader(texts, delimiter=sign, quotechar=quote, skipinitialspace=skip, strict=True)
    line = len(settings) + 1
    try:
        for cells in reader:
            yield line, [clean(cell) for n, cell in enumerate(cells, 1) if n not in asides]
            line = len(settings) + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}: check its quotation marks") from error


def _votes(sign: str, sample: str, path: Path) -> int:
    """Give up to two votes for each line that speaks for a separator, or none if most do not."""
    lines = re.sub(rf"(?m)(^|[\t;,|]) *{_QUOTED}(?= *([\t;,|]|$))", r"\1x", sample)
    having = [line for line in lines.split("\n") if sign in line.strip("\t")]
    # In prose a space follows a comma or a semicolon.
    tight = sum(bool(re.search(f"[{sign[0]}](?! )", line)) for line in having)
    is_prose = sign == "," and ".csv" not in path.name.lower() and 2 * tight <= len(having)
    if is_prose or 2 * len(having) < lines.count("\n") - 2:  # three lines may be a title
        return 0
    return 2 * len(having) if sign in ("\t", "|||") else len(having) + tight


def _is_quoted(lines: deque[str], sign: str, verbatim: bool) -> bool:
    """Say whether a spreadsheet could have written every quotation mark, or some are text."""
    telling = (line for number, line in enumerate(lines) if number < 1000 or '"' in line)
    text = "\n".join(islice(telling, 20_000))
    pattern = f"(?<![^{sign}\n]){_QUOTED}(?= *(?![^{sign}\n]))"
    cells, rest = re.findall(pattern, text), re.sub(pattern, "", text)
    if '"' in rest or (not verbatim and any(sign in cell and "\n" in cell for cell in cells)):
        return False
    # Unless all text but a title is quoted, a cell is quoted for a reason. Excel's include commas.
    reasons = {'"', sign, "\n"} | {mark for mark in ",;" if mark not in rest}
    is_all = len(re.findall(r"[^\W\d].*", rest)) < min(4, len(cells) / 4)
    return is_all or all(reasons & set(cell[1:-1]) for cell in cells)


def _without_html(cell: str) -> str:
    cell = re.sub(r"(?i)</?(br|div|p|li)\b[^<>]*>|\[sound:[^\]]*\]", " ", cell)
    return tidy(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", cell)))
