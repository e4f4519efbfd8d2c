"""A vision transformer's block in ONNX, mostly in 8 bits. Its tensors go by DINOv2's names."""

from collections.abc import Iterator

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.features.network import FUSED, WEIGHT_LIMIT, Graph
from toonfit.features.weights import Tensors

HEAD_DEPTH = 64
EPSILON = 1e-6


def attend(graph: Graph, tensors: Tensors, tokens: str, rounded: bool, rounded_projections: bool) -> str:
    """Add a block's self-attention. `rounded` is for its mixing and output, in 8 bits."""
    query, query_bias = layer(tensors, "attention.attention.query")
    key, _ = layer(tensors, "attention.attention.key")  # the softmax cancels this bias
    value, value_bias = layer(tensors, "attention.attention.value")
    output, output_bias = layer(tensors, "attention.output.dense")
    gain, shift = layer(tensors, "norm1")
    # Equivalent weights whose keys and values are centred and of one size in all channels, so that they round well.
    key_size, value_size = (np.linalg.norm(weight * gain, axis=1) for weight in (key, value))
    key_size = np.sqrt(key_size / np.linalg.norm(query * gain, axis=1))
    query_size = np.sqrt(HEAD_DEPTH) / key_size
    output_bias = output_bias + output @ (value_bias + value @ shift)
    projections = [
        (query / query_size[:, None], query_bias / query_size),
        (key / key_size[:, None], -(key @ shift) / key_size),
        (value / value_size[:, None], -(value @ shift) / value_size),
    ]
    normal = normalize(graph, tokens, gain, shift)
    queries, keys, values = (graph.linear(normal, *layer, quantized=rounded_projections) for layer in projections)
    mix = _mix_rounded if rounded else _mix
    mixed = mix(graph, queries, keys, values, heads=len(gain) // HEAD_DEPTH)
    scale = tensors["layer_scale1.lambda1"]
    return graph.linear(mixed, output * value_size * scale[:, None], output_bias * scale, quantized=rounded)


def _mix(graph: Graph, queries: str, keys: str, values: str, heads: int) -> str:
    """Attention. Taking one head at a time keeps its square of weights in the processor's cache."""
    mixed = [
        graph.add("MatMul", graph.add("Softmax", graph.add("MatMul", query, key)), value)
        for query, key, value in _split_heads(graph, queries, keys, values, heads)
    ]
    return graph.add("Concat", *mixed, axis=1)


def _mix_rounded(graph: Graph, queries: str, keys: str, values: str, heads: int) -> str:
    """The same in 8 bits."""
    # With the mean value taken out, the many weights that round to nothing go to the mean instead of being lost.
    mean = graph.add("ReduceMean", values, axes=[0])
    values, value_step = _round(graph, graph.add("Sub", values, mean))
    keys, key_step = _round(graph, keys)
    level = np.array(1 / 255)
    mixed = []
    for query, key, value in _split_heads(graph, queries, keys, values, heads):
        weights = graph.add("Softmax", graph.add("DynamicQuantizeMatMul", query, key, key_step, domain=FUSED))
        # Each query is rounded to its own largest weight: against 1, widely spread attention would round to nothing.
        peaks = graph.add("ReduceMax", weights, axes=[1])
        steps = graph.add("Mul", graph.add("Squeeze", peaks, np.array([1])), level)
        weights = graph.add("QuantizeLinear", weights, steps, axis=0)
        total = graph.add("MatMulIntegerToFloat", weights, value, level, value_step, domain=FUSED)
        mixed.append(graph.add("Mul", total, peaks))
    return graph.add("Add", graph.add("Concat", *mixed, axis=1), mean)


def _round(graph: Graph, values: str) -> tuple[str, str]:
    """Values as integers that can stand where weights do, and the step between them."""
    peak = graph.add("Max", graph.add("ReduceMax", graph.add("Abs", values), keepdims=0), np.array(EPSILON))
    step = graph.add("Div", peak, np.array(float(WEIGHT_LIMIT)))
    return graph.add("QuantizeLinear", values, step, np.array(0, np.int8)), step


def _split_heads(graph: Graph, queries: str, keys: str, values: str, heads: int) -> Iterator[tuple[str, str, str]]:
    return zip(
        graph.add_several(heads, "Split", queries, axis=1),
        graph.add_several(heads, "Split", graph.add("Transpose", keys), axis=0),
        graph.add_several(heads, "Split", values, axis=1),
        strict=True,
    )


def feed_forward(graph: Graph, tensors: Tensors, tokens: str, rounded: bool, spiky: bool) -> str:
    """Add a block's perceptron. With `spiky`, a few tokens' hidden values may dwarf the others'."""
    normal = normalize(graph, tokens, *layer(tensors, "norm2"))
    hidden = graph.linear(normal, *layer(tensors, "mlp.fc1"), quantized=rounded)
    hidden = graph.add("Gelu", hidden, domain=FUSED)
    scale = tensors["layer_scale2.lambda1"]
    weight, bias = layer(tensors, "mlp.fc2")
    weight, bias = weight * scale[:, None], bias * scale
    if not spiky:
        return graph.linear(hidden, weight, bias, quantized=rounded)
    # Scale each token by its own peak, but never up, as that would magnify the negative side too.
    peaks = graph.add("Max", graph.add("ReduceMax", hidden, axes=[1]), np.array(1.0))
    narrow = graph.linear(graph.add("Div", hidden, peaks), weight, np.zeros_like(bias), quantized=True)
    return graph.add("Add", graph.add("Mul", narrow, peaks), bias)


def normalize(graph: Graph, tokens: str, gain: Floats, bias: Floats) -> str:
    return graph.add("LayerNormalization", tokens, gain, bias, epsilon=EPSILON)


def layer(tensors: Tensors, name: str) -> tuple[Floats, Floats]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]
