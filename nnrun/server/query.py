"""The options in a request's query, which are named as on the command line."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from starlette.datastructures import QueryParams

from nnrun.errors import nearest, refusal, suggest
from nnrun.inference.options import Options

_DECIDING = {"threshold": float, "cost": str}
PREDICTING: Mapping[str, type] = _DECIDING | {"interval": float, "explain": int, "keep": list}
EVALUATING: Mapping[str, type] = _DECIDING | {"by": list}


def options_in(
    query: QueryParams, kinds: Mapping[str, type], defaults: Options
) -> tuple[Options, list[str]]:
    """And the columns of `by`."""
    given: dict[str, Any] = {}
    for name, text in query.items():
        if name not in kinds:
            if nearest(name, kinds):
                raise refusal("query", f'There is no option "{name}". {suggest(name, kinds)}')
            continue  # a proxy's own, such as a key
        try:
            given[name] = query.getlist(name) if kinds[name] is list else kinds[name](text)
        except ValueError as error:
            wanted = "a whole number, such as 3" if kinds[name] is int else "a number, such as 0.9"
            raise refusal(name, f'"{text}" is not {wanted}.') from error
    if given.keys() & _DECIDING.keys():
        given = dict.fromkeys(_DECIDING) | given
    by = given.pop("by", [])
    return replace(defaults, **given), by
