"""Llama (Touvron et al., 2023): GPT-2's stack, with today's parts in its layers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from annotated.attention import Attend, WeightDropout
from annotated.families import FamilyConfig
from annotated.imported.gpt2 import GPT2
from annotated.imported.weights import Reader, Table
from annotated.modern import GroupedQueryAttention, LlamaConfig, RMSNorm, SwiGLU
from annotated.positions import Rotary
from annotated.rewire import attention_blocks
from annotated.storage.files import Settings

TABLE = Table(
    sizes="""
        d_model            hidden_size
        heads              num_attention_heads
        d_ff               intermediate_size
        encoder_layers     num_hidden_layers
        vocab_size         vocab_size
        attention_dropout  attention_dropout        0.0
        max_length         max_position_embeddings  2048
        tie_embeddings     tie_word_embeddings      false
        key_heads          num_key_value_heads      null
        d_k                head_dim                 null
        rope_base          rope_theta               10000
        eps                rms_norm_eps             1e-6
    """,
    fixed={
        "hidden_act": "silu",
        "attention_bias": False,
        "mlp_bias": False,
        "partial_rotary_factor": 1,
        "rope_interleaved": False,
        "use_sliding_window": False,  # Qwen's, which is for some layers only
        "quantization_config": None,
    },
    names="""
        table                                embed_tokens
        output                               lm_head
        stack.layers.{}.residual_1.norm      layers.{}.input_layernorm
        stack.layers.{}.self_attention.w_q   layers.{}.self_attn.q_proj
        stack.layers.{}.self_attention.w_k   layers.{}.self_attn.k_proj
        stack.layers.{}.self_attention.w_v   layers.{}.self_attn.v_proj
        stack.layers.{}.self_attention.w_o   layers.{}.self_attn.o_proj
        stack.layers.{}.residual_2.norm      layers.{}.post_attention_layernorm
        stack.layers.{}.feed_forward.w_gate  layers.{}.mlp.gate_proj
        stack.layers.{}.feed_forward.w_1     layers.{}.mlp.up_proj
        stack.layers.{}.feed_forward.w_2     layers.{}.mlp.down_proj
        stack.norm                           norm
        stack.layers.{}.self_attention.attend.query_norm  layers.{}.self_attn.q_norm
        stack.layers.{}.self_attention.attend.key_norm    layers.{}.self_attn.k_norm
    """,
    prefix="model.",
    copies="lm_head.weight  embed_tokens.weight",
    ignored=".*rotary_emb.inv_freq",  # frequencies, which older files repeat
)
# By model_type: the field of `FamilyConfig` that sets a family apart.
FAMILIES = {"llama": None, "mistral": "window", "qwen2": "biases", "qwen3": "head_norms"}
PLAIN_ROPE = {"rope_type": "default", "type": "default", "factor": 1}  # "type" is the older name
LLAMA3_ROPE = {  # the fields of `FamilyConfig`, and their published names
    "slowdown": "factor",
    "first_length": "original_max_position_embeddings",
    "few_turns": "low_freq_factor",
    "many_turns": "high_freq_factor",
}


class Llama(GPT2):
    """GPT-2 with RMSNorm, SwiGLU, RoPE, grouped-query attention, and no biases."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        for layer in self.stack.layers:
            attend: Attend = Rotary(base=config.rope_base)
            if config.attention_dropout:
                attend = WeightDropout(attend, config.attention_dropout)
            layer.self_attention = GroupedQueryAttention(config, attend)
            layer.feed_forward = SwiGLU(config)
            layer.set_submodule("residual_1.norm", RMSNorm(config.d_model, config.eps))
            layer.set_submodule("residual_2.norm", RMSNorm(config.d_model, config.eps))
        self.set_submodule("stack.norm", RMSNorm(config.d_model, config.eps))


def load_llama(
    source: str | Path = "HuggingFaceTB/SmolLM2-135M", model_class: type[Llama] = Llama
) -> Llama:
    """Load a Llama on the CPU in float32, from the hub or a folder, into our class or yours."""
    return read_llama(source, TABLE, model_class)


def read_llama(source: str | Path, table: Table, model_class: type[Llama]) -> Llama:
    """Load a Llama that stands alone or, by another table, one that is a part of a model."""
    reader = Reader(source, table)
    changes = _family_changes(reader.settings)
    kind = FamilyConfig if changes else LlamaConfig
    model = reader.build(model_class, kind, dropout=0.0, **changes)
    for parameter in paired_parameters(model):
        parameter.data = pairs_side_by_side(parameter.data, model.config.head_dimension)
    return model


def _family_changes(settings: Settings) -> dict[str, Any]:
    """Give the fields of `FamilyConfig` in which a published model differs from Llama."""
    if (family := settings.get("model_type", "llama")) not in FAMILIES:
        raise ValueError(f"its type is {family!r}, and only {', '.join(FAMILIES)} are Llama's kind")
    changes: dict = {FAMILIES[family]: True}
    if family == "mistral":
        settings.require({"layer_types": None})
        changes["window"] = settings.get("sliding_window", 4096)
    elif family == "llama":
        settings.require({"sliding_window": None})
    for spelling in ("rope_parameters", "rope_scaling"):
        rope = settings.section(spelling)
        if rope.get("rope_type", rope.get("type")) == "llama3":
            changes |= {ours: rope[theirs] for ours, theirs in LLAMA3_ROPE.items()}
        else:
            rope.require(PLAIN_ROPE)
        rope.require(TABLE.fixed)
        settings.update(rope)
    return {name: value for name, value in changes.items() if name and value}


def family_settings(config: LlamaConfig) -> dict[str, Any]:
    """Give the published settings that name a config's family: `_family_changes`, read back."""
    fields: Any = vars(config)
    family, *others = [name for name, field in FAMILIES.items() if fields.get(field)] or ["llama"]
    if others:
        raise ValueError(f"no published format has the parts of both {family} and {others[0]}")
    settings: dict = {
        "model_type": family,
        "architectures": [f"{family.title()}ForCausalLM"],
        "sliding_window": fields.get("window"),
    }
    if fields.get("slowdown", 1) != 1:
        scaling = {theirs: fields[ours] for ours, theirs in LLAMA3_ROPE.items()}
        settings["rope_scaling"] = {"rope_type": "llama3", **scaling}
    return settings


def paired_parameters(model: nn.Module) -> Iterator[Tensor]:
    """Give each parameter whose rows are the dimensions of queries or keys, which RoPE pairs."""
    for _, block in attention_blocks(model):
        for part in (block.w_q, block.w_k, getattr(block, "attend", None)):
            if isinstance(part, nn.Module):
                yield from part.parameters()


def pairs_side_by_side(matrix: Tensor, d_k: int) -> Tensor:
    """The files pair a head's dimension i with i + d_k / 2, where `rotate` pairs neighbours."""
    return matrix.unflatten(0, (-1, 2, d_k // 2)).transpose(1, 2).flatten(0, 2)
