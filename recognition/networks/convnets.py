"""VGG16 (Simonyan and Zisserman, 2014) and ResNet (He et al., 2015) as 8-bit ONNX graphs over timm's weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats, Pixels
from toonfit.features.dinov2 import PIXEL_DEVIATION, PIXEL_MEAN
from toonfit.features.network import FUSED, Graph, Network, open_session, quantize
from toonfit.features.weights import Checkpoint, Tensors

CHECKPOINTS = {
    "vgg16": Checkpoint(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "resnet18": Checkpoint(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": Checkpoint(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}

SIDE = 224
VGG_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the publisher's numbers for the convolutions
BATCH_NORM_EPSILON = 1e-5
FIRST_NARROW_BLOCK = "layer2.0"  # ResNet's earlier weights lose too much when rounded
HEADROOM = 1.5  # real objects excite the late layers more than the calibration pictures do
CALIBRATION_DISCS = (3, 12, 60, 600)  # from clip art to clutter

Operand: TypeAlias = str | NDArray[Any]


class ConvNet:
    """The frozen network up to a layer: "conv" (the last convolution, pooled to 7 x 7), or VGG16's "fc6" or "fc7"."""

    def __init__(self, name: str, layer: str = "conv", weights: Path | None = None, quantized: bool = True) -> None:
        self._network = Network(CHECKPOINTS[name], weights, _build, layer=layer, quantized=quantized)

    def __call__(self, image: Pixels) -> tuple[Floats, Floats]:
        """The layer's values for an RGB image of `SIDE` x `SIDE`, and the last convolution's (channels, 7, 7) maps."""
        *values, maps = self._network(image=_normalised(image))
        return (values[0] if values else maps)[0], maps[0]


@dataclass(frozen=True)
class _Value:
    """A value in the graph. If it has a scale, it holds bytes that stand for scale * (byte - zero)."""

    name: str
    scale: float | None = None
    zero: int = 0

    @property
    def operands(self) -> tuple[str, Floats, Pixels]:
        return self.name, np.array(self.scale), np.array(self.zero, np.uint8)


class _Layers:
    """Adds layers to a graph: in floating point, or from `narrow` on in 8 bits, if it is given each value's peak."""

    def __init__(self, graph: Graph, peaks: Sequence[float] = ()) -> None:
        self.graph = graph
        self.values: list[str] = []  # in the order of `peaks`
        self._peaks = peaks

    def start(self) -> _Value:
        return _Value(self.graph.input("image", np.float32, (1, 3, SIDE, SIDE)))

    def narrow(self, value: _Value, rectified: bool) -> _Value:
        if not self._peaks:
            return self._exact(value.name, rectified=False)
        return self._rounded("QuantizeLinear", [value.name], rectified, headroom=HEADROOM if rectified else 1)

    def convolve(self, value: _Value, weight: Floats, bias: Floats, stride: int = 1, rectified: bool = True) -> _Value:
        sliding: dict[str, Any] = {"strides": [stride] * 2, "pads": [weight.shape[-1] // 2] * 4}
        if value.scale is None:
            return self._exact(self.graph.add("Conv", value.name, weight, bias, **sliding), rectified)
        integers, scales = quantize(weight)
        # A channel whose weights batch norm has all but switched off would need a bias past 32 bits.
        scales = np.maximum(scales, np.abs(bias) / value.scale / 2**30)
        offsets = np.rint(bias / value.scale / scales).astype(np.int32)
        operands: list[Operand] = [*value.operands, integers, scales, np.zeros(len(scales), np.int8)]
        return self._rounded("QLinearConv", operands, rectified, after=[offsets], **sliding)

    def join(self, first: _Value, second: _Value) -> _Value:
        if first.scale is None:
            return self._exact(self.graph.add("Add", first.name, second.name), rectified=True)
        return self._rounded("QLinearAdd", [*first.operands, *second.operands], rectified=True, domain=FUSED)

    def pool(self, value: _Value, size: int, padding: int) -> _Value:
        name = self.graph.add("MaxPool", value.name, kernel_shape=[size] * 2, strides=[2, 2], pads=[padding] * 4)
        return replace(value, name=name)

    def widen(self, value: _Value) -> str:
        return value.name if value.scale is None else self.graph.add("DequantizeLinear", *value.operands)

    def _exact(self, name: str, rectified: bool) -> _Value:
        self.values.append(self.graph.add("Relu", name) if rectified else name)
        return _Value(self.values[-1])

    def _rounded(
        self,
        operator: str,
        operands: Sequence[Operand],
        rectified: bool,
        headroom: float = HEADROOM,
        after: Sequence[Operand] = (),
        **attributes: Any,
    ) -> _Value:
        zero = 0 if rectified else 128  # a byte cannot go below 0, which rectifies for free
        scale = headroom * self._peaks[len(self.values)] / (255 - zero)
        rounding = np.array(scale), np.array(zero, np.uint8)
        self.values.append(self.graph.add(operator, *operands, *rounding, *after, **attributes))
        return _Value(self.values[-1], scale, zero)


def _build(graph: Graph, tensors: Tensors, layer: str, quantized: bool) -> list[str]:
    architecture = _resnet if "conv1.weight" in tensors else _vgg16
    layers = _Layers(graph, _calibrate(architecture, tensors) if quantized else ())
    maps = layers.widen(architecture(layers, tensors))
    if layer == "conv":
        return [maps]
    values = graph.add("Flatten", maps)
    for name in {"fc6": ["fc1"], "fc7": ["fc1", "fc2"]}[layer]:
        weight, bias = tensors[f"pre_logits.{name}.weight"], tensors[f"pre_logits.{name}.bias"]
        values = graph.add("Relu", graph.linear(values, weight.reshape(len(bias), -1), bias, quantized=quantized))
    return [values, maps]


def _vgg16(layers: _Layers, tensors: Tensors) -> _Value:
    value = layers.narrow(layers.start(), rectified=False)
    for stage in VGG_STAGES:
        for number in stage:
            value = layers.convolve(value, tensors[f"features.{number}.weight"], tensors[f"features.{number}.bias"])
        value = layers.pool(value, size=2, padding=0)
    return value


def _resnet(layers: _Layers, tensors: Tensors) -> _Value:
    def convolve(value: _Value, name: str, norm: str, stride: int = 1, rectified: bool = True) -> _Value:
        gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        return layers.convolve(value, tensors[f"{name}.weight"] * gain[:, None, None, None], bias, stride, rectified)

    value = layers.pool(convolve(layers.start(), "conv1", "bn1", stride=2), size=3, padding=1)
    depth = 3 if "layer1.0.conv3.weight" in tensors else 2
    for block in sorted({name.partition(".conv")[0] for name in tensors if ".conv" in name}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        if block == FIRST_NARROW_BLOCK:
            value = layers.narrow(value, rectified=True)
        shortcut = value
        if f"{block}.downsample.0.weight" in tensors:
            shortcut = convolve(value, f"{block}.downsample.0", f"{block}.downsample.1", stride, rectified=False)
        for step in range(1, depth + 1):
            own_stride = stride if step == depth - 1 else 1
            value = convolve(value, f"{block}.conv{step}", f"{block}.bn{step}", own_stride, rectified=step < depth)
        value = layers.join(value, shortcut)
    return value


def _calibrate(architecture: Callable[[_Layers, Tensors], _Value], tensors: Tensors) -> list[float]:
    """Each value's peak magnitude on pictures of random discs, whose statistics are much like photos'."""
    layers = _Layers(Graph())
    architecture(layers, tensors)
    session = open_session(layers.graph.serialize(layers.values))
    runs = (session.run(None, {"image": _normalised(_discs(count))}) for count in CALIBRATION_DISCS)
    return [float(peak) for peak in np.max([[np.abs(value).max() for value in run] for run in runs], axis=0)]


def _discs(count: int) -> Pixels:
    random, picture = np.random.RandomState(count), np.full((SIDE, SIDE, 3), 255, np.uint8)
    for rank in range(count):
        centre, radius = random.randint(SIDE, size=2).tolist(), round(SIDE / 2 / np.sqrt(rank + 1))
        cv2.circle(picture, centre, radius, random.randint(256, size=3).tolist(), cv2.FILLED)
        cv2.circle(picture, centre, radius, (0, 0, 0), rank % 3 + 1)
    return picture


def _normalised(image: Pixels) -> Floats:
    return np.asarray((image - PIXEL_MEAN) / PIXEL_DEVIATION, np.float32).transpose(2, 0, 1)[None]
