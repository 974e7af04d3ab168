import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats


@pytest.fixture(scope="module")
def swept(command_line, configs, tmp_path_factory):
    out = tmp_path_factory.mktemp("swept")
    grid = "--set fit.epochs=3 --grid fit.learning_rate=0.0001,0.01 --seeds 3"
    command_line(f"sweep {configs}/spiral.yaml {grid} --out {out}")
    return out


@pytest.fixture
def runs(nnrun, swept):
    shutil.copytree(swept, "outputs")
    return nnrun("runs --json").lines


def test_runs_are_filtered_and_sorted(nnrun, runs):
    best = sorted((run["metrics"]["validation"]["accuracy"] for run in runs), reverse=True)
    rows = nnrun("runs spiral --sort accuracy --limit 4 --csv").rows
    assert [float(row["validation.accuracy"]) for row in rows] == best[:4]
    chosen = "--where fit.learning_rate=1e-2 --where 'seed>0' --where fit.optimizer=adam"
    assert [line["overrides"]["seed"] for line in nnrun(f"runs {chosen} --json").lines] == [1, 2]
    assert 'Did you mean "accuracy"' in nnrun("runs --sort acuracy", status=2).err
    assert 'Did you mean "spiral"' in nnrun("runs spirl", status=2).err


def test_runs_tells_the_statuses_apart(nnrun, runs):
    cut, lost, killed = (Path(run["run"]) for run in runs[:3])
    (cut / "run.json").write_text("{")
    (lost / "model.keras").unlink()
    record = killed / "run.json"
    record.write_text(record.read_text().replace('"complete"', '"running"'))
    statuses = [line.split()[1] for line in nnrun("runs").out.splitlines()[1:]]
    assert statuses == ["damaged", "damaged", "interrupted", *["complete"] * 3]
    assert nnrun("runs --status interrupted --json").json["run"] == str(killed)


def test_compare_groups_seeds_and_weighs_the_gap(nnrun, runs):
    best, other = nnrun("compare spiral --metric log_loss --json --plot curves.png").lines
    assert best["settings"] == {"fit.learning_rate": 0.01}
    assert other["same_rows"] and Path("curves.png").exists()

    scores = [run["metrics"]["validation"]["log_loss"] for run in runs]
    low, high = stats.ttest_ind(scores[:3], scores[3:], equal_var=False).confidence_interval()
    gap = other["validation_gap"]
    assert (gap["size"] - gap["noise"], gap["size"] + gap["noise"]) == pytest.approx((low, high))
    assert gap["beyond_noise"]

    def losses(run):
        rows = pd.read_csv(f"{run}/predictions.csv").to_dict("records")
        return [-np.log(row[f"p_{row['truth']}"]) for row in rows]

    means = [np.mean([*map(losses, group["runs"])], axis=0) for group in (other, best)]
    low, high = stats.ttest_rel(*means).confidence_interval()
    assert other["test_gap"]["noise"] == pytest.approx((high - low) / 2, rel=0.1)


def test_compare_says_when_the_rows_differ(nnrun, runs, configs):
    command = f"train {configs}/spiral.yaml --set fit.epochs=1 --set seed=9 --no-report --json"
    result = nnrun(f"compare {runs[-1]['run']} {nnrun(command).run}")
    assert "different rows" in result.out and "one seed cannot show" in result.out
    assert "Give two or more" in nnrun(f"compare {runs[0]['run']}", status=2).err


def test_csv_cells_are_no_formulas(nnrun, configs):
    nnrun(f"train {configs}/spiral.yaml --set fit.epochs=1 --set name==1+1 --no-report")
    assert nnrun("runs --csv").rows[0]["name"] == "'=1+1"


def test_runs_of_edited_code_are_no_repeats_and_are_found_by_their_config(nnrun, shop, config):
    file = config(name="mine", model={"python": "mine.py:build"})
    for factor in (1, 2):
        code = f"return keras.layers.Dense(units)(inputs['table'] * {factor})"
        Path("mine.py").write_text(f"import keras\ndef build(inputs, units):\n    {code}\n")
        nnrun(f"train {file} --allow-code --no-report")
    assert len(nnrun(f"runs {file} --json").lines) == 2
    compared = nnrun(f"compare {file}")
    assert "code" in compared.out and "Left out" not in compared.out + compared.err


def test_a_sweep_on_a_score_that_no_trial_will_have_trains_nothing(nnrun, shop, config):
    refused = nnrun(f"sweep {config()} --seeds 2 --metric rmsle", 2)
    assert "transform_target" in refused.err and not Path("outputs").exists()
