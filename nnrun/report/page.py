"""A run's `report.html`, and the plot files beside it."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from nnrun.files import replacing
from nnrun.report.analysis import Analysis
from nnrun.report.rendering import write_page
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.tables.formulas import strip_guard
from nnrun.wording import number

_FIRST_ROWS, _MOST_PROBABILITIES, _MOST_COLUMNS = 10, 4, 14


def publish(run: RunFolder, analysis: Analysis, notes: Sequence[str] = ()) -> None:
    for plot in analysis.plots:
        with replacing(run.path / folder.PLOTS / f"{plot.name}.png") as partial:
            partial.parent.mkdir(exist_ok=True)
            partial.write_bytes(plot.png)
    _write_run_page(run, analysis, notes)


def _write_run_page(run: RunFolder, analysis: Analysis, notes: Sequence[str]) -> None:
    scores = run.metrics
    if analysis.verdict:
        theirs = analysis.verdict.baseline_scores
        scores |= {f"{name} ({analysis.verdict.part})": each for name, each in theirs.items()}
    config = run.path / folder.CONFIG
    write_page(
        run.path / folder.REPORT,
        "run.html",
        **dict(analysis),
        record=run.record,
        folder=run.path.absolute().name,
        notes=notes,
        scores=scores,
        score_names=list(dict.fromkeys(name for each in scores.values() for name in each)),
        predictions=first_predictions(run.path / folder.PREDICTIONS, len(run.record.data.classes)),
        config=config.read_text("utf-8", "replace") if config.is_file() else "",
    )


def first_predictions(path: Path, classes: int) -> list[list[str]]:
    """The header and first rows of a prediction dump, cut to what a page can show."""
    rows: list[list[str]] = []
    with suppress(OSError, ValueError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        rows = list(islice(csv.reader(file), _FIRST_ROWS + 1))
    if len(rows) < 2:
        return []
    columns = []
    for name, *cells in zip(*rows, strict=False):
        is_probability = classes and name.startswith("p_")
        if not any(cells) or (is_probability and classes > _MOST_PROBABILITIES):
            continue
        with suppress(ValueError):  # an id column with such a name
            if is_probability:
                cells = [f"{float(cell):.3f}" for cell in cells]
            elif not classes and name.startswith(("truth", "prediction")):
                cells = [number(float(cell)) for cell in cells]
        columns.append([strip_guard(cell) for cell in (name, *cells)])
    return [list(row) for row in zip(*columns[:_MOST_COLUMNS], strict=True)]
