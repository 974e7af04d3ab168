"""What `train` and `report` put in a run folder, and how the page looks in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

pytestmark = pytest.mark.filterwarnings("error:Glyph")


def analysis_of(run):
    return json.loads((run / "analysis.json").read_text("utf-8"))


def plots_of(run):
    return {path.stem for path in (run / "plots").iterdir()}


def page_of(run):
    return (run / "report.html").read_text("utf-8")


def softmax(units):
    return {
        "layers": [{"type": "Flatten"}, {"type": "Dense", "units": units, "activation": "softmax"}]
    }


def test_a_regression_and_its_report_built_again(nnrun, shop, config):
    result = nnrun(f"train {config()} --json")
    run, analysis = result.run, analysis_of(result.run)
    headline = analysis["verdict"]["headline"]
    constant, linear, _ = headline["comparisons"]
    assert headline["value"] == pytest.approx(result.json["metrics"]["test"]["rmse"])
    assert headline["interval"][0] < headline["value"] < headline["interval"][1]
    assert constant["outcome"] == "better"
    assert linear["value"] == pytest.approx(8, abs=2)  # the noise in the prices
    assert list(analysis["importance"]["by_column"]) == ["size", "colour", "noise"]
    assert plots_of(run) >= {"history", "predicted", "residuals", "importance", "feature_3"}
    assert page_of(run).count('src="data:image/png') == len(plots_of(run))
    assert "Verdict: The network beats a constant guess" in result.err

    bare = nnrun("train shop.yaml --no-report --json").run
    assert not (bare / "report.html").exists()
    assert nnrun("report shop --json").json["verdict"][0] in result.err
    assert plots_of(bare) == plots_of(run)

    Path("shop.csv").unlink()
    (run / "plots" / "residuals.png").unlink()
    assert "linear model" in nnrun(["report", run]).out
    assert "Missing plots: residuals" in page_of(run)


def test_the_threshold_gives_in_predict_what_the_report_says(nnrun, shop, config):
    run = nnrun(f"train {config('sold')} --set fit.epochs=2 --json").run
    threshold, held_out = analysis_of(run)["threshold"], pd.read_csv(run / "predictions.csv")
    shop.iloc[held_out["row"] - 1].to_csv("test.csv", index=False)
    rows = pd.DataFrame(nnrun(f"predict shop test.csv --threshold {threshold['value']}").rows)
    expected = f1_score(rows["truth"], rows["prediction"], pos_label=threshold["sought"])
    assert threshold["value"] != 0.5
    assert threshold["at_value"]["f1"] == pytest.approx(expected)
    assert plots_of(run) >= {"confusion", "roc", "precision_recall", "calibration", "threshold"}


def test_without_data_or_analysis_the_predictions_still_tell(nnrun, shop, config):
    result = nnrun(f"train {config('sold')} --no-report --json")
    Path("shop.csv").unlink()
    again = nnrun("report shop")
    assert f"Test accuracy {result.json['metrics']['test']['accuracy']:.4f}" in again.out
    assert "no linear model" in page_of(result.run)
    assert plots_of(result.run) >= {"history", "confusion", "roc"}


def test_several_targets_split_by_group(nnrun, shop, config):
    shop.assign(store=np.arange(200) // 20).to_csv("shop.csv", index=False)
    file = config(
        dataset={"target": ["price", "noise"], "features": ["size", "colour"]},
        split={"group": "store"},
        model={"layers": [{"type": "Dense", "units": 2}]},
    )
    verdict = analysis_of(nnrun(f"train {file} --json").run)["verdict"]
    assert verdict["headline"]["metric"] == "r2"
    assert [each["target"] for each in verdict["by_target"]] == ["price", "noise"]
    assert "only 2 groups" in verdict["cautions"][0]
    assert verdict["conclusion"].startswith("The network is not clearly better than a constant")


def test_an_imbalanced_ensemble_is_judged_out_of_fold_by_auc(nnrun, shop, config):
    shop.assign(sold=np.where(shop["price"] > 265, "yes", "no")).to_csv("shop.csv", index=False)
    result = nnrun(
        f"train {config('sold', model=None, split={'test': 0}, fit={'epochs': 3})} --json"
    )
    verdict = analysis_of(result.run)["verdict"]
    assert (verdict["part"], verdict["headline"]["metric"]) == ("validation", "auc")
    assert verdict["headline"]["value"] == pytest.approx(
        result.json["metrics"]["validation"]["auc"]
    )
    assert nnrun("report shop --json").json["verdict"][1] in result.err


def test_nothing_held_out_gives_no_verdict(nnrun, shop, config):
    file = config(split={"test": 0, "validation": 0}, fit={"epochs": 1})
    assert "No rows were held out" in nnrun(f"train {file}").out


def test_a_spiral_gets_its_regions(nnrun, configs):
    run = nnrun(["train", configs / "spiral.yaml", "--set", "fit.epochs=15", "--json"]).run
    assert analysis_of(run)["verdict"]["conclusion"].startswith(
        "The network beats a constant guess and a linear model"
    )
    assert "regions" in plots_of(run)


def test_pictures_get_samples_and_mistakes(nnrun, config):
    pixels = np.random.default_rng(0).integers(0, 256, (90, 8, 12, 3), np.uint8)
    np.savez("noise.npz", x=pixels, y=np.arange(90) % 3)
    dataset = {"type": "arrays", "path": "noise.npz", "target": "y"}
    run = nnrun(f"train {config(dataset=dataset, model=softmax(3), fit={'epochs': 1})} --json").run
    assert plots_of(run) == {"history", "confusion", "classes", "samples", "mistakes"}


def test_a_failure_to_draw_keeps_the_model(nnrun, shop, config, monkeypatch):
    monkeypatch.setattr("nnrun.report.plots.png", lambda figure: 1 / 0)
    result = nnrun(f"train {config()} --json")
    assert result.json["status"] == "complete"
    assert "The report failed" in result.err


@pytest.mark.parametrize(
    ("command", "expected"),
    [("sweep --grid fit.epochs=1,9", "Best: fit.epochs = 9"), ("crossval --folds 2", "By fold")],
)
def test_the_page_of_a_study(nnrun, shop, config, command, expected):
    nnrun(f"{command} {config()} --jobs 1")
    (study,) = Path("outputs/shop").glob("*/study.json")
    assert nnrun(["report", study.parent, "--json"]).json["run"] == str(study.parent)
    assert expected in page_of(study.parent)
    assert "data:image/png" in page_of(study.parent)


# Shows the page in frames of a phone's and a desktop's width, and writes down what they hold.
FRAMES = """<meta charset="utf-8"><iframe width="360" srcdoc="{0}"></iframe>
<iframe width="1280" srcdoc="{0}"></iframe>
<script>onload = () => {{
  document.body.textContent = JSON.stringify([frames[0], frames[1]].map(({{document: page}}) => ({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.images].filter(image => image.naturalWidth && image.width > 250).length,
    shows_markup: page.body.innerText.includes("<b>bold"),
  }})))
}}</script>"""


def test_awkward_labels_in_a_browser(nnrun, config, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    odd = [r"$\frac{$", "<b>bold", "[red]", "猫", "../up", "_low"]
    labels = odd + [f"{'long' * 30} {number}" for number in range(194)]
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    pd.DataFrame({"$a_$": x, "高" * 50: y, "kind": labels * 5}).to_csv("shop.csv", index=False)
    dataset = {"target": "kind", "task": "classification"}
    run = nnrun(
        f"train {config(dataset=dataset, model=softmax(200), fit={'epochs': 1})} --json"
    ).run
    assert analysis_of(run)["reading"] is None

    (frames := tmp_path / "frames.html").write_text(
        FRAMES.format(html.escape(page_of(run))), "utf-8"
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    shown = subprocess.run([*command, frames.as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(re.search(r"<body>(\[.*\])", shown.stdout)[1])
    assert seen == [{"overflow": 0, "pictures": 5, "shows_markup": True}] * 2
