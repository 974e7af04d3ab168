"""How TensorFlow runs the loop. Chosen from the network's structure, so that runs repeat."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import tensorflow as tf

from nnrun.engine.internals import call_unchecked
from nnrun.engine.jobs import NetworkFacts

# The graph optimizer fuses convolutions, but for these layers it only costs time.
_PLAIN_LAYERS = {
    *("Activation", "BatchNormalization", "Bidirectional", "Concatenate", "Dense", "Dropout"),
    *("EinsumDense", "ELU", "Embedding", "Flatten", "GaussianNoise", "GRU", "Identity", "LSTM"),
    *("LayerNormalization", "LeakyReLU", "PReLU", "ReLU", "Reshape", "SimpleRNN", "Softmax"),
    *("Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract"),
}
# Up to this many multiplications in a step's largest operation, dispatch outweighs arithmetic.
SMALL_OPERATION = 20_000_000
_LOOPS = ("While", "StatelessWhile")


def is_on_cpu() -> bool:
    return not tf.config.list_physical_devices("GPU")


def is_plain(facts: NetworkFacts) -> bool:
    return is_on_cpu() and all(
        layer.type in _PLAIN_LAYERS or layer.is_own_and_flat for layer in facts.layers
    )


@contextmanager
def graph_optimizer_for(facts: NetworkFacts) -> Iterator[None]:
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": is_plain(facts)})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def gains_inline(facts: NetworkFacts) -> bool:
    """The inline executor has the least overhead, but lacks oneDNN's large and batched products."""
    is_batched = any(layer.type == "EinsumDense" for layer in facts.layers)
    is_small = facts.largest_operation <= SMALL_OPERATION and not is_batched
    return is_small and facts.threads == 1 and is_plain(facts)


def traced(
    function: Callable[..., Any], arguments: Sequence[tf.TensorSpec], prefers_inline: bool
) -> Callable[[Sequence[tf.Tensor]], Any]:
    """On the inline executor if it can be."""
    with _executor(prefers_inline):
        graph = tf.function(function, autograph=False).get_concrete_function(*arguments)
    if prefers_inline and not _can_run_inline(graph):
        return traced(function, arguments, prefers_inline=False)

    def call(tensors: Sequence[tf.Tensor]) -> Any:
        with _executor(prefers_inline):
            return call_unchecked(graph, tensors)

    return call


def _can_run_inline(function: Any) -> bool:
    """A branch or a call would wait there for ever, for the one thread that is running it."""
    definition = function.graph.as_graph_def()
    bodies = [definition.node, *(each.node_def for each in definition.library.function)]
    return not any(
        value.WhichOneof("value") == "func" or value.list.func
        for body in bodies
        for node in body
        if node.op not in _LOOPS
        for value in node.attr.values()
    )


def _executor(is_inline: bool) -> AbstractContextManager[None]:
    """A function must be traced under the executor that runs it."""
    name = "SINGLE_THREADED_EXECUTOR"
    return tf.experimental.function_executor_type(name) if is_inline else nullcontext()
