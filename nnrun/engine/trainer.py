"""Epochs: train, validate, tell the callbacks, checkpoint. It does what Keras's `fit` does."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf

from nnrun import scratch
from nnrun.engine.batches import source_of
from nnrun.engine.callbacks import Callbacks
from nnrun.engine.checkpoint import CHECKPOINT_SECONDS, Checkpoint
from nnrun.engine.compiled import Compiled, Reusable
from nnrun.engine.deadline import Deadline
from nnrun.engine.execution import gains_inline, graph_optimizer_for
from nnrun.engine.failures import blaming
from nnrun.engine.jobs import (
    EpochDone,
    Event,
    Fitted,
    Logs,
    NetworkFacts,
    StepsDone,
    TrainJob,
)
from nnrun.engine.metrics import EpochMetrics
from nnrun.engine.network import Network
from nnrun.engine.order import epoch_order, steps_per_epoch
from nnrun.engine.short_epochs import ShortEpochs, are_short
from nnrun.errors import RunError, refusal


class Trainer:
    """Traced on construction, so that whatever Keras objects to is known before a run starts."""

    def __init__(
        self, job: TrainJob, network: Network, facts: NetworkFacts, reusable: Reusable | None = None
    ) -> None:
        """It may train a twin of the network from `reusable`, which is then `self.network`."""
        started = time.perf_counter()
        self._job, plan, self._facts = job, job.fit, facts
        copies: dict[int, tf.Tensor] = {}
        self._parts = {name: source_of(rows, job, copies) for name, rows in job.parts.items()}
        self._training = source_of(job.training, job, copies)

        self._metrics = EpochMetrics(job, network)
        compiled = Compiled(job, network, facts, self._metrics.take_logits)
        self._compiled = compiled = reusable.instead_of(compiled) if reusable else compiled
        self.network, self._train, self._score = compiled.network, compiled.train, compiled.score
        self._model = model = self.network.training
        self._optimizer = model.optimizer = compiled.optimizer
        with blaming("fit", "Check that the loss, the optimizer and the layers suit each other."):
            self._short: ShortEpochs | None = None
            passes = {self._train: self._training}
            if "validation" in self._parts:
                passes[self._score] = self._parts["validation"]
            if gains_inline(facts) and are_short(plan, passes.values(), len(job.training)):
                self._short = ShortEpochs(job, [*passes.items()])
            else:
                self._train.trace(self._training)
            self._score.trace(self._parts["train"])

        followed = dict(self._metrics.rises_when_better)
        if "validation" in job.parts:
            followed |= {f"val_{name}": rises for name, rises in followed.items()}
        self._callbacks = Callbacks(job, model, followed)
        self._rate_varies = isinstance(plan.learning_rate, dict) or any(
            spec["type"] == "ReduceLROnPlateau" for spec in plan.callbacks
        )
        self.history_columns = [*followed, *(["learning_rate"] if self._rate_varies else [])]
        self._history: list[Logs] = []
        self._steps_per_epoch = steps_per_epoch(plan, len(job.training))
        self._last_step = min(plan.epochs * self._steps_per_epoch, plan.max_steps or math.inf)
        self._steps, self._is_out_of_time = 0, False
        self._seconds = time.perf_counter() - started

    def fit(self, checkpoint: Path, report: Callable[[Event], None]) -> Fitted:
        """Train, going on from `checkpoint` if it exists, and leave the kept weights in place."""
        with graph_optimizer_for(self._facts):
            return self._fit(checkpoint, report)

    def _fit(self, checkpoint: Path, report: Callable[[Event], None]) -> Fitted:
        self._callbacks.begin(checkpoint.parent)
        if checkpoint.exists():
            self._restore(checkpoint)
        for epoch, logs in enumerate(self._history, 1):
            report(EpochDone(epoch, logs, is_replayed=True))
        saved_at = time.perf_counter()
        started, plan = saved_at - self._seconds, self._job.fit
        validation = self._validated_rows() / plan.batch_size
        self._deadline = Deadline((plan.time_limit or math.inf) - self._seconds, validation)
        while not self._is_done():
            for logs in self._next_epochs(len(self._history), report):
                self._history.append(logs)
                report(EpochDone(len(self._history), logs))
            self._seconds = (now := time.perf_counter()) - started
            # Nothing could go on from the middle of an epoch, so the last whole one's stays.
            is_whole = self._steps % self._steps_per_epoch == 0
            if is_whole and (self._is_done() or now - saved_at > CHECKPOINT_SECONDS):
                self._save(checkpoint)
                saved_at = now
            self._deadline.epoch_ended()
        self._optimizer.finalize_variable_values(self._model.trainable_weights)
        self._callbacks.require_scores(self._history)
        self._callbacks.end()
        if held_out := self._job.parts.get("validation"):
            self.network.settle(held_out, lambda: self._evaluate("validation", len(held_out))[1])

        keeper, epochs = self._callbacks.keeper, len(self._history)
        scored = {name: self._evaluate(name, len(rows)) for name, rows in self._job.parts.items()}
        return Fitted(
            history=self._history,
            kept_epoch=keeper.best_epoch + 1 if keeper and keeper.best_weights else epochs,
            stopped_early=self._model.stop_training,
            seconds=self._seconds,
            losses={name: loss for name, (loss, _) in scored.items()},
            outputs={name: self._without_logits(outputs) for name, (_, outputs) in scored.items()},
            steps_in_time=self._steps if self._is_out_of_time else None,
        )

    def _without_logits(self, outputs: np.ndarray) -> np.ndarray:
        if (units := self._model.output.shape[-1]) == outputs.shape[1]:
            return outputs
        return scratch.by_row(lambda rows: rows[:, :units], outputs)

    def _is_done(self) -> bool:
        return self._model.stop_training or self._is_out_of_time or self._steps >= self._last_step

    def _next_epochs(self, first: int, report: Callable[[Event], None]) -> Iterator[Logs]:
        if not self._short:
            yield self._run_epoch(first, report)
            return
        for epoch, passes in enumerate(self._short.next(first), first + 1):
            logs: Logs = {}
            for part, (rows, total, outputs) in zip(
                ("training", "validation"), passes, strict=False
            ):
                self._require_finite(total, part, epoch)
                truth = self._job.parts.get(part, self._job.training).truth[rows]
                logs |= self._logs(part, total / len(rows), truth, outputs)
            self._steps += self._steps_per_epoch
            yield logs

    def _logs(self, part: str, loss: float, truth: np.ndarray, outputs: np.ndarray) -> Logs:
        prefix, scores = "val_" * (part == "validation"), self._metrics(truth, outputs)
        return {prefix + name: value for name, value in ({"loss": loss} | scores).items()}

    def _run_epoch(self, epoch: int, report: Callable[[Event], None]) -> Logs:
        plan = self._job.fit
        logs = self._train_epoch(epoch, report)
        with self._averaged_weights():
            if "validation" in self._job.parts and (epoch + 1) % plan.validation_freq == 0:
                logs |= self._validate()
            if self._rate_varies:
                logs["learning_rate"] = float(np.asarray(self._optimizer.learning_rate))
            self._callbacks.end_epoch(epoch, logs)
        return logs

    def _validate(self) -> Logs:
        count = self._validated_rows()
        loss, outputs = self._evaluate("validation", count)
        return self._logs("validation", loss, self._job.parts["validation"].truth[:count], outputs)

    def _validated_rows(self) -> int:
        plan, rows = self._job.fit, self._job.parts.get("validation", ())
        return min(len(rows), (plan.validation_steps or 2**31) * plan.batch_size)

    def _train_epoch(self, epoch: int, report: Callable[[Event], None]) -> Logs:
        plan, rows = self._job.fit, self._job.training
        total, seen, step, truths = 0.0, 0, 0, []
        outputs = self._train.room_for(self._steps_per_epoch * self._train.batch_size)
        for order in epoch_order(plan, len(rows), self._job.seed, epoch, rows.inputs.row_bytes):
            if self._is_out_of_time:
                break
            truths.append(rows.truth[order])
            calls = self._train.over(self._training, order, total)
            for total, output in calls:
                self._require_finite(total, "training", epoch + 1)
                outputs[seen : seen + len(output)] = output
                taken = math.ceil(len(output) / plan.batch_size)
                seen, step, self._steps = seen + len(output), step + taken, self._steps + taken
                is_near = self._deadline.is_near(taken, step == self._steps_per_epoch)
                if is_near and self._steps < self._last_step:
                    self._is_out_of_time = True
                    break
                if step < self._steps_per_epoch:
                    report(StepsDone(epoch + 1, step, self._steps_per_epoch, total / seen))
        truth = np.concatenate(truths) if truths[1:] else truths[0]
        return self._logs("training", total / seen, truth[:seen], outputs[:seen])

    def _evaluate(self, part: str, count: int) -> tuple[float, np.ndarray]:
        outputs, seen, total = self._score.room_for(count), 0, 0.0
        for total, output in self._score.over(self._parts[part], np.arange(count, dtype=np.int32)):  # noqa: B007
            outputs[seen : (seen := seen + len(output))] = output
        self._require_finite(total, part, min(len(self._history) + 1, self._job.fit.epochs))
        return total / count, outputs

    def _require_finite(self, loss: float, part: str, epoch: int) -> None:
        if math.isfinite(loss):
            return
        inputs = self._job.parts.get(part, self._job.training).inputs
        sizes = (
            max(float(array.max()), -float(array.min())) * self._job.rescalings.get(name, (1,))[0]
            for name, array in inputs.items()
            if isinstance(array, np.ndarray)  # windows are always scaled
        )
        largest = max(sizes, default=0)
        if largest > 200:
            cause = f"inputs as large as {largest:,.0f}: try `preprocess.scale: standard`"
        elif self._job.fit.loss["type"] in ("Poisson", "KLDivergence"):
            cause = "the logarithm of a negative output: end with `activation: softplus`"
        else:
            rate = float(np.asarray(self._optimizer.learning_rate))
            cause = (
                f"too high a learning rate ({rate:g}): lower `fit.learning_rate`, or give the "
                "optimizer a `clipnorm`"
            )
        raise RunError(
            f"The {part} loss became {loss} in epoch {epoch}. A likely cause is {cause}."
        )

    @contextmanager
    def _averaged_weights(self) -> Iterator[None]:
        """With `use_ema` the averages are what is saved, so they are what is validated."""
        if swap := self._compiled.swap:
            swap([])
        yield
        if swap:
            swap([])

    def _save(self, path: Path) -> None:
        keeper = self._callbacks.keeper
        state = {
            "history": self._history,
            "seconds": self._seconds,
            "stopped": self._model.stop_training,
            "callbacks": self._callbacks.state(),
        }
        variables = [variable.numpy() for variable in self._compiled.variables]
        Checkpoint(variables, (keeper and keeper.best_weights) or [], state).save(path)

    def _restore(self, path: Path) -> None:
        saved, variables = Checkpoint.load(path), self._compiled.variables
        if [array.shape for array in saved.variables] != [tuple(v.shape) for v in variables]:
            raise refusal(path, "This checkpoint is of another model. Undo edits to config.yaml.")
        for variable, value in zip(variables, saved.variables, strict=True):
            variable.assign(value)
        self._history = saved.state["history"]
        self._steps = len(self._history) * self._steps_per_epoch
        self._seconds += saved.state["seconds"]
        self._model.stop_training = saved.state["stopped"]
        self._callbacks.restore(saved.state["callbacks"])
        if keeper := self._callbacks.keeper:
            keeper.best_weights = saved.best_weights or None
        if keeper and keeper.best_weights and keeper.monitor.startswith("val_"):
            # An earlier release may have defined the metric otherwise.
            latest = self._model.get_weights()
            self._model.set_weights(keeper.best_weights)
            keeper.best = self._validate()[keeper.monitor]
            self._model.set_weights(latest)
