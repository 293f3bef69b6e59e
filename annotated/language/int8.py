"""Weights in one byte each, for a model that only writes."""

import torch
from torch import Tensor, nn

from annotated.fast import HOOKS
from annotated.imported import Llama
from annotated.modern import LlamaConfig
from annotated.rewire import twin


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Give whole numbers from -127 to 127, and for each row the scale that restores them."""
    scale = weight.abs().amax(dim=-1).clamp(min=1e-12) / 127  # (outputs,)
    codes = torch.round(weight / scale[:, None])  # (outputs, inputs)
    return codes.to(torch.int8), scale


class Int8Linear(nn.Module):
    """A linear layer with no bias, whose matrix is stored in int8."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        codes, scale = quantise(weight.detach())
        self.codes, self.scale = nn.Buffer(codes), nn.Buffer(scale)

    def forward(self, x: Tensor) -> Tensor:
        return (x @ self.codes.to(x.dtype).T) * self.scale


class Int8Llama(Llama):
    """What `with_int8` gives. The embeddings stay in float32: a token reads one row of them."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        _quantise_layers(self)

    def score(self, x: Tensor) -> Tensor:
        return self.output(x)


def with_int8(model: nn.Module) -> Llama:
    """Give a copy of a Llama in which the layers and the output projection have int8 weights."""
    if type(model) is Int8Llama:
        return model
    if type(model) is not Llama:
        raise ValueError(f"int8 is for our Llama, and this model is a {type(model).__name__}")
    small = twin(model)
    _quantise_layers(small)
    small.__class__ = Int8Llama
    return small.eval()


def _quantise_layers(model: Llama) -> None:
    # A layer with a bias stays in float32. In a new Qwen2, these three are yet to get theirs.
    biased = ("w_q", "w_k", "w_v") * getattr(model.config, "biases", 0)
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear and module.bias is None and not name.endswith(biased):
            small = Int8Linear(module.weight)
            # A reader's hooks, or their own `forward`, still act.
            vars(small).update((k, v) for k, v in vars(module).items() if k in (*HOOKS, "forward"))
            model.set_submodule(name, small)
    table = model.table if model.config.tie_embeddings else model.output
    model.add_module("output", Int8Linear(table.weight))
