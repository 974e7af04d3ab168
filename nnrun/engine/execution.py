"""How TensorFlow runs the loop. Chosen from the network's structure, so that runs repeat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import tensorflow as tf

from nnrun.engine.jobs import NetworkFacts

_IMAGE_WORK = ("Conv", "Pool", "Random", "Pipeline", "Resizing", "TimeDistributed")
# Up to this many multiplications in a step's largest operation, dispatch outweighs arithmetic.
_SMALL_OPERATION = 20_000_000


@contextmanager
def execution(facts: NetworkFacts) -> Iterator[None]:
    """Tracing and running must both happen inside this."""
    types = [layer.type for layer in facts.layers]
    is_on_cpu = not tf.config.list_physical_devices("GPU")
    # The graph optimizer fuses convolutions. Elsewhere it costs time and makes slower graphs.
    is_plain = is_on_cpu and not any(word in name for name in types for word in _IMAGE_WORK)
    # The plain executor has the least overhead, but none of oneDNN's large or batched products.
    is_small = facts.largest_operation <= _SMALL_OPERATION and "EinsumDense" not in types
    runs_inline = is_plain and is_small and facts.threads == 1
    inline = tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": is_plain})
    try:
        with inline if runs_inline else nullcontext():
            yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
