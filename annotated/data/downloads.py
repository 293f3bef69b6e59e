"""Data that is not ours: downloaded once from a pinned address, and checked."""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from annotated.storage.files import write_atomically


def data_root() -> Path:
    """Give `$ANNOTATED_DATA`, or else the like in the user's cache."""
    root = os.environ.get("ANNOTATED_DATA") or platformdirs.user_cache_dir("annotated")
    return Path(root).expanduser()


def fetch_file(title: str, url: str, path: Path, sha256: Mapping[str, str]) -> Path:
    """Give one of a data set's files, which lie under `url` by the names in `sha256`."""
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256[path.name]:
            raise ValueError(f"{path} has the wrong checksum: delete it, and it is fetched anew")
        return path
    try:
        with urllib.request.urlopen(f"{url}/{path.name}", timeout=30) as response:
            content = response.read()
        if hashlib.sha256(content).hexdigest() != sha256[path.name]:
            raise OSError("what arrived has the wrong checksum: it may be a proxy's login page")
        write_atomically(path, content)
    except (OSError, http.client.HTTPException) as error:
        missing = ", ".join(file for file in sha256 if not (path.parent / file).exists())
        cause = " ".join(str(error).split())  # a server's words may run over several lines
        raise OSError(
            f"cannot download {title}'s {path.name} ({cause}): copy {missing} from {url} into "
            f"{path.parent}, or set ANNOTATED_DATA to a folder that holds {path.parent.name}/"
        ) from error
    return path
