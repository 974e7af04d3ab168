import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def sales():
    """Three shops of different sizes, with a weekly pattern and promotions that add a half."""
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=240)
    frames = []
    for shop, size in (("north", 20), ("south", 200), ("east", 2000)):
        promotion = (random.random(240) < 0.2).astype(int)
        usual = size * (1 + 0.3 * (days.day_of_week >= 5)) * (1 + 0.5 * promotion)
        columns = {"date": days.strftime("%Y-%m-%d"), "shop": shop, "promotion": promotion}
        sold = np.round(usual * random.normal(1, 0.03, 240), 1)
        frames.append(pd.DataFrame(columns | {"heat": random.normal(size=240), "sold": sold}))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="session")
def write():
    def write(frame, folder=Path(), forecast=None, **sections):
        frame.to_csv(folder / "sales.csv", index=False)
        roles = {"time": "date", "horizon": 7, "series": "shop", "known": "promotion"}
        settings = {"dataset": {"path": "sales.csv", "target": "sold"}}
        settings["forecast"] = roles | {"lookback": 28} | (forecast or {})
        (folder / "sales.yaml").write_text(json.dumps(settings | sections))
        return folder / "sales.yaml"

    return write


@pytest.fixture(scope="session")
def trained(command_line, tmp_path_factory, sales, write):
    folder = tmp_path_factory.mktemp("forecast")
    return command_line(["train", write(sales, folder), "--out", folder, "--json"])
