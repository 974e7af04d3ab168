"""Which score ranks runs, when scores are comparable, and whether a gap is more than noise."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nnrun.errors import refusal, suggest
from nnrun.heads import HEADS
from nnrun.runs.studies import Spread
from nnrun.scoring.metrics import HIGHER_IS_BETTER
from nnrun.scoring.uncertainty import student_quantile


def sign_of(metric: str) -> int:
    """Makes a score a cost, of which less is better. `r2_price` is the `r2` of one target."""
    return -1 if any(f"{metric}_".startswith(f"{name}_") for name in HIGHER_IS_BETTER) else 1


def default_metric(task: str) -> str:
    return HEADS[task].FOLLOWED[0]


def choose_metric(
    wanted: str | None, place: str, task: str, targets: Sequence[str], is_one_loss: bool
) -> str:
    known = HEADS[task].score_names(targets)
    metric = (wanted or default_metric(task)).removeprefix("val_")
    if metric == "loss" and not is_one_loss:
        raise refusal(
            place,
            "These runs differ in their loss, its weights or its penalties, so `loss` is another "
            f"thing in each. Choose from: {', '.join(known)}.",
        )
    if metric not in (*known, "loss"):
        raise refusal(place, f'"{metric}" is not a score of {task}. {suggest(metric, known)}')
    return metric


def share_a_loss(all_settings: Iterable[Mapping[str, Any]]) -> bool:
    """Whether the validation `loss` measures the same thing under each of the resolved settings."""
    first, *others = (
        [
            settings["fit"].get("loss"),
            settings["fit"].get("sample_weight"),
            settings["preprocess"].get("scale_target"),
            settings["preprocess"].get("transform_target"),
            _penalised(settings.get("model", {}).get("layers", [])),
        ]
        for settings in all_settings
    )
    return all(other == first for other in others)


def _penalised(layers: list[Any]) -> list[Any]:
    """With a penalty anywhere, any change of the stack changes what is added to the loss."""
    return layers if "regulariz" in str(layers).lower() else []


def spreads(all_scores: Sequence[Mapping[str, float]]) -> dict[str, Spread]:
    """Of each score that all of them have."""
    names = [name for name in all_scores[0] if all(name in scores for scores in all_scores)]
    return {name: spread_of([scores[name] for scores in all_scores]) for name in names}


def spread_of(values: Sequence[float]) -> Spread:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Spread(mean=statistics.fmean(values), deviation=deviation, count=len(values))


def cost(scores: Mapping[str, Spread], metric: str) -> tuple[float, ...]:
    """A key to sort by. Accuracies often tie, and `log_loss` then tells the surer model."""
    names = (metric, "log_loss")
    return tuple(sign_of(n) * scores[n].mean if n in scores else math.inf for n in names)


def margin(variance: float, freedom: float) -> float:
    """How large a gap noise alone makes, at 95%."""
    return student_quantile(freedom) * math.sqrt(variance)


def seed_margin(one: Spread, other: Spread) -> float | None:
    """Welch's margin for the gap between two means. Unknown without two seeds on each side."""
    if one.deviation is None or other.deviation is None:
        return None
    parts = [
        (one.deviation**2 / one.count, one.count),
        (other.deviation**2 / other.count, other.count),
    ]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    return margin(variance, 1 / sum((part / variance) ** 2 / (count - 1) for part, count in parts))


def gap_in_words(gap: float, noise: float, source: str) -> str:
    if source == "rows" and gap and math.isclose(abs(gap), noise, rel_tol=1e-6):
        return "too few rows differ to tell it from noise"
    size = "larger than" if abs(gap) > noise else "within"
    return f"{size} the noise of {source} (±{noise:.3g} at 95%)"
