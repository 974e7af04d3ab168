"""What a model of two numbers answers all over their plane."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array

from nnrun.report import figures, lettering
from nnrun.report.analysis import Plot
from nnrun.report.evidence import Sample
from nnrun.report.plots import finished
from nnrun.report.plots.columns import column_label

_MULTIPLICATIONS = 1e9
_FEWEST_STEPS, _MOST_STEPS, _MOST_POINTS = 40, 200, 600


def regions_plot(
    sample: Sample, answer: Callable[[np.ndarray], np.ndarray], names: list[str], parameters: int
) -> Plot:
    """`answer` takes rows of two numbers as the user wrote them. `names`: classes or targets."""
    x, y = (column.values[:_MOST_POINTS] for column in sample.columns)
    truth = sample.truth[:_MOST_POINTS]
    steps = int(np.clip(np.sqrt(_MULTIPLICATIONS / max(parameters, 1)), _FEWEST_STEPS, _MOST_STEPS))
    extent = (*_padded_range(x), *_padded_range(y))
    grid = np.meshgrid(np.linspace(*extent[:2], steps), np.linspace(*extent[2:], steps))
    answers = answer(np.stack(grid, axis=-1).reshape(-1, 2)).reshape(steps, steps, -1)

    figure, (axes,) = figures.new_figure()
    if truth.ndim == 1:
        colours = to_rgba_array(figures.PALETTE)[np.arange(len(names)) % len(figures.PALETTE), :3]
        strength = 0.08 + 0.32 * answers.max(axis=2, keepdims=True) ** 2
        picture = 1 - strength * (1 - colours[answers.argmax(axis=2)])
        axes.imshow(picture.clip(0, 1), extent=extent, origin="lower", aspect="auto")
        axes.scatter(x, y, 12, colours[truth] * (truth >= 0)[:, None], edgecolors="white", lw=0.4)
        _name_classes(axes, names)
        title, meaning = "Decision regions", "Shading is the predicted class, paler where unsure"
    else:
        norm = Normalize(truth[:, 0].min(), truth[:, 0].max())
        axes.imshow(answers[..., 0], "viridis", norm, aspect="auto", extent=extent, origin="lower")
        axes.scatter(x, y, 16, truth[:, 0], cmap="viridis", norm=norm, edgecolors="white", lw=0.5)
        title = "Predicted surface"
        meaning = f"Shading is {names[0]}, from {norm.vmin:.4g} (dark) to {norm.vmax:.4g} (yellow)"
    axes.grid(False)
    figures.describe(axes, title, *(column_label(column) for column in sample.columns))
    caption = f"{meaning}. Dots are {sample.part} rows, coloured by the truth."
    return finished(figure, "regions", "predictions", caption)


def _padded_range(values: np.ndarray) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0, 0)
    margin = (high - low) / 20 or abs(high) / 20 or 1
    return low - margin, high + margin


def _name_classes(axes: Axes, names: list[str]) -> None:
    if len(names) > len(figures.PALETTE):  # the colours repeat
        return
    for name, colour in zip(lettering.labels(names, 12, "class"), figures.PALETTE, strict=False):
        axes.plot([], [], "o", ms=4, color=colour, label=name)
    figures.legend(axes, list(axes.lines), loc="upper right", handlelength=0.6)
