"""The two ways in which nnrun fails: bad input, and a run that could not finish."""

import difflib
import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce

from nnrun.wording import listed

_PLACES_SHOWN = 6


@dataclass(frozen=True)
class Remedy:
    """Advice that several problems may share, and the `dataset` setting that would settle them."""

    text: str
    setting: str | None = None
    values: tuple[str | int, ...] = ()
    """The items of a list, or else values to choose from."""
    is_list: bool = False

    def joined(self, other: Remedy) -> Remedy:
        return replace(self, values=tuple(dict.fromkeys([*self.values, *other.values])))

    def __str__(self) -> str:
        choices = [json.dumps(self.values, ensure_ascii=False)] if self.is_list else self.values
        words = [f"--set {shlex.quote(f'dataset.{self.setting}={each}')}" for each in choices]
        return f"{self.text}\n  " + "\nor\n  ".join(words) if self.values else self.text


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong: where it is, then its cause and remedy as sentences."""

    place: str
    message: str
    column: str | None = None
    remedy: Remedy | None = None
    """Where it is not part of `message`."""


class InputError(Exception):
    """Something that the user gave cannot be used. Holds every problem that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        """Problems that share a remedy stand together, and it follows them once."""
        groups: dict[object, list[Problem]] = {}
        for problem in self.problems:
            groups.setdefault(problem.remedy.text if problem.remedy else problem, []).append(
                problem
            )
        return "\n".join(line for group in groups.values() for line in _lines(group))


def _lines(group: list[Problem]) -> Iterator[str]:
    for problem in group[:_PLACES_SHOWN]:
        yield problem.place
        yield from (f"  {line}" for line in problem.message.splitlines())
    if others := group[_PLACES_SHOWN:]:
        columns = list(dict.fromkeys(f'"{each.column}"' for each in others if each.column))
        yield f"And {len(others):,} more" + (f", in {listed(columns)}." if columns else ".")
    if remedies := [problem.remedy for problem in group if problem.remedy]:
        yield from (f"  {line}" for line in str(reduce(Remedy.joined, remedies)).split("\n"))


class RunError(Exception):
    """The input was sound, but the work could not be finished."""


def refusal(place: object, message: str, remedy: Remedy | None = None) -> InputError:
    """An error with a single problem."""
    return InputError(Problem(str(place), message, remedy=remedy))


class Problems(list[Problem]):
    """Gathers the problems of independent steps, so that they are reported together."""

    def add(self, place: object, message: str, remedy: Remedy | None = None) -> None:
        self.append(Problem(str(place), message, remedy=remedy))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


def missing_extra(place: str, extra: str, packages: str) -> InputError:
    return refusal(
        place,
        f'This needs the `{extra}` extra. In nnrun\'s checkout, run: pip install ".[{extra}]"\n'
        f"Elsewhere: pip install {packages}",
    )


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    return next(map(by_folded.get, difflib.get_close_matches(word.casefold(), by_folded, 1)), None)


def suggest(word: str, choices: Iterable[str], shown: int = 12) -> str:
    """A sentence that offers the nearest choice, or lists some where none is near."""
    if near := nearest(word, names := [*dict.fromkeys(choices)]):
        return f'Did you mean "{near}"?'
    return f"Choose from: {listed(names, shown)}." if names else ""
