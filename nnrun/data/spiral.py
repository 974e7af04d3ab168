"""Interleaved spiral arms in the plane, which no straight line can part."""

from typing import TYPE_CHECKING

import numpy as np

from nnrun.data.examples import Dataset, Examples, fingerprint, table_of

if TYPE_CHECKING:
    from nnrun.config.datasets import Spiral


def load_spiral(source: Spiral) -> Dataset:
    # Not the config's seed: repeats over seeds must see the same data.
    random = np.random.default_rng(0)
    arms = np.arange(source.count) % source.classes
    radius = random.uniform(0.15, 1, source.count)
    angle = 2 * np.pi * (source.turns * radius + arms / source.classes)
    points = radius * np.array([np.cos(angle), np.sin(angle)])
    x, y = (points + random.normal(0, source.noise, points.shape)).round(6)
    return Dataset(
        Examples(table_of("spiral", {"x": x, "y": y, "arm": arms + 1}, source.count)),
        ["arm"],
        fingerprint(x, y, arms),
        task="classification",
    )
