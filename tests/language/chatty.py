"""Tiny chat models in the published format, and conversations for them. No download."""

import json

import torch
from tokenizers import normalizers

from tests.imported.tiny import byte_tokenizer, shaken

MARKERS = ["<|im_start|>", "<|im_end|>"]  # 256 and 257
CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
# With 8 dimensions in a head, one pair is fast, one is between, and two are slow.
SCALED = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0}
SCALED |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
FAMILIES = {
    "llama3": {"kind": "llama", "rope_parameters": SCALED, "tie_word_embeddings": True},
    "mistral": {"kind": "mistral", "sliding_window": 6},
    "qwen2": {"kind": "qwen2", "sliding_window": 6, "tie_word_embeddings": True},  # not in use
    "qwen3": {"kind": "qwen3", "head_dim": 12},
}


def turns(*texts):
    roles = ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


CHATS = [turns(f"{letter}{number}", letter.upper()) for letter in "abc" for number in range(10)]


def write_model(folder, kind="llama", template=CHATML, **settings):
    import transformers as hf  # here, since it takes seconds

    torch.manual_seed(0)
    common = {"vocab_size": 258, "bos_token_id": 256, "eos_token_id": 257}
    if kind != "gpt2":
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
        sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 99}
        config = hf.AutoConfig.for_model(kind, **common | sizes | settings)
        model = hf.AutoModelForCausalLM.from_config(config)
    else:
        common |= {"resid_pdrop": 0.0}  # too small to learn under its usual dropout
        config = hf.GPT2Config(**common, n_embd=32, n_head=4, n_layer=2, n_positions=99)
        model = hf.GPT2LMHeadModel(config)
    shaken(model).save_pretrained(folder)
    tokenizer = byte_tokenizer()
    if kind == "qwen2":  # for which `transformers` takes Qwen's normaliser, whatever the file says
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(MARKERS)
    tokenizer.save(str(folder / "tokenizer.json"))
    if template:
        (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return folder
