"""The `nnrun` command. Each command imports what it needs only when it runs."""

import gc
import inspect
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

from nnrun.cli import (
    batch,
    check,
    clean,
    compare,
    crossval,
    evaluate,
    export,
    init,
    predict,
    report,
    resume,
    runs,
    serve,
    sweep,
    train,
)
from nnrun.cli.session import BAD_INPUT, FAILED, INTERRUPTED, UNREAD, Session
from nnrun.errors import InputError, RunError
from nnrun.imports import hidden

_COMMANDS = (
    init.init,
    check.check,
    train.train,
    resume.resume,
    predict.predict,
    evaluate.evaluate,
    sweep.sweep,
    batch.batch,
    crossval.crossval,
    runs.runs,
    compare.compare,
    report.report,
    export.export,
    serve.serve,
    clean.clean,
)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command with --debug, and each kind of failure as its message and exit status."""

    def guarded(ctx: typer.Context, debug: bool, **arguments: Any) -> None:
        session: Session = ctx.obj
        session.debug = debug
        try:
            command(ctx, **arguments)
        except typer.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            raise typer.Exit(_explain(error, session)) from error

    debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
    parameters = [
        *inspect.signature(command, eval_str=True).parameters.values(),
        inspect.Parameter("debug", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=debug),
    ]
    vars(guarded)["__signature__"] = inspect.Signature(parameters)
    guarded.__annotations__ = {each.name: each.annotation for each in parameters}
    return guarded


def _explain(error: BaseException, session: Session) -> int:
    if session.debug:
        session.say("".join(traceback.format_exception(error)))
    match error:
        case InputError():
            message, status = str(error), BAD_INPUT
        case RunError():
            message, status = str(error), FAILED
        case KeyboardInterrupt():
            message, status = (
                "\n".join(["Interrupted.", *getattr(error, "__notes__", [])]),
                INTERRUPTED,
            )
        case BrokenPipeError():
            return UNREAD  # as after `| head`, which has what it wanted
        case MemoryError():
            message, status = "Memory ran out. Use fewer rows or columns.", FAILED
        case OSError():
            place = error.filename or "Reading or writing failed"
            message, status = f"{place}: {error.strerror or error}.", FAILED
        case _:
            cause = f"{type(error).__name__}: {error}"
            message, status = f"A fault in nnrun ({cause}). Add --debug to see where.", FAILED
    session.say(message)
    return status


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nnrun {version('nnrun')}")
        raise typer.Exit


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"terminal_width": 88},
)


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train a Keras model from a YAML config, and learn whether it is any good.

    nnrun learns from tables, text, photos and time series.

    Start with `nnrun init DATA --target COLUMN` or `nnrun init --example parity`.
    """


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Without Python's types, such as `<list[Path]>`, beside the arguments."""
        for argument in (each for each in self.params if isinstance(each, TyperArgument)):
            vars(argument)["display_type_rich"] = lambda ctx: None
        super().format_options(ctx, formatter)


for _command in _COMMANDS:
    app.command(_command.__name__, cls=_Command, help=_command.__doc__)(_guarded(_command))


def run(arguments: Sequence[str], session: Session) -> int:
    """Run one command line, and return its exit status."""
    try:
        app(args=list(arguments), prog_name="nnrun", obj=session)
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


def main() -> None:
    # Most of a short command is imports, which make many objects and no garbage.
    gc.set_threshold(200_000, 20, 20)
    # NumPy's work here is light, and its idle threads would spin on the cores that train.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.filterwarnings("ignore", module="PIL")  # of odd EXIF, with which nnrun copes
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    session = Session(sys.stdout, sys.stderr)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Arrow imports pandas if it can, which would be a third of a short prediction.
    with session.engine, hidden("pandas"):
        status = run(sys.argv[1:], session)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # every file is closed, and unloading the libraries would only take time
