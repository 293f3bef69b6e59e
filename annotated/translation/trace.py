"""The record of one sentence's way through a translator."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from annotated.data import Batch
from annotated.probing.heads import Seen, record


@dataclass(frozen=True)
class Trace:
    """One forward pass over a sentence and its translation.

    `weights`, `queries` and `keys` each have the entries "encoder", "decoder" and "cross".
    In the last two, row i is the step that reads `target[i]` and predicts `predicted[i]`.
    """

    translation: str
    source: list[str]  #: the tokens that the encoder reads, ending in </s>
    target: list[str]  #: the tokens that the decoder reads, starting with <s>
    predicted: list[str]  #: the same, shifted by one
    probabilities: Tensor  #: (target tokens,): what the model gave to each predicted token
    weights: dict[str, Tensor]  #: (layers, heads, queries, keys)
    queries: dict[str, Tensor]  #: (layers, heads, queries, d_k)
    keys: dict[str, Tensor]  #: (layers, heads, keys, d_k)

    @property
    def confidence(self) -> float:
        """The geometric mean of the probabilities."""
        return float(self.probabilities.log().mean().exp())

    @property
    def source_words(self) -> list[str]:
        """The sentence, cut at spaces and around marks of punctuation."""
        return _words(self.source)[0]

    @property
    def target_words(self) -> list[str]:
        """The same for the translation."""
        return _words(self.predicted)[0]

    def alignment(self) -> Tensor:
        """Give each target word's attention to each source word: (target words, source words).

        It is the mean of all the heads of cross-attention. The end token is left out, and each row
        sums to 1.
        """
        weights = self.weights["cross"].mean(dim=(0, 1)).float()  # (queries, keys)
        by_words = _words(self.predicted)[1] @ weights @ _words(self.source)[1].T
        return by_words / by_words.sum(dim=-1, keepdim=True)


def _words(pieces: list[str]) -> tuple:
    """Join tokens into words. Also give a table, (words, tokens), with a 1 for each word's own."""
    text = "".join(pieces).replace("▁", " ").removesuffix("</s>")
    owners = [token for token, piece in enumerate(pieces) for _ in piece]  # of each character
    words = list(re.finditer(r'[^\s.,;:!?"()„“”«»，。、！？।،]+|\S', text))
    table = torch.zeros(len(words), len(pieces))
    for row, word in enumerate(words):
        table[row, owners[word.start() : word.end()]] = 1
    return [word[0] for word in words], table


def record_pair(model: nn.Module, batch: Batch) -> tuple[Tensor, Seen]:
    """Run a batch of one. Give its labels' probabilities, and what every attention block saw."""
    scores, seen = record(model, lambda model: model(batch.source, batch.target))
    probabilities = scores.softmax(dim=-1).gather(-1, batch.labels[..., None]).flatten().cpu()
    return probabilities, {
        what: {kind: tensor[0].cpu() for kind, tensor in kinds.items()}
        for what, kinds in seen.items()
    }
