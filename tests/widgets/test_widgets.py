import io
import json

import ipywidgets
import numpy as np
import pytest
import torch
from matplotlib.image import imread

from annotated import LanguageModel, Translator, widgets
from annotated.attention import attention
from annotated.loss import smoothed_targets
from annotated.masks import causal_mask, padding_mask
from annotated.media import example_pictures, example_recordings, log_mel
from annotated.parallel.loss import scatter
from annotated.positions import sinusoidal
from annotated.schedules import noam
from annotated.widgets.drawing.charts import Chart
from annotated.widgets.drawing.scene import GREY, PAGE_WIDTH, Note, Panel
from annotated.widgets.drawing.snapshot import snapshot
from tests.imported.tiny import tiny_gpt2
from tests.media.tiny import tiny_transcriber, tiny_vit
from tests.notebooks.chapters import defined_in, notes
from tests.tiny import tiny_model
from tests.widgets.test_language import sampled_run, tiny_lm
from tests.widgets.test_training import growing_loss, watched_run

SENTENCE = "Ein Hund jagt einen roten Ball."
KEYS = torch.tensor([[2.0, 0], [1, 2], [0, -2]])


def recordings():
    """The first is long enough for two windows."""
    story = example_recordings()["story"]
    return {"long": torch.cat([story, story]), "short": story[:30_000]}


BUILD = {
    "attention_map": lambda t: widgets.attention_map(torch.rand(2, 3, 4, 4), ["a", "b", "c", "d"]),
    "device_steps": lambda t: widgets.device_steps(scatter),
    "explorer": lambda t: widgets.explorer({"de-en": t, "en-de": Translator.load("en-de")}),
    "leak_tester": lambda t: widgets.leak_tester(t, SENTENCE, "A dog is chasing a red ball."),
    "live_loss": lambda t: growing_loss(),
    "live_samples": lambda t: sampled_run(),
    "logit_lens": lambda t: widgets.logit_lens(tiny_lm(), "A dog"),
    "low_rank": lambda t: widgets.low_rank({"wide": torch.randn(40, 70), "row": torch.ones(1, 3)}),
    "softmax_tiles": lambda t: widgets.softmax_tiles(defined_in(18, "add-tile")),
    "live_translations": lambda t: watched_run(t),
    "mask_triangles": lambda t: widgets.mask_triangles(padding_mask, causal_mask),
    "memory_budget": lambda t: widgets.memory_budget(),
    "noam_curves": lambda t: widgets.noam_curves(noam),
    "patch_attention": lambda t: widgets.patch_attention(
        tiny_vit(), example_pictures(), defined_in(19, "rollout")
    ),
    "pipeline_bubble": lambda t: widgets.pipeline_bubble(),
    "position_table": lambda t: widgets.position_table(sinusoidal),
    "query_plane": lambda t: widgets.query_plane(attention, "abc", KEYS, KEYS.flip(0), KEYS[0]),
    "query_times_key": lambda t: widgets.query_times_key(t, SENTENCE),
    "scaling": lambda t: widgets.scaling(),
    "search_tree": lambda t: widgets.search_tree(t, SENTENCE),
    "smoothed_labels": lambda t: widgets.smoothed_labels(smoothed_targets),
    "spectrogram_frames": lambda t: widgets.spectrogram_frames(recordings(), log_mel),
    "stack_explorer": lambda t: widgets.stack_explorer(*tiny_gpt2(), "a cat, a cat"),
    "step_through": lambda t: widgets.step_through(t, SENTENCE),
    "text_pieces": lambda t: widgets.text_pieces(t.tokenizer, SENTENCE),
    "token_losses": lambda t: widgets.token_losses({"a": tiny_lm(), "b": tiny_lm()}, "A dog"),
    "training_time": lambda t: widgets.training_time({0: tiny_model(), 5: tiny_model()}, list),
    "walk_through": lambda t: widgets.walk_through(t, SENTENCE),
    "word_times": lambda t: widgets.word_times(
        tiny_transcriber(), recordings(), defined_in(20, "align")
    ),
}
TEXTS = ["", " ", "Hund", "271", "Hund " * 60, "Hund " * 5000, "🐕🎉 犬", r"<s> <b>$\frac$</b> &"]


def ends(control):
    if isinstance(control, ipywidgets.Text):
        return TEXTS
    if isinstance(control, ipywidgets.Checkbox):
        return [False, True]
    if hasattr(control, "options"):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [control.min, control.max]


def tables(widget):
    targets = [t for item in widget.scene if isinstance(item, Panel) for t in item.targets]
    return [np.frombuffer(t["values"], "<f4").reshape(t["shape"]) for t in targets if "values" in t]


def assert_sound(widget):
    assert widget.error is None, widget.error
    json.dumps(widget.screen.scene, allow_nan=False, default=len)
    for panel in (item for item in widget.scene if isinstance(item, Panel)):
        assert panel.width <= PAGE_WIDTH + 1
        for x, y in (mark["at"] for mark in panel.marks if mark["kind"] == "text"):
            assert 0 <= x <= panel.width and 0 <= y <= panel.height


def test_every_widget_is_tested():
    assert sorted(BUILD) == sorted(widgets.__all__)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILD)
def test_every_control_goes_to_both_ends_and_changes_the_picture(translator, name):
    widget = BUILD[name](translator)
    for label, control in widget.controls.items():
        if label == "causal" and name == "leak_tester":
            widget.set(side="target", position=4)
        if label == "padding" and name == "leak_tester":
            widget.set(side="source", position=99)
        opening, scenes = control.value, []
        for value in ends(control):
            control.value = value
            assert_sound(widget)
            scenes.append(widget.screen.scene)
        assert any(scene != scenes[0] for scene in scenes), label
        control.value = opening


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILD)
def test_all_controls_at_their_ends_together(translator, name):
    widget = BUILD[name](translator)
    movable = {k: c for k, c in widget.controls.items() if not isinstance(c, ipywidgets.Text)}
    for end in (-1, 0, -1):
        for control in reversed(movable.values()):
            control.value = ends(control)[end]
            assert_sound(widget)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILD)
def test_a_widget_has_a_picture_and_a_stable_text(translator, name):
    widget = BUILD[name](translator)
    bundle, _ = widget._repr_mimebundle_()
    assert bundle["text/plain"] == f"<{widget.title}>"
    assert (
        bundle["image/png"].startswith("iVBOR")
        and "application/vnd.jupyter.widget-view+json" in bundle
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_tokens_are_painted_as_plain_text(translator):
    picture = imread(io.BytesIO(snapshot(widgets.explorer(translator, r"$\frac{$ 🐕 <s>").scene)))
    assert picture.std() > 0.1


def test_a_readers_error_is_a_message_and_passes():
    def fragile(length):
        return causal_mask(length + 1 // (length - 3) * 0)

    widget = widgets.mask_triangles(padding_mask, fragile)
    widget.set(length=3)
    assert "ZeroDivisionError" in notes(widget) and "in fragile" in notes(widget)
    assert "ZeroDivisionError" in repr(widget)  # so that nbval notices
    widget.set(length=4)
    assert_sound(widget)


def test_nan_from_a_reader_is_drawn():
    widget = widgets.query_plane(
        lambda q, k, v: attention(q * torch.nan, k, v), "abc", KEYS, KEYS, KEYS[0]
    )
    json.dumps(widget.screen.scene, allow_nan=False)
    assert "nan" in notes(widget)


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
    widget = BUILD["explorer"](translator)
    assert "dog" in notes(widget)
    widget.controls["direction"].value = "en-de"
    assert "dog" in widget.controls["sentence"].value and "Hund" in notes(widget)
    assert "Hund" in notes(widgets.explorer(Translator.load("en-de")))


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


@pytest.mark.parametrize(
    "settings, verdict",
    [
        ({}, "No leak: 5 of 9"),
        ({"causal": False}, "Leak: 4 output(s) depend on a later token"),
        ({"side": "source"}, "No leak: 9 of 9"),
        ({"side": "source", "position": 9}, "No leak: 0 of 9"),
        (
            {"side": "source", "position": 9, "padding": False},
            "Leak: 9 output(s) depend on a padded slot",
        ),
    ],
)
def test_the_leak_tester(translator, settings, verdict):
    widget = BUILD["leak_tester"](translator)
    widget.set(**settings)
    assert verdict in notes(widget)


def test_the_leak_tester_catches_a_readers_mask(translator):
    backward = translator.with_parts(causal_mask=lambda length: causal_mask(length).T)
    assert "Leak: 4" in notes(BUILD["leak_tester"](backward))


def test_the_leak_tester_does_not_call_nan_sound(translator):
    broken = translator.with_parts(attention=lambda q, k, v, mask: (q * torch.nan, None))
    assert "NaN" in notes(BUILD["leak_tester"](broken))


def test_the_walk_ends_on_the_models_own_prediction(translator):
    widget = widgets.walk_through(translator, SENTENCE, stage=99, beam=1)
    tips = [
        t["tips"][0] for t in widget.scene[-1].targets if "at this stage" in t.get("tips", [""])[0]
    ]
    assert [tip.split('"')[3] for tip in tips] == translator.inspect(SENTENCE, beam=1).predicted


def test_the_leak_tester_catches_a_readers_padding_mask(translator):
    def tester(mask, position):
        widget = widgets.leak_tester(translator, SENTENCE, "A dog runs.", padding_mask=mask)
        widget.set(side="source")  # which lengthens the slider
        widget.set(position=position)
        return notes(widget)

    assert "No leak: 0 of" in tester(padding_mask, 9)
    assert "depend on a padded slot" in tester(lambda t, pad: (t >= pad)[:, None, None], 9)
    assert "Is it masked?" in tester(lambda t, pad: (t == pad)[:, None, None], 1)
    assert "must be boolean" in tester(lambda t, pad: padding_mask(t, pad).float(), 1)


def test_a_drag_or_a_pick_lands_on_a_sliders_stop():
    plane = widgets.query_plane(attention, "abc", KEYS, KEYS, KEYS[0])
    plane.screen._handle_custom_msg({"x": 1.2345, "y": -0.0321}, [])
    assert (plane.controls["x"].value, plane.controls["y"].value) == (1.2, 0.0)
    output = attention(torch.tensor([[1.2, 0.0]]), KEYS, KEYS)[0][0]
    assert notes(plane) == f"query (1.2, 0.0)  →  output ({output[0]:.2f}, {output[1]:.2f})"

    table = widgets.position_table(sinusoidal)
    table.screen._handle_custom_msg({"position": 7, "dimension": 11}, [])
    assert (table.controls["position"].value, table.controls["dimension"].value) == (7, 10)


def test_a_typed_sentence_outlives_a_change_of_direction(translator):
    widget = widgets.explorer({"de-en": translator, "en-de": translator}, beam=1)
    widget.controls["sentence"].value = "A horse jumps."
    for direction in ("en-de", "de-en"):
        widget.controls["direction"].value = direction
        assert widget.controls["sentence"].value == "A horse jumps."
    widget.controls["example"].index = 1
    assert widget.controls["sentence"].value.startswith("Ein")


def test_the_warning_stays_while_a_head_is_ablated(translator):
    widget = widgets.explorer(translator, "Ich liebe dich.", beam=1)
    widget.set(off=True)
    assert all(words in notes(widget) for words in ("is ablated", "is low", "picture captions"))


@pytest.mark.slow
def test_the_warning_blames_an_edit_only_if_it_is_the_cause(translator):
    def even(query, key, value, mask):
        return attention(0 * query, key, value, mask)

    text = notes(widgets.explorer(translator.with_parts(attention=even), SENTENCE, beam=1))
    assert "is low" in text and "your attention" in text and "captions" not in text
    assert translator.translate([SENTENCE], beam=1)[0] in text

    off = translator.without_heads([("cross", layer, h) for layer in range(3) for h in range(4)])
    assert "head 3 of cross layer 2 ablated" in notes(widgets.explorer(off, SENTENCE, beam=1))

    sound = translator.with_parts(attention=attention)
    text = notes(widgets.explorer(sound, "Ich liebe dich.", beam=1))
    assert "captions" in text and "your attention" not in text


@pytest.mark.parametrize("d_model, scale", [(4, 1), (8, 1), (64, 3)])
def test_the_position_tables_curves_are_whole(d_model, scale):
    widget = widgets.position_table(lambda *sizes: scale * sinusoidal(*sizes))
    widget.set(d_model=d_model, base=10)
    for chart in widget.scene[-2:]:
        _, top, _, height = chart.frame
        curves = [mark["points"] for mark in chart.marks if len(mark.get("points", [])) > 2]
        assert curves and all(len(points) == 64 for points in curves)
        assert all(top < y < top + height for points in curves for _, y in points)


def test_a_curve_that_leaves_its_frame_does_not_run_along_the_edge():
    chart = Chart("", (200, 200), ("x", (0, 6)), ("y", (0, 1)))
    chart.marks.clear()
    chart.curve(range(7), [0.5, 2, 3, 4, 0.5, 0.5, np.nan], "#000000")
    places = [[round(chart.place((x, 0))[0], 1) for x in run] for run in ([0, 1], [3, 4, 5])]
    assert [[x for x, _ in mark["points"]] for mark in chart.marks] == places


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILD)
def test_a_saved_picture_keeps_clear_of_its_edges_and_has_no_grey_text(translator, name):
    scene = BUILD[name](translator).scene
    picture = imread(io.BytesIO(snapshot(scene)))
    assert picture.min() < 0.5
    picture[8:-8, 8:-8] = 1
    assert picture.min() == 1
    marks = [mark for item in scene if isinstance(item, Panel) for mark in item.marks]
    assert not any(mark["kind"] == "text" and mark["colour"] == GREY for mark in marks)


def test_the_close_up_says_when_the_mask_and_not_the_score_sets_a_weight(translator):
    widget = widgets.query_times_key(translator, "Ein Hund rennt.", kind="decoder", key=1)
    assert "causal mask hides" in notes(widget)
    widget.set(query=1)
    assert "causal mask" not in notes(widget)


def test_decoding_is_drawn_with_a_readers_mask(translator):
    blind = translator.with_parts(causal_mask=lambda n: torch.ones(n, n, dtype=torch.bool))
    sentence = "Eine Frau liest im Park eine Zeitung."
    (written,) = blind.translate([sentence], beam=1)
    assert [written] != translator.translate([sentence], beam=1)
    assert written in notes(widgets.step_through(blind, sentence))
    assert written in notes(widgets.search_tree(blind, sentence, beam=1))


def test_set_reaches_a_value_that_another_control_makes_room_for():
    widget = widgets.mask_triangles(padding_mask, causal_mask)
    widget.set(length=12, padding=12, padded=False)
    assert widget.controls["padding"].value == 12 and notes(widget).endswith("is all padding.")


def test_a_query_beyond_the_keys_stays_where_it_is():
    far = torch.tensor([10.0, 0])
    widget = widgets.query_plane(attention, "ab", torch.eye(2), torch.eye(2), far)
    assert "query (10.0, 0.0)" in notes(widget)


def test_punctuation_is_not_called_a_rare_word(translator):
    said = notes(widgets.explorer(translator, "Quantenchromodynamik; Umsatzsteuer-Bescheid"))
    assert "own token: Quantenchromodynamik, Umsatzsteuer, Bescheid." in said


def test_the_stack_explorer_takes_a_language_models_tokenizer():
    lm = LanguageModel.load("shakespeare")
    assert_sound(widgets.stack_explorer(lm.model, lm.tokenizer, "To be or not"))
