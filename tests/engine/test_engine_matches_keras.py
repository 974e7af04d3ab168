"""From the same weights and batches, the compiled loop ends where Keras's own `fit` does."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from nnrun.engine import (
    deadline,
    kernels,
    loop,
    own_code,
    short_epochs,
    sizing,
    tasks,
    trainer,
    transfer,
)
from nnrun.engine.batches import Mapped, Resident
from nnrun.engine.checkpoint import Checkpoint
from nnrun.engine.compiled import Compiled, Reusable
from nnrun.engine.jobs import (
    EpochDone,
    FitPlan,
    Objective,
    PythonDesign,
    Rows,
    StackDesign,
    TrainJob,
)
from nnrun.engine.objects import make
from nnrun.engine.order import epoch_order, steps_per_epoch
from nnrun.engine.sizing import size_up
from nnrun.engine.trainer import Trainer
from nnrun.inputs import Inputs
from nnrun.scoring.metrics import SCORERS


def spec(type, **arguments):
    return {"type": type, **arguments}


HIDDEN = spec("Dense", units=6, activation="tanh")
SOFTMAX = spec("Dense", units=3, activation="softmax")
SIGMOID = spec("Dense", units=1, activation="sigmoid")
REGULARISED = spec(
    "Dense",
    units=6,
    kernel_regularizer=spec("L1L2", l1=0.01, l2=0.02),
    activity_regularizer=spec("L2", l2=0.01),
    kernel_constraint=spec("MaxNorm", max_value=0.8),
)
CODE = b"""
import keras
from keras import ops

class Gate(keras.Layer):
    def __init__(self, units, **options):
        super().__init__(**options)
        self.value, self.gate = keras.layers.Dense(units), keras.layers.Dense(units, "sigmoid")
        self.dropout = keras.layers.Dropout(0.2)

    def call(self, flow, training=False):
        self.add_loss(0.01 * ops.mean(ops.square(self.gate(flow))))
        return self.dropout(self.value(flow) * self.gate(flow), training=training)

def pinball(y_true, y_pred, share=0.5):
    error = ops.cast(y_true, "float32") - y_pred
    return ops.mean(ops.maximum(share * error, (share - 1) * error), axis=-1)

def by_number(y_true, y_pred):
    return keras.losses.sparse_categorical_crossentropy(y_true, y_pred) ** 2

def centred(inputs, units):
    return keras.layers.Dense(units, "softmax")(inputs["x"] - ops.mean(inputs["x"], 0, True))

def build(inputs, units, width):
    shared = keras.layers.Dense(width, "tanh")
    flow = shared(inputs["x"]) - shared(inputs["x"] ** 2)
    return ops.softmax(keras.layers.Dense(units)(Gate(width)(flow)))
"""
CASES = {
    "lstm": {"shape": (5, 2), "layers": [spec("LSTM", units=4), SOFTMAX]},
    "lstms in both directions": {
        "shape": (5, 2),
        "layers": [
            spec("Bidirectional", layer=spec("LSTM", units=3, return_sequences=True)),
            spec("LSTM", units=3, go_backwards=True, use_bias=False),
            SOFTMAX,
        ],
    },
    "masked and unusual lstms": {
        "layers": [
            spec("Embedding", input_dim=5, output_dim=3, mask_zero=True),
            spec("LSTM", units=3, return_sequences=True),
            spec("LSTM", units=3, activation="softsign"),
            SOFTMAX,
        ]
    },
    "residual link": {
        "layers": [
            HIDDEN | {"name": "a"},
            HIDDEN | {"name": "b"},
            spec("Add", inputs=["a", "b"]),
            SOFTMAX,
        ]
    },
    "two inputs": {
        "other": (5, 2),
        "layers": [
            HIDDEN | {"name": "a"},
            spec("GRU", units=3, inputs=["other"], name="b"),
            spec("Concatenate", inputs=["a", "b", "x"]),
            SOFTMAX,
        ],
    },
    "own layer and a loss on class numbers": {
        "layers": [spec("mine.py:Gate", units=5), SOFTMAX],
        "loss": spec("mine.py:by_number"),
    },
    "own loss and metric": {
        "layers": [HIDDEN, spec("Dense", units=2)],
        "classes": 0,
        "weighted": True,
        "loss": spec("mine.py:pinball", share=0.8),
        "metrics": [spec("mine.py:pinball")],
    },
    "own network": {"python": PythonDesign("mine.py:build", {"width": 5}, 3)},
    "earlier weights, partly frozen": {
        "layers": [
            HIDDEN,
            spec("BatchNormalization", trainable=False),
            HIDDEN | {"trainable": False},
            SOFTMAX,
        ],
        "start": [
            transfer.Saved("a", "Dense", [np.eye(4, 6), np.ones(6)]),
            transfer.Saved("b", "BatchNormalization", [np.full(6, 0.5)] * 4),
            transfer.Saved("c", "Dense", [np.tri(6) - 0.5, np.zeros(6)]),
        ],
    },
    "metrics on logits": {
        "layers": [HIDDEN, spec("Dense", units=1)],
        "classes": 2,
        "link": "sigmoid",
        "loss": spec("BinaryCrossentropy", from_logits=True),
        "metrics": [spec("Hinge"), spec("BinaryCrossentropy", from_logits=True, name="entropy")],
    },
    "adam": {},
    "batch norm with adamw": {
        "layers": [HIDDEN, spec("BatchNormalization", momentum=0.5), SOFTMAX],
        "optimizer": spec("AdamW", weight_decay=0.3),
    },
    "regularisers and clipping": {
        "layers": [REGULARISED, SOFTMAX],
        "optimizer": spec("Adam", global_clipnorm=0.1),
    },
    "dropout with nesterov": {
        "layers": [HIDDEN, spec("Dropout", rate=0.4), spec("GaussianNoise", stddev=0.1), SOFTMAX],
        "optimizer": spec("SGD", momentum=0.9, nesterov=True),
    },
    "sample weights with rmsprop": {"weighted": True, "optimizer": spec("RMSprop", momentum=0.5)},
    "class weights on one sigmoid": {
        "layers": [HIDDEN, SIGMOID],
        "classes": 2,
        "shuffle": False,
        "class_weights": np.array([0.5, 3.0]),
        "loss": spec("BinaryCrossentropy"),
        "metrics": [spec("accuracy"), spec("Precision"), spec("AUC", name="area")],
    },
    "averaged weights": {"optimizer": spec("Adam", use_ema=True, ema_momentum=0.8)},
    "amsgrad with accumulation": {
        "optimizer": spec("Adam", amsgrad=True, gradient_accumulation_steps=2)
    },
    "schedule and one-hot loss": {
        "learning_rate": spec("CosineDecay", initial_learning_rate=0.05, decay_steps=10),
        "loss": spec("CategoricalCrossentropy", label_smoothing=0.1),
    },
    "summed huber with nadam": {
        "layers": [HIDDEN, spec("Dense", units=2)],
        "classes": 0,
        "loss": spec("Huber", reduction="sum"),
        "optimizer": spec("Nadam"),
        "metrics": [spec("mae")],
    },
    "convolution": {
        "shape": (6, 6, 2),
        "layers": [spec("Conv2D", filters=3, kernel_size=3), spec("Flatten"), SOFTMAX],
        "optimizer": spec("Lion"),
    },
    "embedding and gru": {
        "layers": [spec("Embedding", input_dim=5, output_dim=3), spec("GRU", units=4), SOFTMAX],
    },
    "callbacks": {
        "epochs": 12,
        "learning_rate": 0.2,
        "callbacks": [
            spec("ReduceLROnPlateau", patience=1, factor=0.5),
            spec("EarlyStopping", patience=3, restore_best_weights=True),
        ],
    },
    "partial epochs and validation": {
        "steps_per_epoch": 3,
        "validation_steps": 1,
        "validation_freq": 2,
        "epochs": 4,
    },
}


def make_job(layers=(HIDDEN, SOFTMAX), classes=3, shape=(4,), weighted=False, **settings):
    random, other = np.random.default_rng(0), settings.pop("other", None)

    def rows(count):
        inputs = random.normal(size=(count, *shape))
        if layers[0]["type"] == "Embedding":
            inputs = random.integers(5, size=inputs.shape)
        truth = random.integers(classes, size=count) if classes else random.normal(size=(count, 2))
        weights = random.uniform(0, 2, count) if weighted else None
        others = {"other": random.normal(size=(count, *other)).astype("f")} if other else {}
        return Rows(Inputs(x=inputs.astype(np.float32), **others), truth, weights)

    class_weights = settings.pop("class_weights", None)
    loss = spec("SparseCategoricalCrossentropy")
    plan = FitPlan(spec("Adam"), 0.02, loss, [spec("accuracy")], [], epochs=3, batch_size=16)
    parts = {"train": rows(53), "validation": rows(21)}  # both end in a short batch
    training = parts["train"]
    if class_weights is not None:
        training = replace(training, weights=class_weights[training.truth])
    objective = Objective(
        layers[-1], (layers[-1]["units"],), "", settings.pop("link", None), classes
    )
    design, start = settings.pop("python", StackDesign([*layers])), settings.pop("start", None)
    return TrainJob(0, design, objective, replace(plan, **settings), training, parts, start=start)


def build(job):
    keras.utils.clear_session(free_memory=False)
    keras.utils.set_random_seed(0)
    own_code.use({"mine.py": CODE})
    network = tasks.build(job)
    if job.start:
        transfer.load_weights(network, job.start, has_same_head=True)
    return network


def fit_with_nnrun(job, network, folder, report=lambda _: None):
    facts = size_up(job, network.describe())
    return Trainer(job, network, facts).fit(folder / "checkpoint.npz", report)


def fit_with_keras(job, class_weights):
    plan, model, train = job.fit, build(job).training, job.parts["train"]

    def columns(rows, chosen):
        is_one_hot = plan.loss["type"] == "CategoricalCrossentropy"
        truth = np.eye(job.objective.classes)[rows.truth] if is_one_hot else rows.truth
        truth = truth[:, None] if job.objective.link == "sigmoid" else truth
        arrays = [truth] + ([] if rows.weights is None else [rows.weights])
        inputs = (*rows.inputs.take(chosen).values(),)
        return inputs if inputs[1:] else inputs[0], *(array[chosen] for array in arrays)

    def batches():
        for epoch in range(plan.epochs + 1):
            for order in epoch_order(plan, len(train), job.seed, epoch):
                for start in range(0, len(order), plan.batch_size):
                    yield columns(train, order[start : start + plan.batch_size])

    rate = plan.learning_rate
    rate = make("schedule", rate) if isinstance(rate, dict) else rate
    callbacks = [make("callback", callback) for callback in plan.callbacks]
    if plan.optimizer.get("use_ema"):
        callbacks.append(keras.callbacks.SwapEMAWeights())
    model.compile(
        make("optimizer", plan.optimizer | {"learning_rate": rate}),
        make("loss", plan.loss),
        metrics=[m["type"] if m["type"] in SCORERS else make("metric", m) for m in plan.metrics],
        run_eagerly=True,  # for so few steps, quicker than tracing
    )
    shuffled = {"x": batches(), "steps_per_epoch": steps_per_epoch(plan, len(train))}
    in_order = {"x": train.inputs["x"], "y": train.truth, "batch_size": plan.batch_size}
    history = model.fit(
        **shuffled if plan.shuffle else in_order,
        epochs=plan.epochs,
        shuffle=False,
        validation_data=columns(job.parts["validation"], slice(None)),
        validation_batch_size=plan.batch_size,
        validation_steps=plan.validation_steps,
        validation_freq=plan.validation_freq,
        class_weight=None if class_weights is None else dict(enumerate(class_weights)),
        callbacks=callbacks,
        verbose=0,
    )
    return model, history.history


@pytest.mark.parametrize("case", CASES)
def test_same_weights_and_history(case, tmp_path):
    require_same_as_keras(case, tmp_path)


@pytest.mark.parametrize("case", ["adam", "regularisers and clipping", "own network"])
def test_the_product_for_large_layers_changes_nothing(case, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "SMALL_OPERATION", 0)
    require_same_as_keras(case, tmp_path)


@pytest.mark.parametrize("case", ["adam", "lstms in both directions", "two inputs"])
def test_a_batch_in_halves_ends_where_keras_does(case, tmp_path, halving):
    settings = {"threads": 2, "batch_size": 13}  # odd, and the last batch has one row
    job = make_job(**CASES[case] | settings)
    assert size_up(job, build(job).describe()).is_halved
    require_same_as_keras(case, tmp_path, **settings)


@pytest.mark.parametrize(
    "layer",
    [
        spec("BatchNormalization"),
        REGULARISED,
        spec("Dropout", rate=0.5, noise_shape=[1, 4]),
        spec("mine.py:Gate", units=5),
    ],
)
def test_a_layer_that_may_tie_rows_together_gets_whole_batches(layer, halving):
    job = make_job([layer, SOFTMAX], threads=2)
    assert not size_up(job, build(job).describe()).is_halved


def test_an_operation_across_the_batch_gets_whole_batches(halving):
    job = make_job(python=PythonDesign("mine.py:centred", {}, 3), threads=2)
    assert not size_up(job, build(job).describe()).is_halved


@pytest.fixture
def halving(monkeypatch):
    monkeypatch.setattr(sizing, "_MULTIPLICATIONS_FOR_HALVES", 0)
    monkeypatch.setattr(sizing, "_USES_OF_A_WEIGHT_FOR_HALVES", 0)


@pytest.mark.parametrize(
    ("case", "parts"),
    [
        ("dropout with nesterov", ["train", "validation"]),
        ("batch norm with adamw", ["train"]),
        ("two inputs", ["train", "validation"]),
    ],
)
def test_several_epochs_in_a_call_change_no_number(case, parts, tmp_path, monkeypatch):
    job = make_job(**CASES[case] | {"epochs": 12, "weighted": True})
    job = replace(job, parts={name: job.parts[name] for name in parts})
    singly = fit_with_nnrun(job, build(job), tmp_path)
    (tmp_path / "checkpoint.npz").unlink()

    monkeypatch.setattr(short_epochs, "_FEWEST_EPOCHS", 1)
    monkeypatch.setattr(Trainer, "_run_epoch", None)
    fit_with_nnrun(replace(job, fit=replace(job.fit, epochs=5)), build(job), tmp_path)
    together = fit_with_nnrun(job, build(job), tmp_path)
    assert together.history == singly.history
    np.testing.assert_array_equal(together.outputs["train"], singly.outputs["train"])


def test_short_epochs_are_validated_on_all_of_the_mapped_rows(tmp_path, monkeypatch):
    job = make_job(epochs=2)
    resident = fit_with_nnrun(job, build(job), tmp_path)
    (tmp_path / "checkpoint.npz").unlink()

    def source_of(rows, job, copies):
        is_held_out = rows is job.parts["validation"]
        return Mapped(rows, job) if is_held_out else Resident(rows, job, copies)

    monkeypatch.setattr(trainer, "source_of", source_of)
    monkeypatch.setattr(short_epochs, "_FEWEST_EPOCHS", 1)
    assert fit_with_nnrun(job, build(job), tmp_path).history == resident.history


@pytest.mark.parametrize(
    "case", ["dropout with nesterov", "batch norm with adamw", "averaged weights", "callbacks"]
)
def test_a_trace_that_serves_another_seed_rate_and_rows_changes_no_number(case, tmp_path):
    def trained(job, reusable):
        keras.utils.clear_session(free_memory=False)
        keras.utils.set_random_seed(job.seed)
        network = tasks.build(job)
        ready = Trainer(job, network, size_up(job, network.describe()), reusable)
        fitted = ready.fit(checkpoint := tmp_path / "checkpoint.npz", lambda _: None)
        state = [each.tobytes() for each in Checkpoint.load(checkpoint).variables]
        checkpoint.unlink()
        return ready.network, (fitted.history, fitted.outputs["train"].tobytes(), state)

    first, reusable = make_job(**CASES[case]), Reusable()
    rows, plan = first.training.head(40), replace(first.fit, learning_rate=0.05, epochs=4)
    second = replace(first, seed=1, fit=plan, training=rows, parts=first.parts | {"train": rows})
    (earlier, _), (later, numbers) = trained(first, reusable), trained(second, reusable)
    assert later is earlier and numbers == trained(second, None)[1]


@pytest.mark.parametrize(
    "change",
    [
        {"layers": [HIDDEN | {"activation": "relu"}, SOFTMAX]},
        {"optimizer": spec("Adam", beta_1=0.5)},
        {"learning_rate": spec("CosineDecay", initial_learning_rate=0.02, decay_steps=9)},
        {"loss": spec("CategoricalCrossentropy")},
        {"batch_size": 8},
        {"link": "softmax"},
        {"shape": (5,)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_trace_serves_no_job_that_would_have_another(change):
    reusable = Reusable()
    for job in (make_job(), make_job(**change)):
        network = build(job)
        new = Compiled(job, network, size_up(job, network.describe()), keeps_logits=False)
        assert reusable.instead_of(new) is new


def require_same_as_keras(case, tmp_path, **settings):
    job = make_job(**CASES[case] | settings)
    model = (network := build(job)).training
    initial = model.get_weights()
    fitted = fit_with_nnrun(job, network, tmp_path)
    expected_model, expected = fit_with_keras(job, CASES[case].get("class_weights"))

    if job.fit.validation_steps:  # Keras moves on through the validation rows; nnrun does not
        expected = {
            name: values[:1] if "val_" in name else values for name, values in expected.items()
        }
    for name, values in expected.items():
        followed = [logs[name] for logs in fitted.history if name in logs]
        np.testing.assert_allclose(
            followed[: len(values)], values, rtol=2e-4, atol=1e-6, err_msg=name
        )
    assert len(fitted.history) == len(expected["loss"])
    for weight, other in zip(model.get_weights(), expected_model.get_weights(), strict=True):
        np.testing.assert_allclose(weight, other, rtol=1e-3, atol=2e-5)
    assert np.abs(model.get_weights()[0] - initial[0]).max() > 0.01


@pytest.mark.parametrize("steps_per_epoch", [None, 30])
def test_a_time_limit_ends_where_its_steps_do_and_where_keras_would(
    steps_per_epoch, tmp_path, monkeypatch
):
    job = make_job(epochs=50, batch_size=2, steps_per_epoch=steps_per_epoch, time_limit=10)
    clock = SimpleNamespace(perf_counter=itertools.count().__next__)  # a second at each look
    monkeypatch.setattr(deadline, "time", clock)
    monkeypatch.setattr(loop, "CALL_SECONDS", 0)  # after the first, a call is one step
    timed = fit_with_nnrun(job, network := build(job), tmp_path)
    assert 8 < timed.steps_in_time < 27 and clock.perf_counter() <= 11
    assert not (tmp_path / "checkpoint.npz").exists()

    plan = replace(job.fit, time_limit=None, max_steps=timed.steps_in_time)
    counted = fit_with_nnrun(replace(job, fit=plan), build(job), tmp_path)
    assert (counted.history, counted.steps_in_time) == (timed.history, None)
    plan = replace(job.fit, epochs=1, steps_per_epoch=timed.steps_in_time)
    expected, _ = fit_with_keras(replace(job, fit=plan), None)
    for weight, other in zip(network.training.get_weights(), expected.get_weights(), strict=True):
        np.testing.assert_allclose(weight, other, rtol=1e-3, atol=2e-5)


def test_the_loop_is_traced_once_for_training_and_once_for_scoring(tmp_path):
    job = make_job(epochs=5)
    model, calls = (network := build(job)).training, []
    call = model.call
    model.call = lambda *args, **options: (
        calls.append(options["training"]) or call(*args, **options)
    )
    fit_with_nnrun(job, network, tmp_path)
    assert calls == [True, False]


def test_a_checkpoint_follows_each_few_seconds_and_a_resume_goes_on_from_it(tmp_path, monkeypatch):
    job, saved, clock = (
        make_job(**CASES["dropout with nesterov"], epochs=12),
        [],
        SimpleNamespace(now=0),
    )
    unbroken = fit_with_nnrun(job, build(job), tmp_path)
    (checkpoint := tmp_path / "checkpoint.npz").unlink()

    def two_seconds_an_epoch(event):
        if isinstance(event, EpochDone):
            clock.now += 2
            saved.append(checkpoint.exists() and len(Checkpoint.load(checkpoint).state["history"]))
            if event.epoch == 9:
                raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    with pytest.raises(KeyboardInterrupt):
        fit_with_nnrun(job, build(job), tmp_path, two_seconds_an_epoch)
    assert saved == [0, 0, 0, 3, 3, 3, 6, 6, 6]
    resumed = fit_with_nnrun(job, build(job), tmp_path, (events := []).append)
    assert resumed.history == unbroken.history
    assert [e.epoch for e in events if isinstance(e, EpochDone) and e.is_replayed] == [*range(1, 7)]


def test_each_epoch_and_seed_has_its_own_order():
    plan = make_job().fit
    orders = [next(epoch_order(plan, 53, seed, epoch)) for seed in (0, 1) for epoch in (0, 1)]
    assert len({tuple(order) for order in orders}) == 4
    assert all(sorted(order) == list(range(53)) for order in orders)
    assert next(epoch_order(replace(plan, shuffle=False), 53, 0, 1)).tolist() == list(range(53))


def test_short_epochs_take_up_the_pass_where_it_was_left():
    plan = replace(make_job().fit, steps_per_epoch=2)
    seen = [row for epoch in (0, 1) for order in epoch_order(plan, 53, 0, epoch) for row in order]
    assert sorted(seen) == list(range(53))
