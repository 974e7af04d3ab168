"""A table as it was read: named columns whose cells have not been given a meaning yet."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun import scratch
from nnrun.errors import Problem, Problems, refusal, suggest
from nnrun.seeds import sorted_sample
from nnrun.tables.cells import as_text, mixed_column, split_numbers
from nnrun.tables.names import column_names, fold
from nnrun.tables.storage import Store

if TYPE_CHECKING:
    import pandas as pd

FRAME = "data frame"  # as a source
_FIRST_ROWS = 30


@dataclass(frozen=True)
class ReadOptions:
    """The `dataset.<key>` settings that say how a file is to be read."""

    names: tuple[str, ...] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    separator: str | None = None
    match_case: bool = False
    skip_rows: tuple[int, ...] = ()
    headers: tuple[dict[str, str], ...] = ()
    """The further header rows of the training file, by which those of later files are known."""

    def for_later_files(self) -> ReadOptions:
        """Row numbers mean nothing in another file."""
        return replace(self, skip_rows=())

    def for_prediction(self) -> ReadOptions:
        """Such a file may well have another separator or sheet, which the reader can see."""
        return replace(self.for_later_files(), separator=None, sheet=None)


DEFAULT_OPTIONS = ReadOptions()


class Batch(NamedTuple):
    """What the reader of a format yields."""

    cells: pa.Table
    done: float | None = None  # None where the bytes read so far are the only measure
    separator: str | None = None
    empty_rows: int = 0  # that are not among the cells
    misfits: Mapping[int, Problem] = {}  # the rows of another width, by position
    doubtful_lines: Sequence[str] = ()  # where a cell spans lines that could be rows


@dataclass(frozen=True, eq=False)
class RawTable:
    """Cells, with the number (from 1) that each row has among the data rows of its source.

    Taking rows copies no cell until its column is asked for, as most are never.
    """

    source: str
    store: Store = field(repr=False)
    rows: np.ndarray = field(repr=False)
    options: ReadOptions = DEFAULT_OPTIONS
    separator: str | None = None  # of a text file; a hint at its decimal mark
    notes: tuple[str, ...] = ()  # on the rows of the source that are not here
    picks: np.ndarray | None = field(default=None, repr=False)  # its rows of the store, or all
    chosen: list[str] | None = None  # its columns of the store, or all
    # Which decimal mark and date order the cells show, kept here once it has been worked out.
    habits: dict[str, dict[str, str]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def names(self) -> list[str]:
        return self.store.names if self.chosen is None else self.chosen

    @property
    def cells(self) -> pa.Table:
        return self.store.table(self.names, self.picks)

    def with_cells(self, cells: pa.Table, rows: np.ndarray | None = None) -> RawTable:
        rows = self.rows if rows is None else rows
        return replace(self, store=Store(cells), rows=rows, picks=None, chosen=None)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The table's spelling of a name: exact, or the only match but for case and spaces."""
        if name in self._known:
            return name
        matches = self._names_by_fold.get(fold(name), [])
        return matches[0] if len(matches) == 1 else None

    def require(self, names: Iterable[str]) -> list[str]:
        """The table's spellings of the names. Refuses all the absent ones together."""
        names = list(names)
        found = {name: self.find(name) for name in names}
        problems = Problems()
        for name, spelling in found.items():
            if spelling is None:
                others = [other for other in self.names if other not in found.values()]
                advice = suggest(name, others) or "Add it."
                problems.add(self.source, f'There is no column "{name}". {advice}')
        problems.raise_any()
        return [found[name] or name for name in names]

    def take(self, indices: Sequence[int] | np.ndarray) -> RawTable:
        """The rows at these positions (from 0), or those that a boolean mask picks."""
        picks = np.asarray(indices)
        picks = np.flatnonzero(picks) if picks.dtype == bool else picks.astype(np.int64, copy=False)
        stored = picks if self.picks is None else self.picks[picks]
        return replace(self, picks=stored, rows=scratch.put_away(self.rows[picks]))

    def select(self, names: Iterable[str]) -> RawTable:
        return replace(self, chosen=self.require(names))

    def head(self, size: int) -> RawTable:
        """At most the first `size` rows."""
        return self if len(self) <= size else self.take(np.arange(size))

    def sample(self, size: int) -> RawTable:
        """At most `size` rows, always the same ones, in order."""
        return self if len(self) <= size else self.take(sorted_sample(len(self), size))

    def column(self, name: str) -> pa.Array:
        """The cells of a column in the form in which they were stored."""
        try:
            return self.store.column(self._spelt(name), self.picks)
        except pa.ArrowInvalid as error:  # its offsets have 32 bits
            message = f'The column "{name}" holds over 2 GB. Use fewer rows, or remove it.'
            raise refusal(self.source, message) from error

    def first_cells(self, name: str) -> pa.Array:
        return self._first_rows.column(name)

    @cached_property
    def _first_rows(self) -> RawTable:
        return self.head(_FIRST_ROWS)

    def bare_numbers(self, name: str) -> np.ndarray | None:
        """A column of only digits, points, signs and empty cells, if it is kept as floats."""
        if (values := self.store.bare_numbers(self._spelt(name))) is None:
            return None
        return values.copy() if self.picks is None else values[self.picks]

    def is_bare(self, name: str) -> bool:
        """Whether it has `bare_numbers`, which spares a wide table most other questions."""
        return self.store.bare_numbers(self._spelt(name)) is not None

    def text(self, name: str) -> pa.Array:
        """The cells as strings, exactly as written; null where a cell is empty."""
        return as_text(self.column(name))

    @cached_property
    def has_commas(self) -> bool:
        """Whether any of the first cells has a comma beside a digit."""
        head = self.head(200)
        texts = (split_numbers(head.column(n))[1] for n in self.names if not self.is_bare(n))
        return any(pc.match_substring_regex(text, r",\d").true_count for text in texts if text)

    def place(self, index: int, name: str) -> str:
        """Where a cell is, for a message."""
        return f'{self.source}  row {self.rows[index]}, column "{self.find(name) or name}"'

    def _spelt(self, name: str) -> str:
        return self.find(name) or self.require([name])[0]

    @cached_property
    def _known(self) -> Container[str]:
        return self.store.positions if self.chosen is None else {*self.chosen}

    @cached_property
    def _names_by_fold(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(fold(name), []).append(name)
        return groups


def named_columns(table: RawTable, given: Iterable[str]) -> list[str]:
    """Each is a column's name, or several with commas between them."""
    names = (name for text in given for name in ([text] if table.find(text) else text.split(",")))
    return [*dict.fromkeys(table.require(name.strip() for name in names))]


def from_frame(df: pd.DataFrame, options: ReadOptions = DEFAULT_OPTIONS) -> RawTable:
    """The columns of a pandas data frame; its index is not among them."""
    names = column_names(map(str, df.columns), FRAME)
    columns = [_series_column(series) for _, series in df.items()]
    return RawTable(FRAME, Store(pa.table(columns, names=names)), _numbered(len(df)), options)


def from_records(
    records: Sequence[Mapping[str, Any]], source: str, options: ReadOptions = DEFAULT_OPTIONS
) -> RawTable:
    """A row for each mapping of names to JSON values. An absent key is a missing cell."""
    return RawTable(source, Store(record_cells(records, source)), _numbered(len(records)), options)


def record_cells(
    records: Sequence[Mapping[str, Any]], source: str, known: Iterable[str] = ()
) -> pa.Table:
    """The cells of records, in the `known` columns and any more that they bring."""
    columns: dict[str, list[Any]] = {}
    first_spelling: dict[str, str] = {}
    for key in dict.fromkeys([*known, *(key for record in records for key in record)]):
        twin = first_spelling.setdefault(fold(key), key)
        if twin == key or any(twin in record and key in record for record in records):
            columns[key] = [record.get(key) for record in records]
        else:  # one name, spelt differently from record to record
            pairs = zip(records, columns[twin], strict=True)
            columns[twin] = [record.get(key, value) for record, value in pairs]
    try:
        arrays = [mixed_column(values) for values in columns.values()]
        return pa.table(arrays, names=column_names(columns, source))
    except UnicodeEncodeError as error:
        message = f"{error.object!a} holds half of a Unicode character. Correct or remove it."
        raise refusal(source, message) from None


def _series_column(series: pd.Series) -> pa.Array:
    try:
        column = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # values of several types
        column = None
    if column is not None and _is_plain(column.type):
        return column
    # Intervals, periods and the like get the text that pandas would write into a CSV file.
    return mixed_column(series.astype(object).where(series.notna(), None).tolist())


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return not isinstance(kind, pa.BaseExtensionType) and not pa.types.is_struct(kind)


def _numbered(count: int) -> np.ndarray:
    return np.arange(1, count + 1, dtype=np.int64)
