"""What holds for every kind of encoder. A new kind needs an entry in `MATERIALS`."""

import io
import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

from nnrun.config.loading import load_config
from nnrun.data.examples import Examples, table_of
from nnrun.data.photos import Photos
from nnrun.data.pixels import Upload
from nnrun.encoders import ENCODERS, AnyEncoder
from nnrun.encoders.base import Lesson, Material
from nnrun.encoders.window import WindowEncoder
from nnrun.inputs import Inputs
from nnrun.tables.inference import infer_type

ROWS = 40
RANDOM = np.random.default_rng(0)


def picture(name):
    Image.fromarray(RANDOM.integers(256, size=(6, 8, 3), dtype="uint8")).save(
        file := io.BytesIO(), "PNG"
    )
    return Upload(name, file.getvalue())


TEXTS = {
    "words": [None, *(" ".join(RANDOM.choice(["ab", "cde", "f"], 3)) for _ in range(ROWS - 1))]
}
FILES = {"photo": [None, *map("{}.png".format, range(ROWS - 1))]}
PHOTOS = Photos(held={name: picture(name) for name in FILES["photo"][1:]})
LESSON = Lesson(RANDOM.normal(size=(ROWS, 2)), np.arange(ROWS) % 5, is_ordered=False)


def material(columns=None, arrays=None, is_deep=None, kind=None, lesson=None):
    table = table_of("t", columns or {}, ROWS)
    examples = Examples(table, Inputs(arrays or {}), Inputs(is_deep or {}), PHOTOS)
    types = {name: infer_type(table, name, kind) for name in table.names}
    config = load_config({"dataset": {"path": "-", "target": "y"}})
    return Material(
        config, examples, types, ROWS, marks_filled=True, lesson=lesson and (lambda: lesson)
    )


MATERIALS = {
    "table": material(
        {
            "amount": [None, *RANDOM.normal(size=ROWS - 1)],
            "kind": RANDOM.choice(["a", "A ", "b", "NA", ""], ROWS),
            "day": [f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(ROWS)],
            "wait": [f"{n}h {n}m" for n in range(ROWS)],
            "open": RANDOM.choice(["yes", "no"], ROWS),
        }
    ),
    "tags": material(TEXTS, kind="tags"),
    "text": material(TEXTS, kind="text"),
    "condensed text": material(TEXTS, kind="text", lesson=LESSON),
    "photos": material(FILES, kind="image"),
    "condensed photos": material(FILES, kind="image", lesson=LESSON),
    "pixels": material(arrays={"x": RANDOM.integers(256, size=(ROWS, 4, 5, 3), dtype="uint8")}),
    "deep pixels": material(
        arrays={"x": RANDOM.integers(4096, size=(ROWS, 4, 5, 1), dtype="uint16")},
        is_deep={"x": np.ones(ROWS, bool)},
    ),
    "steps": material(arrays={"x": RANDOM.normal(50, 9, (ROWS, 6, 2))}),
    "plain rows": material(arrays={"x": RANDOM.normal(50, 9, (ROWS, 3))}),
}


def fitted(given):
    return [each for kind in ENCODERS for each in kind.fit(given)]


def test_every_kind_is_tried():
    tried = {type(e) for given in MATERIALS.values() for e, _ in fitted(given)}
    assert tried == set(ENCODERS) - {WindowEncoder}  # whose rows are origins: see tests/forecasts


@pytest.mark.parametrize("name", MATERIALS)
def test_the_contract(name):
    examples, stored = MATERIALS[name].examples, TypeAdapter(AnyEncoder)
    ((encoder, (values, flags)),) = fitted(MATERIALS[name])  # no input is taken twice
    assert values.shape == (ROWS, *encoder.shape)
    assert values.dtype == np.float32 or encoder.rescaling
    factor, offset = encoder.rescaling or (1, 0)
    assert np.abs(values * np.float32(factor) + offset).max() < 10
    with pytest.raises(FrozenInstanceError):
        encoder.name = "other"

    restored = stored.validate_json(stored.dump_json(encoder))
    assert restored == encoder
    np.testing.assert_array_equal(restored.encode_training(examples, lambda: LESSON).values, values)
    values = restored.encode(examples).values
    for row in range(ROWS):
        alone = restored.encode(examples.take(np.array([row])))
        np.testing.assert_array_equal(alone.values[0], values[row])
        assert set(alone.flags) == {flag for flag, has in flags.items() if has[row]}

    assert json.loads(json.dumps(encoder.describe()))
    assert set(encoder.required) == set(examples.table.names)
    assert set(encoder.measurements) <= set(range(encoder.shape[-1]))
    if columns := encoder.columns(examples):  # they part the input among them
        places = np.concatenate([np.arange(encoder.shape[0])[each.span] for each in columns])
        assert places.tolist() == [*range(encoder.shape[0])]
        assert {(each.input, len(each.values)) for each in columns} == {(encoder.name, ROWS)}
