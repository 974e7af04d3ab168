"""The verdict, plots and page of a run."""

from __future__ import annotations

import numpy as np

from nnrun.predictor import Forward
from nnrun.runs.folder import RunFolder
from nnrun.workflows.prepare import Prepared


def warm_up() -> None:
    """Start loading what drawing needs."""


class Reporter:
    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared

    def write(
        self, run: RunFolder, predicted: dict[str, np.ndarray], forward: Forward
    ) -> list[str]:
        return []
