"""Which rows train, which validate and which test."""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.groups import components
from nnrun.data.times import times_of
from nnrun.errors import refusal, suggest
from nnrun.seeds import Stream, generator
from nnrun.tables.categories import parse_categories
from nnrun.tables.inference import infer_type
from nnrun.tables.raw import RawTable

DEFAULT_SHARE = 0.2
_FEWEST_TRAINING_ROWS = 2
_MOST_GAPS = 0.02  # such rows form one group, or count as the earliest


@dataclass(frozen=True, eq=False)
class Split:
    """Ascending positions in the data set's pool."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Splitter:
    """Holds out rows in the way that `split` asks for. Its arrays have a value for each row."""

    config: Config
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    copies: np.ndarray | None = None
    """The first row that each is a copy of. `groups` and `times` have allowed for them."""

    @classmethod
    def of(
        cls,
        config: Config,
        table: RawTable,
        classes: np.ndarray | None,
        copies: np.ndarray | None = None,
    ) -> Splitter:
        groups = _groups(config, table) if config.split.group else None
        times = _times(config, table) if config.split.time else None
        if copies is not None and groups is not None:
            groups = components(groups, groups[copies])[groups]  # those that share copies join
        if copies is not None and times is not None:
            np.minimum.at(earliest := times.copy(), copies, times)
            times = earliest[copies]
        return cls(config, classes if config.split.stratify else None, groups, times, copies)

    @property
    def together(self) -> np.ndarray | None:
        """Equal for the rows that may not be parted."""
        return next((e for e in (self.times, self.groups, self.copies) if e is not None), None)

    def split(self, rows: np.ndarray, test: float, validation: float) -> Split:
        rest, test_rows = self.hold_out(rows, test, "test")
        return Split(*self.hold_out(rest, validation, "validation"), test_rows)

    def hold_out(self, rows: np.ndarray, size: float, part: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are kept, and those held out: a share of them, or a count."""
        if size == 0:
            return rows, rows[:0]
        count = int(size) if size > 1 else max(1, round(size * len(rows)))
        order = self.ranked(rows, stream=int(part == "test"))
        if 0 < count < len(rows):
            count = self._nearest_clean_cut(order, count, part)
        if len(rows) - count < _FEWEST_TRAINING_ROWS:
            raise refusal(
                self.config.place(f"split.{part}"),
                f"Holding out {count:,} of {len(rows):,} rows leaves too few to train on. Hold out "
                "fewer, or get more data.",
            )
        return np.sort(order[count:]), np.sort(order[:count])

    def ranked(self, rows: np.ndarray, stream: int = 0) -> np.ndarray:
        """The rows in the order in which they would be held out."""
        split = self.config.split
        random = self._random(stream)
        if self.times is not None:
            return rows[np.argsort(self.times[rows], kind="stable")][::-1]
        if self.groups is not None:
            # Groups are numbered as they first appear in the file.
            groups = np.arange(self.groups.max() + 1)
            rank = random.permutation(groups) if split.shuffle is not False else groups
            order = rows[np.argsort(rank[self.groups[rows]], kind="stable")]
        elif self.copies is not None:
            originals, members = self._originals(rows)
            ranked = replace(self, copies=None).ranked(originals, stream)
            rank = np.argsort(np.searchsorted(originals, ranked))
            return rows[np.argsort(rank[members], kind="stable")]
        elif split.shuffle is not False:
            order = random.permutation(rows)
            return order if self.classes is None else order[_spread_evenly(self.classes[order])]
        else:
            order = rows
        return order if split.hold_out == "first" else order[::-1]

    def folds(self, rows: np.ndarray, count: int) -> np.ndarray:
        """A fold for each row, with groups whole or classes even. There may be fewer folds."""
        random = self._random(stream=2)
        if self.groups is not None:
            _, members, sizes = np.unique(
                self.groups[rows], return_inverse=True, return_counts=True
            )
            fold_of, filled = np.empty(len(sizes), np.int64), np.zeros(count, np.int64)
            for group in np.lexsort((random.random(len(sizes)), -sizes)):
                fold_of[group] = emptiest = filled.argmin()
                filled[emptiest] += sizes[group]
            return fold_of[members]
        if self.copies is not None:
            originals, members = self._originals(rows)
            return replace(self, copies=None).folds(originals, count)[members]
        order = random.permutation(len(rows))
        if self.classes is not None:
            order = order[np.argsort(self.classes[rows][order], kind="stable")]
        return np.argsort(order) % count

    def _originals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first of each set of copies among the rows, and which of those each row is."""
        assert self.copies is not None
        _, firsts, members = np.unique(self.copies[rows], return_index=True, return_inverse=True)
        return np.unique(rows[firsts][members], return_inverse=True)

    def _random(self, stream: int) -> np.random.Generator:
        return generator(self.config.split_seed, Stream.SPLIT, stream)

    def _nearest_clean_cut(self, order: np.ndarray, count: int, part: str) -> int:
        """A group, or the rows of one moment, may not lie on both sides."""
        if (together := self.together) is None:
            return count
        cuts = np.flatnonzero(np.diff(together[order])) + 1
        if not len(cuts):
            key = "group" if self.times is None else "time"
            raise refusal(
                self.config.place(f"split.{key}"),
                f"The column has too few distinct values to hold out {part} rows. Choose another "
                f"column, or set `split.{part}: 0`.",
            )
        return int(cuts[np.abs(cuts - count).argmin()])


def _spread_evenly(classes: np.ndarray) -> np.ndarray:
    """An order in which every leading stretch has the classes in proportion.

    One row of each class comes last, so that even the rarest class is trained on.
    """
    by_class = np.argsort(classes, kind="stable")
    counts = np.bincount(classes)
    rank = np.empty(len(classes))
    rank[by_class] = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    size = counts[classes]
    return np.argsort(np.where(rank == size - 1, 2, (rank + 0.5) / size), kind="stable")


def column_for(config: Config, table: RawTable, key: str, name: object) -> str:
    """The table's spelling of the column that a setting names."""
    if (spelling := table.find(str(name))) is None:
        advice = suggest(str(name), table.names)
        raise refusal(config.place(key), f'{table.source} has no column "{name}". {advice}')
    return spelling


def _groups(config: Config, table: RawTable) -> np.ndarray:
    name = column_for(config, table, "split.group", config.split.group)
    codes = parse_categories(table, name).codes
    _require_filled(table, name, codes < 0, "group")
    return np.where(codes < 0, codes.max() + 1, codes)


def _times(config: Config, table: RawTable) -> np.ndarray:
    name = column_for(config, table, "split.time", config.split.time)
    if infer_type(table, name).kind in ("category", "boolean"):
        raise refusal(
            config.place("split.time"),
            f'"{name}" holds neither dates nor numbers. Choose another column, or split by file '
            "order with `shuffle: false`.",
        )
    is_known = np.isfinite(times := times_of(table, name))
    _require_filled(table, name, ~is_known, "time")
    return np.where(is_known, times, times[is_known].min())


def _require_filled(table: RawTable, name: str, is_empty: np.ndarray, key: str) -> None:
    if is_empty.mean() > _MOST_GAPS:
        raise refusal(
            table.place(int(is_empty.argmax()), name),
            f"`split.{key}` needs a value in nearly every row, and {is_empty.sum():,} have none. "
            f"Fill or remove them, or set `split.{key}: false`.",
        )
