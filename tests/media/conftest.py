import json
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image, ImageDraw

TOPICS = {
    "billing": ["invoice", "refund", "charge", "payment"],
    "delivery": ["parcel", "courier", "shipment", "package"],
    "login": ["password", "username", "account", "passcode"],
}
FILLERS = [
    "please",
    "help",
    "with",
    "today",
    "again",
    "really",
    "still",
    "this",
    "week",
    "thanks",
    "quickly",
    "now",
    "team",
    "dear",
]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, tmp_path, monkeypatch):
    """Each test has its own vectors, and all share the converted encoders."""
    (shared := tmp_path_factory.getbasetemp() / "encoders").mkdir(exist_ok=True)
    (folder := tmp_path / ".cache").mkdir()
    (folder / "encoders").symlink_to(shared)
    monkeypatch.setenv("NNRUN_CACHE", str(folder))
    return folder


@pytest.fixture
def write(nnrun):
    def write(frame, dataset=None, linear=0, **sections):
        """`linear` gives one layer of so many units, where the default model is not on trial."""
        if linear:
            model = {"layers": [{"type": "Dense", "units": linear}]}
            sections = {"model": model, "fit": {"epochs": 30, "learning_rate": 0.05}} | sections
        pd.DataFrame(frame).to_csv("t.csv", index=False)
        settings = {"dataset": {"path": "t.csv", "target": "y"} | (dataset or {})}
        Path("t.yaml").write_text(json.dumps(settings | {"fit": {"epochs": 8}} | sections))
        return "t.yaml"

    return write


@pytest.fixture
def sentence(random):
    return lambda *words: " ".join(random.permutation([*words, *random.choice(FILLERS, 5)]))


@pytest.fixture
def messages(random, sentence):
    topics = random.choice([*TOPICS], 240)
    return pd.DataFrame({"text": [sentence(random.choice(TOPICS[t])) for t in topics], "y": topics})


@pytest.fixture
def shapes(nnrun, random):
    """photos/N.png: a red disc or a blue square, of some size."""
    Path("photos").mkdir()
    rows = []
    for number in range(60):
        image = Image.fromarray(random.integers(200, 256, (48, 64, 3), np.uint8))
        size, is_disc, draw = int(random.integers(12, 40)), number % 2, ImageDraw.Draw(image)
        box = (4, 4, 4 + size, 4 + size)
        draw.ellipse(box, "red") if is_disc else draw.rectangle(box, "blue")
        image.save(f"photos/{number}.png")
        rows.append({"photo": f"photos/{number}.png", "y": "disc" if is_disc else "square"})
    return pd.DataFrame(rows)


@pytest.fixture
def serving(spawn):
    @contextmanager
    def serving(run):
        url = spawn(f"serve {run} --port 0").stderr.readline().split()[-1]
        with requests.Session() as session:
            session.trust_env = False
            yield partial(session.post, f"{url}/predict", timeout=60)

    return serving
