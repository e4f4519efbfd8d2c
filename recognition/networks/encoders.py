"""Frozen networks that embed a whole picture as one vector, opened by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import unit
from toonfit.features import dinov2
from toonfit.features.weights import Checkpoint, load_tensors, local_file
from toonfit.recognition.networks import convnets
from toonfit.recognition.networks.onnx_file import OnnxFile
from toonfit.recognition.networks.vector_cache import VectorCache

LOW_RESOLUTION_SIDE = 112  # a quarter of the work
CONTEXT_WEIGHT = 2  # weight of the patches' mean against the class token: it differs less between pictures
RECIPE = "1"  # goes up when the same weights come to give other vectors, so that stored ones are not mixed with them

# From a square RGB picture to its vector and its last (channels, rows, columns) feature maps.
Forward: TypeAlias = Callable[[Pixels], tuple[Floats, Floats]]


@dataclass(frozen=True)
class NetworkSpec:
    """All that decides a vector's value. Vectors made under different revisions do not mix."""

    name: str  # a built-in network, or the path of an ONNX file's description
    revision: str


def _dinov2(size: Any, weights: Path | None) -> Forward:
    network = dinov2.Dinov2(size, blocks=(dinov2.BLOCKS,), weights=weights)

    def run(image: Pixels) -> tuple[Floats, Floats]:
        # The class token says what the subject is, and the mean of the patches what surrounds it.
        tokens, cells = network(image)[0], len(image) // dinov2.PATCH
        vector = np.concatenate([unit(tokens[0]), CONTEXT_WEIGHT * unit(tokens[1:].mean(axis=0))])
        return vector, tokens[1:].T.reshape(-1, cells, cells)

    return run


def _convnet(name: str, layer: str, weights: Path | None) -> Forward:
    network = convnets.ConvNet(name, layer, weights)

    def run(image: Pixels) -> tuple[Floats, Floats]:
        values, maps = network(image)
        return values.ravel() if name == "vgg16" else values.mean(axis=(1, 2)), maps

    return run


@dataclass(frozen=True)
class _BuiltIn:
    checkpoint: Checkpoint
    load: Callable[[Path | None], Forward]
    first_layer: str
    low_resolution_side: int = convnets.SIDE
    parts: int = 1  # of its vector, the subject's first


BUILT_IN = {
    **{
        f"dinov2-{size}": _BuiltIn(
            checkpoint,
            partial(_dinov2, size),
            "embeddings.patch_embeddings.projection.weight",
            LOW_RESOLUTION_SIDE,
            parts=2,
        )
        for size, checkpoint in dinov2.CHECKPOINTS.items()
    },
    **{
        f"vgg16-{layer}": _BuiltIn(
            convnets.CHECKPOINTS["vgg16"], partial(_convnet, "vgg16", layer), "features.0.weight"
        )
        for layer in ("conv", "fc6", "fc7")
    },
    **{
        name: _BuiltIn(convnets.CHECKPOINTS[name], partial(_convnet, name, "conv"), "conv1.weight")
        for name in ("resnet18", "resnet50")
    },
}


class Encoder:
    """A network by its name in `BUILT_IN`, or by the path of a JSON file that describes an ONNX file.

    The network loads when a picture is first missing from the cache. Threads may share one encoder.
    """

    def __init__(self, name: str, weights: str | PathLike[str] | None = None) -> None:
        if not isinstance(name, str | PathLike) or not isinstance(weights, str | PathLike | None):
            raise ToonfitError("network must be a name or a path, and weights a path.")
        name = str(name)
        self._weights, self._loading = Path(weights) if weights else None, Lock()
        self._source: _BuiltIn | OnnxFile
        if name in BUILT_IN:
            self._source, self.side = BUILT_IN[name], convnets.SIDE
            self.spec = NetworkSpec(name, f"{name} {self._source.checkpoint.revision} {RECIPE}")
        elif name.lower().endswith(".json"):
            self._source = OnnxFile(Path(name))
            self.side = self._source.description.size
            self.spec = NetworkSpec(str(Path(name).absolute()), f"{self._source.digest} {RECIPE}")
        else:
            raise ToonfitError(
                f"There is no network {name!r}. Choose from {', '.join(BUILT_IN)}, "
                "or give a .json file that describes an ONNX file."
            )
        self._low_resolution_side = BUILT_IN[name].low_resolution_side if name in BUILT_IN else self.side
        self._cache = VectorCache(self.spec.revision)

    @classmethod
    def matching(
        cls, spec: NetworkSpec, owner: object, name: str | None, weights: str | PathLike[str] | None
    ) -> "Encoder":
        """Open the network that made the stored `owner`. The user may `name` it, since an ONNX file can move."""
        encoder = cls(name or spec.name, weights)
        if encoder.spec.revision != spec.revision:
            other = "another version of it" if encoder.spec.name == spec.name else encoder.spec.name
            raise ToonfitError(f"{owner} was made with the network {spec.name}, and this is {other}.")
        return encoder

    def __call__(self, image: Pixels, *, low_resolution: bool = False) -> Floats:
        """Embed an RGB picture of any shape as a unit vector. `low_resolution` is quicker, if the network allows it."""
        square = _squared(image, self._low_resolution_side if low_resolution else self.side)
        return self._cache.fetch(square, lambda: unit(self._run()(square)[0]))

    def subject_embedding(self, vectors: Floats) -> Floats:
        """Keep the part of embeddings that tells the subject from its context: DINOv2's class token, or else all."""
        parts = self._source.parts if isinstance(self._source, _BuiltIn) else 1
        return unit(vectors[..., : vectors.shape[-1] // parts])

    def maps(self, image: Pixels) -> Floats:
        """The last feature maps, (channels, rows, columns)."""
        return self._run()(_squared(image, self.side))[1]

    def filters(self) -> Floats:
        """The first layer's weights, (filters, 3, rows, columns) in RGB."""
        source = self._source
        if isinstance(source, OnnxFile):
            return source.filters()
        return load_tensors(source.checkpoint, local_file(source.checkpoint, self._weights))[source.first_layer]

    def _run(self) -> Forward:
        with self._loading:
            return self._loaded

    @cached_property
    def _loaded(self) -> Forward:
        return self._source.load() if isinstance(self._source, OnnxFile) else self._source.load(self._weights)


def _squared(image: Pixels, side: int) -> Pixels:
    """Resize to a square. Cropping would lose what is at the edges."""
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))
