"""What a network needs, in memory and threads, from its structure alone."""

import math

from nnrun.engine.jobs import LayerFacts, NetworkFacts, TrainJob
from nnrun.limits import require_memory
from nnrun.scoring.metrics import SCORERS

# With a smaller share of a step's largest operation, a thread costs more to wake than it saves.
_MULTIPLICATIONS_FOR_A_THREAD = 25_000_000
# Each half has its own gradient of every weight, and the two must be added.
_MULTIPLICATIONS_FOR_HALVES, _USES_OF_A_WEIGHT_FOR_HALVES = 10_000_000, 128
# Weights, gradients, two optimizer slots, their average, the best ones and a checkpoint's copy.
_COPIES_OF_WEIGHTS = 8
# Outputs before and after the activation, and their gradients.
_COPIES_OF_ACTIVATIONS = 4
_OUTPUTS_IN_MEMORY = 4  # of a row: more lie in a mapped file
_APPLIED_AT_EACH_POSITION = ("Conv", "Dense", "TimeDistributed", "Attention")


def size_up(job: TrainJob, layers: list[LayerFacts]) -> NetworkFacts:
    """Refuses a network or a batch that cannot fit in memory."""
    train = job.parts["train"]
    parameters = sum(layer.parameters for layer in layers)
    values = train.inputs.width + sum(math.prod(layer.shape) for layer in layers)
    batch = min(job.fit.batch_size, len(train))

    needed = require_room_for_weights(layers)
    require_memory(
        needed := needed + 4 * _COPIES_OF_ACTIVATIONS * values * batch,
        "fit.batch_size",
        f"A batch of {batch:,} rows, each of {values:,} numbers in this model,",
        "Use a smaller batch or smaller layers.",
    )
    units = layers[-1].shape[-1]
    are_in_pieces = job.objective.classes and all(m["type"] in SCORERS for m in job.fit.metrics)
    rows = job.fit.steps_per_epoch * batch if job.fit.steps_per_epoch else len(train)
    require_memory(
        needed + 16 * rows * (min(units, _OUTPUTS_IN_MEMORY) if are_in_pieces else units),
        "fit.steps_per_epoch",
        f"Scoring an epoch of {rows:,} rows",
        "Take fewer steps in an epoch.",
    )
    largest = batch * max(map(_multiplications, layers))
    threads = job.fit.threads or choose_threads(layers, batch, job.cores)
    is_halved = halves(layers, batch, threads)
    return NetworkFacts(layers, parameters, values, largest, threads, is_halved)


def require_room_for_weights(layers: list[LayerFacts]) -> int:
    """Returns their bytes."""
    needed = 0
    for layer in layers:  # so that the first layer that is too large is named
        require_memory(
            needed := needed + 4 * _COPIES_OF_WEIGHTS * layer.parameters,
            layer.key or "model",
            f"Training this layer's {layer.parameters:,} parameters",
            "Make it smaller." if layer.key else "Use fewer columns, or a smaller network.",
        )
    return needed


def choose_threads(layers: list[LayerFacts], batch: int, cores: int) -> int:
    largest = batch * max(map(_multiplications, layers))
    least = 2 if halves(layers, batch, threads=2) else 1
    return min(cores, max(least, largest // _MULTIPLICATIONS_FOR_A_THREAD))


def halves(layers: list[LayerFacts], batch: int, threads: int) -> bool:
    """Two threads with half a batch each meet twice in a step, and not after every operation."""
    if threads != 2 or batch < 2 or not all(layer.is_by_row for layer in layers):
        return False
    work = batch * sum(_multiplications(layer) * layer.steps for layer in layers)
    weights = sum(layer.parameters for layer in layers)
    return work >= max(_MULTIPLICATIONS_FOR_HALVES, _USES_OF_A_WEIGHT_FOR_HALVES * weights)


def _multiplications(layer: LayerFacts) -> int:
    is_repeated = layer.type != "EinsumDense" and any(
        word in layer.type for word in _APPLIED_AT_EACH_POSITION
    )
    return layer.parameters * (math.prod(layer.shape[:-1]) if is_repeated else 1)
