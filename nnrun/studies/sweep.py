"""A sweep: check every variant, train what is missing, rank on validation scores, write it up."""

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nnrun.config.dumping import dump_config
from nnrun.data.examples import Dataset, fingerprint
from nnrun.engine.client import Engine
from nnrun.errors import InputError, refusal
from nnrun.files import replacing, write_text
from nnrun.report import study_plots
from nnrun.report.study_page import write_study_page
from nnrun.runs import studies
from nnrun.runs.studies import Standing, StudyFolder, StudyRecord
from nnrun.studies import ranking
from nnrun.studies.executor import Executor
from nnrun.studies.pairing import row_gap
from nnrun.studies.preflight import Datasets, survey, worth_building
from nnrun.studies.pruning import MedianRule
from nnrun.studies.runner import Outcome, Runner, StudyObserver
from nnrun.studies.study_tables import write_leaderboard, write_trials
from nnrun.studies.trial import Trial
from nnrun.studies.variants import Design, Variant
from nnrun.training.experiment import prober
from nnrun.training.start import with_start


def sweep(
    design: Design,
    executor: Executor,
    engine: Engine,
    observer: StudyObserver,
    out: Path,
    fail_fast: bool = False,
) -> StudyFolder:
    """Bad input raises `InputError` before anything is written."""
    with closing(Datasets(observer.downloading)) as datasets:
        return _sweep(design, datasets, executor, engine, observer, out, fail_fast)


def _sweep(
    design: Design,
    datasets: Datasets,
    executor: Executor,
    engine: Engine,
    observer: StudyObserver,
    out: Path,
    fail_fast: bool,
) -> StudyFolder:
    task = survey(design.variants, datasets, prober(engine, executor.cores), out)
    metric = ranking.choose_metric(
        design.metric, design.metric_place, task.name, task.targets, task.is_one_loss
    )

    if metric == "mase" and "forecast.season" in design.keys:
        raise refusal(design.metric_place, "Each season scales `mase` its own way. Rank on `mae`.")
    has_logs = any(each.repeats[0][0].preprocess.transform_target for each in design.variants)
    if metric.startswith("rmsle") and not has_logs:
        message = "Only a run with `preprocess.transform_target: log` has this score."
        raise refusal(design.metric_place, f"{message} Set that, or rank on `rmse`.")
    for note in task.notes:
        observer.note(note)

    def trials_of(variant: Variant, rule: MedianRule | None = None) -> list[tuple[Trial, Dataset]]:
        repeats = [(with_start(config, out), overrides) for config, overrides in variant.repeats]
        data = datasets.of(repeats[0][0])
        return [
            (Trial(config, out, overrides, variant.settings, data.fingerprint, pruning=rule), data)
            for config, overrides in repeats
        ]

    runner = Runner(executor, observer, fail_fast)
    runner.check(trials_of(variant)[0] for variant in worth_building(design.variants))
    planned = [trials_of(variant) for variant in design.variants]
    ids = dict.fromkeys(trial.id for group in planned for trial, _ in group)
    search, first = design.search, design.variants[0].repeats[0][0]
    identity = fingerprint(*ids, metric, search.model_dump_json() if search else None)
    study = studies.study_folder(out, first.name, "sweep", identity)
    study.create()
    observer.planned(study, design.trials if search else len(ids), metric)

    def launch(group: list[tuple[Trial, Dataset]]) -> list[Trial]:
        for trial, dataset in group:
            runner.add(trial, dataset)
        return [trial for trial, _ in group]

    def launch_drawn(values: dict[str, Any], rule: MedianRule | None) -> list[Trial]:
        try:
            return launch(trials_of(design.drawn(values), rule))
        except InputError as error:  # each value is sound, but they do not go together
            observer.note(f"A drawn combination was passed over:\n{error}")
            return []

    if search:
        from nnrun.studies.search import Searcher

        groups = Searcher(search, first.seed, metric, task.is_one_loss).run(launch_drawn, runner)
    else:
        groups = [*map(launch, planned)]
    distinct = {group[0].id: group for group in groups if group}
    _write_up(study, design, metric, [*map(runner.outcomes, distinct.values())])
    return study


def _write_up(study: StudyFolder, design: Design, metric: str, groups: list[list[Outcome]]) -> None:
    complete = [group for group in groups if all(each.status == "complete" for each in group)]
    standings = [(_standing(study, group, metric), group) for group in complete]
    standings = [pair for pair in standings if metric in pair[0].validation]
    standings.sort(key=lambda pair: ranking.cost(pair[0].validation, metric))
    record = StudyRecord(
        kind="sweep",
        name=design.variants[0].repeats[0][0].name,
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        metric=metric,
        trials=[outcome.entry(study) for group in groups for outcome in group],
        keys=design.keys,
        standings=[standing for standing, _ in standings],
    )
    if standings:
        winner, outcomes = standings[0]
        winner.test = ranking.spreads([each.scores("test") for each in outcomes])
        record.model = winner.run
        record.verdict = _verdict(record, [group for _, group in standings])
        best = next(each for each in outcomes if each.entry(study).run == winner.run)
        write_text(study.path / studies.BEST_CONFIG, dump_config(best.trial.config, study.path))
        for name, content in best.trial.config.files.items():
            with replacing(study.path / name) as partial:
                partial.write_bytes(content)
        write_leaderboard(record, study.path / studies.LEADERBOARD)
        study_plots.plot_settings(record, study.path / studies.SETTINGS_PLOT)
    elif complete:
        record.verdict = [f"No trial has a validation {metric}. Rank on another with --metric."]
    write_trials(record, study.path / studies.TRIALS)
    study.save(record)
    write_study_page(study)


def _standing(study: StudyFolder, group: list[Outcome], metric: str) -> Standing:
    def cost(outcome: Outcome) -> tuple[float, ...]:
        return ranking.cost(ranking.spreads([outcome.scores("validation")]), metric)

    best = min(group, key=cost).run
    assert best
    return Standing(
        settings=group[0].trial.settings,
        validation=ranking.spreads([each.scores("validation") for each in group]),
        run=study.relative(best),
    )


def _verdict(record: StudyRecord, groups: Sequence[list[Outcome]]) -> list[str]:
    verdict = []
    ranked = [[each.run for each in group if each.run] for group in groups]
    rows = {run.record.row_fingerprints.get("validation") for runs in ranked for run in runs}
    if len(rows) > 1:
        verdict.append("These trials were validated on different rows, which blurs their order.")
    first, *others = (standing.validation[record.metric] for standing in record.standings)
    if not others:
        return verdict
    if not (gap := abs(first.mean - others[0].mean)):
        tied = 1 + sum(other.mean == first.mean for other in others)
        return [*verdict, f"The first {tied} tie on {record.metric}."]
    by_row = row_gap(ranked[1], ranked[0], "validation", record.metric)
    if by_row and by_row.noise is not None:
        words = ranking.gap_in_words(by_row.size, by_row.noise, "rows")
        stands = "leads" if by_row.size >= 0 else "trails"
        verdict.append(
            f"In {by_row.metric}, the first {stands} the second by {abs(by_row.size):.3g}: {words}."
        )
    if (noise := ranking.seed_margin(first, others[0])) is None:
        return [*verdict, "With one seed, the lead may be luck. Add --seeds 3 to see the noise."]
    words = ranking.gap_in_words(gap, noise, "seeds")
    return [*verdict, f"In {record.metric}, the lead of {gap:.3g} over the second is {words}."]
