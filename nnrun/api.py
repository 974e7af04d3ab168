"""The Python API. It prints nothing, warns of input that it leaves out, and raises `InputError` or
`RunError`.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nnrun.data.examples import Examples
from nnrun.data.photos import Photos
from nnrun.engine.client import Engine
from nnrun.errors import refusal
from nnrun.inference import predict as predicting
from nnrun.inference import sources
from nnrun.inference.evaluation import Evaluation, answer, evaluate
from nnrun.inference.given_rows import as_uploads, given_examples, photo_examples
from nnrun.inference.networks import open_predictor
from nnrun.inference.options import Adviser, Options
from nnrun.inference.predictor import Predictor
from nnrun.runs import OUTPUTS
from nnrun.runs.finding import find_run
from nnrun.runs.folder import Metrics, RunFolder
from nnrun.scoring.metrics import Scores
from nnrun.tables.raw import from_frame
from nnrun.training.own_answers import own_answers

if TYPE_CHECKING:
    import pandas as pd

    type Cost = Mapping[str, float] | str
    Records = Mapping[str, Any] | Sequence[Mapping[str, Any]]
    type Rows = pd.DataFrame | np.ndarray | Records | str | os.PathLike[str]

# Kept warm between calls, so that only a notebook's first run waits for TensorFlow.
_idle_engines: list[Engine] = []
# Its import leaves these in the caller's environment. Its Linux builds have no use for them.
_SET_BY_SCIKIT_LEARN = ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK") * (sys.platform == "linux")


class Run:
    """A complete run. Get one from `train` or `load`."""

    def __init__(self, folder: RunFolder, allow_code: bool = False) -> None:
        folder.require_complete()
        self._folder, self._allow_code = RunFolder(folder.path.absolute()), allow_code

    def __repr__(self) -> str:
        return f"<nnrun.Run {self.path}>"

    def __reduce__(self) -> tuple[type[Run], tuple[RunFolder, bool]]:
        """A run is its folder. The loaded model stays behind, and loads again where needed."""
        return Run, (RunFolder(self.path), self._allow_code)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._folder.path

    @property
    def metrics(self) -> Metrics:
        """The scores by part, such as `metrics["test"]["accuracy"]`."""
        return self._folder.metrics

    @property
    def history(self) -> pd.DataFrame:
        """Losses and metrics, indexed by epoch."""
        import pandas as pd

        return pd.DataFrame(self._folder.read_history()).astype({"epoch": int}).set_index("epoch")

    def predict(
        self,
        rows: Rows,
        threshold: float | None = None,
        *,
        cost: Cost | None = None,
        interval: float | None = None,
        explain: int | None = None,
        keep: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The prediction dump for raw rows, in their order and with a DataFrame's own index.

        `rows` is a DataFrame, a list of dicts, a NumPy array (for a model of images or arrays),
        a dict of arrays (for one of several) or any path that `nnrun predict` takes. A model
        of one text or image column also takes a list of its cells, or of pictures. The options
        are those of that command; `cost` is like `{"miss": 500, "false_alarm": 100}`.
        """
        import pandas as pd

        predictor = self._adviser.predictor(Options(threshold, cost, interval, explain, keep))
        with self._reading(rows, keeps_all=bool(keep)) as batches:
            tables = [*predicting.dumps(predictor, batches)]
        frame = pa.concat_tables(tables, promote_options="default").to_pandas(
            integer_object_nulls=True
        )
        if isinstance(rows, pd.DataFrame) and not predictor.preprocessor.window:
            return frame.set_axis(rows.index)
        return frame

    def evaluate(
        self, rows: Rows | None = None, threshold: float | None = None, *, cost: Cost | None = None
    ) -> Scores:
        """The scores on labelled rows, given as for `predict`, or else on the held-out rows."""
        return self._evaluation(rows, Options(threshold, cost), []).scores

    def segments(
        self,
        by: str | Sequence[str],
        rows: Rows | None = None,
        threshold: float | None = None,
        *,
        cost: Cost | None = None,
    ) -> pd.DataFrame:
        """The count, score and interval of each segment of some columns, as `evaluate --by`."""
        import pandas as pd

        found = self._evaluation(
            rows, Options(threshold, cost), [by] if isinstance(by, str) else by
        )
        return pd.DataFrame(found.segment_rows())

    def _evaluation(self, rows: Rows | None, options: Options, by: Sequence[str]) -> Evaluation:
        predictor = self._adviser.predictor(options)
        if rows is None:
            _, answers = own_answers(self._folder, predictor.preprocessor, with_cells=bool(by))
        else:
            with self._reading(rows, keeps_all=bool(by)) as batches:
                answers = answer(predictor, batches, by)
            _warn(answers.notes(predictor.preprocessor.head))
        return evaluate(predictor.preprocessor, answers, by, options.costs)

    @cached_property
    def _adviser(self) -> Adviser:
        return Adviser(self._folder, self._predictor)

    @cached_property
    def _predictor(self) -> Predictor:
        engine = Engine()
        weakref.finalize(self, engine.close)
        return open_predictor(self._folder, engine, allow_code=self._allow_code)

    @contextmanager
    def _reading(self, rows: Rows, keeps_all: bool) -> Iterator[Iterable[Examples]]:
        if not isinstance(rows, str | os.PathLike):
            yield [self._examples(rows, keeps_all)]
            return
        preprocessor, paths = self._predictor.preprocessor, [Path(rows)]
        notes: list[str] = []
        with sources.diagnosing_input(preprocessor, paths, preprocessor.reading):
            yield sources.stream_examples(preprocessor, paths, note=notes.append)
        _warn(notes)

    def _examples(self, rows: Any, keeps_all: bool) -> Examples:
        import pandas as pd

        preprocessor, photos = self._predictor.preprocessor, Photos.in_working_directory()
        if not len(rows):
            raise refusal("rows", "There are no rows. Give at least one.")
        if isinstance(rows, pd.DataFrame) and not preprocessor.arrays:
            return Examples(from_frame(rows, preprocessor.reading), photos=photos)
        if preprocessor.photo_column and (pictures := as_uploads(rows)):
            return photo_examples(preprocessor, [*map(str, pictures)], pictures)
        is_cells = (
            isinstance(rows, pd.Series)
            and len(preprocessor.required) == 1
            and preprocessor.media
            and not {*preprocessor.media} & {*rows.index}
        )
        is_one_row = isinstance(rows, Mapping | pd.Series) and not (preprocessor.arrays or is_cells)
        return given_examples(
            preprocessor, [dict(rows)] if is_one_row else rows, "rows", photos, keeps_all
        )


def train(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] = OUTPUTS,
    report: bool = True,
    allow_code: bool = False,
    mlflow: str | None = None,
) -> Run:
    """Train as `nnrun train` does.

    `config` is a YAML file or the same as a dict. `overrides` has dotted keys, as `--set` does:
    `{"fit.epochs": 20}`. The run folder goes under `out`. Without `allow_code`, a config that
    names a Python file is refused. `mlflow` is a tracking URI to log to.
    """
    from nnrun.config.dumping import settings_at
    from nnrun.config.loading import load_config
    from nnrun.tracking import Tracker
    from nnrun.training import train as training

    checked = load_config(
        config if isinstance(config, Mapping) else Path(config), overrides, allow_code
    )
    options = training.TrainOptions(Path(out), settings_at(checked, overrides or {}), report)
    tracker = Tracker(mlflow, warnings.warn, confirms=False) if mlflow else None
    engine = _idle_engines.pop() if _idle_engines else Engine()
    try:
        with _callers_state_kept():
            run = training.train(checked, engine, options)
    finally:
        _idle_engines.append(engine)
    if tracker:
        tracker.log(run)
    return Run(run, allow_code)


@contextmanager
def _callers_state_kept() -> Iterator[None]:
    """Undo what importing scikit-learn, and Rich through it, does to the process."""
    state = random.getstate()
    import_module("rich.style")  # Draws from `random`. Done first, so other threads lose no draws.
    random.setstate(state)
    unset = [name for name in _SET_BY_SCIKIT_LEARN if name not in os.environ]
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def load(
    run: str | os.PathLike[str], *, out: str | os.PathLike[str] = OUTPUTS, allow_code: bool = False
) -> Run:
    """Open a run folder, a study's model, or what a config's name stands for under `out`.

    `allow_code` is needed only for a network with layers of its own that has no ONNX copy.
    """
    return Run(find_run(Path(run), Path(out)), allow_code)


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, skip_file_prefixes=(str(Path(__file__).parent), contextlib.__file__))
