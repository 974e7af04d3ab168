"""A run's analysis in two steps: from the data alone, and then with the trained network."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nnrun.inference.guides import Guides
from nnrun.inference.predictor import Forward, Predictor
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.units import Units, units_of
from nnrun.report.analysis import Analysis, Plot
from nnrun.report.evidence import Sample, Scored
from nnrun.report.findings import analyse
from nnrun.report.forecasts import forecast_baselines, forecast_plots
from nnrun.report.importance import permutation_importance
from nnrun.report.mistakes import worst_mistakes
from nnrun.report.plots import images
from nnrun.report.plots.columns import feature_plots, importance_plot
from nnrun.report.plots.regions import regions_plot
from nnrun.report.plots.times import time_plots
from nnrun.report.rows import encode_points, judged_part, last_value, sample_of
from nnrun.report.trust import coverage, weak_segments
from nnrun.report.verdict import judge
from nnrun.runs.folder import RunFolder
from nnrun.scoring.baselines import Baseline, out_of_fold
from nnrun.scoring.metrics import Scores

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


def _pictures(prepared: Prepared) -> str | None:
    """The input that can be drawn."""
    image = prepared.preprocessor.image
    is_wanted = "pictures" in prepared.preprocessor.head.PLOTS
    return image.name if image and is_wanted and images.can_draw(image.shape) else None


def lay_groundwork(prepared: Prepared) -> Groundwork:
    part, head = judged_part(prepared), prepared.preprocessor.head
    training, plots = sample_of(prepared, "train"), []
    if name := _pictures(prepared):
        plots = [images.samples_plot(training.truth, training.inputs[name], head.labels)]
    elif "features" in head.PLOTS:
        plots = feature_plots(training, head.names)
    baselines, truth = _baselines(prepared, part), prepared.rows_of(part).truth
    scores = {each.name: head.score(truth, each.predicted) for each in baselines}
    # Never the test rows, since importance leads people to choose columns.
    probe = sample_of(prepared, "validation") if "validation" in prepared.parts else training
    return Groundwork(part, baselines, scores, units_of(prepared, part), probe, plots)


def _baselines(prepared: Prepared, part: str) -> list[Baseline]:
    if part == "train":
        return []
    if prepared.config.forecast:
        return forecast_baselines(prepared, part)
    fit = partial(prepared.preprocessor.head.baselines, seed=prepared.config.seed)
    known = prepared.parts["train"].inputs.joined(), prepared.parts["train"].truth
    if part in prepared.parts:
        last = last_value(prepared, getattr(prepared.split, part))
        return fit(*known, prepared.parts[part].inputs.joined()) + last
    folds = prepared.splitter.folds(prepared.split.train, _BASELINE_FOLDS)
    return out_of_fold(fit, *known, folds) if folds.any() else []


def analyse_run(
    run: RunFolder,
    prepared: Prepared,
    groundwork: Groundwork,
    predicted: dict[str, np.ndarray],
    guides: Guides,
    forward: Forward,
) -> Analysis:
    head, record, probe = prepared.preprocessor.head, run.record, groundwork.probe
    parts = {
        name: Scored(name, prepared.rows_of(name).truth, predicted[name]) for name in predicted
    }
    scored, baselines = parts[groundwork.part], groundwork.baselines
    verdict = judge(
        scored, head, record.data, baselines, groundwork.baseline_scores, groundwork.units
    )
    analysis = analyse(run, head, verdict, scored, parts.get("validation"))
    if name := _pictures(prepared):
        pictures = prepared.rows_of(scored.part).inputs[name]
        analysis.plots += images.mistakes_plots(scored, pictures, head)
    if prepared.config.forecast:
        analysis.plots += forecast_plots(prepared.rows_of(scored.part), scored, baselines)
    else:
        analysis.plots[1:1] = time_plots(prepared, scored)
        analysis.weak_segments = weak_segments(prepared, scored, groundwork.units)
    analysis.coverage = coverage(prepared, scored, guides)
    analysis.mistakes = worst_mistakes(prepared, scored)

    # These come last, since the network may still be on its way to ONNX.
    predict = Predictor(prepared.preprocessor, forward, record.values_per_row).predict_encoded
    is_plane = [column.kind for column in probe.columns] == ["number", "number"]
    if is_plane and len(probe.inputs) == 1 and "regions" in head.PLOTS:
        regions = regions_plot(
            probe,
            lambda points: predict(encode_points(prepared, points)),
            head.labels or head.names,
            record.parameters,
        )
        analysis.plots.insert(1, regions)
    if len(probe.columns) > 1 and len(probe.truth) > 1:
        analysis.importance = permutation_importance(probe, head, predict, record.parameters)
        analysis.plots.append(importance_plot(analysis.importance, probe.columns))
    analysis.plots += groundwork.plots
    return analysis
