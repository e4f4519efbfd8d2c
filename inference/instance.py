"""What localization finds."""

from dataclasses import dataclass, replace

from toonfit.base.arrays import Floats, Points

DEFAULT_MIN_SCORE = 0.5  # scores are calibrated so that this is as likely the object as not
DOUBTFUL_SCORE = 0.2  # a rejected candidate above this is worth a person's glance


@dataclass(frozen=True)
class Instance:
    """One object, in the pixels of the image that was searched."""

    model: int  # its index in the list of models given
    score: float
    mirrored: bool
    outline: tuple[Points, ...]  # rings, filled by the even-odd rule
    landmarks: Points  # in the model's order
    confidence: Floats  # 0 to 1 for each landmark
    traced: bool = False  # it is already outlined on the photo's own pixels

    def scaled(self, scale: tuple[float, float]) -> "Instance":
        """Convert to the pixels of a picture that is this many times as wide and as high."""
        return replace(self, outline=tuple(ring * scale for ring in self.outline), landmarks=self.landmarks * scale)


@dataclass(frozen=True)
class Finding:
    score: float  # the best candidate's, also when it was rejected
    instances: tuple[Instance, ...]  # best first
    doubtful: tuple[Instance, ...] = ()  # candidates under the threshold that a person may still want, best first
