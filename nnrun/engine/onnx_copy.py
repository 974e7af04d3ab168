"""A traced network as ONNX, with what tf2onnx lacks."""

from typing import Any
from unittest.mock import patch

import numpy as np
import tf2onnx
from onnx import helper, numpy_helper

_OPSET = 18
# Operations that ONNX does not have, as `function(x) - 1` or `1 - function(x)`.
_OFF_BY_ONE = {"Expm1": ("Exp", False), "Erfc": ("Erf", True)}


def convert(function: Any) -> bytes:
    traced = function.get_concrete_function()
    handlers: dict[str, Any] = {name: (_spell_out, []) for name in _OFF_BY_ONE}
    # Each of tf2onnx's passes would copy all the weights, and ONNX Runtime makes its own.
    with patch("tf2onnx.optimizer.optimize_graph", lambda graph, *_, **__: graph):
        proto, _ = tf2onnx.convert.from_function(
            function, function.input_signature, _OPSET, custom_op_handlers=handlers
        )
    _embed_constants(proto.graph, traced)
    _group_3d_convolutions(proto.graph, traced)
    return proto.SerializeToString()


def _spell_out(graph: Any, node: Any, name: str, _: object) -> None:
    node.type, one_first = _OFF_BY_ONE[node.type]
    (output,), kind = node.output, graph.get_dtype(node.output[0])
    one = np.ones((), tf2onnx.utils.map_onnx_to_numpy_type(kind))
    terms = [output, graph.make_const(f"{name}/one", one).output[0]]
    graph.insert_new_node_on_output(
        "Sub", output, f"{name}/less", inputs=terms[::-1] if one_first else terms
    )


def _embed_constants(graph: Any, traced: Any) -> None:
    """tf2onnx takes a tensor that a layer holds, such as Normalization's mean, for an input."""
    held = {inside.name: outside for outside, inside in traced.graph.captures}
    for each in [each for each in graph.input if each.name in held]:
        graph.initializer.append(numpy_helper.from_array(np.asarray(held[each.name]), each.name))
        graph.input.remove(each)


def _group_3d_convolutions(graph: Any, traced: Any) -> None:
    """tf2onnx counts the groups of the others only."""
    groups = {
        op.name: op.inputs[0].shape[-1] // op.inputs[1].shape[-2]
        for op in traced.graph.get_operations()
        if op.type == "Conv3D" and op.get_attr("data_format") == b"NDHWC"
    }
    for node in graph.node:
        if node.op_type == "Conv" and groups.get(node.name, 1) > 1:
            others = [each for each in node.attribute if each.name != "group"]
            node.ClearField("attribute")
            node.attribute.extend([*others, helper.make_attribute("group", groups[node.name])])
