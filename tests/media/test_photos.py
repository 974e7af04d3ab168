"""Columns that name photos, and folders of them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import nnrun as api
from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.data.pixels import read_as_seen
from nnrun.training.prepare import prepare

DINO = {"image_encoder": "facebook/dinov2-small"}


def upload(field, path, name=None):
    return field, (name or path, Path(path).read_bytes())


@pytest.mark.parametrize("preprocess", [{}, DINO])
def test_file_names_with_labels(nnrun, write, shapes, serving, preprocess):
    shapes = shapes[:30].copy()
    shapes["photo"] = shapes.photo.str.removeprefix("photos/")
    result = nnrun(f"train {write(shapes, preprocess=preprocess)} --json")
    assert result.json["metrics"]["test"]["accuracy"] == 1
    stored = pd.read_csv(result.run / "predictions.csv")
    paths = [f"photos/{name}" for name in stored.photo]
    with serving("t") as post:
        served = post(files=[upload("files", path, "image.png") for path in paths]).json()
    given = nnrun(["predict", "t", *paths]).rows
    for answers in (pd.DataFrame(served), pd.DataFrame(given), api.load("t").predict(paths)):
        assert answers.p_disc.astype(float).tolist() == pytest.approx(stored.p_disc, abs=1e-5)
    if preprocess:
        pictures = [
            Image.open(paths[0]),
            np.array(Image.open(paths[1])),
            Path(paths[2]).read_bytes(),
        ]
        answers = api.load("t").predict(pictures)
        assert answers.p_disc.tolist() == pytest.approx(stored.p_disc[:3], abs=1e-5)


@pytest.fixture
def priced(shapes, random):
    x = random.normal(size=60).round(2)
    return shapes.assign(x=x, y=x + 4 * (shapes.y == "disc") + random.normal(0, 0.1, 60))


def test_a_photo_beside_a_table(nnrun, write, priced, serving):
    priced.loc[3, "photo"] = None
    result = nnrun(f"train {write(priced, fit={'epochs': 30})} --json")
    assert result.json["metrics"]["test"]["rmse"] < 0.6
    page = (result.run / "report.html").read_text()
    assert page.count("data:image/jpeg") >= 11 and "<figcaption>photos/" in page

    shutil.copytree("photos", "moved/photos")
    shutil.copy("t.csv", "moved")
    answers = nnrun("predict t moved/t.csv").rows
    assert answers[3]["flags"] == "filled:photo"
    first, row = float(answers[0]["prediction"]), {"photo": "photos/0.png", "x": priced.x[0]}
    with serving("t") as post:
        by_field = post(data={"x": row["x"]}, files=[upload("photo", row["photo"])])
        by_rows = post(data={"rows": json.dumps([row])}, files=[upload("files", row["photo"])])
        bare = [upload("files", row["photo"], "0.png")]
        left_empty = post(data={"x": priced.x[3]}, files=[("photo", ("", b""))]).json()[0]
        assert left_empty["prediction"] == pytest.approx(float(answers[3]["prediction"]), abs=1e-4)
        for answer in (by_field, by_rows, post(data={"rows": json.dumps([row])}, files=bare)):
            assert answer.json()[0]["prediction"] == pytest.approx(first, abs=1e-4)
        for path in (row["photo"], str(Path(row["photo"]).absolute())):
            for answer in (
                post(json=[row | {"photo": path}]),
                post(data=row | {"photo": path}, files=[upload("other", "photos/1.png")]),
            ):
                assert answer.status_code == 422 and "was not sent" in answer.text


@pytest.mark.parametrize("preprocess", [{}, DINO])
def test_a_missing_or_damaged_photo_is_named_by_its_row(nnrun, write, priced, preprocess):
    file = write(priced[:20], preprocess=preprocess)
    Path("photos/6.png").write_bytes(b"junk")
    refusal = nnrun(f"check {file}", status=2).err
    assert 'row 7, column "photo"' in refusal and "damaged" in refusal
    Path("photos/6.png").unlink()
    refusal = nnrun(f"check {file}", status=2).err
    assert 'row 7, column "photo"' in refusal and 'no photo "photos/6.png"' in refusal


def test_a_changed_photo_is_changed_data(nnrun, write, priced):
    run = nnrun(f"train {write(priced, fit={'epochs': 1})} --no-report --json").run
    shutil.copy("photos/0.png", "photos/1.png")
    assert "data has changed" in nnrun(["resume", run, "--epochs", 2], status=2).err


def test_one_photo_under_two_names_stays_on_one_side(nnrun, write, shapes):
    shutil.copytree("photos", "again")
    frame = pd.concat([shapes, shapes.assign(photo=shapes.photo.str.replace("photos", "again"))])
    config = load_config(Path(write(frame)))
    assert prepare(config, load_dataset(config)).splitter.copies.tolist() == [*range(60)] * 2


def prepared(file):
    config = load_config(Path(file))
    return prepare(config, load_dataset(config))


def test_one_photo_in_rows_that_differ_stays_on_one_side(nnrun, write, priced, random):
    frame = pd.concat(
        [priced.assign(x=random.normal(size=60)) for _ in range(3)], ignore_index=True
    )
    frame.loc[frame.index % 60 >= 50, "photo"] = "photos/59.png"
    expected = [row % 60 if row % 60 < 50 else row for row in range(180)]
    assert prepared(write(frame)).splitter.copies.tolist() == expected
    assert "photo" in prepared(write(frame, split={"group": "photo"})).preprocessor.shapes


@pytest.mark.parametrize(
    ("folders", "cell", "columns"),
    [
        (["t_images", "other_images"], "{}.png", {}),
        (["photo", "masks"], "{}.png", {}),
        (["images/{label}"], "{}.png", {}),
        (["images"], "{}", {"photo": "image"}),
        (["images"], "images\\{}.png", {}),
        (["images", "old/images"], "{here}/images/{}.png", {}),
    ],
)
def test_photos_are_found_as_people_lay_them_out(nnrun, write, shapes, folders, cell, columns):
    for number, (photo, label) in enumerate(shapes.to_numpy()):
        for folder in folders:
            Path(folder := folder.format(label=label)).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, Path(folder, f"{number}.png"))
    shutil.rmtree("photos")
    shapes["photo"] = [cell.format(n, here=Path.cwd().name) for n in range(60)]
    pool = load_dataset(load_config(Path(file := write(shapes, {"columns": columns})))).pool
    own = [Path(folders[0].format(label=y), f"{n}.png").absolute() for n, y in enumerate(shapes.y)]
    assert pool.photos.sources(pool.table, "photo") == own
    own[6].unlink()
    assert 'row 7, column "photo"' in nnrun(f"check {file}", status=2).err


def test_numbered_photos_that_are_not_there_are_no_amounts(nnrun, write, priced):
    priced["photo"] = [f"{n * 7}.jpg" for n in range(60)]
    assert "photos that are not found" in nnrun(f"check {write(priced)}").out


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_an_encoder_sees_a_deep_image_at_its_brightness(nnrun, random, bits):
    pixels = random.integers(0, 256, (16, 16))
    Image.fromarray((pixels << bits - 8).astype(np.uint16)).save("deep.png")
    assert (read_as_seen([Path("deep.png")], (16, 16, 3))[0, ..., 0] == pixels).all()


def test_scores_for_other_classes_are_not_inherited(nnrun, write, priced):
    priced["y"] = ["a", "b"] * 30
    run = nnrun(f"train {write(priced, fit={'epochs': 1})} --no-report --json").run
    priced["y"] = ["c", "d", "e"] * 20
    file = write(priced, model={"weights": str(run)})
    assert "only as scores" in nnrun(f"train {file}", status=2).err


def test_init_points_to_a_table_of_labels(nnrun, shapes):
    shapes.to_csv("labels.csv", index=False)
    assert "nnrun init labels.csv --target" in nnrun("init .", status=2).err


def test_photos_travel_with_their_table(nnrun, write, priced):
    config = load_config(Path(write(priced)))
    here = prepare(config, dataset := load_dataset(config))
    sent = pickle.dumps(dataset.packed())
    shutil.rmtree("photos")
    there = prepare(config, pickle.loads(sent))
    assert (there.parts["test"].inputs["photo"] == here.parts["test"].inputs["photo"]).all()


@pytest.mark.parametrize("held_out", ["test", "val", None])
def test_init_drafts_a_config_for_a_folder(nnrun, shapes, cache, held_out):
    for number, (photo, label) in enumerate(shapes[:28].to_numpy()):
        part = "" if not held_out else "train" if number < 20 else held_out
        (folder := Path("shapes", part, label)).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)
    if held_out:
        Path("shapes/extra").mkdir()
    said = nnrun("init shapes").err
    assert "88 MB, Apache 2.0" in said and ("Not used: extra/" in said) == bool(held_out)
    assert not (cache / "vectors.sqlite").exists()
    draft = yaml.safe_load(Path("shapes.yaml").read_text())
    assert draft["preprocess"] == DINO
    assert draft["dataset"].get("test_path") == (held_out and f"shapes/{held_out}")
    if held_out == "test":
        scores = nnrun("train shapes.yaml --set fit.epochs=5 --json").json["metrics"]["test"]
        assert nnrun("evaluate shapes shapes/test --json").json["metrics"]["test"] == pytest.approx(
            {name: value for name, value in scores.items() if name != "loss"}, abs=1e-4
        )
        assert scores["accuracy"] == 1
