"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigArgument = Annotated[Path, Argument(metavar="CONFIG", help="A YAML config.")]
RunArgument = Annotated[
    str, Argument(metavar="RUN", help="The folder of a run or a study, or a config's name.")
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as fit.epochs=20."),
]
ReadingOption = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="How to read INPUT, such as dataset.encoding=cp1252."
    ),
]
OutOption = Annotated[Path, Option("--out", metavar="DIR", help="The folder that holds the runs.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object a line, and no more.")]
AllowCodeOption = Annotated[
    bool, Option("--allow-code", help="Run the Python files that the config or the run names.")
]
NoReportOption = Annotated[bool, Option("--no-report", help="Skip the verdict, plots and page.")]
ThresholdOption = Annotated[
    float | None,
    Option(metavar="P", help="Of two classes, predict the positive one from this probability up."),
]
CostOption = Annotated[
    str | None,
    Option(metavar="miss=N,false_alarm=N", help="Take the threshold at which mistakes cost least."),
]
IntervalOption = Annotated[
    float | None, Option(metavar="LEVEL", help="Add bounds that hold this share of true values.")
]
ExplainOption = Annotated[
    int | None, Option(metavar="N", help="Add the N columns that move each prediction most.")
]
KeepOption = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="Copy these columns of the input.")
]
MlflowOption = Annotated[
    str | None, Option(metavar="URI", help="Log to this MLflow server or store too.")
]
