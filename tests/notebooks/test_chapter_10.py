"""Chapter 10 with Multi30k and without, and what it says of its outputs."""

import math
import re
from dataclasses import replace
from itertools import pairwise
from statistics import mean

import pytest
import torch
from torch.nn.functional import nll_loss

from annotated import Transformer, Translator
from annotated.data import Tokenizer, batches_by_length, recorded
from annotated.data.datasets import MULTI30K
from annotated.tokens import PAD
from annotated.training import Recipe, train_translator
from annotated.translation.scoring import score
from tests.notebooks.chapters import cells, run
from tests.notebooks.test_chapter_07 import ablation
from tools import record_ablations as study
from tools.sync_cells import CHAPTERS, ROOT


@pytest.mark.parametrize(
    "steps, scored, least",
    [
        pytest.param(30, 20, 0, marks=pytest.mark.full),
        pytest.param(120, 500, 50, marks=pytest.mark.claims),
    ],
)
def test_without_multi30k_it_says_so_and_learns_the_generated_corpus(
    tmp_path, monkeypatch, capsys, steps, scored, least
):
    monkeypatch.setenv("ANNOTATED_DATA", str(tmp_path))
    monkeypatch.setattr(MULTI30K, "url", (tmp_path / "nowhere").as_uri())
    monkeypatch.chdir(tmp_path)

    def shortened(cell):
        source = cell.source.replace("minutes=MINUTES", f"steps={steps}")
        source = source.replace("captions())", "captions()[:5])")
        return source.replace("validation[:500]", f"validation[:{scored}]")

    names, said = run(10, shortened), capsys.readouterr().out
    assert said.startswith("Multi30k is not available") and "This is not a Multi30k score" in said
    assert "pairs of the generated corpus: BLEU" in said and "pairs of Multi30k" not in said
    assert names["score"] > least


def test_with_multi30k_it_learns_to_translate(chapter, multi30k):
    assert chapter.value("corpus") == "Multi30k" and 17 < chapter.value("score") < 25
    (_, _, first), (_, _, early), *_, (_, _, last) = chapter.value("watch.moments")
    assert "dog" not in first[0] and "dog" in last[0] and "beach" in last[2]
    assert early[1].startswith("A ") and "newspaper" not in early[1] and "chas" not in last[0]
    losses = chapter.value("watch.losses")
    start, middle, end = losses[0], mean(losses[115:135]), mean(losses[-20:])
    assert start - middle > 3 * (middle - end) > 0
    assert chapter.value("mine.config == config")  # the one call builds the same model


def test_muon_is_ahead_in_the_two_logs(chapter, multi30k):
    curves = chapter.value("curves")
    assert curves["muon"][40] < curves["adam"][40] - 0.1


def test_the_run_validates_every_50_steps_and_the_loss_is_still_falling(chapter, multi30k):
    log, validated = chapter.value("log, validated")
    assert list(validated.index) == [50, 100, 150, 200, 250]
    assert all(later < earlier for earlier, later in pairwise(validated))
    assert log["loss"].tail(30).min() < validated[250] < log["loss"].tail(30).max()


@pytest.mark.slow
def test_weight_tying_raises_the_first_loss(multi30k):
    pairs = multi30k("train")
    tokenizer = Tokenizer.train([text for pair in pairs for text in pair], vocab_size=4000)
    examples = [(tokenizer.encode(german), tokenizer.encode(english)) for german, english in pairs]
    batch, losses, repeats = batches_by_length(examples, 1000, seed=0)[0], {}, {}
    real = batch.labels != PAD
    for tied in (True, False):
        torch.manual_seed(0)
        with torch.no_grad():
            model = Transformer(replace(study.CONFIG, tie_embeddings=tied))
            log_probs = model(batch.source, batch.target)[real]
        losses[tied] = float(nll_loss(log_probs, batch.labels[real]))
        repeats[tied] = (log_probs.argmax(dim=-1) == batch.target[real]).float().mean()
    assert repeats[True] > 0.9 and repeats[False] < 0.01
    assert round(losses[False], 1) == 8.4
    assert losses[True] - losses[False] > losses[False] - math.log(4000)


def test_a_few_directions_dominate_until_they_are_orthogonalised(outputs, multi30k):
    largest, _, tenth, fiftieth, _ = outputs.numbers("singular-values")
    assert largest == 1 and tenth < 0.2 and fiftieth < 0.05
    assert outputs.numbers("orthogonalise") == [1] * 5


def test_orthogonalising_keeps_the_directions():
    (cell,) = (cell for cell in cells(CHAPTERS[10]) if cell.id == "orthogonalise")
    exec(cell.source.partition("\n\n\n")[0], names := {})
    torch.manual_seed(0)
    matrix = torch.randn(16, 8)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(names["orthogonalise"](matrix), left @ right, atol=1e-4)


def test_the_pipeline(outputs, multi30k):
    assert outputs.output("data").startswith("Multi30k: 29,000")
    assert " man " in outputs.output("words")
    assert outputs.numbers("words", r"(\d+) times")[0] < 100
    size, tokens, ids = outputs.lines("tokenizer")
    assert "4,000" in size and tokens == "▁Eine ▁Frau ▁liest ▁im ▁Park ▁eine ▁Zeitung ."
    drawn = re.findall(r">(\d+)<", (ROOT / "figures/translator_pipeline.svg").read_text("utf-8"))
    assert drawn[:8] == re.findall(r"\d+", ids)
    _, longest, average = outputs.numbers("examples", r"\d+")
    assert longest > 3 * average
    assert outputs.lines("grouping") == ["[[3, 4, 5], [8, 9, 10]]"]
    shapes = re.findall(r"\((\d+), (\d+)\)", outputs.output("batches"))
    assert len(set(shapes)) > 4 and all(int(rows) * int(length) <= 1000 for rows, length in shapes)
    unsorted, by_length = outputs.numbers("padding")
    assert unsorted > 2 * by_length and outputs.percents("padding")[0] > 50
    assert outputs.percents("padding")[1] < 5 and outputs.output("model").startswith("1,30")
    first, *_, last, equal_guess = outputs.numbers("trainer")
    assert equal_guess == round(math.log(4000), 1) == 8.3
    assert 0 < first - equal_guess < 0.5 and last < equal_guess - 2


def test_the_saved_first_translation_repeats_one_word(saved):
    words = saved.lines("first-translation")[1].lower().split()
    assert words.count("a") > len(words) / 2


def test_bleu(outputs):
    assert outputs.numbers("ngrams", r"\d+") == [2, 1, 1, 5]
    assert outputs.numbers("precisions") == [round(p, 3) for p in (5 / 6, 3 / 5, 2 / 4, 1 / 3)]
    assert outputs.numbers("bleu") == [45.5, 45.5, 47.2, 47.2]
    spaces, standard, _, characters = outputs.numbers("tokenisation")
    assert 2.5 < standard - spaces < 3.8 and 17 < characters - standard < 20
    assert "nrefs:1|case:mixed" in outputs.output("score") and "tok:13a" in outputs.output("score")


def test_the_errors(chapter):
    ordinary, rare, name, number, order, negation, question = chapter.lines("errors")[1::3]
    assert ordinary.endswith("A woman is reading a newspaper in the park.")
    assert "mound" in rare and "hamburgers" in name and "We is" in question
    assert "Seven " in number and re.search("man .* the dog", order) and "is smiling" in negation
    usual, *others = chapter.numbers("errors")
    assert usual == 0.3 and len(others) == 6 and min(others) > 5 * usual


def test_the_toy_average(chapter):
    assert "tensor(3.)" in chapter.output("toy-average")


def test_the_account_of_the_ablations():
    base = ablation("base", "bleu")
    assert len(base) == 3 and [round(b, 1) for b in (min(base), max(base))] == [29.0, 29.7]

    def change(row):
        return mean(ablation(row, "bleu")) - mean(base)

    assert round(change("no warm-up")) == -7 and max(ablation("post-norm, no warm-up", "bleu")) < 10
    assert abs(change("post-norm")) < 0.5 and -5 < change("no positions") < -4
    assert round(change("Noam schedule")) == -2
    for row in ("smoothing 0", "smoothing 0.3", "1 head", "16 heads", "learned positions"):
        assert abs(change(row)) < 2
    assert round(change("untied embeddings")) == 2
    assert min(ablation("untied embeddings", "bleu")) > max(base)
    gains = {
        row: [
            both["bleu"] - last
            for both, last in zip(ablation(row, "averaged"), ablation(row, "bleu"), strict=True)
        ]
        for row in ("base", "Noam schedule")
    }
    assert max(gains["base"]) < 0.2 and round(mean(gains["Noam schedule"])) == 1


def test_the_study_starts_random_and_the_default_starts_at_zero():
    assert recorded("ablations")["recipe"]["sublayer_scale"] == 1 and Recipe().sublayer_scale == 0
    collapsed = ", ".join(f"{bleu:.1f}" for bleu in ablation("post-norm, no warm-up", "bleu"))
    assert any(f"scale=1` | {collapsed} |" in cell.source for cell in cells(CHAPTERS[10]))


@pytest.mark.claims
@pytest.mark.parametrize(
    "norm, changes, low, high",
    [
        ("post", {"warmup": 1}, 0, 10),
        *[("post", {"warmup": 1, "sublayer_scale": 0.0, "seed": s}, 29.7, 32) for s in range(3)],
        ("pre", {}, 28, 30.3),
        *[("pre", {"optimizer": "muon", "seed": s}, 30.7, 32.5) for s in range(3)],
    ],
)
def test_the_study_with_a_zero_start_or_with_muon(multi30k, tmp_path, norm, changes, low, high):
    train_translator(
        multi30k("train"),
        tmp_path,
        validation=multi30k("val"),
        config=replace(study.CONFIG, norm=norm),
        recipe=replace(study.RECIPE, average=1, validate_every=1000, **changes),
    )
    trained = Translator.load(tmp_path)
    translator = Translator(trained.model, trained.tokenizer, study.ALPHA)
    translator.lookahead = None
    sources, references = zip(*multi30k("val"), strict=True)
    assert low < score(translator.translate(sources, study.BEAM), references)["BLEU"][0] < high


def test_the_table_of_scores_is_the_model_cards_and_the_benchmarks():
    prose = "\n".join(cell.source for cell in cells(CHAPTERS[10], "markdown"))
    card, speed = (
        (ROOT / name).read_text("utf-8")
        for name in ("annotated/models/README.md", "docs/results.md")
    )
    for row, page, pattern in [
        ("shipped `de-en`", card, r"\| BLEU \| ([\d.]+)"),
        ("shipped `en-de`", card, r"\| Tokenised BLEU \| [\d.]+ \| ([\d.]+)"),
        ("NLLB", card, r"NLLB.* ([\d.]+) BLEU"),
        ("Transformer-Tiny", card, r"Transformer-Tiny.* ([\d.]+) tokenised"),
        ("five minutes", speed, r"\| 600 \| ([\d.]+) \|"),
    ]:
        shown = re.search(rf"^\|.*{row}.* ([\d.]+) \|$", prose, re.MULTILINE)[1]
        assert shown == f"{float(re.search(pattern, page)[1]):.1f}"
