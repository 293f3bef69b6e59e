"""Published models, run on the course's own layers.

A loader takes a name on the Hugging Face hub, or a folder with `config.json`, `model.safetensors`
and `tokenizer.json`. Without the extra `hub` or a network, a name raises `Unavailable`. A missing
or unexpected weight is an error that names it. A BERT that was saved without a head loads, and
fails only where that head is called.

`load_llama` takes Llama up to version 3, Mistral, Qwen2 and Qwen3: tied or not, in one file or in
shards, and in any floating-point type. It refuses any other scaling of RoPE than Llama 3's, a
window in only some layers, other biases than Qwen2's, another activation and quantised weights,
with a `ValueError` that names the setting. So it does a model that is too large for the memory.

Each model gives logits. A ViT gives one for each of its `labels`. A class such as `GPT2(config)`
makes an untrained model, which `Trainer` trains if it is given a loss.
"""

from annotated.imported.bert import BERT, load_bert
from annotated.imported.files import Unavailable, fetch, load_tokenizer, pieces
from annotated.imported.gpt2 import GPT2, CachedGPT2, load_gpt2
from annotated.imported.llama import Llama, load_llama
from annotated.imported.skipping import skip_if_unavailable
from annotated.imported.smolvlm import SmolVLM, load_smolvlm
from annotated.imported.vit import ViT, ViTConfig, load_vit
from annotated.imported.whisper import Whisper, WhisperConfig, load_whisper
from annotated.probing import attention_weights, without_heads
