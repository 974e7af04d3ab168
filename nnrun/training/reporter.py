"""The verdict, plots and page of a run. What needs no trained network is done while it trains."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from nnrun.inference.guides import Guides
    from nnrun.inference.predictor import Forward
    from nnrun.preprocess.prepared import Prepared
    from nnrun.report.examination import Groundwork
    from nnrun.runs.folder import RunFolder
    from nnrun.wording import Note


def _in_background[Result](work: Callable[[], Result]) -> Future[Result]:
    """Unlike a pool's thread, this one does not hold up the end of the process."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            with np.errstate(all="ignore"):
                future.set_result(work())
        except Exception as error:  # raised again where the result is asked for
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@cache
def warm_up() -> Future[None]:
    """Start loading the report's libraries and templates, which takes longer than using them."""

    def load() -> None:
        from nnrun.report import figures, lettering, rendering

        figure, (axes,) = figures.new_figure(size=(2, 2))
        figures.describe(axes, lettering.label("fonts"))
        figures.png(figure)
        for name in ("base.html", "parts.html", "run.html"):
            rendering.template(name)
        import_module("sklearn.linear_model")
        import_module("sklearn.ensemble")

    return _in_background(load)


class Reporter:
    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._warm = prepared, warm_up()
        self.warnings: list[Note] = []
        self._groundwork = _in_background(self._lay_groundwork)

    def _lay_groundwork(self) -> Groundwork:
        self._warm.result()  # two threads in one package's circular imports can trip each other
        from nnrun.report.examination import lay_groundwork

        return lay_groundwork(self._prepared)

    def write(
        self, run: RunFolder, predicted: dict[str, np.ndarray], guides: Guides, forward: Forward
    ) -> list[str]:
        """Write the plots and the page, and return the verdict's lines."""
        groundwork = self._groundwork.result()
        from nnrun.report.examination import analyse_run
        from nnrun.report.page import publish
        from nnrun.report.verdict import terminal_lines, warnings_of

        with np.errstate(all="ignore"):
            analysis = analyse_run(run, self._prepared, groundwork, predicted, guides, forward)
        publish(run, analysis)
        analysis.save(run.path)
        self.warnings = warnings_of(analysis)
        return terminal_lines(analysis)


def report_study(path: Path) -> Path:
    """Write the page of a sweep or a cross-validation, and return its path."""
    warm_up().result()
    from nnrun.report.study_page import write_study_page
    from nnrun.runs.studies import StudyFolder

    return write_study_page(StudyFolder(path))
