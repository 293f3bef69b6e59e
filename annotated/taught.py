"""Tell the definitions that the course teaches from a reader's, and from edited ones."""

import functools
import inspect
import sys
import zlib
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

# The modules whose code a fast path may stand in for. `python -m tools.digests` renews the numbers.
DIGESTS = {
    "annotated.attention": 17356189067,
    "annotated.cache": 41779831660,
    "annotated.families": 8101248718,
    "annotated.layers": 20013389012,
    "annotated.loss": 6501104544,
    "annotated.masks": 10118991935,
    "annotated.model": 68369012737,
    "annotated.modern": 23808377224,
    "annotated.positions": 24030112732,
    "annotated.probing.heads": 23255082917,
    "annotated.imported.gpt2": 23134935002,
    "annotated.imported.llama": 49920040639,
    "annotated.imported.smolvlm": 27353727706,
    "annotated.imported.vit": 11832448508,
    "annotated.imported.whisper": 35340089161,
    "annotated.language.int8": 15701026822,
    "annotated.language.lora": 14582343106,
}


def is_taught(definition: Any) -> bool:
    """Say whether this class or function is the very one that one of those modules defines."""
    home = definition.__module__
    return home in DIGESTS and getattr(sys.modules[home], definition.__name__, None) is definition


def source_is_edited() -> bool:
    """Say whether any of those modules that is loaded differs from the course's own."""
    return any(digest(sys.modules[name]) != DIGESTS[name] for name in DIGESTS.keys() & sys.modules)


def digest(module: ModuleType) -> int:
    """Sum up the source of a module's functions, and of the methods of its parts.

    It reads the functions that are loaded, so it sees a patched one as well as an edited file.
    """
    members = list(vars(module).items())
    for value in vars(module).values():
        if inspect.isclass(value) and is_taught(value) and issubclass(value, Callable):  # type: ignore[arg-type]
            members += vars(value).items()
    return sum(
        _checksum(value, value.__code__)
        for name, value in members
        # From 3.14 on, Python adds a function that holds the annotations.
        if isinstance(value, FunctionType) and not name.startswith("__annotate")
    )


@functools.cache
def _checksum(function: FunctionType, code: CodeType) -> int:
    """`code` is a part of the cache's key: IPython's autoreload gives a function new code."""
    if function.__globals__.get("__name__") not in DIGESTS:
        return 1  # a library's, whose source changes with its version, or else a reader's
    return zlib.crc32(inspect.getsource(function).encode())
