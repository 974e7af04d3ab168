"""The default for tables: small networks side by side, sized and started from the training rows.

Long tables get a lighter recipe. docs/models.md describes both, and what did not help.
"""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nnrun.config.schema import Config, Fit
from nnrun.data.examples import Dataset
from nnrun.engine.jobs import EnsembleDesign, TrainJob
from nnrun.errors import refusal
from nnrun.heads.base import MOST_SIGNALS
from nnrun.models.base import Blueprint, Model, Needs
from nnrun.models.linear_start import Sample, linear_start, small_forest
from nnrun.outliers import is_wild
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import Decisions
from nnrun.seeds import Stream, generator

# Training rows. A large table needs no waves, and a long one gains more from steps than members.
_LARGE_ROWS, _LONG_ROWS, _VERY_LONG_ROWS = 8_000, 20_000, 100_000
# From so many rows in all, a few are set aside to validate on, which costs less than folds do.
_ROWS_TO_SPARE, _SPARED_SHARES, _FEWEST_SPARED = 30_000, (0.04, 0.1), 2_000
# With more, the output layers are most of the model, and it is treated as for a long table.
_MANY_OUTPUTS = 500
_SAMPLE_ROWS, _SAMPLE_VALUES = 16_000, 16_000_000
_FEWEST_STEPS_WHEN_LONG = 600
_USUAL_SCORE = 4  # in standard deviations
# Wider tables embed only their most telling numbers, so that the time stays bounded.
_MOST_EMBEDDED = 48
_MOST_SEARCHED_FOR_STEPS = 32
_MOST_STEPS = 16
# A threshold must explain this many times the variance of one row's remaining error.
_STEP_GAIN = 25


class Ensemble(Model):
    validates_itself = marks_filled = studies_the_target = always_stops_early = True

    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return needs == Needs() and all(array.ndim == 2 for array in dataset.pool.arrays.values())

    def validation_share(self, rows: int, outputs: int, must_hold_out: bool) -> float:
        if must_hold_out:
            return super().validation_share(rows, outputs, must_hold_out)
        share = np.clip(_FEWEST_SPARED / rows, *_SPARED_SHARES)
        return round(float(share), 2) if rows >= _ROWS_TO_SPARE or outputs > _MANY_OUTPUTS else 0

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        rows, given = len(prepared.split.train), prepared.config.fit
        if _is_long(prepared):
            return _settings_when_long(rows, given)
        return _settings(rows, given, prepared.preprocessor.head.IS_DISCRETE)

    def rough_blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        return self.blueprint(config, prepared, earlier, is_rough=True)

    def blueprint(
        self, config: Config, prepared: Prepared, earlier: Decisions, is_rough: bool = False
    ) -> Blueprint:
        if (config.fit.optimizer or {}).get("type") == "Adafactor":
            message = "The default model's loss becomes NaN under Adafactor. Choose another."
            raise refusal(config.place("fit.optimizer"), message)
        if earlier.design:
            design = TypeAdapter(EnsembleDesign).validate_python(earlier.design)
            return Blueprint(design, earlier.design, earlier.folds)
        origin = prepared.origin
        inherited = origin and TypeAdapter(EnsembleDesign).validate_python(origin.facts.design)
        members = inherited.members if inherited else _count_members(prepared, earlier)
        folds = _member_folds(prepared, members) if prepared.is_out_of_fold else None
        if folds is not None and origin and origin.seen:
            # A row stays with the members that have never been trained on it.
            roles = origin.seen.roles_of(prepared.recognisable_inputs())
            folds = np.where(roles >= 0, roles, folds)
        design = inherited or _design(prepared, members, folds, earlier.is_format_1, is_rough)
        if origin and origin.facts.preprocessor.head != prepared.preprocessor.head:
            design = replace(design, linear=None)
        return Blueprint(design, asdict(design), folds)

    def arrange(self, job: TrainJob, blueprint: Blueprint) -> TrainJob:
        """Without validation rows, each member trains without its fold and is validated on it."""
        assert isinstance(blueprint.design, EnsembleDesign)
        members, folds = np.arange(blueprint.design.members), blueprint.folds
        parts = {
            name: replace(rows, members=np.ones((len(rows), len(members)), bool))
            for name, rows in job.parts.items()
        }
        trained_by = parts["train"].members
        if folds is not None:
            is_own_fold = folds[:, None] == members % (folds.max() + 1)
            parts["validation"] = replace(parts["train"], members=is_own_fold)
            trained_by = ~is_own_fold
        return replace(job, training=replace(job.training, members=trained_by), parts=parts)


def _member_folds(prepared: Prepared, count: int) -> np.ndarray:
    folds = prepared.splitter.folds(prepared.split.train, count)
    if not folds.any():
        raise refusal(
            prepared.config.place("split.group"),
            "The training rows are all of one group, so none can be validated on. Choose a "
            "column with more groups.",
        )
    return folds


def _is_long(prepared: Prepared) -> bool:
    outputs = prepared.preprocessor.head.output_layer["units"]
    return len(prepared.split.train) >= _LONG_ROWS or outputs > _MANY_OUTPUTS


def _settings(rows: int, given: Fit, is_discrete: bool) -> dict[str, Any]:
    usual = 32 if rows < 4_000 else 64 if rows < _LARGE_ROWS else 128
    batch = given.batch_size or min(usual, max(8, rows // 4))
    is_large = rows >= _LARGE_ROWS
    usual = 40 if is_large else min(200, 500_000 // rows)
    epochs, steps = given.epochs or usual, given.steps_per_epoch or rows / batch
    # The weights are averaged over about an epoch, but over little of a short run.
    window = max(1, min(max(50, steps), epochs * steps / 8))
    stop = {"type": "EarlyStopping", "patience": 10 if rows > 2_000 else 20}
    # Where classes can be told apart without error, the loss would creep down for ever.
    creeping = stop | {"min_delta": 0.001, "restore_best_weights": False}
    return {
        "optimizer": {"type": "Adam", "use_ema": True, "ema_momentum": round(1 - 1 / window, 5)},
        "learning_rate": 0.003 if is_large else 0.002,
        "epochs": epochs,
        "batch_size": batch,
        "callbacks": [stop, creeping] if is_discrete else [stop],
    }


def _settings_when_long(rows: int, given: Fit) -> dict[str, Any]:
    """The rate falls to zero over a set number of steps, so no epoch is spent on waiting."""
    falling = {"type": "PolynomialDecay", "initial_learning_rate": 0.01, "end_learning_rate": 0.0}
    has_plateaus = any(each["type"] == "ReduceLROnPlateau" for each in given.callbacks or ())
    return {
        "optimizer": {"type": "Adam", "weight_decay": 0.05},
        "learning_rate": 0.003 if has_plateaus else falling,
        "epochs": max(3, min(12, 1_500_000 // rows), _FEWEST_STEPS_WHEN_LONG * 256 // rows),
        "batch_size": 256 if rows < _VERY_LONG_ROWS else 512,
        "callbacks": [{"type": "EarlyStopping", "patience": 10}],
    }


def _count_members(prepared: Prepared, earlier: Decisions) -> int:
    if _is_long(prepared) and not earlier.is_format_1:
        return 4 if prepared.is_out_of_fold else 2
    rows = len(prepared.split.train)
    numbers = sum(len(encoder.measurements) for encoder in prepared.preprocessor.encoders)
    return 8 if rows >= _LARGE_ROWS or rows * numbers > 60_000 else 16


@dataclass(frozen=True)
class _Recipe:
    """The parts of a design that follow from the size of the table alone."""

    bins: int = 48
    embedding: int = 4
    has_waves: bool = False
    hidden: tuple[int, ...] = EnsembleDesign.hidden
    scale_speed: float = EnsembleDesign.scale_speed
    least_importance: float = 0.02


def _recipe(prepared: Prepared, numbers: int, is_format_1: bool) -> _Recipe:
    rows = len(prepared.split.train)
    if _is_long(prepared) and not is_format_1:
        outputs = prepared.preprocessor.head.output_layer["units"]
        is_narrow = rows < _VERY_LONG_ROWS and outputs <= MOST_SIGNALS
        return _Recipe(
            bins=32,
            has_waves=rows < _LARGE_ROWS,
            hidden=(64, 64, 64) if is_narrow else _Recipe.hidden,
            scale_speed=4,
            # Two members in few steps would never find a column that matters only beside another.
            least_importance=0.3,
        )
    if rows < _LARGE_ROWS:
        return _Recipe(has_waves=True)
    return _Recipe(embedding=8 if numbers <= 24 else 4)


def _sample(prepared: Prepared, folds: np.ndarray | None, is_format_1: bool) -> Sample:
    train, random = prepared.parts["train"], generator(prepared.config.seed, Stream.MEMBERS)
    rows = len(train.truth)
    affordable = rows if is_format_1 else max(1_000, _SAMPLE_VALUES // train.inputs.width)
    chosen = np.sort(random.choice(rows, min(rows, _SAMPLE_ROWS, affordable), replace=False))
    x = train.inputs.take(chosen).joined().astype(np.float64)
    y = prepared.preprocessor.head.signals(train.truth[chosen], random)
    return Sample(x, y, train.truth[chosen], None if folds is None else folds[chosen])


def _center_and_spread(values: np.ndarray, is_format_1: bool) -> tuple[np.ndarray, np.ndarray]:
    center, spread = values.mean(axis=0), values.std(axis=0)
    for at, column in enumerate([] if is_format_1 else values.T):
        if (wild := is_wild(column)).any():
            center[at], spread[at] = column[~wild].mean(), column[~wild].std()
    return center, np.where(spread == 0, 1, spread)


def _design(
    prepared: Prepared, members: int, folds: np.ndarray | None, is_format_1: bool, is_rough: bool
) -> EnsembleDesign:
    """A rough one has no part that needs scikit-learn."""
    seed, encoders = prepared.config.seed, prepared.preprocessor.encoders
    starts = np.cumsum([0, *(encoder.shape[0] for encoder in encoders)]).tolist()
    numbers = [
        start + at for start, e in zip(starts, encoders, strict=False) for at in e.measurements
    ]
    recipe = _recipe(prepared, len(numbers), is_format_1)
    sample = _sample(prepared, folds, is_format_1)
    x, y = sample.inputs.copy(), sample.signals
    # Whatever `preprocess.scale` is, the recipe expects standard scores.
    center, spread = _center_and_spread(x[:, numbers], is_format_1)
    x[:, numbers] = (x[:, numbers] - center) / spread
    usual = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    usual[:, numbers] = center - _USUAL_SCORE * spread, center + _USUAL_SCORE * spread

    linear = None if is_format_1 or is_rough else linear_start(prepared, sample, usual, members)
    if linear and not prepared.preprocessor.head.labels:
        y = y - sample.inputs.clip(*linear.bounds) @ linear.weights[:, :-1].mean(axis=0)
    importance = (
        np.ones(x.shape[1]) if is_rough else _importance(x, y, seed, recipe.least_importance)
    )
    ranked = np.argsort(-importance, kind="stable").tolist()
    position = {column: index for index, column in enumerate(numbers)}
    embedded = sorted([column for column in ranked if column in position][:_MOST_EMBEDDED])
    searched = sorted(ranked[:_MOST_SEARCHED_FOR_STEPS])
    cuts = [] if is_rough else _sharp_steps(x[:, searched], y, seed)
    steps = [(position[searched[at]], edge) for at, edge in cuts if searched[at] in position]
    return EnsembleDesign(
        members=members,
        numbers=numbers,
        center=center.tolist(),
        spread=spread.tolist(),
        importance=importance.tolist(),
        embedded=[position[column] for column in embedded],
        embedding=recipe.embedding,
        ramps=[_ramps(x[:, column], recipe.bins).tolist() for column in embedded],
        has_waves=recipe.has_waves,
        steps=steps[:_MOST_STEPS],
        linear=linear.weights.tolist() if linear else None,
        linear_bounds=linear.bounds.tolist() if linear else None,
        clamp=linear.clamp if linear else None,
        hidden=recipe.hidden,
        scale_speed=recipe.scale_speed,
    )


def _ramps(values: np.ndarray, bins: int) -> np.ndarray:
    """The slope, offset and mean of a ramp from 0 to 1 between each two quantiles."""
    edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
    gaps = np.maximum(np.diff(edges), 1e-4)
    slope, offset = (np.pad(each / gaps, (0, bins - len(gaps))) for each in (1, -edges[:-1]))
    return np.array([slope, offset, np.clip(values[:, None] * slope + offset, 0, 1).mean(axis=0)])


def _importance(x: np.ndarray, y: np.ndarray, seed: int, least: float) -> np.ndarray:
    """A starting scale for each input, with a root mean square of 1, from a small forest."""
    forest = small_forest(x, y, seed)
    share = np.nan_to_num(forest.feature_importances_) * x.shape[1] + least
    return np.sqrt(share / share.mean())


def _sharp_steps(x: np.ndarray, y: np.ndarray, seed: int) -> list[tuple[int, float]]:
    """The columns and thresholds that a few boosted trees gain most from, best first.

    A network finds a sharp threshold only slowly, so it is handed these as inputs.
    """
    from sklearn.tree import DecisionTreeRegressor

    rest = y - y.mean(axis=0)
    gains: dict[tuple[int, float], float] = defaultdict(float)
    for _ in range(20):
        model = DecisionTreeRegressor(max_depth=3, min_samples_leaf=10, random_state=seed)
        rest = rest - 0.3 * model.fit(x, rest).predict(x).reshape(rest.shape)
        tree = model.tree_
        error = tree.impurity * tree.n_node_samples
        for node in np.flatnonzero(tree.feature >= 0):
            children = error[tree.children_left[node]] + error[tree.children_right[node]]
            gains[int(tree.feature[node]), float(tree.threshold[node])] += error[node] - children
    noise = _STEP_GAIN * np.mean(rest**2)
    return sorted((step for step in gains if gains[step] > noise), key=lambda step: -gains[step])
