"""The code behind an interactive course on the Transformer."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from annotated.config import Config
    from annotated.language import LanguageModel
    from annotated.model import Transformer
    from annotated.runtime.devices import choose_device
    from annotated.translation.translator import Translator

__version__ = "0.1.0"
__all__ = ["Config", "LanguageModel", "Transformer", "Translator", "choose_device"]

_HOMES = {
    "Config": "config",
    "LanguageModel": "language",
    "Transformer": "model",
    "Translator": "translation.translator",
    "choose_device": "runtime.devices",
}


def __getattr__(name: str) -> object:
    # Imported on first use, because torch takes seconds to load and `--help` needs none of it.
    if name not in _HOMES:
        raise AttributeError(f"module 'annotated' has no attribute {name!r}")
    return resolve_name(f"annotated.{_HOMES[name]}:{name}")
