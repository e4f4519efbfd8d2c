"""A user's own network: an ONNX file, and a JSON description of the layer to read and the input that it takes."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.features.network import open_session

_Spread = Annotated[float, msgspec.Meta(gt=0)]


class Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The network takes (pixels - mean) / std, where pixels run from 0 to `white`."""

    file: str  # relative to the description
    layer: str  # the name of a value in the graph, or of the node that gives it
    size: Annotated[int, msgspec.Meta(ge=8, le=2048)]
    white: _Spread
    mean: tuple[float, float, float] = (0, 0, 0)  # in the order of `channels`
    std: tuple[_Spread, _Spread, _Spread] = (1, 1, 1)
    channels: Literal["rgb", "bgr"] = "rgb"
    layout: Literal["nchw", "nhwc"] = "nchw"


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._blaming():
            self.description = msgspec.json.decode(path.read_text("utf-8-sig"), type=Description)
            self._model = self._read_model()
        settings = msgspec.json.encode(msgspec.structs.replace(self.description, file=""))
        self.digest = hashlib.sha256(settings + self._model.SerializeToString(deterministic=True)).hexdigest()

    def load(self) -> Callable[[Pixels], tuple[Floats, Floats]]:
        """A function from a picture to the layer's values, both flat and as (channels, rows, columns)."""
        described = self.description
        with self._blaming():
            session = open_session(self._model.SerializeToString())
            (entry, *others) = session.get_inputs()
            if others:
                raise ValueError("the network has several inputs")

        def run(image: Pixels) -> tuple[Floats, Floats]:
            ordered = image[..., ::-1] if described.channels == "bgr" else image
            pixels = ((ordered * (described.white / 255) - described.mean) / described.std).astype(np.float32)
            batch = (pixels.transpose(2, 0, 1) if described.layout == "nchw" else pixels)[None]
            with self._blaming():
                values = np.asarray(session.run(None, {entry.name: batch})[0], np.float32)
                if not (values.size and np.isfinite(values).all()):
                    raise ValueError("the layer's values are not all finite numbers")
            maps = values[0] if values.ndim == 4 else values.reshape(1, 1, -1)
            return values.ravel(), maps.transpose(2, 0, 1) if described.layout == "nhwc" and values.ndim == 4 else maps

        return run

    def filters(self) -> Floats:
        from onnx import numpy_helper

        constants = {tensor.name: tensor for tensor in self._model.graph.initializer}
        first = next((node for node in self._model.graph.node if node.op_type == "Conv"), None)
        if first is None or first.input[1] not in constants or constants[first.input[1]].dims[1:-2] != [3]:
            raise ToonfitError(f"The network of {self._path} does not begin with a convolution of colours.")
        return numpy_helper.to_array(constants[first.input[1]])[:, :: -1 if self.description.channels == "bgr" else 1]

    def _read_model(self) -> Any:
        import onnx

        model, layer = onnx.load(self._path.parent / self.description.file, format="protobuf"), self.description.layer
        nodes = [node for node in model.graph.node if node.output]
        values = {node.name: node.output[0] for node in nodes} | {name: name for node in nodes for name in node.output}
        if not layer or layer not in values:
            last = ", ".join(node.output[0] for node in nodes[-8:])
            raise ValueError(f"it has no layer {layer!r}; its last ones are {last}")
        del model.graph.output[:]
        model.graph.output.add().name = values[layer]
        return model

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # protobuf's and onnxruntime's errors have no narrower base class
            raise ToonfitError(f"Cannot use the network of {self._path}: {' '.join(str(error).split())}") from error
