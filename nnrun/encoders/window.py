"""The steps up to an origin as one input: the target, the other columns and the calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

import numpy as np

from nnrun.data.clock import Clock
from nnrun.data.examples import Examples
from nnrun.data.panel import Moments, Panel
from nnrun.data.steps import DAY, WEEK, Step
from nnrun.encoders.base import Encoded, Encoder, Flags, Material, far_outside
from nnrun.encoders.table import TableEncoder
from nnrun.errors import refusal
from nnrun.inputs import LARGEST_IN_A_WINDOW, Inputs, Windows
from nnrun.runs.record import ColumnSummary
from nnrun.scoring.forecasts import by_origin
from nnrun.tables.parsing import ColumnType, parse_numbers

OWN_CHANNELS = 3
_WHOLE_PAST, _SMALLEST_SPREAD = 0.1, 1e-7


@dataclass(frozen=True)
class WindowEncoder(Encoder):
    clock: Clock
    target: str
    target_type: ColumnType
    series: list[str]
    step: Step
    horizon: int
    lookback: int
    season: int
    cycles: list[float]
    """The lengths of the calendar's waves."""
    past: TableEncoder | None
    known: TableEncoder | None
    usual: list[float]
    """The inputs of `known` where a step has no row."""
    level: float
    spread: float
    """These stand in where a series has no past, or no error to scale `mase` by."""
    extremes: tuple[float, float]
    keys: list[str]
    last_fitted: int
    """The last step that was trained or validated on."""
    name: str = "window"
    form: Literal["window"] = "window"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        """Its rows are origins, and not those of a table. See `preprocess/forecasting.py`."""
        return iter(())

    def encode(self, examples: Examples) -> Encoded:
        """The newest window of each series."""
        history = self.history(examples)
        newest = history.panel.newest
        return Encoded(np.asarray(history.windows(newest)), history.flags(newest))

    def history(self, examples: Examples) -> History:
        table = examples.table
        table.require(self.required)
        moments = Moments.of(table, self.clock, self.series)
        values = parse_numbers(table, self.target, self.target_type)
        if not np.isfinite(values).any():
            message = (
                f'"{self.target}" is empty in every row. Give the latest rows with their values.'
            )
            raise refusal(table.source, message)
        panel = Panel.of(moments, self.step, np.isfinite(values), self.horizon)
        return History(self, panel, panel.laid_out(values), examples)

    def describe(self) -> dict[str, Any]:
        past, known = (each and each.describe()["inputs"] for each in (self.past, self.known))
        return {
            "rows": f"The last {self.lookback} steps of {self.step}, oldest first. Before its "
            "first target, a series repeats that.",
            "channels": [
                f"(target - level) / spread, within ±{LARGEST_IN_A_WINDOW}. A missing target is "
                f"that of {self.season} steps earlier, or else the last.",
                "The same for a target of 0.",
                "1 where the target is missing.",
                {"past": past},
                {"known": known},
                f"Those of `known` again, {self.horizon} steps later.",
                {"sine and cosine of 2 pi * time / length, as much later": self.cycles},
                *(["1 at the weekend, as much later."] if WEEK in self.cycles else []),
            ],
            "level": "The mean of the window's targets, since the series began.",
            "spread": f"The root of their variance plus {_WHOLE_PAST} times that of the whole "
            f"past; where that is 0, {_SMALLEST_SPREAD * self.spread:g}.",
        }

    @property
    def widths(self) -> tuple[int, int, int]:
        """Of the past inputs, the known ones and the calendar."""
        past, known = (each.shape[0] if each else 0 for each in (self.past, self.known))
        return past, known, 2 * len(self.cycles) + (WEEK in self.cycles)

    @property
    def shape(self) -> tuple[int, ...]:
        past, known, calendar = self.widths
        return self.lookback, OWN_CHANNELS + past + 2 * known + calendar

    @property
    def required(self) -> dict[str, ColumnType]:
        others = {n: t for e in (self.past, self.known) if e for n, t in e.required.items()}
        keys = dict.fromkeys(self.series, ColumnType("category"))
        return keys | self.clock.types | {self.target: self.target_type} | others

    def summaries(self, flags: Sequence[Flags]) -> list[ColumnSummary]:
        return [
            line.model_copy(update={"detail": f"{role}: {line.detail}"})
            for role, encoder in (("past", self.past), ("known ahead", self.known))
            for line in (encoder.summaries([]) if encoder else ())
        ]


class History:
    """A table's series, held once. No origin rests on a later target or past input."""

    def __init__(
        self, encoder: WindowEncoder, panel: Panel, targets: np.ndarray, examples: Examples
    ) -> None:
        self.encoder, self.panel, self.targets = encoder, panel, targets
        is_there, slots = np.isfinite(targets), np.arange(len(panel))
        # Values are held less the first of their series, which keeps their digits in float32.
        first = targets[panel.starts[:-1] + panel.margin]
        self._base = np.nan_to_num(first, nan=encoder.level)[panel.series]
        earlier = np.maximum(slots - encoder.season, 0)
        has_season = (panel.ages > encoder.season) & is_there[earlier]
        source = np.where(has_season & ~is_there, earlier, panel.latest(is_there))
        filled = np.where(source < 0, 0, targets[source] - self._base)
        is_compared = has_season & is_there
        errors = np.where(is_compared, np.abs(filled - filled[earlier]), 0)
        self._sums = [*map(panel.running_sums, (filled, filled**2, errors, is_compared))]

        past, self._past_flags = self._laid_out(encoder.past, examples, None)
        known, self._known_flags = self._laid_out(encoder.known, examples, encoder.usual)
        later = np.minimum(slots + encoder.horizon, len(panel) - 1)
        own = np.column_stack([filled, -self._base, ~is_there])
        self._values = np.hstack([own, past, known, known[later], self._calendar()], dtype="f")

    def origins(self, ends: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """In the form of `scoring/forecasts.py`, with `targets` by slot."""
        ahead = ends[:, None] + np.arange(1, self.encoder.horizon + 1)
        center, spread = self._scaling(ends)
        errors, count = (each[ends] for each in self._sums[2:])
        scale = np.where(
            errors > 0,
            errors / np.maximum(count, 1),
            np.maximum(spread, self.encoder.spread * self.is_constant(ends)),
        )
        return by_origin(targets[ahead], center + self._base[ends], spread, scale)

    def windows(self, ends: np.ndarray) -> Windows:
        bounds = np.column_stack([self.panel.starts[self.panel.series[ends]], ends])
        scaling = np.column_stack(self._scaling(ends)).astype(np.float32)
        return Windows(self._values, bounds, scaling, self.encoder.lookback)

    def inputs(self, ends: np.ndarray) -> Inputs:
        return Inputs({self.encoder.name: cast(np.ndarray, self.windows(ends))})

    def flags(self, ends: np.ndarray) -> Flags:
        """For each origin and step ahead."""
        panel, encoder = self.panel, self.encoder
        ahead = ends[:, None] + np.arange(1, encoder.horizon + 1)
        is_new = ~np.isin(panel.moments.keys, encoder.keys)[panel.series[ends]]
        seen = np.clip(panel.ages[ends], 1, encoder.lookback)

        def share_of_window(has: np.ndarray) -> np.ndarray:
            counts = np.r_[0, np.cumsum(has)]
            return (counts[ends + 1] - counts[ends + 1 - seen]) / seen

        flags = {flag: has[ends] for flag, has in self._past_flags.items() if "range:" in flag} | {
            "short": panel.ages[ends] < encoder.lookback,
            "gaps": share_of_window(np.isnan(self.targets)) > 0.5,
            f"range:{encoder.target}": share_of_window(far_outside(self.targets, *encoder.extremes))
            > 0,
            f"unseen:{','.join(encoder.series)}": is_new,
        }
        flags = {flag: np.broadcast_to(has[:, None], ahead.shape) for flag, has in flags.items()}
        return flags | {flag: has[ahead] for flag, has in self._known_flags.items()}

    def is_constant(self, ends: np.ndarray) -> np.ndarray:
        """So far. Such a series is forecast to stay as it is."""
        return self._sums[1][ends] == 0

    def _scaling(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ages, (sums, squares) = np.maximum(self.panel.ages[ends], 1), self._sums[:2]

        def mean_and_variance(count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            before = np.maximum(ends - count, self.panel.starts[self.panel.series[ends]])
            mean, square = ((each[ends] - each[before]) / count for each in (sums, squares))
            return mean, np.maximum(square - mean**2, 0)

        center, variance = mean_and_variance(np.minimum(ages, self.encoder.lookback))
        spread = np.sqrt(variance + _WHOLE_PAST * mean_and_variance(ages)[1])
        return center, np.where(spread > 0, spread, _SMALLEST_SPREAD * self.encoder.spread)

    def _laid_out(
        self, encoder: TableEncoder | None, examples: Examples, usual: list[float] | None
    ) -> tuple[np.ndarray, Flags]:
        """A step with no row gets the `usual` inputs, or without those the last ones."""
        panel = self.panel
        if not encoder:
            return np.zeros((len(panel), 0), np.float32), {}
        values, flags = encoder.encode(examples)
        rows = np.full(len(panel), -1)
        rows[panel.slots[panel.slots >= 0]] = np.flatnonzero(panel.slots >= 0)
        if usual is None:
            rows = np.append(rows, -1)[panel.latest(rows >= 0)]
        values = np.vstack([values, np.zeros(values.shape[1]) if usual is None else usual])[rows]
        blanks = {f"filled:{name}": np.zeros(len(examples), bool) for name in encoder.required}
        by_slot = {f: np.append(has, f in blanks)[rows] for f, has in (blanks | flags).items()}
        return values.clip(-LARGEST_IN_A_WINDOW, LARGEST_IN_A_WINDOW), by_slot

    def _calendar(self) -> np.ndarray:
        steps, at = np.unique(self.panel.steps + self.encoder.horizon, return_inverse=True)
        times, cycles = self.encoder.step.times(steps)[:, None], np.array(self.encoder.cycles)
        turns = 2 * np.pi * (times % cycles) / cycles
        waves = np.stack([np.sin(turns), np.cos(turns)], axis=2).reshape(len(steps), -1)
        is_weekend = (times // DAY + 3) % 7 >= 5
        return np.hstack([waves, is_weekend[:, : int(WEEK in cycles)]], dtype="f")[at]
