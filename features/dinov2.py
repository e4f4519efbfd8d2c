"""DINOv2 (Oquab et al., 2023) as an ONNX graph over the publisher's weights."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.features.network import FUSED, WEIGHT_LIMIT, Graph, Network, resampling
from toonfit.features.weights import Checkpoint, Tensors

CHECKPOINTS = {
    "small": Checkpoint(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "base": Checkpoint(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    ),
}

# The publisher's architecture and preprocessing, the same for both sizes.
PATCH = 14
BLOCKS = 12
HEAD_DEPTH = 64
TRAINED_GRID = 37
EPSILON = 1e-6
PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406])
PIXEL_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])

# In these blocks a few tokens have hidden values so large that one 8-bit range would erase all the other tokens.
SPIKY_BLOCKS = {"small": (2, 3), "base": range(2, BLOCKS + 1)}


class Dinov2:
    """The frozen network, up to the last of `blocks` (counted from 1). Threads may share one instance.

    `quantized` computes mostly in 8 bits, which keeps the tokens' mean cosine to the exact ones above 0.98.
    """

    def __init__(
        self,
        size: Literal["small", "base"] = "small",
        blocks: Sequence[int] = (9, 12),
        weights: Path | None = None,
        quantized: bool = True,
    ) -> None:
        if not blocks or min(blocks) < 1 or max(blocks) > BLOCKS:
            raise ValueError(f"blocks must be between 1 and {BLOCKS}, not {blocks}")
        checkpoint = CHECKPOINTS[size]
        self.name = checkpoint.repository
        self.revision = checkpoint.revision
        self.blocks = tuple(blocks)
        self._network = Network(checkpoint, weights, _build, size=size, blocks=self.blocks, quantized=quantized)

    def __call__(self, image: Pixels) -> Floats:
        """Tokens of an RGB image whose sides are multiples of `PATCH`, shaped (blocks, 1 + rows * columns, depth).

        They are each block's output after the final layer norm: the class token, then the patches row by row.
        """
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        if image.shape != (rows * PATCH, columns * PATCH, 3) or image.size == 0:
            raise ValueError(f"expected an RGB image whose sides are multiples of {PATCH}, not shape {image.shape}")
        patches = image.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2).reshape(rows * columns, -1)
        to_rows, to_columns = resampling(rows, TRAINED_GRID), resampling(columns, TRAINED_GRID)
        return self._network(patches=patches, to_rows=to_rows, to_columns=to_columns)[0]


def _build(graph: Graph, tensors: Tensors, size: str, blocks: tuple[int, ...], quantized: bool) -> list[str]:
    tokens = _embed(graph, tensors)
    outputs = {}
    for block in range(1, max(blocks) + 1):
        prefix = f"encoder.layer.{block - 1}."
        own = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
        # The first block works on faint differences between large values: rounding it ruins drawings and flat skies.
        rounded = quantized and block > 1
        spiky = rounded and block in SPIKY_BLOCKS[size]
        tokens = graph.add("Add", tokens, _attend(graph, own, tokens, rounded, rounded_projections=quantized))
        tokens = graph.add("Add", tokens, _feed_forward(graph, own, tokens, rounded, spiky))
        if block in blocks:
            normal = _normalize(graph, tokens, *_layer(tensors, "layernorm"))
            outputs[block] = graph.add("Unsqueeze", normal, np.array([0]))
    return [graph.add("Concat", *(outputs[block] for block in blocks), axis=0)]


def _embed(graph: Graph, tensors: Tensors) -> str:
    weight, bias = _layer(tensors, "embeddings.patch_embeddings.projection")
    depth = len(bias)
    weight = weight.transpose(0, 2, 3, 1) / PIXEL_DEVIATION
    bias = bias - (weight * PIXEL_MEAN).sum(axis=(1, 2, 3))
    pixels = graph.add("Cast", graph.input("patches", np.uint8, ("patches", PATCH * PATCH * 3)), to=1)
    patches = graph.linear(pixels, weight.reshape(depth, -1), bias, quantized=False)

    trained = tensors["embeddings.position_embeddings"][0]
    to_rows = graph.input("to_rows", np.float32, ("rows", TRAINED_GRID))
    to_columns = graph.input("to_columns", np.float32, ("columns", TRAINED_GRID))
    positions = graph.add("MatMul", to_rows, trained[1:].reshape(TRAINED_GRID, -1))
    positions = graph.add("MatMul", to_columns, graph.add("Reshape", positions, np.array([-1, TRAINED_GRID, depth])))
    patches = graph.add("Add", patches, graph.add("Reshape", positions, np.array([-1, depth])))
    return graph.add("Concat", tensors["embeddings.cls_token"][0] + trained[0], patches, axis=0)


def _attend(graph: Graph, tensors: Tensors, tokens: str, rounded: bool, rounded_projections: bool) -> str:
    query, query_bias = _layer(tensors, "attention.attention.query")
    key, _ = _layer(tensors, "attention.attention.key")  # the softmax cancels this bias
    value, value_bias = _layer(tensors, "attention.attention.value")
    output, output_bias = _layer(tensors, "attention.output.dense")
    gain, shift = _layer(tensors, "norm1")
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
    normal = _normalize(graph, tokens, gain, shift)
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


def _feed_forward(graph: Graph, tensors: Tensors, tokens: str, rounded: bool, spiky: bool) -> str:
    normal = _normalize(graph, tokens, *_layer(tensors, "norm2"))
    hidden = graph.linear(normal, *_layer(tensors, "mlp.fc1"), quantized=rounded)
    hidden = graph.add("Gelu", hidden, domain=FUSED)
    scale = tensors["layer_scale2.lambda1"]
    weight, bias = _layer(tensors, "mlp.fc2")
    weight, bias = weight * scale[:, None], bias * scale
    if not spiky:
        return graph.linear(hidden, weight, bias, quantized=rounded)
    # Scale each token by its own peak, but never up, as that would magnify the negative side too.
    peaks = graph.add("Max", graph.add("ReduceMax", hidden, axes=[1]), np.array(1.0))
    narrow = graph.linear(graph.add("Div", hidden, peaks), weight, np.zeros_like(bias), quantized=True)
    return graph.add("Add", graph.add("Mul", narrow, peaks), bias)


def _normalize(graph: Graph, tokens: str, gain: Floats, bias: Floats) -> str:
    return graph.add("LayerNormalization", tokens, gain, bias, epsilon=EPSILON)


def _layer(tensors: Tensors, name: str) -> tuple[Floats, Floats]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]
