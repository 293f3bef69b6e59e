"""The training loop, for any model and any loss."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn

from annotated.parallel.world import ALONE, World
from annotated.rewire import in_mode
from annotated.runtime.devices import device_of, has_bfloat16
from annotated.runtime.interrupts import Stopped, deferred_interrupt
from annotated.schedules import noam, warmup_cosine, warmup_linear
from annotated.training.muon import Muon, hidden_matrices
from annotated.training.recipe import Recipe

Loss = Callable[[Any, Any], tuple]  # (model, batch) -> (sum, count), or (sum, count, plain sum)
Batches = Callable[[int], Iterable[Any]]  # an epoch's number -> its batches


class Loop:
    """Updates a model's parameters in place, and keeps count of how far it has come.

    Among several ranks, each is given the same batches and works on its share of them.
    """

    def __init__(
        self, model: nn.Module, recipe: Recipe, ranks: World = ALONE, loss: Loss | None = None
    ) -> None:
        if loss is None:
            from annotated.translation.loss import translation_loss

            loss = functools.partial(translation_loss, smoothing=recipe.smoothing)
        self.model, self.ranks, self.loss = model, ranks, loss
        self.recipe: Any = recipe.with_rate()
        self.device = device_of(model)
        self.mixed_precision = has_bfloat16(self.device)
        ranks.copy_first([*model.parameters(), *model.buffers()])
        # A first optimiser imports much of torch, and an import that is cut short stays broken.
        with deferred_interrupt() as self._stopped:
            self.optimizers = _optimizers(model, self.recipe)
        self.step = 0  # updates made
        self.epoch = 0
        self.position = 0  # batches used in this epoch
        self.seconds = 0.0
        self.latest: Sequence[Any] = ()  # the batches of the latest update

    def run(self, batches: Batches) -> Iterator[float]:
        """Train on `batches(epoch)` until the recipe ends, yielding each update's loss."""
        if self._stopped.is_set():
            self._stopped.clear()
            raise Stopped("no training was lost")
        stream, began = self._stream(batches), None
        while self.progress < 1:
            self.latest = list(itertools.islice(stream, self.recipe.accumulate * self.ranks.size))
            if began is None:  # the clock starts once there is something to train on
                began = time.monotonic() - self.seconds
            loss = self.update(self.latest)
            # One clock for all ranks, so that they take the same rate and the same last step.
            self.seconds = self.ranks.max(time.monotonic() - began)
            yield loss

    def update(self, batches: Sequence[Any]) -> float:
        """Make one update from these batches. Give their summed loss, divided by their count."""
        if not (parameters := [p for p in self.model.parameters() if p.requires_grad]):
            raise ValueError("this model is frozen, as a translator's is: call requires_grad_()")
        if self.ranks.size > 1:  # so that ranks drop different numbers, and a resumed run the same
            torch.manual_seed(hash((self.recipe.seed, self.step, self.ranks.rank)))
        self.model.zero_grad()
        total, count, plain = self._add_up(batches, training=True)
        self.ranks.sum_gradients(parameters)
        for gradient in (p.grad for p in parameters if p.grad is not None):
            gradient /= count  # the whole update's: a mean of means would favour small batches
        norm = torch.nn.utils.clip_grad_norm_(parameters, self.recipe.clip or math.inf)
        if not math.isfinite(total + norm.item()):
            raise FloatingPointError(
                f"the loss stopped being finite at step {self.step + 1}: lower the learning rate"
            )
        self.step += 1
        self.plain_loss, self.gradient_norm = plain / count, norm.item()  # for the log
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.rate
            optimizer.step()
        return total / count

    def validate(self, batches: Iterable[Any]) -> float:
        """Give the mean loss in evaluation mode, where translation's has no smoothing."""
        total, count, _ = self._add_up(batches, training=False)
        return total / count

    @property
    def progress(self) -> float:
        """The share of the run that is done."""
        if self.recipe.steps:
            return self.step / self.recipe.steps
        return self.seconds / (60 * self.recipe.minutes)

    @property
    def rate(self) -> float:
        """The learning rate of the latest update."""
        recipe, step = self.recipe, max(self.step, 1)
        if recipe.schedule == "noam":
            return (
                recipe.rate * noam(step, 1, recipe.warmup) / noam(recipe.warmup, 1, recipe.warmup)
            )
        # A run by the clock forecasts its last step from its pace so far.
        total = recipe.steps or round(step / max(self.progress, 1e-9))
        schedule = warmup_cosine if recipe.schedule == "cosine" else warmup_linear
        return schedule(step, recipe.rate, recipe.warmup, total + 1, recipe.floor)

    def _add_up(self, batches: Iterable[Any], training: bool) -> tuple[float, float, float]:
        """Sum every rank's losses and counts. In training, this rank's gradients add up too."""
        total = count = plain = 0.0
        with in_mode(self.model, training), torch.set_grad_enabled(training):
            for batch in self.ranks.mine(batches):
                mixed = self.mixed_precision
                with torch.autocast(self.device.type, torch.bfloat16) if mixed else nullcontext():
                    result = self.loss(self.model, batch)
                is_tuple = isinstance(result, tuple) and len(result) in (2, 3)
                if not (is_tuple and result[0].numel() == 1):
                    raise TypeError("the loss must return two numbers: (summed loss, count)")
                if training:
                    result[0].backward()
                total, count = total + result[0].item(), count + float(result[1])
                plain += result[2 if result[2:] else 0].item()
        return self.ranks.sum(total), self.ranks.sum(count) or 1.0, self.ranks.sum(plain)

    def _stream(self, batches: Batches) -> Iterator[Any]:
        while True:
            epoch = batches(self.epoch)
            rest: Iterable[Any] = itertools.islice(epoch, self.position, None)
            if isinstance(epoch, Sequence):  # the batches that are past need not be made
                rest = map(epoch.__getitem__, range(self.position, len(epoch)))
            for batch in rest:
                self.position += 1
                yield batch
            if not self.position:
                raise ValueError("there are no batches to train on")
            self.epoch, self.position = self.epoch + 1, 0


def _optimizers(model: nn.Module, recipe: Any) -> list[torch.optim.Optimizer]:
    hidden = hidden_matrices(model) if recipe.optimizer == "muon" else set()
    inner = [p for p in model.parameters() if p in hidden]
    outer = [p for p in model.parameters() if p not in hidden]
    groups = [
        {"params": [p for p in outer if p.dim() > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in outer if p.dim() <= 1], "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, recipe.rate, betas=(0.9, 0.98), eps=1e-9, fused=True)
    if not inner:
        return [adam]
    return [adam, Muon(inner, recipe.rate, recipe.weight_decay, recipe.momentum)]
