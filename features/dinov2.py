"""DINOv2 (Oquab et al., 2023) as an ONNX graph over the publisher's weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.features.network import Graph, Network, resampling
from toonfit.features.transformer import attend, feed_forward, layer, normalize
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
TRAINED_GRID = 37
PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406])
PIXEL_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])

# In these blocks a few tokens have hidden values so large that one 8-bit range would erase all the other tokens.
SPIKY_BLOCKS = {"small": (2, 3), "base": range(2, BLOCKS + 1)}


class Dinov2:
    """The frozen network, up to the last of `blocks` (counted from 1). Threads may share one instance.

    `quantized` computes mostly in 8 bits, which keeps the tokens' mean cosine to the exact ones above 0.98.
    With `cached`, calls go through the `output_cache`.
    """

    def __init__(
        self,
        size: Literal["small", "base"] = "small",
        blocks: Sequence[int] = (9, 12),
        weights: Path | None = None,
        quantized: bool = True,
        cached: bool = False,
    ) -> None:
        if not blocks or min(blocks) < 1 or max(blocks) > BLOCKS:
            raise ValueError(f"blocks must be between 1 and {BLOCKS}, not {blocks}")
        checkpoint = CHECKPOINTS[size]
        self.name = checkpoint.repository
        self.revision = checkpoint.revision
        self.blocks = tuple(blocks)
        network = Network(checkpoint, weights, _build, size=size, blocks=self.blocks, quantized=quantized)
        self._network = network.cached if cached else network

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
        tokens = graph.add("Add", tokens, attend(graph, own, tokens, rounded, rounded_projections=quantized))
        tokens = graph.add("Add", tokens, feed_forward(graph, own, tokens, rounded, spiky))
        if block in blocks:
            normal = normalize(graph, tokens, *layer(tensors, "layernorm"))
            outputs[block] = graph.add("Unsqueeze", normal, np.array([0]))
    return [graph.add("Concat", *(outputs[block] for block in blocks), axis=0)]


def _embed(graph: Graph, tensors: Tensors) -> str:
    weight, bias = layer(tensors, "embeddings.patch_embeddings.projection")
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
