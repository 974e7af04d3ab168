"""Where a noisy loss curve is heading at its end."""

import math
from dataclasses import dataclass

import numpy as np

FEWEST_EPOCHS = 5

_STRETCHES = 8
_SMALLEST_MOVE = 0.03
_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Trend:
    """The last third of a curve. Changes are shares of its level."""

    first_epoch: int
    last_epoch: int
    start: float
    end: float
    change: float
    error: float
    """The standard error of `change`."""
    rebound: float
    """How far the end lies above the curve's lowest stretch."""
    lowest: float
    lowest_epoch: int
    is_near_zero: bool

    @property
    def _moves(self) -> bool:
        return abs(self.change) > max(_SMALLEST_MOVE, _STANDARD_ERRORS * self.error)

    @property
    def falls(self) -> bool:
        return self._moves and self.change < 0

    @property
    def rises(self) -> bool:
        return self._moves and self.change > 0

    @property
    def is_flat(self) -> bool:
        """A curve too noisy to tell neither falls, nor rises, nor is flat."""
        return not self._moves and abs(self.change) + self.error < 2 * _SMALLEST_MOVE


def _medians(values: np.ndarray, count: int) -> np.ndarray:
    """Of consecutive stretches, which spikes do not move and which are nearly independent."""
    return np.array([np.median(part) for part in np.array_split(values, min(count, len(values)))])


def trend(epochs: np.ndarray, losses: np.ndarray, floor: float) -> Trend:
    """Changes of a loss below `floor` are measured against that, since it has nowhere to go."""
    window = max(FEWEST_EPOCHS, len(losses) // 3)
    x, y = (_medians(values[-window:], _STRETCHES) for values in (epochs, losses))
    x = (x - x.mean()) / (x[-1] - x[0])
    slope = float(x @ y / (x @ x))
    scatter = float(np.square(y - y.mean() - slope * x).sum()) / (len(x) - 2)
    level = max(abs(float(y.mean())), floor)
    lowest_stretch = float(_medians(losses, 3 * _STRETCHES).min())
    return Trend(
        first_epoch=int(epochs[-window]),
        last_epoch=int(epochs[-1]),
        start=float(losses[-window]),
        end=float(losses[-1]),
        change=slope / level,
        error=math.sqrt(scatter / float(x @ x)) / level,
        rebound=(float(y[-3:].min()) - lowest_stretch) / max(abs(lowest_stretch), floor),
        lowest=float(losses.min()),
        lowest_epoch=int(epochs[losses.argmin()]),
        is_near_zero=bool(np.abs(y).max() < _SMALLEST_MOVE * floor),
    )
