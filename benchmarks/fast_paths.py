"""What each fast path saves, beside the next simplest path. One that saves under a tenth goes."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from annotated import LanguageModel, Transformer, Translator, cache, fast
from annotated.attention import attention
from annotated.data import batches_by_length, captions
from annotated.imported import Llama
from annotated.language import TEXT_RECIPE, engine
from annotated.language.train import LAPTOP as LLAMA
from annotated.language.windows import Batch, next_token_loss
from annotated.layers import LayerNorm
from annotated.model import Generator
from annotated.runtime.allocator import keep_freed_memory
from annotated.training import Recipe, Trainer
from annotated.translation import loss
from annotated.translation.train import LAPTOP as TRANSLATOR
from benchmarks.measuring import median_seconds

ROUNDS = 7
Work = Callable[[], object]


def compare(path: str, task: str, work: Work, simplify: AbstractContextManager[Any]) -> None:
    def simpler() -> None:
        with simplify:
            work()

    work()
    seconds = median_seconds({"with": work, "without": simpler}, ROUNDS)
    report(path, task, seconds["with"], seconds["without"])


def report(path: str, task: str, fast: float, simple: float) -> None:
    print(f"| {path} | {task} | {simple:.2f} | {fast:.2f} | {1 - fast / simple:.0%} |", flush=True)


def without(kind: type) -> AbstractContextManager[Any]:
    return patch.dict(fast.FASTER, {kind: kind})


def updates(trainer: Trainer, batches: list[Any]) -> Work:
    return lambda: [trainer.update([batch]) for batch in batches]


def main() -> None:
    translator = Translator.load("de-en", device="cpu")
    sources = [source for source, _ in captions()]
    examples = [(translator.encode(s)[:30], translator.encode(t)[:30]) for s, t in captions()]
    examples = [([n % 3990 + 4 for n in s], [n % 3990 + 4 for n in t]) for s, t in examples]
    trainer = Trainer(Transformer(TRANSLATOR), Recipe(steps=10**6))
    train = updates(trainer, batches_by_length(examples, Recipe().batch_tokens))
    translate = functools.partial(translator.translate, sources * 2)
    llama = Trainer(Llama(LLAMA), replace(TEXT_RECIPE, steps=10**6), loss=next_token_loss)
    train_llama = updates(llama, [Batch(*torch.randint(1024, (2, 16, 128))) for _ in range(4)])

    print("| Fast path | Work | Seconds without | With | Saves |\n|---|---|---|---|---|")
    no_attention = patch.object(fast, "fused_attention", attention)
    task = "Translating at beam 5"
    uncached = patch.object(cache, "fastest_path", return_value="uncached")
    compare("The cache", task, translate, uncached)
    compare("`InPlaceGenerator`", task, translate, without(Generator))

    task = "Training a translator"
    compare("Fused attention", task, train, no_attention)
    compare("`FusedNorm`", task, train, without(LayerNorm))
    compare("`QuickDropout`", task, train, without(nn.Dropout))
    compare("Those three", task, train, patch.object(loss, "fast_twin", lambda model: model))
    compare("`chunked_loss`", task, train, patch.object(loss, "fastest_path", lambda _: "cached"))

    task = "Training a language model"
    compare("Fused attention", task, train_llama, no_attention)
    if nn.Linear in fast.FASTER:
        compare("`WideLinear`", task, train_llama, without(nn.Linear))

    for name, tokens in (("shakespeare", 200), ("HuggingFaceTB/SmolLM2-135M", 24)):
        write = functools.partial(LanguageModel.load(name, "cpu").generate, "The", tokens, 0)
        no_loop = patch.object(engine, "QuickLlama", cache.choose_next_token)
        compare("`QuickLlama`", f"`{name.rpartition('/')[2]}` writes", write, no_loop)

    simple = median_seconds({"train": train}, ROUNDS)["train"]
    keep_freed_memory()  # last, since it cannot be undone
    tuned = median_seconds({"train": train}, ROUNDS)["train"]
    report("The allocator's setting", "Training a translator", tuned, simple)


if __name__ == "__main__":
    main()
