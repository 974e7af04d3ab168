"""What the engine process can be asked to do."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine import convert, own_code
from nnrun.engine.compiled import Reusable
from nnrun.engine.ensemble import build_ensemble
from nnrun.engine.failures import blaming
from nnrun.engine.forecaster import build_forecaster
from nnrun.engine.jobs import (
    EnsembleDesign,
    Event,
    Fitted,
    ForecasterDesign,
    LayerFacts,
    NetworkFacts,
    OtherThreadsNeeded,
    PythonDesign,
    Service,
    Sketch,
    StackDesign,
    TrainJob,
    Traits,
)
from nnrun.engine.model_file import load_model, save_model
from nnrun.engine.network import Network
from nnrun.engine.probe import probe
from nnrun.engine.sizing import choose_threads, halves, require_room_for_weights, size_up
from nnrun.engine.stack import build_python, build_stack, draft_python, draft_stack
from nnrun.engine.trainer import Trainer
from nnrun.engine.transfer import load_weights, saved_layers
from nnrun.inputs import Inputs

_BUILDERS: dict[type, Callable[[Any, TrainJob], Network]] = {
    StackDesign: build_stack,
    PythonDesign: build_python,
    EnsembleDesign: build_ensemble,
    ForecasterDesign: build_forecaster,
}
_DRAFTERS: dict[type, Callable[..., Network]] = {
    StackDesign: draft_stack,
    PythonDesign: draft_python,
}


class Tasks(Service):
    def __init__(self) -> None:
        self._trainer: Trainer | None = None
        self._model: keras.Model = None
        self._forward: Callable[..., tf.Tensor] | None = None
        self._recipe: dict[str, Any] | None = None
        self._probed: tuple[Sketch, Traits] | None = None
        self._reusable = Reusable()
        # The user's keras.json must not change the numbers.
        keras.config.set_floatx("float32")
        keras.config.set_epsilon(1e-7)
        keras.config.set_image_data_format("channels_last")
        keras.config.disable_traceback_filtering()
        tf.debugging.disable_traceback_filtering()
        tf.config.experimental.enable_op_determinism()
        _use_runners(cores=1)  # for a process that only predicts

    def probe(self, sketch: Sketch) -> Traits:
        _use_runners(sketch.cores)
        if self._probed and self._probed[0] == sketch:  # as in a sweep's next trial
            return self._probed[1]
        draft = partial(_DRAFTERS[type(sketch.design)], sketch.design, sketch.shapes)
        require_room_for_weights(layers := self._outline(draft, sketch.code))
        threads = sketch.threads or choose_threads(layers, sketch.batch_size, sketch.cores)
        with suppress(OtherThreadsNeeded):
            _use_threads(1 if halves(layers, sketch.batch_size, threads) else threads)
        _start_afresh(sketch.code)
        keras.utils.set_random_seed(0)
        model = draft().training
        with blaming("model", "The network could not be run on a few rows."):
            self._probed = sketch, probe(model, sketch)
        return self._probed[1]

    def set_up(self, job: TrainJob) -> NetworkFacts:
        _use_runners(job.cores)
        facts = size_up(job, self._outline(partial(build, job), job.code, job.first_threads))
        _use_threads(1 if facts.is_halved else facts.threads)
        saved = saved_layers(job.start) if job.start else []
        _start_afresh(job.code)
        keras.utils.set_random_seed(job.weights_seed)
        network = build(job)
        notes = load_weights(network, saved, job.start.has_same_head) if job.start else []
        self._trainer = Trainer(job, network, facts, self._reusable)
        self._model = self._trainer.network.inference
        self._recipe = network.recipe if job.code else None
        return replace(facts, history_columns=self._trainer.history_columns, notes=notes)

    def _outline(
        self, make: Callable[[], Network], code: dict[str, bytes], threads: int = 1
    ) -> list[LayerFacts]:
        self._trainer = self._model = self._forward = None
        _start_afresh(code)
        with suppress(OtherThreadsNeeded):  # a first guess, as some layers start TensorFlow
            _use_threads(threads)
        # In a graph that never runs, no weight is allocated.
        with tf.Graph().as_default():
            keras.utils.set_random_seed(0)  # or a random operation would be refused
            return make().describe()

    def fit(self, checkpoint: Path, report: Callable[[Event], None]) -> Fitted:
        trainer, self._trainer = self._trainer, None
        assert trainer
        return trainer.fit(checkpoint, report)

    def save(self, path: Path) -> None:
        save_model(self._model, path, self._recipe)

    def load(self, path: Path, threads: int, code: dict[str, bytes]) -> None:
        with suppress(OtherThreadsNeeded):
            _use_threads(threads)
        self._model, self._forward = load_model(path, code), None

    def forward(self, inputs: Inputs) -> np.ndarray:
        return self._forward_function()(*inputs.values()).numpy()

    def _forward_function(self) -> Callable[..., tf.Tensor]:
        self._forward = self._forward or convert.forward_function(self._model)
        return self._forward

    def to_onnx(self) -> bytes:
        return convert.to_onnx(self._model, self._forward_function())

    def export(self, format: str, path: Path, inputs: Inputs) -> np.ndarray:
        return convert.EXPORTERS[format](self._model, path, inputs)


def _start_afresh(code: dict[str, bytes]) -> None:
    keras.utils.clear_session(free_memory=False)  # layer names count from the start again
    own_code.use(code)


def _use_runners(cores: int) -> None:
    """A layer's two gradients can be taken at once. This changes no number, so it may come late."""
    with suppress(RuntimeError):
        tf.config.threading.set_inter_op_parallelism_threads(min(cores, 2))


def _use_threads(threads: int) -> None:
    """For each operation. TensorFlow's first one fixes the count for the life of the process."""
    try:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
    except RuntimeError as error:
        raise OtherThreadsNeeded(threads) from error


def build(job: TrainJob) -> Network:
    return _BUILDERS[type(job.design)](job.design, job)
