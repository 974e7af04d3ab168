"""Between a forecast's two forms: a row for each origin, and a row for each step that is scored.

An origin's row has its targets, NaN where there is none; the level and the spread by which its
window is standardised; and the error that counts as 1 in `mase`.
"""

import numpy as np

_LARGEST_SCORE = 30


def by_origin(
    targets: np.ndarray, level: np.ndarray, spread: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    return np.column_stack([targets, level, spread, scale])


def is_scored(origins: np.ndarray) -> np.ndarray:
    return np.isfinite(origins[:, :-3])


def standardised(origins: np.ndarray) -> np.ndarray:
    scores = (origins[:, :-3] - origins[:, [-3]]) / origins[:, [-2]]
    return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE).astype(np.float32)


def in_own_units(origins: np.ndarray, outputs: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """Without the digits that float32 only makes up."""
    digits = (4 - np.floor(np.log10(origins[:, -2:].max(axis=1, keepdims=True)))).clip(0)
    values = np.round((outputs * origins[:, [-2]] + origins[:, [-3]]) * 10**digits) / 10**digits
    return np.maximum(values, floor)


def weights(origins: np.ndarray) -> np.ndarray:
    """With these, an error counts by the scale of its series, and not by that of its window."""
    ratios = np.square(origins[:, -2] / origins[:, -1])
    ratios = ratios.clip(max=10 * max(1, np.median(ratios)))
    return ratios / ratios.mean()


def truth_by_step(origins: np.ndarray) -> np.ndarray:
    """The target, and the scale of `mase`."""
    rows, steps = np.nonzero(is_scored(origins))
    return np.column_stack([origins[rows, steps], origins[rows, -1]])


def by_step(origins: np.ndarray, outputs: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    return in_own_units(origins, outputs, floor)[is_scored(origins)][:, None]
