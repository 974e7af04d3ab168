"""A run's analysis in two steps: from the data alone, and then with the trained network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnrun.predictor import Forward, Predictor
from nnrun.report.analysis import Analysis, Plot
from nnrun.report.baselines import Baseline, fit_baselines, fit_out_of_fold
from nnrun.report.evidence import Sample, Scored, Units
from nnrun.report.findings import analyse
from nnrun.report.importance import permutation_importance
from nnrun.report.plots import images
from nnrun.report.plots.columns import feature_plots, importance_plot
from nnrun.report.plots.regions import regions_plot
from nnrun.report.verdict import judge
from nnrun.runs.folder import RunFolder
from nnrun.scores import Scores, score
from nnrun.workflows.prepare import Prepared
from nnrun.workflows.report_rows import encode_points, judged_part, sample_of, units_of, with_rows

_BASELINE_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Groundwork:
    part: str
    """The part that the verdict is about."""
    baselines: list[Baseline]
    baseline_scores: dict[str, Scores]
    units: Units | None
    probe: Sample
    """The rows on which the network is questioned."""
    plots: list[Plot]


def _classes(prepared: Prepared) -> list[str]:
    return getattr(prepared.preprocessor.target, "classes", [])


def _has_pictures(prepared: Prepared) -> bool:
    preprocessor = prepared.preprocessor
    return bool(preprocessor.pixel_scaling) and images.can_draw(preprocessor.inputs.shape)


def lay_groundwork(prepared: Prepared) -> Groundwork:
    part, targets = judged_part(prepared), prepared.preprocessor.target.names
    training, plots = sample_of(prepared, "train"), []
    if _has_pictures(prepared):
        plots = [images.samples_plot(training, _classes(prepared))]
    elif not _classes(prepared):
        plots = feature_plots(training, targets)
    baselines, rows = _baselines(prepared, part), with_rows(prepared, part)
    truth = prepared.parts[rows].truth
    scores = {each.name: score(truth, each.predicted, targets) for each in baselines}
    # Validation rows first, since importance leads people to choose columns.
    probed = next(name for name in ("validation", "test", "train") if name in prepared.parts)
    probe = sample_of(prepared, probed)
    return Groundwork(part, baselines, scores, units_of(prepared, rows), probe, plots)


def _baselines(prepared: Prepared, part: str) -> list[Baseline]:
    if part == "train":
        return []
    training, seed = prepared.parts["train"], prepared.config.seed
    known = training.encoded.inputs, training.truth, len(_classes(prepared))
    if part in prepared.parts:
        return fit_baselines(*known, prepared.parts[part].encoded.inputs, seed)
    folds = prepared.splitter.folds(prepared.split.train, _BASELINE_FOLDS)
    return fit_out_of_fold(*known, folds, seed) if folds.any() else []


def analyse_run(
    run: RunFolder,
    prepared: Prepared,
    groundwork: Groundwork,
    predicted: dict[str, np.ndarray],
    forward: Forward,
) -> Analysis:
    parts = {
        name: Scored(name, prepared.parts[with_rows(prepared, name)].truth, answers)
        for name, answers in predicted.items()
    }
    record, scored, probe = run.record, parts[groundwork.part], groundwork.probe
    verdict = judge(
        scored, record.data, groundwork.baselines, groundwork.baseline_scores, groundwork.units
    )
    analysis = analyse(run, verdict, scored, parts.get("validation"))
    if _has_pictures(prepared):
        pictures = prepared.parts[with_rows(prepared, scored.part)].encoded.inputs
        analysis.plots += images.mistakes_plots(scored, pictures, _classes(prepared))

    # These come last, since the network may still be on its way to ONNX.
    predict = Predictor(prepared.preprocessor, forward, record.values_per_row).predict_encoded
    if [column.kind for column in probe.columns] == ["number", "number"]:
        regions = regions_plot(
            probe,
            lambda points: predict(encode_points(prepared, points)),
            _classes(prepared) or record.data.targets,
            record.parameters,
        )
        analysis.plots.insert(1, regions)
    if len(probe.columns) > 1 and len(probe.truth) > 1:
        analysis.importance = permutation_importance(probe, predict, record.parameters)
        analysis.plots.append(importance_plot(analysis.importance, probe.columns))
    analysis.plots += groundwork.plots
    return analysis
