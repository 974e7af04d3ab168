"""Layers that tf2onnx cannot convert alone, or not without its passes."""

import keras
import numpy as np
import pytest
from keras import layers

from nnrun.engine.convert import forward_function, to_onnx
from nnrun.inference.onnx_copy import onnx_forward
from nnrun.inputs import Inputs

CASES = {
    "gelu": ((4,), lambda: layers.Dense(3, "gelu")),
    "celu": ((4,), lambda: layers.Dense(3, "celu")),
    "normalization": ((4,), lambda: layers.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1])),
    "groups in 1d": ((6, 4), lambda: layers.Conv1D(4, 3, groups=2, padding="same", strides=2)),
    "groups in 2d": ((6, 6, 4), lambda: layers.Conv2D(4, 3, groups=2)),
    "groups in 3d": ((4, 4, 4, 4), lambda: layers.Conv3D(4, 3, groups=2)),
    "gru": ((6, 3), lambda: layers.GRU(4)),
    "masked lstm": ((6, 3), lambda: keras.Sequential([layers.Masking(), layers.LSTM(4)])),
}


@pytest.mark.parametrize("case", CASES)
def test_the_copy_answers_as_keras_does(case):
    shape, layer = CASES[case]
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), layer()])
    rows = np.random.default_rng(0).normal(size=(5, *shape)).astype(np.float32)
    answers = onnx_forward(to_onnx(model, forward_function(model)))(Inputs(x=rows))
    np.testing.assert_allclose(answers, model(rows), atol=1e-5)
