"""Shows a run as it trains, and its scores at the end."""

import math
import shlex
import textwrap
from pathlib import Path
from typing import Self

from nnrun.cli import views
from nnrun.cli.progress import Bar
from nnrun.cli.session import Session
from nnrun.config.code import is_own
from nnrun.engine.jobs import EpochDone, Event, StepsDone
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.training.observer import Observer
from nnrun.training.train import TrainOptions
from nnrun.wording import counted, number

_LASTING_LINES = 20


def training_options(session: Session, out: Path, no_report: bool) -> TrainOptions:
    extras = not session.is_batched
    return TrainOptions(
        out,
        report=extras and not no_report,
        onnx=extras,
        cores=session.cores,
        started=session.started,
    )


class TrainingDisplay(Observer):
    def __init__(self, session: Session, as_json: bool) -> None:
        self._session, self._as_json = session, as_json
        self._bar = Bar(session)
        self._unfinished: RunFolder | None = None
        self._run: RunFolder | None = None
        self._epochs = self._verbose = 1
        self._columns: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._bar.close()
        if self._unfinished and error and self._as_json:
            status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            self._session.json(self._unfinished.summary() | {"status": status})
        if (
            (tracker := self._session.tracker)
            and self._run
            and not isinstance(error, KeyboardInterrupt)
        ):
            tracker.log(self._run)
        if self._unfinished and isinstance(error, KeyboardInterrupt):
            path = shlex.quote(str(self._unfinished.path))
            error.add_note(f"Finish the run with: nnrun resume {path}")

    def note(self, text: str) -> None:
        self._bar.say(text)

    def downloading(self, name: str, done: int, total: int | None) -> None:
        self._bar.update(f"Downloading {name}", done, total, f"{done / 1e6:.1f} MB")

    def started(self, run: RunFolder) -> None:
        self._bar.close()
        self._bar = Bar(self._session)
        self._run = run
        self._unfinished, fit = run, run.record.settings["fit"]
        self._epochs, self._verbose = fit["epochs"], fit["verbose"]
        self._session.say("\n".join(views.data_lines(run.record.data)))
        if self._verbose:
            self._session.show(views.model_view(run.record), is_result=False)

    def progress(self, event: Event) -> None:
        if not self._verbose:
            return
        label = f"Epoch {event.epoch}/{self._epochs}"
        if isinstance(event, StepsDone):
            done = event.epoch - 1 + event.step / event.steps
            self._bar.update(label, done, self._epochs, f"loss {number(event.loss)}")
        elif not event.is_replayed:
            every = 1 if self._verbose == 2 else math.ceil(self._epochs / _LASTING_LINES)
            if event.epoch % every == 0 or event.epoch in (1, self._epochs):
                self._add_line(event)
            losses = [f"{k} {number(v)}" for k, v in event.logs.items() if k.endswith("loss")]
            self._bar.update(label, event.epoch, self._epochs, "  ".join(losses[:2]))

    def _add_line(self, event: EpochDone) -> None:
        """A row of the history, under a header that is repeated only to add a column."""
        cells = {"epoch": str(event.epoch)} | {k: number(v) for k, v in event.logs.items()}
        lines = [[cells.get(name, "") for name in self._columns]]
        if not set(cells) <= set(self._columns):
            self._columns = [*cells]
            lines = [self._columns, [*cells.values()]]
        widths = [len(str(self._epochs).rjust(5)), *(max(9, len(n)) for n in self._columns[1:])]
        for line in lines:
            self._bar.say("  ".join(map(str.rjust, line, widths, strict=True)).rstrip())

    def concluded(self, run: RunFolder, verdict: list[str]) -> None:
        self._bar.close()
        self._run = run
        self._unfinished, session, record = None, self._session, run.record
        if self._as_json:
            for line in verdict:
                session.say(line)
            session.json(run.summary())
            return
        session.say()
        session.show(views.scores_view(run.metrics))
        if "validation" in run.metrics and "validation" not in record.data.rows:
            session.result("Validation is out of fold: by the members that left each row out.")
        fit = record.settings["fit"]
        if record.settings["preprocess"].get("scale_target") and not is_own(fit["loss"]["type"]):
            session.result("The loss is on the standardised target, the rest in its own units.")
        if session.out.isatty():
            width = session.console(session.out).width
            verdict = [textwrap.fill(line, width, subsequent_indent=" " * 9) for line in verdict]
        session.result("\n".join(["", *verdict, ""]) if verdict else "")
        kept = f", kept epoch {record.kept_epoch}" if record.kept_epoch != record.epochs else ""
        epochs = counted(record.epochs, "epoch")
        session.result(f"Trained {epochs} in {record.seconds['fit']:.1f} s{kept}.")
        if record.out_of_time:
            steps = counted(fit["max_steps"], "step")
            session.result(f"The time limit ended it after {steps}, which its config repeats.")
        session.result(f"Run:    {run.path}")
        if (run.path / folder.REPORT).exists():
            session.result(f"Report: {run.path / folder.REPORT}")
