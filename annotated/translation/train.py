"""From sentence pairs to a model folder."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from annotated.config import Config
from annotated.data import Batch, Tokenizer
from annotated.data.pairs import Pair
from annotated.runtime import say
from annotated.storage.files import read_json
from annotated.storage.places import CONFIG
from annotated.training.new_model import NewModelJob
from annotated.training.progress import perplexity
from annotated.training.run import run
from annotated.translation.examples import (
    MAX_TOKENS,
    Epoch,
    Examples,
    checked_pairs,
    fingerprint,
    hold_out,
)
from annotated.translation.scoring import score
from annotated.translation.translator import Translator, checked_penalty

# A size that learns something useful in five minutes on a laptop.
LAPTOP = Config(
    vocab_size=4000, d_model=128, heads=4, d_ff=256, encoder_layers=3, decoder_layers=2, norm="pre"
)
SAMPLE = 200_000  # the most pairs from which a tokenizer learns


def train_translator(pairs: Sequence[Pair], out: str | Path, **options: Any) -> None:
    """Train a tokenizer and a translator, and write them to the folder `out`. The options:

    - `validation`: pairs. By default a twentieth (1,000 at most) is held out.
    - `config`, `recipe`: the model's `Config`, and the `Recipe` to train by. A dictionary gives
      changes to the usual one, such as `PAIRS_RECIPE`.
    - `model`: a function from the config to a model of your own.
    - `start_from`: a model whose tokenizer and weights are the starting point.
    - `resume`: go on from the checkpoint in `out`.
    - `device`: such as "cpu" or "cuda".
    - `watch`: is called with a `Progress` after every update. Without it, progress goes to stderr.

    Under `torchrun`, every rank calls this.

    To resume, give no `config` and `recipe`, or the original ones whole, with another length or
    learning rate if you like.
    """
    run(PairsJob(pairs, out, **options))


class PairsJob(NewModelJob):
    """What a translator gives to `run`."""

    data_name = "pairs"
    overfitted = 2.0
    bundle_class = Translator
    usual_config = LAPTOP

    def read(self) -> str:
        self.training = checked_pairs(self.training)
        self.validation = checked_pairs(() if self.validation is None else self.validation)
        return fingerprint([*self.training, *self.validation])

    def begin(self) -> None:
        pairs, _ = self._split()
        if self.start:
            tokenizer = self.start.tokenizer
            _note_lost_characters(tokenizer, pairs)
        else:
            sample = pairs[:: len(pairs) // (SAMPLE + 1) + 1]
            texts = (text for pair in sample for text in pair)
            tokenizer = Tokenizer.train(texts, self.config.vocab_size)
        self.files = {"tokenizer": tokenizer.to_bytes()}

    def build(self) -> nn.Module:
        tokenizer = Tokenizer(self.files["tokenizer"])
        config = replace(self.config, vocab_size=len(tokenizer))
        self.bundle = Translator(self.new_model(config), tokenizer)
        self.bundle.config = config
        # The fingerprint does not show where the training pairs end.
        self.settings = self.settings | {"validation pairs:": len(self.validation)}
        if self.start:
            self.bundle.length_penalty = self.start.length_penalty
        self.examples, self.held = (Examples(part, tokenizer, config) for part in self._split())
        tidy = replace(self.recipe, careless=0.0, both_ways=False)
        self.validation_batches = list(Epoch(self.held, tidy, 0))
        if self.first and (long := self.examples.long + self.held.long):
            say(
                f"dropped {len(long):,} with a side of more than {MAX_TOKENS - 1} tokens, such as\n"
                + _first_pairs(long)
            )
        self.introduction = (
            f"{len(self.training):,} pairs, beginning with\n{_first_pairs(self.training)}\n"
            f"training on {len(self.examples.pairs):,} and validating on {len(self.held.pairs):,}"
        )
        return self.bundle.model

    def epoch(self, number: int) -> Sequence[Batch]:
        return Epoch(self.examples, self.recipe, number)

    def write(self, out: Path, unfinished_at: int | None) -> None:
        with suppress(OSError, ValueError):  # the reader may have set it by hand
            self.bundle.length_penalty = checked_penalty(read_json(out / CONFIG))
        super().write(out, unfinished_at)

    def describe(self, loss: float) -> str:
        return f"perplexity {perplexity(loss):.3f}"

    def compare(self, before: float, after: float) -> tuple[str, bool]:
        sources, references = zip(*self.held.pairs[:1000], strict=True)
        before, after = (
            score(each.translate(sources), references)["BLEU"][0]
            for each in (self.start, self.bundle)
        )
        words = f"BLEU on {len(sources):,} validation pairs: {before:.1f} before, {after:.1f} after"
        return words, after < before

    def _split(self) -> tuple[list[Pair], list[Pair]]:
        if self.validation:
            return self.training, self.validation
        return hold_out(self.training, self.recipe.seed)


def _note_lost_characters(tokenizer: Tokenizer, pairs: Sequence[Pair]) -> None:
    counts = Counter(c for pair in pairs for text in pair if not text.isascii() for c in text)
    kept = {c for c in counts if c.isspace() or c in tokenizer.decode(tokenizer.encode(c))}
    if lost := [c for c, _ in counts.most_common() if c not in kept]:
        say(
            f"the tokenizer changes or drops {sum(counts[c] for c in lost):,} characters, such as "
            f"{', '.join(map(repr, lost[:5]))}: for a model that writes them, train from nothing"
        )


def _first_pairs(pairs: Sequence[Pair]) -> str:
    """Show enough to see whether the columns, the alignment and the encoding are right."""
    return "\n".join(
        "  " + "  ->  ".join(text if len(text) <= 60 else text[:57] + "..." for text in pair)
        for pair in pairs[:3]
    )
