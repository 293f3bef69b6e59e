"""Every choice that shapes a training run. Free of torch, so that `--help` can list them."""

# ruff: noqa: RUF009  (`_option` gives a field, as `field` does)
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

from annotated.field_types import (
    Amount,
    Count,
    Fraction,
    Positive,
    Seed,
    Share,
    Switch,
    check_fields,
)


def _option(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Recipe:
    """How to train. The run ends after `steps` updates or, with none given, after `minutes`."""

    steps: Count | None = _option(None, "stop after this many updates")
    minutes: Positive | None = _option(5.0, "stop after this long")
    seed: Seed = _option(0, "seed for the first weights, the batches and dropout")
    sublayer_scale: Amount = _option(0.0, "factor on each sublayer's last matrix at the start")
    batch_tokens: Count = _option(1500, "most tokens on each side of a batch, padding included")
    accumulate: Count = _option(1, "batches for each update")
    optimizer: Literal["muon", "adam"] = _option("muon", "Muon on the layers' matrices, or Adam")
    momentum: Fraction = _option(0.9, "the share of its running mean that Muon keeps at each step")
    schedule: Literal["linear", "cosine", "noam"] = _option("linear", "learning rate decay")
    rate: Positive | None = _option(
        None, "the peak learning rate (default: 0.008, and lower for a model that is trained)"
    )
    floor: Amount = _option(0.0, "the last learning rate of linear and cosine decay")
    warmup: Count = _option(100, "updates over which the learning rate rises to its peak")
    weight_decay: Amount = _option(0.05, "decay of every matrix, times the learning rate")
    clip: Amount = _option(1.0, "the largest norm of the gradient; 0 for no clipping")
    smoothing: Share = _option(0.1, "label smoothing")
    careless: Share = _option(0.1, "share of sources lower-cased, and share with no full stop")
    both_ways: Switch = _option(False, "also train on every pair reversed")
    validate_every: Count = _option(250, "updates between validations, each with a checkpoint")
    average: Count = _option(5, "checkpoints whose mean is kept, if it validates better")

    usual_rate: ClassVar = 0.008  # for a recipe that names none, and a model that is not trained

    def __post_init__(self) -> None:
        check_fields(self)
        if self.steps is None and self.minutes is None:
            raise ValueError("give steps or minutes, or the run would never end")
        if self.rate and not self.floor <= self.rate <= 1000:
            raise ValueError(f"rate must be from the floor ({self.floor}) to 1000, not {self.rate}")

    def with_rate(self, usual: float | None = None) -> Self:
        """Give this recipe with a learning rate: its own, or else the usual one."""
        lowest = min(self.floor, self.usual_rate)  # a floor may raise a gentler rate, but no other
        return replace(self, rate=self.rate or max(usual or self.usual_rate, lowest))


class ChatRecipe(Recipe):
    """A recipe whose usual learning rate is LoRA's."""

    usual_rate: ClassVar = 0.002


#: For sentence pairs: the recipe of `train_translator`, unless you give it a whole `Recipe`.
PAIRS_RECIPE = Recipe(weight_decay=0.2)
#: For running text, which has no use for the three options that are left at 0.
TEXT_RECIPE = Recipe(batch_tokens=2048, warmup=50, weight_decay=0.4, smoothing=0, careless=0)
#: For tuning on conversations.
CHAT_RECIPE = ChatRecipe(
    batch_tokens=128,
    optimizer="adam",
    warmup=10,
    weight_decay=0,
    smoothing=0,
    careless=0,
    validate_every=100,
    average=1,
)
PAIRS_ONLY = "smoothing", "careless", "both_ways"
