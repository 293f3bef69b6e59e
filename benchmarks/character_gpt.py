"""nanoGPT's recipe for a CPU, on plain PyTorch, from the settings in its README and its config."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from annotated.schedules import warmup_cosine

LAYERS, HEADS, D_MODEL, CONTEXT, ROWS = 4, 4, 128, 64, 12
STEPS, WARMUP, PEAK, FLOOR = 2000, 100, 1e-3, 1e-4


def _linear(inputs: int, outputs: int, std: float = 0.02) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(linear.weight, std=std)
    return linear


class Layer(nn.Module):
    """GPT-2's layer, with no biases and no dropout."""

    def __init__(self) -> None:
        super().__init__()
        small = 0.02 / math.sqrt(2 * LAYERS)  # for what writes into the residual stream
        self.norm_1 = nn.LayerNorm(D_MODEL, bias=False)
        self.w_qkv = _linear(D_MODEL, 3 * D_MODEL)
        self.w_o = _linear(D_MODEL, D_MODEL, small)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(D_MODEL, bias=False),
            _linear(D_MODEL, 4 * D_MODEL),
            nn.GELU(),
            _linear(4 * D_MODEL, D_MODEL, small),
        )

    def forward(self, x: Tensor) -> Tensor:
        heads = self.w_qkv(self.norm_1(x)).unflatten(-1, (3 * HEADS, -1)).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.w_o(mixed.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class CharacterGPT(nn.Module):
    """Predicts the next of a text's characters."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.ids = {character: index for index, character in enumerate(sorted(set(text)))}
        self.table = nn.Parameter(0.02 * torch.randn(len(self.ids), D_MODEL))
        self.positions = nn.Parameter(0.02 * torch.randn(CONTEXT, D_MODEL))
        layers = (Layer() for _ in range(LAYERS))
        self.stack = nn.Sequential(*layers, nn.LayerNorm(D_MODEL, bias=False))

    def windows(self, text: str, stride: int) -> Tensor:
        """Give rows of `CONTEXT` + 1 characters."""
        return torch.tensor([self.ids[each] for each in text]).unfold(0, CONTEXT + 1, stride)

    def forward(self, windows: Tensor) -> Tensor:
        """Give the mean loss, in nats per character."""
        states = self.stack(functional.embedding(windows[:, :-1], self.table) + self.positions)
        logits = states.flatten(0, 1) @ self.table.T
        return functional.cross_entropy(logits, windows[:, 1:].flatten())


def train(text: str) -> CharacterGPT:
    """Run the recipe, without its evaluations and checkpoints."""
    torch.manual_seed(1337)
    model = CharacterGPT(text)
    windows = model.windows(text, stride=1)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for step in range(1, STEPS + 1):
        for group in optimizer.param_groups:
            group["lr"] = warmup_cosine(step, PEAK, WARMUP, STEPS, FLOOR)
        optimizer.zero_grad()
        model(windows[torch.randint(len(windows), (ROWS,))]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model
