"""Layers that name their inputs, several input arrays, and what is measured about a network."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnrun as api
from nnrun.config.loading import load_config
from nnrun.errors import InputError

QUICK = "--no-report --json"
LAST = "{type: Dense, units: 1}"


def write(layers, dataset="{type: spiral}", fit="{epochs: 1}"):
    model = "model:\n  layers:\n" + "".join(f"    - {layer}\n" for layer in layers)
    Path("net.yaml").write_text(f"dataset: {dataset}\n{model if layers else ''}fit: {fit}\n")
    return "net.yaml"


def stored(run, name="preprocess.json"):
    return json.loads((run / name).read_text())


@pytest.mark.parametrize(
    ("layers", "line", "words"),
    [
        (["{type: ReLU, name: trunk}", "{type: Add, inputs: [table, trunc]}"], 5, '"trunk"?'),
        (["{type: ReLU, name: a, inputs: b}", "{type: ReLU, name: b}"], 4, "circle"),
        (["{type: ReLU, name: a, inputs: [a]}"], 4, "circle"),
        (["{type: ReLU, inputs: b}", "{type: ReLU, name: b, inputs: table}"], 4, "comes later"),
        (["ReLU", "{type: Dense, units: 1, inputs: table}"], 4, "would do nothing"),
        (["{type: ReLU, name: a}", "{type: ELU, name: a}"], 5, "Rename one"),
        (["ReLU", "Add"], 5, "joins two or more"),
        (["{type: ReLU, name: a}", "{type: ELU, inputs: [a, table]}"], 5, "takes one input"),
        (["{type: ReLU, inputs: []}"], 4, "Give names"),
    ],
)
def test_bad_wiring_is_refused_with_its_line_by_the_config_alone(nnrun, layers, line, words):
    with pytest.raises(InputError) as refused:
        load_config(Path(write(layers)))
    (problem,) = refused.value.problems
    assert problem.place.startswith(f"net.yaml:{line} ") and words in problem.message


def test_the_residual_config_learns_and_its_run_repeats(nnrun, configs):
    first = nnrun(f"train {configs}/spiral_residual.yaml --set fit.epochs=40 {QUICK}")
    assert first.json["metrics"]["test"]["accuracy"] > 0.8
    assert "Add of trunk, first_branch" in first.err
    again = nnrun(f"train {first.run}/config.yaml {QUICK}")
    assert again.json["metrics"] == first.json["metrics"]


@pytest.fixture
def several(tmp_path):
    """The target needs each of the three."""
    random = np.random.default_rng(0)
    arrays = {
        "words": random.integers(6, size=(400, 3)),
        "steps": random.normal(50, 9, (400, 4, 2)),
        "age": random.normal(40, 10, 400),
    }
    y = 5 * (arrays["words"] == 2).sum(1) + arrays["steps"][:, 0, 0] / 3 + arrays["age"] / 3
    np.savez(tmp_path / "d.npz", y=y, **arrays)
    return arrays


SEVERAL = "{type: arrays, path: d.npz, inputs: [words, steps, age]}"
BRANCHES = [
    "{type: Embedding, input_dim: 6, output_dim: 2, inputs: words}",
    "{type: Flatten, name: a}",
    "{type: Flatten, name: b, inputs: steps}",
    "{type: Concatenate, inputs: [a, b, age]}",
    LAST,
]


def test_each_array_is_scaled_for_its_own_branch_and_every_door_takes_them(nnrun, several):
    result = nnrun(f"train {write(BRANCHES, SEVERAL, '{epochs: 25, learning_rate: 0.03}')} --json")
    assert result.json["metrics"]["test"]["r2"] > 0.99
    encoders = stored(result.run)["encoders"]
    assert [round(each["scalings"][0]["center"], -1) for each in encoders] == [0, 50, 40]

    expected = [float(row["prediction"]) for row in nnrun("predict net d.npz").rows[:3]]
    first = {name: array[:3] for name, array in several.items()}
    by_row = [{name: array[at].tolist() for name, array in first.items()} for at in range(3)]
    for rows in (first, by_row):
        assert [*api.load("net").predict(rows)["prediction"]] == pytest.approx(expected, rel=1e-5)
    for rows, words in [
        (first | {"age": several["age"][:2]}, "differ in their rows"),
        (first | {"words": first["words"] + 6}, "from 0 to 5"),
        ({"age": first["age"]}, 'must have "words"'),
        (first["steps"], "Name each"),
    ]:
        with pytest.raises(InputError, match=words):
            api.load("net").predict(rows)
    for format in ("onnx", "tflite"):
        exported = nnrun(f"export net --format {format} --output {format} --json")
        assert exported.json["difference"] < 1e-4
    again = nnrun(f"train {result.run}/config.yaml {QUICK}")
    assert again.json["metrics"] == result.json["metrics"]


def test_a_first_layer_gets_the_flat_inputs_and_no_input_may_go_unused(nnrun, several):
    assert 'the input "steps"' in nnrun(f"train {write([LAST], SEVERAL)}", status=2).err
    flat = SEVERAL.replace("steps, ", "")
    assert nnrun(f"check {write([LAST], flat)} --json").json["parameters"] == 3 + 1 + 1


def test_the_default_model_takes_inputs_of_several_shapes(nnrun, several):
    result = nnrun(f"train {write([], SEVERAL, '{epochs: 15}')} {QUICK}")
    assert result.json["metrics"]["test"]["r2"] > 0.2
    assert "inputs: [words, branch_2, age]" in (result.run / "config.yaml").read_text()


@pytest.fixture
def bars(tmp_path):
    """Float images without a channel axis: which of three rows is bright."""
    random = np.random.default_rng(0)
    y, x = random.integers(3, size=300), random.uniform(0, 0.3, (300, 6, 6))
    x[np.arange(300), 2 * y] += 0.7
    np.savez(tmp_path / "d.npz", x=x.astype("f"), y=y)
    np.savez(tmp_path / "bytes.npz", x=(x * 255).astype("uint8"), y=y)


SOFTMAX = "{type: Dense, units: 3, activation: softmax}"
EACH_ROW = f"{{type: TimeDistributed, layer: {SOFTMAX}}}"


@pytest.mark.parametrize(
    ("layers", "gives_logits"),
    [
        ([EACH_ROW, "GlobalAveragePooling1D"], False),
        ([EACH_ROW.replace("softmax", "linear"), "GlobalAveragePooling1D"], True),
        (["Flatten", "{type: Pipeline, layers: [{type: Dense, units: 3}, Softmax]}"], False),
        (["Flatten", "{type: Dense, units: 3, use_bias: false}", "BatchNormalization"], True),
        (
            [
                "{type: Flatten, name: flat}",
                SOFTMAX.replace("}", ", name: a}"),
                SOFTMAX.replace("}", ", name: b, inputs: flat}"),
                "{type: Average, inputs: [a, b]}",
            ],
            False,
        ),
    ],
)
def test_softmax_is_applied_once_however_the_network_ends(nnrun, bars, layers, gives_logits):
    checked = nnrun(f"check {write(layers, '{type: arrays, path: d.npz}')} --json").json
    assert checked["settings"]["fit"]["loss"].get("from_logits", False) == gives_logits


@pytest.mark.parametrize(
    ("ending", "is_standardised"),
    [
        ("{type: Activation, activation: gelu}", False),
        ("ELU", False),
        ("{type: Rescaling, scale: 50, offset: 200}", False),
        ("{type: Dropout, rate: 0.1}", True),
        ("{type: ReLU, max_value: 6}", None),
    ],
)
def test_a_target_is_standardised_only_for_an_ending_without_bounds(
    nnrun, shop, ending, is_standardised
):
    file = write(
        ["{type: Dense, units: 1, activation: relu}", LAST, ending],
        "{path: shop.csv, target: price}",
    )
    if is_standardised is None:
        assert "from 0 to 6" in nnrun(f"check {file}", status=2).err
    else:
        settings = nnrun(f"check {file} --json").json["settings"]
        assert settings["preprocess"]["scale_target"] == is_standardised


@pytest.mark.parametrize(
    ("first", "scale"),
    [
        (["{type: Pipeline, layers: [{type: Rescaling, scale: 0.004}]}"], "none"),
        (["{type: TimeDistributed, layer: {type: Rescaling, scale: 0.004}}"], "none"),
        (["{type: MaxPooling2D, pool_size: 6}", "{type: Rescaling, scale: 0.004}"], "none"),
        (["{type: Dense, units: 2}", "{type: Rescaling, scale: 2}"], "standard"),
        (["{type: Dense, units: 2, trainable: false}", "{type: Rescaling, scale: 2}"], "standard"),
    ],
)
def test_inputs_are_scaled_once_wherever_the_layer_sits(nnrun, bars, first, scale):
    file = write([*first, "Flatten", SOFTMAX], "{type: arrays, path: bytes.npz}")
    assert nnrun(f"check {file} --json").json["settings"]["preprocess"]["scale"] == scale


@pytest.mark.parametrize(
    ("data", "layers"),
    [
        # Taking the batch for one image, a flip of its "width" would turn each image upside down.
        ("d", ["{type: RandomFlip, mode: horizontal}"]),
        ("d", ["{type: RandomCrop, height: 6, width: 4}"]),
        (
            "d",
            [
                "{type: Reshape, target_shape: [1, 6, 6]}",
                "{type: TimeDistributed, layer: {type: RandomBrightness, factor: 0.05}}",
            ],
        ),
        (
            "bytes",
            ["{type: RandomFlip, mode: horizontal}", "{type: Conv2D, filters: 2, kernel_size: 1}"],
        ),
        ("d", ["{type: RandomBrightness, factor: 0.05}", "{type: RandomContrast, factor: 0.1}"]),
        (
            "bytes",
            [
                "{type: Rescaling, scale: 0.008, offset: -1}",
                "{type: RandomBrightness, factor: 0.05}",
            ],
        ),
    ],
)
def test_mild_augmentation_leaves_the_training_images_readable(nnrun, bars, data, layers):
    dataset, fit = f"{{type: arrays, path: {data}.npz}}", "{epochs: 8, learning_rate: 0.03}"
    run = nnrun(f"train {write([*layers, 'Flatten', SOFTMAX], dataset, fit)} {QUICK}").run
    last = pd.read_csv(run / "history.csv").iloc[-1]
    assert last["accuracy"] == last["val_accuracy"] == 1
    assert last["loss"] == pytest.approx(last["val_loss"], abs=0.02)


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        (["Mosaic"], "mix the labels"),
        (["{type: RandomBrightness, factor: 0.1, value_range: [-200, 200]}"], "would drown them"),
        (["{type: RandomContrast, factor: 0.1, value_range: [0, 1]}"], "would clip them"),
        (["{type: Dense, units: 2}", "{type: RandomContrast, factor: 0.1}"], "Move it ahead"),
    ],
)
def test_augmentation_that_would_spoil_training_is_refused(nnrun, bars, layers, words):
    file = write([*layers, "Flatten", SOFTMAX], "{type: arrays, path: d.npz}")
    assert words in nnrun(f"train {file}", status=2).err
