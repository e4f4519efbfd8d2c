"""SigLIP's image encoder (Zhai et al., 2023) as an ONNX graph over the publisher's weights."""

from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.features.network import FUSED, Graph, Network
from toonfit.features.sam2_encoder import within
from toonfit.features.transformer import HEAD_DEPTH, attend, feed_forward, layer, normalize
from toonfit.features.weights import Checkpoint, Tensors

CHECKPOINT = Checkpoint(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    alternative="--fast does without this network",
)

# The publisher's architecture.
PATCH = 16
BLOCKS = 12
SIDE = 224
BLOCK_NAMES = {
    "attention.attention.query": "self_attn.q_proj",
    "attention.attention.key": "self_attn.k_proj",
    "attention.attention.value": "self_attn.v_proj",
    "attention.output.dense": "self_attn.out_proj",
    "norm1": "layer_norm1",
    "norm2": "layer_norm2",
    "mlp.fc1": "mlp.fc1",
    "mlp.fc2": "mlp.fc2",
}


class Siglip:
    """The frozen network. Threads may share one instance. `quantized` computes mostly in 8 bits."""

    def __init__(self, weights: Path | None = None, quantized: bool = True) -> None:
        self._network = Network(CHECKPOINT, weights, _build, quantized=quantized)

    def __call__(self, image: Pixels) -> Floats:
        """Embed an RGB image of `SIDE` by `SIDE` pixels."""
        patches = image.reshape(SIDE // PATCH, PATCH, -1, PATCH * 3).swapaxes(1, 2).reshape(-1, PATCH * PATCH * 3)
        embedding: Floats = self._network.cached(patches=patches)[0][0]
        return embedding


def _build(graph: Graph, tensors: Tensors, quantized: bool) -> list[str]:
    tensors = within(tensors, "vision_model.")
    tokens = _embed(graph, tensors)
    for block in range(BLOCKS):
        own = within(tensors, f"encoder.layers.{block}.")
        ones = np.ones_like(own["layer_norm1.bias"])
        renamed = {
            f"{ours}.{part}": own[f"{theirs}.{part}"]
            for ours, theirs in BLOCK_NAMES.items()
            for part in ("weight", "bias")
        } | {"layer_scale1.lambda1": ones, "layer_scale2.lambda1": ones}
        rounded = quantized and block > 0
        tokens = graph.add("Add", tokens, attend(graph, renamed, tokens, rounded, rounded_projections=rounded))
        tokens = graph.add("Add", tokens, feed_forward(graph, renamed, tokens, rounded, spiky=rounded))
    return [_pool(graph, within(tensors, "head."), normalize(graph, tokens, *layer(tensors, "post_layernorm")))]


def _embed(graph: Graph, tensors: Tensors) -> str:
    weight, bias = layer(tensors, "embeddings.patch_embedding")
    depth = len(bias)
    weight = weight.transpose(0, 2, 3, 1).reshape(depth, -1)
    pixels = graph.add("Cast", graph.input("patches", np.uint8, ("patches", PATCH * PATCH * 3)), to=1)
    patches = graph.linear(pixels, weight * (2 / 255), bias - weight.sum(axis=1), quantized=False)  # from -1 to 1
    return graph.add("Add", patches, tensors["embeddings.position_embedding.weight"])


def _pool(graph: Graph, tensors: Tensors, tokens: str) -> str:
    """Add the attention pooling. Its one query is constant, so it folds into the keys' weights."""
    query, key, value = np.split(tensors["attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(tensors["attention.in_proj_bias"], 3)
    depth = len(query_bias)
    probe = (query @ tensors["probe"].ravel() + query_bias) / np.sqrt(HEAD_DEPTH)
    by_head = (probe[:, None] * key).reshape(-1, HEAD_DEPTH, depth).sum(axis=1)
    weights = graph.add("Softmax", graph.add("MatMul", by_head, graph.add("Transpose", tokens)))
    means = graph.add("Unsqueeze", graph.add("MatMul", weights, tokens), np.array([2]))
    mixed = graph.add("Reshape", graph.add("MatMul", value.reshape(-1, HEAD_DEPTH, depth), means), np.array([1, -1]))
    pooled = graph.linear(graph.add("Add", mixed, value_bias), *layer(tensors, "attention.out_proj"), quantized=False)
    hidden = graph.linear(
        normalize(graph, pooled, *layer(tensors, "layernorm")), *layer(tensors, "mlp.fc1"), quantized=False
    )
    hidden = graph.add("Gelu", hidden, domain=FUSED)
    return graph.add("Add", pooled, graph.linear(hidden, *layer(tensors, "mlp.fc2"), quantized=False))
