"""The loss of a model that is called as `model(source, target)`."""

from typing import Any

from torch import Tensor

from annotated.data import Batch
from annotated.fast import chunked_loss, fast_twin, fastest_path
from annotated.loss import smoothed_loss
from annotated.model import Transformer
from annotated.runtime.devices import device_of
from annotated.tokens import PAD


def translation_loss(model: Any, batch: Batch, smoothing: float) -> tuple[Tensor, int, Tensor]:
    """Give the summed loss, the number of real tokens, and the summed loss with no smoothing.

    Labels are smoothed in training only.
    """
    tokens = batch.tokens
    batch = batch.to(device_of(model))
    smoothing = smoothing if model.training else 0.0
    fast = fast_twin(model)
    if type(model) is Transformer and fastest_path(model) == "engine":
        weight = model.generator.project.weight
        states = fast.decode(batch.target, *fast.encode(batch.source)).to(weight)
        plain = states.new_zeros(())
        return (
            chunked_loss(states, weight, batch.labels, smoothing, PAD, plain=plain),
            tokens,
            plain,
        )
    # Log-probabilities pass unchanged, so the model may give either those or logits.
    log_probs = fast(batch.source, batch.target).float().log_softmax(dim=-1)
    right = log_probs.detach().gather(-1, batch.labels[..., None])[batch.labels != PAD]
    return smoothed_loss(log_probs, batch.labels, smoothing, PAD), tokens, -right.sum()
