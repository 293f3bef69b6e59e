"""A Llama's next-token function as one loop, so that its time goes into reading the weights."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.backends.cpu import get_cpu_capability
from torch.nn import functional

from annotated.attention import join_heads
from annotated.cache import CachedStack, PreallocatedCache, choose_next_token
from annotated.decoding import NextToken
from annotated.families import SlidingWindow, frequencies
from annotated.fast import CPU, fastest_path
from annotated.imported import Llama
from annotated.language.int8 import Int8Linear
from annotated.masks import causal_mask

SMALL = 2**18  # numbers in a matrix that is not worth sharing between the cores
FEW_ROWS = 48  # with more, the arithmetic takes longer than the reading
# On Intel's CPUs, PyTorch's library multiplies up to three rows twice as fast as our slices do.
PLAIN_ROWS = 3 if "Intel" in CPU.get("cpu_name", "") else 0
# PyTorch has no public kernel that reads int8 weights on a CPU. Without this one they are slow.
int8_kernel = getattr(torch, "_weight_int8pack_mm", None)
# Built by Microsoft's compiler, or run with no vector instructions, it is slower than float32.
if os.name == "nt" or (CPU["architecture"] == "x86_64" and get_cpu_capability() == "DEFAULT"):
    int8_kernel = None
_restored: WeakKeyDictionary = WeakKeyDictionary()  # for each int8 layer, the same in float32


def quickest_next_token(model: Any) -> NextToken:
    """Give this loop if the model allows it, and otherwise what any model gets."""
    with suppress(ValueError):
        return QuickLlama(model)
    return choose_next_token(model)


class QuickLlama(CachedStack):
    """For a Llama of ours on a CPU, in float32 or int8."""

    def __init__(self, model: Any) -> None:
        stock = isinstance(model, Llama) and fastest_path(model) == "engine"
        if not (stock and model.table.weight.is_cpu and model.table.weight.dtype == torch.float32):
            raise ValueError("this is no unchanged Llama in float32 on a CPU: use CachedStack")
        self.model, self.seen, self.rows = model, 0, 0
        self.layers: list = []
        for layer in model.stack.layers:
            block, inner = layer.self_attention, layer.feed_forward
            groups = [block.w_q, block.w_k, block.w_v], [block.w_o], [inner.w_gate, inner.w_1]
            norms = layer.residual_1.norm, layer.residual_2.norm
            self.layers.append((block, *norms, *map(_product, [*groups, [inner.w_2]])))
        attend: Any = _grouped_attention
        if getattr(model.config, "window", None):
            attend = SlidingWindow(attend, model.config)
        self.caches = [PreallocatedCache(attend) for _ in self.layers]
        self.output = _product([getattr(model, "output", model.table)])

    def predict(self, tokens: Tensor, start: int, parents: Tensor) -> Tensor:
        config, (rows, length) = self.model.config, tokens.shape
        d_k, key_heads = config.head_dimension, config.key_heads or config.heads
        counts = config.heads, key_heads, key_heads
        turns = (1j * torch.arange(start, self.seen)[:, None, None] * frequencies(config)).exp()
        mask = causal_mask(self.seen)[start:] if length > 1 else None
        with torch.inference_mode():
            x = self.model.table(tokens).flatten(0, 1)  # (rows * tokens, d_model)
            for cache, parts in zip(self.caches, self.layers, strict=True):
                block, norm_1, norm_2, w_qkv, w_o, w_gate_1, w_2 = parts
                heads = w_qkv(norm_1(x)).float().contiguous()
                if getattr(config, "biases", False):
                    heads += torch.cat([block.w_q.bias, block.w_k.bias, block.w_v.bias])
                heads = heads.view(rows, length, -1, d_k)
                query, key, value = heads.transpose(1, 2).split(counts, dim=1)  # views of `heads`
                if hasattr(block.attend, "query_norm"):
                    query.copy_(block.attend.query_norm(query))
                    key.copy_(block.attend.key_norm(key))
                # To rotate a pair is to multiply a complex number. A key is rotated only once.
                heads.view(torch.complex64)[:, :, :-key_heads].mul_(turns)
                x += w_o(cache(query, key, value, mask)[0])
                gate, content = w_gate_1(norm_2(x)).chunk(2, dim=1)
                x += w_2(functional.silu(gate).mul_(content))
            logits = self.output(self.model.stack.norm(x[length - 1 :: length]))
        return logits.log_softmax(dim=-1, dtype=torch.float32)


def _grouped_attention(query: Tensor, key: Tensor, value: Tensor, mask: Any) -> tuple[Tensor, None]:
    """Give the heads' outputs side by side: (rows * tokens, heads * d_k)."""
    mixed = functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
    return join_heads(mixed).flatten(0, 1), None


def _product(linears: list[Any]) -> Callable[[Tensor], Tensor]:
    """Give the fastest way to multiply a few rows by these layers' matrices, side by side."""

    def plain(x: Tensor) -> Tensor:
        each = [f(x) if isinstance(f, Int8Linear) else x @ f.weight.T for f in linears]
        return torch.cat(each, dim=1)

    if isinstance(linears[0], Int8Linear):
        if (kernel := int8_kernel) is None or linears[0].codes.size(1) % 32:  # it reads in 32s
            restored = _product([_in_float32(each) for each in linears])
            return lambda x: restored(x.float())
        codes = torch.cat([each.codes for each in linears]) if linears[1:] else linears[0].codes
        scale = torch.cat([each.scale for each in linears]).bfloat16()
        # The kernel is fast only on bfloat16, which rounds each number to about three digits.
        return lambda x: plain(x) if x.size(0) > FEW_ROWS else kernel(x.bfloat16(), codes, scale)

    # For so few rows, some libraries use one core. A batch of slices gives every core a share.
    cores = math.gcd(torch.get_num_threads(), *(len(each.weight) for each in linears))
    slices = [each.weight.unflatten(0, (cores, -1)) for each in linears]

    def sliced(x: Tensor) -> Tensor:
        if not PLAIN_ROWS < x.size(0) <= FEW_ROWS:
            return plain(x)
        # The library's fast kernel wants the strides of plain rows, even if there is only one.
        columns = x.reshape(-1).view(x.shape).T.expand(cores, -1, -1)
        return torch.cat([torch.bmm(each, columns).flatten(0, 1) for each in slices]).T

    return sliced if linears[0].weight.numel() > SMALL else plain


def _in_float32(layer: Int8Linear) -> Any:
    if layer not in _restored:
        _restored[layer] = SimpleNamespace(weight=layer.codes * layer.scale[:, None])
    return _restored[layer]
