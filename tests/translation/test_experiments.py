"""The tools for a reader's own experiment: a wrapped search, a paired test and word alignments."""

import pytest
import torch
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from annotated import Translator
from annotated.data import captions
from annotated.translation.scoring import compare, score

SOURCES, REFERENCES = zip(*captions()[:20], strict=True)


def without(token):
    def wrap(next_token):
        def step(prefixes, parents):
            log_probs = next_token(prefixes, parents)
            log_probs[:, token] = -torch.inf
            return log_probs

        return step

    return wrap


@pytest.mark.parametrize("beam", [1, 5])
def test_a_wrap_that_changes_nothing_is_the_usual_search(translator, beam):
    usual = translator.translate(SOURCES, beam)
    assert translator.translate(SOURCES, beam, wrap=lambda f: lambda *rows: f(*rows)) == usual


@pytest.mark.parametrize("options", [{"beam": 1}, {}, {"rerank": "en-de"}], ids=str)
def test_the_search_runs_on_the_readers_function(translator, options):
    options = options | {name: Translator.load("en-de") for name in options.keys() & {"rerank"}}
    (dog,), sentences = translator.tokenizer.encode("dog"), ["Ein Hund rennt.", ""]
    assert "dog" in translator.translate(sentences, **options)[0].split()
    changed, blank = translator.translate(sentences, wrap=without(dog), **options)
    assert "dog" not in changed.split() and changed and not blank


def test_a_wrap_that_returns_nothing_is_explained(translator):
    with pytest.raises(TypeError, match="wrap must return a function"):
        translator.translate(SOURCES, wrap=lambda next_token: None)


def test_a_wrap_that_makes_nan_is_stopped(translator):
    with pytest.raises(FloatingPointError, match="NaN"):
        translator.translate(SOURCES, wrap=lambda f: lambda *rows: f(*rows) + 0 * -torch.inf)


def test_the_paired_test_is_sacrebleus_own():
    first, second = (
        [text if n % every else text.lower() for n, text in enumerate(REFERENCES)]
        for every in (3, 4)
    )
    systems = [("a", first), ("b", second)]
    wanted = PairedTest(systems, {"": BLEU()}, [REFERENCES], test_type="bs")()[1]["BLEU"][1]
    ours, theirs, p_value, _ = compare(first, second, REFERENCES)["BLEU"]
    assert (ours, theirs) == (score(first, REFERENCES)["BLEU"][0], wanted.score)
    assert 0.05 < p_value == wanted.p_value
    with pytest.raises(ValueError, match="19 translations for 20"):
        compare(first, second[1:], REFERENCES)


def test_equal_systems_are_not_called_different():
    lower = [text.lower() for text in REFERENCES]
    assert [row[2] for row in compare(lower, lower, REFERENCES).values()] == [1, 1]


def test_words_are_aligned_across_a_change_of_order(translator):
    sentence = "Eine Frau liest im Park eine Tageszeitung."
    trace = translator.inspect(sentence, "A woman is reading a newspaper in the park.")
    alignment = trace.alignment()
    assert trace.source_words == [*sentence[:-1].split(), "."]
    assert len(trace.source) > 9  # a word of several tokens is one column
    assert alignment.shape == (len(trace.target_words), 8)
    torch.testing.assert_close(alignment.sum(dim=1), torch.ones(len(alignment)))
    best = (trace.source_words[column] for column in alignment.argmax(dim=1))
    links = set(zip(trace.target_words, best, strict=True))
    assert links >= {("woman", "Frau"), ("park", "Park"), ("newspaper", "Tageszeitung")}
