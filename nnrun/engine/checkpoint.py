"""Everything that training needs to go on, as plain arrays and JSON in one `.npz` file."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.errors import refusal
from nnrun.files import replacing

# One is written after the first epoch that ends this long after the last.
CHECKPOINT_SECONDS = 5.0


@dataclass(frozen=True)
class Checkpoint:
    variables: list[np.ndarray]
    """The model's, random state included, and then the optimizer's."""
    best_weights: list[np.ndarray]
    state: dict[str, Any]

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"state": np.frombuffer(json.dumps(self.state).encode(), np.uint8)}
        arrays |= {f"variable{index}": array for index, array in enumerate(self.variables)}
        arrays |= {f"best{index}": array for index, array in enumerate(self.best_weights)}
        with replacing(path) as partial:
            np.savez(partial, **arrays)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with np.load(path, allow_pickle=False) as file:
                return cls(
                    [file[name] for name in file if name.startswith("variable")],
                    [file[name] for name in file if name.startswith("best")],
                    json.loads(file["state"].tobytes()),
                )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            message = "This checkpoint is damaged. Delete it, and the run resumes from its start."
            raise refusal(path, message) from error
