"""A case's rows, split and scaled as a hand-written script would, without nnrun."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

Part = tuple[np.ndarray, np.ndarray]


def _fashion(folder: str, part: str) -> Part:
    def read(name: str, offset: int) -> np.ndarray:
        content = gzip.decompress(Path(folder, f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    return read("images-idx3", 16).reshape(-1, 28, 28, 1).astype("float32"), read("labels-idx1", 8)


def load_parts(settings: dict[str, Any]) -> tuple[Part, Part, Part]:
    """Training, validation and test rows."""
    dataset, split = settings["dataset"], settings["split"]
    if dataset["type"] == "fashion_mnist":
        (x, y), test = _fashion(dataset["path"], "train"), _fashion(dataset["path"], "t10k")
        parts = (x[5000:], y[5000:]), (x[:5000], y[:5000]), test
        mean, deviation = parts[0][0].mean(), parts[0][0].std()
        return tuple(((x - mean) / deviation, y) for x, y in parts)
    if dataset["type"] == "parity":
        numbers = np.arange(1, dataset["count"] + 1)
        x, y = np.column_stack([numbers, numbers % 10]), numbers % 2
    elif dataset["type"] == "arrays":
        x, y = np.load(dataset["path"]).values()
    else:
        frame = pd.read_csv(dataset["path"])
        y = frame.pop(dataset["target"][0]).to_numpy()
        x = frame[dataset.get("features", frame.columns)].to_numpy()
    x, x_test, y, y_test = train_test_split(x, y, test_size=split["test"], random_state=0)
    x, x_held, y, y_held = train_test_split(x, y, test_size=split["validation"], random_state=0)
    is_minmax = settings.get("preprocess", {}).get("scale") == "minmax"
    scaler = (MinMaxScaler if is_minmax else StandardScaler)().fit(x.reshape(-1, x.shape[-1]))
    return tuple(
        (scaler.transform(x.reshape(-1, x.shape[-1])).reshape(x.shape).astype("float32"), y)
        for x, y in ((x, y), (x_held, y_held), (x_test, y_test))
    )
