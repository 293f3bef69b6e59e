"""A language model with its tokenizer: it continues a text, and scores one."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from annotated.config import Config
from annotated.data.messages import Chat, check_chat
from annotated.data.text import Text
from annotated.families import FamilyConfig
from annotated.imported import GPT2, Llama, files, load_gpt2, load_llama
from annotated.imported.gpt2 import EpsilonConfig
from annotated.imported.hub import GENERATION
from annotated.imported.llama import FAMILIES
from annotated.language import adapter, engine, export
from annotated.language.int8 import Int8Llama, with_int8
from annotated.language.template import ChatTemplate, Source, plain_template, read_template
from annotated.language.tokenizer import TextTokenizer
from annotated.language.windows import Windows, next_token_loss
from annotated.modern import LlamaConfig
from annotated.probing.heads import with_zeros_for_ablations
from annotated.rewire import differences, in_mode
from annotated.runtime import say
from annotated.runtime.devices import choose_device, device_of
from annotated.sampling import check_sampling, sampled
from annotated.storage.folder import Bundle, Make, explained
from annotated.storage.places import (
    ADAPTER,
    CONFIG,
    TEXT_TOKENIZER,
    TOKENIZER,
    WEIGHTS,
    find_folder,
    free_folder,
    output_folder,
)

LONGEST_SCORED = 1024  # tokens in a window: a published model's logits take 200 kB for each
LOADERS: dict = {"gpt2": load_gpt2} | dict.fromkeys(FAMILIES, load_llama)


def architecture_of(config: Config) -> str:
    """Name the architecture that this config makes."""
    kinds = LanguageModel.architectures.items()
    return [name for name, (kind, _) in kinds if isinstance(config, kind)][-1]


class LanguageModel(Bundle):
    """Continues a text, answers a chat, and scores a text. `model(tokens)` gives logits.

    It keeps its parts in `model`, `tokenizer` and `config`.
    """

    architectures: ClassVar = {
        "gpt2": (Config, GPT2),
        "gpt2 with eps": (EpsilonConfig, GPT2),
        "llama": (LlamaConfig, Llama),
        "llama family": (FamilyConfig, Llama),
    }
    tokenizer_file = TEXT_TOKENIZER
    stacks = 1

    def __init__(
        self,
        model: nn.Module,
        tokenizer: TextTokenizer,
        config: Config | None = None,
        find_template: Callable[[], Source] = dict,  # called late, since it may download
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.config = config or self.config
        self.find_template = find_template
        if not isinstance(self.config, Config):
            raise TypeError("give the Config from which the model was made, for its max_length")

    @classmethod
    def load(cls, name: str | Path, device: str | None = None, model: Make | None = None) -> Self:
        """Open "shakespeare", a folder of ours, an adapter, or a published model.

        That may be a GPT-2, a Llama up to version 3, a Mistral, a Qwen2 or a Qwen3. With `model`,
        the weights go into `model(config)`.
        """
        chosen = choose_device(device)
        lm = cls.open_base(name, model)
        lm.add_adapter(name)
        lm.model.to(chosen).requires_grad_(False)
        return lm

    @classmethod
    def open_base(cls, name: str | Path, make: Make | None = None) -> Self:
        """Open a whole model, or the one that an adapter corrects."""
        base = adapter.base_of(name)
        try:
            return cls._open_whole(base, make)
        except files.Unavailable as error:
            if base == name:
                raise
            raise files.Unavailable(
                f"'{name}' is an adapter for another model (if it has moved, say where in "
                f"{ADAPTER}): {error}"
            ) from error

    @classmethod
    def _open_whole(cls, name: str | Path, make: Make | None) -> Self:
        folder = find_folder(name)
        if (folder / TOKENIZER).is_file() and not (folder / TEXT_TOKENIZER).is_file():
            raise ValueError(
                f"'{name}' has no {TEXT_TOKENIZER}: for a translator, use `annotated translate`"
            )
        source = folder.absolute() if folder.is_dir() else name  # the directory may change later
        settings = files.read_settings(source)
        folder = files.locate(source, CONFIG)
        ours = "language_model" in settings
        with explained(name, advice=ours and not make):
            if ours:
                model, config, _, _ = cls.read(files.locate(folder, WEIGHTS), make)
                start, ends = settings.get("start"), settings.get("ends", ())
                find_template: Any = settings.section("chat").copy
            elif (kind := settings.get("model_type")) in LOADERS:
                files.locate(source, TEXT_TOKENIZER)  # before the long download
                model = LOADERS[kind](source, make or (GPT2 if kind == "gpt2" else Llama))
                config = model.config
                if (folder / GENERATION).is_file():
                    generation = files.read_settings(folder, GENERATION)
                    settings |= {key: ids for key, ids in generation.items() if ids is not None}
                # A small model's settings often keep these ids from the large one's vocabulary.
                known = range(config.vocab_size)
                start = settings["bos_token_id"] if settings.get("bos_token_id") in known else None
                given = np.ravel(settings.get("eos_token_id", ()))  # one id, or a list
                ends = [end for end in given.tolist() if end in known]
                find_template = functools.partial(read_template, source)
            else:
                raise ValueError(
                    f"its type is {kind!r}, and only {', '.join(LOADERS)} are implemented: "
                    "take one such as HuggingFaceTB/SmolLM2-135M"
                )
            content = (files.locate(source, TEXT_TOKENIZER) / TEXT_TOKENIZER).read_bytes()
            tokenizer = TextTokenizer(content, start, ends)
            rows = config.vocab_size
            if len(tokenizer) > rows or tokenizer.start not in range(rows):
                raise ValueError(f"{TEXT_TOKENIZER} has tokens beyond the model's {rows:,}")
        return cls(model, tokenizer, config, find_template)

    def add_adapter(self, name: str | Path) -> None:
        """If `name` is an adapter for this model, take its matrices and its chat template."""
        if adapter.is_adapter(name):
            folder = find_folder(name)
            with explained(name, advice=False):
                template = adapter.load(folder, self.model) or read_template(folder)
            if template:
                self.find_template = template.copy

    def settings(self) -> dict:
        settings = {"language_model": architecture_of(self.config), "model": self.config}
        settings |= {"start": self.tokenizer.start, "ends": self.tokenizer.ends}
        if template := self.template_if_any():
            settings["chat"] = template
        return settings

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a model folder, with any LoRA merged. Only with `overwrite` may it hold one."""
        Bundle.save(self.with_model(self._merged()), folder, overwrite=overwrite)

    def save_adapter(
        self, folder: str | Path, base: str | Path, *, overwrite: bool = False
    ) -> None:
        """Write the LoRA matrices alone, in `peft`'s format. `base` is what they correct."""
        with free_folder(folder, overwrite) as path:
            adapter.write(path, self.model, base, self.template_if_any())

    def export(self, folder: str | Path) -> None:
        """Write a new folder that `transformers`' Auto classes open, with any LoRA merged.

        A model with a part of your own is refused, since that format holds no code.
        """
        if any((path := output_folder(folder)).glob("*")):
            raise FileExistsError(f"{path} is not empty: name a new folder")
        model = with_zeros_for_ablations(self._merged())
        ours = Llama if isinstance(self.config, LlamaConfig) else GPT2
        if own := differences(model, ours, self.config):
            raise ValueError(
                "`transformers` has no place for a part of your own: "
                f"{own[0] or 'class ' + type(model).__name__}"
            )
        ends = self._answer_ends() if (template := self.find_template()) else self.tokenizer.ends
        export.write(path, model, self.tokenizer, template, ends)

    def with_int8(self) -> Self:
        """Give a copy with int8 weights, which writes faster on a CPU. It must be a Llama.

        The copy cannot be trained or saved.
        """
        if engine.int8_kernel is None:
            say("this build of torch has no fast kernel for int8, so it writes at float32's speed")
        return self.with_model(with_int8(adapter.merge_exactly(self.model)))

    def template_if_any(self) -> Source:
        """Give the chat template's source. A model is worth saving even if that cannot be had."""
        with suppress(files.Unavailable, ValueError):
            return self.find_template()
        return {}

    @functools.cached_property
    def template(self) -> ChatTemplate:
        """The model's chat template, or a plain one if it has none."""
        if not (source := self.find_template()):
            source = plain_template(self.tokenizer)
            self.find_template = source.copy
            say('this model has no chat template, so turns begin with "User:" and "Assistant:"')
        return ChatTemplate(source, self.tokenizer)

    def chat(
        self,
        messages: str | Chat,
        max_tokens: int = 200,
        temperature: float = 0,
        *more: Any,
        **options: Any,
    ) -> str:
        """Answer a user's message, or the last of a conversation's. By default it is greedy."""
        return "".join(self.stream(messages, max_tokens, temperature, *more, chat=True, **options))

    def generate(self, prompt: str, *more: Any, **options: Any) -> str:
        """Give the text that follows the prompt. The arguments are those of `stream`:

        `max_tokens=100, temperature=1.0, seed=None, top_k=None, top_p=None`
        """
        return "".join(self.stream(prompt, *more, **options))

    def stream(
        self,
        prompt: Any,
        max_tokens: int = 100,
        temperature: float = 1.0,
        seed: int | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        *,
        chat: bool = False,
    ) -> Iterator[str]:
        """Give the continuation as it is written. A temperature of 0 is greedy decoding.

        With `chat`, it gives the answer to a message or a conversation.
        """
        if not (isinstance(max_tokens, Integral) and 0 <= max_tokens <= 10**9):
            raise ValueError(f"max_tokens must be a whole number, 0 to 10**9, not {max_tokens!r}")
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be 0 or more, and finite, not {temperature}")
        check_sampling(1.0, top_k, top_p)
        generator = None
        if seed is not None:
            generator = torch.Generator(device_of(self.model)).manual_seed(int(seed) % 2**64)
        ends, opening, context = self.tokenizer.ends, self.tokenizer.opening, self.config.max_length
        if chat:  # its template has any opening token, and no part of it can be left out
            ids, opening, ends = self._question(prompt), [], self._answer_ends()
            if max_tokens > (left := context + 1 - len(ids)):
                say(f"the context has room for an answer of only {left} tokens")
                max_tokens = left
        else:
            ids = self.tokenizer.encode(prompt)
        if len(ids) > (room := context - len(opening)):
            say(f"the prompt has {len(ids):,} tokens, and the model reads only the last {room:,}")
        tokens = self._tokens(ids[-room:], opening, temperature, top_k, top_p, generator)
        written = itertools.takewhile(lambda token: token not in ends, tokens)
        return self.tokenizer.decode_as_they_come(ids, itertools.islice(written, max_tokens))

    def nats_per_character(self, text: str | Text, *, overlap: bool = True) -> float:
        """Give the text's summed loss, divided by its length. Each token is scored once.

        Windows advance by half the context or, without `overlap`, by all of it.
        """
        if not (text := Text.of(text)).runs:
            raise ValueError("there is no text to score")
        for part in text.parts():
            # Some tokenizers add or take away a space at the start.
            scored = self.tokenizer.decode(self.tokenizer.encode(part)).lstrip(" ")
            for wanted, found in itertools.zip_longest(part.lstrip(" "), scored):
                if wanted != found:
                    raise ValueError(
                        f"this tokenizer changes or drops {wanted!r}, which therefore cannot be "
                        "scored: take such characters out of the text"
                    )
        ids = np.insert(self.tokenizer.encode_all(text), 0, self.tokenizer.start)
        length = min(self.config.max_length, LONGEST_SCORED)
        windows = Windows(ids, length, LONGEST_SCORED, self.tokenizer.opening, overlap=overlap)
        # A bar appears only on a terminal, and only if the text takes a while.
        batches = tqdm(windows, "scoring", unit=" batches", disable=None, delay=1, leave=False)
        with torch.no_grad(), in_mode(self.model, training=False):
            total = sum(next_token_loss(self.model, batch)[0].item() for batch in batches)
        return total / len(text)

    def _merged(self) -> nn.Module:
        if isinstance(self.model, Int8Llama):
            raise ValueError("save the model in float32, and call with_int8() after loading it")
        return adapter.merge_exactly(self.model)

    def _answer_ends(self) -> list[int]:
        with suppress(ValueError):  # some templates leave the ending to the model's own token
            return [*dict.fromkeys([*self.tokenizer.ends, self.template.end])]
        return self.tokenizer.ends

    def _question(self, messages: str | Chat) -> list[int]:
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        if check_chat(messages)[-1]["role"] != "user":
            raise ValueError("the last message must be the user's, for the model to answer it")
        ids, limit = self.template.ids(messages), self.config.max_length
        if len(ids) > limit:
            raise ValueError(f"the chat has {len(ids):,} tokens, and the limit is {limit:,}")
        return ids

    @torch.no_grad()
    def _tokens(
        self, ids: list[int], opening: list[int], temperature: float, *sampling: Any
    ) -> Iterator[int]:
        """Write for ever. When the context is full, begin again from its latest half."""
        context, device = self.config.max_length, device_of(self.model)
        parents = torch.tensor([0], device=device)
        while True:
            window = opening + ids or [self.tokenizer.start]
            next_token = engine.quickest_next_token(self.model)
            if temperature >= 1e-6:  # dividing by less overflows, and would choose the same
                next_token = sampled(next_token, temperature, *sampling)
            while len(window) <= context:
                log_probs = next_token(torch.tensor([window], device=device), parents)
                window.append(int(log_probs.argmax()))
                yield window[-1]
            ids = window[-max((context - len(opening)) // 2, 1) :]
