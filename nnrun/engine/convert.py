"""The inference form of a model for other runtimes."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine.internals import frozen, nested_layers
from nnrun.engine.network import packed
from nnrun.inputs import Inputs


def _signature(model: keras.Model, batch: int | None = None) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec([batch, *each.shape[1:]], tf.float32, name=f"inputs_{at}" if at else "inputs")
        for at, each in enumerate(model.inputs)
    ]


def forward_function(model: keras.Model, batch: int | None = None) -> Any:
    def forward(*inputs: tf.Tensor) -> tf.Tensor:
        return tf.cast(model(packed(inputs), training=False), tf.float32)

    return tf.function(forward, input_signature=_signature(model, batch), autograph=False)


def to_onnx(model: keras.Model, forward: Any) -> bytes:
    """`forward` is the model's `forward_function`, which may be traced already."""
    from nnrun.engine.onnx_copy import convert

    operations = forward.get_concrete_function().graph.get_operations()
    if any(each.type.endswith("PartitionedCall") for each in operations):
        # Keras compiles grouped convolutions apart. Under this switch they are traced in place.
        tf.config.run_functions_eagerly(True)
        try:
            (forward := forward_function(model)).get_concrete_function()
        finally:
            tf.config.run_functions_eagerly(False)
    return convert(forward)


def _export_savedmodel(model: keras.Model, path: Path, inputs: Inputs) -> np.ndarray:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", forward_function(model))
    archive.write_out(str(path), verbose=False)
    loaded = tf.saved_model.load(str(path))  # named, because `serve` holds its weights weakly
    return loaded.serve(*inputs.values()).numpy()


def _export_tflite(model: keras.Model, path: Path, inputs: Inputs) -> np.ndarray:
    # TFLite's built-in operations can hold a recurrent layer only at a fixed batch size.
    is_recurrent = any(isinstance(layer, keras.layers.RNN) for layer in nested_layers(model))
    traced = forward_function(model, 1 if is_recurrent else None).get_concrete_function()
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen(traced)]).convert())

    interpreter = tf.lite.Interpreter(model_path=str(path))
    interpreter.allocate_tensors()
    outputs = []
    for row in zip(*inputs.values(), strict=True):
        for slot, values in zip(interpreter.get_input_details(), row, strict=True):
            interpreter.set_tensor(slot["index"], values[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.concatenate(outputs)


EXPORTERS = {"savedmodel": _export_savedmodel, "tflite": _export_tflite}
