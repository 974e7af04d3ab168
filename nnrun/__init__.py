"""Train a Keras model from a YAML config, and learn whether it is any good.

    run = nnrun.train("configs/penguins.yaml", {"seed": 1})
    nnrun.load(run).predict("new_penguins.csv")

Importing this loads nothing else, and TensorFlow only ever runs in a child process.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nnrun.api import Run, load, train
    from nnrun.errors import InputError, RunError

__all__ = ["InputError", "Run", "RunError", "load", "train"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nnrun' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("nnrun.errors" if "Error" in name else "nnrun.api"), name)


def __dir__() -> list[str]:
    return __all__
