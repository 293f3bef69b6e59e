"""Put a reader's own functions and classes into a trained model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from annotated.attention import Attend, attention
from annotated.config import Config
from annotated.masks import check_mask
from annotated.model import Decoder, Encoder, choose_attention
from annotated.modern import LlamaConfig, SharedKeys
from annotated.positions import Rotary
from annotated.probing.heads import ablated_heads, blocks_by_kind, without_heads
from annotated.probing.weights import Stored, load_weights, weights_of
from annotated.rewire import Module, attend_chain, attention_blocks, set_part, twin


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
    """Give a model with the same weights and these parts, in evaluation mode.

    Ablated heads stay ablated, and new blocks get an attention function that was given before.
    """
    if not isinstance(config := getattr(model, "config", None), Config):
        raise ValueError(f"{type(model).__name__} must keep its Config in self.config")
    if attention and config.positions == "bias":
        raise ValueError("a model with ALiBi has an attention function of its own")
    config = replace(config, attention_dropout=0.0)  # which would redo the reader's average
    ablated = ablated_heads(model)
    new_blocks = multi_head or encoder_layer or decoder_layer
    given = _Checked(attention) if attention else new_blocks and _given_before(model)
    model = twin(model)
    with torch.random.fork_rng(devices=[]):  # new modules draw weights, which are overwritten
        for kind, layer in ((Encoder, encoder_layer), (Decoder, decoder_layer)):
            if layer:
                for stack in _holders(model, "layers", kind):
                    stack.layers = nn.ModuleList(_adopt(layer(config), old) for old in stack.layers)
        if multi_head:
            for name, block in attention_blocks(model):
                model.set_submodule(name, _adopt(multi_head(config.d_model, config.heads), block))
    if given or (new_blocks and config.positions in ("bias", "rotary")):
        _attend_with(model, config, given)
    tables = {
        "causal_mask": causal_mask and checked_causal_mask(causal_mask),
        "positions": positions,
    }
    for name, part in tables.items():
        for holder in _holders(model, name) if part else ():
            set_part(holder, name, part)
    return without_heads(model, set(ablated) - set(ablated_heads(model))).eval()


def checked_causal_mask(causal_mask: Callable[[int], Tensor]) -> Callable[[int], Tensor]:
    """Explain a wrong type or shape before the mask is combined with another."""

    def checked(length: int) -> Tensor:
        mask = causal_mask(length)
        check_mask(mask, (length, length))
        return mask

    return checked


class _Checked:
    """A reader's attention function, whose slips are explained."""

    def __init__(self, attend: Attend) -> None:
        self.attend = attend

    def __call__(self, query: Tensor, *rest: Any) -> tuple[Tensor, Tensor | None]:
        result = self.attend(query, *rest)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("an attention function must return two things: (output, weights)")
        if result[0].shape != query.shape:
            raise ValueError(
                f"attention's output has shape {tuple(result[0].shape)}, not {tuple(query.shape)}: "
                "it needs one vector for each query"
            )
        return result


def _given_before(model: nn.Module) -> Any:
    attends = (attend for _, block in attention_blocks(model) for attend in attend_chain(block))
    return next((attend for attend in attends if isinstance(attend, _Checked)), None)


def _attend_with(model: nn.Module, config: Config, given: Any) -> None:
    if hasattr(config, "add_parts"):  # one of Llama's relatives
        raise ValueError("this model's attention has parts that Llama's lacks: wrap block.attend")
    blocks_by_kind(model)  # which refuses a block with no place for the function
    base = given or attention
    choose_attention(model, config, base)
    if isinstance(config, LlamaConfig):
        for _, block in attention_blocks(model):
            set_part(block, "attend", SharedKeys(Rotary(base, config.rope_base)))


def _holders(model: nn.Module, name: str, kind: type = nn.Module) -> list[Any]:
    if found := [m for m in model.modules() if isinstance(m, kind) and hasattr(m, name)]:
        return found
    raise ValueError(f"{type(model).__name__} has no {kind.__name__} with {name} to replace")


def _adopt(new: nn.Module, old: nn.Module) -> nn.Module:
    # Chapter 5's layers call a norm `norm_1`, and the package's call it `residual_1.norm`.
    names: dict[str, Stored] = {}
    for place in (1, 2, 3):
        forms = f"norm_{place}", f"residual_{place}.norm"
        names |= dict.fromkeys(forms, Stored(forms[0] if hasattr(old, forms[0]) else forms[1]))
    try:
        load_weights(new, weights_of(old), names)
    except ValueError as error:
        raise ValueError(f"{type(new).__name__} does not fit the trained model: {error}") from None
    return new.to(next(old.parameters()).device)
