"""The attention explorer on the shipped translators."""

import numpy as np
import pytest

from annotated import Translator, widgets
from annotated.widgets.drawing.scene import Note
from tests.notebooks.chapters import notes
from tests.widgets.scenes import SENTENCE, tables


@pytest.mark.parametrize("kind", ["encoder", "decoder", "cross"])
def test_the_explorer_draws_the_weights_that_it_names(translator, kind):
    trace = translator.inspect(SENTENCE)
    widget = widgets.explorer(translator, SENTENCE, kind=kind, layer=1)
    np.testing.assert_allclose(tables(widget), trace.weights[kind][1], atol=1e-6)
    rows, columns = widget.scene[-1].targets[0]["names"]
    wanted = {
        "encoder": (trace.source,) * 2,
        "decoder": (trace.target,) * 2,
        "cross": (trace.predicted, trace.source),
    }[kind]
    assert tuple([name.split('"')[1] for name in names] for names in (rows, columns)) == wanted


def test_the_layer_slider_follows_the_stack(translator):
    widget, config = widgets.explorer(translator, kind="encoder", layer=3), translator.model.config
    assert widget.controls["layer"].max == config.encoder_layers - 1
    widget.set(kind="decoder")
    assert widget.controls["layer"].value == config.decoder_layers - 1


def test_the_explorer_goes_both_ways(translator):
    back = Translator.load("en-de")
    widget = widgets.explorer({"de-en": translator, "en-de": back})
    assert "dog" in notes(widget)
    widget.controls["direction"].value = "en-de"
    assert "dog" in widget.controls["sentence"].value and "Hund" in notes(widget)
    assert "Hund" in notes(widgets.explorer(back))


def test_the_explorer_explains_itself(translator):
    widget = widgets.explorer(translator, SENTENCE)
    assert "is low" not in notes(widget)
    widget.set(sentence="Ich liebe dich.")
    assert all(
        words in notes(widget) for words in ("is low", "picture captions", "Ich, liebe, dich")
    )
    widget.set(sentence="")
    assert "Type a sentence" in notes(widget)
    widget.set(sentence="Hund " * 5000)
    assert "5000 tokens" in notes(widget)


@pytest.mark.slow
def test_ablating_a_head_can_change_the_translation(translator):
    widget, seen = (
        widgets.explorer(translator, "Eine Frau liest im Park eine Zeitung.", layer=1),
        "",
    )
    for head in range(4):
        widget.set(off=True, head=head)
        expected = translator.without_heads([("cross", 1, head)]).translate(
            [widget.controls["sentence"].value]
        )
        assert [item.text for item in widget.scene if isinstance(item, Note)][:1] == expected
        seen += notes(widget)
    assert "Before:" in seen


def test_a_typed_sentence_outlives_a_change_of_direction(translator):
    widget = widgets.explorer({"de-en": translator, "en-de": translator}, beam=1)
    widget.controls["sentence"].value = "A horse jumps."
    for direction in ("en-de", "de-en"):
        widget.controls["direction"].value = direction
        assert widget.controls["sentence"].value == "A horse jumps."
    widget.controls["example"].index = 1
    assert widget.controls["sentence"].value.startswith("Ein")


def test_two_models_are_shown_on_one_given_translation(translator):
    models = {"not en-de": translator, "pruned": translator.without_heads([("cross", 0, 0)])}
    given = "In the park, a lady reads the news."
    widget = widgets.explorer(models, SENTENCE, translation=given, layer=1)
    assert widget.controls["direction"].description == "Model"
    for name, model in models.items():
        widget.set(direction=name)
        wanted = model.inspect(SENTENCE, given).weights["cross"][1]
        np.testing.assert_allclose(tables(widget), wanted, atol=1e-6)
        assert given in notes(widget) and "do not trust" not in notes(widget)
    widget.set(sentence="Ein Hund rennt.")  # which that is no translation of
    assert "dog" in notes(widget) and given not in notes(widget)
