"""The register of right and wrong answers that the files `chNN_topic.py` beside it fill.

The answers are model-written, nearly all from each exercise's text and starter cell, without sight
of the checker, the hints or the solutions. A function's name says its style, or its mistake.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    exercise: str
    code: Any
    is_right: bool
    says: str = ""  # what the check's message must contain


ANSWERS = []


def right(exercise):
    def register(code):
        ANSWERS.append(Answer(exercise, code, True))
        return code

    return register


def wrong(exercise, says=""):
    def register(code):
        ANSWERS.append(Answer(exercise, code, False, says))
        return code

    return register
