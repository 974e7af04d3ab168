"""The options that the commands for many runs share."""

from typing import Annotated

from typer import Option

from nnrun.errors import refusal

JobsOption = Annotated[
    int | None,
    Option(
        "--jobs", metavar="N", min=1, help="How many run at once. Default: 1, or a cluster's all."
    ),
]
SchedulerOption = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster.")
]
FailFastOption = Annotated[bool, Option("--fail-fast", help="Stop at the first failure.")]
MetricOption = Annotated[
    str | None,
    Option("--metric", metavar="NAME", help="The score to rank on. Default: accuracy, or rmse."),
]
CsvOption = Annotated[bool, Option("--csv", help="Print CSV, with every score.")]


def require_one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise refusal("--csv", "Give either --csv or --json, not both.")
