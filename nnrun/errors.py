"""The two ways in which nnrun fails: bad input, and a run that could not finish."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong: where it is, then its cause and remedy as sentences."""

    place: str
    message: str
    column: str | None = None

    def __str__(self) -> str:
        return "\n  ".join([self.place, *self.message.splitlines()])


class InputError(Exception):
    """Something that the user gave cannot be used. Holds every problem that was found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RunError(Exception):
    """The input was sound, but the work could not be finished."""


def refusal(place: object, message: str) -> InputError:
    """An error with a single problem."""
    return InputError(Problem(str(place), message))


class Problems(list[Problem]):
    """Gathers the problems of independent steps, so that they are reported together."""

    def add(self, place: object, message: str) -> None:
        self.append(Problem(str(place), message))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists some where none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    names = list(by_folded.values())
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"Choose from: {', '.join(names[:12])}{more}." if names else ""
