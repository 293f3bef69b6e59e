"""A run's `log.csv`, and the record of its recipe."""

import json
from dataclasses import replace

import pytest
import torch
from torch import nn

from annotated import __version__
from annotated.training import Recipe, Trainer
from tests.tiny import random_batch, tiny_model
from tests.training.command import curve

RECIPE = Recipe(steps=6, warmup=2, validate_every=3, smoothing=0.3, seed=7, average=1)


def fit(out, recipe=RECIPE, hooked=False, **options):
    torch.manual_seed(0)
    model, batch = tiny_model(), random_batch()
    if hooked:  # which takes the plain loss in the place of the chunked one
        model.generator.register_forward_hook(lambda *_: None)
    trainer = Trainer(model, recipe)
    trainer.fit(lambda _: [batch], out, validation=[batch], **{"watch": id} | options)
    return trainer


@pytest.mark.parametrize("hooked", [False, True])
def test_the_two_losses_are_of_one_kind(tmp_path, hooked):
    seen = []
    fit(tmp_path, hooked=hooked, watch=seen.append)
    log = curve(tmp_path).set_index("step")
    assert list(log.index) == [1, 2, 3, 4, 5, 6] and list(log.dropna().index) == [3, 6]
    # The same batch, on the same weights: only smoothing could set the two apart.
    assert log["loss"][4] == pytest.approx(log["validation"][3], abs=1e-4)
    assert abs(seen[3].loss - log["loss"][4]) > 0.01
    assert list(log["rate"][:2]) == [0.004, 0.008]


def test_the_gradients_norm_is_the_one_before_clipping(tmp_path):
    def loss(model, x):
        return model(x).sum(), 1

    trainer = Trainer(nn.Linear(2, 1, bias=False), replace(RECIPE, steps=1), loss=loss)
    trainer.fit(lambda _: [torch.tensor([3.0, 4.0])], tmp_path, watch=id)
    assert list(curve(tmp_path)["gradient_norm"]) == [5]


def test_the_folder_records_the_recipe_and_the_version(tmp_path):
    trainer = fit(tmp_path)
    used = json.loads((tmp_path / "recipe_used.json").read_text())
    assert Recipe(**used["recipe"]) == trainer.recipe and used["version"] == __version__


def test_a_row_is_on_disk_before_the_next_update(tmp_path):
    lengths = []
    fit(tmp_path, watch=lambda _: lengths.append(len(curve(tmp_path))))
    assert lengths == [1, 2, 3, 4, 5, 6]


def test_rows_past_the_checkpoint_and_a_torn_row_are_made_again(tmp_path):
    def copy_checkpoint(now):
        if now.step == 3:
            copies.append((tmp_path / "checkpoint.safetensors").read_bytes())

    copies = []
    fit(tmp_path, watch=copy_checkpoint)
    whole = curve(tmp_path)
    (tmp_path / "checkpoint.safetensors").write_bytes(copies[0])
    with (tmp_path / "log.csv").open("a") as log:
        log.write("1")  # the beginning of a later step's number
    fit(tmp_path, resume=True)
    assert curve(tmp_path).equals(whole)


def test_a_log_that_was_saved_again_goes_on_unless_it_has_other_columns(tmp_path):
    fit(tmp_path)
    lines = (tmp_path / "log.csv").read_text().splitlines()
    (tmp_path / "log.csv").write_text("\n".join(f"{line},mine" for line in lines))
    with pytest.raises(FileExistsError, match="other columns"):
        fit(tmp_path, resume=True)
    (tmp_path / "log.csv").write_text("\n".join(lines), "utf-8-sig")
    fit(tmp_path, replace(RECIPE, steps=7), resume=True)
    assert list(curve(tmp_path)["step"]) == [1, 2, 3, 4, 5, 6, 7]


def test_a_file_of_the_readers_with_that_name_is_kept(tmp_path):
    (tmp_path / "log.csv").write_text("my,notes\n1,2\n")
    with pytest.raises(FileExistsError, match="other columns"):
        fit(tmp_path)
    assert (tmp_path / "log.csv").replace(tmp_path / "mine.csv").read_text() == "my,notes\n1,2\n"
    assert fit(tmp_path).step == len(curve(tmp_path)) == 6
