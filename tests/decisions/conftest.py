import json

import numpy as np
import pandas as pd
import pytest


def homes(count, seed):
    """Prices are additive, with more noise in large homes. `late` is a coin flip in the east."""
    random = np.random.default_rng(seed)
    size, town = (
        random.uniform(1, 9, count).round(2),
        random.choice(["east", "west", "south"], count),
    )
    age = random.uniform(0, 50, count).round(1)
    price = 100 + 20 * size - age + 30 * (town == "east") + random.normal(0, 2 * size)
    is_late = np.where(
        town == "east", random.random(count) < 0.4, age + random.normal(0, 3, count) > 38
    )
    columns = {"size": size, "age": age, "town": town, "coin": random.choice([*"abcd"], count)}
    return pd.DataFrame(columns | {"price": price.round(1), "late": np.where(is_late, "yes", "no")})


@pytest.fixture(scope="session")
def unseen():
    return homes(4_000, 1)


@pytest.fixture(scope="session")
def trained(command_line, tmp_path_factory):
    """Trains once for each target and setting."""
    folder, runs = tmp_path_factory.mktemp("homes"), {}
    homes(2_500, 0).to_csv(folder / "homes.csv", index=False)

    def train(target, **sections):
        if (key := json.dumps([target, sections])) not in runs:
            other = "late" if target == "price" else "price"
            dataset = {"path": "homes.csv", "target": target, "ignore": other}
            config = {"dataset": dataset, "fit": {"epochs": 6}} | sections
            (folder / "homes.yaml").write_text(json.dumps(config))
            runs[key] = command_line(
                ["train", folder / "homes.yaml", "--out", folder, "--json"]
            ).run
        return runs[key]

    return train
