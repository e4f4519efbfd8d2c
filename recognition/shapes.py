"""A found instance's landmark shape, as a further feature for a classifier."""

from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.landmarks.shape.procrustes import align

WEIGHT = 0.5  # a typical shape's length as a feature; embeddings differ from their mean by about as much
MIN_SPREAD = 0.02  # Procrustes distance: less is the landmarks' own jitter, which must not be magnified


@dataclass(frozen=True)
class ShapeSpace:
    """The Procrustes mean of a model's landmarks in the training set, and their spread about it."""

    layout: str  # which landmarks these are; another model's cannot be compared
    mean: Points
    spread: float

    @classmethod
    def of(cls, layout: str, specimens: Floats, mirrored: Mask) -> "ShapeSpace":
        alignment = align(specimens, mirrored)
        spread = np.sqrt(np.square(alignment.shapes - alignment.mean).sum(axis=(1, 2)).mean())
        return cls(layout, alignment.mean, max(float(spread), MIN_SPREAD))

    def feature(self, landmarks: Points, mirrored: bool) -> Floats:
        """Compute the scaled Procrustes residuals, which ignore position, size, rotation and mirroring."""
        shape = align(landmarks[None], np.array([mirrored]), upright=self.mean).shapes[0]
        return np.asarray((shape - self.mean) * (WEIGHT / self.spread), np.float32).ravel()
