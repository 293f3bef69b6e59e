"""Tiny Shakespeare: 1.1 MB of the plays, as Andrej Karpathy assembled them for `char-rnn`."""

from annotated.data.downloads import data_root, fetch_file

COMMIT = "6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e"
URL = f"https://raw.githubusercontent.com/karpathy/char-rnn/{COMMIT}/data/tinyshakespeare"
SHA256 = {"input.txt": "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"}
TEST_CHARACTERS = 111_540  # the last tenth, on which published scores are taken


def load_shakespeare(split: str) -> str:
    """Give the "train" or the "test" part, downloading the text if need be."""
    if split not in ("train", "test"):
        raise ValueError(f"split must be train or test, not {split!r}")
    path = fetch_file("Tiny Shakespeare", URL, data_root() / "tinyshakespeare/input.txt", SHA256)
    text = path.read_text(encoding="utf-8")
    return text[:-TEST_CHARACTERS] if split == "train" else text[-TEST_CHARACTERS:]
