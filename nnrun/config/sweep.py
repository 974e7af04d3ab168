"""The `sweep` section, which says which variants of a config to train."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    model_validator,
)

from nnrun import limits
from nnrun.config.draft import Draft
from nnrun.config.explain import explain
from nnrun.config.fields import Section, Seed
from nnrun.config.yaml_text import parse_yaml, typed
from nnrun.errors import InputError, Problem, Problems

TrialCount = Annotated[int, Field(ge=1, le=limits.TRIALS)]
# Typed first, so that `1` stays whole and `1.0` does not.
Number = Annotated[int | float, BeforeValidator(typed)]


def _listed(values: Any) -> Any:
    if not isinstance(values, list) or not values:
        raise ValueError("Give a list of the values to try, such as [0.001, 0.01].")
    return values


def _dotted_keys(settings: Any) -> Any:
    """`fit: {epochs: 3}` as `fit.epochs: 3`. A mapping with `type` or `low` is one value."""

    def leaves(prefix: str, node: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in node.items():
            if isinstance(value, dict) and value and not value.keys() & {"type", "low", "high"}:
                yield from leaves(f"{prefix}{name}.", value)
            else:
                yield f"{prefix}{name}", value

    return dict(leaves("", settings)) if isinstance(settings, dict) else settings


def _form(value: Any) -> str:
    return "list" if isinstance(value, list) else "other"


Values = Annotated[list[Any], BeforeValidator(_listed)]


class Range(Section):
    """Numbers between two ends. They are whole if both ends are: write `1.0` for fractions."""

    low: Number
    """The least value."""
    high: Number
    """The greatest value."""
    log: bool = False
    """Draw each order of magnitude equally often, as suits a learning rate."""
    step: Number | None = None
    """Draw `low` plus multiples of this."""

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be less than `high`. Swap them.")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("With `log`, give a `low` above 0 and no `step`.")
        if self.step is not None:
            steps = (self.high - self.low) / self.step if self.step > 0 else 0.5
            if not math.isclose(steps, round(steps)):
                raise ValueError("Give a `step` above 0 that leads from `low` exactly to `high`.")
        return self

    @property
    def is_whole(self) -> bool:
        return not any(isinstance(each, float) for each in (self.low, self.high, self.step))


Space = Annotated[
    Annotated[Values, Tag("list")] | Annotated[Range, Tag("other")], Discriminator(_form)
]


class Search(Section):
    """Lets Optuna choose the settings to try."""

    ranges: Annotated[dict[str, Space], Field(min_length=1), BeforeValidator(_dotted_keys)]
    """For each dotted key, `{low: 1e-4, high: 0.1, log: true}` or a list of choices."""
    trials: TrialCount = 20
    """How many combinations to draw. Each is trained with every seed."""
    method: Literal["tpe", "random"] = "tpe"
    """`tpe` draws ten at random, and then favours what has scored well."""
    prune: bool = False
    """Stop a trial whose best validation score is behind the median of the finished ones."""
    parallel: TrialCount = 4
    """How many combinations may be under way. It, and not `--jobs`, shapes what is drawn."""


class Sweep(Section):
    """The variants that `nnrun sweep` trains. `nnrun train` trains the config without them."""

    grid: Annotated[dict[str, Values], BeforeValidator(_dotted_keys)] = Field(default={})
    """Dotted keys with their values: `{fit.learning_rate: [0.01, 0.1]}`. All combinations run."""
    cases: list[Annotated[dict[str, Any], BeforeValidator(_dotted_keys)]] = Field(default=[])
    """Settings that go together: `[{fit.optimizer: sgd, fit.epochs: 30}]`. Each gets the grid."""
    search: Search | None = None
    """Ranges to search, in place of `grid` and `cases`."""
    seeds: Annotated[
        Annotated[list[Seed], Field(min_length=1), Tag("list")]
        | Annotated[TrialCount, Tag("other")],
        Discriminator(_form),
    ] = 1
    """How many seeds, counting up from `seed`, or a list of them. They share one split."""
    metric: str | None = None
    """The validation score to rank on. Default: `accuracy`, `micro_f1` or `rmse`."""

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if self.search and (self.grid or self.cases):
            raise ValueError("Give `search` alone. A list of values can go under its `ranges`.")
        return self


class _Document(Section):
    """Gives errors their full keys."""

    sweep: Sweep


def load_sweep(draft: Draft) -> Sweep:
    """The draft's `sweep` section, which is empty where it has none."""
    data = {"sweep": draft.data.get("sweep") or {}}
    try:
        return _Document.model_validate(data).sweep
    except ValidationError as error:
        found = explain(error, _Document, data)
        problems = (Problem(draft.origins.place(key), message) for key, message in found)
        raise InputError(*problems) from error


def parse_grid(axes: Iterable[str]) -> dict[str, list[Any]]:
    """`KEY=A,B,C` words. As in a YAML list, a comma in brackets or quotes parts nothing."""
    grid: dict[str, list[Any]] = {}
    problems = Problems()
    for axis in axes:
        name, _, text = (part.strip() for part in axis.partition("="))
        if not (name and text.strip(", ")):
            problems.add(f"--grid {axis}", "Write KEY=A,B,C, such as fit.learning_rate=0.01,0.1.")
        elif name in grid:
            problems.add(f"--grid {name}", "This key is given twice. Put all its values in one.")
        else:
            with problems.gathering():
                grid[name] = parse_yaml(f"[{text}]", f"--grid {name}")[0]
    problems.raise_any()
    return grid
