"""A conversation as one row of tokens, by the model's own chat template."""

import bisect
import functools
import itertools
import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template, sandbox
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from annotated.data.messages import Chat, check_chat
from annotated.data.text import utf8
from annotated.imported.files import Unavailable, locate, read_settings
from annotated.language.tokenizer import TextTokenizer
from annotated.storage.places import TOKENIZER_SETTINGS as SETTINGS

TEMPLATE = "chat_template.jinja"
PLAIN = (  # for a model that has none
    "{% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '\\n\\n' }}{% endfor %}"
    "{{ 'Assistant:\\n' if add_generation_prompt }}"
)
GAP, CUT = "\ufdd0", "\ufdd1"  # Unicode keeps these for a program's own use, so no text has them
Source = dict[str, str]  # "chat_template", and the tokens that it names, such as "eos_token"


class ChatTemplate:
    """Gives the tokens that `transformers` gives, with two exceptions.

    A marker that was typed stays text. It gets gaps between its characters, and a copy of the
    tokenizer looks for markers before it drops the gaps.

    No token spans the start of an answer, since the model writes an answer after a prompt that is
    in tokens already. A cut stands there, at which that copy splits the text.
    """

    def __init__(self, source: Source, tokenizer: TextTokenizer) -> None:
        self.source = source
        file = json.loads(tokenizer.library.to_str())
        self._markers, self._special = [], set()
        for token in file["added_tokens"]:
            text = token["content"]
            # <think> and </think> are a part of an answer, and the template looks for them there.
            is_word = len(text.strip()) > 1 and "think>" not in text
            if token["special"] or (is_word and text in source["chat_template"]):
                self._markers.append(text)
                token["normalized"] = False  # so that it is looked for in the text with the gaps
            if token["special"]:
                self._special.add(token["id"])
        self._library = library = Tokenizer.from_str(json.dumps(file))
        steps = [normalizers.Replace(GAP, ""), library.normalizer]
        library.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        steps = [pre_tokenizers.Split(CUT, "removed"), library.pre_tokenizer]
        library.pre_tokenizer = pre_tokenizers.Sequence([s for s in steps if s is not None])

    def render(self, messages: Chat) -> str:
        """Give the text that the model reads. After a user's message, it opens the answer."""
        return self._run(self._with_gaps(messages)).replace(GAP, "")

    def ids(self, messages: Chat) -> list[int]:
        """Give the ids alone, for which the template need not mark the end of an answer."""
        text = self._with_cuts(self._with_gaps(messages))
        return self._library.encode(text, add_special_tokens=False).ids

    def encode(self, messages: Chat) -> tuple[list[int], list[bool]]:
        """Give the ids, and which are learned: each answer's, and the marker that ends it."""
        messages = self._with_gaps(messages)
        text = self._with_cuts(messages)
        encoding = self._library.encode(text, add_special_tokens=False)
        ids, ends = encoding.ids, [end for _, end in encoding.offsets]
        turns = [turn for turn, message in enumerate(messages) if message["role"] == "assistant"]
        starts = [bisect.bisect_right(ends, cut.start()) for cut in re.finditer(CUT, text)]
        learned, endings = [False] * len(ids), []
        for turn, start, limit in zip(turns, starts, [*starts[1:], len(ids)], strict=False):
            markers = (place for place in range(start, limit) if ids[place] in self._special)
            for end in itertools.islice(markers, 1):
                learned[start : end + 1] = ["weight" not in messages[turn]] * (end + 1 - start)
                endings.append(ids[end])
        # A template may write an earlier turn otherwise once a later one follows.
        prompts = tuple(self._run(messages[:turn]) for turn in turns[:1] + turns[-1:])
        is_steady = all(map(text.replace(CUT, "").startswith, prompts))
        if not is_steady or len(endings) != len(turns) or len(set(endings)) > 1:
            raise ValueError("the model's chat template does not mark where an answer lies")
        return ids, learned

    @property
    def end(self) -> int:
        """The token that ends an answer."""
        turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant")]
        return list(itertools.compress(*self.encode(turns)))[-1]

    def _with_gaps(self, chat: Chat) -> Chat:
        """Check a conversation, and give a copy with gaps in the markers that were typed."""
        messages: Any = check_chat(chat)
        for message in messages:
            utf8(message["content"])
            message["content"] = message["content"].replace(CUT, "")
            for marker in self._markers:
                message["content"] = message["content"].replace(marker, GAP.join(marker))
        other = [m | {"content": GAP} if m["role"] == "system" else m for m in messages]
        if other != messages and self._run(other) == self._run(messages):
            raise ValueError(
                "the model's chat template leaves out system messages: put that text into the "
                "user's message"
            )
        return messages

    def _with_cuts(self, messages: Chat) -> str:
        """Give the text with a cut before each answer, or with none if they cannot be found."""
        # What the template writes between a user's last word and the answer.
        system = [message for message in messages[:1] if message["role"] == "system"]
        opening = self._run([*system, {"role": "user", "content": CUT}]).rpartition(CUT)[2]
        marked = list(messages)
        for turn, message in enumerate(messages[1:]):
            if message["role"] == "assistant":
                content = messages[turn]["content"]
                end = len(content.rstrip())  # so that the template can still trim it
                marked[turn] = {**messages[turn], "content": content[:end] + CUT + content[end:]}
        text = self._run(marked)
        moved, count = re.subn(f"{CUT}([^{CUT}]*?{re.escape(opening)})", rf"\1{CUT}", text)
        return moved if count == text.count(CUT) else text.replace(CUT, "")

    def _run(self, messages: Chat) -> str:
        asks = messages[-1]["role"] != "assistant"
        try:
            template = _compile(self.source["chat_template"])
            given = self.source | dict.fromkeys(["tools", "documents"])  # None, and not undefined
            return template.render(given, messages=messages, add_generation_prompt=asks)
        except Exception as error:  # of syntax, or whatever the template's own code raises
            raise ValueError(
                f"the model's chat template is damaged, or refuses this conversation: {error}"
            ) from error


@functools.cache
def _compile(text: str) -> Template:
    """A template is a program from the model's author, so it runs in Jinja's sandbox."""
    jinja = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    # `transformers` has a block of its own to mark the answers. An empty `with` does nothing.
    text = re.sub(r"({%-?\s*(?:end)?)generation(\s*-?%})", r"\1with\2", text)
    return jinja.from_string(text, {"raise_exception": _refuse, "strftime_now": time.strftime})


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def read_template(source: str | Path) -> Source:
    """Read the chat template in a folder or under a name on the hub, or give nothing."""
    on_hub = isinstance(source, str)
    settings = read_settings(source, SETTINGS) if on_hub or Path(source, SETTINGS).is_file() else {}
    found: Any = settings.get("chat_template")
    if isinstance(found, list):
        try:
            found = {each["name"]: each["template"] for each in found}["default"]
        except (TypeError, KeyError) as error:
            raise ValueError(f"{SETTINGS} of '{source}' has no default chat template") from error
    if not (on_hub and found):  # the file counts first, but is not worth a download
        with suppress(Unavailable):
            found = (locate(source, TEMPLATE) / TEMPLATE).read_text("utf-8")
    tokens = {}
    for name, value in settings.items():
        token = value.get("content") if isinstance(value, dict) else value
        if name.endswith("_token") and token and isinstance(token, str):
            tokens[name] = token
    return tokens | {"chat_template": str(found)} if found else {}


def plain_template(tokenizer: TextTokenizer) -> Source:
    """Give a template for a model that has none."""
    if not tokenizer.ends:
        raise ValueError(
            "this model has no token that could end an answer: for a chat, take one such as "
            "HuggingFaceTB/SmolLM2-135M-Instruct"
        )
    return {
        "chat_template": "{{ bos_token }}" * len(tokenizer.opening) + PLAIN,
        "bos_token": tokenizer.decode([tokenizer.start]),
        "eos_token": tokenizer.decode(tokenizer.ends[:1]),
    }
