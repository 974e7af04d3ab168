"""What holds for every kind of encoder. A new kind needs an entry in `MATERIALS`."""

import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from pydantic import TypeAdapter

from nnrun.config.loading import load_config
from nnrun.data.examples import Examples, table_of
from nnrun.encoders import ENCODERS, AnyEncoder
from nnrun.encoders.base import Material
from nnrun.inputs import Inputs
from nnrun.tables.columns import infer_type

ROWS = 40
RANDOM = np.random.default_rng(0)


def material(columns=None, arrays=None, is_deep=None):
    table = table_of("t", columns or {}, ROWS)
    examples = Examples(table, Inputs(arrays or {}), Inputs(is_deep or {}))
    types = {name: infer_type(table, name) for name in table.names}
    config = load_config({"dataset": {"path": "-", "target": "y"}})
    return Material(config, examples, types, ROWS, marks_filled=True)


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
    assert {type(e) for given in MATERIALS.values() for e, _ in fitted(given)} == set(ENCODERS)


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
    np.testing.assert_array_equal(restored.encode(examples).values, values)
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
