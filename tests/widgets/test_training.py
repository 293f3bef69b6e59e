import math

import pytest

from annotated import widgets
from annotated.loss import smoothed_targets
from annotated.schedules import noam
from annotated.training import Progress
from annotated.widgets.drawing.scene import Panel
from tests.notebooks.chapters import notes
from tests.tiny import tiny_model


def growing_loss():
    with widgets.live_loss(100) as chart:
        for step in range(100):
            chart.add("falling", 3 * 0.97**step + step % 2)
    return chart


def watched_run(translator):
    with widgets.live_translations(["Ein Hund rennt."]) as watch:
        for step in range(1, 21):
            watch(Progress(step, 0, step / 2, step / 20, 5 / step, None, translator))
    return watch


def texts(widget):
    marks = [mark for item in widget.scene if isinstance(item, Panel) for mark in item.marks]
    return [mark["text"] for mark in marks if mark["kind"] == "text"]


def test_the_loss_curve_ends_on_its_last_step_and_survives_nan():
    chart = growing_loss()
    assert notes(chart) == f"The latest loss is {3 * 0.97**99 + 1:.3f} (falling)"
    with chart:
        chart.add("falling", math.nan)
    assert chart.error is None and "nan (falling)" in notes(chart)


def test_a_watched_run_can_be_replayed(translator):
    watch = watched_run(translator)
    assert "At step 20, after 10 s" in notes(watch) and "dog" in notes(watch)
    assert "100%" in texts(watch)
    watch.set(moment=0)
    assert "At step 1," in notes(watch)


def test_noam_curves_mark_the_peak_and_keep_what_is_pinned():
    widget = widgets.noam_curves(noam)
    pin, warmup = widget.controls["pin"], widget.controls["warmup"]
    assert "0.000699, at step 4,000" in notes(widget)
    pin.value, warmup.value = True, 1000
    assert not pin.value and "0.0014, at step 1,000" in notes(widget)
    assert {"512, 4000, ×1", "512, 1000, ×1", "0.000699", "0.0014"} <= set(texts(widget))
    warmup.value = 4000
    assert pin.value
    pin.value, warmup.value = False, 1000
    assert "512, 4000, ×1" not in texts(widget)


@pytest.mark.parametrize("smoothing, best", [(0.0, "1.00"), (0.1, "0.90"), (0.4, "0.60")])
def test_the_loss_is_lowest_at_the_wanted_confidence(smoothing, best):
    widget = widgets.smoothed_labels(smoothed_targets)
    widget.set(smoothing=smoothing)
    assert f"probability of {best}" in notes(widget)
    widget.set(target=0)
    assert "padding" in notes(widget)


def test_training_time_says_what_the_model_should_have_written():
    widget = widgets.training_time({0: tiny_model()}, lambda ids: ids[::-1], digits="120")
    assert notes(widget).endswith("not 0 2 1")
    widget.set(digits="١٢")
    assert "Type from 1 to 16 digits" in notes(widget)


def tips(widget):
    return widget.scene[-2].targets[-1]["tips"]


def test_a_resumed_run_shows_its_true_steps(translator):
    with widgets.live_translations(["Ein Hund rennt."]) as watch:
        for step in range(171, 201):
            watch(Progress(step, 0, step / 2, step / 200, 400 / step, None, translator))
    assert [step for step, _, _ in watch.moments] == [171, 180, 200]
    assert "At step 200, after 100 s" in notes(watch)
    hover = watch.scene[2].targets[0]["tips"]
    assert hover[0] == "step 171; training: 2.34" and hover[-1].startswith("step 200;")


def test_the_noam_curves_hover_gives_the_true_rate():
    assert "step 4000; 512, 4000, ×1: 0.000699" in tips(widgets.noam_curves(noam))


def test_a_fourth_pin_says_which_one_it_drops():
    widget = widgets.noam_curves(noam)
    for warmup in (1000, 2000, 3000, 5000):
        assert "gone" not in notes(widget)
        widget.controls["warmup"].value = warmup
        widget.controls["pin"].value = True
    assert "room for 3 pins, so the oldest is gone: 512, 1000, ×1" in notes(widget)
    widget.controls["warmup"].value = 6000
    assert "gone" not in notes(widget)
    assert sum(text.startswith("512, ") for text in texts(widget)) == 4


@pytest.mark.parametrize("vocabulary", [5, 9, 10])
def test_the_smoothed_bars_labels_add_up_to_one(vocabulary):
    widget = widgets.smoothed_labels(smoothed_targets)
    for smoothing in (0.05, 0.1, 0.2, 0.55):
        widget.set(vocabulary=vocabulary, smoothing=smoothing)
        labels = [mark["text"] for mark in widget.scene[-2].marks if mark["kind"] == "text"]
        assert sum(map(float, labels[-vocabulary:])) == pytest.approx(1, abs=5e-4)


def test_training_time_warns_of_a_length_that_was_never_trained():
    widget = widgets.training_time({0: tiny_model()}, list, digits="12", trained_on=range(3, 9))
    assert "trained on 3 to 8 digits, and never on 2" in notes(widget)
    widget.set(digits="123")
    assert "trained on" not in notes(widget)


def test_a_long_curve_keeps_its_spike_and_may_be_named_by_a_number():
    chart = widgets.live_loss(600)
    for step in range(600):
        chart.add(0.001, 9.0 if step == 101 else 1.0)
    chart.refresh()
    lines = [mark.get("points", []) for mark in chart.scene[1].marks]
    assert len({y for _, y in max(lines, key=len)}) == 2 and "(0.001)" in notes(chart)
