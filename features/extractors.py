"""Opening a feature set by name."""

from functools import cache
from pathlib import Path

from toonfit.features.maps import Extractor, FeatureKind


@cache
def open_extractor(kind: FeatureKind = "deep", weights: Path | None = None) -> Extractor:
    """`weights` is a folder with the network's safetensors, in place of the hub."""
    if kind == "classic":
        from toonfit.features.classic import ClassicFeatures

        return ClassicFeatures()

    from toonfit.features.deep import DeepFeatures

    return DeepFeatures(weights)
