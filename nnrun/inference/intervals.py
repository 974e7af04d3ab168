"""`lower` and `upper` for a prediction."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from nnrun.errors import refusal
from nnrun.heads.base import Head
from nnrun.heads.numbers import NumberHead
from nnrun.inference.guides import Guides
from nnrun.inputs import Inputs
from nnrun.scaling import from_log
from nnrun.scoring import conformal


@dataclass(frozen=True, eq=False)
class Intervals:
    head: NumberHead
    guides: Guides
    reach: np.ndarray

    @staticmethod
    def check(head: Head, level: float) -> None:
        if not isinstance(head, NumberHead):
            message = "Only a number has an interval. The `p_` columns say how sure this model is."
            raise refusal("interval", message)
        if not (isinstance(level, Real) and 0 < level < 1):
            raise refusal("interval", "Give a share between 0 and 1, such as 0.9.")

    @classmethod
    def of(cls, head: Head, guides: Guides, level: float) -> Self:
        assert isinstance(head, NumberHead)
        guides.require_validation("interval")
        if (reach := conformal.reach(errors := guides.arrays["errors"], level)) is None:
            noun = "rows" if "knots" in guides.arrays else "forecasts of each step"
            raise refusal(
                "interval",
                f"A level of {level:g} needs {conformal.rows_needed(level):,} validation {noun}, "
                f"and this run keeps {np.isfinite(errors).sum(axis=0).min():,}. Ask for a lower "
                "level, or train with a larger `split.validation`.",
            )
        return cls(head, guides, reach)

    def bounds(self, inputs: Inputs, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """They always hold the prediction, which has a row for each of the inputs."""
        sizes = self.guides.sizes(inputs, learnt := self.head.learnt(predicted))
        lower, upper = (
            learnt + self.reach[0].clip(max=0) * sizes,
            learnt + self.reach[1].clip(0) * sizes,
        )
        if self.head.is_log:
            lower, upper = from_log(lower), from_log(upper)
        scale = 10 ** (4 - np.floor(np.log10(np.nan_to_num(upper - lower, nan=1).clip(1e-20))))
        lower = np.maximum(np.floor(lower * scale) / scale, self.head.floors)
        return lower, np.ceil(upper * scale) / scale

    def columns(self, inputs: Inputs, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """A forecast's steps become rows."""
        roles = zip(("lower", "upper"), self.bounds(inputs, predicted), strict=True)
        return {
            name: column
            for role, values in roles
            for name, column in zip(
                self.head.columns(role), values.reshape(-1, len(self.head.names)).T, strict=True
            )
        }
