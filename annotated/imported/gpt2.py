"""GPT-2 (Radford et al., 2019): one pre-norm stack under a causal mask."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from annotated.cache import CachedStack
from annotated.config import Config
from annotated.field_types import Positive
from annotated.imported.weights import Reader, Table
from annotated.masks import causal_mask
from annotated.model import Encoder, choose_positions

TABLE = Table(
    sizes="""
        vocab_size         vocab_size
        d_model            n_embd
        heads              n_head
        d_ff               n_inner
        encoder_layers     n_layer
        max_length         n_positions
        dropout            resid_pdrop
        attention_dropout  attn_pdrop
        norm_eps           layer_norm_epsilon
    """,
    fixed={
        "model_type": "gpt2",
        "activation_function": "gelu_new",
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "tie_word_embeddings": True,
    },
    names="""
        table                               wte
        positions.table                     wpe.weight
        stack.layers.{}.residual_1.norm     h.{}.ln_1
        stack.layers.{}.self_attention.w_q  h.{}.attn.c_attn  transposed  0
        stack.layers.{}.self_attention.w_k  h.{}.attn.c_attn  transposed  1
        stack.layers.{}.self_attention.w_v  h.{}.attn.c_attn  transposed  2
        stack.layers.{}.self_attention.w_o  h.{}.attn.c_proj  transposed
        stack.layers.{}.residual_2.norm     h.{}.ln_2
        stack.layers.{}.feed_forward.w_1    h.{}.mlp.c_fc     transposed
        stack.layers.{}.feed_forward.w_2    h.{}.mlp.c_proj   transposed
        stack.norm                          ln_f
    """,
    prefix="transformer.",
    copies="lm_head.weight  wte.weight",
    ignored=r".*\.attn\.(masked_)?bias",  # the causal mask
)
DESIGN: dict = {"norm": "pre", "activation": "gelu", "positions": "learned", "tie_embeddings": True}


@dataclass(frozen=True)
class EpsilonConfig(Config):
    """The config of a published GPT-2 whose norms have an unusual epsilon."""

    eps: Positive = 1e-5


class GPT2(nn.Module):
    """Read a text from left to right, and score each token that could come next."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.table = nn.Embedding(config.vocab_size, config.d_model)
        self.positions = choose_positions(config)  # GPT-2's are learned
        if not config.tie_embeddings:  # GPT-2's are tied
            self.output = nn.Embedding(config.vocab_size, config.d_model)
        for table in self.parameters():  # small, so that an untrained model guesses evenly
            nn.init.normal_(table, std=0.02)
        self.dropout = nn.Dropout(config.dropout)
        self.causal_mask = causal_mask
        self.stack = Encoder(config)  # a decoder without cross-attention
        if config.activation == "gelu":
            for layer in self.stack.layers:
                layer.set_submodule("feed_forward.activation", nn.GELU(approximate="tanh"))

    def read(self, tokens: Tensor, start: int = 0) -> Tensor:
        """Give a vector for each token. With a cache, the first is at position `start`."""
        length = start + tokens.size(1)
        what = self.table(tokens)  # (batch, tokens, d_model)
        where = self.positions(length, self.config.d_model)[start:].to(what)
        mask = self.causal_mask(length)[start:].to(tokens.device)
        return self.stack(self.dropout(what + where), mask)  # (batch, tokens, d_model)

    def score(self, x: Tensor) -> Tensor:
        table = self.table if self.config.tie_embeddings else self.output
        return x @ table.weight.T  # logits: (batch, tokens, vocab_size)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.score(self.read(tokens))


class CachedGPT2(CachedStack):
    """GPT-2 as the next-token function of one search."""


def load_gpt2(source: str | Path = "openai-community/gpt2", model_class: type[GPT2] = GPT2) -> GPT2:
    """Load GPT-2 on the CPU, by its name on the hub or from a folder, into our class or yours."""
    reader = Reader(source, TABLE)
    if not reader.settings.get("n_inner"):
        reader.settings["n_inner"] = 4 * reader.settings["n_embd"]
    eps = reader.settings["layer_norm_epsilon"]
    if eps == 1e-5:
        return reader.build(model_class, Config, **DESIGN)
    return reader.build(model_class, EpsilonConfig, eps=eps, **DESIGN)
