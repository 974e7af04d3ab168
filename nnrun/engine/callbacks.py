"""Keras's own callbacks, checked before training, with state that can be saved."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from nnrun.engine.failures import blaming
from nnrun.engine.internals import callback_state, restore_callback
from nnrun.engine.jobs import Logs, Spec, TrainJob
from nnrun.engine.objects import make
from nnrun.errors import RunError, refusal, suggest


class Callbacks:
    def __init__(
        self, job: TrainJob, model: keras.Model, rises_when_better: dict[str, bool | None]
    ) -> None:
        if job.is_begun:  # format 1 took the lowest for the best
            rises_when_better = {name: bool(rises) for name, rises in rises_when_better.items()}
        self._all = [
            _make(f"fit.callbacks.{index}", spec, rises_when_better)
            for index, spec in enumerate(job.fit.callbacks)
        ]
        self._model = model
        stoppers = (each for each in self._all if getattr(each, "restore_best_weights", False))
        self.keeper: keras.callbacks.EarlyStopping | None = next(stoppers, None)

    def begin(self, folder: Path) -> None:
        self._model.stop_training = False
        for callback in self._all:
            if isinstance(callback, keras.callbacks.TensorBoard):
                callback.log_dir = str(folder / callback.log_dir)
            callback.set_model(self._model)
            callback.on_train_begin()

    def end_epoch(self, epoch: int, logs: Logs) -> None:
        for callback in self._all:
            callback.on_epoch_end(epoch, dict(logs))

    def require_scores(self, history: list[Logs]) -> None:
        name = self.keeper.monitor if self.keeper else "loss"
        if (values := [logs[name] for logs in history if name in logs]) and np.isnan(values).all():
            raise RunError(
                f'"{name}" was NaN in every epoch, so none is the best. Monitor another.'
            )

    def end(self) -> None:
        for callback in self._all:
            callback.on_train_end()

    def state(self) -> list[dict[str, Any]]:
        return [*map(callback_state, self._all)]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for callback, values in zip(self._all, state, strict=True):
            restore_callback(callback, values)


def _make(
    place: str, spec: Spec, rises_when_better: dict[str, bool | None]
) -> keras.callbacks.Callback:
    if spec["type"] != "TensorBoard":
        monitor = spec.get("monitor", "val_loss")
        if monitor not in rises_when_better:
            advice = suggest(monitor, rises_when_better)
            if monitor.startswith("val_") and "val_loss" not in rises_when_better:
                advice = "There are no validation rows: set `split.validation`, or `monitor: loss`."
            elif f"val_{monitor.removeprefix('val_')}" not in advice:
                advice = f"Add the metric to `fit.metrics`, or follow another. {advice}"
            raise refusal(place, f'The history has no "{monitor}" to monitor. {advice}')
        if spec.get("mode", "auto") == "auto":
            if rises_when_better[monitor] is None:
                message = f'Nothing says whether "{monitor}" is better high or low.'
                raise refusal(place, f"{message} Add `mode: max` or `mode: min`.")
            spec = spec | {"mode": "max" if rises_when_better[monitor] else "min"}
        elif spec["mode"] not in ("min", "max"):
            raise refusal(f"{place}.mode", "Choose from: auto, min, max.")
    with blaming(place, "Check the callback's arguments."):
        return make("callback", spec)
