"""What `init` finds, and the times that forecasts are for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from nnrun.config.loading import load_config
from nnrun.data.examples import Examples
from nnrun.data.loading import load_dataset
from nnrun.inference.forecasting import next_steps
from nnrun.training.prepare import prepare


def drafted(nnrun, columns):
    frame = pd.DataFrame(columns)
    frame["y"] = np.random.default_rng(0).normal(50, 5, len(frame)).round(1)
    frame.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    nnrun("init t.csv --target y --horizon 3")
    config = load_config(Path("t.yaml"))
    return prepare(config, load_dataset(config))


def coming(prepared):
    def level(inputs):
        return np.zeros((inputs.rows, 3))

    table = next_steps(prepared.preprocessor, level, Examples(prepared.dataset.pool.table))[0]
    return table.text(table.names[-2]).to_pylist()


@pytest.mark.parametrize(
    "step",
    [
        "5min",
        "h",
        "6h",
        "D",
        "B",
        "W-SUN",
        "2W",
        "MS",
        "ME",
        "QS",
        "QE",
        "YS",
        "YE",
        "BME",
        "BMS",
        "bh",
    ],
)
def test_steps(nnrun, step):
    times = pd.date_range(
        "1951-03-01", periods=(count := 400 if step == "bh" else 96) + 3, freq=step
    )
    prepared = drafted(nnrun, {"when": times[:count]})
    assert [*map(pd.Timestamp, coming(prepared))] == [*times[count:]] and not prepared.notes


@pytest.mark.parametrize(
    ("step", "parts"),
    [
        ("h", {"day": "%Y-%m-%d", "hr": "%H"}),
        ("30min", {"Date": "%d %b %Y", "Time": "%H:%M"}),
        ("MS", {"year": "%Y", "month": "%b"}),
        ("D", {"year": "%Y", "month": "%m", "day": "%d"}),
        ("D", {"date": "%Y%m%d"}),
        ("MS", {"period": "%Y%m"}),
        ("W-MON", {"week": "%G-W%V"}),
        ("W-MON", {"year": "%G", "week": "%V"}),
    ],
)
def test_a_time_in_parts(nnrun, step, parts):
    times = pd.date_range("2019-11-01", periods=203, freq=step)
    prepared = drafted(nnrun, {name: times[:200].strftime(form) for name, form in parts.items()})
    assert [*map(pd.Timestamp, coming(prepared))] == [*times[200:]] and not prepared.notes


def test_numbered_steps(nnrun):
    assert coming(drafted(nnrun, {"step": np.arange(0, 500, 5)})) == ["500", "505", "510"]


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("start", ["2024-03-25", "2024-10-21"])
def test_daylight_saving_is_ordinary(nnrun, start, has_offset):
    times = pd.date_range(start, periods=300, freq="h", tz="Europe/Berlin")
    prepared = drafted(nnrun, {"when": times if has_offset else times.tz_localize(None)})
    following = times[-1] + pd.Timedelta(hours=1)
    assert pd.Timestamp(coming(prepared)[0]) == (
        following if has_offset else following.tz_localize(None)
    )


@pytest.mark.parametrize("step", ["B", "MS"])
def test_local_midnights_keep_their_date(nnrun, step):
    times = pd.date_range("2022-02-01", periods=203, freq=step, tz="Europe/Berlin")
    assert coming(drafted(nnrun, {"when": times[:200]})) == [*times[200:].strftime("%F")]


def test_a_wavering_clock_and_a_stray_saturday(nnrun):
    times = pd.date_range("2024-01-01", periods=400, freq="5min")
    wavering = times + pd.to_timedelta(np.random.default_rng(0).integers(-20, 21, 400), "s")
    assert str(drafted(nnrun, {"when": wavering}).preprocessor.window.step) == "5 minutes"
    Path("t.yaml").unlink()
    days = [*pd.bdate_range("2024-01-01", "2024-06-28"), pd.Timestamp("2024-02-03")]
    assert coming(drafted(nnrun, {"when": days})) == ["2024-07-01", "2024-07-02", "2024-07-03"]


def test_a_target_that_is_late_makes_no_column_known(nnrun, sales):
    sales.assign(sold=sales.sold.mask(sales.date == sales.date.max())).to_csv("t.csv", index=False)
    nnrun("init t.csv --target sold --horizon 7")
    assert yaml.safe_load(Path("t.yaml").read_text())["forecast"]["known"] == ["promotion"]


def test_init_finds_the_series_and_what_is_known(nnrun, sales):
    both = pd.concat([sales.assign(item="tea"), sales.assign(item="jam")])
    both = both.rename(columns={"promotion": "leaflet"})
    both.loc[both.date > "2024-08-20", ["sold", "heat"]] = np.nan
    both.to_csv("t.csv", index=False)
    nnrun("init t.csv --target sold --horizon 7")
    found = yaml.safe_load(Path("t.yaml").read_text())["forecast"]
    assert [found[key] for key in ("time", "series", "known", "season")] == [
        *("date", ["shop", "item"], ["leaflet"], 7)
    ]


def test_missing_steps_are_counted_and_never_scored(nnrun, sales, write):
    gone = (sales.shop == "south") & sales.date.isin(["2024-03-03", "2024-08-10"])
    result = nnrun(f"train {write(sales[~gone], fit={'epochs': 1})} --no-report --json")
    assert "Missing: 2 steps of 720" in result.json["warnings"][0]["message"]
    dump = pd.read_csv(result.run / "predictions.csv")
    assert {*dump[dump.date == "2024-08-10"].shop} == {"north", "east"}


@pytest.mark.parametrize(
    ("forecast", "sections", "words"),
    [
        ({"series": []}, {}, "`forecast.series` (these two differ in shop"),
        ({"time": "shop", "series": []}, {}, "neither dates nor numbers"),
        ({"horizon": 200, "lookback": 200}, {}, "nothing shows what comes 200 ahead"),
        ({"known": "sold"}, {}, "two roles"),
        ({"known": "promo"}, {}, 'Did you mean "promotion"'),
        ({}, {"split": {"group": "shop"}}, "forecast.series"),
        ({}, {"model": {"layers": ["Flatten", {"type": "Dense", "units": 1}]}}, "horizon of 7"),
    ],
)
def test_refusals(nnrun, sales, write, forecast, sections, words):
    assert words in nnrun(["check", write(sales, forecast=forecast, **sections)], status=2).err
