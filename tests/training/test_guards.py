"""What keeps a good model in its folder."""

import shutil
import threading
from dataclasses import replace

import pytest
import torch

from annotated.cli import main
from annotated.data import captions
from annotated.language import train_language_model
from annotated.storage.places import SHIPPED
from annotated.training import Recipe, Trainer, run_folder, train_translator
from tests.language.small import RECIPE, SMALL, TEXT
from tests.training.command import train_words


def contents(folder):
    """All but the log and its recipe, which also show the updates that went wrong."""
    kept = (path for path in folder.iterdir() if path.stem not in ("log", "recipe_used"))
    return {path.name: path.read_bytes() for path in kept}


def stop(now):
    raise KeyboardInterrupt


def train(out, watch=None, **changes):
    recipe = replace(RECIPE, **{"steps": 6} | changes)
    train_language_model(TEXT, out, config=SMALL, recipe=recipe, resume=True, watch=watch)


@pytest.mark.parametrize(("steps", "watch"), [(7, None), (50, stop)], ids=["last step", "stopped"])
def test_one_bad_update_does_not_replace_a_language_model(tmp_path, steps, watch):
    train(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(FloatingPointError, match="keeps the weights of step 6"):
        train(tmp_path, watch, steps=steps, rate=1000)
    assert contents(tmp_path) == before


def test_nor_a_translator(tmp_path):
    out = "--out", str(tmp_path / "m")
    assert main([*train_words(tmp_path, "--steps 4 --warmup 2"), *out]) == 0
    before = contents(tmp_path / "m")
    again = train_words(tmp_path, "--resume --steps 5 --rate 1000")
    assert main([*again, *out]) == 1 and contents(tmp_path / "m") == before


def test_nor_any_models_checkpoint(tmp_path):
    def fit(**recipe):
        model, x = torch.nn.Linear(1, 1), torch.ones(4, 1)
        trainer = Trainer(model, Recipe(warmup=1, **recipe), loss=lambda m, x: (m(x).norm(), 1))
        trainer.fit(lambda epoch: [x], tmp_path, resume=True)

    fit(steps=3)
    before = contents(tmp_path)
    with pytest.raises(FloatingPointError, match="blew up"):
        fit(steps=4, rate=1000)
    assert contents(tmp_path) == before


def test_a_second_run_into_the_folder_is_refused_at_once(tmp_path):
    refusals = []

    def second():
        with pytest.raises(FileExistsError, match="another run is training") as refusal:
            train(tmp_path)
        refusals.append(refusal)

    def meanwhile(now):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join()

    train(tmp_path, meanwhile, steps=2)
    assert len(refusals) == 2 and len(contents(tmp_path)) == 4  # the model and its checkpoint


def test_a_read_only_folder_is_refused_before_any_training(tmp_path, monkeypatch):
    train(tmp_path)
    monkeypatch.setattr("os.access", lambda path, mode: False)  # since root may write anywhere
    with pytest.raises(PermissionError, match="read-only"):
        train(tmp_path, lambda now: pytest.fail("it trained"), steps=9)


@pytest.mark.parametrize("step", [0, 6])
def test_a_model_that_was_copied_into_a_runs_folder_is_not_written_over(tmp_path, step):
    if step:
        train(tmp_path)
    else:
        with pytest.raises(FloatingPointError):
            train(tmp_path, rate=1000, warmup=1)
    shutil.copytree(SHIPPED / "shakespeare", tmp_path, dirs_exist_ok=True)
    with pytest.raises(FileExistsError, match="holds a model already"):
        train(tmp_path, steps=9)


def test_training_pairs_cannot_become_validation_pairs_on_resuming(tmp_path):
    pairs, config = captions()[:30], {"vocab_size": 400, "d_model": 16, "d_ff": 16}
    options = {"config": config, "recipe": {"steps": 1}, "resume": True}
    train_translator(pairs[:25], tmp_path, validation=pairs[25:], **options)
    with pytest.raises(ValueError, match="validation pairs: 5, not 10"):
        train_translator(pairs[:20], tmp_path, validation=pairs[20:], **options)


def test_a_chapters_run_goes_on_if_it_was_stopped_and_otherwise_gets_a_new_folder(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train(first := run_folder("mine"), stop)
    assert "no checkpoint yet" in capsys.readouterr().err  # also under a watch
    steps = []
    assert run_folder("mine", "another text").name == "mine-2"
    train(run_folder("mine"), lambda now: steps.append(now.step))
    assert steps[0] == 2 and (first.name, run_folder("mine").name) == ("mine-1", "mine-2")
