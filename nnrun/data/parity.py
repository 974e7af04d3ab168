"""Whole numbers as even or odd: a task that is easy or impossible by how it is encoded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nnrun.data.examples import Dataset, Examples, fingerprint, table_of
from nnrun.errors import InputError, Problem
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import RawTable

if TYPE_CHECKING:
    from nnrun.config.datasets import Parity

CLASSES = ("even", "odd")
_LARGEST = 2**53 - 1  # beyond it, floats skip the odd numbers


@dataclass(frozen=True)
class Encoding:
    """Derives the inputs from the column `number`, in training and in prediction alike."""

    count: int
    base: int
    features: tuple[str, ...]

    def columns(self) -> dict[str, tuple[int, int] | None]:
        """Each input, with the place value and base that extract it from the number."""
        columns: dict[str, tuple[int, int] | None] = {}
        for feature in self.features:
            if feature in ("number", "last_digit"):
                columns[feature] = (1, self.base) if feature == "last_digit" else None
                continue
            base, place = (2 if feature == "bits" else self.base), 0
            while base**place <= self.count:
                columns[f"{feature.removesuffix('s')}_{place}"] = (base**place, base)
                place += 1
        return columns

    def derive(self, table: RawTable) -> RawTable:
        values = parse_numbers(table, "number", ColumnType("number"))
        is_whole = (values >= 0) & (values <= _LARGEST) & (values == np.floor(values))
        if not is_whole.all():
            place = table.place(int(is_whole.argmin()), "number")
            raise InputError(
                Problem(place, f"Give a whole number from 0 to {_LARGEST:,}.", "number")
            )
        numbers = values.astype(np.int64)
        columns = {
            name: numbers if digit is None else numbers // digit[0] % digit[1]
            for name, digit in self.columns().items()
        }
        return table.with_cells(pa.table(columns))


def load_parity(source: Parity) -> Dataset:
    numbers = np.arange(1, (count := source.count) + 1)
    columns = {"number": numbers, "parity": pa.array(CLASSES).take(numbers % 2)}
    return Dataset(
        Examples(table_of("parity", columns, count)),
        ["parity"],
        fingerprint(f"parity {count}"),
        task="classification",
        ids=("number",),
        derivation=Encoding(count, source.base, tuple(source.features)),
    )
