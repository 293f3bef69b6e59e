"""A whole run in a folder: validations, checkpoints, stopping, resuming and averaging."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import torch

from annotated.probing.weights import load_weights, weights_of
from annotated.runtime import say
from annotated.runtime.interrupts import Stopped, deferred_interrupt
from annotated.storage.files import remove_drafts
from annotated.storage.places import locked
from annotated.training.averaging import average_weights
from annotated.training.checkpoint import Checkpoint
from annotated.training.log import open_log, write_row
from annotated.training.loop import Batches, Loop
from annotated.training.progress import RESUME, Progress, console

SANE_RISE = 2.0  # by which a loss may exceed its best, or else by as much again as that


class Task:
    """What a task, such as translation, adds to `Trainer.fit`. This one adds nothing."""

    bundle: Any = None  # the translator or the language model
    # Settings must be the same when the run resumes, and files are kept in the checkpoint.
    settings = files = cast(Any, {})  # replace these, and never change them

    def write(self, out: Path, unfinished_at: int | None) -> None:
        """Write the model for use. This follows each checkpoint, and the end of the run."""
        if self.bundle:
            self.bundle.write(out, unfinished_at)

    def describe(self, loss: float) -> str:
        """Put a validation loss into words."""
        return f"loss {loss:.3f}"


class Trainer(Loop):
    """Trains any model on any batches. `loss(model, batch)` gives a summed loss and a count.

    The model is trained in place, and each update divides by the count of all its batches. Without
    `loss`, each batch must be a `Batch`, and the translation loss applies.

    If your loss has a term that validation lacks, such as smoothing, give the sum without it as a
    third number. The log then has that one, so that its two losses can be compared.

    Under `torchrun`, write `with join_world() as ranks`, move the model to `ranks.device`, and pass
    `ranks`. Give every rank the same batches: each takes its share.
    """

    #: After `fit`, the validation loss of the weights that it ended on, if it measured that.
    validation_loss: float | None = None

    def fit(
        self,
        batches: Batches,
        out: str | Path,
        *,
        validation: Iterable[Any] = (),
        resume: bool = False,
        watch: Callable[[Any], None] | None = None,
        task: Task | None = None,
    ) -> None:
        """Train to the recipe's end, and keep a checkpoint and `log.csv` in the folder `out`.

        Progress goes to stderr, or else to `watch`. Only rank 0 touches the folder.

        `watch` gets a `Progress` after each update. To resume exactly, `batches(epoch)` must give
        the same batches for the same number.

        Weights that have blown up are never saved. That is when their loss on the run's first batch
        is not finite or, on the latest batch too, is both twice its best value and 2 above it.
        """
        out = Path(out).expanduser()
        self._first = first = self.ranks.rank == 0
        self._task, self._talk = task or Task(), first and not watch
        validation = validation if isinstance(validation, Sequence) else list(validation)
        self._sample: Sequence[Any] = ()
        self.validation_loss = None
        with nullcontext() if self.ranks.rank else locked(out):
            self._open(out, resume)
            with open_log(out, self) if first else nullcontext() as self._log:
                self._fit(batches, out, validation, resume, watch)

    def _fit(
        self, batches: Batches, out: Path, validation: Sequence[Any], resume: bool, watch: Any
    ) -> None:
        try:
            with deferred_interrupt() as stop, console(self._talk, self._task.describe) as shown:
                for loss in self.run(batches):
                    if not self._sample:  # this loss is of the weights that the folder holds
                        self._sample, self._best = self.latest, loss
                    self._after_update(loss, validation, watch if watch and self._first else shown)
                    if self.ranks.max(stop.is_set()) and self.progress < 1:
                        self._save()
                        way = "run the same again" if resume else RESUME
                        raise Stopped(f"{out} holds the model of step {self.step}: {way} to go on")
                self._keep_average_if_better(validation)
                self._export(None)
        except FloatingPointError as error:
            step = self.ranks.from_first(self._checkpoint.header["step"])
            raise FloatingPointError(
                f"{error}. {out} keeps the weights of step {step}: resume from there with a rate "
                f"such as {self.recipe.rate / 4:g}, or start again elsewhere with a longer warmup"
            ) from None

    def _open(self, out: Path, resume: bool) -> None:
        """Go on from the checkpoint, or write one: a folder that cannot be written shows here."""
        checkpoint = Checkpoint(out, resume) if self._first else None
        self._checkpoint = checkpoint = self.ranks.from_first(checkpoint)
        if (before := checkpoint.settings.get("ranks", self.ranks.size)) != self.ranks.size:
            self._say(
                f"the run had {before} rank(s), so with {self.ranks.size} updates change in size"
            )
        checkpoint.adopt({**self._task.settings, **asdict(self.recipe), "ranks": self.ranks.size})
        if checkpoint.tensors:
            checkpoint.restore(self)
            if self.progress < 1:
                self._say(f"going on from step {self.step} in {out}")
        elif resume:
            self._say(f"{out} holds no checkpoint yet: starting from the beginning")
        if self._first:
            remove_drafts(out)
            if not checkpoint.tensors:
                checkpoint.save(self, self._task.files)
        checkpoint.tensors = {}  # the model and the optimisers have copies now
        if self.progress >= 1:
            self._say(
                f"the run is complete already, at step {self.step} and "
                f"{self.seconds / 60:.1f} min: to go on, raise the total steps or minutes"
            )

    def _after_update(
        self, loss: float, validation: Sequence[Any], watch: Callable[[Progress], None]
    ) -> None:
        done, measured = min(self.progress, 1.0), None
        is_due = self.step % self.recipe.validate_every == 0 or done == 1
        if is_due and validation:
            measured = self.validate(validation)
            recent = self._checkpoint.recent
            recent.append(weights_of(self.model))
            del recent[: -self.recipe.average]
        if self._log:  # before the checkpoint, or a kill between the two would lose this row
            write_row(self._log, self, measured)
        if is_due:
            self._save(measured or 0.0)
        self.validation_loss = measured
        try:
            watch(
                Progress(
                    self.step, self.epoch, self.seconds, done, loss, measured, self._task.bundle
                )
            )
        except BaseException:  # the caller's code, whose mistake should cost no training
            if self.ranks.size == 1:
                self._save()
            raise

    def _save(self, measured: float = 0.0) -> None:
        """Write a checkpoint, unless these weights must not replace the last good ones."""
        finite = all(p.isfinite().all() for p in self.model.parameters())
        if not (finite and math.isfinite(measured) and self._is_sane()):
            raise FloatingPointError(
                f"the loss blew up by step {self.step}: lower the learning rate"
            )
        if self._first:
            self._checkpoint.save(self, self._task.files)
        self._export(self.step)

    def _is_sane(self) -> bool:
        """Score the present weights on the first update's batches, and if need be on the latest.

        A loss on validation would not do, since overfitting raises that too.
        """
        limit = self._best + max(SANE_RISE, abs(self._best))
        # A loss may draw random numbers, and a run that is stopped here must end as any other.
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            loss = self.validate(self._sample)
            self._best = min(self._best, loss)
            return loss <= limit or self.validate(self.latest) <= limit

    def _export(self, step: int | None) -> None:
        if self._first:
            self._checkpoint.check_still_ours()
            self._task.write(self._checkpoint.path.parent, step)
        self.ranks.max(0)  # no rank leaves before the files are written

    def _keep_average_if_better(self, validation: Sequence[Any]) -> None:
        if len(recent := self._checkpoint.recent) < 2 or not validation:
            return
        last = self.validation_loss or self.validate(validation)
        weights = weights_of(self.model)
        names = dict(self.model.named_parameters())  # a buffer may be a count, which has no mean
        load_weights(self.model, average_weights([{n: w[n] for n in names} for w in recent]))
        mean = self.validate(validation)
        better = mean < last
        self.validation_loss = mean if better else last
        if not better:
            load_weights(self.model, weights)
        if self._talk:
            say(
                f"validation {self._task.describe(last)} at the end, {self._task.describe(mean)} "
                f"for the mean of {len(recent)} checkpoints: keeping the "
                f"{'mean' if better else 'last'}"
            )

    def _say(self, message: str) -> None:
        if self._first:
            say(message)
