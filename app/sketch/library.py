"""A library of albums."""

from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.sketches.albums import Centroids
from toonfit.recognition.sketches.strokes import Strokes


@dataclass(frozen=True)
class Album:
    """A name with its attached files and example sketches."""

    name: str
    files: tuple[str, ...]  # absolute paths; the files themselves stay where they are
    centroids: Centroids
    features: Floats  # (examples, 4): MARQS's
    # The examples themselves, so that a later release can embed them anew: (example, stroke, x, y) for each point.
    points: Ints

    @property
    def examples(self) -> int:
        return len(self.features)

    def example_points(self) -> list[Ints]:
        """Split `points` by example, into rows of stroke, x and y."""
        return np.split(self.points[:, 1:], np.flatnonzero(np.diff(self.points[:, 0])) + 1)

    def strokes(self, example: int = 0) -> Strokes:
        """Give the strokes of an example, by its index. The first stands for the album in pictures."""
        own = self.points[self.points[:, 0] == example]
        return tuple(np.split(own[:, 2:].astype(np.float32), np.flatnonzero(np.diff(own[:, 1])) + 1))


@dataclass(frozen=True)
class Library:
    """Albums, and the network that embedded their examples."""

    network: NetworkSpec
    albums: tuple[Album, ...]

    @property
    def examples(self) -> int:
        return sum(album.examples for album in self.albums)
