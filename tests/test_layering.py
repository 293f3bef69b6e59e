"""Imports point only upward in the table of docs/contributing.md."""

import ast
import graphlib
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "annotated"
TABLE = (ROOT / "docs/contributing.md").read_text("utf-8").split("## ")[1]
ROWS = [re.findall(r"`(\w+)/?`", row) for row in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)]
LAYER = {name: number for number, row in enumerate(ROWS) for name in row} | {"__main__": len(ROWS)}
# Each is imported only when it is used, as is `annotated.training.train_translator`, by its name.
LAZY = {
    ("__init__.py", "annotated.translation.translator"),  # annotated.Translator
    ("__init__.py", "annotated.language"),  # annotated.LanguageModel
    ("__init__.py", "annotated.runtime.devices"),  # annotated.choose_device
    ("training/loop.py", "annotated.translation.loss"),  # the loss of a Trainer that is given none
}
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports(file):
    """Each module that a file imports, and whether it does so on being loaded."""
    tree = ast.parse((PACKAGE / file).read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node in tree.body) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "annotated":
            homes = {"Config": "config", "Transformer": "model", "Translator": "translation"}
            homes |= {"LanguageModel": "language", "__version__": "config"}  # no lazy import
            names = (homes.get(alias.name, alias.name) for alias in node.names)
            yield from ((f"annotated.{name}", node in tree.body) for name in names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                is_file = (ROOT / f"{inner.replace('.', '/')}.py").is_file()
                yield inner if is_file else node.module, node in tree.body


def layer(file):
    return 0 if file == Path("__init__.py") else LAYER[file.parts[0].removesuffix(".py")]


def test_the_table_lists_all_that_there_is():
    assert {file.parts[0].removesuffix(".py") for file in FILES} == {"__init__", *LAYER}
    assert {file.stem for file in FILES if len(file.parts) == 1} == {
        "__init__",
        "__main__",
        *ROWS[0],
    }


def test_only_the_listed_imports_point_down_and_they_are_lazy():
    down = {
        (file.as_posix(), module, eager)
        for file in FILES
        for module, eager in imports(file)
        if module.startswith("annotated.") and LAYER[module.split(".")[1]] > layer(file)
    }
    assert down == {(file, module, False) for file, module in LAZY}


@pytest.mark.parametrize("name", ROWS[0])
def test_the_transformer_needs_torch_alone(name):
    tops = {module.split(".")[0] for module, _ in imports(f"{name}.py")}
    assert tops <= {"annotated", "torch", *sys.stdlib_module_names}


def test_no_files_import_each_other():
    def name(file):
        return ".".join(["annotated", *file.with_suffix("").parts]).removesuffix(".__init__")

    graph = {name(file): {module for module, _ in imports(file)} for file in FILES}
    for file, module in LAZY:
        graph[name(Path(file))].remove(module)
    graphlib.TopologicalSorter(graph).prepare()  # or a CycleError names the files
