"""The attention that sentence encoders and vision transformers share."""

from collections.abc import Sequence

from nnrun.pretrained.graph import Flow, Graph


def attention(
    graph: Graph, flow: Flow, names: Sequence[str], heads: int, bias: Flow | None = None
) -> Flow:
    """`names` are those of the query, key, value and output layers."""
    query, key, value, output = names
    width = len(graph.weights[f"{query}.bias"])

    def by_head(name: str, order: list[int]) -> Flow:
        parted = graph("Reshape", graph.dense(flow, name), [0, 0, heads, width // heads])
        return graph("Transpose", parted, perm=order)

    scores = graph("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
    scores = graph("Mul", scores, (width // heads) ** -0.5)
    shares = graph("Softmax", graph("Add", scores, bias) if bias else scores)
    mixed = graph("MatMul", shares, by_head(value, [0, 2, 1, 3]))
    joined = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])
    return graph.dense(joined, output)
