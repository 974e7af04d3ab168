from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nnrun.cli.options import JsonOption, OutOption
from nnrun.cli.session import Session
from nnrun.cli.study_options import CsvOption, MetricOption, require_one_format
from nnrun.errors import refusal
from nnrun.runs import OUTPUTS

if TYPE_CHECKING:
    from nnrun.studies.compare import Group
    from nnrun.studies.pairing import Gap


def compare(
    ctx: typer.Context,
    references: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN",
            help="Two or more runs, a sweep's folder, or one config's name for all its runs.",
        ),
    ],
    metric: MetricOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the learning curves in this PNG file.")
    ] = None,
    out: OutOption = OUTPUTS,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare runs, and say whether a gap in scores is more than noise."""
    from nnrun.cli import study_views
    from nnrun.inference.overwriting import protect
    from nnrun.studies import compare as workflow
    from nnrun.studies.study_tables import csv_text

    session: Session = ctx.obj
    require_one_format(as_csv, as_json)
    if plot and plot.suffix.lower() != ".png":
        raise refusal(f"--plot {plot}", "The plot is a PNG file. End its name in .png.")
    runs = workflow.gather_runs(references, out)
    if plot:
        protect(plot, runs, out)
    comparison = workflow.compare(runs, metric)
    ranked = list(enumerate(comparison.groups, 1))
    if as_json:
        for rank, group in ranked:
            session.json(_as_object(rank, group))
    elif as_csv:
        session.result(csv_text([_as_row(rank, group) for rank, group in ranked]).rstrip("\n"))
    else:
        session.show(study_views.comparison_table(comparison))
    tell = session.say if as_json or as_csv else session.result
    tell("\n".join(["", *study_views.comparison_findings(comparison)]))
    if plot:
        workflow.plot_curves(comparison, plot)
        session.say(f"Wrote the learning curves to {plot}.")


def _gap(gap: Gap | None) -> dict[str, Any] | None:
    return asdict(gap) | {"beyond_noise": gap.is_beyond_noise} if gap else None


def _as_object(rank: int, group: Group) -> dict[str, Any]:
    parts = {"validation": group.validation, "test": group.test}
    return {
        "rank": rank,
        "runs": [str(run.path) for run in group.runs],
        "settings": group.settings,
        "metrics": {
            part: {name: spread.model_dump() for name, spread in scores.items()}
            for part, scores in parts.items()
        },
        "same_rows": group.has_same_rows,
        "validation_gap": _gap(group.seed_gap),
        "test_gap": _gap(group.row_gap),
    }


def _as_row(rank: int, group: Group) -> dict[str, Any]:
    from nnrun.studies.study_tables import spread_columns

    gaps = {"validation_gap": _gap(group.seed_gap), "test_gap": _gap(group.row_gap)}
    return (
        {"rank": rank, "seeds": len(group.runs)}
        | group.settings
        | spread_columns("validation", group.validation)
        | spread_columns("test", group.test)
        | {"same_rows": group.has_same_rows, "runs": " ".join(str(r.path) for r in group.runs)}
        | {f"{name}.{k}": value for name, gap in gaps.items() for k, value in (gap or {}).items()}
    )
