"""Take a model's weights out, and put weights in, by their names."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


class Stored(NamedTuple):
    """Where, and in what form, another program keeps one of our modules or parameters."""

    name: str
    transposed: bool = False  # kept as (inputs, outputs), where nn.Linear has (outputs, inputs)
    third: int | None = None  # kept side by side with two others, in this place


def weights_of(model: nn.Module) -> Weights:
    """Copy parameters and buffers to the CPU. A tied matrix appears once, under its first name."""
    kept, tensors = model.state_dict(), dict([*model.named_parameters(), *model.named_buffers()])
    return {
        name: value.detach().to("cpu", copy=True).contiguous()
        for name, value in tensors.items()
        if name in kept
    }


@torch.no_grad()
def load_weights(
    model: nn.Module, weights: Mapping[str, Tensor], names: Mapping[str, Stored] | None = None
) -> None:
    """Copy weights into the model, or say which do not match. `names` has those that differ."""
    tensors: Weights = dict(model.named_parameters())
    tensors |= {name: buffer for name, buffer in model.named_buffers() if name in weights}
    places = {name: place_of(name, names or {}) for name in tensors}
    wanted = {place.name for place in places.values()}
    faults = [_few("no weights for", wanted - weights.keys())]
    faults += [_few("no parameter named", weights.keys() - wanted)]
    if any(faults):
        raise ValueError("; ".join(filter(None, faults)))
    for name, (theirs, transposed, third) in places.items():
        value = weights[theirs].t() if transposed else weights[theirs]
        value = value if third is None else value.tensor_split(3)[third]
        if value.shape != tensors[name].shape:
            raise ValueError(
                f"{theirs} has shape {tuple(weights[theirs].shape)} in the weights, which does not "
                f"fit the model's {name}, of shape {tuple(tensors[name].shape)}"
            )
        if value.is_floating_point() != tensors[name].is_floating_point():
            raise ValueError(f"the weights hold {theirs} as {value.dtype}")
        tensors[name].copy_(value)


def place_of(name: str, names: Mapping[str, Stored]) -> Stored:
    """Say where another program keeps this parameter of ours."""
    module, _, kind = name.rpartition(".")
    if module in names:
        return names[module]._replace(name=f"{names[module].name}.{kind}")
    return names.get(name, Stored(name))


def _few(fault: str, names: set[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"{fault} {', '.join(sorted(names)[:3])}{more}" if names else ""
