"""What Llama 3, Mistral, Qwen2 and Qwen3 change in Llama's block. Each change is one part."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from annotated.attention import Attend
from annotated.field_types import Count, Positive, Switch
from annotated.modern import LlamaConfig, RMSNorm
from annotated.rewire import attention_blocks, set_part


@dataclass(frozen=True)
class FamilyConfig(LlamaConfig):
    """A Llama with some of these changes, which `Llama(config)` lacks until `add_parts` is called.

    Loading and training call it for you.
    """

    slowdown: Positive = 1.0  # Llama 3: of RoPE's slow pairs
    first_length: Count = 8192  # the context that it was first trained with
    few_turns: Positive = 1.0  # a pair that turns at most so often in that context is slow
    many_turns: Positive = 4.0  # and one that turns at least so often is fast
    window: Count | None = None  # Mistral: the latest tokens, to which a query attends
    biases: Switch = False  # Qwen2: on the queries, keys and values
    head_norms: Switch = False  # Qwen3: of each head's queries and keys

    def add_parts(self, model: nn.Module) -> None:
        """Make the changes in each attention block of a Llama."""
        wrappers = {
            SlowedRotary: self.slowdown != 1,
            SlidingWindow: self.window,
            NormedHeads: self.head_norms,
        }
        for _, block in attention_blocks(model):
            for wrapper in filter(wrappers.get, wrappers):
                set_part(block, "attend", wrapper(block.attend, self))
            for linear in (block.w_q, block.w_k, block.w_v) if self.biases else ():
                linear.bias = nn.Parameter(torch.zeros(linear.out_features))


def frequencies(config: LlamaConfig, slowed: bool = True) -> Tensor:
    """Give the angle by which RoPE turns each pair for each position: (pairs,)."""
    d_k = config.head_dimension
    usual = config.rope_base ** (-torch.arange(0, d_k, 2).float() / d_k)
    if not (slowed and isinstance(config, FamilyConfig)):
        return usual
    turns = config.first_length * usual / math.tau
    fast = (turns - config.few_turns) / (config.many_turns - config.few_turns)
    return torch.lerp(usual / config.slowdown, usual, fast.clamp(0, 1))


class Part(nn.Module):
    """Is called like `attention`. It changes an argument, and calls `attend`."""

    def __init__(self, attend: Attend, config: Any) -> None:
        super().__init__()
        self.attend, self.config = attend, config


class SlowedRotary(Part):
    """Turns the slow pairs backwards, so that the RoPE in `attend` takes them only part of the way.

    They then reach over a longer text, and the fast pairs still tell neighbours apart.
    """

    def forward(self, query: Tensor, key: Tensor, *rest: Any) -> tuple:
        back = frequencies(self.config) - frequencies(self.config, slowed=False)
        turns = (1j * torch.arange(key.size(-2))[:, None] * back).exp().to(key.device)

        def turn(x: Tensor) -> Tensor:  # as complex numbers; the queries are the last tokens
            pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
            return torch.view_as_real(pairs * turns[-x.size(-2) :]).flatten(-2).to(x)

        return self.attend(turn(query), turn(key), *rest)


class SlidingWindow(Part):
    """Attention in which a query sees only the latest `window` tokens, itself among them."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Any = None) -> tuple:
        position = torch.arange(key.size(-2), device=key.device)
        near = position[-query.size(-2) :, None] - position < self.config.window  # (queries, keys)
        return self.attend(query, key, value, near if mask is None else mask & near)


class NormedHeads(Part):
    """Attention on normalised queries and keys, so that no score can grow with their size."""

    def __init__(self, attend: Attend, config: LlamaConfig) -> None:
        super().__init__(attend, config)
        self.query_norm = RMSNorm(config.head_dimension, config.eps)  # all the heads share it
        self.key_norm = RMSNorm(config.head_dimension, config.eps)

    def forward(self, query: Tensor, key: Tensor, *rest: Any) -> tuple:
        return self.attend(self.query_norm(query), self.key_norm(key), *rest)
