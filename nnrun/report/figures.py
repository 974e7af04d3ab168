"""The look that all plots share. Needs no display, and leaves matplotlib's settings alone.

    figure, (axes,) = new_figure()
    axes.plot(x, y, color=PALETTE[0])
    describe(axes, "Title", x=lettering.label(users_text), y="loss")
    save(figure, path)

`save` works out the margins, since matplotlib's layout engines would draw everything twice.
"""

import io
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from nnrun.files import replacing
from nnrun.report.lettering import FONT, families

# The first six stay apart for people with the common kinds of colour blindness.
PALETTE = (
    *("#2166ac", "#e6821e", "#1b9e77", "#c2569b", "#56b4e9", "#b8a000"),
    *("#6a3d9a", "#8c564b", "#d62728", "#555555"),
)
BLUE, ORANGE = PALETTE[:2]
INK, GREY, FAINT = "#1f2933", "#6b7785", "#e6e9ee"

SIZE = (4.4, 3.5)  # inches; at a phone's width, the text is still readable
DPI = 150
TEXT_SIZE, TITLE_SIZE = 9, 10.5

# Inches around a panel, and the room that an axis's name takes.
_TOP, _RIGHT, _GAP, _NAME = 0.38, 0.2, 0.14, 0.22

_drawing = threading.Lock()  # matplotlib's caches are not safe across threads


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = SIZE
) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each of `size` inches with its margins, listed row by row."""
    figure = Figure((size[0] * columns, size[1] * rows), DPI, facecolor="white")
    figure.set_layout_engine("none")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.set(facecolor="white", axisbelow=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(length=0, pad=4, labelsize=TEXT_SIZE, labelcolor=INK)
        axes.grid(color=FAINT, linewidth=0.8)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(_tick_text))
    return figure, panels


def _tick_text(value: float, _: int | None = None) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(unit, 1e4) <= abs(value) < 1e12:
            return f"{value / unit:.9g}{suffix}"
    return f"{value:.9g}"


def use_log_scale(axes: Axes, which: str = "y") -> None:
    """With plain numbers at the ticks, since the first formula takes a tenth of a second."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(numticks=6))
    axis.set_major_formatter(FuncFormatter(_tick_text))
    axis.set_minor_locator(NullLocator())


def describe(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Pass users' text through `lettering.label` first."""
    axes.set_title(title, loc="left", y=1, pad=8, size=TITLE_SIZE, weight="bold", color=INK)
    axes.set_xlabel(x, size=TEXT_SIZE, color=INK)
    axes.set_ylabel(y, size=TEXT_SIZE, color=INK)


def legend(axes: Axes, handles: Sequence[Artist] | None = None, **options: Any) -> None:
    """Give a `loc` where there are many points, among which the search for room is slow."""
    style = {"fontsize": TEXT_SIZE - 1, "labelcolor": INK, "facecolor": "white", "edgecolor": FAINT}
    shown = axes.get_legend_handles_labels()[0] if handles is None else handles
    names = [str(handle.get_label()) for handle in shown]
    settings: dict[str, Any] = style | {"handlelength": 1.5} | options
    axes.legend(shown, names, **settings)


def legend_above(axes: Axes) -> None:
    """Beside the title, where it can cover nothing."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.3}
    legend(axes, ncols=3, frameon=False, columnspacing=1, handlelength=1.2, **place)


def _tick_room(canvas: FigureCanvasAgg, axis: Axis, is_lengthwise: bool) -> float:
    """The inches that an axis's tick labels take across it."""
    texts = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
    if not texts or not is_lengthwise:
        return max((0.14 * (text.count("\n") + 1) for text in texts), default=0)
    size = axis.get_major_ticks(1)[0].label1.get_fontsize()
    font = FontProperties(family=list(families()), size=size)
    measure = canvas.get_renderer().get_text_width_height_descent
    lines = (line for text in texts for line in text.split("\n"))
    return max(measure(line or " ", font, False)[0] for line in lines) / DPI


def _arrange(canvas: FigureCanvasAgg) -> None:
    """Give each panel of the grid its cell, less the room that its labels need."""
    figure = canvas.figure
    cells = [(axes, spec) for axes in figure.axes if (spec := axes.get_subplotspec())]
    beside = max((_tick_room(canvas, axes.yaxis, True) for axes, _ in cells), default=0) + _GAP
    full_width, full_height = figure.get_size_inches()
    for axes, spec in cells:
        is_turned = axes.xaxis.get_major_ticks(1)[0].label1.get_rotation() != 0
        below = _tick_room(canvas, axes.xaxis, is_turned) + _GAP
        left = beside + _NAME * bool(axes.get_ylabel())
        bottom = below + _NAME * bool(axes.get_xlabel())
        rows, columns = spec.get_gridspec().get_geometry()
        width, height = full_width / columns, full_height / rows
        x, y = spec.colspan.start * width + left, (rows - spec.rowspan.stop) * height + bottom
        width, height = width - left - _RIGHT, height - bottom - _TOP
        axes.set_position(
            (x / full_width, y / full_height, width / full_width, height / full_height)
        )
        axes.xaxis.set_label_coords(0.5, -below / height)
        axes.yaxis.set_label_coords(-beside / width, 0.5)


def png(figure: Figure) -> bytes:
    with _drawing:
        canvas = FigureCanvasAgg(figure)
        _arrange(canvas)
        if families() != (FONT,):
            for text in figure.findobj(Text):
                text.set_fontfamily(list(families()))
        canvas.draw()
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    picture.convert("RGB").save(content := io.BytesIO(), "png", compress_level=3)
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    """Write a PNG file, whole or not at all."""
    content = png(figure)
    with replacing(path) as partial:
        path.parent.mkdir(exist_ok=True)
        partial.write_bytes(content)
