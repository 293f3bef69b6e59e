"""Put a reader's own functions and classes into a trained model, and tell whether it has any."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from annotated.attention import Attend, attention
from annotated.config import Config
from annotated.masks import check_mask
from annotated.model import Decoder, Encoder, Transformer, choose_attention
from annotated.modern import LlamaConfig, SharedKeys
from annotated.positions import Rotary
from annotated.probing.heads import blocks_by_kind
from annotated.probing.weights import load_weights, weights_of
from annotated.rewire import Module, attention_blocks, set_part, twin


def with_parts(
    model: Module,
    *,
    attention: Attend | None = None,
    causal_mask: Callable[[int], Tensor] | None = None,
    multi_head: Callable[[int, int], nn.Module] | None = None,
    positions: Callable[[int, int], Tensor] | None = None,
    encoder_layer: Callable[[Config], nn.Module] | None = None,
    decoder_layer: Callable[[Config], nn.Module] | None = None,
) -> Module:
    """Give a model with the same weights and these parts, in evaluation mode."""
    if not isinstance(config := getattr(model, "config", None), Config):
        raise ValueError(f"{type(model).__name__} must keep its Config in self.config")
    # Dropout on the weights would redo the reader's average.
    model, config = twin(model), replace(config, attention_dropout=0.0)
    with torch.random.fork_rng(devices=[]):  # new modules draw weights, which are overwritten
        for kind, layer in ((Encoder, encoder_layer), (Decoder, decoder_layer)):
            if layer:
                for stack in _holders(model, "layers", kind):
                    stack.layers = nn.ModuleList(_adopt(layer(config), old) for old in stack.layers)
        if multi_head:
            for name, block in attention_blocks(model):
                model.set_submodule(name, _adopt(multi_head(config.d_model, config.heads), block))
    if attention:
        if config.positions == "bias":
            raise ValueError("a model with ALiBi has an attention function of its own")
        _attend_with(model, config, _checked(attention))
    elif config.positions in ("bias", "rotary") and (multi_head or encoder_layer or decoder_layer):
        _attend_with(model, config)
    tables = {
        "causal_mask": causal_mask and checked_causal_mask(causal_mask),
        "positions": positions,
    }
    for name, part in tables.items():
        for holder in _holders(model, name) if part else ():
            set_part(holder, name, part)
    return model.eval()


def is_ours(model: nn.Module, kind: Any = Transformer) -> bool:
    """Say whether only its weights set this model apart from a new `kind` of its config."""
    stock = type(model) is kind
    return stock and _plan(model) == _plan_of_ours(kind, model.config)


def checked_causal_mask(causal_mask: Callable[[int], Tensor]) -> Callable[[int], Tensor]:
    """Explain a wrong type or shape before the mask is combined with another."""

    def checked(length: int) -> Tensor:
        mask = causal_mask(length)
        check_mask(mask, (length, length))
        return mask

    return checked


def _attend_with(model: nn.Module, config: Config, base: Attend = attention) -> None:
    blocks_by_kind(model)  # which refuses a block with no place for the function
    choose_attention(model, config, base)
    if isinstance(config, LlamaConfig):
        for _, block in attention_blocks(model):
            set_part(block, "attend", SharedKeys(Rotary(base, config.rope_base)))


def _holders(model: nn.Module, name: str, kind: type = nn.Module) -> list[Any]:
    if found := [m for m in model.modules() if isinstance(m, kind) and hasattr(m, name)]:
        return found
    raise ValueError(f"{type(model).__name__} has no {kind.__name__} with {name} to replace")


def _adopt(new: nn.Module, old: nn.Module) -> nn.Module:
    try:
        load_weights(new, weights_of(old))
    except ValueError as error:
        raise ValueError(f"{type(new).__name__} does not fit the trained model: {error}") from None
    return new.to(next(old.parameters()).device)


def _checked(attend: Attend) -> Attend:
    def checked(
        query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        result = attend(query, key, value, mask)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("an attention function must return two things: (output, weights)")
        if result[0].shape != query.shape:
            raise ValueError(
                f"attention's output has shape {tuple(result[0].shape)}, not {tuple(query.shape)}: "
                "it needs one vector for each query"
            )
        return result

    return checked


def _plan(part: object) -> object:
    """Describe a model's classes, functions, hooks, settings and shapes."""
    if isinstance(part, dict):
        return {name: _plan(value) for name, value in part.items() if name != "training"}
    if isinstance(part, nn.Module | Rotary):
        tying = len([*part.parameters()]) if isinstance(part, Transformer) else None
        return type(part), _plan(vars(part)), tying
    return part.shape if isinstance(part, Tensor) else part


@functools.cache
def _plan_of_ours(kind: Any, config: Config) -> object:
    with torch.random.fork_rng(devices=[]):
        return _plan(kind(config))
