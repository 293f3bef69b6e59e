"""Training, watched while it happens and replayed afterwards."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from IPython.display import display

from annotated.cache import PlainNextToken
from annotated.data import Batch
from annotated.decoding import greedy_search
from annotated.model import Transformer
from annotated.tokens import END, UNKNOWN
from annotated.training import Progress
from annotated.training.progress import Update
from annotated.translation.trace import record_pair
from annotated.widgets.drawing.charts import SERIES, Chart
from annotated.widgets.drawing.heat import Axis, heat_maps
from annotated.widgets.drawing.scene import GREY, KEY, PAGE_WIDTH, QUERY, Limit, Note, Panel, Scene
from annotated.widgets.drawing.widget import Widget, slider, stops, text_box

PAUSE = 0.25  # seconds between two pictures, so that drawing does not slow the training
POINTS = 200  # on a curve
ZERO = UNKNOWN + 1  # the id of the digit 0
MOST_DIGITS = 16


class Live(Widget):
    """A widget that a `with` block shows at its start, and whose picture it saves at its end."""

    _drawn = 0.0

    def __enter__(self) -> Self:
        display(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.refresh()
        self._renew_pictures()

    def _refresh_now_and_then(self) -> None:
        if time.monotonic() - self._drawn > PAUSE:
            self.refresh()
            self._drawn = time.monotonic()


class LiveLoss(Live):
    """Named loss curves that grow."""

    def __init__(self, steps: int, per: str = "token") -> None:
        self.steps, self.per = steps, per
        self.losses: dict[str, list[float]] = {}
        super().__init__("loss curve", self._draw, window=slider("Running mean", 1, 1, 50))

    def add(self, name: str, loss: float) -> None:
        """Put the next step's loss on the curve of this name."""
        self.losses.setdefault(str(name), []).append(float(loss))
        self._refresh_now_and_then()

    def _draw(self, window: int) -> Scene:
        latest = [f"{_mean(losses[-window:]):.3f} ({name})" for name, losses in self.losses.items()]
        curves = {name: (range(1, len(ys) + 1), ys) for name, ys in self.losses.items()}
        chart = _loss_chart(curves, self.steps, window, per=self.per)
        return [Note(f"The latest loss is {', '.join(latest) or 'yet to come'}"), chart]


def live_loss(steps: int, per: str = "token") -> LiveLoss:
    """Draw the loss while you train: `with live_loss(steps) as chart: chart.add(name, loss)`."""
    return LiveLoss(steps, per)


class LiveRun(Live):
    """A run's progress and loss, and what the model wrote at some moments of it."""

    def __init__(self, title: str, shares: Sequence[float]) -> None:
        self.shares, self.done = shares, 0.0  # a moment is kept as the run passes each share
        self.losses: list[float] = []
        self.steps: list[int] = []  # of each loss: a resumed run does not begin at 1
        self.moments: list[tuple[int, float, list[str]]] = []  # step, seconds, texts
        super().__init__(title, self._draw, moment=slider("Moment", 0, 0, 1))

    def _update(self, now: Update | Progress, write: Callable[[], list[str]]) -> None:
        due = any(self.done < share <= now.done for share in self.shares)
        self.losses.append(now.loss)
        self.steps.append(now.step)
        self.done = now.done
        if due or not self.moments:
            self.moments.append((now.step, now.seconds, write()))
            self.refresh()  # which lengthens the slider
            self.set(moment=len(self.moments) - 1)
        self._refresh_now_and_then()

    def _notes(self, texts: list[str]) -> list[Note]:
        return [Note(text) for text in texts]

    def _draw(self, moment: int) -> Scene:
        bar = Panel(f"{self.done:.0%} of the run is done", PAGE_WIDTH, 20)
        bar.box((48, 3, (PAGE_WIDTH - 58) * self.done, 14), SERIES[0], fill=0.6)
        bar.box((48, 3, PAGE_WIDTH - 58, 14), GREY, fill=0, stroke=1)
        bar.text((44, 10), f"{self.done:.0%}", "end")
        if not self.moments:
            return [bar, Note("Learning the vocabulary, and making the batches")]
        step, seconds, texts = self.moments[min(moment, len(self.moments) - 1)]
        last = self.steps[-1] / max(self.done, 1e-9)
        chart = _loss_chart({"training": (self.steps, self.losses)}, last, window=5, height=190)
        chart.line([chart.place((step, y)) for y in chart.y_range], GREY, dashed=True)
        scene: Scene = [Limit("moment", max(len(self.moments) - 1, 1)), bar, chart]
        scene.append(Note(f"At step {step}, after {seconds:.0f} s", "strong"))
        return [*scene, *self._notes(texts)]


class LiveTranslations(LiveRun):
    """A watcher for `train_translator`, which keeps some translations at each tenth of the run."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self.sentences = list(sentences)
        super().__init__("training run", [tenth / 10 for tenth in range(1, 11)])

    def __call__(self, now: Progress) -> None:
        self._update(now, lambda: now.translator.translate(self.sentences, beam=1))

    def _notes(self, texts: list[str]) -> list[Note]:
        short = [text if len(text) <= 100 else text[:97] + "..." for text in texts]
        return [Note(f"{a}\n    → {b}") for a, b in zip(self.sentences, short, strict=True)]


def live_translations(sentences: Sequence[str]) -> LiveTranslations:
    """Give a `watch` for `train_translator`: a bar, the loss, and these sentences translated."""
    if isinstance(sentences, str):
        raise TypeError("live_translations takes a list of sentences")
    return LiveTranslations(sentences)


def training_time(
    snapshots: Mapping[int, Transformer],
    task: Callable[[list[int]], list[int]],
    digits: str = "3141592",
    *,
    trained_on: range | None = None,
) -> Widget:
    """Replay a digit task: what each step's model writes, and its cross-attention weights.

    Given the lengths that the models were `trained_on`, it warns of any other.
    """
    if not snapshots:
        raise ValueError("there are no snapshots: give a dictionary from steps to models")

    def draw(digits: str, step: int) -> Scene:
        digits = digits.replace(" ", "")
        if not (digits.isascii() and digits.isdigit() and len(digits) <= MOST_DIGITS):
            return [Note(f"Type from 1 to {MOST_DIGITS} digits.", "warning")]
        source = [ZERO + int(digit) for digit in digits]
        model, answer = snapshots[step].eval(), task(source)
        batch, limit = Batch.of([(source, answer)]), len(answer) + 4
        (found,) = greedy_search(PlainNextToken(model, batch.source), batch.target[:, :1], [limit])
        verdict = "right" if found.tokens == answer else f"not {' '.join(_names(answer))}"
        written = " ".join(_names(found.tokens)) or "nothing"
        weights = record_pair(model, batch)[1]["weights"]["cross"][-1]
        scene: Scene = [Note(f"At step {step} it writes {written}: {verdict}", "strong")]
        if trained_on and len(digits) not in trained_on:
            lengths = f"It was trained on {trained_on[0]} to {trained_on[-1]} digits"
            scene.append(Note(f"{lengths}, and never on {len(digits)}, so it may fail.", "warning"))
        return [
            *scene,
            heat_maps(
                {f"cross-attention, head {head}": table for head, table in enumerate(weights)},
                Axis("query: token to predict", _names([*answer, END]), QUERY),
                Axis("key: source token", _names([*source, END]), KEY),
                cell=38,
                cell_height=24,
            ),
        ]

    steps = list(snapshots)
    return Widget(
        "training time",
        draw,
        digits=text_box("Digits", digits, live=True),
        step=stops("Step", steps, steps[-1]),
    )


def _names(ids: Sequence[int]) -> list[str]:
    return [str(i - ZERO) if i >= ZERO else ["<pad>", "<s>", "</s>", "<unk>"][i] for i in ids]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _loss_chart(
    curves: Mapping[str, tuple[Sequence[int], Sequence[float]]],
    last: float,
    window: int,
    height: int = 260,
    per: str = "token",
) -> Chart:
    """Draw each (steps, losses) as its running mean, on an axis that reaches the last step."""
    every: Any = torch.tensor([1.0, *(loss for _, losses in curves.values() for loss in losses)])
    top = float(every[every.isfinite()].max())
    last = max(last, 1, *(steps[-1] for steps, _ in curves.values()))
    chart = Chart("Loss", (PAGE_WIDTH, height), ("step", (0, last)), (f"loss per {per}", (0, top)))
    drawn = {}
    for name, (steps, losses) in curves.items():
        spike = losses.index(max(losses)) + 1  # a long curve is thinned, but not of this
        ends = sorted({*range(1, len(losses), int(last // POINTS) + 1), spike, len(losses)})
        means = [_mean(losses[max(end - window, 0) : end]) for end in ends]
        drawn[name] = [steps[end - 1] for end in ends], means
    chart.curves(drawn)
    return chart
