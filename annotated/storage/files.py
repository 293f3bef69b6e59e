"""Reading settings, and writing that never leaves half a file."""

import json
import os
import time
from pathlib import Path
from typing import Any


class Settings(dict[str, Any]):
    """A file of settings, or one section of it, which names itself in every refusal."""

    def __init__(self, place: str | Path, values: object) -> None:
        if not isinstance(values, dict):
            raise ValueError(f"{place} is damaged: it holds no settings")
        super().__init__(values)
        self.place = place

    def __missing__(self, name: str) -> Any:
        raise ValueError(f"{self.place} does not give {name}")

    def section(self, name: str) -> "Settings":
        return Settings(f"{name} in {self.place}", self.get(name) or {})

    def require(self, fixed: dict[str, Any]) -> None:
        """Refuse any other value of these settings."""
        for name, value in fixed.items():
            if self.get(name, value) != value:
                raise ValueError(
                    f"{self.place} has {name} = {self[name]!r}; only {value!r} works here"
                )


def read_json(path: Path) -> Settings:
    """Give the settings in a JSON file, or name the file as damaged."""
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: it is not valid JSON ({error})") from error
    return Settings(path, values)


def write_json(path: Path, settings: dict[str, Any]) -> None:
    """Write settings in a form that can be edited by hand."""
    write_atomically(path, (json.dumps(settings, indent=2) + "\n").encode())


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step. On any failure, the old one stays as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _move(draft, path)
    except OSError as error:  # a full disk names no file, and other errors name the draft
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _move(draft: Path, path: Path) -> None:
    for pause in (0.1, 0.5, 2.0) if os.name == "nt" else ():
        try:
            draft.replace(path)
            return
        except PermissionError:  # Windows refuses while another program reads the file
            time.sleep(pause)
    draft.replace(path)


def remove_drafts(folder: Path) -> None:
    """Delete what a process left behind that was killed while it wrote."""
    for draft in folder.glob(".*.*.[0-9]*.part"):
        draft.unlink(missing_ok=True)
