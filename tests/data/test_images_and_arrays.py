import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from nnrun.data.pixels import read_images

QUICK = "--no-report --json"


def stripes(random, is_upright, size):
    """Grey stripes, upright or lying, with noise."""
    pattern = np.broadcast_to(np.arange(size) * 8 // size % 2 * 150, (size, size))
    pattern = pattern if is_upright else pattern.T
    return (pattern + random.integers(0, 100, (size, size))).astype(np.uint8)


@pytest.fixture
def pictures(tmp_path):
    random = np.random.default_rng(0)
    for label in ("lying", "upright"):
        (folder := tmp_path / "pictures" / label).mkdir(parents=True)
        for index in range(30):
            image = Image.fromarray(stripes(random, label == "upright", 16 + 8 * (index % 3)))
            mode, suffix = [("L", "png"), ("RGB", "JPG"), ("RGBA", "png"), ("P", "gif")][index % 4]
            image.convert(mode).save(folder / f"{index}.{suffix}")
        (folder / "notes.txt").write_text("no image")
        (folder / "._0.png").write_text("left by a Mac")
    (tmp_path / "p.yaml").write_text("dataset: {type: images, path: pictures}\nfit: {epochs: 12}")


def test_a_folder_for_each_class_trains_the_default_network(nnrun, pictures):
    trained = nnrun(f"train p.yaml {QUICK}")
    assert "shape 24x24x3" in trained.err and "Skipped 2 files" in trained.err
    assert trained.json["metrics"]["test"]["accuracy"] == 1
    assert np.load(trained.run / "sample.npy").dtype == np.uint8
    assert nnrun("evaluate p pictures --json").json["metrics"]["test"]["accuracy"] == 1
    (row,) = nnrun("predict p pictures/upright/1.JPG").rows
    assert (row["file"], row["prediction"]) == ("pictures/upright/1.JPG", "upright")


def test_corrupt_images_are_named(nnrun, pictures):
    Image.fromarray(np.ones((4, 4), np.float32)).save("pictures/lying/deep.tif")
    assert "32-bit" in nnrun("train p.yaml", status=2).err
    cut = Path("pictures/lying/0.png")
    cut.write_bytes(cut.read_bytes()[:100])
    assert "pictures/lying/0.png" in nnrun("train p.yaml", status=2).err
    Path("pictures/upright/x.jpg").write_text("no image")
    assert "pictures/upright/x.jpg" in nnrun("train p.yaml", status=2).err


def test_rotation_and_bit_depth_do_not_change_an_image(tmp_path):
    pixels = stripes(np.random.default_rng(0), True, 16)[:8]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # stored on its side
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    for image in read_images([tmp_path / "turned.png", tmp_path / "deep.png"], (8, 16, 1), False)[
        0
    ]:
        np.testing.assert_array_equal(image[:, :, 0], pixels)


def test_augmentation_acts_in_training_and_is_absent_afterwards(nnrun, pictures):
    head = "{type: Flatten}, {type: Dense, units: 1, activation: sigmoid}"
    turn = "{type: RandomRotation, factor: 0.5}, {type: RandomBrightness, factor: 0.1}"
    command = f"train p.yaml {QUICK} --set"
    plain = nnrun(f"{command} 'model.layers=[{head}]'").run
    augmented = nnrun(
        f"{command} 'model.layers=[{turn}, {{type: RandomCrop, height: 20, width: 20}}, {head}]'"
    ).run
    losses = [
        float((run / "history.csv").read_text().splitlines()[-1].split(",")[1])
        for run in (plain, augmented)
    ]
    assert losses[1] > 5 * losses[0]
    saved = zipfile.ZipFile(augmented / "model.keras").read("config.json").decode()
    assert "Random" not in saved.replace("RandomUniform", "") and "CenterCrop" in saved
    assert json.loads((augmented / "run.json").read_text())["onnx"] == "kept"


@pytest.mark.parametrize(
    "body",
    ["{type: LSTM, units: 8}", "{type: Bidirectional, layer: {type: GRU, units: 4}}", None],
    ids=["lstm", "gru", "default"],
)
def test_sequences(nnrun, engine, body):
    if body and "LSTM" in body:
        engine.close()  # a recurrent layer starts TensorFlow before its thread count is chosen
    steps = np.random.default_rng(0).normal(size=(300, 6, 2))
    x, y = steps * [1, 1000] + [0, 5000], steps[:, -1, 1] - steps[:, 0, 0]
    np.savez("s.npz", X_train=x[:250], y_train=y[:250], X_test=x[250:], y_test=y[250:])
    model = f"model: {{layers: [{body}, {{type: Dense, units: 1}}]}}" if body else ""
    fit = "fit: {epochs: 30, learning_rate: 0.01}"
    Path("s.yaml").write_text(f"dataset: {{type: arrays, path: s.npz}}\n{fit}\n{model}")
    scores = (trained := nnrun(f"train s.yaml {QUICK}")).json["metrics"]["test"]
    assert scores["r2"] > 0.8 and (trained.run / "model.onnx").is_file()
    assert nnrun("evaluate s s.npz --json").json["metrics"]["test"]["r2"] == pytest.approx(
        scores["r2"], abs=1e-4
    )
    np.save("turned.npy", x.transpose(0, 2, 1))
    assert "rows of shape (6, 2)" in nnrun("predict s turned.npy", status=2).err


def test_token_numbers_reach_an_embedding_unscaled(nnrun):
    tokens = np.random.default_rng(0).integers(20, size=(400, 3))
    np.savez("t.npz", x=tokens, y=np.eye(2)[tokens[:, 0] % 2])
    Path("t.yaml").write_text(
        "dataset: {type: arrays, path: t.npz}\nfit: {epochs: 15, learning_rate: 0.05}\n"
        "model: {layers: [{type: Embedding, input_dim: 20, output_dim: 2}, Flatten, "
        "{type: Dense, units: 2}]}"
    )
    assert nnrun(f"train t.yaml {QUICK}").json["metrics"]["test"]["accuracy"] == 1
    np.save("strange.npy", [[1, 2, 3], [1, 25, 3]])
    assert "row 2\n  The Embedding takes" in nnrun("predict t strange.npy", status=2).err
    assert "input_dim" in nnrun("train t.yaml --set model.layers.0.input_dim=9", status=2).err


def test_padding_is_masked_and_a_pooled_sigmoid_stays_a_probability(nnrun):
    x = np.random.default_rng(0).uniform(1, 2, (200, 4, 1)) * [[1], [1], [0], [0]]
    np.savez("m.npz", x=x, y=x.max(axis=(1, 2)) > 1.7)
    Path("m.yaml").write_text("dataset: {type: arrays, path: m.npz}\nfit: {learning_rate: 0.3}")
    command = f"train m.yaml {QUICK} --set fit.epochs=15 --set"
    masked = nnrun(
        f"{command} 'model.layers=[Masking, {{type: GRU, units: 2}}, {{type: Dense, units: 1}}]'"
    )
    assert not np.load(masked.run / "sample.npy")[:, 2:].any()
    convolution = "{type: Conv1D, filters: 1, kernel_size: 1, activation: sigmoid, "
    convolution += "kernel_initializer: ones}"
    pooled = nnrun(f"{command} 'model.layers=[{convolution}, GlobalMaxPooling1D]'")
    assert pooled.json["metrics"]["test"]["accuracy"] > 0.85


def test_one_hot_targets_are_classes_however_uneven(nnrun):
    labels = np.repeat(np.arange(12), np.arange(12) ** 2 + 3)
    np.savez("o.npz", x=labels % 5, y=np.eye(12)[labels], x_val=labels)
    Path("o.yaml").write_text("dataset: {type: arrays, path: o.npz}")
    data = nnrun("check o.yaml --json").json["data"]
    assert (len(data["classes"]), data["notes"][0]) == (12, "These arrays are not used: x_val.")


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"x": np.ones((9, 2)), "labels": np.ones(9)}, 'no array "y"'),
        ({"x": np.ones((9, 2)), "y": np.ones(8)}, "each of the 9 rows"),
        ({"x": np.array([[1.0], [np.nan]]), "y": np.ones(2)}, "row 2"),
        ({"x": np.array([{}, {}]), "y": np.ones(2)}, "not safe to load"),
    ],
)
def test_bad_arrays_are_refused(nnrun, arrays, expected):
    np.savez("a.npz", **arrays)
    Path("a.yaml").write_text("dataset: {type: arrays, path: a.npz}")
    assert expected in nnrun("train a.yaml", status=2).err
