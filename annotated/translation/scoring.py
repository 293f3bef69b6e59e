"""Scores for translations, each with the signature that says how it was computed."""

import re
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from annotated.runtime import say

_HAN = re.compile("[\u3400-\u9fff]")
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff]")  # Thai to Burmese, Khmer, kana


def score(translations: Sequence[str], references: Sequence[str]) -> dict[str, tuple[float, str]]:
    """Give sacreBLEU's cased BLEU and chrF, with words cut to suit the references' script."""
    metrics = _metrics(references, translations)
    scores = {name: each.corpus_score(translations, [references]) for name, each in metrics.items()}
    if not scores["BLEU"].totals[-1]:
        say("BLEU is 0 because it counts runs of four words, and no translation has one: read chrF")
    return {name: (scores[name].score, str(metrics[name].get_signature())) for name in metrics}


def compare(
    translations: Sequence[str], others: Sequence[str], references: Sequence[str]
) -> dict[str, tuple[float, float, float, str]]:
    """Give both systems' BLEU and chrF, each with its p-value and its signature.

    The p-value is from sacreBLEU's paired bootstrap: the chance of so large a difference if the
    systems are equally good. It allows for the choice of sentences, and not for that of a seed.
    """
    systems = [("first", translations), ("second", others)]
    test: Any = PairedTest(
        systems, _metrics(references, translations, others), [references], test_type="bs"
    )
    signatures, results = test()
    compared = {}
    for name, signature in signatures.items():
        first, second = results[name]
        # sacreBLEU counts only larger differences, so it would call equal systems different.
        p_value = 1.0 if first.score == second.score else second.p_value
        compared[name[:4]] = first.score, second.score, p_value, str(signature)  # not "chrF2"
    return compared


def _metrics(references: Sequence[str], *systems: Sequence[str]) -> dict[str, Any]:
    for translations in systems:
        if len(translations) != len(references) or not references:
            raise ValueError(
                f"{len(translations)} translations for {len(references)} references: give one for "
                "each, with no heading"
            )
    text, cut = "".join(references), "13a"
    for name, script in (("zh", _HAN), ("char", _UNSPACED)):  # Japanese has both
        if len(script.findall(text)) > len(text) / 10:
            cut = name
    return {"BLEU": BLEU(tokenize=cut), "chrF": CHRF()}
