"""Writes an ONNX graph around a model's stored weights, so that none of its own code is run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Flow = str  # a tensor, by its name in the graph

_OPSET, _IR_VERSION = 20, 9


class Graph:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> Flow:
        """Inputs that are no flows become constants: float32, or int64 if they are whole."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{op}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def dense(self, flow: Flow, name: str) -> Flow:
        product = self("MatMul", flow, self.weights[f"{name}.weight"].T)
        return self("Add", product, self.weights[f"{name}.bias"])

    def layer_norm(self, flow: Flow, name: str, epsilon: float) -> Flow:
        scale, bias = (self.weights[f"{name}.{part}"] for part in ("weight", "bias"))
        return self("LayerNormalization", flow, scale, bias, epsilon=epsilon)

    def finished(self, name: str, kind: type, shape: Sequence[int | str], output: Flow) -> bytes:
        """With one input of that name, type and shape."""
        given = helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape
        )
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", [given], [result], self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION
        ).SerializeToString()

    def _constant(self, value: Any) -> Flow:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32, copy=False)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
