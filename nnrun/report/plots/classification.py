"""Which classes are found, and what they are mistaken for."""

import numpy as np

from nnrun.report import figures, lettering
from nnrun.report.analysis import ClassScores, Plot
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished
from nnrun.scoring.metrics import likeliest

_MOST_CLASSES, _MOST_ANNOTATED = 16, 12
_LONGEST_LEVEL_LABELS = 36  # letters, of all labels together


def confusion_plot(scored: Scored, names: list[str]) -> Plot:
    is_known = scored.truth >= 0
    truth, chosen = scored.truth[is_known], likeliest(scored.predicted)[is_known]
    mistakes = np.bincount(truth[truth != chosen], minlength=len(names))
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CLASSES])
    slots = np.full(len(names), len(shown))
    slots[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), np.int64)
    np.add.at(counts, (slots[truth], slots[chosen]), 1)
    labels = lettering.labels(names, 14, "class")
    rows = [labels[code] for code in shown]
    columns = rows + ["all others"] * (len(shown) < len(names))
    counts = counts[: len(rows), : len(columns)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    is_crowded = len(columns) * max(map(len, columns)) > _LONGEST_LEVEL_LABELS
    figure, (axes,) = figures.new_figure(size=(figures.SIZE[0], 4.3 if is_crowded else 3.5))
    # The root keeps a few percent of mistakes visible beside a strong diagonal.
    axes.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.05)
    size = figures.TEXT_SIZE if len(rows) <= 6 else 7.5
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, size=size, rotation=90 * is_crowded)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=size)
    axes.invert_yaxis()
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if len(rows) <= _MOST_ANNOTATED:
        size = min(11, 300 / (len(columns) * max(len(str(counts.max())), 4)) - 0.5)
        for (row, column), count in np.ndenumerate(counts):
            if count or len(rows) <= 4:
                colour = "white" if shares[row, column] > 0.4 else figures.INK
                place = column + 0.5, row + 0.5
                axes.text(*place, str(count), ha="center", va="center", size=size, color=colour)
    figures.describe(axes, "Confusion matrix", x="predicted", y="true")
    caption = f"The {scored.part} rows. Darker cells hold more of their true class."
    if len(shown) < len(names):
        caption += f" Of {len(names):,} classes, these {len(shown)} have the most mistakes."
    return finished(figure, "confusion", "predictions", caption)


def class_scores_plot(scores: list[ClassScores]) -> Plot:
    labels = lettering.labels([each.label for each in scores], 26, "class")
    present = [pair for pair in zip(labels, scores, strict=True) if pair[1].f1 is not None]
    shown = sorted(present, key=lambda pair: pair[1].f1 or 0)[:_MOST_CLASSES]
    figure, (axes,) = figures.new_figure(size=(figures.SIZE[0], 4.3 if len(shown) > 8 else 3.5))
    places = np.arange(len(shown))
    for index, (name, marker) in enumerate((("precision", "o"), ("recall", "s"), ("f1", "D"))):
        values = np.array([getattr(each, name) for _, each in shown], float)
        heights = places + (index - 1) * 0.16
        axes.plot(values, heights, marker, ms=5, color=figures.PALETTE[index], label=name)
    axes.set_yticks(places, [text for text, _ in shown])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(shown) - 0.5, -0.6 - len(shown) / 10))
    figures.legend(axes, loc="upper center", ncols=3, borderaxespad=0)
    figures.describe(axes, "Scores by class")
    caption = "Precision: how many answers are right. Recall: how many rows are found. "
    is_cut = len(shown) < len(present)
    caption += f"The weakest {len(shown)} classes." if is_cut else "Weakest first."
    return finished(figure, "classes", "predictions", caption)
