"""Row numbers to tensors, inside the compiled loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine.jobs import Rows, TrainJob
from nnrun.inputs import Windows, cut_windows


@dataclass(frozen=True)
class Batch:
    inputs: list[tf.Tensor]
    """float32, in the order of the network's inputs."""
    targets: tf.Tensor
    weights: tf.Tensor | None = None
    members: tf.Tensor | None = None
    """Each member's share of each row."""


class Source(Protocol):
    """Its tensors are arguments of the loop, so that sources of one form share a trace."""

    form: tuple[str, ...]
    tensors: list[tf.Tensor]

    def batch(self, tensors: Sequence[tf.Tensor], rows: tf.Tensor) -> Batch: ...


class Resident:
    """Rows that stay in memory as tensors. Those that share an array share it through `copies`."""

    def __init__(self, rows: Rows, job: TrainJob, copies: dict[int, tf.Tensor]) -> None:
        self._rescalings = [job.rescalings.get(name) for name in rows.inputs]
        arrays, weights = {"targets": job.objective.targets(rows.truth)}, rows.weights
        if rows.members is not None:
            # Each row then counts once, shared among its members.
            members = rows.members.astype(np.float32)
            arrays["members"] = share = members / members.mean(axis=1, keepdims=True)
            weights = share if weights is None else share * weights[:, None]
        if weights is not None:
            arrays["weights"] = weights.astype(np.float32)
        held = self._held(rows)
        for array in held:
            if id(array) not in copies:
                copies[id(array)] = tf.constant(array)
        self.form = tuple(arrays)
        self.tensors = [*map(tf.constant, arrays.values()), *(copies[id(each)] for each in held)]

    def _held(self, rows: Rows) -> list[np.ndarray]:
        return [*rows.inputs.values()]

    def batch(self, tensors: Sequence[tf.Tensor], rows: tf.Tensor) -> Batch:
        gathered = [tf.gather(tensor, rows) for tensor in tensors]
        inputs = []
        for values, rescaling in zip(gathered[len(self.form) :], self._rescalings, strict=True):
            values = tf.cast(values, tf.float32)
            inputs.append(values * rescaling[0] + rescaling[1] if rescaling else values)
        return Batch(inputs, **dict(zip(self.form, gathered, strict=False)))


class Windowed(Resident):
    """Series that stay in memory once, from which each batch's windows are cut."""

    _length: int

    def _held(self, rows: Rows) -> list[np.ndarray]:
        (windows,) = rows.inputs.values()
        assert isinstance(windows, Windows)
        self._length = windows.length
        return [windows.bounds, windows.scaling, windows.values]

    def batch(self, tensors: Sequence[tf.Tensor], rows: tf.Tensor) -> Batch:
        *gathered, bounds, scaling = (tf.gather(tensor, rows) for tensor in tensors[:-1])
        windows = cut_windows(keras.ops, tensors[-1], bounds, scaling, self._length)
        return Batch([windows], **dict(zip(self.form, gathered, strict=True)))
