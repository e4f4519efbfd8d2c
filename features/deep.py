"""The deep feature set: DINOv2's patch tokens."""

from pathlib import Path

import numpy as np

from toonfit.base.arrays import Pixels
from toonfit.base.geometry import unit
from toonfit.features.dinov2 import Dinov2
from toonfit.features.maps import CELL, FeatureMap, FeatureSpec

BLOCKS = (9, 12)  # the earlier block knows where a part is, the last what it belongs to


class DeepFeatures:
    def __init__(self, weights: Path | None = None) -> None:
        self._network = Dinov2(blocks=BLOCKS, weights=weights, cached=True)
        self.spec = FeatureSpec("deep", self._network.name, self._network.revision, f"int8, blocks {BLOCKS}")

    def __call__(self, image: Pixels) -> FeatureMap:
        tokens = unit(self._network(image))
        cells = np.concatenate(list(tokens[:, 1:]), axis=1) / np.float32(np.sqrt(len(tokens)))
        grid = cells.reshape(image.shape[0] // CELL, image.shape[1] // CELL, -1)
        return FeatureMap(grid, summary=tokens[-1, 0].copy(), details=grid.shape[2] - tokens.shape[2])
