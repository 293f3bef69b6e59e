"""Chapter 16's exercises."""

import torch
from torch import Tensor, randn

from annotated.attention import attention
from annotated.exercises.checking import Case, Exercise
from annotated.masks import causal_mask
from annotated.positions import Rotary, rotate


def _fold(scale: Tensor, weight: Tensor) -> Tensor:
    return weight * scale


def _side_by_side(x: Tensor) -> Tensor:
    return torch.stack(x.chunk(2, dim=-1), dim=-1).flatten(-2)


def _parameters(d_model: int, heads: int, key_heads: int, d_ff: int) -> float:
    attention = 2 * d_model * d_model + 2 * d_model * key_heads * (d_model // heads)
    return float(attention + 3 * d_model * d_ff + 2 * d_model)  # an answer may divide with /


def _rms(x: Tensor) -> Tensor:
    return torch.rms_norm(x, x.shape[-1:], eps=1e-6)


def _normed(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *scales: Tensor) -> tuple:
    return Rotary()(scales[0] * _rms(q), scales[1] * _rms(k), v, mask)


def _heads(batch: int, heads: int, tokens: int, d_k: int) -> Case:
    query, key, value = 3 * randn(3, batch, heads, tokens, d_k)
    return query, key, value, causal_mask(tokens), 0.5 + torch.rand(d_k), 0.5 + torch.rand(d_k)


EXERCISES = {
    "layer parameters": Exercise(
        lambda: [(8, 2, 1, 16), (128, 4, 2, 320), (576, 9, 3, 1536), (12, 3, 3, 5), (64, 8, 1, 7)],
        _parameters,
        {
            "the matrices of keys and values are smaller: they have `key_heads` heads": (
                lambda *c: _parameters(c[0], c[1], c[1], c[3])
            ),
            "SwiGLU has three matrices": lambda *c: _parameters(*c) - c[0] * c[3],
            "you left out the norms: each has a learned scale": lambda *c: (
                _parameters(*c) - 2 * c[0]
            ),
            "a layer has two norms": lambda *c: _parameters(*c) - c[0],
            "RMSNorm has a scale, but no bias": lambda *c: _parameters(*c) + 2 * c[0],
            "you left out the matrix that follows the heads, w_o": lambda *c: (
                _parameters(*c) - c[0] ** 2
            ),
        },
    ),
    "rope pairs": Exercise(
        lambda: [randn(*shape) for shape in [(6,), (8,), (3, 4), (2, 3, 5, 6), (2,), (4, 64)]],
        _side_by_side,
        {
            "that is the opposite direction, from neighbours to halves": lambda x: torch.cat(
                [x[..., 0::2], x[..., 1::2]], dim=-1
            ),
            "nothing has moved: stack the halves on a new last axis, and then flatten": (
                lambda x: x
            ),
            "each pair is swapped: the number from the first half comes first": lambda x: (
                _side_by_side(x.roll(x.size(-1) // 2, dims=-1))
            ),
        },
    ),
    "fold the scale": Exercise(
        lambda: [
            *[(randn(d), randn(d, d)) for d in (2, 3, 5)],
            (randn(4), randn(1, 4)),
            (randn(3), randn(7, 3)),
            (randn(6), randn(2, 6)),
        ],
        _fold,
        {
            "the matrix must take over the scale, so multiply and do not divide": (
                lambda scale, weight: weight / scale
            ),
            "the result must keep the shape of `weight`, (outputs, inputs)": (
                lambda scale, weight: _fold(scale, weight).T
            ),
            "that scales the rows, which are the outputs: the scale belongs to the inputs": (
                lambda scale, weight: scale.diag() @ weight
            ),
            "that sums over the inputs: multiply entry by entry": lambda s, weight: weight @ s,
        },
        given=lambda scale, weight: scale[:, None] * weight,
        symptom="the new matrix does not give what the scale and the old matrix gave",
    ),
    "normed attention": Exercise(
        lambda: [_heads(1, 1, 3, 4), _heads(2, 3, 5, 8), _heads(1, 2, 7, 6)],
        _normed,
        {
            "the norms come before RoPE, which turns the scaled vectors": (
                lambda q, k, v, m, a, b: attention(a * _rms(rotate(q)), b * _rms(rotate(k)), v, m)
            ),
            "the norms are right, but RoPE is missing: call Rotary()": (
                lambda q, k, v, m, a, b: attention(a * _rms(q), b * _rms(k), v, m)
            ),
            "divide by the root of the mean square, not of the sum of squares": (
                lambda q, k, v, m, a, b: _normed(q, k, v, m, a / len(a) ** 0.5, b / len(b) ** 0.5)
            ),
            "a scale multiplies the normalised vector, so it comes second": (
                lambda q, k, v, m, a, b: Rotary()(_rms(a * q), _rms(b * k), v, m)
            ),
            "the two scales are not used": (
                lambda q, k, v, m, a, b: Rotary()(_rms(q), _rms(k), v, m)
            ),
            "leave the values as they are": (
                lambda q, k, v, m, a, b: _normed(q, k, _rms(v), m, a, b)
            ),
            "pass the mask on": lambda q, k, v, m, a, b: _normed(q, k, v, None, a, b),
        },
        tolerance=1e-3,  # so that any usual epsilon passes
    ),
}
