"""Faster equivalents of the code that is taught, and the rule for when they may run.

Tests hold each equal to its readable version.
"""

import math
from types import FunctionType
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from annotated.attention import MultiHeadAttention, attention
from annotated.layers import LayerNorm
from annotated.loss import check_smoothing
from annotated.masks import check_mask
from annotated.model import Generator
from annotated.modern import SharedKeys
from annotated.positions import Rotary, biased_attention
from annotated.rewire import Module, attend_chain, attention_blocks, differences
from annotated.taught import is_taught, source_is_edited

# The classes of PyTorch's from which our models are built.
TORCH_PARTS = {
    nn.Linear,
    nn.Embedding,
    nn.Conv1d,
    nn.Dropout,
    nn.ReLU,
    nn.GELU,
    nn.Identity,
    nn.ModuleList,
    nn.Sequential,
}
CPU = torch.cpu.get_capabilities()
HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def fastest_path(
    model: Any, engine: bool = True
) -> Literal["plain", "uncached", "cached", "engine"]:
    """Decide how far a model may be sped up, and still compute what its reader wrote.

    - "plain": its class, a method or a taught definition is the reader's. Call it whole.
    - "uncached": one of its parts is the reader's. Its own methods may be called one by one.
    - "cached": every part is ours, as with LoRA or an ablated head. A cache is safe.
    - "engine": it is just what its config builds. A loop of our own may stand in for it.

    The last is slow to establish, so a caller that has no `engine` is told "cached" at once.
    """
    if _all_are_changed() or not _is_stock(model):
        return "plain"
    if not _is_stock_throughout(model):
        return "uncached"
    for name, block in attention_blocks(model):
        for attend in attend_chain(block) if name.endswith("cross_attention") else ():
            if attend is biased_attention or type(attend) is Rotary:
                return "uncached"  # a cache does not tell cross-attention where its query stands
    if not engine or not hasattr(model, "causal_mask"):
        return "cached"
    return "cached" if differences(model, type(model), model.config) else "engine"


def _all_are_changed() -> bool:
    return source_is_edited() or bool(nn.modules.module._has_any_global_hook())


def _is_stock(part: Any) -> bool:
    """Say whether a part's own code is the course's, with no hook and no shadowed method."""
    if type(part) not in TORCH_PARTS and not is_taught(type(part)):
        return False
    own = vars(part)
    shadows = (hasattr(type(part), name) for name in own if callable(own[name]))
    return not (any(map(own.get, HOOKS)) or any(shadows))


def _is_stock_throughout(part: Any) -> bool:
    if isinstance(part, FunctionType):
        return is_taught(part)
    if not _is_stock(part):
        return False
    members = vars(part) | getattr(part, "_modules", {})
    return all(map(_is_stock_throughout, filter(callable, members.values())))


def fused_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, None]:
    """Attention in one PyTorch kernel, which never holds the whole table of weights."""
    if mask is not None:
        check_mask(mask, (*query.shape[:-1], key.size(-2)))
    return functional.scaled_dot_product_attention(query, key, value, mask), None


class QuickDropout(nn.Dropout):
    """Dropout that cuts four decisions from each 64-bit draw: a CPU draws slowly."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        draws = torch.empty(math.ceil(input.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        short = draws.view(torch.int16)[: input.numel()].view(input.shape)
        keep = short >= int(self.p * 2**16) - 2**15
        return input * keep.to(input.dtype).div_(1 - self.p)


class FusedNorm(LayerNorm):
    """Layer norm in one PyTorch kernel."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)


class InPlaceGenerator(Generator):
    """In a search, write the log-probabilities over the logits: so much new memory is slow."""

    def forward(self, x: Tensor) -> Tensor:
        logits = self.project(x)
        return torch.log_softmax(logits, -1, out=logits if logits.is_inference() else None)


class WideLinear(nn.Linear):
    """A linear layer as a convolution: on AMD's CPUs, that uses AVX-512 and a product does not."""

    def forward(self, input: Tensor) -> Tensor:
        # A kernel is compiled and kept for each shape, so only a text's even batches get one.
        if input.shape[:-1].numel() % 1024 or not input.is_cpu or input.is_inference():
            return super().forward(input)
        picture = input.reshape(1, 1, -1, self.in_features).movedim(-1, 1)  # (1, inputs, 1, rows)
        output = functional.conv2d(picture, self.weight[..., None, None], self.bias)
        return output.movedim(1, -1).reshape(*input.shape[:-1], -1)


FASTER: dict[type, type] = {
    LayerNorm: FusedNorm,
    nn.Dropout: QuickDropout,
    Generator: InPlaceGenerator,
}
if CPU.get("avx512_f") and "AMD" in CPU.get("cpu_name", ""):
    FASTER[nn.Linear] = WideLinear


def fast_twin(model: Module) -> Module:
    """Give the same model, sharing its parameters, on fused kernels. A reader's parts stay."""
    return model if _all_are_changed() else _with_kernels(model)


def _with_kernels(module: Any) -> Any:
    if not _is_stock(module):
        return module
    children = {name: _with_kernels(child) for name, child in module._modules.items()}
    fast: Any = object.__new__(FASTER.get(type(module), type(module)))
    vars(fast).update(vars(module), _modules=children)
    if isinstance(fast, MultiHeadAttention | SharedKeys):
        if fast.attend is attention:
            fast.attend = fused_attention
        elif type(fast.attend) is Rotary and fast.attend.attend is attention:
            fast.attend = Rotary(fused_attention, fast.attend.base)
    return fast


def chunked_loss(
    states: Tensor,
    weight: Tensor,
    targets: Tensor,
    smoothing: float,
    pad: int,
    chunk: int = 256,
    plain: Tensor | float = 0.0,
) -> Tensor:
    """`smoothed_loss` of the output projection, without ever holding all the logits.

    If `plain` is a tensor, the loss without smoothing is added to it in place.

    The gradient of cross-entropy at the logits is (predicted - target), so each chunk's share of
    both gradients can be taken at once and its logits dropped.
    """
    check_smoothing(len(weight), smoothing)
    real = targets != pad
    states, targets = states[real], targets[real][:, None]  # (tokens, d_model), (tokens, 1)
    share = smoothing / max(len(weight) - 2, 1)
    extra = 1 - smoothing - share  # what the right token gets beyond a wrong one's share
    learning = torch.is_grad_enabled()
    weight_learns = learning and weight.requires_grad
    with torch.no_grad():
        loss = states.new_zeros((), dtype=torch.promote_types(states.dtype, torch.float32))
        states_grad = torch.empty_like(states, dtype=loss.dtype)
        weight_grad: Any = 0
        for start in range(0, len(states), chunk):
            rows = slice(start, start + chunk)
            log_probs = (states[rows] @ weight.T).to(loss).log_softmax(dim=-1)
            right = log_probs.gather(1, targets[rows]).sum()
            plain -= right
            loss -= extra * right
            error = log_probs.exp()  # (chunk, vocab_size)
            if share:  # every token but padding gets it
                loss -= share * (log_probs.sum() - log_probs[:, pad].sum())
                error -= share
                error[:, pad] += share
            if learning:
                error.scatter_add_(1, targets[rows], error.new_full((len(error), 1), -extra))
                states_grad[rows] = error.to(weight) @ weight
            if weight_learns:
                weight_grad += (error.T.to(states) @ states[rows]).to(loss)
    if not learning:
        return loss
    # This sum has the gradients found above. Its own value cancels.
    carrier = (states * states_grad).sum() + ((weight * weight_grad).sum() if weight_learns else 0)
    return loss + (carrier - carrier.detach())
