"""Sentence encoders of the BERT and MPNet families as ONNX: token ids to a vector for each."""

import math
from typing import Any

import numpy as np

from nnrun.pretrained.attention import attention
from nnrun.pretrained.graph import Flow, Graph

# A layer's query, key, value, output and first norm.
_BERT = ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
_MPNET = ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm")
_FURTHEST_TOLD_APART = 128


def build(graph: Graph, config: dict[str, Any], tokens: int) -> bytes:
    """It takes no mask, so a batch must hold texts of one length."""
    weights, is_mpnet = graph.weights, config["model_type"] == "mpnet"
    epsilon = config["layer_norm_eps"]
    first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    positions = weights["embeddings.position_embeddings.weight"][first:]
    if not is_mpnet:
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    length = graph("Shape", "input_ids", start=1)
    flow = graph("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
    flow = graph("Add", flow, graph("Slice", positions, [0], length))
    flow = graph.layer_norm(flow, "embeddings.LayerNorm", epsilon)
    bias = _distance_bias(graph, tokens, length) if is_mpnet else None
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        *parts, norm = (f"{layer}.attention.{part}" for part in (_MPNET if is_mpnet else _BERT))
        attended = attention(graph, flow, parts, config["num_attention_heads"], bias)
        flow = graph.layer_norm(graph("Add", flow, attended), norm, epsilon)
        hidden = graph("Gelu", graph.dense(flow, f"{layer}.intermediate.dense"))
        flow = graph("Add", flow, graph.dense(hidden, f"{layer}.output.dense"))
        flow = graph.layer_norm(flow, f"{layer}.output.LayerNorm", epsilon)
    return graph.finished("input_ids", np.int64, ["rows", "tokens"], flow)


def _distance_bias(graph: Graph, tokens: int, length: Flow) -> Flow:
    """Half of the buckets are for each direction: near tokens get one each, far ones share."""
    table = graph.weights["encoder.relative_attention_bias.weight"]
    half, exact = len(table) // 2, len(table) // 4
    ahead = np.arange(tokens) - np.arange(tokens)[:, None]
    stretch = np.log(np.maximum(abs(ahead), 1) / exact) / math.log(_FURTHEST_TOLD_APART / exact)
    far = np.minimum(exact + (stretch * (half - exact) + 1e-6).astype(int), half - 1)
    buckets = half * (ahead > 0) + np.where(abs(ahead) < exact, abs(ahead), far)
    square = graph("Slice", buckets, [0, 0], graph("Concat", length, length, axis=0))
    return graph("Gather", table.T, square, axis=1)
