"""Finds all that a file needs, so that one message and one correction are enough."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from nnrun.errors import InputError, Problems
from nnrun.tables.raw import ReadOptions

_MOST_ATTEMPTS = 5


@contextmanager
def diagnosing(examine: Callable[[ReadOptions], object], options: ReadOptions) -> Iterator[None]:
    """Work stops at its first problem with a file. `examine` then goes over the whole of it."""
    try:
        yield
    except InputError as error:
        if any(problem.remedy for problem in error.problems):
            _every_problem(examine, options).raise_any()
        raise


def _every_problem(examine: Callable[[ReadOptions], object], options: ReadOptions) -> Problems:
    """Takes each remedy that lets the reading go on, to see what lies behind it."""
    problems = Problems()
    for _ in range(_MOST_ATTEMPTS):
        known, before = len(problems), options
        with problems.gathering():
            examine(options)
        for remedy in (each.remedy for each in problems[known:] if each.remedy):
            if remedy.setting == "skip_rows":
                rows = {*options.skip_rows, *map(int, remedy.values)}
                options = replace(options, skip_rows=tuple(rows))
            elif remedy.setting == "encoding" and not options.encoding:
                options = replace(options, encoding=str(remedy.values[0]))
        if options == before:
            break
    return problems
