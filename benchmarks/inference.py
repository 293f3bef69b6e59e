"""Writing, translating and tuning, beside other engines. Needs the `benchmark` extra."""

import csv
import functools
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from annotated import LanguageModel, Translator
from annotated.data import load_multi30k, load_shakespeare
from annotated.imported import fetch
from annotated.imported.llama import FAMILIES
from annotated.language.engine import FEW_ROWS, QuickLlama
from annotated.translation.scoring import score
from benchmarks import llama_cpp
from benchmarks.measuring import command, median_seconds, run_parts
from benchmarks.quality import tokenised_bleu
from benchmarks.speed import decoding
from tools.record_ranks import run_cells

SMOLLM2, PROMPT, TOKENS = "HuggingFaceTB/SmolLM2-135M", "The history of the bicycle begins", 64
WINDOW = 128


def writing(scratch: Path) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    lm = LanguageModel.load(folder := fetch(SMOLLM2), "cpu")
    small, ids = lm.with_int8(), torch.tensor([lm.tokenizer.encode(PROMPT)])
    peer: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    work: dict[str, Callable[[], str]] = {
        "`transformers`, float32": functools.partial(_by_transformers, peer, lm),
        "Ours, float32": functools.partial(lm.generate, PROMPT, TOKENS, 0),
        "Ours, int8": functools.partial(small.generate, PROMPT, TOKENS, 0),
    }
    theirs, ours, rounded = (write() for write in work.values())
    if theirs != ours or min(len(lm.tokenizer.encode(t)) for t in (ours, rounded)) < TOKENS:
        sys.exit(f"the texts differ, or end early: {theirs!r}, {ours!r} and {rounded!r}")
    if has_llama_cpp := shutil.which("llama-bench"):
        llama_cpp.write_gguf(lm, path := scratch / "model.gguf")
        if not ours.startswith(start := llama_cpp.continuation(path, PROMPT, 4).rstrip()):
            sys.exit(f"llama.cpp begins with {start!r}, and we with {ours[:30]!r}")
    else:
        print("llama.cpp is left out: conda-forge has it, as llama.cpp\n")
    rounds = []
    for _ in range(5):
        rounds.append(median_seconds(work, 1))
        if has_llama_cpp:
            rounds[-1]["llama.cpp, Q8_0"] = llama_cpp.seconds(path, ids.size(1), TOKENS)
    seconds = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    print("| Engine | Tokens a second | Ratio |\n|---|---|---|")
    for name, each in seconds.items():
        print(f"| {name} | {TOKENS / each:.1f} | {seconds['`transformers`, float32'] / each:.2f} |")
    exact, near = _perplexity(lm), _perplexity(small)
    print(f"\nperplexity {exact:.2f} in float32 and {near:.2f} in int8: {near / exact - 1:+.2%}")


def families(scratch: Path) -> None:
    """Random weights in SmolLM2's sizes, with each family's parts. The text passes the window."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "head_dim": 64}
    sizes |= {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49_152}
    scaled = {"rope_type": "llama3", "factor": 32.0, "original_max_position_embeddings": 1024}
    scaled |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500_000.0}
    own: dict[str, dict] = {"llama": {"rope_parameters": scaled}, "mistral": {"sliding_window": 32}}
    print("| Family | `transformers`, tokens a second | Ours | Ratio |\n|---|---|---|---|")
    for family in FAMILIES:
        settings = sizes | own.get(family, {}) | {"eos_token_id": None, "tie_word_embeddings": True}
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **settings)
        peer: Any = transformers.AutoModelForCausalLM.from_config(config).eval()
        peer.save_pretrained(scratch / family)
        shutil.copy(fetch(SMOLLM2) / "tokenizer.json", scratch / family)
        lm = LanguageModel.load(scratch / family, "cpu")
        work: dict[str, Callable[[], str]] = {
            "theirs": functools.partial(_by_transformers, peer, lm),
            "ours": functools.partial(lm.generate, PROMPT, TOKENS, 0),
        }
        if len(texts := {write().replace("\ufffd", "") for write in work.values()}) > 1:
            sys.exit(f"the texts differ: {texts}")
        theirs, ours = (TOKENS / seconds for seconds in median_seconds(work, 3).values())
        print(f"| {family} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.2f} |", flush=True)


def _by_transformers(peer: Any, lm: LanguageModel) -> str:
    ids = torch.tensor([lm.tokenizer.encode(PROMPT)])
    written = peer.generate(ids, max_new_tokens=TOKENS, do_sample=False)
    return lm.tokenizer.decode(written[0, ids.size(1) :])


def _perplexity(lm: LanguageModel) -> float:
    """Score token by token through the engine, in few enough rows for its int8 kernel."""
    rows = torch.arange(FEW_ROWS // 3)
    ids = torch.tensor(lm.tokenizer.encode(load_shakespeare("test"))[: len(rows) * (WINDOW + 1)])
    ids, next_token = ids.view(len(rows), -1), QuickLlama(lm.model)
    each = [next_token(ids[:, :n], rows)[rows, ids[:, n]] for n in range(1, WINDOW + 1)]
    return float(torch.cat(each).mean().neg().exp())


def tuning(scratch: Path) -> None:
    """Run the command with its defaults on chapter 17's task, and let the result write."""
    names = run_cells("imports", "task")
    with (scratch / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("prompt", "answer"), *names["training_cases"]])
    flags = "--start-from", names["INSTRUCT"], "--lora", 8, "--minutes", 2, "--out", scratch / "out"
    seconds, peak = command("train", "--chat", scratch / "cases.csv", *flags)
    lm = LanguageModel.load(scratch / "out", "cpu")
    cases = names["make_cases"](names["TEST_NAMES"], count=100, seed=1)
    right = sum(lm.chat(request, max_tokens=20) == answer for request, answer in cases)
    print(f"{seconds:.0f} seconds in all, {peak:,.0f} MB at the peak, {right} of 100 exact answers")


def reranking(_: Path) -> None:
    print(
        "| Test 2016 | Search | sacreBLEU | Tokenised | Sentences a second |\n|---|---|---|---|---|"
    )
    for name, other in (("de-en", "en-de"), ("en-de", "de-en")):
        translator, reverse = (Translator.load(each, device="cpu") for each in (name, other))
        sources, references = zip(*load_multi30k("test", name), strict=True)
        for search, rerank in {"Beam 5": None, "Reranked": reverse}.items():
            found, seconds = _timed(functools.partial(translator.translate, sources, rerank=rerank))
            cased = score(found, references)["BLEU"][0]
            lower = tokenised_bleu(found, references, name[-2:])[0]
            print(f"| {name} | {search} | {cased:.2f} | {lower:.2f} | {len(found) / seconds:.0f} |")


def _timed(work: Callable[[], list[str]]) -> tuple[list[str], float]:
    found: list[str] = []
    return found, median_seconds({"": lambda: found.extend(work())}, 1)[""]


if __name__ == "__main__":
    run_parts(__doc__, writing, families, decoding, tuning, reranking)
