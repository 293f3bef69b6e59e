import errno
import math
import os
import re
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from torch.testing import assert_close

from annotated import Translator
from annotated.cli import main
from annotated.data import captions
from annotated.training import Trainer, train_translator
from annotated.training.checkpoint import CHECKPOINT, Checkpoint
from tests.training.command import curve, finish, process, train_words, wait_for
from tests.training.test_run import PAIRS, RECIPE, train

FIXTURE = Path(__file__).parent.parent / "fixtures" / "checkpoint_1"


def weights(folder):
    return Translator.load(folder).model.state_dict()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unbroken")).model.state_dict()


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, 4, 5])
def test_the_stop_button_loses_no_update(tmp_path, unbroken, step):
    seen = {}

    def watch(now):
        if now.step == step:
            seen.update({k: v.clone() for k, v in now.translator.model.state_dict().items()})
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt, match=f"holds the model of step {step}"):
        train(tmp_path, watch=watch)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_close(weights(tmp_path), seen, atol=0, rtol=0)
    train_translator(PAIRS, tmp_path, resume=True)  # the settings come from the checkpoint
    assert_close(weights(tmp_path), unbroken, atol=0, rtol=0)


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("writes", range(11))
def test_a_kill_at_any_write_resumes_to_the_same_weights(tmp_path, monkeypatch, unbroken, writes):
    left, rename = [writes], Path.replace

    def dying(draft, path):
        if not left[0]:
            shutil.copy(draft, draft.with_name(f".{path.name}.1.part"))  # a kill tidies nothing
            raise Killed
        left[0] -= 1
        return rename(draft, path)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", dying)
        train(tmp_path)
    assert_close(train(tmp_path, resume=True).model.state_dict(), unbroken, atol=0, rtol=0)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
@pytest.mark.full
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_real_process_survives_ctrl_c_and_a_kill(tmp_path):
    words = train_words(tmp_path, "--steps 80 --validate-every 5 --dropout 0.2")
    whole, broken = ([*words, "--out", str(tmp_path / name)] for name in ("whole", "broken"))
    with process(whole) as run:
        finish(run)
    with process(broken) as run:
        wait_for(run, "step 10,")
        run.send_signal(signal.SIGINT)
        last = run.communicate(timeout=60)[1].splitlines()[-1]
        assert run.returncode == 130 and re.search(r"model of step \d+: add --resume", last)
    assert len(Translator.load(tmp_path / "broken").translate(["Ein Hund"])) == 1
    with process([*broken, "--resume"]) as run:
        wait_for(run, "step ")
    assert Checkpoint(tmp_path / "broken").header["step"] < 80
    with process([*broken, "--resume"]) as run:
        finish(run)
    assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert curve(tmp_path / "broken").equals(curve(tmp_path / "whole"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch, unbroken):
    before = {}

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"No space.*{CHECKPOINT}"):

        def watch(now):
            if now.step == 5:
                before.update({path: path.read_bytes() for path in tmp_path.glob("[!.]*")})
                patch.setattr(os, "fsync", full)

        train(tmp_path, watch=watch)
    after = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert after.pop(log := tmp_path / "log.csv").startswith(before.pop(log)) and after == before
    assert_close(train(tmp_path, resume=True).model.state_dict(), unbroken, atol=0, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("spoilt, kept", [(1, 0), (5, 4), (6, 4)])
def test_nan_stops_the_run_and_keeps_the_last_good_weights(tmp_path, monkeypatch, spoilt, kept):
    update = Trainer.update

    def spoil(trainer, batches):
        loss = update(trainer, batches)
        if trainer.step == spoilt:
            trainer.model.decoder.layers[0].feed_forward.w_2.bias.data[0] = math.nan
        return loss

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "update", spoil)
        with pytest.raises(FloatingPointError, match=f"learning rate.*weights of step {kept}:"):
            train(tmp_path)
    assert all(value.isfinite().all() for value in Checkpoint(tmp_path).tensors.values())
    assert (tmp_path / "config.json").exists() == bool(kept)  # step 0 is no model
    assert not kept or all(value.isfinite().all() for value in weights(tmp_path).values())
    train(tmp_path, recipe=replace(RECIPE, rate=0.002), resume=True)  # as the message advises
    assert (Checkpoint(tmp_path).header["step"], Checkpoint(tmp_path).settings["rate"]) == (
        9,
        0.002,
    )


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.model"])
def test_no_file_of_another_model_is_overwritten(tmp_path, name, resume):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match="holds a model already"):
        train(tmp_path, resume=resume)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("length", [0, 20, -20])
def test_a_damaged_checkpoint_is_named(tmp_path, length):
    (tmp_path / CHECKPOINT).write_bytes((FIXTURE / CHECKPOINT).read_bytes()[:length])
    with pytest.raises(ValueError, match="is damaged"):
        train(tmp_path, resume=True)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    """The fixture is step 4 of 9 on the pairs beside it. Never write it again."""
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    state = Checkpoint(tmp_path)
    assert (state.header["format"], state.header["step"]) == (1, 4)
    pairs = str(tmp_path / "pairs.tsv")
    assert main(["train", "--pairs", pairs, "--out", str(tmp_path), "--resume"]) == 0
    ended = float((tmp_path / "loss_at_the_end.txt").read_text())
    assert Translator.load(tmp_path).loss(captions()[:5]) == pytest.approx(ended, rel=1e-3)


def test_a_changed_byte_in_the_checkpoint_does_not_spoil_the_model(tmp_path, unbroken):
    train(tmp_path)
    content = bytearray((tmp_path / CHECKPOINT).read_bytes())
    content[len(content) // 4] ^= 1
    (tmp_path / CHECKPOINT).write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        train(tmp_path, recipe=replace(RECIPE, steps=12), resume=True)
    assert_close(weights(tmp_path), unbroken, atol=0, rtol=0)


def test_a_loss_that_blows_up_is_stopped_like_nan(tmp_path):
    train(tmp_path)
    with pytest.raises(FloatingPointError, match=r"blew up.*lower the learning rate"):
        train(tmp_path, recipe=replace(RECIPE, steps=40, rate=30.0), resume=True)
    assert Checkpoint(tmp_path).header["step"] <= 10


def test_a_run_that_was_overtaken_leaves_the_folder_alone(tmp_path, unbroken):
    def overtake(now):
        if now.step == 3:
            train(tmp_path, resume=True)

    with pytest.raises(FileExistsError, match="another run"):
        train(tmp_path, watch=overtake)
    assert_close(weights(tmp_path), unbroken, atol=0, rtol=0)


def test_a_watchers_mistake_costs_no_update(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, watch=lambda now: 1 / (now.step - 5))
    assert Checkpoint(tmp_path).header["step"] == 5


def test_a_refused_run_does_not_block_its_folder(tmp_path, capsys):
    with pytest.raises(ValueError, match="every validation pair, has more than 255"):
        train(tmp_path, validation=[("Hund " * 300, "dog")])
    train(tmp_path)
    train(tmp_path, resume=True)
    assert "complete already, at step 9" in capsys.readouterr().err


def test_resuming_never_writes_over_weights_that_were_saved_since(tmp_path):
    translator = train(tmp_path)
    translator.length_penalty = 0.5
    translator.save(tmp_path, overwrite=True)
    assert train(tmp_path, resume=True).length_penalty == 0.5  # the same weights: it goes on
    run = (tmp_path / CHECKPOINT).read_bytes()
    next(translator.model.parameters()).mul_(2)
    translator.save(tmp_path, overwrite=True)
    with pytest.raises(FileExistsError, match="start from it"):
        train(tmp_path, resume=True)
    assert_close(weights(tmp_path), translator.model.state_dict())
    assert (tmp_path / "checkpoint_replaced.safetensors").read_bytes() == run


def test_a_save_that_fails_leaves_the_old_model(tmp_path, monkeypatch, translator):
    before = train(tmp_path).model.state_dict()

    def little_room(file):
        if os.fstat(file).st_size > 2_000_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", little_room)
    with pytest.raises(OSError, match="No space"):
        translator.save(tmp_path, overwrite=True)
    unloadable = translator.without_heads([])
    unloadable.length_penalty = 12
    with pytest.raises(ValueError, match="from 0 to 10"):
        unloadable.save(tmp_path, overwrite=True)
    assert_close(weights(tmp_path), before)
    assert (tmp_path / CHECKPOINT).exists()


def test_half_an_emoji_does_not_stop_a_run(tmp_path):
    assert train(tmp_path, [*PAIRS, ("Ein Hund \ud83d", "A dog")]).fits("Ein Hund")


def test_a_released_run_still_resumes_after_its_own_weights_are_saved_again(tmp_path):
    shutil.copytree(FIXTURE.with_name("format_1"), tmp_path, dirs_exist_ok=True)
    shutil.copy(FIXTURE / CHECKPOINT, tmp_path)
    Translator.load(tmp_path).save(tmp_path, overwrite=True)
    assert (tmp_path / CHECKPOINT).exists()
