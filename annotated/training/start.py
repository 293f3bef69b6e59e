"""How any task's run begins: its folder, its settings and its first weights."""

from dataclasses import asdict, replace
from pathlib import Path

import psutil
import torch
from torch import nn

from annotated.attention import MultiHeadAttention
from annotated.config import Config
from annotated.layers import FeedForward
from annotated.modern import GroupedQueryAttention, SwiGLU
from annotated.storage.folder import Make, holds_a_model
from annotated.training.checkpoint import Checkpoint
from annotated.training.progress import RESUME
from annotated.training.recipe import Recipe, Unset

GENTLE_RATE = 0.0003  # for a model that is trained already
DIVERGED = 3  # times the loss of an even guess, or of the untrained model if that is higher


def earlier_run(out: Path, resume: bool, data: str, make: Make | None, what: str) -> Checkpoint:
    """Give the checkpoint to go on from, which may be empty. Refuse a folder that is another's.

    `data` is a fingerprint of `what` is trained on.
    """
    found = Checkpoint(out)
    if not found.tensors and holds_a_model(out):
        raise FileExistsError(f"{out} holds a model already: start from it, or name another folder")
    if not resume:
        if found.header["step"]:
            raise FileExistsError(f"{out} holds a model already: {RESUME}, or name another folder")
        return Checkpoint(out, read=False)
    if found.settings.get("data", data) != data:
        raise ValueError(
            f"the run in {out} began with other {what}: give it the same files. If they are read "
            f"differently now, go on in a new folder, with --start-from {out}"
        )
    if found.settings.get("own_model") and not make:
        raise ValueError(f"the run in {out} trains your own model: resume it with model=make")
    return found


def settle(
    config: Config | None, recipe: Recipe | None, earlier: Checkpoint, usual: Config, started: bool
) -> tuple[Config, Recipe]:
    """Fill in what was not given. If `started`, `usual` is that of the model to start from."""
    config = config or (earlier.settings_of(type(usual)) if earlier.tensors else usual)
    recipe = recipe or earlier.settings_of(Recipe)
    if isinstance(recipe.rate, Unset) and (started or earlier.tensors):
        recipe = replace(recipe, rate=max(earlier.settings.get("rate", GENTLE_RATE), recipe.floor))
    other = {name for name, _ in asdict(config).items() ^ asdict(usual).items()}
    if started and (other := other - {"vocab_size", "dropout", "attention_dropout"}):
        raise ValueError(
            f"this model and the one to start from differ in {', '.join(sorted(other))}: "
            "only dropout may"
        )
    return config, recipe


def new_model(make: Make, config: Config, recipe: Recipe, parameters: int) -> nn.Module:
    """Make the model with the recipe's first weights, unless so many parameters cannot fit."""
    # Each parameter comes with a gradient and an optimiser's two running means, in four bytes.
    needed, there = 16 * parameters, psutil.virtual_memory().total
    if needed > there:
        raise ValueError(
            f"training this model takes over {needed // 10**9:,} GB of memory, and there are "
            f"{there // 10**9}: make d_model, d_ff or the number of layers smaller"
        )
    torch.manual_seed(recipe.seed)
    model = make(config)
    # At a scale of 0 each of our sublayers begins by passing its input on.
    names = {
        MultiHeadAttention: "w_o",
        GroupedQueryAttention: "w_o",
        FeedForward: "w_2",
        SwiGLU: "w_2",
    }
    last = [m.get_submodule(names[type(m)]) for m in model.modules() if type(m) in names]
    for parameter in nn.ModuleList(last).parameters():
        parameter.data.mul_(recipe.sublayer_scale)
    return model
