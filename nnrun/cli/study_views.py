"""The results of sweeps, cross-validations and comparisons, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nnrun.cli import views
from nnrun.runs.studies import Spread, StudyRecord
from nnrun.settings import setting_text
from nnrun.wording import number

if TYPE_CHECKING:
    from rich.table import Table

    from nnrun.studies.compare import Comparison, Group

_STANDINGS_SHOWN = 30


def assignments(settings: Mapping[str, Any]) -> str:
    pairs = zip(_headings(list(settings)), settings.values(), strict=True)
    return " ".join(f"{key}={setting_text(value)}" for key, value in pairs)


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return ""
    mean = number(spread.mean)
    if spread.deviation is None:
        return mean
    form = ".1e" if "e" in mean else f",.{len(mean.partition('.')[2])}f"
    return f"{mean} ± {spread.deviation:{form}}"


def _cells(settings: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
    return ["-" if settings.get(key) is None else setting_text(settings[key]) for key in keys]


def _headings(keys: Sequence[str]) -> list[str]:
    """Without the section's name, where that leaves no doubt, since terminals are narrow."""
    short = [key.partition(".")[2] or key for key in keys]
    return short if len(set(short)) == len(short) else list(keys)


def leaderboard(record: StudyRecord) -> Table:
    metric, keys = record.metric, record.keys
    rows = [
        [
            rank,
            *_cells(each.settings, keys),
            *(_spread(s.get(metric)) for s in (each.validation, each.test)),
        ]
        for rank, each in enumerate(record.standings[:_STANDINGS_SHOWN], 1)
    ]
    header = ["#", *_headings(keys), f"validation {metric}", f"test {metric}"]
    return views.table(header, rows, text_columns=1 + len(keys))


def fold_scores(record: StudyRecord) -> Table:
    by_fold = ["mean ± sd of folds"] if record.fold_scores else []
    rows = [
        [name, *(_spread(record.fold_scores.get(name)) for _ in by_fold), number(value)]
        for name, value in record.pooled_scores.items()
    ]
    return views.table(["Score", *by_fold, "all rows together"], rows)


def findings(record: StudyRecord) -> list[str]:
    lines = [f"Scored on {record.method}."] if record.pooled_scores else []
    if (more := len(record.standings) - _STANDINGS_SHOWN) > 0:
        lines.append(f"{more:,} more are in the study's leaderboard.csv.")
    if record.standings and (seeds := record.standings[0].validation[record.metric].count) > 1:
        lines.append(f"Mean ± standard deviation over {seeds} seeds.")
    return lines + record.verdict


def comparison_table(comparison: Comparison) -> Table:
    metric, keys = comparison.metric, list(comparison.groups[0].settings)
    rows = [
        [
            rank,
            *_cells(group.settings, keys),
            len(group.runs),
            *(_spread(scores.get(metric)) or "-" for scores in (group.validation, group.test)),
        ]
        for rank, group in enumerate(comparison.groups, 1)
    ]
    header = ["#", *_headings(keys), "seeds", f"validation {metric}", f"test {metric}"]
    return views.table(header, rows, text_columns=1 + len(keys))


def comparison_findings(comparison: Comparison) -> list[str]:
    lines = []
    for rank, group in enumerate(comparison.groups, 1):
        more = f" and {len(group.runs) - 1} more" if group.runs[1:] else ""
        lines.append(f"#{rank}  {group.runs[0].path}{more}")
        lines += [f"    {sentence}" for sentence in _against_the_best(group)]
    return lines + comparison.notes


def _against_the_best(group: Group) -> list[str]:
    from nnrun.studies.ranking import gap_in_words

    sentences = []
    if not group.has_same_rows:
        sentences.append("Scored on different rows than #1, so the gap may come from the rows.")
    for part, source, gap in (
        ("Validation", "seeds", group.seed_gap),
        ("Test", "rows", group.row_gap),
    ):
        if gap is None:
            continue
        noise = "one seed cannot show the noise"
        if gap.noise is not None:
            noise = gap_in_words(gap.size, gap.noise, source)
        size = f"{abs(gap.size):.3g} {'worse' if gap.size > 0 else 'better'}: {noise}"
        sentences.append(f"{part} {gap.metric} is {size if gap.size else 'the same'}.")
    return sentences
