import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnrun.config.draft import parse_assignments, read_draft
from nnrun.config.dumping import dump_config, settings_of
from nnrun.config.loading import load_config
from nnrun.errors import InputError

PARITY = "dataset: {type: parity}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, *assignments):
        Path("c.yaml").write_text(text, "utf-8")
        return load_config(Path("c.yaml"), parse_assignments(assignments))

    return load


@pytest.fixture
def refused(load):
    def refused(text, *assignments):
        with pytest.raises(InputError) as caught:
            load(text, *assignments)
        return str(caught.value)

    return refused


def layer(text):
    return f"{PARITY}model:\n  layers:\n    - {text}\n"


def test_a_typo_gets_place_cause_and_remedy(refused):
    assert refused(f"{PARITY}fit:\n  epohcs: 3\n") == (
        'c.yaml:3  fit.epohcs\n  `fit` has no setting "epohcs". Did you mean "epochs"?'
    )


def test_all_problems_come_at_once(refused):
    message = refused(layer("{type: Dnse}") + "seed: x\nsplit: {test: 1.5}\n", "fit.epochs=0")
    places = [line for line in message.splitlines() if not line.startswith(" ")]
    assert places == [
        "c.yaml:4  model.layers.0",
        "c.yaml:5  seed",
        "c.yaml:6  split.test",
        "--set  fit.epochs",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{PARITY}seed: 1\nseed: 2", 'c.yaml:3  seed\n  "seed" is already set on line 2'),
        (f"{PARITY}fit: [epochs, 3]", "got a list. Write it like `fit: {epochs: 10"),
        (f"{PARITY}model: [{{type: Dense}}]", "Write it like `model: {layers:"),
        (f"{PARITY}epochs: 3", "It belongs under `fit`"),
        (f"{PARITY}fit:\n\tepochs: 3", "c.yaml:3\n  This is not valid YAML"),
        (f"{PARITY}fit: {{learning_rate: fast}}", 'Expected a number, but got "fast"'),
        (f"{PARITY}fit: {{learning_rate: .nan}}", "Expected a"),
        (f"{PARITY}fit: {{optimizer: adamm}}", 'Did you mean "Adam"?'),
        (f"{PARITY}fit: {{callbacks: [ModelCheckpoint]}}", 'no callback "ModelCheckpoint"'),
        (f"{PARITY}preprocess: {{scale: minimax}}", 'Did you mean "minmax"?'),
        (f"{PARITY}name: ../up", "The name becomes a folder"),
        ("dataset: {type: parrity}", 'Did you mean "parity"?'),
        ("dataset: {type: parity, cuont: 3}", 'Did you mean "count"?'),
        ("dataset: {path: a.csv}", "dataset.target\n  This setting is required"),
        ("dataset: {path: a, target: b, url: 'file:///a'}", "http://"),
        ("", "A config is a YAML mapping"),
        (layer("{type: Dense, unit: 3}"), 'Dense has no argument "unit". Did you mean "units"?'),
        (layer("{type: Dense}"), "Dense needs `units`"),
        (layer("{type: Dense, units: 1, activation: rleu}"), 'Did you mean "relu"?'),
        (layer("{type: Dense, units: 1, input_shape: [2]}"), "comes from the data"),
        (layer("{Dense: {units: 1}}"), "like {type: Dense, units: 10}"),
    ],
)
def test_mistakes_are_named(refused, text, expected):
    assert expected in refused(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{PARITY}seed: !!python/object/apply:os.getpid []", "tags"),
        (layer("{type: Lambda, function: print}"), "runs code"),
        (layer("{type: os.getpid}"), 'no layer "os.getpid"'),
        (
            layer("{type: Activation, activation: {class_name: function, module: os}}"),
            "plain value",
        ),
        (layer("{type: Dense, units: 1, bias_initializer: {class_name: a}}"), "with `type`"),
        (layer("{type: TimeDistributed, layer: {type: Lambda}}"), "runs code"),
        (layer("{type: IntegerLookup, vocabulary: words.txt}"), "may not read files"),
    ],
)
def test_a_config_cannot_run_code(refused, text, expected):
    assert expected in refused(text)


def test_limits(refused):
    bomb = "a0: &a0 [x, x]\n" + "".join(
        f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 25)
    )
    assert "aliases expand" in refused(bomb)
    assert "levels deep" in refused("a: " + "[" * 100 + "]" * 100)
    assert "c.yaml:1" in refused("a: " + "[" * 100_000)
    assert "levels deep" in refused("a: &a [*a]")
    assert "256 kB at most" in refused("#" * 300_000)
    Path("b.yaml").write_text("extends: c.yaml")
    assert "c.yaml -> b.yaml -> c.yaml" in refused("extends: b.yaml")


def test_scalars_mean_what_was_written(load):
    config = load(
        "dataset: {path: a.csv, target: no, features: [on, 010, 1e3], columns: {yes: category}}\n"
        "fit: {learning_rate: 1e-4, class_weight: {no: 2, 010: 3}, shuffle: no}\n"
        "model: {layers: [{type: dense, units: 3, use_bias: no, kernel_regularizer: "
        "{type: l2, l2: 1e-4}}]}"
    )
    assert (config.dataset.target, config.dataset.features) == (["no"], ["on", "010", "1e3"])
    assert (config.fit.learning_rate, config.fit.shuffle) == (0.0001, False)
    assert config.fit.class_weight == {"no": 2, "010": 3}
    regulariser = {"type": "L2", "l2": 0.0001}
    assert config.model.layers == [
        {"type": "Dense", "units": 3, "use_bias": False, "kernel_regularizer": regulariser}
    ]
    assert settings_of(load(dump_config(config, Path()))) == settings_of(config)


def test_extends_merges_mappings_replaces_lists_and_keeps_paths_with_their_file(load):
    Path("base").mkdir()
    Path("base/b.yaml").write_text(
        "name: b\ndataset: {path: t.csv, target: y, ignore: [p, q]}\nfit: "
        "{epochs: 3, batch_size: 4}"
    )
    config = load("extends: base/b.yaml\ndataset: {ignore: [r]}\nfit: {epochs: 5}")
    assert (config.name, config.dataset.ignore) == ("c", ["r"])
    assert (config.fit.epochs, config.fit.batch_size) == (5, 4)
    assert config.dataset.path == Path("base/t.csv")
    assert config.place("fit.batch_size") == "base/b.yaml:3  fit.batch_size"
    assert load("extends: base/b.yaml", "dataset.path=u.csv").dataset.path == Path("u.csv")


def test_overrides_reach_into_lists_and_short_forms(load, refused):
    text = layer("{type: Dense, units: 1}") + "fit: {optimizer: sgd}"
    config = load(text, "model.layers.0.units=7", "fit.optimizer.momentum=0.9", "fit.metrics=[auc]")
    assert config.model.layers[0]["units"] == 7
    assert config.fit.optimizer == {"type": "SGD", "momentum": 0.9}
    assert config.fit.metrics == [{"type": "auc"}]
    assert "a list of 1" in refused(text, "model.layers.3.units=7")
    assert "KEY=VALUE" in refused(text, "fit.epochs")


def test_an_alias_is_a_copy(load):
    text = f"{PARITY}model:\n  layers: [&h {{type: Dense, units: 4}}, *h, {{<<: *h, units: 1}}]"
    layers = load(text, "model.layers.0.units=9").model.layers
    assert [each["units"] for each in layers] == [9, 4, 1]


@given(
    st.dictionaries(
        st.sampled_from(["seed", "fit.epochs", "fit.batch_size", "dataset.count", "split.seed"]),
        st.integers(2, 10**6),
    )
)
def test_an_override_changes_its_key_and_no_other(overrides):
    base = {"dataset": {"type": "parity"}, "fit": {"epochs": 1}}
    expected = settings_of(load_config(base))
    for key, value in overrides.items():
        section, _, name = key.rpartition(".")
        (expected[section] if section else expected)[name] = value
    words = [f"{key}={value}" for key, value in overrides.items()]
    assert settings_of(load_config(base, parse_assignments(words))) == expected
    draft = read_draft(base)
    draft.with_overrides(overrides)
    assert draft.data == {"name": "run"} | base


@pytest.mark.parametrize("arguments", [["--help"], ["train", "bad.yaml"]])
def test_help_and_typos_load_nothing_heavy(arguments, tmp_path):
    (tmp_path / "bad.yaml").write_text(layer("{type: Dense, unitz: 3}"))
    command = [sys.executable, "-X", "importtime", "-m", "nnrun", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == (2 if "train" in arguments else 0)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"tensorflow", "keras", "numpy", "pandas", "pyarrow", "matplotlib"}
