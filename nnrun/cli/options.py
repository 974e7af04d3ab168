"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigArgument = Annotated[Path, Argument(metavar="CONFIG", help="A YAML config.")]
RunArgument = Annotated[
    str,
    Argument(
        metavar="RUN", help="A config's name, or the folder of a run, sweep or cross-validation."
    ),
]
SetOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, such as fit.epochs=20. Repeat for more.",
    ),
]
ReadingOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change how INPUT is read, such as dataset.encoding=cp1252.",
    ),
]
OutOption = Annotated[Path, Option("--out", metavar="DIR", help="The folder that holds the runs.")]
JsonOption = Annotated[
    bool, Option("--json", help="Print the results as JSON, one object per line.")
]
AllowCodeOption = Annotated[
    bool,
    Option(
        "--allow-code", help="Allow the Python files named in the config or the run to be executed."
    ),
]
NoReportOption = Annotated[
    bool, Option("--no-report", help="Skip the verdict, the plots and report.html.")
]
ThresholdOption = Annotated[
    float | None,
    Option(
        metavar="P",
        help="With two classes, predict the positive one if its probability is P or more.",
    ),
]
CostOption = Annotated[
    str | None,
    Option(
        metavar="miss=N,false_alarm=N",
        help="With two classes, use the threshold at which these mistakes cost least.",
    ),
]
IntervalOption = Annotated[
    float | None,
    Option(
        metavar="LEVEL",
        help="Add lower and upper bounds that cover this share of true values, such as 0.9.",
    ),
]
ExplainOption = Annotated[
    int | None, Option(metavar="N", help="Name the N columns that affect each prediction most.")
]
KeepOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN,...", help="Copy these input columns into the predictions."),
]
MlflowOption = Annotated[
    str | None, Option(metavar="URI", help="Also log runs to this MLflow server or store.")
]
