"""A trained model and its tokenizer: text in, text out."""

import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from annotated.config import Config
from annotated.data import Tokenizer
from annotated.data.batches import Batch, group_by_length
from annotated.data.pairs import Pair
from annotated.decoding import Hypothesis, length_penalty
from annotated.fast import fast_twin
from annotated.model import Transformer
from annotated.probing.heads import Head, without_heads
from annotated.probing.parts import with_parts
from annotated.runtime import say
from annotated.runtime.devices import choose_device, device_of
from annotated.storage.folder import Bundle, Make, explained
from annotated.storage.places import ADAPTER, FILES, TEXT_TOKENIZER, TOKENIZER, find_folder, shipped
from annotated.tokens import PAD
from annotated.translation.examples import MAX_TOKENS, checked_pairs
from annotated.translation.rerank import BEAM, Candidate, score_backward
from annotated.translation.search import Wrap, search
from annotated.translation.trace import Trace, record_pair

EXTRA_TOKENS = 50  # by which a translation may be longer than its source, as in the paper
LENGTH_PENALTY = 1.4  # for a new model: the best on validation for the shipped ones
_BREAK = re.compile(r"\w{3}[.!?]\s+(?=[^\W\d_a-zäöü])|[。！？](?=\w)")  # between two sentences

Measure = Callable[[Tensor, Tensor], Tensor]


class Translator(Bundle):
    """Translates sentences, and lets you look inside while it does.

    It keeps its parts in `model`, `tokenizer`, `length_penalty` and `config`. If your model keeps
    no `Config`, set `config` before you save.
    """

    architectures: ClassVar = {None: (Config, Transformer)}
    tokenizer_file = TOKENIZER
    stacks = 2
    name = ""  # what it was loaded by
    #: Beam search stops once no hypothesis could win within this many more tokens. None is the
    #: exact rule, which takes longer.
    lookahead: int | None = 10

    def __init__(
        self, model: nn.Module, tokenizer: Tokenizer, length_penalty: float = LENGTH_PENALTY
    ) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.length_penalty = length_penalty

    @classmethod
    def load(
        cls, name: str | Path = "de-en", *, device: str | None = None, model: Make | None = None
    ) -> Self:
        """Open a shipped model ("de-en" or "en-de") or a folder, into `model(config)` if given."""
        folder = find_folder(name)
        if absent := [file for file in FILES if not (folder / file).is_file()]:
            if (folder / TEXT_TOKENIZER).is_file() or (folder / ADAPTER).is_file():
                raise ValueError(
                    f"'{name}' is no translator: `annotated generate` takes a language model"
                )
            raise FileNotFoundError(
                f"no model at '{name}' ({absent[0]} is missing): "
                f"give {', '.join(shipped(TOKENIZER))}, or a folder that `annotated train` wrote"
            )
        with explained(name, advice=not model):
            made, config, content, settings = cls.read(folder, model)
            translator = cls(made, Tokenizer(content), checked_penalty(settings))
            if (size := len(translator.tokenizer)) != config.vocab_size:
                raise ValueError(f"{TOKENIZER} has {size} subwords, not {config.vocab_size}")
        made.to(choose_device(device)).requires_grad_(False)
        translator.name = str(name)
        translator.config = config
        return translator

    def settings(self) -> dict:
        settings = {"model": self.config, "length_penalty": float(self.length_penalty)}
        checked_penalty(settings)
        return settings

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return device_of(self.model)

    def translate(
        self,
        sentences: Iterable[str],
        beam: int | None = None,
        rerank: Self | None = None,
        *,
        wrap: Wrap | None = None,
    ) -> list[str]:
        """Translate each sentence; a blank one stays blank. A beam of 1 is greedy decoding.

        `rerank` is the other direction's translator. The usual beam size is 5, or 20 with `rerank`.

        A bare string is refused, and so is a sentence of more than 255 tokens.

        With `wrap`, the same search runs on `wrap(next_token)`, which is called for each batch of
        sentences. Your function must call `next_token(prefixes, parents)` once at each step, and
        may lower the log-probabilities that this gives. Every prefix begins with the start token.
        """
        if rerank is not None:
            found = self.candidates(sentences, rerank, beam, wrap)
            return [max(row, key=Candidate.score).text for row in found]
        _, sources = self._encode_all(sentences)
        beams = self._search(sources, 5 if beam is None else beam, wrap=wrap)
        return [self.tokenizer.decode(best.tokens) for best, *_ in beams]

    def candidates(
        self,
        sentences: Iterable[str],
        reverse: Self,
        beam: int | None = None,
        wrap: Wrap | None = None,
    ) -> list[list[Candidate]]:
        """Give each sentence's whole beam, with what reranking chooses by."""
        if not isinstance(reverse, Translator):
            raise TypeError('give the other direction as a translator: Translator.load("en-de")')
        if beam == 1:
            raise ValueError("a beam of 1 leaves nothing to rerank: make it larger")

        def candidate(tokens: list[int], score: float, finished: bool) -> Candidate:
            forward = score * length_penalty(len(tokens) + finished, self.length_penalty)
            return Candidate(self.tokenizer.decode(tokens), forward, 0.0, len(tokens))

        beam = BEAM if beam is None else beam
        sentences, sources = self._encode_all(sentences)
        found = self._search(sources, beam, beam, wrap)
        beams = [[candidate(*each) for each in row] for row in found]
        return score_backward(reverse, sentences, beams)

    def fits(self, sentence: str) -> bool:
        """Say whether a sentence is neither blank nor too long."""
        return 0 < len(self.tokenizer.encode(sentence)) < self._fit(MAX_TOKENS)

    def limit(self, source: list[int]) -> int:
        """Give the most tokens that a translation of these ids may have."""
        return self._fit(len(source) + EXTRA_TOKENS + 1) - 1

    def prefers_reversed(self, pairs: Sequence[Pair]) -> bool:
        """Say whether these pairs seem to run the other way than the model translates."""
        return self.loss([pair[::-1] for pair in pairs]) < self.loss(pairs) - 1

    def encode(self, sentence: str, name: str = "the sentence") -> list[int]:
        """Give a sentence's token ids, or refuse it, under this name, as too long."""
        if not isinstance(sentence, str):
            raise TypeError(f"{name} must be a string, not {type(sentence).__name__}")
        ids, limit = self.tokenizer.encode(sentence), self._fit(MAX_TOKENS) - 1
        if len(ids) > limit:
            raise ValueError(f"{name} has {len(ids)} tokens, and the limit is {limit}: split it")
        return ids

    def inspect(self, sentence: str, translation: str | None = None, beam: int = 5) -> Trace:
        """Record every head at work on a sentence and its translation (by default, our own)."""
        source, finished = self.encode(sentence), True
        if translation is None:
            target, _, finished = self._search([source], beam)[0][0]
        else:
            target = self.encode(translation, "the translation")
        batch = Batch.of([(source, target)]).to(self.device)
        if not finished:  # the model never predicted the end token
            batch = Batch(batch.source, batch.target[:, :-1], batch.labels[:, :-1])
        probabilities, seen = record_pair(self.model, batch)
        rows = (batch.source, batch.target, batch.labels)
        read, written, predicted = (self.tokenizer.pieces(row[0].tolist()) for row in rows)
        return Trace(self.tokenizer.decode(target), read, written, predicted, probabilities, **seen)

    def accuracy(self, pairs: Sequence[Pair]) -> float:
        """Give the share of target tokens that the model ranks first after the true prefix."""
        return self._mean(pairs, lambda scores, labels: scores.argmax(dim=-1) == labels)

    def loss(self, pairs: Sequence[Pair]) -> float:
        """Give the mean negative log-probability of a target token after the true prefix."""
        return self._mean(pairs, _losses)

    def log_probabilities(self, pairs: Sequence[Pair]) -> list[float]:
        """Give the log-probability of each whole target, given its source."""
        return [-float(losses.sum()) for losses in self._measure(pairs, _losses)]

    def with_parts(self, **parts: Any) -> Self:
        """Give a copy with the same weights and your parts, each called like the package's own.

        - `attention(query, key, value, mask)` returns `(output, weights)`. It is not for a model
          with ALiBi.
        - `causal_mask(length)` and `positions(length, d_model)` return tensors.
        - `multi_head(d_model, heads)` keeps its attention function in `self.attend`, if it is to be
          inspected.
        - `encoder_layer(config)` and `decoder_layer(config)` make layers.

        Classes get their weights by parameter name, and a mismatch is named. The parts run with no
        cache, so that every edit has its effect.
        """
        return self.with_model(with_parts(self.model, **parts))

    def without_heads(self, heads: Iterable[Head]) -> Self:
        """Give a copy in which these heads, each (kind, layer, head), put out zeros.

        Such a model is saved with zeros in those heads' columns of `w_o`.
        """
        return self.with_model(without_heads(self.model, heads))

    def _mean(self, pairs: Sequence[Pair], measure: Measure) -> float:
        if not (each := self._measure(pairs, measure)):
            raise ValueError("there are no pairs to measure on")
        return float(torch.cat(each).float().mean())

    @torch.no_grad()
    def _measure(self, pairs: Sequence[Pair], measure: Measure) -> list[Tensor]:
        """Give each pair's `measure(scores, labels)`: one number for each of its target tokens."""
        examples = [tuple(map(self.encode, pair)) for pair in checked_pairs(pairs)]
        lengths = [[*map(len, example)] for example in examples]
        model = fast_twin(self.model)
        found: dict[int, Tensor] = {}
        for group in group_by_length(lengths, max_tokens=1500):
            batch = Batch.of([examples[index] for index in group]).to(self.device)
            values = measure(model(batch.source, batch.target), batch.labels)
            for index, row, labels in zip(group, values, batch.labels, strict=True):
                found[index] = row[labels != PAD]
        return [found[index] for index in range(len(examples))]

    def _fit(self, length: int) -> int:
        if self.config and self.config.positions == "learned":
            return min(length, self.config.max_length)
        return length

    def _encode_all(self, sentences: Iterable[str]) -> tuple[list[str], list[list[int]]]:
        if isinstance(sentences, str | bytes):
            raise TypeError("translate takes a list of sentences: write translate([sentence])")
        if hasattr(sentences, "columns"):
            raise TypeError('translate takes a list of sentences: give one column, as table["de"]')
        sentences = list(sentences)
        sources = [self.encode(text, f"sentence {n}") for n, text in enumerate(sentences, 1)]
        _note_paragraphs(sentences)
        return sentences, sources

    def _search(
        self, sources: list[list[int]], beam: int, n_best: int = 1, wrap: Wrap | None = None
    ) -> list[list[Hypothesis]]:
        if not isinstance(beam, Integral) or not 1 <= beam <= 1000:
            raise ValueError(f"beam must be a whole number from 1 to 1000, not {beam!r}")
        limits = list(map(self.limit, sources))
        return search(
            self.model, sources, limits, beam, self.length_penalty, self.lookahead, n_best, wrap
        )


def checked_penalty(settings: dict) -> float:
    """Give the length penalty of these settings, which a reader may have edited."""
    alpha = settings.get("length_penalty")
    if not (isinstance(alpha, int | float) and 0 <= alpha <= 10):
        raise ValueError(f"length_penalty must be a number from 0 to 10, not {alpha!r}")
    return float(alpha)


def _losses(scores: Tensor, labels: Tensor) -> Tensor:
    return -scores.log_softmax(dim=-1).gather(-1, labels[..., None])[..., 0]


def _note_paragraphs(sentences: list[str]) -> None:
    """Speak up at three sentences in one, or if two are common: some corpora have a few."""
    breaks = [len(_BREAK.findall(text)) for text in sentences]
    if max(breaks, default=0) > 1 or sum(breaks) > len(breaks) / 10:
        say(
            f'"{sentences[breaks.index(max(breaks))][:30]}..." seems to be several sentences: '
            "the model takes one at a time, so give each its own line"
        )
