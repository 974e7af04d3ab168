"""The plots of a run. Each is one column wide, so that the page can set them for any screen."""

from matplotlib.figure import Figure

from nnrun.report.analysis import Plot, Section
from nnrun.report.figures import png


def finished(figure: Figure, name: str, section: Section, caption: str) -> Plot:
    return Plot(name=name, section=section, caption=caption, png=png(figure))
