"""Whole examples as the network's input: the columns of a table, or arrays."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from nnrun.datasets.arrays import check_inputs
from nnrun.datasets.examples import Examples
from nnrun.datasets.parity import Encoding
from nnrun.errors import Problems, refusal
from nnrun.limits import BATCH_VALUES
from nnrun.preprocess.depth import FULL_WHITE, on_8_bit_scale
from nnrun.preprocess.features import CategoryFeature, Flags, NumberFeature, far_outside
from nnrun.preprocess.scaling import Scaling
from nnrun.tables.columns import ColumnType, parse_column
from nnrun.tables.raw import RawTable

Feature = Annotated[NumberFeature | CategoryFeature, Field(discriminator="form")]
# Numbers as float64, or `Categories`, by column name.
Parsed = dict[str, Any]

_ROWS_FOR_THREADS = 100_000
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Encoded:
    inputs: np.ndarray
    """float32, or uint8 pixels that are still to be scaled."""
    flags: Flags = field(default_factory=dict)
    """Only the flags that some row has."""


def map_columns(
    work: Callable[[_Item], _Result], columns: Iterable[_Item], rows: int
) -> list[_Result]:
    """Long columns go to threads, since Arrow and NumPy release the interpreter's lock."""
    if rows < _ROWS_FOR_THREADS:
        return list(map(work, columns))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, columns))


def parse_columns(table: RawTable, types: Mapping[str, ColumnType]) -> Parsed:
    """Columns are matched by name, and the problems of all are reported together."""
    table.require(types)
    problems = {name: Problems() for name in types}

    def parse(name: str) -> Any:
        with problems[name].gathering():
            return parse_column(table, name, types[name])

    parsed = dict(zip(types, map_columns(parse, types, len(table)), strict=True))
    Problems(replace(each, column=name) for name in types for each in problems[name]).raise_any()
    return parsed


@dataclass(frozen=True)
class TableInputs:
    features: list[Feature]
    parity: Encoding | None = None
    form: Literal["table"] = "table"

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(feature.width for feature in self.features),)

    @property
    def required(self) -> dict[str, ColumnType]:
        """The columns that a raw row must have."""
        if self.parity:
            return {"number": ColumnType("number")}
        return {feature.name: feature.type for feature in self.features}

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column's inputs lie."""
        ends = np.cumsum([feature.width for feature in self.features]).tolist()
        return {
            f.name: slice(end - f.width, end) for f, end in zip(self.features, ends, strict=True)
        }

    def parse(self, table: RawTable) -> Parsed:
        table = self.parity.derive(table) if self.parity else table
        return parse_columns(table, {feature.name: feature.type for feature in self.features})

    def encode(self, examples: Examples) -> Encoded:
        return self.encode_parsed(self.parse(examples.table), len(examples))

    def encode_parsed(self, parsed: Parsed, rows: int) -> Encoded:
        # Filled column by column, which is several times faster in this memory order.
        inputs, spans = np.zeros((rows, *self.shape), np.float32, order="F"), self.spans

        def encode(feature: Feature) -> Flags:
            flags = feature.encode(parsed[feature.name], inputs[:, spans[feature.name]])
            return {f"{kind}:{feature.name}": has for kind, has in flags.items() if has.any()}

        found = map_columns(encode, self.features, rows)
        flags = {flag: has for each in found for flag, has in each.items()}
        return Encoded(np.ascontiguousarray(inputs), flags)


@dataclass(frozen=True)
class ArrayInputs:
    shape: tuple[int, ...]
    are_pixels: bool
    """uint8 images, with one scaling. Other arrays have one for each entry of the last axis."""
    scalings: list[Scaling]
    low: float
    high: float
    """The range of a row's mean over the training rows."""
    white: int | None = None
    """The level of a 16-bit image that counts as 255. None if no training image had 16."""
    form: Literal["array"] = "array"

    def encode(self, examples: Examples) -> Encoded:
        assert examples.arrays is not None
        arrays = self.conform(examples.arrays, examples.table.source, examples.is_deep)
        is_far = far_outside(row_means(arrays), self.low, self.high)
        flags = {"range:mean": is_far} if is_far.any() else {}
        if self.are_pixels:
            return Encoded(arrays, flags)
        inputs = np.empty(arrays.shape, np.float32)
        for index, scaling in enumerate(self.scalings):
            where = (..., index) if len(self.scalings) > 1 else ...
            inputs[where] = scaling.apply(arrays[where])
        return Encoded(inputs, flags)

    def as_rows(self, arrays: np.ndarray, source: object) -> np.ndarray:
        """Takes one example or many, flat or not, with or without axes of length 1."""
        wanted = tuple(length for length in self.shape if length != 1)
        for each in (arrays.shape[1:], arrays.shape):
            if tuple(length for length in each if length != 1) in (wanted, (math.prod(wanted),)):
                return arrays.reshape(-1, *self.shape)
        raise refusal(
            source,
            f"The array has shape {arrays.shape}, but the model takes rows of shape {self.shape}. "
            "Reshape it, with the rows along the first axis.",
        )

    def conform(self, arrays: np.ndarray, source: object, is_deep: np.ndarray | None) -> np.ndarray:
        check_inputs(arrays, source)
        arrays = self.as_rows(arrays, source)
        if self.white:
            return on_8_bit_scale(arrays, is_deep, self.white)
        if is_deep is not None:  # among the held-out images alone
            return on_8_bit_scale(arrays, is_deep, FULL_WHITE).astype(np.uint8)
        if not self.are_pixels or arrays.dtype == np.uint8:
            return arrays
        # Floats that are all 0 or 1 may be black and white on a scale of 0 to 1.
        is_unit_scale = arrays.dtype.kind in "bf" and arrays.max() == 1
        if is_unit_scale or (arrays != arrays.clip(0, 255).round()).any():
            raise refusal(
                source,
                f"The values run from {arrays.min():g} to {arrays.max():g}, but the model takes "
                "raw pixels, whole numbers from 0 to 255, and scales them itself. Give those.",
            )
        return arrays.astype(np.uint8)


def row_means(arrays: np.ndarray) -> np.ndarray:
    return arrays.reshape(len(arrays), -1).mean(axis=1, dtype=np.float64)


def rows_per_batch(values_per_row: int) -> int:
    return max(1, BATCH_VALUES // values_per_row)
