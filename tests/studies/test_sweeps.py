import csv
import json
import shutil
import statistics
from pathlib import Path

import pytest

from nnrun.config.draft import read_draft
from nnrun.errors import InputError
from nnrun.runs.studies import find_study
from nnrun.studies.variants import design_sweep

RATES = "--grid fit.learning_rate=1e-4,0.03"


def by_overrides(result):
    return {tuple(line["overrides"].values()): line for line in result.lines}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_grid_is_ranked_on_validation_and_its_winner_repeats(nnrun, shop, config):
    swept = nnrun(f"sweep {config()} {RATES} --seeds 2 --json")
    trials, study = by_overrides(swept), find_study("shop")
    assert set(trials) == {(1e-4, 0), (1e-4, 1), (0.03, 0), (0.03, 1)}
    assert len({str(run.record.row_fingerprints) for run in study.runs()}) == 1

    first, second = table(study.path / "leaderboard.csv")
    winners = [trials[0.03, seed]["metrics"] for seed in (0, 1)]
    for part in ("validation", "test"):
        scores = [metrics[part]["rmse"] for metrics in winners]
        assert float(first[f"{part}.rmse"]) == pytest.approx(statistics.mean(scores))
        assert float(first[f"{part}.rmse.sd"]) == pytest.approx(statistics.stdev(scores))
    assert (first["fit.learning_rate"], second["test.rmse"]) == ("0.03", "")
    assert len(table(study.path / "trials.csv")) == 4
    assert (study.path / "plots/settings.png").read_bytes().startswith(b"\x89PNG")

    alone = nnrun(f"train {study.path}/best.yaml --no-report --json --out alone").json
    assert alone["metrics"] == min(winners, key=lambda metrics: metrics["validation"]["rmse"])
    answer = nnrun(f"predict {trials[0.03, 0]['run']} --row size=5,colour=red,noise=0").rows
    assert float(answer[0]["prediction"]) == pytest.approx(230, abs=15)


def test_trials_are_identified_by_content(nnrun, shop, config):
    def reused(arguments):
        return [line["reused"] for line in nnrun(f"sweep shop.yaml --json {arguments}").lines]

    config()
    assert reused("--grid fit.learning_rate=0.01,1e-2") == [False]
    assert reused("--grid fit.learning_rate=0.010,0.02") == [True, False]
    shutil.copy("shop.csv", "moved.csv")
    assert reused("--grid fit.learning_rate=0.01 --set dataset.path=moved.csv") == [True]
    assert reused("--grid fit.learning_rate=0.01 --set fit.epochs=2") == [False]
    shop[1:].to_csv("shop.csv", index=False)
    assert reused("--grid fit.learning_rate=0.01") == [False]


def test_a_failed_trial_does_not_stop_the_rest(nnrun, shop, config):
    command = f"sweep {config()} --set fit.optimizer=sgd --grid fit.learning_rate=1e30,0.01 --json"
    stopped = nnrun(f"{command} --fail-fast", status=1)
    assert stopped.json["status"] == "failed"
    result = nnrun(command, status=1)
    assert [line["status"] for line in result.lines] == ["failed", "complete"]
    assert "too high a learning rate" in result.err
    assert result.lines[0]["run"] == stopped.json["run"]  # tried again, but in the same folder
    assert len(find_study("shop").record.standings) == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--grid fit.epochs=2,x --grid fit.batch_size=8,0", ["fit.epochs", "fit.batch_size"]),
        ("--grid fit.epohcs=1,2", ['Did you mean "epochs"']),
        ("--grid model.layers.0.units=4,-1", ["model.layers.0"]),
        ("--grid dataset.features=[size],[sise]", ['Did you mean "size"']),
        ("--grid dataset.target=price,size", ["predict different things"]),
        ("--grid fit.loss=mse,mae --metric loss", ["another thing in each"]),
        ("--seeds 2 --metric accuracy", ["not a score of regression"]),
        ("--seeds 2 --set split.validation=0", ["ranked on validation rows"]),
        ("--grid fit.epochs=1,2 --seeds 5001", ["10,002 trials"]),
        ("--grid fit.epochs=1,2 --set fit.epochs=3", ["--set gives this key too"]),
        ("--grid fit.epochs", ["KEY=A,B,C"]),
        ("--grid name=a,b", ["one name"]),
        ("", ["nothing to vary"]),
    ],
)
def test_bad_sweeps_are_refused_before_any_trial(nnrun, shop, config, arguments, expected):
    result = nnrun(f"sweep {config()} {arguments}", status=2)
    assert all(words in result.err for words in expected), result.err
    assert not Path("outputs").exists()


def design(tmp_path, section, fixed=None):
    path = tmp_path / "c.yaml"
    path.write_text(f"dataset: {{path: a.csv, target: y}}\nseed: 7\nsweep:\n{section}")
    return design_sweep(read_draft(path), fixed or {}, {})


def test_cases_meet_the_grid_and_set_has_the_last_word(tmp_path):
    section = """
      cases: [{fit: {optimizer: sgd, epochs: 3}}, {dataset.path: b.csv}]
      grid: {fit.batch_size: [8, 16], fit.shuffle: [true, false]}
      seeds: 2"""
    planned = design(
        tmp_path,
        section,
        {"fit.shuffle": "false", "fit.optimizer.clipnorm": "1"} | {"fit.optimizer.type": "adam"},
    )
    assert planned.trials == 8
    first, last = planned.variants[0].repeats[0][0], planned.variants[-1].repeats[1][0]
    assert (first.fit.epochs, first.fit.batch_size, first.fit.shuffle) == (3, 8, False)
    assert first.fit.optimizer == {"type": "Adam", "clipnorm": 1}
    assert (last.dataset.path, last.seed, last.split.seed) == (tmp_path / "b.csv", 8, 7)


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("  grid:\n    fit.epochs:\n    - 1\n    - x", "c.yaml:7  fit.epochs"),
        ("  grid: {fit.epochs: 3}", "list of the values"),
        ("  gird: {}", 'Did you mean "grid"'),
        ("  seeds: 0", "sweep.seeds"),
        ("  search: {ranges: {fit.epochs: {low: 9, high: 1}}}", "less than `high`"),
        ("  search: {ranges: {fit.epochs: {low: 1, high: 9, lgo: true}}}", '"lgo"'),
        ("  search: {ranges: {fit.epochs: {low: 1.0, high: 9.0}}}", "whole number"),
        ("  search: {ranges: {fit.epochs: {low: 0, high: 9, log: true}}}", "above 0"),
    ],
)
def test_a_bad_section_is_placed_and_explained(tmp_path, section, expected):
    with pytest.raises(InputError) as caught:
        design(tmp_path, section)
    assert expected in str(caught.value)


def test_a_search_prunes_repeats_and_goes_on(nnrun, shop, config):
    ranges = {"fit.learning_rate": {"low": 1e-5, "high": 0.1, "log": True}}
    config(sweep={"search": {"ranges": ranges, "trials": 9, "prune": True, "parallel": 1}})
    first = nnrun("sweep shop.yaml --json").lines
    pruned = [line for line in first if line["status"] == "pruned"]
    assert pruned and all(0 < line["epochs"] < 20 for line in pruned)
    assert find_study("shop").record.standings[0].settings["fit.learning_rate"] > 0.003

    longer = nnrun("sweep shop.yaml --json --set sweep.search.trials=11").lines
    assert [line["run"] for line in longer[:9]] == [line["run"] for line in first]
    assert [line["reused"] for line in longer] == [True] * 9 + [False] * 2

    rate = pruned[0]["overrides"]["fit.learning_rate"]
    asked = nnrun(f"sweep shop.yaml --json --set sweep=null --grid fit.learning_rate={rate}").json
    assert (asked["status"], asked["epochs"]) == ("complete", 20)
    assert asked["run"] != pruned[0]["run"]


def test_a_newer_study_is_refused(nnrun):
    Path("study").mkdir()
    Path("study/study.json").write_text(json.dumps({"format": 99}))
    assert "newer nnrun" in nnrun("runs study", status=2).err


def test_the_shipped_studies_are_valid(configs):
    drafts = {path.stem: read_draft(path) for path in configs.glob("*.yaml")}
    trials = {n: design_sweep(d, {}, {}).trials for n, d in drafts.items() if "sweep" in d.data}
    assert trials["parity_sizes"] == 12
    assert trials["parity_inputs"] == 24


@pytest.mark.parametrize(
    "sections", [{"fit": {"epochs": 100}}, {"model": None, "fit": {"epochs": 1}}]
)
def test_a_trial_in_anothers_trace_equals_one_in_a_new_process(
    nnrun, spawn, shop, config, sections
):
    swept = nnrun(f"sweep {config(**sections)} --grid fit.learning_rate=0.1,0.02 --jobs 1 --json")
    process = spawn("train shop.yaml --set fit.learning_rate=0.02 --no-report --json")
    assert json.loads(process.communicate()[0])["metrics"] == swept.lines[1]["metrics"]
