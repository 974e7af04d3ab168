"""Keras's and TensorFlow's exceptions as short messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from nnrun.engine.own_code import Misused, fault_in
from nnrun.errors import InputError, RunError, refusal


def gist(error: BaseException) -> str:
    """The sentence of an error that matters, without colours, node dumps and argument lists."""
    text = re.sub(r"\x1b\[\d+m", "", str(getattr(error, "message", error)))
    text = re.split(r"Arguments received by|Call arguments received|\[\[\{\{node", text)[0]
    text = re.sub(r"Exception encountered when calling .*", "", text)
    if isinstance(error, tf.errors.OpError):
        text = text.strip().rpartition("\n\n")[2]
    text = " ".join(text.split()).rstrip(".") or type(error).__name__
    return f"{text[:400]}."


@contextmanager
def blaming(key: str, remedy: str) -> Iterator[None]:
    """Take what Keras objects to as the fault of a config key."""
    try:
        yield
    except InputError, MemoryError, tf.errors.ResourceExhaustedError:
        raise
    except Misused as error:
        raise refusal(key, str(error)) from error
    except Exception as error:
        said = _in_own_code(error) or f"Keras says: {gist(error)}"
        if isinstance(error, ModuleNotFoundError):
            remedy = "Install it. A file of your own cannot be imported, as the run would lack it."
        raise refusal(key, f"{said}\n{remedy}") from error


def _in_own_code(error: Exception) -> str | None:
    found = fault_in(error)
    return found and f"{found[0]}: {type(found[1]).__name__}: {gist(found[1])}"


def explain_failure(error: Exception) -> RunError:
    if isinstance(error, MemoryError | tf.errors.ResourceExhaustedError):
        return RunError("Memory ran out. Try a smaller `fit.batch_size` or a smaller model.")
    said = _in_own_code(error) or f"TensorFlow stopped: {gist(error)}"
    return RunError(f"{said} Add --debug to see where.")
