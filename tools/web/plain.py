"""A box of plain ipywidgets, such as chapter 7's, as one of the course's widgets."""

from collections.abc import Iterator
from typing import Any

import ipywidgets

from annotated.widgets.drawing.scene import GREY, QUERY, Note, Panel, Scene
from annotated.widgets.drawing.widget import Widget

BARS = ipywidgets.FloatProgress, ipywidgets.IntProgress
CONTROLS = ipywidgets.FloatSlider, ipywidgets.IntSlider, ipywidgets.Dropdown, ipywidgets.Checkbox


def as_widget(box: Any) -> Widget:
    """The box's own callbacks run, and its labels and bars are read off as a scene."""
    parts = list(_parts(box))
    if others := [
        part for part in parts if not isinstance(part, (*CONTROLS, *BARS, ipywidgets.Label))
    ]:
        raise TypeError(f"the web edition cannot record a {type(others[0]).__name__}")
    controls = {
        part.description.lower().replace(" ", "_"): part
        for part in parts
        if isinstance(part, CONTROLS)
    }

    def draw(**values: Any) -> Scene:
        for name, value in values.items():
            controls[name].value = value
        results = [part for part in parts if not isinstance(part, CONTROLS)]
        return [_bar(part) if isinstance(part, BARS) else Note(part.value) for part in results]

    return Widget("a plain widget", draw, **controls)


def _parts(widget: Any) -> Iterator[Any]:
    if isinstance(widget, ipywidgets.Box):
        for child in widget.children:
            yield from _parts(child)
    else:
        yield widget


def _bar(bar: Any) -> Panel:
    panel, share = Panel(bar.description, 330, 24), (bar.value - bar.min) / (bar.max - bar.min)
    panel.text((0, 12), bar.description, "start", size=13)
    panel.box((80, 3, 248 * share, 18), QUERY)
    panel.box((80, 3, 248, 18), GREY, fill=0, stroke=1)
    panel.tips((80, 3, 248, 18), [f"{bar.description}: {bar.value:g}"])
    return panel
