"""The inference form of a model for other runtimes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_ONNX_OPSET = 18


def _signature(model: keras.Model, batch: int | None = None) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([batch, *model.input.shape[1:]], tf.float32, name="inputs")]


def forward_function(model: keras.Model, batch: int | None = None) -> Any:
    def forward(inputs: tf.Tensor) -> tf.Tensor:
        return tf.cast(model(inputs, training=False), tf.float32)

    return tf.function(forward, input_signature=_signature(model, batch), autograph=False)


def to_onnx(model: keras.Model) -> bytes:
    import tf2onnx

    proto, _ = tf2onnx.convert.from_function(
        forward_function(model), _signature(model), opset=_ONNX_OPSET
    )
    return proto.SerializeToString()


def _export_savedmodel(model: keras.Model, path: Path, inputs: np.ndarray) -> np.ndarray:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", forward_function(model))
    archive.write_out(str(path), verbose=False)
    loaded = tf.saved_model.load(str(path))  # named, because `serve` holds its weights weakly
    return loaded.serve(inputs).numpy()


def _export_tflite(model: keras.Model, path: Path, inputs: np.ndarray) -> np.ndarray:
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    # TFLite's built-in operations can hold a recurrent layer only at a fixed batch size.
    is_recurrent = any(isinstance(layer, keras.layers.RNN) for layer in model._flatten_layers())
    traced = forward_function(model, 1 if is_recurrent else None).get_concrete_function()
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())

    interpreter = tf.lite.Interpreter(model_path=str(path))
    interpreter.allocate_tensors()
    outputs = []
    for row in inputs:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.concatenate(outputs)


EXPORTERS = {"savedmodel": _export_savedmodel, "tflite": _export_tflite}
