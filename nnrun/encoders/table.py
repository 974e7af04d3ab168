"""The number, category, tags and date columns of a table, side by side as one flat input."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from nnrun import scratch
from nnrun.data.examples import Examples
from nnrun.data.parity import Encoding
from nnrun.encoders import effects
from nnrun.encoders.base import Column, Encoded, Encoder, Flags, Lesson, Material
from nnrun.encoders.category_feature import CategoryFeature
from nnrun.encoders.effects import Effects
from nnrun.encoders.number_feature import NumberFeature
from nnrun.encoders.tags_feature import TagsFeature
from nnrun.errors import Problems
from nnrun.limits import available_cores, require_memory, rows_per_batch
from nnrun.runs.record import ColumnSummary
from nnrun.tables.categories import Categories
from nnrun.tables.parsing import ColumnType, parse_column
from nnrun.tables.raw import RawTable

Feature = Annotated[NumberFeature | CategoryFeature | TagsFeature, Field(discriminator="form")]
# Numbers as float64, or `Categories`, by column name.
Parsed = dict[str, Any]
_Vocabularies = dict[str, CategoryFeature | list[float]]
# By column, its effects as inputs: for each value, and for each training row.
_Learnt = dict[str, tuple[np.ndarray, np.ndarray]]

_COMMON_SHARE = 0.005
_FEATURES: dict[str, type[NumberFeature | CategoryFeature | TagsFeature]] = {
    **dict.fromkeys(("number", "boolean", "date", "duration"), NumberFeature),
    "category": CategoryFeature,
    "tags": TagsFeature,
}
_ROWS_FOR_THREADS, _ROWS_IN_THREADS = 100_000, 4_000_000
_BYTES_PER_INPUT = 24  # in a piece of rows, and in the samples that a model is sized by
_WIDEST_PIECE = 8_000  # so that it has a thousand rows, to repay a call for each column


@dataclass(frozen=True)
class TableEncoder(Encoder):
    features: list[Feature]
    parity: Encoding | None = None
    name: str = "table"
    effects: dict[str, Effects] = field(default_factory=dict)
    """Of the columns with many values. Their inputs follow the column's own."""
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

        features = _map_columns(fit_feature, types, len(table))
        most, vocabularies = material.config.preprocess.max_categories, _Vocabularies()
        for at, feature in enumerate(features):
            if isinstance(feature, CategoryFeature) and feature.distinct > most:
                features[at] = feature.commonest(most)
                if material.lesson:
                    vocabularies[feature.name] = feature
                    common = _count_common(feature, parsed[feature.name])
                    features[at] = feature.commonest(min(most, common))
        plain = cls(features, parity)
        require_memory(
            _BYTES_PER_INPUT * min(len(table), rows_per_batch(_WIDEST_PIECE)) * plain.shape[0],
            material.config.place("preprocess.max_categories"),
            f"Rows of {plain.shape[0]:,} inputs",
            "Lower `max_categories`, or use fewer columns.",
        )
        encoded = plain._encode(parsed, len(table))
        if material.lesson and not parity:
            vocabularies |= _numbered_categories(types, parsed, encoded.values, material.lesson)
        if not (material.lesson and vocabularies):
            yield plain, encoded
            return
        vocabularies = {name: vocabularies[name] for name in types if name in vocabularies}
        learnt = _learn(vocabularies, parsed, encoded.values, material.lesson())
        tables = {n: Effects(vocabularies[n], each[0].tolist()) for n, each in learnt.items()}
        encoder = replace(plain, effects=tables)
        yield encoder, encoder._encode(parsed, len(table), learnt)

    @property
    def knows_the_target(self) -> bool:
        return bool(self.effects)

    def encode_training(self, examples: Examples, lesson: Callable[[], Lesson]) -> Encoded:
        parsed, learnt = self._parse(examples.table), None
        if vocabularies := {name: each.values for name, each in self.effects.items()}:
            others = replace(self, effects={})._encode(parsed, len(examples)).values
            learnt = _learn(vocabularies, parsed, others, lesson())
        return self._encode(parsed, len(examples), learnt)

    def encode(self, examples: Examples) -> Encoded:
        return self._encode(self._parse(examples.table), len(examples))

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        return self._encode(dict(zip(self._spans(), points.T, strict=True)), len(points)).values

    def describe(self) -> dict[str, Any]:
        inputs = [
            {"column": feature.name} | each
            for feature in self.features
            for part in (feature, self.effects.get(feature.name))
            for each in (part.describe() if part else ())
        ]
        return {"inputs": inputs}

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(map(self._width, self.features)),)

    @property
    def required(self) -> dict[str, ColumnType]:
        return {"number": ColumnType("number")} if self.parity else self._types()

    @property
    def choices(self) -> dict[str, list[str]]:
        return {f.name: f.labels for f in self.features if isinstance(f, CategoryFeature)}

    @property
    def measurements(self) -> list[int]:
        spans = self._spans()
        return [
            spans[feature.name].start + part
            for feature in self.features
            for part in (*range(feature.amounts), *range(feature.width, self._width(feature)))
        ]

    def summaries(self, flags: Sequence[Flags]) -> list[ColumnSummary]:
        return [
            ColumnSummary(
                name=feature.name,
                kind=feature.type.kind,
                inputs=self._width(feature),
                filled=sum(int(np.sum(each.get(f"filled:{feature.name}", 0))) for each in flags),
                detail=self._detail(feature),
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

    def _width(self, feature: Feature) -> int:
        learnt = self.effects.get(feature.name)
        return feature.width + (len(learnt.inputs[0]) if learnt else 0)

    def _detail(self, feature: Feature) -> str:
        if not (learnt := self.effects.get(feature.name)):
            return feature.detail
        return f"{len(learnt.inputs) - 1:,} values, each with its effect"

    def _types(self) -> dict[str, ColumnType]:
        return {feature.name: feature.type for feature in self.features}

    def _spans(self) -> dict[str, slice]:
        """Where each column's inputs lie."""
        ends = np.cumsum([*map(self._width, self.features)]).tolist()
        return {
            f.name: slice(end - self._width(f), end)
            for f, end in zip(self.features, ends, strict=True)
        }

    def _parse(self, table: RawTable) -> Parsed:
        return _parse(self.parity.derive(table) if self.parity else table, self._types())

    def _encode(self, parsed: Parsed, rows: int, learnt: _Learnt | None = None) -> Encoded:
        inputs, spans = scratch.zeros((rows, *self.shape), np.float32), self._spans()
        flags: dict[str, Flags] = {feature.name: {} for feature in self.features}

        def encode(piece: slice, block: np.ndarray, feature: Feature) -> None:
            cells, own = parsed[feature.name][piece], block[:, spans[feature.name]]
            values = cells.codes if isinstance(cells, Categories) else cells
            if len(values) < rows:  # whole columns follow each other, and are read ahead anyway
                scratch.expect(values.ctypes.data, values.nbytes)
            found = feature.encode(cells, own[:, : feature.width])
            if known := self.effects.get(feature.name):
                at = effects.positions(known.values, cells)
                learnt_here = learnt[feature.name][1][piece] if learnt else known.table[at]
                own[:, feature.width :] = learnt_here
                is_other = at == len(known.table) - 1
                if found.pop("rare", None) is not None:
                    own[is_other, : feature.width] = np.arange(feature.width) == feature.width - 1
                found["unseen"] = is_other & ~found["filled"]
            for kind, has in found.items():
                if has.any():
                    flags[feature.name].setdefault(kind, np.zeros(rows, bool))[piece] = has

        for piece in scratch.pieces(rows, min(self.shape[0], _WIDEST_PIECE)):
            # Filled column by column, which is several times faster in this memory order.
            block = np.zeros(inputs[piece].shape, np.float32, order="F")
            _map_columns(partial(encode, piece, block), self.features, len(block))
            inputs[piece] = block
        named = {f"{kind}:{name}": has for name in flags for kind, has in flags[name].items()}
        return Encoded(inputs, named)


def _count_common(feature: CategoryFeature, cells: Categories) -> int:
    """A rarer value's own slot would let a network work its rows' targets out of its effect."""
    counts = np.bincount(feature.slots(cells)[0])
    fewest = max(effects.COMMON_ROWS, _COMMON_SHARE * counts.sum())
    return max(1, int(np.count_nonzero(counts >= fewest)))


def _numbered_categories(
    types: Mapping[str, ColumnType],
    parsed: Parsed,
    inputs: np.ndarray,
    lesson: Callable[[], Lesson],
) -> _Vocabularies:
    numbers = (name for name, each in types.items() if each.kind == "number")
    found = {name: values for name in numbers if (values := effects.might_be_codes(parsed[name]))}
    rest = effects.unexplained(inputs, lesson().signals) if found else inputs
    return {
        name: values
        for name, values in found.items()
        if effects.act_as_codes(effects.positions(values, parsed[name]), rest)
    }


def _learn(
    vocabularies: _Vocabularies, parsed: Parsed, others: np.ndarray, lesson: Lesson
) -> _Learnt:
    codes = [effects.positions(values, parsed[name]) for name, values in vocabularies.items()]
    sizes = [1 + len(effects.names(values)) for values in vocabularies.values()]
    return dict(zip(vocabularies, effects.learn(codes, sizes, others, lesson), strict=True))


def _parse(table: RawTable, types: Mapping[str, ColumnType]) -> Parsed:
    """Columns are matched by name, and the problems of all are reported together."""
    table.require(types)
    problems = {name: Problems() for name in types}

    room = dict(zip(types, scratch.zeros((len(types), len(table)), np.float64), strict=True))

    def parse(name: str) -> Any:
        with problems[name].gathering():
            if isinstance(cells := parse_column(table, name, types[name]), Categories):
                (codes := room[name].view(np.int32)[: len(table)])[:] = cells.codes
                return replace(cells, codes=codes)
            room[name][:] = cells
            return room[name]

    parsed = dict(zip(types, _map_columns(parse, types, len(table)), strict=True))
    Problems(replace(each, column=name) for name in types for each in problems[name]).raise_any()
    return parsed


def _map_columns[Item, Result](
    work: Callable[[Item], Result], columns: Iterable[Item], rows: int
) -> list[Result]:
    """Long columns go to threads, since Arrow and NumPy release the interpreter's lock."""

    def done(column: Item) -> Result:
        result = work(column)
        scratch.release()
        return result

    if rows < _ROWS_FOR_THREADS:
        return list(map(work, columns))
    # Each thread holds several copies of its column.
    with ThreadPoolExecutor(min(available_cores(), 1 + _ROWS_IN_THREADS // rows)) as pool:
        return list(pool.map(done, columns))
