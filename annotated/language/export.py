"""A language model as a folder for `transformers`, by the tables that loading uses."""

from collections import defaultdict
from pathlib import Path
from shutil import copymode
from typing import Any

import torch
from safetensors.torch import save_file

from annotated.imported import gpt2, llama
from annotated.imported.weights import Table, rows
from annotated.language.template import Source
from annotated.language.tokenizer import TextTokenizer
from annotated.modern import LlamaConfig
from annotated.probing.weights import Weights, place_of
from annotated.storage.files import Settings, write_atomically, write_json
from annotated.storage.places import CONFIG, TEXT_TOKENIZER, TOKENIZER_SETTINGS, WEIGHTS


def write(
    folder: Path, model: Any, tokenizer: TextTokenizer, template: Source, ends: list[int]
) -> None:
    """Write the files of a model that is just what its config builds. The config goes last."""
    config = model.config
    if isinstance(config, LlamaConfig):
        table, settings = llama.TABLE, llama.family_settings(config)
    else:
        Settings("this GPT-2", vars(config)).require(gpt2.DESIGN)
        table, settings = gpt2.TABLE, {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}
    if settings["model_type"] == "qwen2" and not tokenizer.library.normalizer:
        raise ValueError("`transformers` would cut this model's text as Qwen2's tokenizer does")
    sizes = vars(config) | {  # with none left open, since each family has defaults of its own
        "key_heads": getattr(config, "key_heads", None) or config.heads,
        "d_k": config.head_dimension,
        "norm_eps": getattr(config, "eps", 1e-5),
    }
    settings |= {theirs: sizes[ours] for ours, theirs, *_ in rows(table.sizes)}
    settings |= {"bos_token_id": tokenizer.start, "eos_token_id": ends or None}
    write_atomically(folder / TEXT_TOKENIZER, tokenizer.library.to_str().encode())
    # Straight to the file: as bytes, the weights would take twice as much memory again.
    save_file(_published(model, table), folder / WEIGHTS, {"format": "pt"})
    copymode(folder / TEXT_TOKENIZER, folder / WEIGHTS)  # or only its owner could read it
    write_json(folder / TOKENIZER_SETTINGS, _tokenizer_settings(tokenizer, template))
    write_json(folder / CONFIG, settings)


def _published(model: Any, table: Table) -> Weights:
    """Give the weights under their published names, and in their published form."""
    places, parts = table.places(model.config.encoder_layers), defaultdict(list)
    paired = set(llama.paired_parameters(model))
    for name, value in model.named_parameters():
        if table is llama.TABLE and value in paired:
            order = llama.pairs_side_by_side(torch.arange(len(value)), model.config.head_dimension)
            value = value[order.argsort()]
        theirs, transposed, _ = place_of(name, places)
        prefix = "" if name == "output.weight" else table.prefix
        # GPT-2's queries, keys and values come in this order, and lie side by side.
        parts[prefix + theirs].append(value.t() if transposed else value)
    return {name: torch.cat(values, dim=-1).contiguous() for name, values in parts.items()}


def _tokenizer_settings(tokenizer: TextTokenizer, template: Source) -> dict[str, Any]:
    # `transformers` makes a marker of each token that is named, and ours may begin with a new line.
    named: dict = {"eos_token": tokenizer.decode(tokenizer.ends[:1]) or None} | template
    source = template.get("chat_template", "")
    return named | {
        "bos_token": named.get("bos_token") if "bos_token" in source else None,
        "tokenizer_class": "PreTrainedTokenizerFast",  # which takes the tokenizer's file as it is
        "model_input_names": ["input_ids", "attention_mask"],
        "split_special_tokens": not source,  # a typed marker stays text, unless a chat needs them
    }
