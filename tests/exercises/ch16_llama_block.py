"""Model-written answers to the exercises of chapter 16."""

import math

import torch

from annotated.attention import attention
from annotated.families import NormedHeads
from annotated.modern import LlamaConfig, RMSNorm
from annotated.positions import Rotary, rotate
from tests.exercises.answers import right, wrong


@right("layer parameters")
def by_parts(d_model, heads, key_heads, d_ff):
    d_k = d_model // heads
    attention = 2 * d_model * heads * d_k + 2 * d_model * key_heads * d_k
    return attention + 3 * d_model * d_ff + 2 * d_model


@right("layer parameters")
def factored_as_a_float(d_model, heads, key_heads, d_ff):
    return d_model * (2 * d_model * (1 + key_heads / heads) + 3 * d_ff + 2)


@right("layer parameters")
def from_the_shapes(d_model, heads, key_heads, d_ff):
    d_keys = d_model // heads * key_heads
    shapes = [(d_model, d_model), (d_keys, d_model), (d_model,)] * 2 + [(d_ff, d_model)] * 3
    return sum(math.prod(shape) for shape in shapes)


@right("layer parameters")
def sums_a_tensor(d_model, heads, key_heads, d_ff):
    d_keys = key_heads * d_model // heads
    rows = torch.tensor([d_model, d_keys, d_keys, d_model, d_ff, d_ff, d_ff, 1, 1])
    return (rows * d_model).sum()


@wrong("layer parameters")
def forgets_the_norms(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, d_ff) - 2 * d_model


@wrong("layer parameters")
def one_norm(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, d_ff) - d_model


@wrong("layer parameters")
def norms_with_biases(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, d_ff) + 2 * d_model


@wrong("layer parameters")
def forgets_the_gate(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, d_ff) - d_model * d_ff


@wrong("layer parameters")
def forgets_w_o(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, d_ff) - d_model**2


@wrong("layer parameters")
def keys_not_grouped(d_model, heads, key_heads, d_ff):
    return 4 * d_model**2 + 3 * d_model * d_ff + 2 * d_model


@wrong("layer parameters")
def values_not_grouped(d_model, heads, key_heads, d_ff):
    attention = 3 * d_model**2 + d_model * key_heads * (d_model // heads)
    return attention + 3 * d_model * d_ff + 2 * d_model


@wrong("layer parameters")
def key_heads_as_the_group_size(d_model, heads, key_heads, d_ff):
    attention = 2 * d_model**2 + 2 * d_model * (d_model // key_heads)
    return attention + 3 * d_model * d_ff + 2 * d_model


@wrong("layer parameters")
def ratio_rounds_down(d_model, heads, key_heads, d_ff):
    attention = 2 * d_model**2 * (1 + key_heads // heads)
    return attention + 3 * d_model * d_ff + 2 * d_model


@wrong("layer parameters")
def linear_biases(d_model, heads, key_heads, d_ff):
    biases = 3 * d_model + 2 * key_heads * (d_model // heads) + 2 * d_ff
    return by_parts(d_model, heads, key_heads, d_ff) + biases


@wrong("layer parameters")
def assumes_the_usual_d_ff(d_model, heads, key_heads, d_ff):
    return by_parts(d_model, heads, key_heads, 4 * d_model)


@right("rope pairs")
def stacks_the_halves(x):
    return torch.stack(x.chunk(2, dim=-1), dim=-1).flatten(-2)


@right("rope pairs")
def by_transposing(x):
    return x.reshape(*x.shape[:-1], 2, -1).transpose(-1, -2).reshape(x.shape)


@right("rope pairs")
def by_an_index_list(x):
    half = x.size(-1) // 2
    order = []
    for i in range(half):
        order += [i, half + i]
    return x[..., order]


@right("rope pairs")
def fills_even_and_odd(x):
    half = x.shape[-1] // 2
    out = torch.empty_like(x)
    out[..., 0::2] = x[..., :half]
    out[..., 1::2] = x[..., half:]
    return out


@right("rope pairs")
def fills_new_zeros(x):
    half = x.shape[-1] // 2
    out = torch.zeros(x.shape)
    for i in range(half):
        out[..., 2 * i] = x[..., i]
        out[..., 2 * i + 1] = x[..., half + i]
    return out


@wrong("rope pairs")
def from_ours_to_theirs(x):
    return torch.cat([x[..., 0::2], x[..., 1::2]], dim=-1)


@wrong("rope pairs")
def stacks_on_the_wrong_axis(x):
    return torch.stack(x.chunk(2, dim=-1), dim=-2).flatten(-2)


@wrong("rope pairs")
def second_half_first(x):
    first, second = x.chunk(2, dim=-1)
    return torch.stack([second, first], dim=-1).flatten(-2)


@wrong("rope pairs")
def leaves_the_pairs_axis(x):
    return torch.stack(x.chunk(2, dim=-1), dim=-1)


@wrong("rope pairs")
def flattens_everything(x):
    return torch.stack(x.chunk(2, dim=-1), dim=-1).flatten()


@wrong("rope pairs")
def vectors_only(x):
    return torch.stack(x.chunk(2), dim=-1).reshape(x.shape)


@wrong("rope pairs")
def matrices_only(x):
    return torch.stack(x.chunk(2, dim=1), dim=2).flatten(1)


@wrong("rope pairs")
def needs_an_axis_before(x):
    return x.unflatten(-1, (2, -1)).mT.flatten(1).reshape(len(x), *x.shape[1:-1], -1)


@wrong("rope pairs")
def six_dimensions_only(x):
    return x[..., [0, 3, 1, 4, 2, 5]]


@wrong("rope pairs")
def view_after_transposing(x):
    return x.unflatten(-1, (2, -1)).transpose(-1, -2).view(x.shape)


@wrong("rope pairs")
def overwrites_its_input(x):
    first, second = x.chunk(2, dim=-1)
    for i in range(x.size(-1) // 2):
        x[..., 2 * i] = first[..., i]
        x[..., 2 * i + 1] = second[..., i]
    return x


@right("fold the scale")
def by_broadcasting(scale, weight):
    return weight * scale


@right("fold the scale")
def by_a_diagonal_matrix(scale, weight):
    return weight @ torch.diag(scale)


@right("fold the scale")
def scales_each_column(scale, weight):
    new_weight = weight.clone()
    for column, factor in enumerate(scale.tolist()):
        new_weight[:, column] *= factor
    return new_weight


@right("fold the scale")
def turns_there_and_back(scale, weight):
    return (scale[:, None] * weight.T).T


@right("fold the scale")
def by_einsum(scale, weight):
    return torch.einsum("i,oi->oi", scale, weight)


@wrong("fold the scale")
def diagonal_on_the_left(scale, weight):
    return torch.diag(scale) @ weight


@wrong("fold the scale")
def forgets_to_turn_back(scale, weight):
    return scale[:, None] * weight.T


@wrong("fold the scale")
def turns_the_result(scale, weight):
    return (scale[:, None] * weight).T


@wrong("fold the scale")
def divides(scale, weight):
    return weight / scale


@wrong("fold the scale")
def matrix_times_vector(scale, weight):
    return weight @ scale


@wrong("fold the scale")
def ignores_the_scale(scale, weight):
    return weight


@wrong("fold the scale")
def mean_of_the_scale(scale, weight):
    return weight * scale.mean()


@wrong("fold the scale")
def square_matrices_only(scale, weight):
    new_weight = weight.clone()
    for column in range(len(weight)):
        new_weight[:, column] *= scale[column]
    return new_weight


@wrong("fold the scale")
def chooses_the_axis_by_size(scale, weight):
    return scale[:, None] * weight if len(weight) == len(scale) else scale * weight


@right("fold the scale")
def fills_a_diagonal_of_zeros(scale, weight):
    diagonal = torch.zeros(len(scale), len(scale))
    for index, value in enumerate(scale):
        diagonal[index, index] = value
    return weight @ diagonal


def rms(x, eps=1e-6):
    return x / (x.square().mean(dim=-1, keepdim=True) + eps).sqrt()


@right("normed attention")
def norms_and_rotates(query, key, value, mask, query_scale, key_scale):
    return Rotary()(query_scale * rms(query), key_scale * rms(key), value, mask)


@right("normed attention")
def by_the_chapters_norm(query, key, value, mask, query_scale, key_scale):
    norm = RMSNorm(query.size(-1))
    return Rotary()(norm(query) * query_scale, norm(key) * key_scale, value, mask)


@right("normed attention")
def by_pytorchs_norm(query, key, value, mask, query_scale, key_scale):
    query = torch.nn.functional.rms_norm(query, query_scale.shape, query_scale)
    key = torch.nn.functional.rms_norm(key, key_scale.shape, key_scale)
    return attention(rotate(query), rotate(key), value, mask)


@right("normed attention")
def by_the_packages_part(query, key, value, mask, query_scale, key_scale):
    part = NormedHeads(Rotary(), LlamaConfig(1, d_k=query.size(-1)))
    part.load_state_dict({"query_norm.weight": query_scale, "key_norm.weight": key_scale})
    return part(query, key, value, mask)


@right("normed attention")
def by_the_vectors_lengths(query, key, value, mask, query_scale, key_scale):
    root = query.size(-1) ** 0.5
    query, key = (root * x / x.norm(dim=-1, keepdim=True) for x in (query, key))
    return Rotary()(query * query_scale, key * key_scale, value, mask)


@wrong("normed attention")
def norms_after_rope(query, key, value, mask, query_scale, key_scale):
    return attention(query_scale * rms(rotate(query)), key_scale * rms(rotate(key)), value, mask)


@wrong("normed attention")
def no_rope(query, key, value, mask, query_scale, key_scale):
    return attention(query_scale * rms(query), key_scale * rms(key), value, mask)


@wrong("normed attention")
def unit_length(query, key, value, mask, query_scale, key_scale):
    query, key = (torch.nn.functional.normalize(x, dim=-1) for x in (query, key))
    return Rotary()(query_scale * query, key_scale * key, value, mask)


@wrong("normed attention")
def scales_first(query, key, value, mask, query_scale, key_scale):
    return Rotary()(rms(query_scale * query), rms(key_scale * key), value, mask)


@wrong("normed attention")
def no_scales(query, key, value, mask, query_scale, key_scale):
    return Rotary()(rms(query), rms(key), value, mask)


@wrong("normed attention")
def norms_the_values(query, key, value, mask, query_scale, key_scale):
    return norms_and_rotates(query, key, rms(value), mask, query_scale, key_scale)


@wrong("normed attention")
def drops_the_mask(query, key, value, mask, query_scale, key_scale):
    return norms_and_rotates(query, key, value, None, query_scale, key_scale)


@wrong("normed attention")
def gives_only_the_output(query, key, value, mask, query_scale, key_scale):
    return norms_and_rotates(query, key, value, mask, query_scale, key_scale)[0]


@wrong("normed attention")
def one_mean_for_all(query, key, value, mask, query_scale, key_scale):
    query, key = (x / x.square().mean().sqrt() for x in (query, key))
    return Rotary()(query_scale * query, key_scale * key, value, mask)
