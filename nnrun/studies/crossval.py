"""Cross-validation: score each row by a model that never saw it, then train on all of them."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nnrun.config.schema import Config
from nnrun.data.loading import load_dataset
from nnrun.engine.client import Engine
from nnrun.files import replacing
from nnrun.heads.base import Head
from nnrun.inference.held_out import read_predictions
from nnrun.preprocess.prepared import Prepared
from nnrun.report.rows import last_value
from nnrun.report.study_page import write_study_page
from nnrun.runs import studies
from nnrun.runs.studies import StudyFolder, StudyRecord
from nnrun.studies import ranking
from nnrun.studies.executor import Executor
from nnrun.studies.folds import Fold, FoldPlan, Folds, plan_folds
from nnrun.studies.runner import Outcome, Runner, StudyObserver
from nnrun.studies.study_tables import write_trials
from nnrun.studies.trial import Trial
from nnrun.tables.writing import write_tables
from nnrun.training.experiment import prober
from nnrun.training.prepare import prepare
from nnrun.training.start import with_start
from nnrun.wording import counted, number


def crossval(
    config: Config,
    folds: Folds,
    executor: Executor,
    engine: Engine,
    observer: StudyObserver,
    out: Path,
    overrides: dict[str, Any] | None = None,
    fail_fast: bool = False,
) -> StudyFolder:
    """The folds take the place of `split.test`. A data set's own test part stays out of them."""
    config = with_start(config, out).changed("split", test=0)
    dataset = load_dataset(config, observer.downloading)
    whole = prepare(config, dataset, probe=prober(engine, executor.cores))
    # What was found in all the rows holds for each fold.
    found, labels = whole.config.split, whole.preprocessor.head.labels
    config = config.changed("split", group=found.group or False, time=found.time or False)
    if len(labels) == 2 and hasattr(config.dataset, "positive"):
        config = config.changed("dataset", positive=labels[1])
    plan = plan_folds(whole.splitter, np.union1d(whole.split.train, whole.split.validation), folds)

    final = Trial(config, out, overrides or {}, data_fingerprint=dataset.fingerprint)
    numbered = [replace(final, fold=Fold(plan, number)) for number in range(1, plan.count + 1)]
    study = studies.study_folder(out, config.name, "crossval", numbered[0].id)
    # Folds lie inside the study, so that the config's name stands for the final model.
    trials = [*(replace(trial, out=study.path) for trial in numbered), final]
    runner = Runner(executor, observer, fail_fast)
    runner.check([(trials[0], dataset)])
    study.create()
    metric = ranking.default_metric(whole.preprocessor.head.task)
    observer.planned(study, len(trials), metric)
    for trial in trials:
        runner.add(trial, dataset)
    *scored, model = outcomes = runner.outcomes(trials)

    record = StudyRecord(
        kind="crossval",
        name=config.name,
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        metric=metric,
        trials=[outcome.entry(study) for outcome in outcomes],
        model=study.relative(model.run) if model.run and not model.error else None,
        method=plan.method,
    )
    if failed := sum(outcome.status != "complete" for outcome in scored):
        record.verdict = [f"{counted(failed, 'fold')} failed, and a partial score would flatter."]
    else:
        _score(study, record, whole, plan, scored)
    if (own := model.scores("test").get(metric)) is not None:
        record.verdict.append(f"On the data's own test part, the final {metric} is {own:.4g}.")
    record.verdict += [note.message for note in whole.notes]
    write_trials(record, study.path / studies.TRIALS)
    study.save(record)
    write_study_page(study)
    return study


def _score(
    study: StudyFolder, record: StudyRecord, whole: Prepared, plan: FoldPlan, folds: list[Outcome]
) -> None:
    head = whole.preprocessor.head
    table = _out_of_fold(folds, head, bool(whole.config.forecast))
    with replacing(study.path / studies.OUT_OF_FOLD) as partial, partial.open("wb") as file:
        write_tables([table], file, ".csv")
    scored = plan.rows[plan.numbers > 0]
    truth = (
        head.dumped_truth(table)
        if whole.config.forecast
        else head.truth(whole.dataset.pool.table.take(scored))
    )
    record.pooled_scores = head.score(truth, head.dumped_answers(table))
    if not plan.is_single_rows:
        record.fold_scores = ranking.spreads([fold.scores("test") for fold in folds])
        record.fold_scores.pop("loss", None)  # each fold scales the target in its own way
    if unscored := int(np.count_nonzero(plan.numbers == 0)):
        record.verdict.append(f"The earliest {unscored:,} rows are only trained on.")
    for last in [] if whole.config.forecast else last_value(whole, scored):
        theirs = number(head.score(truth, last.predicted)[record.metric])
        record.verdict.append(f"On the same rows, the last value has {record.metric} {theirs}.")


def _out_of_fold(folds: list[Outcome], head: Head, are_forecasts: bool) -> pa.Table:
    """All folds' predictions in the order of the data, with the fold that made each."""
    tables, positions, answers = [], [], head.predicted_columns
    for outcome in folds:
        assert outcome.run and outcome.trial.fold
        table, fold = read_predictions(outcome.run), outcome.trial.fold
        # It may lack a class that only its own rows have, unless it has kept no such columns.
        absent = {*answers} - {*table.column_names}
        for name in absent if len(absent) < len(answers) else ():
            table = table.append_column(name, pa.repeat("0", len(table)))
        table = head.for_keeping(table)
        table = table.rename_columns(["id_fold" if n == "fold" else n for n in table.column_names])
        tables.append(table.append_column("fold", pa.repeat(str(fold.number), len(table))))
        positions.append(fold.scored_rows)
    joined = pa.concat_tables(tables, promote_options="default")
    places = {name: at for at, name in enumerate([*answers, "flags", "fold"])}
    joined = joined.select(sorted(joined.column_names, key=lambda name: places.get(name, -1)))
    return joined if are_forecasts else joined.take(np.argsort(np.concatenate(positions)))
