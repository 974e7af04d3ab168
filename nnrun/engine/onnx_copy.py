"""A traced network as ONNX, with what tf2onnx lacks."""

import os
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numpy as np
import tf2onnx
from onnx import helper, numpy_helper
from tf2onnx.graph import Node

_OPSET = 18
_BATCHED_PRODUCT = "abc,acd->abd"  # as Keras renames any such equation
# Operations that ONNX does not have, as `function(x) - 1` or `1 - function(x)`.
_OFF_BY_ONE = {"Expm1": ("Exp", False), "Erfc": ("Erf", True)}


def convert(function: Any) -> bytes:
    traced = function.get_concrete_function()
    # Left to itself, tf2onnx copies all the weights before each of its passes, in case one fails.
    try:
        with patch.dict(os.environ, TF2ONNX_CATCH_ERRORS="FALSE"), _weights_left_alone():
            proto = _proto(function)
    except Exception:
        proto = _proto(function)
    _embed_constants(proto.graph, traced)
    _group_3d_convolutions(proto.graph, traced)
    _drop_copies_kept_for_their_shape(proto.graph)
    return proto.SerializeToString()


def _weights_left_alone() -> AbstractContextManager[object]:
    """Each pass would write them into their nodes anew, and protobuf frees none of that."""
    update = Node.update_proto
    return patch.object(Node, "update_proto", lambda n, *args: n.is_const() or update(n, *args))


def _proto(function: Any) -> Any:
    handlers: dict[str, Any] = {name: (_spell_out, []) for name in _OFF_BY_ONE}
    proto, _ = tf2onnx.convert.from_function(
        function,
        function.input_signature,
        _OPSET,
        custom_op_handlers=handlers,
        custom_rewriter=[_as_products],
    )
    return proto


def _as_products(_: Any, nodes: list[Any]) -> list[Any]:
    """tf2onnx would spell such an einsum out in dozens of nodes, and then work to remove them."""
    for node in nodes:
        if node.type == "Einsum" and node.get_attr_str("equation") == _BATCHED_PRODUCT:
            node.type = "MatMul"
            del node.attr["equation"]
    return nodes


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


def _drop_copies_kept_for_their_shape(graph: Any) -> None:
    """tf2onnx holds each kernel of an einsum twice, which doubles the file."""
    constants = {each.name: each for each in graph.initializer}
    measured = set()
    for node in graph.node:
        if node.op_type == "Shape" and node.input[0] in constants and not node.attribute:
            measured.add(name := node.input.pop())
            shape = numpy_helper.from_array(np.array(constants[name].dims, np.int64))
            node.op_type = "Constant"
            node.attribute.append(helper.make_attribute("value", shape))
    has_inner_graphs = any(each.HasField("g") for node in graph.node for each in node.attribute)
    if not has_inner_graphs:  # which may use them too
        for name in measured - {name for node in graph.node for name in node.input}:
            graph.initializer.remove(constants[name])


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
