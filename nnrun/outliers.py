"""Values that lie far beyond all others, as a typo or a marker such as 999999 does."""

import numpy as np

from nnrun.scaling import median_in_place

_FEWEST_VALUES, _MOST_SHARE = 20, 0.05
# So many times further from the median than any other value.
_LEAP = 20


def is_wild(values: np.ndarray) -> np.ndarray:
    """A long tail that thins out smoothly has none. Nor has a column that is mostly one value."""
    known = values[np.isfinite(values)]
    if len(known) < _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    # In place, as a column may be very long.
    median = median_in_place(known)
    ranked = np.abs(known - median, out=known if known.dtype.kind == "f" else None)
    ranked.sort()
    ranked = ranked[ranked.searchsorted(0, "right") : ranked.searchsorted(np.inf)]
    most = min(max(2, int(_MOST_SHARE * len(known))), len(ranked) // 4)
    if not most or ranked[-1] / _LEAP <= ranked[-most - 1]:
        return np.zeros(len(values), bool)
    inner = np.arange(len(ranked) - most - 1, len(ranked) - 1)
    # The longer the tail below a gap, the wider gaps it makes by itself.
    # Its last few values are passed over, since they may be smaller typos.
    stretch = ranked[inner - min(3, len(ranked) // 100)] / ranked[(0.75 * inner).astype(int)]
    leaps = inner[ranked[inner + 1] / ranked[inner] > np.maximum(_LEAP, stretch**2)]
    if not len(leaps):
        return np.zeros(len(values), bool)
    return np.abs(values - median) > ranked[leaps[0]]
