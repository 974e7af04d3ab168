"""Row numbers to tensors, inside the compiled loop."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from nnrun import limits, scratch
from nnrun.engine.jobs import Rows, TrainJob
from nnrun.inputs import Windows, cut_windows

_STAGES_IN_LARGE, _BYTES_BESIDE_A_ROW = 8, 32


@dataclass(frozen=True)
class Batch:
    inputs: list[tf.Tensor]
    """float32, in the order of the network's inputs."""
    targets: tf.Tensor
    weights: tf.Tensor | None = None
    members: tf.Tensor | None = None
    """Each member's share of each row."""


# Row numbers, and the tensors that they are rows of.
Stage = tuple[np.ndarray, list[tf.Tensor]]


class Source(Protocol):
    """Its tensors are arguments of the loop, so that sources of one form share a trace."""

    form: tuple[str, ...]
    tensors: list[tf.Tensor]

    def stages(self, order: np.ndarray, batch_size: int) -> Iterator[Stage]:
        """The order in stretches of whole batches."""

    def batch(self, tensors: Sequence[tf.Tensor], rows: tf.Tensor) -> Batch: ...


class Resident:
    """Rows that stay in memory as tensors. Those that share an array share it through `copies`."""

    def __init__(self, rows: Rows, job: TrainJob, copies: dict[int, tf.Tensor]) -> None:
        self._rescalings = [job.rescalings.get(name) for name in rows.inputs]
        arrays, held = _beside_the_inputs(rows, job), self._held(rows)
        for array in held:
            if id(array) not in copies:
                copies[id(array)] = tf.constant(array)
        self.form = tuple(arrays)
        self.tensors = [*map(tf.constant, arrays.values()), *(copies[id(each)] for each in held)]

    def _held(self, rows: Rows) -> list[np.ndarray]:
        return [*rows.inputs.values()]

    def stages(self, order: np.ndarray, batch_size: int) -> Iterator[Stage]:
        yield order, self.tensors

    def batch(self, tensors: Sequence[tf.Tensor], rows: tf.Tensor) -> Batch:
        gathered = [tf.gather(tensor, rows) for tensor in tensors]
        inputs = []
        for values, rescaling in zip(gathered[len(self.form) :], self._rescalings, strict=True):
            values = tf.cast(values, tf.float32)
            inputs.append(values * rescaling[0] + rescaling[1] if rescaling else values)
        return Batch(inputs, **dict(zip(self.form, gathered, strict=False)))


class Mapped(Resident):
    """Rows in a mapped file. A thread reads the next stretch while the loop takes this one."""

    def __init__(self, rows: Rows, job: TrainJob) -> None:
        super().__init__(rows.head(1), job, {})
        self._rows, self._job = rows, job

    def stages(self, order: np.ndarray, batch_size: int) -> Iterator[Stage]:
        batch_bytes = batch_size * (self._rows.inputs.row_bytes + _BYTES_BESIDE_A_ROW)
        step = batch_size * max(1, limits.LARGE_BYTES // _STAGES_IN_LARGE // batch_bytes)
        starts = range(0, len(order), step)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._stage, order[:step])
            for start in starts:
                stage = coming.result()
                if len(rows := order[start + step : start + 2 * step]):
                    coming = reader.submit(self._stage, rows)
                yield stage

    def _stage(self, order: np.ndarray) -> Stage:
        rows = self._rows.take(order)
        arrays = [*_beside_the_inputs(rows, self._job).values(), *rows.inputs.values()]
        return np.arange(len(order), dtype=np.int32), [*map(tf.constant, arrays)]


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


def source_of(rows: Rows, job: TrainJob, copies: dict[int, tf.Tensor]) -> Source:
    if job.objective.are_origins:
        return Windowed(rows, job, copies)
    size = max(len(rows), len(job.training)) * rows.inputs.row_bytes
    is_mapped = scratch.is_large(size) and any(map(scratch.is_mapped, rows.inputs.values()))
    return Mapped(rows, job) if is_mapped else Resident(rows, job, copies)


def _beside_the_inputs(rows: Rows, job: TrainJob) -> dict[str, np.ndarray]:
    arrays, weights = {"targets": job.objective.targets(rows.truth)}, rows.weights
    if rows.members is not None:
        # Each row then counts once, shared among its members.
        members = rows.members.astype(np.float32)
        arrays["members"] = share = members / members.mean(axis=1, keepdims=True)
        weights = share if weights is None else share * weights[:, None]
    if weights is not None:
        arrays["weights"] = weights.astype(np.float32)
    return arrays
