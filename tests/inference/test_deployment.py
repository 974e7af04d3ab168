"""One predictor behind every door, and exports that run where they are meant to."""

import io
import json
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image

import nnrun as api
from nnrun.data.fashion_mnist import DEBIAN_FOLDER, load_fashion_mnist
from nnrun.runs.folder import RunFolder

QUICK = "--no-report --json"


@pytest.fixture
def serving(spawn, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    @contextmanager
    def serving(run):
        server = spawn(f"serve {run} --port 0")
        url = server.stderr.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        yield url
        server.send_signal(signal.SIGTERM)
        assert server.wait(20) == 130

    return serving


def test_every_door_gives_the_same_answers(nnrun, shop, config, serving):
    shop.loc[::7, "size"] = np.nan
    shop.to_csv("shop.csv", index=False)
    shutil.move(nnrun(f"train {config('sold')} {QUICK}").run, "moved")
    Path("shop.csv").unlink()
    held_out = pd.read_csv("moved/predictions.csv", dtype={"id": str}, keep_default_na=False)
    rows = shop.iloc[held_out.row - 1]
    assert "filled:size" in set(held_out["flags"])

    with serving("moved") as url:
        for count in (len(rows), 1):
            batch = rows[:count]
            batch.to_csv("rows.csv", index=False)
            nnrun("predict moved rows.csv --output out.parquet")
            records = json.loads(batch.to_json(orient="records"))
            for answers in (
                pd.DataFrame(nnrun("predict moved rows.csv").rows),
                pd.read_parquet("out.parquet"),
                pd.DataFrame(requests.post(f"{url}/predict", json=records).json()),
                api.load("moved").predict(batch),
                api.load("moved").predict("rows.csv"),
            ):
                assert list(answers) == list(held_out)
                for name in ("id", "truth", "prediction", "flags"):
                    assert list(answers[name]) == list(held_out[name][:count])
                np.testing.assert_allclose(
                    answers.p_yes.astype(float), held_out.p_yes[:count], atol=1e-6
                )


def test_the_server_describes_itself_and_refuses_bad_requests(nnrun, shop, config, serving):
    nnrun(f"train {config()} {QUICK}")
    row = {"size": 5, "colour": "red", "noise": 0}
    with serving("shop") as url:
        assert requests.get(f"{url}/health").json() == {"status": "ok", "model": "shop"}
        operation = requests.get(f"{url}/openapi.json").json()["paths"]["/predict"]["post"]
        schema = operation["requestBody"]["content"]["application/json"]["schema"]["items"]
        assert schema["required"] == list(row)
        assert requests.post(f"{url}/predict", json=[]).json() == []
        for bad, column in (
            (row | {"size": "big"}, "size"),
            (row | {"noise": [1]}, "noise"),
            ({"size": 1, "noise": 0}, "colour"),
            (7, None),
        ):
            answer = requests.post(f"{url}/predict", json=[row, bad])
            (problem,) = answer.json()["detail"]
            assert (answer.status_code, problem["column"]) == (422, column)
            assert "row 2" in problem["place"]
        assert requests.post(f"{url}/predict", data="[{").status_code == 422
        connection = HTTPConnection(url.removeprefix("http://"))
        connection.request("POST", "/predict", headers={"Content-Length": str(10**9)})
        assert connection.getresponse().status == 413
        connection.close()
        chunks = (b" " * 10**6 for _ in range(17))
        assert requests.post(f"{url}/predict", data=chunks).status_code == 413
        assert (
            "Choose another --port" in nnrun(f"serve shop --port {url.rpartition(':')[2]}", 2).err
        )


@pytest.fixture
def bright_or_dark(nnrun):
    random = np.random.default_rng(0)
    labels = np.arange(80) % 2
    pixels = (random.integers(0, 100, (80, 8, 8, 1)) + 150 * labels[:, None, None, None]).astype(
        "uint8"
    )
    np.savez("i.npz", x=pixels, y=np.array(["dark", "bright"])[labels])
    Path("i.yaml").write_text(
        "dataset: {type: arrays, path: i.npz}\nfit: {epochs: 10, learning_rate: 0.02}\n"
        "model: {layers: [RandomFlip, {type: RandomZoom, height_factor: 0.1}, "
        "{type: Conv2D, filters: 2, kernel_size: 3}, BatchNormalization, Flatten, "
        "{type: Dense, units: 2}]}"
    )
    return nnrun(f"train i.yaml {QUICK}").run


def test_clients_that_leave_or_stall_do_not_upset_the_server(nnrun, shop, config, spawn):
    nnrun(f"train {config()} {QUICK}")
    server = spawn("serve shop --port 0")
    port = int(server.stderr.readline().rpartition(":")[2])

    def half_a_request():
        client = HTTPConnection("127.0.0.1", port)
        client.request("POST", "/predict", b"[", {"Content-Length": "99"})
        return client

    with closing(half_a_request()):
        half_a_request().close()
        assert "A client left" in server.stderr.readline()
        server.send_signal(signal.SIGTERM)
        assert server.wait(20) == 130
    assert "Traceback" not in server.stderr.read()


def test_the_server_takes_image_uploads(bright_or_dark, serving):
    def upload(name, level):
        Image.new("RGB", (20, 12), (level,) * 3).save(content := io.BytesIO(), "PNG")
        return "files", (name, content.getvalue())

    with serving("i") as url:
        answers = requests.post(f"{url}/predict", files=[upload("a.png", 200), upload("b.png", 50)])
        assert [(a["file"], a["prediction"]) for a in answers.json()] == [
            ("a.png", "bright"),
            ("b.png", "dark"),
        ]
        many = requests.post(f"{url}/predict", files=[upload("a.png", 200)] * 1001)
        assert len(many.json()) == 1001
        refused = requests.post(f"{url}/predict", files={"files": ("c.png", b"no image")})
        assert (refused.status_code, refused.json()["detail"][0]["place"]) == (422, "c.png")


@pytest.mark.parametrize("model", ["convolution", "ensemble"])
def test_exports_agree_with_keras(nnrun, request, shop, config, model):
    if model == "convolution":
        run = request.getfixturevalue("bright_or_dark")
    else:
        run = nnrun(f"train {config('sold', model=None, fit={'epochs': 2})} {QUICK}").run
    for format in ("onnx", "savedmodel", "tflite"):
        result = nnrun(f"export {run} --format {format} --output {format} --json").json
        assert Path(result["model"]).exists() and result["difference"] < 1e-5
        assert len(json.loads(Path(format, "classes.json").read_text())) == 2
        assert (
            Path(format, "preprocess.json").read_bytes() == (run / "preprocess.json").read_bytes()
        )
    assert "exists already" in nnrun(f"export {run} --format onnx --output onnx", status=2).err


@pytest.mark.parametrize(
    "name", ["advertising", "parity", "spiral", "fashion_mnist", "fashion_cnn"]
)
def test_the_shipped_stacks_export(nnrun, request, configs, name):
    settings = "--set fit.epochs=1 --set fit.steps_per_epoch=20"
    if name == "advertising":
        settings += f" --set dataset.path={request.getfixturevalue('shared_data')}/Advertising.csv"
    if "fashion" in name and not DEBIAN_FOLDER.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    if "fashion" in name:  # which would take long to score on all the pictures
        pool = load_fashion_mnist(DEBIAN_FOLDER, "", "", None).pool
        np.savez("few.npz", x=pool.arrays["x"][:400], y=np.arange(400) % 10)
        settings += " --set 'dataset={type: arrays, path: few.npz}' --set split={}"
        settings += " --set fit.steps_per_epoch=2 --set fit.threads=1"
    if name == "parity":
        settings += " --set dataset.count=500"
    nnrun(f"train {configs}/{name}.yaml {settings} {QUICK}")
    for format in ("onnx", "savedmodel", "tflite"):
        result = nnrun(f"export {name} --format {format} --output {format} --json").json
        assert result["rows_compared"] == 32
        assert result["difference"] < 1e-5


def test_an_export_can_be_used_from_its_description_alone(nnrun, shop, config):
    import onnxruntime

    nnrun(f"train {config()} {QUICK}")
    nnrun("export shop --format onnx --output out")
    row, description = (
        {"size": 4, "colour": "red", "noise": 1},
        json.loads(Path("out/inputs.json").read_text()),
    )
    inputs = [
        (row[each["column"]] - each["center"]) / each["spread"] + each["shift"]
        if "center" in each
        else row[each["column"]] == each.get("one_if_equal_to")
        for each in description["inputs"]
    ]
    (output,) = onnxruntime.InferenceSession("out/model.onnx").run(
        None, {"inputs": np.float32([inputs])}
    )
    price = (
        output[0, 0] * description["targets"]["price"]["spread"]
        + description["targets"]["price"]["center"]
    )
    assert price == pytest.approx(api.load("shop").predict([row]).prediction[0], abs=1e-3)


def test_without_a_sound_onnx_copy_keras_gives_the_same_answers(nnrun, shop, config):
    run = nnrun(f"train {config()} {QUICK}").run
    expected = pd.DataFrame(nnrun("predict shop shop.csv").rows).prediction.astype(float)
    (run / "model.onnx").write_bytes(b"damaged")
    answers = pd.DataFrame(nnrun("predict shop shop.csv").rows).prediction.astype(float)
    np.testing.assert_allclose(answers, expected, rtol=1e-6)


def test_a_network_that_cannot_be_converted_is_served_by_keras(nnrun, shop, config):
    layers = [
        {"type": "Dense", "units": 4, "dtype": "float64", "activation": "gelu"},
        {"type": "Dense", "units": 1},
    ]
    trained = nnrun(f"train {config(model={'layers': layers})} {QUICK}")
    run = trained.run
    assert "ONNX copy: not converted" in trained.err
    assert (
        RunFolder(run).record.onnx.startswith("not converted") and not (run / "model.onnx").exists()
    )
    held_out, rows = pd.read_csv(run / "predictions.csv"), nnrun("predict shop shop.csv").rows
    assert [float(rows[row - 1]["prediction"]) for row in held_out.row] == pytest.approx(
        list(held_out.prediction)
    )


def test_a_model_from_someone_else_runs_none_of_their_code(nnrun, shop, config):
    run = RunFolder(nnrun(f"train {config()} {QUICK}").run)
    with zipfile.ZipFile(run.path / "model.keras") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    model = json.loads(members["config.json"])
    model["config"]["layers"][1]["config"]["activation"] = {
        "module": "os", "class_name": "function", "config": "getpid", "registered_name": "getpid",
    }  # fmt: skip
    with zipfile.ZipFile(run.path / "model.keras", "w") as archive:
        for name, content in (members | {"config.json": json.dumps(model)}).items():
            archive.writestr(name, content)
    assert "has changed since training" in nnrun("predict shop shop.csv", status=2).err
    run.update(
        onnx="pending",
        checksums=run.record.checksums | {"model.keras": run.checksum("model.keras")},
    )
    assert "could run code" in nnrun("predict shop shop.csv", status=2).err


def test_the_api_trains_and_predicts_without_touching_the_callers_process(tmp_path, shop, config):
    script = f"""
import os, sys, random, warnings
before = set(sys.modules)
import nnrun
assert set(sys.modules) - before == {{"nnrun"}}
import numpy, pandas
state = dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist()
run = nnrun.train({config()!r}, {{"fit.epochs": 3}})
rows = pandas.read_csv("shop.csv")[5:8]
assert list(nnrun.load(run).predict(rows).index) == [5, 6, 7]
gap = dict(size=numpy.float32("nan"), colour=pandas.NA, noise=0)
assert run.predict(gap)["flags"][0] == "filled:size; filled:colour"
assert list(run.history.index) == [1, 2, 3] and run.evaluate(rows)["mse"] > 0
assert state == (dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist())
assert not {{"tensorflow", "keras", "matplotlib.pyplot"}} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    with pytest.raises(api.InputError, match="epochs"):
        api.train({"dataset": {"type": "parity"}}, {"fit.epohcs": 1})


def test_predict_starts_no_tensorflow(nnrun, shop, config, engine):
    nnrun(f"train {config()} {QUICK}")
    engine.close()
    assert len(nnrun("predict shop shop.csv").rows) == 200
    assert "Scored 200" in nnrun("evaluate shop shop.csv").err
    assert engine.pid is None
