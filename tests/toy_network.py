"""A tiny ONNX network that tells colours apart, and pictures for it, for tests that are not about accuracy."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

FILTERS = np.random.RandomState(0).standard_normal((24, 3, 4, 4)).astype(np.float32)
COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}


def write_network(folder, **changes):
    """Write toy.onnx and its description, and return the description's path as text."""
    nodes = [
        helper.make_node("Conv", ["image", "filters"], ["sums"], strides=[4, 4]),
        helper.make_node("Relu", ["sums"], ["maps"]),
        helper.make_node("GlobalAveragePool", ["maps"], ["means"], name="the last node"),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, 32, 32))
    means = helper.make_tensor_value_info("means", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "toy", [image], [means], [numpy_helper.from_array(FILTERS, "filters")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    folder.mkdir(exist_ok=True)
    (folder / "toy.onnx").write_bytes(model.SerializeToString())
    description = {"file": "toy.onnx", "layer": "means", "size": 32, "white": 1, "mean": [0.5] * 3} | changes
    (folder / "toy.json").write_text(json.dumps(description))
    return str(folder / "toy.json")


def stripes(*colours, seed=0):
    """A noisy picture of 48 x 48 pixels with a stripe of each named colour, or a grey one."""
    flat = np.array([COLOURS[name] for name in colours] or [(128, 128, 128)])
    noise = np.random.default_rng(seed).integers(-25, 25, (48, 48, 3))
    return (flat.repeat(48 // len(flat), axis=0) + noise).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path
