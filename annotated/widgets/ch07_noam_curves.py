"""Chapter 7: the paper's learning rate under sliders, and the loss of real runs with it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from annotated import schedules
from annotated.data import recorded
from annotated.widgets.drawing import (
    FAINT,
    GREY,
    MUTED,
    PAGE_WIDTH,
    SERIES,
    Box,
    Chart,
    Note,
    Panel,
    Scene,
    Widget,
    slider,
    stops,
    tick,
)

STEPS = [1, *range(10, 100, 10), *range(100, 20_001, 100)]
MOST_PINS = len(SERIES) - 1  # the curve under the sliders needs a colour too
Schedule = Callable[[int, int, int], float]
TOP_LOSS = 4
LATEST = 20  # a run's final loss is the mean over this many steps


class Setting(NamedTuple):
    """The sliders' values."""

    width: int
    warmup: int
    factor: float

    def rate(self, noam: Schedule, step: int) -> float:
        """Give the learning rate of a step."""
        return self.factor * noam(step, self.width, self.warmup)

    def __str__(self) -> str:
        return f"{self.width}, {self.warmup}, ×{self.factor:g}"


Runs = dict[Setting, np.ndarray]  # losses: (seeds, steps)


def noam_curves(noam: Schedule, **opening: float) -> Widget:
    """Draw `factor * noam(step, d_model, warmup)` with the curves you pin, and any recorded loss.

    `opening` gives other first values to `width` (which is d_model), `warmup` and `factor`.

    The defaults are 32, 100 and 0.25. The recorded losses are drawn at that dimension and factor.
    """
    record = recorded("warmups")
    small, length = record["config"]["d_model"], record["steps"]
    runs: Runs = {
        Setting(small, warmup, record["factor"]): np.array(
            [run["losses"] for run in record["results"] if run["warmup"] == warmup]
        )
        for warmup in record["warmups"]
    }
    pinned: list[Setting] = []
    dropped: list[Setting] = []  # the pin that made way for the latest one

    def draw(width: int, warmup: int, factor: float, pin: bool) -> Scene:
        now = Setting(width, warmup, factor)
        settings = [now, *(setting for setting in pinned if setting != now)]
        colours: dict[Setting, str] = {}  # of the curves that have recorded runs
        if width == small:
            for each, colour in zip(settings, SERIES, strict=False):
                # The reader's function may have been edited, and then the runs are not its own.
                if each in runs and _is_noam(noam, each, length):
                    colours[each] = colour
            rates, summary = _rates(noam, settings, range(1, length + 1), 200, 0.01)
            charts = [rates, _losses(runs, colours, length)]
            if now in colours:
                finals = ", ".join(f"{loss:.2f}" for loss in runs[now][:, -LATEST:].mean(axis=1))
                summary += f" Mean loss in the last {LATEST} steps, by seed: {finals}."
            elif now in runs:
                summary += " Your function differs from the schedule that the recorded runs had."
            else:
                summary += " No run was recorded with these settings."
        else:
            steps = sorted({*STEPS, *(each.warmup for each in settings)})
            rates, summary = _rates(noam, settings, steps, 300, 0.0015)
            charts = [rates]
        scene: Scene = [Note(summary + " This curve is pinned: move a slider to compare." * pin)]
        for old in dropped:
            text = f"There is room for {MOST_PINS} pins, so the oldest is gone: {old}."
            scene.append(Note(text, "warning"))
        return [*scene, *charts, _thumbnails(runs, colours)]

    sliders = {
        "width": stops("Dimension", [small, 64, 128, 256, 512, 1024, 2048], 512),
        "warmup": stops("Warm-up", sorted({*record["warmups"], *range(250, 16_001, 250)}), 4000),
        "factor": slider("Factor", 1.0, 0.25, 4.0, 0.25),
    }

    def set_pin(change: Any) -> None:
        now = Setting(*(control.value for control in sliders.values()))
        wanted = [each for each in pinned if each != now] + [now] * change.new
        dropped[:], pinned[:] = wanted[:-MOST_PINS], wanted[-MOST_PINS:]

    def follow_pins(values: dict[str, Any]) -> dict[str, bool]:
        return {"pin": Setting(*(values[name] for name in sliders)) in pinned}

    pin = tick("Pin this curve", False)
    pin.observe(set_pin, "value")  # before the widget observes it, and draws
    widget = Widget("Noam curves", draw, **sliders, pin=pin)
    for name in sliders:
        widget.link(name, follow_pins)
    widget.set(**opening)
    return widget


def _rates(
    noam: Schedule, settings: list[Setting], steps: Sequence[int], height: int, top: float
) -> tuple[Chart, str]:
    """Give the chart of each setting's learning rate, and a sentence on the first one's peak."""
    curves = {str(each): (steps, [each.rate(noam, s) for s in steps]) for each in settings}
    peaks = [_peak(noam, setting, steps) for setting in settings]
    # The scale holds still while it can, so that a change moves the curve and not the axis.
    top = max(top, (1 + 0.12 * len(peaks)) * max(peaks)[0])
    title, size = "By dimension, warm-up and factor", (PAGE_WIDTH, height)
    chart = Chart(title, size, ("step", (0, steps[-1])), ("learning rate", (0, top)))
    chart.curves(curves)
    dots = [chart.place((step, rate)) for rate, step in peaks]
    taken = list(dots)
    # Above a peak no curve runs, so labels pile up there, the lowest peak's first.
    for (rate, _), (x, y), colour in sorted(zip(peaks, dots, SERIES, strict=False)):
        chart.dot((x, y), colour)
        x = min(x + 7, PAGE_WIDTH - 70)
        while any(abs(x - a) < 66 and abs(y - b) < 12 for a, b in taken):
            y -= 3
        taken.append((x, y))
        chart.box((x, y - 3, 6, 6), colour)  # a dash would be read as a minus
        chart.text((x + 9, y), f"{rate:.3g}", "start")
    rate, step = peaks[0]
    if step == steps[-1] and settings[0].rate(noam, step + 1) > rate:
        state = "warm-up is not over" if settings[0].warmup > step else "it is still rising"
        return chart, f"At step {step:,} the learning rate is {rate:.3g}, and {state}."
    return chart, f"The peak is {rate:.3g}, at step {step:,}."


def _peak(noam: Schedule, setting: Setting, steps: Sequence[int]) -> tuple[float, int]:
    """Give the highest rate and its step, which may lie between two of those that are drawn."""
    near = max(steps, key=lambda step: setting.rate(noam, step))
    around = range(max(near - 100, 1), min(near + 100, steps[-1]) + 1)
    return max((setting.rate(noam, step), step) for step in around)


def _losses(runs: Runs, colours: dict[Setting, str], length: int) -> Chart:
    """Give the chart of each seed's loss, in the colour of the curve that its run followed."""
    title, size = "Recorded loss, by seed", (PAGE_WIDTH, 220)
    chart = Chart(title, size, ("step", (0, length)), ("loss", (0, TOP_LOSS)))
    tips = [f"step {step}" for step in range(1, length + 1)]
    for setting, colour in colours.items():
        _trace(chart, chart.frame, runs[setting], colour)
        for index, losses in enumerate(runs[setting].T):
            tips[index] += f"; warm-up {setting.warmup}: " + ", ".join(f"{x:.2f}" for x in losses)
    chart.legend({str(setting): colour for setting, colour in colours.items()})
    if not colours:
        chart.text(chart.place((length / 2, 2.5)), "No recorded run has this curve", size=12)
    chart.tips(chart.frame, tips)
    return chart


def _thumbnails(runs: Runs, colours: dict[Setting, str]) -> Panel:
    """Give every recorded run at a glance. Picking one moves the sliders to its settings."""
    (d_model, _, factor), width = next(iter(runs)), PAGE_WIDTH / len(runs)
    title = f"Recorded loss of a small model (dimension {d_model}, factor {factor}). Pick one."
    panel = Panel(title, PAGE_WIDTH, 118)
    panel.heading((2, 12), title)
    for index, (setting, losses) in enumerate(runs.items()):
        box, name = (index * width + 2, 26, width - 12, 72), f"warm-up {setting.warmup}"
        panel.outline(box, colours.get(setting, FAINT), 2 if setting in colours else 1)
        _trace(panel, box, losses, colours.get(setting, GREY), every=3)
        final = f"{losses[:, -LATEST:].mean():.2f}"
        panel.text((box[0], 108), name, "start")
        panel.text((box[0] + box[2], 108), f"final {final}", "end", MUTED)
        tip = f"{name}: mean loss {final} in the last {LATEST} of {losses.shape[1]} steps"
        panel.tips(box, [tip], setting._asdict())
    return panel


def _trace(panel: Panel, box: Box, losses: np.ndarray, colour: str, every: int = 1) -> None:
    left, top, width, height = box
    across = left + width * np.arange(1, losses.shape[1] + 1) / losses.shape[1]
    for down in top + height * (1 - losses / TOP_LOSS).clip(0, 1):
        panel.line(list(zip(across, down, strict=True))[::every], colour, 1.3, 0.85)


def _is_noam(noam: Schedule, setting: Setting, length: int) -> bool:
    return all(
        math.isclose(setting.rate(noam, s), setting.rate(schedules.noam, s), rel_tol=1e-6)
        for s in range(1, length + 1)
    )
