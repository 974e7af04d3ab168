"""How each class fares, and what another threshold between two classes would give."""

from collections.abc import Iterable

import numpy as np

from nnrun.report.analysis import ClassScores, Threshold
from nnrun.report.evidence import Scored
from nnrun.scoring.costs import THRESHOLDS, reaching
from nnrun.scoring.labels import halves
from nnrun.scoring.metrics import likeliest


def class_scores(scored: Scored, labels: list[str]) -> list[ClassScores]:
    chosen, truth = likeliest(scored.predicted), scored.truth
    counts = (
        np.bincount(codes, minlength=len(labels)).tolist()
        for codes in (truth[truth >= 0], chosen, chosen[chosen == truth])
    )
    return _scores(labels, counts)


def label_scores(scored: Scored, labels: list[str]) -> list[ClassScores]:
    is_so, chosen = scored.truth > 0, halves(scored.predicted)[1]
    return _scores(labels, (each.sum(axis=0).tolist() for each in (is_so, chosen, is_so & chosen)))


def _scores(labels: list[str], counts: Iterable[list[int]]) -> list[ClassScores]:
    return [
        ClassScores(
            label=label,
            rows=rows,
            precision=hits / claimed if claimed else None,
            recall=hits / rows if rows else None,
            f1=2 * hits / (rows + claimed) if rows + claimed else None,
        )
        for label, rows, claimed, hits in zip(labels, *counts, strict=True)
    ]


def has_both_classes(scored: Scored) -> bool:
    is_binary = scored.truth.ndim == 1 and scored.predicted.shape[1] == 2
    return is_binary and bool((scored.truth == 0).any() and (scored.truth == 1).any())


def scores_by_threshold(
    scored: Scored, thresholds: np.ndarray = THRESHOLDS
) -> dict[str, np.ndarray]:
    """As `predict --threshold` decides: the second class from that probability up."""
    given, truth = scored.predicted[:, 1], scored.truth
    hits, claimed = reaching(given[truth == 1], thresholds), reaching(given, thresholds)
    rows, rejected = (
        np.sum(truth == 1),
        np.sum(truth == 0) - reaching(given[truth == 0], thresholds),
    )
    return {
        "precision": hits / np.maximum(claimed, 1),
        "recall": hits / max(rows, 1),
        "f1": 2 * hits / np.maximum(claimed + rows, 1),
        "accuracy": (hits + rejected) / len(truth),
    }


def choose_threshold(validation: Scored, held_out: Scored, labels: list[str]) -> Threshold:
    """The best F1 on the validation rows; among equals, the threshold nearest to a half."""
    f1 = scores_by_threshold(validation)["f1"]
    best = THRESHOLDS[f1 == f1.max()]
    value = float(best[np.abs(best - 0.5).argmin()])
    scores = scores_by_threshold(held_out, np.array([0.5, value]))
    at_half, at_value = ({name: float(s[i]) for name, s in scores.items()} for i in (0, 1))
    return Threshold(value=value, sought=labels[1], at_half=at_half, at_value=at_value)
