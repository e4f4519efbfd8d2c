"""SAM 2.1's image encoder, Hiera-tiny and its feature pyramid (Ravi et al., 2024), as an ONNX graph.

Tokens are (rows, columns, channels) throughout, and the graph takes any size whose windows need no padding.
"""

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.features.dinov2 import PIXEL_DEVIATION, PIXEL_MEAN
from toonfit.features.network import FUSED, Graph
from toonfit.features.weights import Tensors

# The publisher's architecture.
STRIDE = 4
WINDOWS = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)  # each block's attention window, in tokens; 0 is global
HEAD_DEPTH = 96
POSITION_GRID = 7
EPSILON = 1e-6

FIRST_ROUNDED_BLOCK = 1  # 8 bits in the first block blur the edges that the masks are cut along


def build_encoder(graph: Graph, tensors: Tensors, quantized: bool) -> list[str]:
    """Add the encoder. Its outputs are the feature maps at strides 4, 8 and 16 that the mask decoder takes."""
    tokens, stages = _embed(graph, within(tensors, "vision_encoder.backbone.")), []
    for block, window in enumerate(WINDOWS):
        own = within(tensors, f"vision_encoder.backbone.blocks.{block}.")
        if "proj.weight" in own:  # a new stage begins
            stages.append(tokens)
        tokens = _block(graph, own, tokens, window, quantized and block >= FIRST_ROUNDED_BLOCK)
    stages.append(tokens)

    def lateral(stage: int) -> tuple[Floats, Floats]:
        weight, bias = parameters(tensors, f"vision_encoder.neck.convs.{len(stages) - 1 - stage}")
        return weight[:, :, 0, 0], bias

    outputs = []
    for stage in (0, 1):  # two linear maps in a row are folded into one
        (first, first_bias), (second, bias) = lateral(stage), parameters(tensors, f"mask_decoder.conv_s{stage}")
        second = second[:, :, 0, 0]
        outputs.append(graph.linear(stages[stage], second @ first, second @ first_bias + bias, quantized=False))
    weight, bias = lateral(2)
    level = graph.linear(stages[2], weight, bias + tensors["no_memory_embedding"].ravel(), quantized=False)
    top = graph.linear(stages[3], *lateral(3), quantized=False)
    return [*outputs, graph.add("Add", level, graph.add("Resize", top, "", np.array([2.0, 2, 1]), mode="nearest"))]


def within(tensors: Tensors, prefix: str) -> Tensors:
    """Select one module's tensors, named without its prefix."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def parameters(tensors: Tensors, name: str) -> tuple[Floats, Floats]:
    """Get a layer's weight and bias."""
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def reshape(graph: Graph, value: str, *shape: int) -> str:
    """Reshape a value. A size of 0 keeps that axis."""
    return graph.add("Reshape", value, np.array(shape))


def _embed(graph: Graph, tensors: Tensors) -> str:
    pixels = graph.add("Cast", graph.input("image", np.uint8, (1, "height", "width", 3)), to=1)
    pixels = graph.add("Div", graph.add("Sub", pixels, PIXEL_MEAN), PIXEL_DEVIATION)
    weight, bias = parameters(tensors, "patch_embed.projection")
    planes = graph.add("Transpose", pixels, perm=[0, 3, 1, 2])
    planes = graph.add("Conv", planes, weight, bias, strides=[STRIDE] * 2, pads=[weight.shape[-1] // 2] * 4)
    tokens = graph.add("Squeeze", graph.add("Transpose", planes, perm=[0, 2, 3, 1]), np.array([0]))

    trained = tensors["pos_embed"][0].transpose(1, 2, 0).reshape(POSITION_GRID, -1)
    positions = graph.add("MatMul", graph.input("to_rows", np.float32, ("rows", POSITION_GRID)), trained)
    to_columns = graph.input("to_columns", np.float32, ("columns", POSITION_GRID))
    positions = graph.add("MatMul", to_columns, reshape(graph, positions, 0, POSITION_GRID, -1))
    tiled = tensors["pos_embed_window"][0].transpose(1, 2, 0)
    side, _, depth = tiled.shape
    windows = graph.add(
        "Add", _partition(graph, graph.add("Add", tokens, positions), side, depth), tiled.reshape(-1, depth)
    )
    return _unpartition(graph, windows, side, depth)


def _block(graph: Graph, tensors: Tensors, tokens: str, window: int, rounded: bool) -> str:
    """Add a Hiera block. The first of a stage halves the grid, by pooling the queries and the skip connection."""
    pooled, depth = "proj.weight" in tensors, len(tensors["attn.proj.bias"])
    normal = graph.add("LayerNormalization", tokens, *parameters(tensors, "layer_norm1"), epsilon=EPSILON)
    projections = zip(*(np.split(part, 3) for part in parameters(tensors, "attn.qkv")), strict=True)
    queries, keys, values = (graph.linear(normal, *layer, quantized=rounded) for layer in projections)
    if pooled:
        tokens = _pool(graph, graph.linear(normal, *parameters(tensors, "proj"), quantized=False))
        queries = _pool(graph, queries)
    query_window = window // 2 if pooled else window
    queries = _partition(graph, queries, query_window, depth)
    batches = [reshape(graph, queries, -1, query_window**2, depth) if window else reshape(graph, queries, 1, -1, depth)]
    for part in (keys, values):
        part = _partition(graph, part, window, depth)
        batches.append(reshape(graph, part, -1, window**2, depth) if window else reshape(graph, part, 1, -1, depth))
    mixed = graph.add("MultiHeadAttention", *batches, num_heads=depth // HEAD_DEPTH, domain=FUSED)
    mixed = _unpartition(graph, graph.add("Reshape", mixed, graph.add("Shape", queries)), query_window, depth)
    tokens = graph.add("Add", tokens, graph.linear(mixed, *parameters(tensors, "attn.proj"), quantized=rounded))

    normal = graph.add("LayerNormalization", tokens, *parameters(tensors, "layer_norm2"), epsilon=EPSILON)
    hidden = graph.linear(normal, *parameters(tensors, "mlp.proj_in"), quantized=rounded)
    hidden = graph.add("Gelu", hidden, domain=FUSED)
    return graph.add("Add", tokens, graph.linear(hidden, *parameters(tensors, "mlp.proj_out"), quantized=rounded))


def _partition(graph: Graph, tokens: str, side: int, depth: int) -> str:
    """Cut a grid into (columns, rows, side * side, depth) windows. A side of 0 leaves it whole."""
    if not side:
        return tokens
    strips = graph.add("Transpose", reshape(graph, tokens, 0, -1, side, depth), perm=[1, 0, 2, 3])
    return reshape(graph, strips, 0, -1, side * side, depth)


def _unpartition(graph: Graph, windows: str, side: int, depth: int) -> str:
    if not side:
        return windows
    strips = graph.add("Transpose", reshape(graph, windows, 0, -1, side, depth), perm=[1, 0, 2, 3])
    return reshape(graph, strips, 0, -1, depth)


def _pool(graph: Graph, tokens: str) -> str:
    """Take the maximum over each 2 x 2 tokens."""
    end, axes, steps = np.full(2, np.iinfo(np.int32).max), np.array([0, 1]), np.array([2, 2])
    return graph.add("Max", *(graph.add("Slice", tokens, np.array(at), end, axes, steps) for at in np.ndindex(2, 2)))
