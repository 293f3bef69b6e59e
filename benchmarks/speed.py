"""Training and translating, beside other systems in the same run. Needs the `benchmark` extra."""

import copy
import functools
import sys
from dataclasses import replace
from pathlib import Path

import transformers

from annotated import Transformer, Translator
from annotated.data import Batch, Tokenizer, batches_by_length, load_multi30k
from annotated.training import Recipe, Trainer
from annotated.translation.scoring import score
from annotated.translation.train import LAPTOP
from benchmarks.measuring import command, median_seconds, run_parts
from benchmarks.peers import in_ctranslate2, in_transformers
from benchmarks.pytorch_trainer import PyTorchTrainer

TIE = 1e-3  # two tokens whose log-probabilities are closer than this may swap by rounding


def training(_: Path) -> None:
    pairs = load_multi30k("train")
    tokenizer = Tokenizer.train((text for pair in pairs for text in pair), LAPTOP.vocab_size)
    examples = [(tokenizer.encode(source), tokenizer.encode(target)) for source, target in pairs]
    batches = batches_by_length(examples, Recipe().batch_tokens)[:20]
    config, adam = replace(LAPTOP, dropout=0.1), Recipe(steps=1000, optimizer="adam")
    trainers: dict[str, PyTorchTrainer | Trainer] = {
        "`nn.Transformer`": PyTorchTrainer(config, inner_dropout=True),
        "`nn.Transformer`, dropout only where ours is": PyTorchTrainer(config, inner_dropout=False),
        "Ours": Trainer(Transformer(config), adam),
        "Ours, with Muon": Trainer(Transformer(config), replace(adam, optimizer="muon")),
    }

    def epoch(trainer: PyTorchTrainer | Trainer) -> None:
        for batch in batches:
            trainer.update([batch])

    seconds = median_seconds({k: functools.partial(epoch, t) for k, t in trainers.items()}, 5)
    tokens, base = sum(batch.tokens for batch in batches), seconds["`nn.Transformer`"]
    print("| Training | Target tokens a second | Ratio |\n|---|---|---|")
    for name, each in seconds.items():
        print(f"| {name} | {tokens / each:,.0f} | {base / each:.2f} |")


def decoding(scratch: Path) -> None:
    transformers.logging.set_verbosity_error()
    translator = Translator.load("de-en", device="cpu")
    exact = copy.copy(translator)
    exact.lookahead = None
    sources, references = map(list, zip(*load_multi30k("test"), strict=True))
    engines = {
        "`transformers`": in_transformers(translator, batch=32),
        "CTranslate2, float32": in_ctranslate2(translator, 64, scratch),
        "Ours": translator.translate,
        "Ours, with no lookahead": exact.translate,
    }
    found: dict[tuple[str, int], list[str]] = {}

    def translate(name: str, beam: int) -> None:
        found[name, beam] = engines[name](sources, beam)

    greedy, wide = (
        median_seconds({name: functools.partial(translate, name, beam) for name in engines}, 3)
        for beam in (1, 5)
    )
    print("| Engine | Greedy, a second | Equal to ours | Beam 5, a second | Ratio | BLEU |")
    print("|---|---|---|---|---|---|")
    for name in engines:
        rows = zip(sources, found["Ours", 1], found[name, 1], strict=True)
        other = [row for row in rows if row[1] != row[2]]
        if faults := [row for row in other if not _is_tie(translator, *row)]:
            sys.exit(f"{name} differs from us by more than rounding: {faults[0]}")
        print(
            f"| {name} | {len(sources) / greedy[name]:,.0f} | {len(sources) - len(other):,} "
            f"| {len(sources) / wide[name]:,.0f} | {wide['`transformers`'] / wide[name]:.2f} "
            f"| {score(found[name, 5], references)['BLEU'][0]:.2f} |"
        )


def _is_tie(translator: Translator, source: str, ours: str, theirs: str) -> bool:
    """Say whether the two part at a near tie, or only where our length limit ends ours."""
    ids, *both = map(translator.tokenizer.encode, (source, ours, theirs))
    batch = Batch.of([(ids, target) for target in both])
    if theirs.startswith(ours) and len(both[0]) >= len(ids) + 50:
        return True
    step = int((batch.labels[0] != batch.labels[1]).nonzero()[0])
    log_probs = translator.model(batch.source, batch.target)[0, step, batch.labels[:, step]]
    return abs(float(log_probs[0] - log_probs[1])) < TIE


def scaling(scratch: Path) -> None:
    text = "".join(f"{source}\n" for source, _ in load_multi30k("test"))
    print("| Lines through `annotated translate` | Seconds | Peak MB |\n|---|---|---|")
    for copies in (0, 1, 10):
        (scratch / "input.txt").write_text(text * copies, encoding="utf-8")
        seconds, peak = command("translate", scratch / "input.txt")
        print(f"| {1000 * copies:,} | {seconds:.1f} | {peak:,.0f} |")


if __name__ == "__main__":
    run_parts(__doc__, training, decoding, scaling)
