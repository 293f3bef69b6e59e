"""Read conversations: JSON Lines of messages, or a table of prompts and answers."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from annotated.data.cells import Row, count, is_json, read_lines, read_table

Chat = Sequence[Mapping[str, str]]  # messages, each with a "role" and a "content"
LARGEST = 50_000_000  # bytes
ROLES = "system", "user", "assistant"
_COLUMNS = {  # what a column may be called. Of several, the first is taken.
    "system": ["system", "system prompt", "system message"],
    "user": ["prompt", "instruction", "question", "query", "input", "user", "source"],
    "assistant": ["answer", "response", "completion", "output", "reply", "assistant", "target"],
}
_JOINED = "input", "context", "passage"  # these follow the prompt
_STORED = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\d\d:\d\d:\d\d|-?\d+\.\d+")
_WAY_OUT = 'head two columns "prompt" and "answer"'


def read_chats(
    path: str | Path, encoding: str | None = None, note: Callable[[str], None] | None = None
) -> dict[str, Chat]:
    """Give a file's conversations, each under the words that name its row."""
    path, notes, unit = Path(path).expanduser(), list[str](), "line"
    if path.suffix.lower() == ".xlsx":
        unit, rows = "row", list(read_table(path, None, notes, verbatim=True))
        if stored := [line for line, cells in rows if any(map(_STORED.fullmatch, cells))]:
            where = count("row", stored)
            notes.append(
                f"dates and fractions are read as stored, in {where}: CSV keeps their form"
            )
        records = _from_table(iter(rows), path, notes)
    elif is_json(lines := read_lines(path, encoding, notes, LARGEST)) or ".json" in path.name:
        is_list = next(filter(str.strip, lines), "").lstrip().startswith("[")
        unit = "item" if is_list else unit
        records = _from_list(lines, path) if is_list else _from_json(lines, path)
    else:
        records = _from_table(read_table(path, lines, notes, verbatim=True), path, notes)
    unused = set[str]()
    named = ((f"{path}, {unit} {number}", record) for number, record in records)
    chats = each_chat(named, lambda record: chat_of(record, unused))
    if not chats:
        raise ValueError(f"{path} holds no conversations")
    if names := sorted(unused - {""}):
        notes.append(f"left out {', '.join(map(repr, names[:5]))}")
    for words in notes:
        (note or (lambda words: print(words, file=sys.stderr)))(f"{path}: {words}")
    return chats


def each_chat(named: Iterable[tuple[str, Any]], function: Callable[[Any], Any]) -> dict[str, Any]:
    """Apply the function to each conversation. An error says which one it was."""
    results = {}
    for where, chat in named:
        try:
            results[where] = function(chat)
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None
    return results


def check_chat(messages: Any, answered: bool = False) -> Chat:
    """Give a conversation in its plain form, or say what is wrong with it."""
    if not (isinstance(messages, list | tuple) and messages):
        raise ValueError('give a list of messages, such as [{"role": "user", "content": "Hi"}]')
    plain: list[dict[str, str]] = []
    for number, message in enumerate(messages, 1):
        fields = _by_name(message) if isinstance(message, Mapping) else {}
        role, content = str(fields.get("role")).strip().lower(), fields.get("content")
        if role not in ROLES:
            raise ValueError(f'message {number} needs a "role": system, user or assistant')
        if not isinstance(content, str):
            raise ValueError(f'message {number} needs a text as its "content"')
        if answered and role != "system" and not content.strip():
            raise ValueError(f"the {'prompt' if role == 'user' else 'answer'} is blank")
        if role == "assistant" and not any(each["role"] == "user" for each in plain):
            raise ValueError(f"message {number} is an answer, and no user has spoken yet")
        plain.append({"role": role, "content": content})
    if answered and plain[-1]["role"] != "assistant":
        raise ValueError("the last message must be the assistant's, since only answers are learned")
    return plain


def chat_of(record: Any, unused: set[str]) -> Chat:
    """Give the conversation that a row holds, or is. Its other fields go into `unused`."""
    if not isinstance(record, Mapping):
        return check_chat(record, answered=True)
    fields = _by_name(record)
    messages: Any = []
    for role, names in _COLUMNS.items():
        if role == "user" and "messages" in fields:
            given = fields.pop("messages")
            messages = messages + given if isinstance(given, list) else given
            break
        found = [name for name in names if name in fields][:1]
        if not found and role != "system":
            raise ValueError('give "messages", or "prompt" and "answer"')
        values = [fields.pop(name, None) for name in (*found, *_JOINED * (role == "user"))]
        if any(isinstance(value, list | dict) for value in values):
            raise ValueError('a prompt or an answer must be a text: give a list as "messages"')
        texts = [v if isinstance(v, str) else json.dumps(v) for v in values if v not in (None, "")]
        if texts or role != "system":
            messages.append({"role": role, "content": "\n\n".join(texts)})
    unused.update(fields)
    return check_chat(messages, answered=True)


def _from_json(lines: Iterable[str], path: Path) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(lines, 1):
        if text.strip():
            try:
                yield line, json.loads(text, parse_float=str)
            except (ValueError, RecursionError) as error:
                cause = "JSON Lines needs one whole object on each line"
                raise ValueError(f"{path}, line {line}: {cause}") from error


def _from_list(lines: Iterable[str], path: Path) -> Iterator[tuple[int, Any]]:
    try:
        return enumerate(json.loads("\n".join(lines), parse_float=str), 1)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not one JSON list, nor an object a line: {error}") from error


def _from_table(
    rows: Iterator[Row], path: Path, notes: list[str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    rows = (row for row in rows if any(row[1]))
    top = list(islice(rows, 20))
    named = [n for n, (_, cells) in enumerate(top) if _is_header(cells)]
    wide = [n for n, (_, cells) in enumerate(top) if sum(map(bool, cells)) > 1]
    if top and not wide:
        raise ValueError(f"{path}, line {top[0][0]}: it has only one column: {_WAY_OUT}")
    first = (named or wide or [0])[0]
    header = [_name(cell) for cell in top[first][1]] if named else ["prompt", "answer"]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path} has two columns named {twice[0]!r}: rename or delete one")
    if wide and not named:
        if any(top[first][1][2:]):
            raise ValueError(f"{path}, line {top[first][0]}: which columns? {_WAY_OUT}")
        notes.append(f"took line {top[first][0]} as an example: if it is a header, {_WAY_OUT}")
    if first:
        notes.append(f"skipped {count('row', [line for line, _ in top[:first]])} as a title")
    for line, cells in chain(top[first + bool(named) :], rows):
        if any(cells[len(header) :]):
            cause = "has a cell too many: put a text that holds the separator in quotation marks"
            raise ValueError(f"{path}, line {line}, {cause}")
        if list(map(_name, cells)) != header:  # files that were joined repeat it
            yield line, dict(zip(header, cells + [""] * len(header), strict=False))


def _is_header(cells: list[str]) -> bool:
    return all(set(map(_name, cells)) & set(_COLUMNS[role]) for role in ROLES[1:])


def _by_name(record: Mapping[Any, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key in sorted(record, key=lambda key: len(str(key))):  # "answer" goes before "answers"
        fields[str(key) if (name := _name(str(key))) in fields else name] = record[key]
    return fields


def _name(cell: str) -> str:
    name = " ".join(cell.lower().replace("_", " ").strip(" :").split())
    return name if name == "messages" else name.removesuffix("s")
