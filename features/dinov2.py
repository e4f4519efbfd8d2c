"""DINOv2 (Oquab et al., 2023) as an ONNX graph over the publisher's weights."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from toonfit.features.arrays import Floats, Pixels
from toonfit.features.network import FUSED, Graph, Network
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


class Dinov2:
    """The frozen network, up to the last of `blocks` (counted from 1). Threads may share one instance."""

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
        self._network = Network(checkpoint, weights, _build, blocks=self.blocks, quantized=quantized)

    def __call__(self, image: Pixels) -> Floats:
        """Tokens of an RGB image whose sides are multiples of `PATCH`, shaped (blocks, 1 + rows * columns, depth).

        They are each block's output after the final layer norm: the class token, then the patches row by row.
        """
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        if image.shape != (rows * PATCH, columns * PATCH, 3) or image.size == 0:
            raise ValueError(f"expected an RGB image whose sides are multiples of {PATCH}, not shape {image.shape}")
        patches = image.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2).reshape(1, rows * columns, -1)
        return self._network(patches=patches, to_rows=_resampling(rows), to_columns=_resampling(columns))[0]


@functools.cache
def _resampling(size: int) -> Floats:
    """The matrix that resamples one axis of the trained position grid, bicubically as the publisher does."""
    identity = np.eye(TRAINED_GRID, dtype=np.float32)
    return np.asarray(cv2.resize(identity, (TRAINED_GRID, size), interpolation=cv2.INTER_CUBIC), np.float32)


def _build(graph: Graph, tensors: Tensors, blocks: tuple[int, ...], quantized: bool) -> list[str]:
    tokens = _embed(graph, tensors)
    outputs = {}
    for block in range(1, max(blocks) + 1):
        prefix = f"encoder.layer.{block - 1}."
        own = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
        tokens = graph.add("Add", tokens, _attend(graph, own, tokens, quantized))
        tokens = graph.add("Add", tokens, _feed_forward(graph, own, tokens, quantized))
        if block in blocks:
            outputs[block] = _normalize(graph, tokens, *_layer(tensors, "layernorm"))
    return [graph.add("Concat", *(outputs[block] for block in blocks), axis=0)]


def _embed(graph: Graph, tensors: Tensors) -> str:
    weight, bias = _layer(tensors, "embeddings.patch_embeddings.projection")
    depth = len(bias)
    weight = weight.transpose(0, 2, 3, 1) / PIXEL_DEVIATION
    bias = bias - (weight * PIXEL_MEAN).sum(axis=(1, 2, 3))
    pixels = graph.add("Cast", graph.input("patches", np.uint8, (1, "patches", PATCH * PATCH * 3)), to=1)
    patches = graph.linear(pixels, weight.reshape(depth, -1), bias, quantized=False)

    trained = tensors["embeddings.position_embeddings"][0]
    to_rows = graph.input("to_rows", np.float32, ("rows", TRAINED_GRID))
    to_columns = graph.input("to_columns", np.float32, ("columns", TRAINED_GRID))
    positions = graph.add("MatMul", to_rows, trained[1:].reshape(TRAINED_GRID, -1))
    positions = graph.add("MatMul", to_columns, graph.add("Reshape", positions, np.array([-1, TRAINED_GRID, depth])))
    patches = graph.add("Add", patches, graph.add("Reshape", positions, np.array([1, -1, depth])))
    return graph.add("Concat", tensors["embeddings.cls_token"] + trained[0], patches, axis=1)


def _attend(graph: Graph, tensors: Tensors, tokens: str, quantized: bool) -> str:
    normal = _normalize(graph, tokens, *_layer(tensors, "norm1"))
    projections = [
        graph.linear(normal, *_layer(tensors, f"attention.attention.{name}"), quantized=quantized)
        for name in ("query", "key", "value")
    ]
    gain = tensors["layer_scale1.lambda1"]
    mixed = graph.add("MultiHeadAttention", *projections, num_heads=len(gain) // HEAD_DEPTH, domain=FUSED)
    weight, bias = _layer(tensors, "attention.output.dense")
    return graph.linear(mixed, weight * gain[:, None], bias * gain, quantized=quantized)


def _feed_forward(graph: Graph, tensors: Tensors, tokens: str, quantized: bool) -> str:
    normal = _normalize(graph, tokens, *_layer(tensors, "norm2"))
    hidden = graph.add("Gelu", graph.linear(normal, *_layer(tensors, "mlp.fc1"), quantized=quantized), domain=FUSED)
    gain = tensors["layer_scale2.lambda1"]
    weight, bias = _layer(tensors, "mlp.fc2")
    return graph.linear(hidden, weight * gain[:, None], bias * gain, quantized=quantized)


def _normalize(graph: Graph, tokens: str, gain: Floats, bias: Floats) -> str:
    return graph.add("LayerNormalization", tokens, gain, bias, epsilon=EPSILON)


def _layer(tensors: Tensors, name: str) -> tuple[Floats, Floats]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]
