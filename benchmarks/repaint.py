"""Time a control's change to the repainted picture in real JupyterLab, today and at a release.

The clock runs in the page: from the key or input event to the first frame after the picture has
changed. The pointer rests on a control before it moves, and a slider goes on in one direction. The
baseline is `interact` with seaborn heat maps of the explorer's own data.
"""

import argparse
import itertools
import math
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator

from annotated.data import captions
from tools.browser import PROGRAM, Lab, Tab, running_lab
from tools.sync_cells import CHAPTERS, ROOT
from tools.web.cells import cells_to_run, shorten, widget_names

STEPS, MORE_STEPS = 7, 31  # moves of a control, and of one that redraws a widget in MAIN
PAUSE = 200  # milliseconds between two moves
FRAME = 1000 / 60
MAIN = "00-explorer", "02-triangles", "07-curves", "07-smoothing"  # these are also dragged
COSTLY = "Sentence", "Examples", "Direction", "Model", "Ablate"
BASELINE = """import matplotlib.pyplot as plt, seaborn as sns
from ipywidgets import IntSlider, interact
from annotated import Translator
trace = Translator.load("de-en").inspect("Eine Frau liest im Park eine Zeitung.")

@interact(layer=IntSlider(0, 0, 2))
def show(layer):
    figure, row = plt.subplots(1, 4, figsize=(10, 3), sharey=True)
    for axes, weights in zip(row, trace.weights["cross"][layer]):
        sns.heatmap(weights, ax=axes, vmin=0, vmax=1, cbar=axes is row[-1],
                    xticklabels=trace.source, yticklabels=trace.predicted)
    plt.show()"""
WATCH = """(widget) => {
  let began, old;
  const page = widget.querySelector(".annotated-page"), image = () => widget.querySelector("img");
  const state = () => page?.dataset.repaints ?? image()?.src;
  // A task queued from a frame's callback runs once that frame is painted.
  const painted = (then) => setTimeout(() => then(performance.now() - began));
  const stop = new AbortController(), options = { capture: true, signal: stop.signal };
  function awaitSign() {
    if (stop.signal.aborted || !page) return;
    const style = getComputedStyle(page.parentElement, "::after");
    if (style.content !== "none" && style.opacity > 0) painted((ms) => (window.sign = ms));
    else requestAnimationFrame(awaitSign);
  }
  function begin(event) {
    if (began) return;
    [began, old, window.sign] = [event.timeStamp, state(), Infinity];
    setTimeout(awaitSign, 40);
  }
  for (const type of ["keydown", "input", "change", "click"])
    widget.addEventListener(type, begin, options);
  window.repainted = new Promise((resolve) => {
    const observer = new MutationObserver(async () => {
      if (!began || !state() || state() === old) return;
      observer.disconnect();
      stop.abort();
      await image()?.decode();
      requestAnimationFrame(() => painted(resolve));
    });
    observer.observe(widget, { childList: true, attributes: true, subtree: true });
    setTimeout(() => resolve(NaN), 4000); // a move that changed nothing
  });
}"""
# Captions that no widget has cached, so that each costs a whole translation.
SENTENCES = itertools.cycle(german for german, _ in captions()[20:])
# For each widget and control, the median milliseconds to the picture, and to it or a sign of work.
Medians = dict[tuple[str, str], tuple[float, float]]


def move(control: Locator, step: int) -> None:
    """Give any kind of control a new value, in one event."""
    if (handle := control.locator(".noUi-handle")).count():
        script = """(handle) => {
          if (handle.ariaValueNow === handle.ariaValueMax) handle.dataset.key = "ArrowLeft";
          if (handle.ariaValueNow === handle.ariaValueMin) handle.dataset.key = "ArrowRight";
          return handle.dataset.key ?? "ArrowRight";
        }"""
        handle.press(handle.evaluate(script))
    elif (menu := control.locator("select")).count():
        index = menu.evaluate("menu => (menu.selectedIndex + 1) % menu.length")
        menu.select_option(index=index, force=True)
    elif (tick := control.locator("input[type=checkbox]")).count():
        tick.click(force=True)  # or it waits for frames, and always clicks just after one
    else:
        script = """(box, text) => {
          box.value = text;
          for (const type of ["input", "change"])
            box.dispatchEvent(new Event(type, { bubbles: true }));
        }"""
        digits = "Digits" in (control.text_content() or "")
        control.locator("input").evaluate(script, f"{7**8 + step}" if digits else next(SENTENCES))


def timings(tab: Tab, widget: Locator, control: Locator, steps: int = STEPS) -> tuple[float, float]:
    """Give the median time to the picture over several moves, and to it or a sign of work."""
    control.hover()
    pictures, signs = [], []
    for step in range(steps):
        if "Ablate" in (control.text_content() or ""):  # or it would be a cached result
            control.locator("input").uncheck()
            move(widget.locator(".widget-text"), step)
            tab.page.wait_for_timeout(500)
        tab.page.wait_for_timeout(PAUSE + FRAME * step / steps)  # at every phase of a frame
        widget.evaluate(WATCH)
        move(control, step)
        picture, sign = tab.page.evaluate("repainted.then(ms => [ms, window.sign])")
        if math.isnan(picture):
            break
        pictures.append(picture)
        signs.append(min(picture, sign))
    return statistics.median(pictures or [math.nan]), statistics.median(signs or [math.nan])


def drag(tab: Tab, widget: Locator) -> str:
    """Drag the first slider from end to end in a second, and count the pictures on the way."""
    track = widget.locator(".noUi-base").first
    track.locator(".noUi-handle").press("Home")
    tab.page.wait_for_timeout(PAUSE)
    track.locator(".noUi-handle").hover()
    tab.page.wait_for_timeout(PAUSE)
    widget.evaluate("""(widget) => {
      const page = widget.querySelector(".annotated-page");
      window.seen = new Set();
      new MutationObserver(() => seen.add(page.textContent)).observe(page, { attributes: true });
    }""")
    box = track.bounding_box()
    assert box is not None
    tab.page.mouse.down()
    for step in range(1, 31):
        tab.page.mouse.move(box["x"] + box["width"] * step / 30, box["y"])
        tab.page.wait_for_timeout(FRAME)
    tab.page.mouse.up()
    return f"{tab.page.evaluate('seen.size')} pictures during a drag"


def controls(widget: Locator) -> list[tuple[str, Locator]]:
    """Give the visible controls: text last, so that the others work on the chapter's sentence."""
    found = [
        ((control.locator("label").last.text_content() or "").strip(), control)
        for control in widget.locator(".widget-hbox > .widget-inline-hbox").all()
        if control.is_visible()
    ]
    return sorted(found, key=lambda item: item[0].startswith(COSTLY))


def baseline_median(lab: Lab) -> float:
    """Time `interact` with seaborn, and print its milliseconds."""
    with lab.open(lab.write("baseline.ipynb", [BASELINE])) as tab:
        tab.run_all()
        tab.widgets.locator("img").wait_for()
        median, _ = timings(tab, tab.widgets, tab.widgets)
    print(f"interact with seaborn: {median:.0f} ms")
    return median


@contextmanager
def running(lab: Lab, path: Path) -> Iterator[Tab]:
    """Open a chapter, and run what its widgets need, with brief training."""
    shorten(lab.folder / "notebooks" / path.name)
    with lab.open(f"notebooks/{path.name}") as tab:
        tab.run_all()
        tab.page.wait_for_timeout(1000)
        yield tab


def measure(home: Path, notebooks: list[Path]) -> Medians:
    """Time every control of these chapters, with the course that is in a folder."""
    medians = {}
    program = "env", f"PYTHONPATH={home}", *PROGRAM
    with tempfile.TemporaryDirectory() as scratch, running_lab(Path(scratch), program) as lab:
        if home == ROOT:
            baseline_median(lab)
        for path in (home / "notebooks" / path.name for path in notebooks):
            names = [name for cell in cells_to_run(path) for name in widget_names(path, cell)]
            with running(lab, path) as tab:
                for name, widget in zip(names, tab.widgets.all(), strict=True):
                    if not widget.locator(".annotated-page").count():
                        continue  # plain ipywidgets
                    for label, control in controls(widget):
                        more = name in MAIN and not label.startswith(COSTLY)
                        steps = MORE_STEPS if more else STEPS
                        medians[name, label] = timings(tab, widget, control, steps)
                    if name in MAIN:
                        print(f"{home.name}, {name}: {drag(tab, widget)}", flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, default=CHAPTERS)
    parser.add_argument("--commit", default="fd30566")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (home := Path(scratch, args.commit)).mkdir()
        archive = subprocess.check_output(["git", "archive", args.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", home], input=archive, check=True)
        before, today = measure(home, args.notebooks), measure(ROOT, args.notebooks)

    print(f"| Widget | Control | {args.commit}, ms | Today, ms | Share | To a sign of work, ms |")
    pairs = []
    for (name, label), (new, sign) in today.items():
        old, _ = before.get((name, label), (math.nan, math.nan))
        print(f"| {name} | {label} | {old:.0f} | {new:.0f} | {new / old:.2f} | {sign:.0f} |")
        pairs += [] if math.isnan(old + new) else [(old, new)]
    halved = sum(new <= old / 2 for old, new in pairs)
    framed = sum(new <= FRAME for _, new in pairs)
    print(f"Of {len(pairs)} controls, {halved} take at most half the time, and {framed} one frame.")
    old, new = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"The median control took {old:.0f} ms, and takes {new:.0f} ms.")


if __name__ == "__main__":
    main()
