"""Build the web edition: record the widgets, write the pages, and run Sphinx on them."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sphinxcontrib.katex import katex_version

from annotated.data import load_multi30k, load_shakespeare
from tools.sync_cells import CHAPTERS, ROOT
from tools.web.chapters import BuildError, record_chapters
from tools.web.copies import find_repository
from tools.web.pages import SITE, write_pages

CACHE = ROOT / ".site_cache"
MARK = ".nojekyll"  # tells GitHub Pages to serve `_static`, and tells us that a folder is our site


def build(out: Path, cache: Path = CACHE, chapters: Sequence[Path] = CHAPTERS) -> None:
    """Replace `out` with a new site. A build that fails leaves the old one."""
    if out.exists() and not (out / MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise BuildError(f"{out} holds something other than a site: move it, or name another --out")
    repository, katex = find_repository(), _katex()
    recordings = record_chapters(chapters, cache, conditions=f"lacks {_missing_data()}")
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        source, html = Path(scratch, "source"), Path(scratch, "html")
        write_pages(source, recordings, repository)
        old_formats = shutil.ignore_patterns("*.ttf", "*.woff")
        shutil.copytree(katex / "dist/fonts", source / "_static/katex/fonts", ignore=old_formats)
        shutil.copy(katex / "dist/katex.min.css", source / "_static/katex")
        shutil.copy(katex / "LICENSE", source / "_static/katex")
        sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning"]
        folders = ["--conf-dir", source, "--doctree-dir", Path(scratch, "trees"), source, html]
        shutil.copy(SITE / "conf.py", source)
        if subprocess.run([*sphinx, *map(str, folders)]).returncode:
            raise BuildError("Sphinx found the faults above")
        (html / MARK).touch()
        shutil.rmtree(out, ignore_errors=True)
        shutil.move(html, out)
    if not (repository and repository.on_github):
        print(
            "No Colab or Binder buttons: ANNOTATED_REPOSITORY names none on GitHub", file=sys.stderr
        )


def _katex() -> Path:
    """Give KaTeX's package, for its fonts, in the version that Sphinx renders equations with."""
    if not (npm := shutil.which("npm")) or not shutil.which("node"):
        raise BuildError("the equations need Node.js and npm: install them, and build again")
    prefix = Path(sys.prefix, f"katex-{katex_version}")
    package = prefix / "node_modules/katex"
    if not package.exists():
        options = "--no-save", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"
        command = [npm, "install", "--prefix", str(prefix), *options, f"katex@{katex_version}"]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            raise BuildError("npm could not install KaTeX, for the reason above")
    return package


def _missing_data() -> list[int]:
    """Name the chapters that cannot have their download, and so will make up their data."""
    missing = []
    loads = {
        10: lambda: (load_multi30k("train"), load_multi30k("val")),
        15: lambda: load_shakespeare("train"),
    }
    for chapter, load in loads.items():
        try:
            load()
        except (OSError, ValueError) as error:
            print(f"Chapter {chapter}'s widgets will show generated text: {error}", file=sys.stderr)
            missing.append(chapter)
    return missing


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.web", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "site", help="default: site/")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where recordings are kept")
    options = parser.parse_args()
    try:
        build(options.out.resolve(), options.cache.resolve())
    except BuildError as error:
        sys.exit(f"The site was not built: {error}")
    print(f"Built. To see it: python -m http.server --bind 127.0.0.1 --directory {options.out}")


if __name__ == "__main__":
    main()
