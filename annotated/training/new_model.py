"""How a run gets a model of its own: the sizes, and the first weights."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from torch import nn

from annotated.config import Config
from annotated.probing.weights import load_weights, weights_of
from annotated.rewire import build
from annotated.storage.folder import Make, check_memory, fewest_parameters
from annotated.training.checkpoint import Checkpoint
from annotated.training.recipe import PAIRS_RECIPE, Recipe
from annotated.training.run import Job, overlay

GENTLE_RATE = 0.0003  # for a model that is trained already
BYTES = 16  # for each parameter: itself, its gradient, and an optimiser's two running means


@dataclass(kw_only=True)
class NewModelJob(Job):
    """A job that makes its model from a config. The weights may come from `start_from`."""

    config: Any = None  # a Config, or a dictionary of changes to the usual one
    model: Make | None = None
    start: Any = None  # the model that `start_from` names, which only rank 0 opens

    bundle_class: ClassVar[Any]
    usual_config: ClassVar[Config]

    def begin(self) -> None:
        """Put a new run's tokenizer into `files`, and what else it must keep into `settings`."""
        raise NotImplementedError

    def usual_recipe(self) -> Recipe:
        """Give the recipe for a caller who gives none."""
        return PAIRS_RECIPE

    def plan(self, earlier: Checkpoint) -> None:
        if earlier.settings.get("own_model") and not self.model:
            raise ValueError(
                f"the run in {self.out} trains your own model: resume it with model=make"
            )
        config = self.usual_config
        if self.start_from:
            self.start = self.bundle_class.load(self.start_from, device="cpu", model=self.model)
            config = self.start.config
        if earlier.settings:
            sizes, _ = self.bundle_class.architectures[earlier.settings.get("language_model")]
            config = earlier.settings_of(sizes)
        self.config = overlay(config, self.config)
        recipe = self.usual_recipe()
        if self.start:
            _check_same_sizes(self.config, self.start.config)
            recipe = replace(recipe, rate=GENTLE_RATE)
        self.choose_recipe(earlier, recipe)
        self.settings = earlier.settings
        self.files = earlier.files()
        if not earlier.settings:
            self.begin()
        self.settings |= {**asdict(self.config), "own_model": self.model is not None}

    def new_model(self, config: Config) -> nn.Module:
        """Make the model with its first weights, unless so many parameters cannot fit."""
        needed = BYTES * fewest_parameters(config, self.bundle_class.stacks)
        check_memory(needed, "training this model", "lower d_model, d_ff or the number of layers")
        _, ours = self.bundle_class.architectures[self.settings.get("language_model")]
        model = build(self.model or ours, config)
        # At a scale of 0, each sublayer begins by passing its input on. Its last matrix is found by
        # its name, so that a reader's class starts as ours does.
        for name, module in model.named_modules():
            if name.endswith((".w_o", ".w_2")) and isinstance(module, nn.Linear):
                for parameter in module.parameters():
                    parameter.data.mul_(self.recipe.sublayer_scale)
        if self.start:
            load_weights(model, weights_of(self.start.model))
        return model


def _check_same_sizes(config: Config, start: Config) -> None:
    other = {name for name, _ in asdict(config).items() ^ asdict(start).items()}
    if other := other - {"vocab_size", "dropout", "attention_dropout"}:
        raise ValueError(
            f"this model and the one to start from differ in {', '.join(sorted(other))}: "
            "only dropout may"
        )
