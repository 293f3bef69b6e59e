"""Real interrupts, sent to a kernel as JupyterLab's stop button sends them."""

import time

import pytest
from jupyter_client.manager import start_new_kernel
from torch.testing import assert_close

from annotated import Translator
from annotated.training.checkpoint import Checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.full]

SETUP = """
import os, time
from unittest.mock import patch
from annotated.data import Tokenizer
from annotated.training import Trainer
from tests.training.test_run import train

def pausing(owner, name, call):
    '''Wait for the clicks in the middle of this call.'''
    real, calls = getattr(owner, name), []

    def paused(*arguments):
        calls.append(name)
        if len(calls) == call:
            print("click now", flush=True)
            while not os.path.exists(clicked):
                time.sleep(0.01)
        return real(*arguments)

    return patch.object(owner, name, paused)
"""


class Kernel:
    def __init__(self):
        self.manager, self.client = start_new_kernel()

    def run(self, code, on_cue=None):
        """Give what the cell printed, and the lines of its traceback."""
        printed, traceback = [], []

        def hear(message):
            printed.append(message["content"].get("text", ""))
            traceback.extend(message["content"].get("traceback", []))
            if "click now" in printed[-1]:
                on_cue()

        self.client.execute_interactive(code, output_hook=hear, timeout=120, stop_on_error=False)
        return "".join(printed), traceback


@pytest.fixture(scope="module")
def kernel():
    kernel = Kernel()
    assert kernel.run(SETUP) == ("", [])
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def unbroken(kernel, tmp_path_factory):
    kernel.run(f"train({str(folder := tmp_path_factory.mktemp('unbroken'))!r})")
    return Translator.load(folder).model.state_dict()


def stop(kernel, out, moment, clicks):
    def click():
        for _ in range(clicks):
            kernel.manager.interrupt_kernel()
            time.sleep(0.1)
        clicked.touch()

    clicked = out.with_name("clicked")
    code = f"clicked = {str(clicked)!r}\nwith pausing({moment}):\n    train({str(out)!r})"
    return kernel.run(code, click)


@pytest.mark.parametrize("clicks", [1, 3])
@pytest.mark.parametrize(
    ("moment", "step"),
    [
        ("Trainer, 'update', 1", 1),
        ("Trainer, 'update', 5", 5),
        ("Trainer, 'validate', 4", 4),
        ("os, 'fsync', 4", 2),  # the checkpoint is half written; the log and recipe came before
        ("os, 'fsync', 6", 2),  # the model is
    ],
)
def test_no_clicks_lose_an_update(kernel, unbroken, tmp_path, moment, step, clicks):
    out = tmp_path / "model"
    printed, traceback = stop(kernel, out, moment, clicks)
    assert printed.count("Stopping, saving") == 1
    (line,) = traceback
    assert f"holds the model of step {step}:" in line and "resume=True" in line
    saved = Checkpoint(out)
    assert saved.header["step"] == step
    for name, weight in Translator.load(out).model.named_parameters():
        assert weight.equal(saved.tensors[f"model/{name}"])
    assert "resume=True" in kernel.run(f"train({str(out)!r})")[1][-1]
    assert kernel.run(f"train({str(out)!r}, resume=True)")[1] == []
    assert_close(Translator.load(out).model.state_dict(), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize("moment", ["Tokenizer, 'encode', 1", "os, 'fsync', 1", "os, 'fsync', 2"])
def test_a_stop_before_training_leaves_no_model_and_a_free_folder(kernel, tmp_path, moment):
    out = tmp_path / "model"
    assert stop(kernel, out, moment, 1)[1] == ["Stopped: no training was lost."]
    with pytest.raises(FileNotFoundError):
        Translator.load(out)
    assert kernel.run(f"train({str(out)!r})")[1] == []


def test_a_stop_while_the_optimiser_is_made_waits_for_its_imports(kernel, tmp_path):
    kernel.run("from annotated.training import loop")
    moment = "loop, '_optimizers', 1"
    assert stop(kernel, tmp_path / "model", moment, 2)[1] == ["Stopped: no training was lost."]
    assert (tmp_path / "model/checkpoint.safetensors").exists()  # so the trainer was finished


def test_clicks_during_the_last_save_let_it_finish(kernel, unbroken, tmp_path):
    stop(kernel, tmp_path / "model", "Trainer, 'validate', 11", 2)
    assert_close(Translator.load(tmp_path / "model").model.state_dict(), unbroken, atol=0, rtol=0)
