"""The options that the commands for many runs share."""

from typing import Annotated

from typer import Option

from nnrun.errors import refusal

JobsOption = Annotated[
    int | None,
    Option(
        "--jobs",
        metavar="N",
        min=1,
        help="Train N models at once. Default: 1, or as many as the cluster can take.",
    ),
]
SchedulerOption = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Train on the Dask cluster with this scheduler."),
]
FailFastOption = Annotated[bool, Option("--fail-fast", help="Stop at the first failure.")]
MetricOption = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="Rank on this validation score. Default: accuracy, rmse or micro_f1, by task.",
    ),
]
CsvOption = Annotated[bool, Option("--csv", help="Print the results as CSV, with every score.")]


def require_one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise refusal("--csv", "Give either --csv or --json, not both.")
