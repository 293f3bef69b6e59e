"""How long a learner waits for a given quality, beside a peer's own recipe on the same machine.

Each clock runs from the text to the trained model. Ours has its default recipe, and is given ever
larger shares of the peer's time until it scores as well.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import torch

from annotated import LanguageModel, Translator
from annotated.data import Tokenizer, batches_by_length, load_multi30k, load_shakespeare
from annotated.language import train_language_model
from annotated.probing.weights import load_weights, weights_of
from annotated.schedules import noam
from annotated.training import Recipe, train_translator
from annotated.training.averaging import average_weights
from annotated.translation.scoring import score
from annotated.translation.train import LAPTOP
from benchmarks import character_gpt
from benchmarks.measuring import run_parts
from benchmarks.pytorch_trainer import PyTorchTrainer

BUDGET = 600  # seconds
WARMUPS, TUNING_STEPS = (500, 1500, 4000), 4000  # of the order that the budget allows
WARMUP = 1500  # the best of those, by `--only warmups`


def language(scratch: Path) -> None:
    text, test = load_shakespeare("train"), load_shakespeare("test")
    torch.optim.Adam([torch.zeros(1)])  # the first one imports much of torch: on neither's clock
    began = time.perf_counter()
    peer = character_gpt.train(text)
    seconds = time.perf_counter() - began
    with torch.no_grad():
        wanted = peer(peer.windows(test, stride=character_gpt.CONTEXT)).item()
    print(f"nanoGPT's recipe: {wanted:.3f} nats per character, in {seconds:.1f} s", flush=True)

    def train(out: Path, minutes: float) -> None:
        recipe = {"minutes": minutes}
        train_language_model(text, out, recipe=recipe, device="cpu", watch=lambda _: None)

    def reaches(out: Path) -> tuple[float, bool]:
        nats = LanguageModel.load(out, "cpu").nats_per_character(test, overlap=False)
        return nats, nats <= wanted

    _raise_budget(train, reaches, scratch, seconds, shares=(0.05, 0.07, 0.1, 0.14, 0.2, 0.3, 0.5))


def translation(scratch: Path) -> None:
    began = time.perf_counter()
    peer, steps = _paper_recipe(WARMUP, lambda _: time.perf_counter() - began > BUDGET)
    seconds = time.perf_counter() - began
    wanted = _bleu(peer, "test")
    print(f"`nn.Transformer`: BLEU {wanted:.2f}, {steps:,} updates in {seconds:.0f} s", flush=True)

    def train(out: Path, minutes: float) -> None:
        pairs, held, recipe = load_multi30k("train"), load_multi30k("val"), {"minutes": minutes}
        train_translator(
            pairs, out, validation=held, recipe=recipe, device="cpu", watch=lambda _: None
        )

    def reaches(out: Path) -> tuple[float, bool]:
        bleu = _bleu(Translator.load(out, device="cpu"), "test")
        return bleu, bleu >= wanted

    _raise_budget(train, reaches, scratch, seconds, shares=(0.235, 0.48, 0.7))


def warmups(_: Path) -> None:
    """Choose the peer's warm-up, on the validation set."""
    for warmup in WARMUPS:
        peer, _steps = _paper_recipe(warmup, lambda step: step == TUNING_STEPS)
        print(f"a warm-up of {warmup:,}: validation BLEU {_bleu(peer, 'val'):.2f}", flush=True)


def _paper_recipe(warmup: int, is_over: Callable[[int], bool]) -> tuple[Translator, int]:
    """Post-norm, Adam, the Noam schedule, dropout, smoothing, and the mean of five checkpoints.

    The sizes, the tokenizer, the batches and the search are those of our default run.
    """
    pairs = load_multi30k("train")
    tokenizer = Tokenizer.train((text for pair in pairs for text in pair), LAPTOP.vocab_size)
    examples = [(tokenizer.encode(source), tokenizer.encode(target)) for source, target in pairs]
    epochs = (batches_by_length(examples, Recipe().batch_tokens, n) for n in itertools.count())
    torch.manual_seed(0)
    peer = PyTorchTrainer(replace(LAPTOP, norm="post"), inner_dropout=False)
    checkpoints: deque = deque(maxlen=4)
    for step, batch in enumerate(itertools.chain.from_iterable(epochs), 1):
        peer.optimizer.param_groups[0]["lr"] = noam(step, LAPTOP.d_model, warmup)
        peer.update([batch])
        if is_over(step):
            break
        if step % 50 == 0:
            checkpoints.append(weights_of(peer))
    load_weights(peer, average_weights([*checkpoints, weights_of(peer)]))
    return Translator(peer, tokenizer), step


def _bleu(translator: Translator, split: str) -> float:
    sources, references = zip(*load_multi30k(split), strict=True)
    return score(translator.translate(sources), references)["BLEU"][0]


def _raise_budget(
    train: Callable[[Path, float], None],
    reaches: Callable[[Path], tuple[float, bool]],
    scratch: Path,
    peer_seconds: float,
    shares: Iterable[float],
) -> None:
    """A run's schedule follows its length, so each budget is a run of its own."""
    for share in shares:
        began = time.perf_counter()
        train(scratch / str(share), share * peer_seconds / 60)
        seconds = time.perf_counter() - began
        value, reached = reaches(scratch / str(share))
        print(f"ours: {value:.3f} in {seconds:.1f} s", flush=True)
        if reached:
            print(f"That is {peer_seconds / seconds:.1f} times as fast.")
            return
    print("Ours did not reach it.")


if __name__ == "__main__":
    run_parts(__doc__, language, translation, warmups)
