"""SmolVLM (Marafioti et al., 2025): an encoder turns a picture into tokens for a Llama."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from annotated.imported.files import SETTINGS, locate
from annotated.imported.llama import Llama, build_llama, read_llama_config
from annotated.imported.vit import SIZES, ViTConfig, patches
from annotated.imported.weights import build, read_settings, read_weights
from annotated.model import Encoder
from annotated.rewire import set_part, twin

FIXED = {"model_type": "idefics3", "tie_word_embeddings": False}
FIXED_FOR_VISION = {"hidden_act": "gelu_pytorch_tanh", "num_channels": 3}
NAMES = {  # our name for each module or parameter of the encoder, and the published one
    "project": "embeddings.patch_embedding",
    "positions": "embeddings.position_embedding.weight",
    "stack.layers.{}.residual_1.norm": "encoder.layers.{}.layer_norm1",
    "stack.layers.{}.self_attention.w_q": "encoder.layers.{}.self_attn.q_proj",
    "stack.layers.{}.self_attention.w_k": "encoder.layers.{}.self_attn.k_proj",
    "stack.layers.{}.self_attention.w_v": "encoder.layers.{}.self_attn.v_proj",
    "stack.layers.{}.self_attention.w_o": "encoder.layers.{}.self_attn.out_proj",
    "stack.layers.{}.residual_2.norm": "encoder.layers.{}.layer_norm2",
    "stack.layers.{}.feed_forward.w_1": "encoder.layers.{}.mlp.fc1",
    "stack.layers.{}.feed_forward.w_2": "encoder.layers.{}.mlp.fc2",
    "stack.norm": "post_layernorm",
    "connector": "connector.modality_projection.proj",
}


class PictureEncoder(nn.Module):
    """A ViT with no class token, which joins `merge` × `merge` patches into one image token."""

    def __init__(self, config: ViTConfig, merge: int) -> None:
        super().__init__()
        self.config, self.merge = config, merge
        self.side = config.image_size // config.patch_size
        self.project = nn.Linear(3 * config.patch_size**2, config.d_model)
        self.positions = nn.Parameter(0.02 * torch.randn(self.side**2, config.d_model))
        self.stack = Encoder(config)
        for layer in self.stack.layers:
            layer.set_submodule("feed_forward.activation", nn.GELU(approximate="tanh"))
        self.connector = nn.Linear(merge**2 * config.d_model, config.vocab_size, bias=False)

    def forward(self, pixels: Tensor) -> Tensor:
        self.config.check(pixels)
        x = self.project(patches(pixels, self.config.patch_size))
        x = self.stack(x + self.positions, None)  # (batch, patches, d_model)
        blocks = self.side // self.merge
        x = x.unflatten(1, (blocks, self.merge, blocks, self.merge)).transpose(2, 3)
        return self.connector(x.flatten(3).flatten(1, 2))  # (batch, blocks², the Llama's d_model)


class SmolVLM(nn.Module):
    """Read a text in which `image_token` keeps each place for a picture's vectors."""

    def __init__(self, vision: PictureEncoder, language: Llama, image_token: int) -> None:
        super().__init__()
        self.vision, self.language, self.image_token = vision, language, image_token

    def with_pictures(self, vectors: Tensor, tokens: Tensor) -> tuple[Llama, Tensor]:
        """Give a Llama that has these vectors as extra rows of its table, and the ids for it."""
        rows, places = vectors.flatten(0, 1), tokens == self.image_token
        if places.sum() != len(rows):
            raise ValueError(f"{len(rows)} image tokens, but the text has {places.sum()} places")
        llama, table = twin(self.language), self.language.table.weight
        set_part(llama.table, "weight", torch.cat([table, rows]))  # gradients pass to both
        new_ids = len(table) + torch.arange(len(rows), device=tokens.device)
        return llama, tokens.masked_scatter(places, new_ids)

    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        llama, ids = self.with_pictures(self.vision(pixels), tokens)
        return llama(ids)  # logits: (batch, tokens, vocab_size)


def load_smolvlm(source: str | Path = "HuggingFaceTB/SmolVLM-256M-Instruct") -> SmolVLM:
    """Load SmolVLM on the CPU in float32, by its name on the hub or from a folder."""
    path = locate(source, SETTINGS) / SETTINGS
    settings = read_settings(path, ["scale_factor", "image_token_id"], FIXED)
    seen = read_settings(
        path, [*SIZES.values(), "layer_norm_eps"], FIXED_FOR_VISION, "vision_config"
    )
    text = read_llama_config(path.parent, "text_config")
    config = ViTConfig(text.d_model, **{ours: seen[theirs] for ours, theirs in SIZES.items()})
    of_text, of_vision = {}, {}
    for name, value in read_weights(source).items():
        if name.startswith(("model.text_model.", "lm_head.")):
            of_text[name.removeprefix("model.text_model.")] = value
        else:
            name = name.removeprefix("model.").removeprefix("vision_model.")
            of_vision[name] = value.flatten(1) if value.dim() == 4 else value  # as in vit.py
    make = partial(PictureEncoder, merge=settings["scale_factor"])
    vision = build(make, config, seen["layer_norm_eps"], of_vision, NAMES)
    return SmolVLM(vision, build_llama(Llama, text, of_text), settings["image_token_id"]).eval()
