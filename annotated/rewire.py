"""Rearrange a model's modules without copying its weights, and find what was rearranged."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from annotated.attention import MultiHeadAttention
from annotated.config import Config
from annotated.layers import LayerNorm
from annotated.positions import Rotary

Module = TypeVar("Module", bound=nn.Module)


def twin(module: Module) -> Module:
    """Give a new tree of modules that holds the very same parameters."""
    other = object.__new__(type(module))  # `copy` refuses a module under a parametrization
    for name, value in nn.Module.__getstate__(module).items():
        # Among these are PyTorch's tables of parameters, children and hooks.
        vars(other)[name] = value.copy() if isinstance(value, dict | set) else value
    other._modules = {
        name: None if child is None else twin(child) for name, child in module._modules.items()
    }
    return other


def set_part(module: nn.Module, name: str, part: object) -> None:
    """Set an attribute. PyTorch alone would refuse a function in the place of a module."""
    if hasattr(module, name):
        delattr(module, name)
    setattr(module, name, part)


def attention_blocks(model: nn.Module) -> Iterator[tuple[str, MultiHeadAttention]]:
    """Find the attention blocks by name, so that a reader's own classes are found too."""
    for name, block in list(model.named_modules()):
        if name.endswith(("self_attention", "cross_attention")):
            yield name, block


def attend_chain(block: Any) -> Iterator[Any]:
    """Give a block's attention function, then the one that it wraps, and so on."""
    while (block := getattr(block, "attend", None)) is not None:
        yield block


@contextmanager
def in_mode(model: nn.Module, training: bool) -> Iterator[None]:
    """Set the mode for a while, so that whoever looks afterwards finds it as they left it."""
    before = {module: module.training for module in model.modules()}
    model.train(training)
    try:
        yield
    finally:
        for module, mode in before.items():
            module.training = mode


def build(make: Callable[[Any], Module], config: Config, eps: float | None = None) -> Module:
    """Give `make(config)`. Its layer norms get `eps`, or else the config's if that has one.

    The config of one of Llama's relatives adds its parts: see `FamilyConfig`.
    """
    model = make(config)
    if hasattr(config, "add_parts"):
        config.add_parts(model)
    for module in model.modules():
        if isinstance(module, LayerNorm):
            module.eps = eps or getattr(config, "eps", module.eps)
    return model


def differences(model: nn.Module, kind: type, config: Config) -> list[str]:
    """Name the modules and attributes in which a model differs from a new `kind(config)`.

    The values of the weights do not count.
    """
    found = _describe(model)
    built = _describe_new(kind, config)
    absent = object()
    return [name for name in found | built if found.get(name, absent) != built.get(name, absent)]


def _describe(model: nn.Module) -> dict[str, object]:
    """List a model's classes, functions, hooks and settings. A tied matrix appears once."""
    described: dict[str, object] = {name: Tensor for name, _ in model.named_parameters()}
    for path, module in model.named_modules():
        described[path] = type(module)
        for name, value in vars(module).items():
            if type(value) is Rotary:
                value = vars(value)
            elif hasattr(value, "shape"):  # an array, which cannot be compared as a whole
                value = Tensor
            if name not in ("training", "_modules", "_parameters", "_buffers"):
                described[f"{path}.{name}".lstrip(".")] = value
    return described


@functools.cache
def _describe_new(kind: type, config: Config) -> dict[str, object]:
    with torch.random.fork_rng(devices=[]), _TinyMatrices():
        return _describe(build(kind, config))


class _TinyMatrices(TorchFunctionMode):
    """Gives each layer a matrix of one number, so that any model is built at once.

    The meta device would serve too, but its first use takes over a second.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return torch.zeros(1, 1) if func is torch.empty else func(*args, **kwargs or {})
