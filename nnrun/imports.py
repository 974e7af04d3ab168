"""Keeps libraries from importing optional friends that nnrun has no use for."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refuser:
    def __init__(self, modules: tuple[str, ...]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._modules:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Make modules look uninstalled. Only for processes that nnrun owns."""
    sys.meta_path.insert(0, refuser := _Refuser(modules))
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Imports make many objects and no garbage, so collecting during them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
