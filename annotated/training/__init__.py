"""Training for any model: the recipe, the loop, and checkpoints."""

from pkgutil import resolve_name
from typing import Any

from annotated.training.progress import Progress
from annotated.training.recipe import PAIRS_RECIPE, Recipe

_HOMES = {
    "Trainer": "training.trainer",
    "train_translator": "translation.train",
    "run_folder": "storage.places",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: `--help` reads the recipe without torch, and translation builds on us.
    if name not in _HOMES:
        raise AttributeError(f"module 'annotated.training' has no attribute {name!r}")
    return resolve_name(f"annotated.{_HOMES[name]}:{name}")
