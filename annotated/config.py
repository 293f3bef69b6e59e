"""Every choice that shapes a model, in one place."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, get_args

from annotated.attention import check_heads

__all__ = ["PAPER_BASE", "Config"]


@dataclass(frozen=True)
class Config:
    """The sizes and options of a Transformer. The defaults are the paper's."""

    vocab_size: int
    d_model: int = 512  # the dimension of every token's vector
    heads: int = 8
    d_ff: int = 2048  # the inner dimension of the feed-forward network
    encoder_layers: int = 6
    decoder_layers: int = 6
    dropout: float = 0.1  # on the embeddings and on each sublayer's output
    attention_dropout: float = 0.0  # on the attention weights
    norm: Literal["post", "pre"] = "post"
    activation: Literal["relu", "gelu"] = "relu"
    positions: Literal["sinusoidal", "learned", "bias", "rotary", "none"] = "sinusoidal"
    max_length: int = 512  # the number of learned positions
    tie_embeddings: bool = True

    def __post_init__(self) -> None:
        for field in fields(self)[: len(fields(Config))]:  # a subclass checks those that it adds
            name, value, choices = field.name, getattr(self, field.name), get_args(field.type)
            if choices and value not in choices:
                allowed = "one of " * (len(choices) > 1) + ", ".join(map(str, choices))
                raise ValueError(f"{name} must be {allowed}, not {value!r}")
            if field.type is int and not (isinstance(value, Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
            if field.type is float and not (isinstance(value, Real) and 0 <= float(value) < 1):
                raise ValueError(f"{name} must be a number from 0 to below 1, not {value!r}")
            if field.type is bool and isinstance(value, str):
                raise ValueError(f"{name} must be true or false, not {value!r}")
            if isinstance(field.type, type):  # NumPy's numbers become Python's
                object.__setattr__(self, name, field.type(value))
        check_heads(self.d_model, self.heads)
        if self.positions == "rotary" and self.head_dimension % 2:
            raise ValueError("RoPE rotates pairs, so d_k, which is d_model / heads, must be even")

    @property
    def head_dimension(self) -> int:
        """The dimension of each head's queries, keys and values: the paper's d_k."""
        return self.d_model // self.heads


PAPER_BASE = Config(vocab_size=37_000)
