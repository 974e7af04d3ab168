"""DINOv2 and ResNet as ONNX: rows of RGB pixels from 0 to 255 to a vector for each."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from nnrun.pretrained.attention import attention
from nnrun.pretrained.graph import Flow, Graph

# Both were trained on ImageNet's standard scores.
_MEAN, _SPREAD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_NORM_EPSILON = 1e-5


def dinov2(graph: Graph, config: dict[str, Any], side: int) -> bytes:
    """The class token, and beside it the mean of the patches."""
    weights, patch, epsilon = graph.weights, config["patch_size"], config["layer_norm_eps"]
    kernel, bias = (
        weights[f"embeddings.patch_embeddings.projection.{p}"] for p in ("weight", "bias")
    )
    flow = graph("Conv", _standardised(graph), kernel, bias, strides=[patch] * 2)
    flow = graph("Transpose", graph("Reshape", flow, [0, 0, -1]), perm=[0, 2, 1])
    positions = weights["embeddings.position_embeddings"][0]
    first = positions[:1] + weights["embeddings.cls_token"][0]
    offsets = np.vstack([first, _resampled(positions[1:], side // patch)])
    flow = graph("Add", graph("Pad", flow, [0, 1, 0, 0, 0, 0]), offsets)
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        parts = [f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")]
        normed = graph.layer_norm(flow, f"{layer}.norm1", epsilon)
        names = [*parts, f"{layer}.attention.output.dense"]
        change = attention(graph, normed, names, config["num_attention_heads"])
        flow = graph("Add", flow, graph("Mul", change, weights[f"{layer}.layer_scale1.lambda1"]))
        hidden = graph.dense(graph.layer_norm(flow, f"{layer}.norm2", epsilon), f"{layer}.mlp.fc1")
        change = graph.dense(graph("Gelu", hidden), f"{layer}.mlp.fc2")
        flow = graph("Add", flow, graph("Mul", change, weights[f"{layer}.layer_scale2.lambda1"]))
    flow = graph.layer_norm(flow, "layernorm", epsilon)
    patches = graph("ReduceMean", graph("Slice", flow, [1], [len(offsets)], [1]), [1], keepdims=0)
    return _finished(
        graph, side, graph("Concat", graph("Gather", flow, 0, axis=1), patches, axis=1)
    )


def resnet(graph: Graph, config: dict[str, Any], side: int) -> bytes:
    """The mean of its last map. The weights may have timm's names or those of Transformers."""
    weights = {_timm_name(name): values for name, values in graph.weights.items()}

    def convolution(flow: Flow, name: str, norm: str, stride: int = 1) -> Flow:
        kernel = weights[f"{name}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        shape = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return graph("Conv", flow, kernel * scale[:, None, None, None], bias, **shape)

    flow = graph("Relu", convolution(_standardised(graph), "conv1", "bn1", 2))
    flow = graph("MaxPool", flow, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block, stride in _blocks(weights):
        depth, inner = 3 if f"{block}.conv3.weight" in weights else 2, flow
        for at in range(1, depth + 1):
            step = stride if at == depth - 1 else 1
            inner = convolution(inner, f"{block}.conv{at}", f"{block}.bn{at}", step)
            inner = graph("Relu", inner) if at < depth else inner
        if f"{block}.downsample.0.weight" in weights:
            flow = convolution(flow, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        flow = graph("Relu", graph("Add", flow, inner))
    return _finished(graph, side, graph("ReduceMean", flow, [2, 3], keepdims=0))


def _blocks(weights: dict[str, np.ndarray]) -> Iterator[tuple[str, int]]:
    for stage in range(1, 5):
        for index in itertools.count():
            if f"layer{stage}.{index}.conv1.weight" not in weights:
                break
            yield f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1


def _timm_name(name: str) -> str:
    pattern = (
        r"(?:embedder\.embedder|encoder\.stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut))"
    )
    if not (found := re.fullmatch(rf"{pattern}\.(convolution|normalization)\.(\w+)", name)):
        return name
    stage, block, layer, kind, part = found.groups()
    is_norm, home = kind == "normalization", f"layer{int(stage) + 1}.{block}." if stage else ""
    if stage and not layer:
        return f"{home}downsample.{int(is_norm)}.{part}"
    return f"{home}{'bn' if is_norm else 'conv'}{int(layer or 0) + 1}.{part}"


def _standardised(graph: Graph) -> Flow:
    scores = graph("Div", graph("Sub", "pixels", _MEAN), _SPREAD)
    return graph("Transpose", scores, perm=[0, 3, 1, 2])


def _finished(graph: Graph, side: int, output: Flow) -> bytes:
    return graph.finished("pixels", np.float32, ["rows", side, side, 3], output)


def _resampled(positions: np.ndarray, count: int) -> np.ndarray:
    """For a grid of `count` patches a side."""
    planes = positions.T.astype(np.float32).reshape(-1, *[math.isqrt(len(positions))] * 2)
    resized = [Image.fromarray(p).resize((count, count), Image.Resampling.BICUBIC) for p in planes]
    return np.array(resized).reshape(len(planes), -1).T
