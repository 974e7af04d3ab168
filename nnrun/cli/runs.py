import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from nnrun.cli.options import JsonOption, OutOption
from nnrun.cli.session import Session
from nnrun.cli.study_options import CsvOption, require_one_format
from nnrun.errors import refusal, suggest
from nnrun.runs import OUTPUTS

if TYPE_CHECKING:
    from nnrun.studies.listing import Listed


def runs(
    ctx: typer.Context,
    references: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Config names, or folders of runs. Default: all runs."),
    ] = None,
    status: Annotated[
        str | None,
        typer.Option(
            "--status",
            metavar="STATUS",
            help="List only complete, running, interrupted, failed, pruned or damaged runs.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="List only matches, such as fit.optimizer=sgd or 'rmse<2'. Repeat for more.",
        ),
    ] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="KEY", help="Sort by a score (best first) or a setting.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="List only the newest N, or the first N with --sort."
        ),
    ] = None,
    out: OutOption = OUTPUTS,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """List runs with their status and scores."""
    from nnrun.studies import listing

    session: Session = ctx.obj
    require_one_format(as_csv, as_json)
    if status and status not in listing.STATUSES:
        advice = suggest(status, listing.STATUSES)
        raise refusal("--status", f'There is no status "{status}". {advice}')
    found = {
        run.path: run for each in references or [str(out)] for run in listing.runs_at(each, out)
    }
    conditions = [*(where or []), *([f"status={status}"] if status else [])]
    listed = listing.list_runs(list(found.values()), conditions, sort)
    listed = listed[:limit] if sort else listed[-(limit or 0) :]
    if not listed:
        session.say(f"None of the {len(found):,} runs match." if found else f"{out}/ has no runs.")
    elif as_json:
        session.result("\n".join(json.dumps(each.summary) for each in listed))
    elif as_csv:
        from nnrun.studies.study_tables import csv_text

        rows = [each.columns | each.summary.get("overrides", {}) for each in listed]
        session.result(csv_text(rows).rstrip("\n"))
    else:
        session.result(_table(listed, sort))


def _table(listed: Sequence[Listed], sort: str | None) -> str:
    """Aligned by hand, since Rich takes seconds over a thousand rows."""
    from nnrun.cli.study_views import assignments
    from nnrun.studies.listing import score_name
    from nnrun.wording import number

    chosen = [score_name(sort or "", listed) or "", "accuracy", "rmse"]
    # Any other task is shown by its first score. Asking the heads would slow the listing.
    chosen += [
        n for e in listed for n in e.summary.get("metrics", {}).get("train", ()) if n != "loss"
    ]
    overrides = [each.summary.get("overrides", {}) for each in listed]
    # What all runs were given tells none of them apart.
    common = [k for k, v in overrides[0].items() if all(o.get(k) == v for o in overrides)]
    rows = [["run", "status", "epochs", "score", "validation", "test", "overrides"]]
    for each, given in zip(listed, overrides, strict=True):
        columns = each.columns
        name = next((name for name in chosen if f"train.{name}" in columns), "")
        scores = (columns.get(f"{part}.{name}") for part in ("validation", "test"))
        shown = {key: value for key, value in given.items() if key not in common or not listed[1:]}
        rows.append(
            [
                columns["run"],
                columns["status"],
                str(columns["epochs"] or "-"),
                name or "-",
                *("-" if score is None else number(score) for score in scores),
                assignments(shown).replace("\n", " "),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<><>><", widths, strict=True))
    return "\n".join(line.format(*row).rstrip() for row in rows)
