"""Real `torchrun`, on CPU processes."""

import socket
import subprocess
import sys

import psutil
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from annotated import Translator
from annotated.cli import main
from annotated.training.checkpoint import Checkpoint
from tests.training.command import TORCHRUN, curve, finish, process, train_words, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.full]
GRADIENTS = """
import sys, torch, weakref
from annotated.data import Batch
from annotated.training import Recipe, Trainer
from annotated.parallel.world import join_world
from tests.tiny import random_examples, tiny_model

with join_world("cpu") as ranks:
    torch.manual_seed(0)
    model = tiny_model(positions="learned")
    batches = [Batch.of([e]) for e in random_examples([(3, 0), (5, 9), (2, 2)])]
    batches.append(Batch(*[torch.zeros(1, 2, dtype=torch.long)] * 3))  # padding alone
    loss = Trainer(model, Recipe(steps=9, clip=0), ranks).update(batches)
    found = {name: p.grad for name, p in model.named_parameters()}
    torch.save((loss, found), f"{sys.argv[1]}/{ranks.rank} of {ranks.size}")
    group = weakref.ref(torch.distributed.group.WORLD) if ranks.size > 1 else lambda: None
assert group() is None, "its threads would outlive Python, and can abort the process"
"""


def torchrun(nodes=1):
    """Give each node's launcher. They meet on loopback, at a free port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        meeting = f"--master-addr 127.0.0.1 --master-port {server.getsockname()[1]}"
    options = f"--nnodes {nodes} --nproc-per-node {2 // nodes} {meeting} --node-rank"
    return [[*TORCHRUN, *options.split(), str(node)] for node in range(nodes)]


def test_two_ranks_have_the_gradients_of_one_process(tmp_path, monkeypatch):
    script = [sys.executable, "-c", GRADIENTS, str(tmp_path)]
    subprocess.run(
        [sys.executable, *torchrun()[0], "--no-python", *script], check=True, timeout=120
    )
    monkeypatch.setattr(sys, "argv", script[2:])
    exec(GRADIENTS, {})
    for rank in range(2):
        assert_close(
            *(torch.load(tmp_path / name) for name in (f"{rank} of 2", "0 of 1")),
            atol=1e-6,
            rtol=1e-5,
        )


def test_two_nodes_with_no_common_disk_train_as_one_process_does(tmp_path):
    words = train_words(tmp_path, "--steps 8 --dropout 0 --optimizer adam --validate-every 4")
    assert main([*words, "--accumulate", "2", "--out", str(tmp_path / "alone")]) == 0
    first, second = torchrun(nodes=2)
    with (
        process([*words, "--out", str(tmp_path / "0")], first) as leader,
        process([*words, "--out", str(tmp_path / "1")], second) as other,
    ):
        said, silent = leader.communicate(timeout=120), other.communicate(timeout=120)
    assert leader.returncode == other.returncode == 0, (said, silent)
    assert said[1].count("step 8,") == 1 and "2 × cpu" in said[1]
    assert not silent[0] and "step" not in silent[1] and not (tmp_path / "1").exists()
    assert_frame_equal(curve(tmp_path / "0"), curve(tmp_path / "alone"), rtol=1e-3)
    together, alone = (Translator.load(tmp_path / name).model for name in ("0", "alone"))
    for (name, ours), theirs in zip(together.named_parameters(), alone.parameters(), strict=True):
        if not name.endswith("w_k.bias"):  # its gradient is rounding alone, which Adam magnifies
            assert_close(ours, theirs, atol=2e-5, rtol=0)


def test_a_dead_rank_ends_the_run_and_it_resumes_to_the_same_weights(tmp_path):
    words = train_words(tmp_path, "--steps 50 --validate-every 5 --dropout 0.2")
    whole, broken = ([*words, "--out", str(tmp_path / name)] for name in ("whole", "broken"))
    first, second = torchrun(nodes=2)
    with process(broken, first) as leader, process(broken, second) as other:
        wait_for(leader, "step 10,")
        for child in psutil.Process(other.pid).children():
            child.kill()
        # Left waiting, a rank would give up only after half an hour.
        assert "lost touch with another rank" in leader.communicate(timeout=60)[1]
        assert "SIGKILL" in other.communicate(timeout=60)[1] or sys.platform == "win32"
        assert leader.returncode and other.returncode
    assert 10 <= Checkpoint(tmp_path / "broken").header["step"] < 50
    for command in (whole, [*broken, "--resume"]):
        with process(command, torchrun()[0]) as run:
            finish(run)
    ends = (Translator.load(tmp_path / name).model.state_dict() for name in ("whole", "broken"))
    assert_close(*ends, atol=0, rtol=0)


def test_a_node_that_lacks_the_data_ends_the_other(tmp_path):
    words = train_words(tmp_path, f"--steps 5 --out {tmp_path / 'model'}")
    first, second = torchrun(nodes=2)
    with process(words, first) as leader, process([*words, "--pairs", "gone.tsv"], second) as other:
        assert "gone.tsv" in other.communicate(timeout=60)[1]
        assert "lost touch with another rank" in leader.communicate(timeout=60)[1]


def test_ranks_agree_on_when_the_time_is_up(tmp_path):
    words = train_words(tmp_path, f"--minutes 0.02 --out {tmp_path / 'model'}")
    with process(words, torchrun()[0]) as run:
        output, progress = run.communicate(timeout=120)
    assert run.returncode == 0, progress
    assert output.splitlines() == [str(tmp_path / "model")]
    assert Checkpoint(tmp_path / "model").header["seconds"] >= 1.2
