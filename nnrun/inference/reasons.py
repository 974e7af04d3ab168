"""Shapley values by original column, against the average over training rows.

A row is walked to from a few anchor rows, a column at a time, in some order and in its reverse.
What sets the anchors apart from the whole background is worked out once, and added. So the effects
always add up, and are exact where columns do not interact.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from nnrun.errors import refusal
from nnrun.heads.base import Head
from nnrun.inference.guides import Guides
from nnrun.inputs import Inputs
from nnrun.limits import rows_per_batch
from nnrun.seeds import even_positions

# For one row: the network's parameters times the points at which it is asked.
_WORK, _MOST_POINTS, _FEWEST_ANCHORS, _MOST_ANCHORS = 100_000_000, 1_024, 3, 32
_BACKGROUND_POINTS, _MOST_COLUMNS = 20_000, 1_000


class Reasons:
    def __init__(
        self,
        head: Head,
        guides: Guides,
        inputs: list[str],
        predict: Callable[[Inputs], np.ndarray],
        parameters: int,
    ) -> None:
        self._head, self._predict = head, predict
        self._names, self._spans = guides.arrays["columns"], guides.arrays["spans"]
        if (count := len(self._names)) > _MOST_COLUMNS:
            message = f"This model has {count:,} columns, and the limit is {_MOST_COLUMNS:,}."
            raise refusal("explain", f"{message} Train on fewer.")
        self._background = background = guides.background(inputs)
        points = min(_MOST_POINTS, _WORK // max(parameters, 1))
        anchors = min(max(points // (2 * count), _FEWEST_ANCHORS), _MOST_ANCHORS, background.rows)
        self._anchors = even_positions(background.rows, anchors)
        self._random = np.random.default_rng(0)
        turns = np.array([self._random.permutation(count) for _ in range(anchors)])
        self._turns = np.vstack([turns, count - 1 - turns])

    @cached_property
    def average(self) -> np.ndarray:
        """Of each output."""
        return self._outputs(self._background).mean(axis=0)

    def columns(self, inputs: Inputs, predicted: np.ndarray, count: int) -> dict[str, np.ndarray]:
        """The largest effects first."""
        explained, columns = self._head.explained(predicted), {}
        picks = np.column_stack([*explained.values()])
        step = rows_per_batch(self._turns.size * (inputs.width + predicted.shape[1]))
        batches = (slice(start, start + step) for start in range(0, inputs.rows, step))
        effects = np.concatenate(
            [np.take_along_axis(self._effects(inputs.take(b)), picks[b, None], 2) for b in batches]
        )
        for suffix, own in zip(explained, effects.transpose(2, 0, 1), strict=True):
            order = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :count]
            for rank, chosen in enumerate(order.T, 1):
                columns[f"reason_{rank}{suffix}"] = self._names[chosen]
                columns[f"effect_{rank}{suffix}"] = own[np.arange(len(own)), chosen].astype("f")
        return columns

    def _effects(self, inputs: Inputs) -> np.ndarray:
        """By row, column and output."""
        walks = len(self._turns)
        ends = inputs.take(np.repeat(np.arange(inputs.rows), walks))
        starts = self._background.take(np.tile(self._anchors, 2 * inputs.rows))
        changes = self._walk(starts, ends, np.tile(self._turns, (inputs.rows, 1)))
        return changes.reshape(inputs.rows, walks, *changes.shape[1:]).mean(axis=1) + self._offsets

    @cached_property
    def _offsets(self) -> np.ndarray:
        """The effects of the anchors themselves."""
        background, count, anchors = self._background, len(self._names), self._anchors
        rows = min(background.rows, max(4 * len(anchors), _BACKGROUND_POINTS // count))
        starts = even_positions(background.rows, rows)
        ends = self._random.permutation(np.resize(anchors, rows))
        turns = self._random.permuted(np.tile(np.arange(count), (rows, 1)), axis=1)
        step = rows_per_batch(count * (background.width + len(self.average)))
        # Anchors that have had one walk more than others must not count for more.
        weights = 1 / np.bincount(ends)[ends] / len(anchors)
        offsets = np.zeros((count, len(self.average)))
        for some in (slice(at, at + step) for at in range(0, rows, step)):
            changes = self._walk(
                background.take(starts[some]), background.take(ends[some]), turns[some]
            )
            offsets += np.tensordot(weights[some], changes, 1)
        left = self._outputs(background.take(anchors)).mean(axis=0) - self.average - offsets.sum(0)
        shares = np.abs(offsets) + 1e-30
        return offsets + left * shares / shares.sum(axis=0)

    def _walk(self, starts: Inputs, ends: Inputs, turns: np.ndarray) -> np.ndarray:
        """What each column changes when its turn comes: by walk, column and output."""
        walks, count = turns.shape
        owners, differs = {}, np.zeros((walks, count), bool)
        for at, (name, start) in enumerate(starts.items()):
            own = np.flatnonzero(self._spans[:, 0] == at)
            owners[name] = np.repeat(own, self._spans[own, 2] - self._spans[own, 1])
            is_other = (start != ends[name]).reshape(walks, len(owners[name]), -1).any(axis=2)
            differs[:, own] = np.logical_or.reduceat(is_other, self._spans[own, 1], axis=1)
        # A column that is the same at both ends changes nothing, so the network is not asked.
        is_new = np.ones((walks, count + 1), bool)
        np.put_along_axis(is_new, turns + 1, differs, axis=1)
        (walk, done), points = np.nonzero(is_new), Inputs()
        for name, start in starts.items():
            is_taken = turns[:, owners[name]][walk] < done[:, None]
            is_taken = is_taken.reshape(len(walk), -1, *[1] * (start.ndim - 2))
            points[name] = np.where(is_taken, ends[name][walk], start[walk])
        outputs = self._outputs(points)[np.cumsum(is_new).reshape(is_new.shape) - 1]
        return np.take_along_axis(np.diff(outputs, axis=1), turns[:, :, None], axis=1)

    def _outputs(self, inputs: Inputs) -> np.ndarray:
        return self._predict(inputs).astype(np.float64)
