"""Runs the user's own Python files. Only a config or a run that was allowed to brings any."""

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from nnrun.errors import suggest

_modules: dict[str, ModuleType] = {}
_files: dict[str, bytes] = {}


class Misused(Exception):
    """The code is not what its place in the config asks for. Says what to do about it."""


def use(files: Mapping[str, bytes]) -> None:
    """These replace the last job's. Each is run afresh, when something is first taken from it."""
    _modules.clear()
    _files.clear()
    _files.update(files)


def _module(file: str) -> ModuleType:
    if file not in _modules:
        # Under a name of its own, so that a layers.py or keras.py hides no real module.
        module = ModuleType(f"own_{file.removesuffix('.py')}")
        sys.modules[module.__name__] = module
        try:
            exec(compile(_files[file], file, "exec", dont_inherit=True), vars(module))
        except SystemExit as error:
            raise Misused(f'{file} exits. Put that under `if __name__ == "__main__":`.') from error
        _modules[file] = module
    return _modules[file]


def named(reference: str) -> Callable[..., Any]:
    file, _, name = reference.rpartition(":")
    if not callable(found := getattr(_module(file), name, None)):
        advice = suggest(name, _defined_in(_module(file)))
        raise Misused(f'{file} has no class or function "{name}". {advice}')
    return found


def check_switches(function: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
    """Any text is true to Python, so `gated: no` must not reach the code as it is."""
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.default, bool) and isinstance(arguments.get(name), str):
            raise Misused(f'Give `{name}` as true or false, not "{arguments[name]}".')


def _defined_in(module: ModuleType) -> list[str]:
    return [
        n for n, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__
    ]


def fault_in(error: BaseException | None) -> tuple[str, BaseException] | None:
    """The file and line at which the user's code raised, and what, before Keras wrapped it."""
    found: tuple[str, BaseException] | None = None
    while error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _files]
        if isinstance(error, SyntaxError) and error.filename in _files:
            found = f"{error.filename}, line {error.lineno}", error
        elif frames:
            found = f"{frames[-1].filename}, line {frames[-1].lineno}", error
        error = error.__cause__ or error.__context__
    return found
