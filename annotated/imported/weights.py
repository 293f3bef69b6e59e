"""The one reader of published models. All that it knows of an architecture is in a `Table`."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from annotated.config import Config
from annotated.imported.files import read_settings, weight_files
from annotated.probing.weights import Stored, Weights, load_weights
from annotated.rewire import Module, build
from annotated.storage.folder import check_memory, explained, fewest_parameters
from annotated.storage.tensors import read_tensors


class Table(NamedTuple):
    """How an architecture is published.

    `sizes` and `names` have two columns: our name, and the published one. A row of `sizes` may go
    on with the JSON that an absent setting means. A row of `names` may go on with "transposed",
    and then with the third of the matrix that is ours. In `names`, {} is a layer's number.
    """

    sizes: str  # the fields of our `Config`, and `norm_eps`, which every `LayerNorm` is given
    fixed: dict[str, Any]  # the settings of which we compute only one value
    names: str  # of modules and parameters
    prefix: str  # before the published names, except the head's
    copies: str = ""  # two columns: a tied weight's second name, and its first
    ignored: str = ""  # a pattern for the names of tensors that are not this model's weights
    section: str = ""  # of config.json, for a model that is a part of another

    def places(self, layers: int) -> dict[str, Stored]:
        """Say where the files keep each of our modules and parameters, in so many layers."""
        places = {}
        for ours, theirs, *form in rows(self.names):
            third = int(form[1]) if form[1:] else None
            for n in range(layers):
                places[ours.format(n)] = Stored(theirs.format(n), "transposed" in form, third)
        return places


def rows(columns: str) -> list[list[str]]:
    """Split a table into the words of each line."""
    return [line.split() for line in columns.strip().splitlines()]


class Reader:
    """A model's settings and weights, which a loader may adjust before it calls `build`."""

    def __init__(self, source: str | Path, table: Table) -> None:
        self.source, self.table = source, table
        settings = read_settings(source)
        self.settings = settings.section(table.section) if table.section else settings
        self.settings.require(table.fixed)

    @cached_property
    def weights(self) -> Weights:
        """Read on first use, so that a model with the wrong settings is not downloaded."""
        weights = {}
        for file in weight_files(self.source):
            for name, value in read_tensors(file)[0].items():
                name = name.removeprefix(self.table.prefix)
                name = name.replace(".gamma", ".weight").replace(".beta", ".bias")  # in older files
                if not re.fullmatch(self.table.ignored, name):
                    # A convolution that steps a whole patch at a time is a linear layer here.
                    weights[name] = value.flatten(1) if value.dim() == 4 else value
        return weights

    def build(self, make: Callable[[Any], Module], kind: type[Config], **choices: Any) -> Module:
        """Give `make(config)` with the weights, where the config is a `kind` with these choices."""
        for ours, theirs, *default in rows(self.table.sizes):
            if default and self.settings.get(theirs) is None:
                self.settings[theirs] = json.loads(*default)
            choices[ours] = self.settings[theirs]
        eps = choices.pop("norm_eps", 1e-5)
        config = kind(**choices)
        check_memory(4 * fewest_parameters(config), "in float32 it", "take a smaller model")
        weights = self.weights  # only now are they downloaded
        for copy, original in rows(self.table.copies):
            tied = config.tie_embeddings and copy in weights
            # A copy that differs stays, and so is refused.
            if tied and weights.setdefault(original, weights[copy]).equal(weights[copy]):
                del weights[copy]
        # Loading should not disturb a seeded experiment.
        with torch.random.fork_rng(devices=[]), _NoRandomWeights():
            model = build(make, config, eps)
        layers = max(config.encoder_layers, config.decoder_layers)
        with explained(self.source, advice=False):
            load_weights(model, weights, self.table.places(layers))
        return model.eval()


class _NoRandomWeights(TorchFunctionMode):
    """Skips the slow drawing of first weights, all of which the published ones will replace."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        draws = func in (nn.init.normal_, nn.init.uniform_, nn.init.kaiming_uniform_)
        if draws and isinstance(kwargs.get("tensor"), nn.Parameter):
            return kwargs["tensor"]
        return func(*args, **kwargs)
