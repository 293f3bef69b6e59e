"""Multi30k (Elliott, Frank, Sima'an and Specia, 2016): picture captions in German and English.

Its makers offer it for non-commercial research and education, and grant no right to pass it on.
So it is downloaded from their repository, at one commit, and checked.
"""

from pathlib import Path

from annotated.data.downloads import data_root, fetch_file
from annotated.data.pairs import Pair, read_corpus

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data/task1/raw"
SPLITS = {"train": "train", "val": "val", "test": "test_2016_flickr"}
SHA256 = {
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
}


def load_multi30k(split: str, direction: str = "de-en") -> list[Pair]:
    """Give the pairs of "train", "val" or "test" (2016), downloading them if need be."""
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if direction not in ("de-en", "en-de"):
        raise ValueError(f"direction must be de-en or en-de, not {direction!r}")
    source, target = (_fetch(f"{SPLITS[split]}.{side}.gz") for side in direction.split("-"))
    return read_corpus(source, target, encoding="utf-8").pairs


def data_folder() -> Path:
    """Give `$ANNOTATED_DATA/multi30k`, or else the like in the user's cache."""
    return data_root() / "multi30k"


def _fetch(name: str) -> Path:
    return fetch_file("Multi30k", URL, data_folder() / name, SHA256)
