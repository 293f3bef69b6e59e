"""A conversation as one row of tokens, by the model's own chat template."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import tokenizers
from jinja2.sandbox import ImmutableSandboxedEnvironment

from annotated.data.chats import Chat, check_chat
from annotated.data.text import utf8
from annotated.imported.files import Unavailable, locate
from annotated.language.tokenizer import TextTokenizer

SETTINGS, TEMPLATE = "tokenizer_config.json", "chat_template.jinja"
PLAIN = (  # for a model that has none
    "{% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '\\n\\n' }}{% endfor %}"
    "{{ 'Assistant:\\n' if add_generation_prompt }}"
)
Source = dict[str, str]  # "chat_template", and the tokens that it names, such as "eos_token"


class ChatTemplate:
    """Gives the tokens that `transformers` gives, but a marker inside a message stays text."""

    def __init__(self, source: Mapping[str, str], tokenizer: TextTokenizer) -> None:
        self.source, self._tokenizer = dict(source), tokenizer
        # A template is a program from the model's author, so it runs in Jinja's sandbox.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = lambda x, **how: json.dumps(x, **{"ensure_ascii": False} | how)
        sandbox.globals |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        text = self.source["chat_template"]
        for tag, same in {"generation": "if true", "endgeneration": "endif"}.items():
            text = re.sub(rf"({{%-?\s*){tag}(\s*-?%}})", rf"\1{same}\2", text)  # marks for training
        try:
            self._template = sandbox.from_string(text)
        except Exception as error:  # of syntax, or of depth
            raise ValueError(f"the model's chat template is damaged: {error}") from error

        # A copy of the tokenizer knows each marker only under a name that nobody can type.
        added = tokenizer.library.get_added_tokens_decoder()
        markers = {n: t for n, t in added.items() if t.special or _is_in(text, t.content)}
        self._special = {number for number, token in markers.items() if token.special}
        self._secret = uuid.uuid4().hex
        self._names = {token.content: f"<{self._secret}-{n}>" for n, token in markers.items()}
        self._library = tokenizers.Tokenizer.from_str(tokenizer.library.to_str())
        self._library.add_special_tokens(list(self._names))
        self._library.encode_special_tokens, self._ids = True, {}
        for number, token in markers.items():
            how = {flag: getattr(token, flag) for flag in ("lstrip", "rstrip", "normalized")}
            self._library.add_tokens([tokenizers.AddedToken(self._names[token.content], **how)])
            self._ids[self._library.token_to_id(self._names[token.content])] = number
        longest_first = sorted(self._names, key=len, reverse=True)
        self._marker = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.source, self._tokenizer)

    def render(self, messages: Chat) -> str:
        """Give the text that the model reads. After a user's message, it opens the answer."""
        return self._run(self._checked(messages))

    def ids(self, messages: Chat) -> list[int]:
        """Give the ids alone, which takes no marker at the end of an answer."""
        text = self._marked(self._checked(messages))
        encoding = self._library.encode(text, add_special_tokens=False)
        return [self._ids.get(token, token) for token in encoding.ids]

    def encode(self, messages: Chat) -> tuple[list[int], list[bool]]:
        """Give the ids, and for each whether it is in an answer or is the marker that ends one."""
        messages = self._checked(messages)
        text = self._marked(messages)
        encoding = self._library.encode(text, add_special_tokens=False)
        ids = [self._ids.get(token, token) for token in encoding.ids]
        answer, offsets = [False] * len(ids), encoding.offsets
        for turn in (n for n, message in enumerate(messages) if message["role"] == "assistant"):
            before = self._marked(messages[:turn])
            after = [n for n, (_, end) in enumerate(offsets) if end > len(before)]
            ends = [n for n in after if encoding.ids[n] in self._ids and ids[n] in self._special]
            # The marker must come before the next turn does.
            answered = self._marked(messages[: turn + 1])
            ended = ends and answered.startswith(text[: offsets[ends[0]][0]])
            if not (text.startswith(before) and ended):
                raise ValueError("the model's chat template does not mark where an answer lies")
            answer[after[0] : ends[0] + 1] = [True] * (ends[0] + 1 - after[0])
        return ids, answer

    @property
    def end(self) -> int:
        """The token that ends an answer."""
        turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant")]
        return [token for token, answer in zip(*self.encode(turns), strict=True) if answer][-1]

    def _checked(self, chat: Chat) -> Sequence[Mapping[str, str]]:
        messages = check_chat(chat)
        other = [{**m, "content": self._secret} if m["role"] == "system" else m for m in messages]
        if other != messages and self._run(other) == self._run(messages):
            raise ValueError(
                "the model's chat template leaves out system messages: put that text into the "
                "user's message"
            )
        return messages

    def _marked(self, messages: Sequence[Mapping[str, str]]) -> str:
        """Render, with the template's own markers under their secret names."""
        gap = f"\ue000{self._secret}"  # put into a marker that was typed, for the while
        split = [dict(message) for message in messages]
        for message in split:
            utf8(message["content"])
            message["content"] = self._marker.sub(lambda m: gap.join(m[0]), message["content"])
        return self._marker.sub(lambda m: self._names[m[0]], self._run(split)).replace(gap, "")

    def _run(self, messages: Sequence[Mapping[str, str]]) -> str:
        asks = messages[-1]["role"] != "assistant"
        try:
            return self._template.render(self.source, messages=messages, add_generation_prompt=asks)
        except Exception as error:  # whatever the template's own code raises
            raise ValueError(f"the model's chat template failed: {error}") from error


def read_template(source: str | Path) -> Source:
    """Read a published model's chat template, or give nothing if it has none."""
    folder, settings = Path(source).expanduser(), {}
    try:
        if (folder / SETTINGS).is_file() or not folder.is_dir():
            settings = dict(json.loads((locate(source, SETTINGS) / SETTINGS).read_bytes()))
        found: Any = settings.get("chat_template")
        if isinstance(found, list):
            found = {each["name"]: each["template"] for each in found}["default"]
        with suppress(Unavailable):
            if folder.is_dir() or not found:
                found = (locate(source, TEMPLATE) / TEMPLATE).read_text(encoding="utf-8")
        names = {k: v for k, v in settings.items() if k.endswith("_token") and v}
        names = {k: v["content"] if isinstance(v, dict) else v for k, v in names.items()}
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{SETTINGS} of '{source}' is damaged ({error})") from error
    tokens = {name: token for name, token in names.items() if isinstance(token, str)}
    return {**tokens, "chat_template": str(found)} if found else {}


def plain_template(tokenizer: TextTokenizer) -> Source:
    """Give a template for a model that has none."""
    if not tokenizer.ends:
        raise ValueError(
            "this model has no token that could end an answer: for a chat, take one such as "
            "HuggingFaceTB/SmolLM2-135M-Instruct"
        )
    opening = "{{ bos_token }}" * len(tokenizer.opening)
    begin, end = (tokenizer.decode([n]) for n in (tokenizer.start, tokenizer.ends[0]))
    return {"chat_template": opening + PLAIN, "bos_token": begin, "eos_token": end}


def _is_in(template: str, token: str) -> bool:
    return len(token.strip()) > 1 and token in template


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
