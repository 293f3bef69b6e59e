"""The GitHub Actions workflows, as far as they can be checked without running them."""

import shutil
import subprocess

import pytest
import yaml

from tools.sync_cells import ROOT
from tools.web.copies import COLAB_BRANCH

WORKFLOW = ROOT / ".github/workflows/test.yml"
PUBLISHING = ROOT / ".github/workflows/site.yml"


@pytest.mark.slow
def test_actionlint_finds_nothing(missing):
    if not shutil.which("actionlint"):
        missing("needs actionlint on the PATH")
    done = subprocess.run(["actionlint", WORKFLOW, PUBLISHING], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_runs_on_three_systems_with_gits_whole_history():
    jobs = yaml.safe_load(WORKFLOW.read_text("utf-8"))["jobs"]
    systems = jobs["reader"]["strategy"]["matrix"]["os"]
    assert {name.split("-")[0] for name in systems} == {"ubuntu", "macos", "windows"}
    assert all(job["steps"][0]["with"]["fetch-depth"] == 0 for job in jobs.values())


def test_the_copies_for_colab_go_to_the_branch_that_the_buttons_name():
    jobs = yaml.safe_load(PUBLISHING.read_text("utf-8"))["jobs"]
    assert {"run": "make site"} in jobs["build"]["steps"]
    assert jobs["colab"]["steps"][-1]["run"].split()[-1] == COLAB_BRANCH
