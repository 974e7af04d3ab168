"""From a config, its `sweep` section and the command line to a validated config for each trial.

Imports nothing heavy, so that a slip is refused at once.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnrun import limits
from nnrun.config.draft import Draft, Origin
from nnrun.config.dumping import settings_at
from nnrun.config.loading import validate
from nnrun.config.schema import Config
from nnrun.config.sweep import Range, Search, Sweep, load_sweep
from nnrun.config.yaml_text import Key, typed
from nnrun.errors import Problems, refusal

Point = dict[str, tuple[Any, Origin]]
"""A value for each swept key, with where it was written."""

_NOT_SWEPT = {
    "name": "All trials are filed under one name. Use `nnrun batch` for several.",
    "sweep": "A sweep cannot vary itself. Remove this key.",
    "extends": "`extends` is read before any trial is made. Use `nnrun batch` for several configs.",
    "seed": "Seeds are repeats, not settings. Use `seeds`, or --seeds N.",
}


@dataclass(frozen=True)
class Variant:
    """One combination of settings."""

    settings: dict[str, Any]
    repeats: list[tuple[Config, dict[str, Any]]]
    """For each seed, the config and all its overrides."""


@dataclass(frozen=True)
class Design:
    base: Draft
    fixed: Mapping[str, Any]
    """The --set overrides, which `base` has applied."""
    seeds: int | list[int]
    metric: str | None
    metric_place: str
    search: Search | None
    variants: list[Variant] = field(default_factory=list)
    """All those of a grid. Of a search, the ends of its ranges, which are only checked."""

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for variant in self.variants for key in variant.settings))

    @property
    def trials(self) -> int:
        combinations = self.search.trials if self.search else len(self.variants)
        return combinations * len(self.variants[0].repeats)

    def drawn(self, values: Mapping[str, Any]) -> Variant:
        """The variant with values from the search's ranges."""
        origins, ranges = self.base.origins, ("sweep", "search", "ranges")
        return self.variant({key: (v, origins.of((*ranges, key))) for key, v in values.items()})

    def variant(self, point: Point) -> Variant:
        draft = self.base
        for key in sorted(point, key=lambda key: key.count(".")):  # a whole before its parts
            value, origin = point[key]
            draft = draft.with_overrides({key: value}, origin.label, origin.folder)
        wholes = tuple(f"{key}." for key in point)
        if parts := {key: value for key, value in self.fixed.items() if key.startswith(wholes)}:
            draft = draft.with_overrides(parts)
        config = validate(draft)
        if config.split.seed is None:  # or each seed would be scored on other rows
            config = config.changed("split", seed=config.seed)

        settings = settings_at(config, point)
        overrides = settings_at(config, self.fixed) | settings
        if self.seeds == 1:
            return Variant(settings, [(config, overrides)])
        seeds = self.seeds
        if isinstance(seeds, int):
            seeds = [(config.seed + step) % 2**32 for step in range(seeds)]
        repeats = [(config.model_copy(update={"seed": s}), overrides | {"seed": s}) for s in seeds]
        return Variant(settings, repeats)


def design_sweep(
    draft: Draft,
    fixed: Mapping[str, Any],
    grid: Mapping[str, list[Any]],
    seeds: int | None = None,
    metric: str | None = None,
) -> Design:
    """`grid`, `seeds` and `metric` replace the section's. A `fixed` key is no longer varied."""
    draft = draft.with_overrides(fixed)
    fixed = {key: value for key, value in fixed.items() if key.partition(".")[0] != "sweep"}
    sweep, origins = load_sweep(draft), draft.origins
    axes = _axes(sweep, draft, fixed, grid)
    repeats = seeds or sweep.seeds
    if listed := axes.pop("seed", None):
        place = f"{listed[0][1].label}  seed"
        repeats = [typed(value) for value, _ in listed]
        if seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in repeats):
            raise refusal(place, "Give whole numbers from 0 up here, or --seeds N, but not both.")
    cases = [
        {key: (value, origins.of(("sweep", "cases", index, key))) for key, value in case.items()}
        for index, case in enumerate(sweep.cases)
    ]
    cases = [{key: case[key] for key in case if key not in {*fixed, *grid}} for case in cases]
    search = _unfixed(sweep.search, fixed)
    _check_keys(axes, cases, search, draft)

    repeats = repeats if isinstance(repeats, int) else list(dict.fromkeys(repeats))
    count = search.trials if search else max(len(cases), 1) * math.prod(map(len, axes.values()))
    count *= repeats if isinstance(repeats, int) else len(repeats)
    place = "--grid" if grid else origins.place(("sweep",))
    if count > limits.TRIALS:
        message = f"This makes {count:,} trials, and the limit is {limits.TRIALS:,}. Give fewer."
        raise refusal(place, f"{message} A `search` samples a large space.")
    if not (axes or cases or search or seeds or repeats != 1 or sweep.grid):
        message = "There is nothing to vary. Add --grid KEY=A,B,C, --seeds N or a `sweep` section."
        raise refusal(origins.place(()), message)

    base = replace(draft, data={key: value for key, value in draft.data.items() if key != "sweep"})
    metric_place = "--metric" if metric else origins.place(("sweep", "metric"))
    design = Design(base, fixed, repeats, metric or sweep.metric, metric_place, search)
    problems = Problems()
    for values in _range_ends(search) if search else ():
        with problems.gathering():
            design.variants.append(design.drawn(values))
    for case, *chosen in () if search else itertools.product(cases or [{}], *axes.values()):
        with problems.gathering():
            design.variants.append(design.variant(case | dict(zip(axes, chosen, strict=True))))
    problems.raise_any()
    return design


def _axes(
    sweep: Sweep, draft: Draft, fixed: Mapping[str, Any], grid: Mapping[str, list[Any]]
) -> dict[str, list[tuple[Any, Origin]]]:
    if grid and sweep.search:
        raise refusal(
            "--grid", "The config has a `search`. Add --set sweep.search=null to drop it."
        )
    if both := [key for key in grid if key in fixed]:
        raise refusal(f"--grid  {both[0]}", "--set gives this key too. Keep one of them.")
    written = {
        key: [(v, draft.origins.of(("sweep", "grid", key, i))) for i, v in enumerate(values)]
        for key, values in sweep.grid.items()
        if key not in fixed
    }
    given = Origin("--grid", Path())
    return written | {key: [(value, given) for value in values] for key, values in grid.items()}


def _unfixed(search: Search | None, fixed: Mapping[str, Any]) -> Search | None:
    if search is None:
        return None
    ranges = {key: space for key, space in search.ranges.items() if key not in fixed}
    return search.model_copy(update={"ranges": ranges})


def _check_keys(
    axes: Mapping[str, list[tuple[Any, Origin]]],
    cases: list[Point],
    search: Search | None,
    draft: Draft,
) -> None:
    ranges: Key = ("sweep", "search", "ranges")
    named = [(key, values[0][1]) for key, values in axes.items()]
    named += [(key, draft.origins.of((*ranges, key))) for key in (search.ranges if search else ())]
    in_cases = [(key, origin) for case in cases for key, (_, origin) in case.items()]
    problems = Problems()
    for key, origin in named + in_cases:
        if reason := _NOT_SWEPT.get(key.partition(".")[0]):
            problems.add(f"{origin.label}  {key}", reason)
    for key, origin in in_cases:
        if key in axes:
            problems.add(f"{origin.label}  {key}", "`grid` varies this key too. Keep one of them.")
    problems.raise_any()


def _range_ends(search: Search) -> list[dict[str, Any]]:
    """Combinations in which each choice, and each end of a range, occurs at least once."""
    ends: dict[str, list[Any]] = {}
    for key, space in search.ranges.items():
        if isinstance(space, Range):
            # A fraction between the ends shows a range of them given for a whole number.
            between = (
                []
                if space.is_whole or space.step
                else [space.low + (space.high - space.low) / math.pi]
            )
            ends[key] = [space.low, space.high, *between]
        else:
            ends[key] = space
    return [
        {key: values[min(index, len(values) - 1)] for key, values in ends.items()}
        for index in range(max(map(len, ends.values()), default=1))
    ]
