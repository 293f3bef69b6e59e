"""Llama against `transformers`, on tiny random configurations."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

from annotated.attention import attention
from annotated.cache import CachedStack
from annotated.decoding import greedy_search
from annotated.fast import fast_twin
from annotated.imported import (
    Llama,
    Unavailable,
    attention_weights,
    fetch,
    load_llama,
    without_heads,
)
from annotated.modern import LlamaConfig, RMSNorm
from annotated.probing import with_parts
from tests.imported.tiny import VOCAB_SIZE, shaken

SMALL = LlamaConfig(VOCAB_SIZE, 24, 6, 32, 2, key_heads=2, dropout=0.0, rope_base=50.0)
slow = pytest.mark.slow  # importing transformers takes seconds


def saved(folder, dtype=torch.float32, shard="1GB", **settings):
    import transformers as hf

    sizes = {"hidden_size": 24, "num_attention_heads": 6, "num_hidden_layers": 2}
    sizes |= {"vocab_size": VOCAB_SIZE, "intermediate_size": 40, "rms_norm_eps": 0.01}
    model = shaken(hf.LlamaForCausalLM(hf.LlamaConfig(**sizes | settings)))
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return folder


def edited(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return folder


def assert_equal_to_transformers(source, tokens):
    import transformers as hf

    options = {"attn_implementation": "eager", "dtype": torch.float32}
    ours, theirs = load_llama(source), hf.LlamaForCausalLM.from_pretrained(source, **options).eval()
    wanted = theirs(tokens, output_attentions=True)
    assert_close(ours(tokens), wanted.logits, atol=1e-4, rtol=0)
    assert_close(fast_twin(ours)(tokens), wanted.logits, atol=1e-4, rtol=0)
    weights = torch.stack(wanted.attentions, dim=1)
    assert_close(attention_weights(ours, tokens), weights, atol=1e-4, rtol=0)
    prompt = tokens[:1, :5]
    text = theirs.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=20, do_sample=False
    )[0, 5:].tolist()
    (result,) = greedy_search(CachedStack(ours), prompt, [len(text)], end=-1)
    assert result.tokens == text


@slow
@pytest.mark.parametrize(
    "settings",
    [
        {"tie_word_embeddings": False},
        {"tie_word_embeddings": True, "num_key_value_heads": 2},
        {"num_key_value_heads": 1, "head_dim": 10},
        {"rope_parameters": {"rope_type": "default", "rope_theta": 12.5}},
        {"dtype": torch.bfloat16, "num_key_value_heads": 3},
        {"dtype": torch.float16, "shard": "10kB"},
    ],
    ids=str,
)
def test_tiny_configurations(tmp_path, settings):
    saved(tmp_path, **settings)
    assert ("shard" in settings) != (tmp_path / "model.safetensors").exists()
    assert_equal_to_transformers(tmp_path, torch.randint(VOCAB_SIZE, (2, 40)))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("llama"), tie_word_embeddings=True)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@slow
@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"rope_scaling": {"rope_type": "llama3", "factor": 8.0}}, "not give original_max"),
        ({"rope_scaling": {"type": "linear", "factor": 2.0}}, "linear"),
        ({"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4}}, "yarn"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"rope_scaling": {"factor": 2.0}}, "rope_scaling .* has factor = 2.0"),
        ({"rope_scaling": 2.0}, "rope_scaling .* holds no settings"),
        ({"attention_bias": True}, "attention_bias"),
        ({"mlp_bias": True}, "mlp_bias"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"sliding_window": 8}, "sliding_window"),
        ({"quantization_config": {"quant_method": "gptq"}}, "quantization_config"),
        ({"model_type": "gemma"}, "gemma"),
        ({"model_type": "mistral", "layer_types": ["full_attention"] * 2}, "layer_types"),
        ({"model_type": "qwen2", "use_sliding_window": True}, "use_sliding_window"),
        ({"model_type": "qwen2"}, "no weights for .*proj.bias"),
        ({"model_type": "qwen3", "rope_scaling": {"rope_type": "yarn"}}, "yarn"),
        ({"num_key_value_heads": 4}, "key_heads"),
        ({"num_key_value_heads": 2}, "k_proj"),
        ({"tie_word_embeddings": False}, "lm_head"),
    ],
)
def test_what_is_not_computed_is_refused_by_name(folder, settings, named):
    with pytest.raises(ValueError, match=named):
        load_llama(edited(folder, **settings))


@slow
def test_older_spellings_give_the_same_model(folder):
    tokens, path = torch.randint(VOCAB_SIZE, (1, 20)), folder / "model.safetensors"
    wanted = load_llama(edited(folder, rope_parameters={"rope_theta": 30}))(tokens)
    weights = {name: value.clone() for name, value in load_file(path).items()}
    weights["lm_head.weight"] = weights.pop("model.embed_tokens.weight")
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(2)
    save_file(weights, path)
    edited(folder, rope_parameters=None, rope_scaling=None, rope_theta=30)
    assert torch.equal(load_llama(folder)(tokens), wanted)


@slow
def test_absent_settings_mean_what_they_do_to_transformers(tmp_path):
    import transformers as hf

    path = saved(tmp_path) / "config.json"
    needed = "hidden_size num_attention_heads intermediate_size num_hidden_layers vocab_size"
    settings = json.loads(path.read_text())
    path.write_text(json.dumps({name: settings[name] for name in needed.split()}))
    ours, theirs = load_llama(tmp_path).config, hf.LlamaConfig.from_json_file(path)
    assert (ours.max_length, ours.eps) == (theirs.max_position_embeddings, theirs.rms_norm_eps)
    assert ours.rope_base == theirs.rope_parameters["rope_theta"]
    assert ours.attention_dropout == theirs.attention_dropout


@slow
def test_settings_are_refused_before_any_weights_are_asked_for(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="yarn"):
        load_llama(edited(folder, rope_scaling={"rope_type": "yarn"}))


@slow
def test_a_model_that_is_too_large_is_refused_before_its_weights_are_asked_for(folder, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=16e9))
    (folder / "model.safetensors").unlink()
    mistral_7b = {"hidden_size": 4096, "intermediate_size": 14_336, "num_hidden_layers": 32}
    mistral_7b |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
    with pytest.raises(ValueError, match=r"29\.0 GB of memory, and there are 16\.0"):
        load_llama(edited(folder, vocab_size=32_000, tie_word_embeddings=False, **mistral_7b))


@slow
def test_a_missing_or_misplaced_shard_is_named(tmp_path):
    shard = min(saved(tmp_path, shard="10kB").glob("model-*.safetensors"))
    (tmp_path / "tokenizer.json").touch()
    assert fetch(tmp_path) == tmp_path
    shard.unlink()
    for load in (load_llama, fetch):
        with pytest.raises(Unavailable, match=shard.name):
            load(tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../b"}}')
    with pytest.raises(ValueError, match="another folder"):
        load_llama(tmp_path)


@slow
def test_a_readers_norm_is_the_one_that_runs(original):
    class Doubled(RMSNorm):
        def forward(self, x):
            return 2 * super().forward(x)

    class Mine(Llama):
        def __init__(self, config):
            super().__init__(config)
            self.stack.norm = Doubled(config.d_model, config.eps)

    tokens, mine = torch.randint(VOCAB_SIZE, (1, 9)), load_llama(original, Mine)
    assert_close(fast_twin(mine)(tokens), 2 * load_llama(original)(tokens), atol=1e-4, rtol=0)


def test_rms_norm_is_pytorchs():
    ours, theirs, x = shaken(RMSNorm(8, 0.1)), nn.RMSNorm(8, 0.1), torch.randn(2, 3, 8)
    theirs.load_state_dict(ours.state_dict())
    assert_close(ours(x), theirs(x))


def test_the_cache_holds_each_shared_key_once_and_a_head_can_be_ablated():
    model, tokens = shaken(Llama(SMALL)), torch.randint(VOCAB_SIZE, (1, 7))
    cached = CachedStack(model)
    assert_close(cached(tokens, torch.tensor([0])), model(tokens)[:, -1].log_softmax(dim=-1))
    assert cached.caches[0].past[0].shape == (1, 2, 7, 4)
    assert not torch.allclose(without_heads(model, [(1, 5)])(tokens), model(tokens))


@pytest.mark.parametrize(
    "wrong", [{"positions": "learned"}, {"norm": "post"}, {"d_k": 3}, {"eps": 0}, {"key_heads": 0}]
)
def test_a_config_that_llama_cannot_honour_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        LlamaConfig(VOCAB_SIZE, 24, 6, **wrong)


def test_a_readers_attention_and_layer_keep_the_shared_keys_and_the_base_of_rope():
    model, tokens = shaken(Llama(SMALL)), torch.arange(9)[None]
    for part in ({"attention": attention}, {"encoder_layer": lambda c: Llama(c).stack.layers[0]}):
        assert_close(with_parts(model, **part)(tokens), model(tokens))
