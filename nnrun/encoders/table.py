"""The number, category and date columns of a table, side by side as one flat input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import Field

from nnrun.data.examples import Examples
from nnrun.data.parity import Encoding
from nnrun.encoders.base import Column, Encoded, Encoder, Flags, Material
from nnrun.encoders.category_feature import CategoryFeature
from nnrun.encoders.number_feature import NumberFeature
from nnrun.errors import Problems
from nnrun.limits import available_cores, require_memory
from nnrun.runs.record import ColumnSummary
from nnrun.tables.columns import Categories, ColumnType, parse_column
from nnrun.tables.raw import RawTable

Feature = Annotated[NumberFeature | CategoryFeature, Field(discriminator="form")]
# Numbers as float64, or `Categories`, by column name.
Parsed = dict[str, Any]

_FEATURES: dict[str, type[NumberFeature | CategoryFeature]] = {
    **dict.fromkeys(("number", "boolean", "date", "duration"), NumberFeature),
    "category": CategoryFeature,
}
# The inputs as float32: here, on their way to the engine, and resident there.
_BYTES_PER_INPUT = 12
_ROWS_FOR_THREADS = 100_000
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class TableEncoder(Encoder):
    features: list[Feature]
    parity: Encoding | None = None
    name: str = "table"
    form: Literal["table"] = "table"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        types = {name: each for name, each in material.types.items() if each.kind in _FEATURES}
        if not types:
            return
        table, parity = material.examples.table, material.derivation
        parsed = _parse(parity.derive(table) if parity else table, types)

        def fit_feature(name: str) -> Feature:
            return _FEATURES[types[name].kind].fit(name, types[name], parsed[name], material)

        encoder = cls(_map_columns(fit_feature, types, len(table)), parity)
        require_memory(
            _BYTES_PER_INPUT * material.rows_in_all * encoder.shape[0],
            material.config.place("preprocess.max_categories"),
            f"{material.rows_in_all:,} rows of {encoder.shape[0]:,} inputs",
            "Lower `max_categories`, or use fewer rows or columns.",
        )
        yield encoder, encoder._encode(parsed, len(table))

    def encode(self, examples: Examples) -> Encoded:
        return self._encode(self._parse(examples.table), len(examples))

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        return self._encode(dict(zip(self._spans(), points.T, strict=True)), len(points)).values

    def describe(self) -> dict[str, Any]:
        inputs = [{"column": f.name} | each for f in self.features for each in f.describe()]
        return {"inputs": inputs}

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(feature.width for feature in self.features),)

    @property
    def required(self) -> dict[str, ColumnType]:
        return {"number": ColumnType("number")} if self.parity else self._types()

    @property
    def choices(self) -> dict[str, list[str]]:
        return {f.name: f.labels for f in self.features if isinstance(f, CategoryFeature)}

    @property
    def measurements(self) -> list[int]:
        spans = self._spans()
        return [spans[f.name].start + part for f in self.features for part in range(f.amounts)]

    def summaries(self, flags: Sequence[Flags]) -> list[ColumnSummary]:
        return [
            ColumnSummary(
                name=feature.name,
                kind=feature.type.kind,
                inputs=feature.width,
                filled=sum(int(np.sum(each.get(f"filled:{feature.name}", 0))) for each in flags),
                detail=feature.detail,
            )
            for feature in self.features
        ]

    def notes(self, training: Examples) -> list[str]:
        categories = (f for f in self.features if isinstance(f, CategoryFeature))
        return [] if self.parity else [n for f in categories for n in f.notes(training.table)]

    def columns(self, examples: Examples) -> list[Column]:
        parsed, spans, columns = self._parse(examples.table), self._spans(), []
        for name, column_type in self._types().items():
            if isinstance(cells := parsed[name], Categories):
                values, labels = np.where(cells.codes < 0, np.nan, cells.codes), cells.labels
            else:
                values, labels = np.where(np.isfinite(cells), cells, np.nan), []
            columns.append(Column(name, self.name, spans[name], values, column_type.kind, labels))
        return columns

    def _types(self) -> dict[str, ColumnType]:
        return {feature.name: feature.type for feature in self.features}

    def _spans(self) -> dict[str, slice]:
        """Where each column's inputs lie."""
        ends = np.cumsum([feature.width for feature in self.features]).tolist()
        return {
            f.name: slice(end - f.width, end) for f, end in zip(self.features, ends, strict=True)
        }

    def _parse(self, table: RawTable) -> Parsed:
        return _parse(self.parity.derive(table) if self.parity else table, self._types())

    def _encode(self, parsed: Parsed, rows: int) -> Encoded:
        # Filled column by column, which is several times faster in this memory order.
        inputs, spans = np.zeros((rows, *self.shape), np.float32, order="F"), self._spans()

        def encode(feature: Feature) -> Flags:
            flags = feature.encode(parsed[feature.name], inputs[:, spans[feature.name]])
            return {f"{kind}:{feature.name}": has for kind, has in flags.items() if has.any()}

        found = _map_columns(encode, self.features, rows)
        flags = {flag: has for each in found for flag, has in each.items()}
        return Encoded(np.ascontiguousarray(inputs), flags)


def _parse(table: RawTable, types: Mapping[str, ColumnType]) -> Parsed:
    """Columns are matched by name, and the problems of all are reported together."""
    table.require(types)
    problems = {name: Problems() for name in types}

    def parse(name: str) -> Any:
        with problems[name].gathering():
            return parse_column(table, name, types[name])

    parsed = dict(zip(types, _map_columns(parse, types, len(table)), strict=True))
    Problems(replace(each, column=name) for name in types for each in problems[name]).raise_any()
    return parsed


def _map_columns(
    work: Callable[[_Item], _Result], columns: Iterable[_Item], rows: int
) -> list[_Result]:
    """Long columns go to threads, since Arrow and NumPy release the interpreter's lock."""
    if rows < _ROWS_FOR_THREADS:
        return list(map(work, columns))
    with ThreadPoolExecutor(available_cores()) as pool:
        return list(pool.map(work, columns))
