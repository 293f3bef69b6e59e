"""The attention explorer for a translator."""

import functools
from collections.abc import Mapping

from annotated import Translator
from annotated.data import captions
from annotated.probing.heads import Head, ablated_heads
from annotated.translation.trace import Trace
from annotated.widgets.drawing import (
    KEY,
    QUERY,
    Axis,
    Limit,
    Note,
    Scene,
    Values,
    Widget,
    costly,
    menu,
    open_slider,
    text_box,
    tick,
)
from annotated.widgets.explorer.low_confidence import LOW, is_low, low_confidence_notes
from annotated.widgets.explorer.running import check_sentence
from annotated.widgets.explorer.views import VIEWS, draw_view

KINDS = [
    ("cross-attention", "cross"),
    ("encoder self-attention", "encoder"),
    ("decoder self-attention", "decoder"),
]
TITLES = {kind: title for title, kind in KINDS}
EXAMPLES = {
    "de": [*(german for german, _ in captions()[:12]), "Ich liebe dich."],
    "en": [*(english for _, english in captions()[:12]), "I love you."],
}


def explorer(
    translators: Translator | Mapping[str, Translator],
    sentence: str | None = None,
    *,
    translation: str | None = None,
    kind: str = "cross",
    layer: int = 0,
    head: int = 0,
    view: str = "all heads",
    beam: int = 5,
) -> Widget:
    """Look at any head of a translator, or of several by name, such as "de-en" and "en-de".

    Given the sentence's `translation`, every model is shown on that one, and not on its own.
    """
    if translation is not None and sentence is None:
        raise ValueError("give the sentence that this is a translation of")
    named = translators if isinstance(translators, Mapping) else {translators.name: translators}
    depths: dict[str, int] = {}  # the number of layers of each kind, as last drawn

    def given(sentence: str) -> str | None:
        return translation if sentence == opening else None

    @functools.lru_cache(maxsize=32)
    def trace_of(direction: str, sentence: str, off: Head | None) -> Trace:
        translator = named[direction].without_heads([off]) if off else named[direction]
        return translator.inspect(sentence, given(sentence), beam)

    @functools.lru_cache(maxsize=32)
    def warnings_of(direction: str, sentence: str) -> list[Note]:
        trace = trace_of(direction, sentence, None)
        return low_confidence_notes(named[direction], sentence, trace, beam)

    def draw(
        sentence: str,
        direction: str,
        kind: str,
        view: str,
        layer: int,
        head: int,
        off: bool,
        **_: str,
    ) -> Scene:
        check_sentence(named[direction], sentence)
        if is_given := given(sentence) is not None:
            check_sentence(named[direction], translation or "")
        trace = whole = trace_of(direction, sentence, None)
        depths.update({each: len(weights) for each, weights in whole.weights.items()})
        layers, heads = whole.weights[kind].shape[:2]
        layer, head = min(layer, layers - 1), min(head, heads - 1)
        scene: Scene = [Limit("layer", layers - 1), Limit("head", heads - 1)]
        if off:
            trace = trace_of(direction, sentence, (kind, layer, head))
            same = trace.translation == whole.translation
            change = "The words are the same." if same else f"Before: {whole.translation}"
            change = "The words were given." if is_given else change
            remark = (
                f"Head {head} of layer {layer} is ablated. {change} "
                f"Confidence {trace.confidence:.2f}, from {whole.confidence:.2f}."
            )
        else:
            remark = (
                f"Confidence {trace.confidence:.2f}: the typical probability that the model gave "
                f"to each token {'of the given translation' if is_given else 'it chose'}."
            )
        warnings = [] if is_given else warnings_of(direction, sentence)
        if not (warnings or is_given) and is_low(trace):
            warnings = [Note(f"{LOW} The cause is the ablated head.", "warning")]
        scene += [Note(trace.translation, "strong"), Note(remark), *warnings]
        stacks = {TITLES[each]: trace.weights[each] for each in ("encoder", "decoder", "cross")}
        sets = {title: {"kind": each} for title, each in KINDS}
        chosen = TITLES[kind], layer, head
        ablated: list = [(TITLES[each], *at) for each, *at in ablated_heads(named[direction].model)]
        ablated += [chosen] * off
        return [*scene, *draw_view(view, stacks, chosen, axes_of(trace, kind), ablated, sets=sets)]

    def examples(direction: str) -> list[str]:
        return EXAMPLES["en" if "en-de" in direction else "de"]

    first = next(iter(named))
    turns = translation is None and any(examples(name) != examples(first) for name in named)
    opening = examples(first)[0] if sentence is None else sentence
    widget = Widget(
        "attention explorer",
        draw,
        sentence=text_box("Sentence", opening),
        example=costly(menu("Examples", [*dict.fromkeys([opening, *examples(first)])], width=526)),
        direction=costly(menu("Direction" if turns else "Model", list(named))),
        kind=menu("Attention", KINDS, kind),
        view=menu("View", VIEWS, view),
        off=costly(tick("Ablate this head", False)),
        layer=open_slider("Layer", layer),
        head=open_slider("Head", head),
    )
    controls = widget.controls
    widget.set(layer=layer, head=head)  # which refuses one that the model lacks

    def turn(values: Values) -> Values:
        """Offer the examples of the new source language. What the reader typed stays."""
        sentence = values["sentence"]
        typed = [] if sentence in (opening, *EXAMPLES["de"], *EXAMPLES["en"]) else [sentence]
        controls["example"].options = options = [*typed, *examples(values["direction"])]
        return {"example": options[0], "sentence": options[0]}

    def follow_example(values: Values) -> Values:
        return {"sentence": values["example"] or values["sentence"]}

    def follow_sentence(values: Values) -> Values:
        """Leave the menu blank for a typed sentence, so that any example can be chosen again."""
        sentence = values["sentence"]
        return {"example": sentence if sentence in controls["example"].options else None}

    def make_room(values: Values) -> Values:
        """A thumbnail sets the kind and then the layer, which the old slider may not reach."""
        if values["kind"] == controls["kind"].value:  # and not a move that is drawn ahead
            controls["layer"].max = max(controls["layer"].max, depths.get(values["kind"], 1) - 1)
        return {}

    widget.link("kind", make_room)
    widget.link("example", follow_example)
    widget.link("sentence", follow_sentence)
    if turns:
        widget.link("direction", turn)
    controls["direction"].layout.visibility = "hidden" if len(named) == 1 else None
    return widget


def axes_of(trace: Trace, kind: str) -> tuple[Axis, Axis]:
    """Name the rows and columns of one kind of attention."""
    if kind == "cross":
        rows = Axis("query: predicting", trace.predicted, QUERY)
        return rows, Axis("key: source token", trace.source, KEY)
    side, tokens = ("source", trace.source) if kind == "encoder" else ("target", trace.target)
    return Axis(f"query: {side} token", tokens, QUERY), Axis(f"key: {side} token", tokens, KEY)
