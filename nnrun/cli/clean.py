from pathlib import Path
from typing import Annotated

import typer

from nnrun.cli.options import JsonOption, OutOption
from nnrun.cli.session import Session
from nnrun.errors import refusal, suggest
from nnrun.runs import OUTPUTS
from nnrun.wording import counted


def clean(
    ctx: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A config's name. Default: all configs.")
    ] = None,
    keep: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Keep the N newest complete runs of each config."),
    ] = 3,
    yes: Annotated[
        bool, typer.Option("--yes", help="Delete the runs. Default: only list them.")
    ] = False,
    out: OutOption = OUTPUTS,
    as_json: JsonOption = False,
) -> None:
    """List old runs that can be deleted, and delete them with --yes."""
    from nnrun.runs import cleaning
    from nnrun.runs.folder import name_of

    session: Session = ctx.obj
    homes = {home.name: home for home in cleaning.homes_in(out)}
    if name and (name := name_of(Path(name))) not in homes:
        raise refusal(name, f"{out}/ has no such runs. {suggest(name, homes)}".rstrip())
    chosen = [homes[name]] if name else homes.values()
    count = total = 0
    for fate in [fate for home in chosen for fate in cleaning.fates(home, keep)]:
        path, size = fate.run.path, fate.size
        if not fate.kept_as:
            count, total = count + 1, total + size
            if yes:
                cleaning.remove(fate.run)
        if as_json:
            facts = {"bytes": size, "kept_as": fate.kept_as, "deleted": yes and not fate.kept_as}
            session.json({"run": str(path)} | facts)
        elif fate.kept_as:
            session.say(f"Kept: {path} ({fate.kept_as})")
        else:
            session.result(f"{size / 1e6:8.1f} MB  {path}")
    found = f"{counted(count, 'run')} ({total / 1e6:,.1f} MB)"
    if not count:
        session.say("There are no runs to delete.")
    else:
        session.say(f"Deleted {found}." if yes else f"To delete {found}, add --yes.")
