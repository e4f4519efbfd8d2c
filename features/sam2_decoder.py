"""SAM 2.1's prompt encoder and mask decoder (Ravi et al., 2024) as one ONNX graph."""

import numpy as np

from toonfit.features.network import FUSED, Graph
from toonfit.features.sam2_encoder import EPSILON, parameters, reshape, within
from toonfit.features.weights import Tensors

# The publisher's architecture.
DEPTH = 256
HEADS = 8
LAYERS = 2
MASKS = 4
IOU_TOKEN, FIRST_MASK_TOKEN = 1, 2
OUTSIDE, INSIDE, BOX_START, BOX_END, PADDING = range(5)  # a prompt point's label


def build_decoder(graph: Graph, tensors: Tensors, quantized: bool) -> list[str]:
    """Add the decoder. Its outputs are (rows, columns, MASKS) logits at stride 4, and each mask's predicted IoU."""
    fine, middle, coarse = (
        graph.input(f"stride_{stride}", np.float32, (f"rows_{stride}", f"columns_{stride}", depth))
        for stride, depth in ((4, DEPTH // 8), (8, DEPTH // 4), (16, DEPTH))
    )
    prompt, decoder = within(tensors, "prompt_encoder."), within(tensors, "mask_decoder.")
    positions = _fourier(graph, prompt, graph.input("cells", np.float32, ("cells", 2)))
    outputs = np.vstack([decoder[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")])
    tokens = graph.add("Concat", outputs, _embed_points(graph, prompt), axis=0)
    image = reshape(graph, graph.add("Add", coarse, _embed_mask(graph, prompt)), -1, DEPTH)
    tokens, image = _two_way(graph, within(decoder, "transformer."), tokens, image, positions, quantized)

    image = _upscale(graph, decoder, "upscale_conv1", graph.add("Reshape", image, graph.add("Shape", coarse)), middle)
    image = graph.add("LayerNormalization", image, *parameters(decoder, "upscale_layer_norm"), epsilon=EPSILON)
    image = _upscale(graph, decoder, "upscale_conv2", graph.add("Gelu", image, domain=FUSED), fine)

    def head(name: str, token: int) -> str:
        return _perceptron(graph, within(decoder, name), graph.add("Gather", tokens, np.array([token])))

    filters = [head(f"output_hypernetworks_mlps.{mask}.", FIRST_MASK_TOKEN + mask) for mask in range(MASKS)]
    weights = graph.add("Transpose", graph.add("Concat", *filters, axis=0))
    logits = graph.add("MatMul", graph.add("Gelu", image, domain=FUSED), weights)
    return [logits, graph.add("Sigmoid", head("iou_prediction_head.", IOU_TOKEN))]


def _fourier(graph: Graph, prompt: Tensors, points: str) -> str:
    """Encode points from -1 to 1 by the publisher's random Fourier features."""
    angles = graph.add("MatMul", points, 2 * np.pi * prompt["shared_embedding.positional_embedding"])
    return graph.add("Concat", graph.add("Sin", angles), graph.add("Cos", angles), axis=1)


def _embed_points(graph: Graph, prompt: Tensors) -> str:
    labels = graph.input("labels", np.int64, ("points",))
    positions = _fourier(graph, prompt, graph.input("points", np.float32, ("points", 2)))
    placed = graph.add("Gather", (np.arange(PADDING + 1) != PADDING)[:, None].astype(float), labels)
    kinds = graph.add("Gather", np.vstack([prompt["point_embed.weight"], prompt["not_a_point_embed.weight"]]), labels)
    return graph.add("Add", graph.add("Mul", positions, placed), kinds)


def _embed_mask(graph: Graph, prompt: Tensors) -> str:
    """Embed an earlier answer's logits. The input `has_mask` is 1, or 0 to ignore them."""
    tensors, planes = within(prompt, "mask_embed."), graph.input("mask", np.float32, (1, 1, "rows_4", "columns_4"))
    for layer in (1, 2):
        planes = graph.add("Conv", planes, *parameters(tensors, f"conv{layer}"), strides=[2, 2])
        tokens = graph.add("Transpose", planes, perm=[0, 2, 3, 1])
        tokens = graph.add("LayerNormalization", tokens, *parameters(tensors, f"layer_norm{layer}"), epsilon=EPSILON)
        tokens = graph.add("Gelu", tokens, domain=FUSED)
        planes = graph.add("Transpose", tokens, perm=[0, 3, 1, 2])
    (weight, bias), absent = parameters(tensors, "conv3"), prompt["no_mask_embed.weight"][0]
    change = graph.linear(tokens, weight[:, :, 0, 0], bias - absent, quantized=False)
    return graph.add("Add", graph.add("Mul", change, graph.input("has_mask", np.float32, ())), absent)


def _two_way(
    graph: Graph, tensors: Tensors, prompts: str, image: str, positions: str, rounded: bool
) -> tuple[str, str]:
    """Add the transformer in which prompt tokens and image tokens attend to each other."""

    def attend(name: str, *sources: str) -> str:
        large = [rounded and source in (image, placed) for source in sources]  # only the image's tokens take time
        projected = [
            graph.add(
                "Unsqueeze",
                graph.linear(source, *parameters(tensors, f"{name}.{part}_proj"), quantized=big),
                np.array([0]),
            )
            for part, source, big in zip("qkv", sources, large, strict=True)
        ]
        mixed = graph.add("MultiHeadAttention", *projected, num_heads=HEADS, domain=FUSED)
        mixed = graph.add("Squeeze", mixed, np.array([0]))
        return graph.linear(mixed, *parameters(tensors, f"{name}.o_proj"), quantized=large[0])

    def normalize(name: str, *terms: str) -> str:
        return graph.add("LayerNormalization", graph.add("Sum", *terms), *parameters(tensors, name))

    def asking() -> str:
        return graph.add("Add", tokens, prompts)

    tokens = prompts
    for layer in (f"layers.{index}" for index in range(LAYERS)):
        placed = graph.add("Add", image, positions)
        if tokens == prompts:  # the first layer has no skip connection, and its tokens are their own positions
            tokens = normalize(f"{layer}.layer_norm1", attend(f"{layer}.self_attn", tokens, tokens, tokens))
        else:
            tokens = normalize(f"{layer}.layer_norm1", tokens, attend(f"{layer}.self_attn", asking(), asking(), tokens))
        seen = attend(f"{layer}.cross_attn_token_to_image", asking(), placed, image)
        tokens = normalize(f"{layer}.layer_norm2", tokens, seen)
        tokens = normalize(f"{layer}.layer_norm3", tokens, _perceptron(graph, within(tensors, f"{layer}.mlp."), tokens))
        told = attend(f"{layer}.cross_attn_image_to_token", placed, asking(), tokens)
        image = normalize(f"{layer}.layer_norm4", image, told)
    placed = graph.add("Add", image, positions)
    return normalize(
        "layer_norm_final_attn", tokens, attend("final_attn_token_to_image", asking(), placed, image)
    ), image


def _perceptron(graph: Graph, tensors: Tensors, values: str) -> str:
    for name in ("proj_in", "layers.0"):
        if f"{name}.weight" in tensors:
            values = graph.add("Relu", graph.linear(values, *parameters(tensors, name), quantized=False))
    return graph.linear(values, *parameters(tensors, "proj_out"), quantized=False)


def _upscale(graph: Graph, tensors: Tensors, name: str, tokens: str, skip: str) -> str:
    """Add a 2 x 2 transposed convolution, as a product and a reordering, and the encoder's features at that size."""
    weight, bias = parameters(tensors, name)
    blocks = graph.linear(
        tokens, weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), np.tile(bias, 4), quantized=False
    )
    rows = graph.add("Transpose", reshape(graph, blocks, 0, 0, 2, -1), perm=[0, 2, 1, 3])
    return graph.add("Add", graph.add("Reshape", rows, graph.add("Shape", skip)), skip)
