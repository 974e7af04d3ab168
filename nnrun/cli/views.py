"""A run's data, model and scores as tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group
from rich.table import Table

from nnrun.cli.session import printable
from nnrun.wording import counted, listed, number

if TYPE_CHECKING:
    from nnrun.runs.folder import Metrics
    from nnrun.runs.record import DataSummary, RunRecord
    from nnrun.scoring.segments import Segment

_ROWS_SHOWN = 40


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> Table:
    """The columns after the first `text_columns` hold figures, and are set to the right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        is_text = index < text_columns
        grid.add_column(printable(name), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(printable(cell).replace("\n", " ") for cell in row))
    return grid


def _shortened(rows: list[Sequence[object]]) -> list[Sequence[object]]:
    more = len(rows) - _ROWS_SHOWN
    return [*rows[:_ROWS_SHOWN], [f"and {more} more"]] if more > 1 else rows


def data_lines(data: DataSummary) -> list[str]:
    sizes = ", ".join(f"{count:,} {part}" for part, count in data.rows.items())
    shape = "x".join(map(str, data.input_shape))
    inputs = f"{counted(len(data.columns), 'column')} as {shape} input{'s' * (shape != '1')}"
    inputs = inputs if data.columns and not data.input_shape[1:] else f"inputs of shape {shape}"
    filled = sum(column.filled for column in data.columns)
    lines = [
        f"{data.source}: {listed(data.targets)} ({data.subject}) from {inputs}"
        + (f", {counted(filled, 'cell')} filled" if filled else ""),
        f"Rows: {sizes} ({data.split})",
    ]
    for reason in dict.fromkeys(data.left_out.values()):
        names = [name for name, why in data.left_out.items() if why == reason]
        lines.append(f"Left out: {listed(names, 10)} ({reason})")
    return lines + data.notes


def data_view(data: DataSummary) -> Group:
    parts: list[Table | str] = []
    if data.columns:
        rows = [(c.name, c.kind, c.detail, c.inputs, f"{c.filled:,}") for c in data.columns]
        header = ["Column", "Type", "In the training rows", "Inputs", "Filled"]
        parts += ["", table(header, _shortened(list(rows)), text_columns=3)]
    if data.classes:
        total = sum(data.rows.values())
        shares = [
            [label, *(f"{n:,}" for n in counts.values()), f"{sum(counts.values()) / total:.1%}"]
            for label, counts in data.classes.items()
        ]
        parts += [
            "",
            table(
                ["Label" if data.task == "multilabel" else "Class", *data.rows, "share"],
                _shortened(list(shares)),
            ),
        ]
    return Group(*parts)


def model_view(record: RunRecord) -> Group:
    fit = record.settings["fit"]
    rows = [
        (
            layer.name,
            layer.type + (f" of {', '.join(layer.inputs)}" if layer.inputs else ""),
            "x".join(map(str, layer.shape)),
            f"{layer.parameters:,}",
        )
        for layer in record.layers
    ]
    rate = fit["learning_rate"]
    stops = any(callback["type"] == "EarlyStopping" for callback in fit["callbacks"])
    summary = (
        f"{record.parameters:,} parameters; {fit['loss']['type']}, {fit['optimizer']['type']} at "
        f"{rate['type'] if isinstance(rate, dict) else f'{rate:g}'}, batch {fit['batch_size']}, "
        f"{'up to ' if stops else ''}{counted(fit['epochs'], 'epoch')}"
        + (f", {fit['time_limit']:g} s at most" if "time_limit" in fit else "")
        + (f", {counted(fit['max_steps'], 'step')} at most" if "max_steps" in fit else "")
    )
    if "model" not in record.settings and "forecast" in record.settings:
        return Group("", "The default forecaster: a linear rule and a small network", summary, "")
    if "model" not in record.settings:
        members = record.layers[-1].shape[0]
        return Group("", f"The default model: an ensemble of {members} networks", summary, "")
    header = ["Layer", "Type", "Output", "Parameters"]
    return Group("", table(header, _shortened(list(rows)), text_columns=2), summary, "")


def segments_view(segments: Sequence[Segment]) -> Table:
    rows = [
        [
            f"{each.column}, for {each.target}" if each.target else each.column,
            *(each.value, f"{each.rows:,}", number(each.score)),
            " to ".join(map(number, each.interval or ())) or "-",
            "worse beyond chance" * each.is_worse,
        ]
        for each in segments
    ]
    return table(["Column", "Value", "rows", segments[0].metric, "95% interval", ""], rows, 2)


def scores_view(metrics: Metrics) -> Table:
    names = dict.fromkeys(name for scores in metrics.values() for name in scores)
    rows = [
        [name, *(number(scores[name]) if name in scores else "-" for scores in metrics.values())]
        for name in names
    ]
    return table(["Score", *metrics], rows)
