"""The projects' starters, each run in a fresh kernel with its sizes turned down."""

import ast
import json
import math
import re
from collections import Counter

import nbformat
import pytest
from nbclient import NotebookClient

from annotated.training.experiments import fingerprint
from tests.notebooks.chapters import cells
from tests.test_docs import PUBLIC
from tools.sync_cells import ROOT

STARTERS = [
    ROOT / f"projects/{name}.ipynb" for name in ["1_translator", "2_architecture", "3_tuning"]
]
EVERY_STARTER = pytest.mark.parametrize("path", STARTERS, ids=lambda path: path.stem)
HELPERS = """
def refusal(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (ValueError, KeyboardInterrupt) as error:
        return str(error)

def stamps():
    return {file: file.stat().st_mtime_ns for file in WORK.rglob("*") if file.is_file()}
"""
SMALL = {
    "1_translator": {
        "STEPS": 50,
        "HELD_OUT": 10,
        "CONFIG": "Config(500, 32, 2, 64, encoder_layers=1, decoder_layers=1, norm='pre')",
        "RECIPE": "Recipe(steps=STEPS, warmup=10)",
    },
    "2_architecture": {
        "STEPS": 20,
        "SCORED_CHARACTERS": 2000,
        "CONFIG": "LlamaConfig(256, 16, 2, 32, encoder_layers=1, max_length=32, dropout=0.0)",
        "RECIPE": "replace(TEXT_RECIPE, steps=STEPS, warmup=4, rate=0.03, sublayer_scale=1.0)",
    },
    "3_tuning": {
        "STEPS": 14,
        "HELD_OUT": 4,
        "SHOTS": 0,
        "QUESTIONS": [],
        "RECIPE": "replace(CHAT_RECIPE, steps=STEPS, warmup=2, batch_tokens=64)",
    },
}


def set_constants(notebook, constants):
    for name, value in constants.items():
        line = re.compile(rf"^{name} = (?:.*\($[^)]*\)|.*)$", re.MULTILINE)
        (cell,) = (c for c in notebook.cells if c.cell_type == "code" and line.search(c.source))
        cell.source = line.sub(f"{name} = {value}", cell.source)


def run(path, folder, afterwards, **constants):
    """Run a small starter, then more code. Give its `found`, and all that it printed."""
    notebook = nbformat.read(path, as_version=4)
    set_constants(notebook, SMALL[path.stem] | constants)
    save = "import json; Path('found.json').write_text(json.dumps(found))"
    notebook.cells.append(nbformat.v4.new_code_cell("\n".join([HELPERS, afterwards, save])))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    return json.loads((folder / "found.json").read_text()), printed


@EVERY_STARTER
def test_a_starter_uses_only_public_names(path):
    tree = ast.parse("\n".join(cell.source for cell in cells(path, "code")))
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("annotated"):
            names = {each.name for each in node.names} - set(PUBLIC[node.module])
            assert {f"{node.module}.{name}" for name in names} <= set(PUBLIC)  # whole modules
        elif isinstance(node, ast.Import):
            assert not any(alias.name.startswith("annotated") for alias in node.names)
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")


@EVERY_STARTER
def test_a_starter_shows_its_baseline_and_leads_to_its_brief(path):
    code = cells(path, "code")
    assert [cell.execution_count for cell in code] == [*range(1, len(code) + 1)]
    assert code[-1].source.startswith("FINAL = None")  # so the test set waits for the student
    page = (ROOT / "docs/projects.md").read_text("utf-8")
    assert f"`{path.name}`" in page
    saved = "".join(out.text for cell in code if cell.id == "baseline" for out in cell.outputs)
    score = re.search(r"(?m)(?:^baseline +chrF|mean|^baseline .*60,) +(\d+%|\d+\.\d{1,3})", saved)
    assert f"| {score[1]} |" in page
    titles = re.findall(r"^## (.*)", page, re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    prose = "\n".join(cell.source for cell in cells(path, "markdown"))
    for name, anchor in re.findall(r"\]\((\.\./[^)#]+)#?([^)]*)\)", prose):
        assert (path.parent / name).is_file() and anchor in ["", *anchors]


def test_no_held_out_time_phrase_is_trained_on_or_scored_twice():
    source = {cell.id: cell.source for cell in cells(STARTERS[2], "code")}
    names = {"Counter": Counter, "fingerprint": fingerprint, "HELD_OUT": 60}
    for code in (source["example"], source["task"], source["split"].split("\ntraining,")[0]):
        exec(code, names)
    parts = names["split"](names["cases"])
    training, validation, test = (
        [re.search(r" at (.*)[.?]$", prompt)[1] for prompt, _, _ in part] for part in parts
    )
    assert len(validation) == len(test) == 60 and len({*validation, *test}) == 120
    assert set(training).isdisjoint(validation + test)
    assert len(training) == len(names["cases"]) - 120 * len(names["FORMS"])
    assert Counter(kind for _, _, kind in parts[1]) == {"digits": 20, "past": 20, "to": 20}


TRANSLATOR = """
before = stamps()
experiment("baseline")
found = {"reused": stamps() == before, "loss": load("baseline").loss(validation)}
found["tested"] = (WORK / "baseline/test.json").exists()
nothing = no_repeats(lambda prefixes, parents: torch.zeros(1, 9))
found["banned"] = nothing(torch.tensor([[1, 4, 5, 6, 4, 7, 4, 5]]), None)[0].isinf().tolist()
found["other"] = refusal(experiment, "baseline", training[:99], recipe=replace(RECIPE, rate=0.1))
repeated = captions() + [(source.upper(), target + " Yes.") for source, target in captions()]
found["sets"] = [[source.casefold() for source, _ in part] for part in split(repeated)]
"""


@pytest.mark.full
def test_the_translator_learns_and_shows_no_multi30k(multi30k, tmp_path):
    found, printed = run(STARTERS[0], tmp_path, TRANSLATOR, NOISE=True)

    assert found["banned"] == [token == 6 for token in range(9)]
    assert "baseline-seed-1 against baseline: chrF" in printed
    assert found["loss"] < math.log(500) - 1
    assert found["reused"] and not found["tested"]
    assert "other settings: rate, data" in found["other"]
    training, validation, test = map(set, found["sets"])
    assert (len(training), len(validation), len(test)) == (180, 10, 10)
    assert len(training | validation | test) == 200
    sentences = {text for split in ["train", "val"] for pair in multi30k(split) for text in pair}
    assert not [text for text in sentences if len(text) > 40 and text[:40] in printed]


ARCHITECTURE = """
class Scaled(Llama):
    factor = 1.0

    def forward(self, tokens):
        return self.factor * super().forward(tokens)

def leaky(config):
    model = Llama(config)
    model.causal_mask = lambda length: torch.ones(length, length, dtype=torch.bool)
    return model

def stop_half_way(now):
    if now.step == STEPS // 2:
        raise KeyboardInterrupt("stopped")

before = stamps()
experiment("baseline", Llama)
found = {"reused": stamps() == before, "scores": [*experiments["baseline"]["scores"].values()]}
found["minutes"] = [clock.minutes("baseline"), clock.minutes("other"), clock.minutes()]
found["leak"] = refusal(experiment, "leaky", leaky)

steps, show_progress = [], stop_half_way
found["stop"] = refusal(experiment, "again", Scaled, seeds=[0])
show_progress = lambda now: steps.append(now.step)
experiment("again", Scaled, seeds=[0])
found |= {"resumed": experiments["again"]["scores"][0], "steps": steps}

Scaled.factor = 2.0
found["edited"] = refusal(experiment, "again", Scaled, seeds=[0])
found["interval"] = compare({0: 1, 1: 2, 2: 3}, {0: 0.98, 1: 1.97, 2: 2.96})
"""


@pytest.mark.full
def test_the_architecture_runs_differ_by_seed_and_resume_exactly(tiny_shakespeare, tmp_path):
    found, printed = run(STARTERS[1], tmp_path, ARCHITECTURE, FINAL="'baseline'")

    assert len(set(found["scores"])) == 3 and max(found["scores"]) < math.log(256) - 1.5
    assert found["reused"] and found["stop"] and found["steps"] == list(range(11, 21))
    assert found["resumed"] == pytest.approx(found["scores"][0], abs=1e-6)
    assert "cannot tell the models apart" in printed  # the baseline and itself, on the test set
    baseline, other, total = found["minutes"]
    assert baseline == total > other == 0
    assert "leak" in found["leak"] and "other code" in found["edited"]
    assert found["interval"] == pytest.approx([-0.055, -0.005], abs=5e-4)  # the starter's example


TUNING = """
before = stamps()
tune("baseline")
found = {"written": answers("baseline", validation), "reused": stamps() == before}
found["other"] = refusal(tune, "baseline", rank=1)
found["leaked"] = refusal(tune, "baseline", sorted(cases, key=fingerprint))
found["answers"] = {prompt: answer for prompt, answer, _ in cases}
found["share"] = share([True] * 12 + [False] * 3)
"""


def test_the_tuned_model_learns_the_format(published, tmp_path):
    folder = published("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer_config.json")
    found, _ = run(STARTERS[2], tmp_path, TUNING, MODEL=repr(folder.as_posix()))

    assert all(re.fullmatch(r"\d\d:\d\d", written) for written in found["written"])
    assert found["reused"] and "other settings: rank" in found["other"]
    assert "(55% to 93%)" in found["share"]  # the starter's example
    assert found["leaked"] is None  # less the held-out groups, all cases are the baseline's data
    assert found["answers"]["Wake me at a quarter to one in the afternoon."] == "12:45"
