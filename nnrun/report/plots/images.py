"""Pictures: some that the network learns from, and those that it gets most wrong."""

import math

import numpy as np
from matplotlib.figure import Figure

from nnrun.heads.base import Head
from nnrun.report import figures, lettering
from nnrun.report.analysis import Plot
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished
from nnrun.wording import number

_ACROSS, _TILES = 4, 12
_LETTERS = 13


def can_draw(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def _grid(title: str, pictures: np.ndarray, captions: list[str]) -> Figure:
    """All tiles share one panel, which is ten times quicker than a panel each."""
    rows, pitch = math.ceil(len(pictures) / _ACROSS), 1.15
    figure, (axes,) = figures.new_figure(size=(figures.SIZE[0], 0.52 + 1.17 * rows))
    width, height = 0.78 * np.array(pictures.shape[2:0:-1]) / max(pictures.shape[1:3])
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        x, y = index % _ACROSS + 0.5, index // _ACROSS * pitch
        extent = (x - width / 2, x + width / 2, y + height, y)
        axes.imshow(
            picture.astype(np.uint8), "gray", aspect="auto", extent=extent, vmin=0, vmax=255
        )
        axes.text(x, y + height + 0.04, caption, ha="center", va="top", size=8, color=figures.INK)
    axes.set(xlim=(0, _ACROSS), ylim=(rows * pitch, 0), xticks=[], yticks=[], frame_on=False)
    figures.describe(axes, title)
    return figure


def samples_plot(truth: np.ndarray, pictures: np.ndarray, classes: list[str]) -> Plot:
    rows = np.arange(min(len(truth), _TILES))
    if classes:
        # One of each class before a second of any.
        turns = [np.count_nonzero(truth[:row] == c) for row, c in enumerate(truth)]
        rows = np.lexsort((truth, turns))[:_TILES]
        labels = lettering.labels(classes, _LETTERS, "class")
        captions = [labels[code] for code in truth[rows]]
    else:
        captions = [number(value) for value in truth[rows, 0]]
    figure = _grid("Samples", pictures[rows], captions)
    return finished(figure, "samples", "inputs", "Training pictures with their labels.")


def mistakes_plots(scored: Scored, pictures: np.ndarray, head: Head) -> list[Plot]:
    """None if there is no mistake."""
    truth, predicted, classes = scored.truth, scored.predicted, head.labels
    rows = head.mistakes(truth, predicted)[:_TILES]
    if classes:
        chosen = predicted.argmax(axis=1)
        labels = [*lettering.labels(classes, _LETTERS - 2, "class"), "unknown"]
        captions = [f"✓ {labels[truth[row]]}\n✗ {labels[chosen[row]]}" for row in rows]
    else:
        captions = [f"✓ {number(truth[row, 0])}\n✗ {number(predicted[row, 0])}" for row in rows]
    if not len(rows):
        return []
    title = "Most confident mistakes" if classes else "Largest errors"
    caption = "✓ is the label and ✗ the prediction. Wrong labels tend to turn up here."
    return [finished(_grid(title, pictures[rows], captions), "mistakes", "predictions", caption)]
