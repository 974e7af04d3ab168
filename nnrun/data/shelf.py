"""Keeps what one trial of a sweep has made of its data, for the next that would make the same."""

import threading
from collections.abc import Callable
from typing import Any

# A network may ask for its rows in a second way, once it has been tried on the first.
_MOST_KEPT = 2


class Shelf:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._kept: list[tuple[object, Any]] = []

    def get[Made](self, key: object, make: Callable[[], Made]) -> Made:
        """Others wait meanwhile, as they most likely want the same."""
        with self._turn:
            for known, made in self._kept:
                if known == key:
                    return made
            del self._kept[: 1 - _MOST_KEPT]
            self._kept.append((key, made := make()))
            return made

    def clear(self) -> None:
        self._kept = []
