"""A library of albums, and its file."""

from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.io.paths import StrPath
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.sketches import marqs
from toonfit.recognition.sketches.albums import Centroids
from toonfit.recognition.sketches.strokes import Strokes
from toonfit.store.archive import Archive


@dataclass(frozen=True)
class Album:
    name: str
    files: tuple[str, ...]  # absolute paths; the files themselves stay where they are
    groups: Centroids
    features: Floats  # (examples, 4): MARQS's
    # The examples themselves, so that a later release can describe them anew: (example, stroke, x, y) for each point.
    points: Ints

    @property
    def examples(self) -> int:
        return len(self.features)

    def strokes(self) -> Strokes:
        """Of the first example, which stands for the album in pictures."""
        own = self.points[self.points[:, 0] == 0]
        return tuple(np.split(own[:, 2:].astype(np.float32), np.flatnonzero(np.diff(own[:, 1])) + 1))


@dataclass(frozen=True)
class Library:
    network: NetworkSpec
    albums: tuple[Album, ...]


def _check(library: Library) -> None:
    for album in library.albums:
        groups, depth = album.groups, library.albums[0].groups.means.shape[1]
        fitting = (
            groups.means.shape == (*groups.counts.shape, depth)
            and groups.counts.min() > 0
            and album.features.shape[1:] == (len(marqs.FEATURES),)
            and album.points.shape[1:] == (4,)
            and np.isfinite(groups.means).all()
            and np.isfinite(album.features.max())
        )
        if not fitting:
            raise ValueError("an album's parts do not fit together")
    if not library.albums:
        raise ValueError("it has no album")


LIBRARY_FILE: Archive[Library] = Archive("sketch library", 1, Library, check=_check)


def load(path: StrPath) -> Library:
    """Open the file that `add` wrote."""
    return LIBRARY_FILE.load(path)
