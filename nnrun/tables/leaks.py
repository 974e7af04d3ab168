"""Finds features that give the target away, and so would not be known at prediction time."""

from collections.abc import Mapping

import numpy as np

from nnrun.counting import count_dissent, count_distinct, mid_ranks
from nnrun.errors import Problems
from nnrun.seeds import sorted_sample
from nnrun.tables.categories import Categories
from nnrun.tables.parsing import AMOUNTS, MEDIA, ColumnType, parse_column
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS = 4_000
_FEWEST_ROWS = 30  # below this, chance alone makes perfect matches
_MOST_TERMS = 20
_NEAR_EXACT = 0.999  # share of the target's variance
_STRAYS = 0.02  # the share of the other rows in which a cell may be filled all the same

LEAK = "likely leak"  # how the reason begins, unless the column is merely very close


def find_leaks(
    table: RawTable,
    types: Mapping[str, ColumnType],
    targets: Mapping[str, np.ndarray],
    classification: bool,
) -> dict[str, str]:
    """The typed columns that are likely leaks, or very close to one, each with a short reason."""
    if len(table) < _FEWEST_ROWS:
        return {}
    types = {name: each for name, each in types.items() if each.kind not in MEDIA}
    picks = sorted_sample(len(table), _SAMPLE_ROWS)
    sample = table.select(types).take(picks)
    features, problems = {}, Problems()
    for name, column_type in types.items():
        with problems.gathering():
            features[name] = column_values(sample, name, column_type)
    problems.raise_any()

    leaks: dict[str, str] = {}
    for target_name, all_values in targets.items():
        target = np.asarray(all_values, dtype=np.float64)[picks]
        known = np.isfinite(target)
        if known.sum() < _FEWEST_ROWS or np.ptp(target[known]) == 0:
            continue
        target, terms = target[known], {}
        for name, values in features.items():
            kind = types[name].kind
            if _reveals(values[known], kind, target, classification):
                leaks[name] = f"{LEAK}: it mirrors {target_name}"
            elif classification and _marks_a_class(np.isfinite(values[known]), target):
                leaks[name] = f"{LEAK}: whether it is filled gives {target_name} away"
            elif kind in AMOUNTS and not classification:
                terms[name] = values[known]
                if _is_close(values[known], target):
                    leaks.setdefault(name, f"it follows {target_name} very closely")
                elif _often_equals(values[known], target):
                    leaks.setdefault(name, f"it equals {target_name} in many rows")
        signs, is_exact = _summands(terms, target)
        if len(signs) > 1 - is_exact:
            formula = " ".join(f"{sign} {name}" for name, sign in signs.items()).removeprefix("+ ")
            exact, close = (
                f"{LEAK}: {formula} = {target_name}",
                f"{formula} is nearly {target_name}",
            )
            sure = {name: why for name, why in leaks.items() if why.startswith(LEAK)}
            leaks |= dict.fromkeys(signs, exact if is_exact else close) | sure
    return {name: leaks[name] for name in types if name in leaks}


def column_values(table: RawTable, name: str, column_type: ColumnType) -> np.ndarray:
    """Any column as floats: categories by their codes, and NaN where a cell is missing."""
    parsed = parse_column(table, name, column_type)
    if isinstance(parsed, Categories):
        return np.where(parsed.codes < 0, np.nan, parsed.codes)
    return parsed


def _reveals(values: np.ndarray, kind: str, target: np.ndarray, classification: bool) -> bool:
    filled = np.isfinite(values)
    if classification or kind in ("category", "tags"):
        is_enough = filled.sum() >= max(_FEWEST_ROWS, len(values) / 2)
        return bool(is_enough and _is_recoding(values[filled], target[filled]))
    values, target = values[filled], target[filled]
    # A date that orders a running total is an honest cause of it.
    if kind not in AMOUNTS or not _is_close(values, target):
        return False
    values, target, steps = *(e / np.abs(e).max() for e in (values, target)), (values, target)
    slope, offset = np.polyfit(values, target, 1)
    sizes = [_rounding(each) / np.abs(each).max() for each in steps]
    if _is_rounding(target - slope * values - offset, [slope * sizes[0], sizes[1]]):
        return True
    return _is_a_curve(values, np.sign(slope) * target, sizes)


def _is_a_curve(values: np.ndarray, target: np.ndarray, steps: list[float]) -> bool:
    """Such as a logarithm: it never falls, and unlike a running total it rises smoothly."""
    order = np.lexsort((target, values))
    x, firsts = np.unique(values[order], return_index=True)
    if (np.diff(target[order]) < 0).any() or len(x) < 3:
        return False
    y = target[order][firsts]
    slopes = (y[2:] - y[:-2]) / (x[2:] - x[:-2])
    errors = np.abs(y[:-2] + slopes * (x[1:-1] - x[:-2]) - y[1:-1])
    return bool(np.mean(errors <= 0.02 * (y[2:] - y[:-2]) + slopes * steps[0] + steps[1]) > 0.9)


def _often_equals(values: np.ndarray, target: np.ndarray) -> bool:
    """In a fifth of the rows, and many times as often as beside another row's target."""
    by_chance = np.mean(values == np.random.default_rng(0).permutation(target))
    return bool(np.mean(values == target) >= max(0.2, 20 * by_chance))


def _is_close(values: np.ndarray, target: np.ndarray) -> bool:
    if (filled := np.isfinite(values)).sum() < _FEWEST_ROWS:
        return False
    values, target = values[filled], target[filled]
    return _is_linear(values, target) or _is_linear(mid_ranks(values), mid_ranks(target), 0.9999)


def _rounding(values: np.ndarray) -> float:
    """The step to which numbers were rounded. It is never taken for finer than float32."""
    finest = float(np.abs(values).max()) * 2e-7
    steps = (10.0**power for power in range(6, -8, -1) if 10.0**power > finest)
    return next(
        (s for s in steps if np.abs(values - (values / s).round() * s).max() <= finest), finest
    )


def _is_rounding(errors: np.ndarray, steps: list[float]) -> bool:
    """Rounding to a step adds a twelfth of its square to the variance."""
    return bool(np.mean(np.square(errors)) <= 1.5 * np.sum(np.square(steps)) / 12)


def _marks_a_class(is_filled: np.ndarray, target: np.ndarray) -> bool:
    """Such as a reason for leaving, which only those who left have. Or the same for several."""
    if is_filled.all():
        return False
    codes = np.unique(target, return_inverse=True)[1]
    is_marked = (np.bincount(codes, is_filled) / np.bincount(codes) > 0.5)[codes]
    if min(is_marked.sum(), (~is_marked).sum()) < 5:
        return False
    strays = [np.mean(is_filled[~is_marked]), np.mean(~is_filled[is_marked])]
    # Beside a rare class, even a few strays make it a mere hint.
    is_telling = np.sum(is_filled != is_marked) <= 0.7 * min(is_marked.sum(), (~is_marked).sum())
    return bool(is_telling and min(strays) <= _STRAYS and max(strays) <= 2.5 * _STRAYS)


def _is_recoding(values: np.ndarray, target: np.ndarray) -> bool:
    """Each must tell the other. A measurement with a threshold tells the class, but not back."""
    if count_distinct(values) - 1 >= len(values) / 4:
        return False
    first, second = (np.unique(each, return_inverse=True)[1] for each in (values, target))
    return _tells(first, second) and _tells(second, first)


def _tells(given: np.ndarray, asked: np.ndarray) -> bool:
    """Whether knowing one code removes nearly all the errors of guessing the other."""
    blind_errors = len(asked) - np.bincount(asked).max()
    return bool(blind_errors >= 5 and count_dissent(given, asked) <= 0.03 * blind_errors)


def _is_linear(values: np.ndarray, target: np.ndarray, share: float = _NEAR_EXACT) -> bool:
    if values.min() == values.max() or target.min() == target.max():
        return False
    scaled = [each / np.abs(each).max() for each in (values, target)]  # squares must not overflow
    return bool(np.corrcoef(*scaled)[0, 1] ** 2 >= share)


def _summands(terms: Mapping[str, np.ndarray], target: np.ndarray) -> tuple[dict[str, str], bool]:
    """The features that add up to the target, each with its sign, and whether exactly."""
    names, complete = [], np.ones(len(target), dtype=bool)
    for name in sorted(terms, key=lambda name: np.isnan(terms[name]).sum()):
        remaining = complete & (np.abs(terms[name]) < 1e100)
        if remaining.sum() >= max(_FEWEST_ROWS, len(target) / 4):
            names.append(name)
            complete = remaining
    if len(names) < 2:
        return {}, False
    matrix, target = np.stack([terms[name][complete] for name in names], axis=1), target[complete]
    chosen = _best_columns(matrix, target)
    centred = matrix[:, chosen] - matrix[:, chosen].mean(axis=0)
    weights: np.ndarray = np.linalg.lstsq(centred, target - target.mean())[0].round()
    error = np.abs(matrix[:, chosen] @ weights - target)
    if np.abs(weights).max(initial=0) != 1 or error.mean() > 0.002 * target.std():
        return {}, False
    used = sorted(zip(chosen, weights, strict=True), key=lambda pair: (-pair[1], pair[0]))
    steps = [_rounding(matrix[:, column]) for column, weight in used if weight]
    signs = {names[column]: "+" if weight > 0 else "-" for column, weight in used if weight}
    return signs, _is_rounding(error, [*steps, _rounding(target)])


def _best_columns(matrix: np.ndarray, target: np.ndarray) -> list[int]:
    """Forward selection. Unlike one fit to all the columns, it is not misled by collinear ones."""
    columns, residual = matrix - matrix.mean(axis=0), target - target.mean()
    sizes, total = (columns**2).sum(axis=0), residual @ residual
    chosen: list[int] = []
    while len(chosen) < _MOST_TERMS and residual @ residual > 1e-12 * total:
        left = np.einsum("ij,ij->j", columns, columns)
        usable = left > 1e-10 * sizes
        if not usable.any():
            break
        gains = np.where(usable, (residual @ columns) ** 2 / np.where(usable, left, 1), -1)
        chosen.append(best := int(gains.argmax()))
        direction = columns[:, best] / np.sqrt(left[best])
        residual = residual - direction * (direction @ residual)
        columns -= np.outer(direction, direction @ columns)
    return chosen
