import io
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    CostOption,
    ExplainOption,
    IntervalOption,
    JsonOption,
    KeepOption,
    OutOption,
    ReadingOption,
    RunArgument,
    ThresholdOption,
)
from nnrun.cli.session import Session
from nnrun.errors import InputError, refusal
from nnrun.runs import OUTPUTS
from nnrun.wording import counted, number

if TYPE_CHECKING:
    from nnrun.data.examples import Examples
    from nnrun.inference.predictor import Predictor
    from nnrun.tables.raw import ReadOptions


def predict(
    ctx: typer.Context,
    run: RunArgument,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help="A table (- for standard input), image files, a folder of images or a NumPy file.",
        ),
    ] = None,
    rows: Annotated[
        list[str] | None,
        typer.Option(
            "--row",
            metavar="NAME=VALUE,...",
            help="Predict this row instead of INPUT. Repeat for more.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write to this .csv, .parquet or .jsonl file. Default: standard output.",
        ),
    ] = None,
    threshold: ThresholdOption = None,
    cost: CostOption = None,
    interval: IntervalOption = None,
    explain: ExplainOption = None,
    keep: KeepOption = None,
    assignments: ReadingOption = None,
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Predict with a trained run. In a terminal, give no INPUT to type the values."""
    from nnrun.cli.inputs import opened, parse_row, reading_options, streaming
    from nnrun.data.photos import Photos
    from nnrun.inference.given_rows import record_examples
    from nnrun.inference.networks import open_predictor
    from nnrun.inference.options import Adviser, Options
    from nnrun.inference.overwriting import protect
    from nnrun.inference.predict import check_output
    from nnrun.runs.finding import find_run

    session: Session = ctx.obj
    if inputs and rows:
        raise refusal("--row", "Give either INPUT or --row, not both.")
    paths = [] if rows else inputs or [Path("-")]
    if output:
        check_output(output)
    found = find_run(run, out)
    adviser = Adviser(found, open_predictor(found, session.engine, allow_code))
    predictor = adviser.predictor(options := Options(threshold, cost, interval, explain, keep))
    preprocessor = predictor.preprocessor
    reading = reading_options(preprocessor, assignments)
    if output:
        columns = [*preprocessor.required]
        protect(output, [found], out, opened(paths), columns, reading)
    session.say("\n".join([f"Run: {found.path}", *adviser.remarks(options)]))
    if rows:
        names = [*preprocessor.required, *preprocessor.ids, *preprocessor.head.names]
        names += [name for each in keep or () for name in each.split(",")]
        records = [parse_row(row, names if preprocessor.media else None) for row in rows]
        examples = record_examples(
            preprocessor, records, "--row", Photos.in_working_directory(), reading, bool(keep)
        )
        _write(session, predictor, [examples], output, as_json)
    elif not inputs and sys.stdin.isatty() and not output:
        if preprocessor.window:
            raise refusal(
                "INPUT",
                "A forecast needs the latest rows of each series. Give a table that has them.",
            )
        _ask(session, predictor, reading)
    else:
        with streaming(session, preprocessor, paths, reading) as batches:
            _write(session, predictor, batches, output, as_json)


def _write(
    session: Session,
    predictor: Predictor,
    batches: Iterable[Examples],
    output: Path | None,
    as_json: bool,
) -> None:
    from nnrun.inference import predict as workflow
    from nnrun.tables.writing import write_tables

    flagged: Counter[str] = Counter()
    tables, suffix = workflow.dumps(predictor, batches, flagged), ".jsonl" if as_json else ".csv"
    if output:
        count = workflow.write_file(tables, output)
        session.say(f"Wrote {counted(count, 'prediction')} to {output}.")
        if as_json:
            session.json({"output": str(output), "rows": count})
    elif session.out.isatty():
        write_tables([*tables], buffer := io.BytesIO(), suffix)
        session.result(buffer.getvalue().decode().rstrip())
    else:
        write_tables(tables, session.out.buffer, suffix)
        session.out.flush()
    if flagged:
        commonest = ", ".join(f"{flag} ({count:,})" for flag, count in flagged.most_common(5))
        session.say(f"Some rows have `flags`: {commonest}{', ...' if len(flagged) > 5 else '.'}")


def _ask(session: Session, predictor: Predictor, reading: ReadOptions) -> None:
    from nnrun.data.photos import Photos
    from nnrun.inference.given_rows import record_examples
    from nnrun.inference.predict import dumps
    from nnrun.inference.sources import stream_examples

    preprocessor = predictor.preprocessor
    names = [*preprocessor.required]
    session.say("Type the values of each row. Leave a whole row empty, or press Ctrl-D, to end.")
    while True:
        row = {}
        for name in names or ["file"]:
            session.say(f"{name}: ", end="")
            if not (line := sys.stdin.readline()):
                return session.say()
            row[name] = line.strip()
        if not any(row.values()):
            return
        try:
            if names:
                photos = Photos.in_working_directory()
                batches = iter([record_examples(preprocessor, [row], "input", photos, reading)])
            else:
                batches = stream_examples(preprocessor, [Path(row["file"])])
            for answer in next(dumps(predictor, batches)).to_pylist():
                shown = [
                    f"{name} {number(value) if isinstance(value, float) else value}"
                    for name, value in answer.items()
                    if name not in ("row", *row) and value != ""
                ]
                session.result("  ".join(shown) + "\n")
        except InputError as error:
            session.say(f"{error}\n")
