"""Examples to prediction dumps."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from nnrun.data.examples import Examples
from nnrun.files import replacing
from nnrun.inference.predictor import Predictor, dump
from nnrun.tables.writing import output_suffix, write_tables


def dumps(
    predictor: Predictor, batches: Iterable[Examples], flagged: Counter[str] | None = None
) -> Iterator[pa.Table]:
    """`flagged` counts the rows of each flag along the way."""
    for examples in batches:
        for predictions in predictor.predict(examples):
            if flagged is not None:
                flagged.update({flag: int(has.sum()) for flag, has in predictions.flags.items()})
            yield dump(predictor.preprocessor, predictions, predictor.keep)


def check_output(path: Path) -> None:
    output_suffix(path.suffix, path)


def write_file(tables: Iterable[pa.Table], path: Path) -> int:
    """The file appears whole or not at all. Returns its rows."""
    with replacing(path) as partial:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            return write_tables(tables, file, path.suffix)
