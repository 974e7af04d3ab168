"""Shows the trials of a sweep or a cross-validation as they end, and the result."""

import textwrap
from collections import Counter
from typing import Self

from nnrun.cli import study_views, views
from nnrun.cli.progress import Bar
from nnrun.cli.session import Session
from nnrun.runs import studies
from nnrun.runs.folder import REPORT
from nnrun.runs.studies import StudyFolder
from nnrun.studies.runner import Outcome, StudyObserver
from nnrun.wording import number


class StudyDisplay(StudyObserver):
    def __init__(self, session: Session, as_json: bool) -> None:
        self._session, self._as_json = session, as_json
        self._bar = Bar(session)
        self._study: StudyFolder | None = None
        self._total, self._metric = 0, ""
        self._statuses: Counter[str] = Counter()
        self._reused = 0
        self._has_described_data = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._bar.close()
        if self._study and isinstance(error, KeyboardInterrupt):
            done = f"{self._statuses.total():,} of {self._total:,} trials have ended"
            error.add_note(f"{done}. Give the same command again to finish the rest.")

    def note(self, text: str) -> None:
        self._bar.say(text)

    def downloading(self, name: str, done: int, total: int | None) -> None:
        self._bar.update(f"Downloading {name}", done, total, f"{done / 1e6:.1f} MB")

    def planned(self, study: StudyFolder, trials: int, metric: str) -> None:
        self._bar.close()
        self._study, self._total, self._metric = study, trials, metric

    def waiting(self) -> None:
        done = self._statuses.total()
        self._bar.update(f"{done:,}/{self._total:,} trials", done, self._total)

    def ended(self, outcome: Outcome) -> None:
        assert self._study
        trial, run = outcome.trial, outcome.run
        if run and not self._has_described_data:  # once, for its warnings above all
            self._has_described_data = True
            self._bar.say("\n".join(views.data_lines(run.record.data)))
        self._statuses[outcome.status] += 1
        self._reused += outcome.is_reused
        seed = {"seed": trial.config.seed} if "seed" in trial.overrides else {}
        name = study_views.assignments(trial.settings | seed)
        if self._study.path.name.startswith("crossval"):
            name = f"fold {trial.fold.number}" if trial.fold else "final model"
        count = f"[{self._statuses.total():>{len(str(self._total))}}/{self._total}]"
        reused = "(reused)" if outcome.is_reused else ""
        self._bar.say("  ".join(filter(None, [count, name, self._result(outcome), reused])))
        if self._as_json:
            self._session.json(outcome.summary() | {"study": str(self._study.path)})

    def _result(self, outcome: Outcome) -> str:
        if outcome.error:
            where = f": {outcome.run.path}" if outcome.run else ""
            return f"failed{where}\n{textwrap.indent(outcome.error, '  ')}"
        if outcome.run and outcome.status == "pruned":
            return f"pruned at epoch {outcome.run.record.epochs}"
        score = outcome.scores("test" if outcome.trial.fold else "validation").get(self._metric)
        name = self._metric if outcome.trial.fold else f"val_{self._metric}"
        return "" if score is None else f"{name} {number(score)}"

    def conclude(self, study: StudyFolder) -> int:
        """Show the result, and return the exit status."""
        session, record, is_result = self._session, study.record, not self._as_json
        tell = session.result if is_result else session.say
        session.say()
        if record.standings:
            session.show(study_views.leaderboard(record), is_result)
        elif record.pooled_scores:
            session.show(study_views.fold_scores(record), is_result)
        tally = ", ".join(f"{count:,} {status}" for status, count in self._statuses.items())
        reused = f" ({self._reused:,} reused)" if self._reused else ""
        lines = [*study_views.findings(record), f"Trials: {tally or 'none'}{reused}", ""]
        if record.model:
            role = "Best run:" if record.kind == "sweep" else "Final model:"
            lines.append(f"{role:<13}{study.run(record.model).path}")
        files = {"Best config:": studies.BEST_CONFIG, "Predictions:": studies.OUT_OF_FOLD}
        paths = {role: study.path / name for role, name in files.items()} | {"Study:": study.path}
        lines += [f"{role:<13}{path}" for role, path in paths.items() if path.exists()]
        lines.append(f"{'Report:':<13}{study.path / REPORT}")
        tell("\n".join(["", *lines]))
        if session.tracker:
            session.tracker.log(study)
        return int(bool(self._statuses["failed"]) or not record.model)
