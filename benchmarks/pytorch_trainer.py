"""Training as it is usually written with `torch.nn.Transformer` and `cross_entropy`."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from annotated import Config
from annotated.data import Batch
from annotated.masks import causal_mask
from annotated.model import Embedding
from annotated.tokens import PAD


class PyTorchTrainer(nn.Module):
    """A model of the configuration's size with tied embeddings, and fused Adam."""

    def __init__(self, config: Config, inner_dropout: bool) -> None:
        """PyTorch also drops attention weights and feed-forward units, unless told not to here."""
        super().__init__()
        self.embedding = Embedding(config)
        sizes = config.d_model, config.heads, config.encoder_layers, config.decoder_layers
        with warnings.catch_warnings(action="ignore"):  # that pre-norm has no nested tensors
            self.stacks = nn.Transformer(
                *sizes,
                config.d_ff,
                config.dropout,
                batch_first=True,
                norm_first=config.norm == "pre",
            )
        self.stacks.encoder.use_nested_tensor = False  # a prototype, which warns in a search
        for module in [] if inner_dropout else self.stacks.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout.p = 0.0
        self.optimizer = torch.optim.Adam(self.parameters(), 1e-3, (0.9, 0.98), 1e-9, fused=True)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Give the logits: in a search, those of the last token alone."""
        states = self.stacks(
            self.embedding(source),
            self.embedding(target),
            tgt_mask=~causal_mask(target.size(1)),
            tgt_is_causal=True,
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        return (states if self.training else states[:, -1:]) @ self.embedding.table.weight.T

    def update(self, batches: Sequence[Batch]) -> float:
        """Make one update from one batch."""
        (batch,) = batches
        logits = self(batch.source, batch.target).flatten(0, 1)
        loss = nn.functional.cross_entropy(
            logits, batch.labels.flatten(), ignore_index=PAD, label_smoothing=0.1
        )
        self.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimizer.step()
        return loss.item()
