"""What was decided when a run began. A resume or a report reads it, and decides nothing again."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.runs import PARTS, folder
from nnrun.runs.folder import RunFolder
from nnrun.runs.record import DataSummary


@dataclass(frozen=True, eq=False)
class Decisions:
    """None stands for what is still open: everything in a new run, and some in one of format 1."""

    rows: dict[str, np.ndarray] | None = None
    """By part, ascending positions among the data set's rows."""
    folds: np.ndarray | None = None
    data: DataSummary | None = None
    preprocessing: Any = None
    design: Any = None

    @classmethod
    def of(cls, run: RunFolder) -> Decisions:
        kept, rows, folds = run.record.checksums, None, None
        if folder.ROWS in kept:
            with np.load(io.BytesIO(run.verified(folder.ROWS)), allow_pickle=False) as file:
                rows = {name: np.flatnonzero(file["part"] == at) for at, name in enumerate(PARTS)}
                folds = file["fold"].astype(np.int64) if "fold" in file else None
        return cls(
            rows,
            folds,
            run.record.data,
            run.preprocessing() if folder.PREPROCESS in kept else None,
            json.loads(run.verified(folder.NETWORK)) if folder.NETWORK in kept else None,
        )

    @property
    def is_format_1(self) -> bool:
        """Such a run stored no split or design, so they are worked out by the rules of its day."""
        return self.data is not None and self.rows is None

    def files(self) -> dict[str, bytes]:
        assert self.rows
        part = np.full(1 + max(each.max(initial=0) for each in self.rows.values()), -1, np.int8)
        for at, name in enumerate(PARTS):
            part[self.rows[name]] = at
        folds: dict[str, Any] = {} if self.folds is None else {"fold": self.folds.astype(np.int16)}
        np.savez_compressed(rows := io.BytesIO(), part=part, **folds)
        files = {folder.ROWS: rows.getvalue(), folder.PREPROCESS: _json(self.preprocessing, 1)}
        return files | ({folder.NETWORK: _json(self.design)} if self.design else {})


UNDECIDED = Decisions()


def _json(content: Any, indent: int | None = None) -> bytes:
    return json.dumps(content, indent=indent, ensure_ascii=False).encode()
