"""Fits the inputs' preprocessing. It is given the training rows and no others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nnrun.datasets.arrays import check_inputs
from nnrun.datasets.examples import Examples
from nnrun.limits import BATCH_VALUES
from nnrun.preprocess.depth import fit_white, on_8_bit_scale
from nnrun.preprocess.features import DATE_PARTS, CategoryFeature, NumberFeature
from nnrun.preprocess.inputs import (
    ArrayInputs,
    Feature,
    Parsed,
    map_columns,
    row_means,
    rows_per_batch,
)
from nnrun.preprocess.scaling import Scaling, fit_scaling
from nnrun.tables.categories import is_common
from nnrun.tables.columns import Categories, ColumnType
from nnrun.tables.gaps import FRAME_GAPS
from nnrun.tables.names import fold

if TYPE_CHECKING:
    from nnrun.config.schema import Preprocess


def fit_features(
    parsed: Parsed,
    types: Mapping[str, ColumnType],
    settings: Preprocess,
    marks_filled: bool,
    rows: int,
) -> list[Feature]:
    methods = {fold(name): method for name, method in settings.columns.items()}

    def fit(name: str) -> Feature:
        if types[name].kind == "category":
            return _fit_category(name, types[name], parsed[name], settings.max_categories)
        method = methods.get(fold(name), settings.scale)
        return _fit_number(name, types[name], parsed[name], method, settings, marks_filled)

    return map_columns(fit, types, rows)


def _fit_number(
    name: str,
    column_type: ColumnType,
    values: np.ndarray,
    method: str,
    settings: Preprocess,
    marks_filled: bool,
) -> NumberFeature:
    known = values[np.isfinite(values)]
    has_gaps = len(known) < len(values)
    known = known if len(known) else np.zeros(1)
    low, high = float(known.min()), float(known.max())
    fill = float(np.median(known))
    if column_type.kind == "boolean":
        fill, low, high, parts = float(fill >= 0.5), 0.0, 1.0, {"value": Scaling()}
    elif column_type.kind == "date":
        # Seconds since 1970 would swamp any network, so dates are always scaled.
        method = "standard" if method == "none" else method
        derived = {part: derive(known) for part, derive in DATE_PARTS.items()}
        parts = {
            part: fit_scaling(each, method, settings.feature_range)
            for part, each in derived.items()
            if part == "time" or np.ptp(each) > 0
        }
    else:
        parts = {"value": fit_scaling(known, method, settings.feature_range)}
    return NumberFeature(name, column_type, fill, low, high, parts, marks_filled and has_gaps)


def _fit_category(
    name: str, column_type: ColumnType, values: Categories, most: int
) -> CategoryFeature:
    labels, keys = ["", *values.labels], ["", *values.keys]
    counts = np.bincount(values.codes + 1, minlength=len(labels))
    gaps = [code for code, label in enumerate(labels) if label in FRAME_GAPS]
    if column_type.joins_gaps:
        usual, total = max(gaps, key=counts.__getitem__), counts[gaps].sum()
        strays = [code for code in gaps if code != usual and not is_common(counts[code], total)]
        counts[usual] += counts[strays].sum()
        counts[strays] = 0
    ranked = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], keys[code]))
    return CategoryFeature(name, [labels[code] for code in ranked[:most]], len(ranked), column_type)


def fit_arrays(examples: Examples, settings: Preprocess) -> ArrayInputs:
    assert examples.arrays is not None
    arrays, white = examples.arrays, fit_white(examples)
    if examples.is_deep is not None:
        arrays = (
            on_8_bit_scale(arrays, examples.is_deep, white) if white else arrays.astype("uint8")
        )
    check_inputs(arrays, examples.table.source)
    shape = arrays.shape[1:]
    are_pixels = arrays.dtype == np.uint8 and len(shape) >= 2 and int(arrays.max()) > 1
    if white:
        are_pixels, sample = True, arrays[:: 1 + arrays.size // BATCH_VALUES].ravel()
        scalings = [fit_scaling(sample, settings.scale, settings.feature_range)]
    elif are_pixels:
        step = rows_per_batch(8 * arrays[0].size)  # counting makes an int64 copy
        counts = np.sum(
            [
                np.bincount(arrays[start : start + step].ravel(), minlength=256)
                for start in range(0, len(arrays), step)
            ],
            axis=0,
        )
        seen = np.flatnonzero(counts)
        scalings = [fit_scaling(seen, settings.scale, settings.feature_range, counts[seen])]
    else:
        scalings = [
            fit_scaling(arrays[..., index].ravel(), settings.scale, settings.feature_range)
            for index in range(shape[-1])
        ]
    means = row_means(arrays)
    return ArrayInputs(shape, are_pixels, scalings, float(means.min()), float(means.max()), white)
