"""Every choice that shapes a training run. Free of torch, so that `--help` can list them."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args, get_origin


class Unset(float):
    """A default that can be told from the same number given on purpose."""


def _option(default: object, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Recipe:
    """How to train. The run ends after `steps` updates or, with none given, after `minutes`."""

    steps: int | None = _option(None, "stop after this many updates")
    minutes: float = _option(5.0, "stop after this long")
    seed: int = _option(0, "seed for the first weights, the batches and dropout")
    sublayer_scale: float = _option(0.0, "factor on each sublayer's last matrix at the start")
    batch_tokens: int = _option(1500, "most tokens on each side of a batch, padding included")
    accumulate: int = _option(1, "batches for each update")
    optimizer: Literal["muon", "adam"] = _option("muon", "Muon on the layers' matrices, or Adam")
    momentum: float = _option(0.9, "the share of its running mean that Muon keeps at each step")
    schedule: Literal["linear", "cosine", "noam"] = _option("linear", "learning rate decay")
    rate: float = _option(Unset(0.008), "the peak learning rate; lower with --start-from")
    floor: float = _option(0.0, "the last learning rate of linear and cosine decay")
    warmup: int = _option(100, "updates over which the learning rate rises to its peak")
    weight_decay: float = _option(0.05, "decay of every matrix, times the learning rate")
    clip: float = _option(1.0, "the largest norm of the gradient; 0 for no clipping")
    smoothing: float = _option(0.1, "label smoothing")
    careless: float = _option(0.1, "share of sources lower-cased, and share with no full stop")
    both_ways: bool = _option(False, "also train on every pair reversed")
    validate_every: int = _option(250, "updates between validations, each with a checkpoint")
    average: int = _option(5, "checkpoints whose mean is kept, if it validates better")

    def __post_init__(self) -> None:
        for option in fields(self):
            name, value = option.name, getattr(self, option.name)
            if get_origin(option.type) is Literal:
                if value not in get_args(option.type):
                    raise ValueError(
                        f"{name} must be one of {get_args(option.type)}, not {value!r}"
                    )
            elif value is not None:
                value = value.item() if hasattr(value, "item") else value  # from NumPy
                object.__setattr__(self, name, value)
                if not isinstance(value, float | int if option.type is float else int):
                    kind = "a number" if option.type is float else "a whole number"
                    raise TypeError(f"{name} must be {kind}, not {value!r}")
                if not 0 <= value < math.inf:
                    raise ValueError(f"{name} must be a number of 0 or more, not {value}")
        if self.steps is None and self.minutes is None:
            raise ValueError("give steps or minutes, or the run would never end")
        if self.seed is not None and self.seed >= 2**64:
            raise ValueError(f"seed must be below 2**64, not {self.seed}")
        positive = ("steps", "minutes", "batch_tokens", "accumulate", "rate", "warmup")
        for name in (*positive, "validate_every", "average"):
            if getattr(self, name) == 0:
                raise ValueError(f"{name} must be above 0")
        for name in ("smoothing", "careless"):
            if getattr(self, name) > 1:
                raise ValueError(f"{name} is a share, so it cannot be above 1")
        if self.momentum >= 1:
            raise ValueError("momentum must be below 1, or no gradient would ever get in")
        if not self.floor <= self.rate <= 1000:
            raise ValueError(f"rate must be from the floor ({self.floor}) to 1000, not {self.rate}")


# For running text, which has no use for the three options that are left at 0.
TEXT_RECIPE = Recipe(batch_tokens=2048, warmup=50, weight_decay=0.4, smoothing=0, careless=0)
# For tuning on conversations. The learning rate is LoRA's.
CHAT_RECIPE = replace(TEXT_RECIPE, batch_tokens=128, optimizer="adam", rate=Unset(0.002))
CHAT_RECIPE = replace(CHAT_RECIPE, warmup=10, weight_decay=0, validate_every=100, average=1)
PAIRS_ONLY = "smoothing", "careless", "both_ways"
