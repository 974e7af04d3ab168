"""Regression: the truth has a column for each target, in its own units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pyarrow as pa

from nnrun.engine.jobs import Objective
from nnrun.errors import Problems, refusal
from nnrun.heads import losses
from nnrun.heads.base import (
    MOST_SIGNALS,
    SEE_WHY,
    Head,
    Output,
    Target,
    dumped_numbers,
    nothing_to_learn,
)
from nnrun.outliers import is_wild
from nnrun.scaling import Scaling, fit_scaling, from_log, to_log
from nnrun.scoring.baselines import CONSTANT, Baseline, boosted_trees, ridge_regression
from nnrun.scoring.metrics import Scores
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import RawTable
from nnrun.wording import counted, listed, number

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec
    from nnrun.data.examples import Dataset
    from nnrun.data.splits import Split
    from nnrun.runs.record import DataSummary


@dataclass(frozen=True)
class NumberHead(Head):
    names: list[str]
    types: list[ColumnType]
    scalings: list[Scaling]
    never_negative: list[bool] = field(default_factory=list, compare=False)
    is_log: bool = False
    """It is learnt as log(1 + target), which `scalings` are then of."""
    task: Literal["regression"] = "regression"

    SCORES: ClassVar[Sequence[str]] = ("mse", "rmse", "mae", "r2", "rmsle")
    FOLLOWED = ("rmse",)
    BY_ROW = ("mse", "mae")
    PLOTS: ClassVar[Sequence[str]] = ("errors", "features", "pictures", "regions")

    @classmethod
    def read(cls, config: Config, dataset: Dataset) -> Target:
        table, names, problems = dataset.pool.table, dataset.targets, Problems()
        types = [infer_type(table, name, dataset.target_kinds.get(name)) for name in names]
        for name, column_type in zip(names, types, strict=True):
            if column_type.kind in ("category", "date"):
                problems.add(
                    config.place("dataset.target"),
                    f'Regression needs numbers, but "{name}" is a {column_type.kind}. Choose '
                    f"another target. {SEE_WHY}",
                )
        problems.raise_any()
        truth = (unscaled := cls(names, types, [])).truth(table)

        def fit(config: Config, split: Split) -> tuple[Head, np.ndarray]:
            if getattr(config.dataset, "positive", None):
                raise refusal(
                    config.place("dataset.positive"), "A number has no classes. Remove this."
                )
            if is_log := config.preprocess.transform_target == "log":
                _require_not_negative(table, names, truth)
            columns = truth[split.train].T
            for name, column in zip(names, columns, strict=True):
                if column.min() == column.max():
                    raise nothing_to_learn(config, name, f"{column[0]:g}")
            method = "standard" if config.preprocess.scale_target else "none"
            scalings = [fit_scaling(np.log1p(each) if is_log else each, method) for each in columns]
            return cls(names, types, scalings, [True] * len(names) * is_log, is_log), truth

        return Target(unscaled.is_known(truth), fit, [*truth.T])

    def bounded(self, truth: np.ndarray) -> Head:
        is_so = (truth.min(axis=0) >= 0) & np.array(self.never_negative or True)
        return replace(self, never_negative=is_so.tolist())

    def require_plausible(self, table: RawTable, truth: np.ndarray) -> None:
        problems = Problems()
        for name, values in zip(self.names, truth.T, strict=True):
            if len(rows := np.flatnonzero((wild := is_wild(self.learnt(values)))[: len(table)])):
                cells = [*dict.fromkeys(table.take(rows).text(name).to_pylist())]
                low, high = np.nanmin(values[~wild]), np.nanmax(values[~wild])
                numbers = listed([str(row) for row in table.rows[rows]])
                problems.add(
                    table.place(int(rows[0]), name),
                    f"The target is {listed(cells)} in {'rows' if len(rows) > 1 else 'row'} "
                    f"{numbers}, while all others lie between {low:g} and {high:g}. That would "
                    "decide the model and every score.\nCorrect it, or drop such rows by adding "
                    "the value to `dataset.missing`. To keep them, set "
                    "`dataset.keep_outliers: true`.",
                )
        problems.raise_any()

    @classmethod
    def resolve(cls, config: Config, output: Output) -> Config:
        if config.preprocess.scale_target is not None:
            return config
        return config.changed("preprocess", scale_target=losses.can_standardise(config, output))

    def truth(self, table: RawTable) -> np.ndarray:
        """NaN where it is missing or infinite."""
        pairs = zip(self.names, self.types, strict=True)
        values = np.column_stack([parse_numbers(table, name, kind) for name, kind in pairs])
        return np.where(np.isfinite(values), values, np.nan)

    def is_known(self, truth: np.ndarray) -> np.ndarray:
        return np.isfinite(truth).all(axis=1)

    @property
    def output_layer(self) -> KerasSpec:
        return {"type": "Dense", "units": len(self.names)}

    def objective(
        self, config: Config, output: Output, truth: np.ndarray
    ) -> tuple[KerasSpec, Objective]:
        return losses.for_numbers(config, output, self.learnt(truth)), Objective(
            self.output_layer,
            (len(self.names),),
            counted(len(self.names), "target"),
            scaling=self._centers_and_spreads(),
            floors=self.floors,
            is_log=self.is_log,
            is_raw=not config.preprocess.scale_target,
        )

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The targets in their own units, without the digits that float32 only makes up."""
        centers, spreads = self._centers_and_spreads()
        values = outputs * spreads + centers
        if self.is_log:
            scale = 10 ** (6 - np.floor(values.clip(0, 80) / math.log(10)))
            return np.round(from_log(values) * scale) / scale
        for column, spread in enumerate(spreads):
            if spread != 1:
                values[:, column] = values[:, column].round(7 - math.floor(math.log10(spread)))
        return np.maximum(values, self.floors)

    def dump(
        self, predicted: np.ndarray, truth: np.ndarray | None, table: RawTable
    ) -> dict[str, pa.Array]:
        return {
            name: pa.array(column, mask=np.isnan(column))
            for role, values in (("truth", truth), ("prediction", predicted))
            if values is not None
            for name, column in zip(self.columns(role), values.T, strict=True)
        }

    @property
    def predicted_columns(self) -> list[str]:
        return self.columns("prediction")

    def dumped_truth(self, dump: pa.Table) -> np.ndarray:
        return dumped_numbers(dump, self.columns("truth"))

    def describe(self) -> dict[str, Any]:
        scalings = ({"center": each.center, "spread": each.spread} for each in self.scalings)
        targets = dict(zip(self.names, scalings, strict=True))
        for name in (n for n, is_so in zip(self.names, self.never_negative, strict=False) if is_so):
            targets[name] |= {"at_least": 0}
        floor = ", and no less than at_least" * any(self.never_negative)
        formula = "exp(output * spread + center) - 1" if self.is_log else "output * spread + center"
        return {"output": f"target = {formula}{floor}", "targets": targets}

    def explained(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return {end: np.full(len(predicted), at) for at, end in enumerate(self.columns(""))}

    def signals(
        self, truth: np.ndarray, random: np.random.Generator, most: int = MOST_SIGNALS
    ) -> np.ndarray:
        return super().signals(self.learnt(truth), random, most)

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> Scores:
        scores = super().score(truth, predicted)
        for column, target in enumerate(self.scored_alone()):
            alone = super().score(truth[:, [column]], predicted[:, [column]])
            scores |= {f"{name}_{target}": value for name, value in alone.items()}
        return {k: v for k, v in scores.items() if self.is_log or not k.startswith("rmsle")}

    @classmethod
    def score_names(cls, targets: Sequence[str]) -> list[str]:
        alone = (f"{name}_{target}" for name in cls.SCORES for target in targets if targets[1:])
        return [*cls.SCORES, *alone]

    def baselines(
        self, inputs: np.ndarray, truth: np.ndarray, held_out: np.ndarray, seed: int
    ) -> list[Baseline]:
        means = np.broadcast_to(truth.mean(axis=0), (len(held_out), truth.shape[1]))
        constant = Baseline(CONSTANT, means, "The constant guess is the training mean.")
        learnt = self.learnt(truth)
        fitted = [
            ridge_regression(inputs, learnt, held_out, seed),
            *boosted_trees(inputs, learnt, 0, held_out, seed),
        ]
        if self.is_log:
            highest = learnt.max(axis=0)
            fitted = [replace(e, predicted=from_log(e.predicted.clip(max=highest))) for e in fitted]
        return [constant, *fitted]

    def is_like(self, other: Head) -> bool:
        pairs = zip(self.types, getattr(other, "types", ()), strict=False)
        return all(a.unit == b.unit for a, b in pairs if a.unit and b.unit)

    def headline(self, truth: np.ndarray, data: DataSummary) -> str:
        return self.sensitive_score(truth)

    def sensitive_score(self, truth: np.ndarray) -> str:
        """Of several targets, only r2 does not depend on their units."""
        return "r2" if len(self.names) > 1 and truth.var(axis=0).all() else "rmse"

    @property
    def segment_score(self) -> str:
        return "rmsle" if self.is_log else "rmse"

    def scored_alone(self) -> dict[str, str]:
        return dict.fromkeys(self.names if len(self.names) > 1 else (), "rmse")

    def mistakes(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        errors = np.abs(truth - predicted) / np.maximum(truth.std(axis=0), 1e-12)
        return np.argsort(-errors.sum(axis=1))

    def in_words(self, truth: np.ndarray, predicted: np.ndarray) -> tuple[str, str]:
        return "; ".join(map(number, truth)), "; ".join(map(number, predicted))

    def notes(self, dataset: Dataset, truths: Mapping[str, np.ndarray]) -> list[str]:
        notes = []
        for name, column_type in zip(self.names, self.types, strict=True):
            if column_type.kind == "duration":
                seconds = parse_numbers(head := dataset.pool.table.head(1_000), name, column_type)
                row = int(np.isfinite(seconds).argmax())
                example = f"{head.text(name)[row]} is {seconds[row]:,.10g}"
                notes.append(f'"{name}" is predicted and scored in seconds: {example}.')
        below = (truths.get("test", truths["train"])[:, : len(self.names)] < self.floors).sum(
            axis=0
        )
        notes += [
            f'"{name}" is negative in {counted(int(count), "test row")} and in no other. The model '
            "predicts nothing below 0 until it is trained on such rows."
            for name, count in zip(self.names, below, strict=True)
            if count
        ]
        return notes

    def columns(self, role: str) -> list[str]:
        return [f"{role}_{name}" for name in self.names] if len(self.names) > 1 else [role]

    @property
    def floors(self) -> np.ndarray:
        return np.where(self.never_negative or False, 0, -np.inf)

    def learnt(self, truth: np.ndarray) -> np.ndarray:
        return to_log(truth) if self.is_log else truth

    def _centers_and_spreads(self) -> tuple[np.ndarray, np.ndarray]:
        centers, spreads = zip(*((s.center, s.spread) for s in self.scalings), strict=True)
        return np.array(centers), np.array(spreads)


def _require_not_negative(table: RawTable, names: list[str], truth: np.ndarray) -> None:
    for row, column in np.argwhere(truth < 0)[:1]:
        raise refusal(
            table.place(int(row), names[column]),
            f"`transform_target: log` needs a target of 0 or more, and {np.sum(truth < 0):,} are "
            "negative. Correct them, or remove the setting.",
        )
