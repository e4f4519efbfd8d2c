"""A sketch library's file. The stored field names are the format, whatever the working classes call them."""

import numpy as np
from msgspec import Struct

from toonfit.base.arrays import Floats, Ints
from toonfit.io.paths import StrPath
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.sketches import marqs
from toonfit.recognition.sketches.albums import Centroids
from toonfit.sketch.library import Album, Library
from toonfit.store.archive import Archive
from toonfit.store.network_schema import StoredNetwork


class StoredCentroids(Struct):
    means: Floats
    counts: Ints


class StoredAlbum(Struct):
    name: str
    files: tuple[str, ...]
    groups: StoredCentroids
    features: Floats
    points: Ints


class StoredLibrary(Struct):
    network: StoredNetwork
    albums: tuple[StoredAlbum, ...]


def _to_stored(library: Library) -> StoredLibrary:
    albums = (
        StoredAlbum(
            one.name, one.files, StoredCentroids(one.centroids.means, one.centroids.counts), one.features, one.points
        )
        for one in library.albums
    )
    return StoredLibrary(StoredNetwork(library.network.name, library.network.revision), tuple(albums))


def _from_stored(stored: StoredLibrary) -> Library:
    albums = (
        Album(one.name, one.files, Centroids(one.groups.means, one.groups.counts), one.features, one.points)
        for one in stored.albums
    )
    return Library(NetworkSpec(stored.network.name, stored.network.revision), tuple(albums))


def _check(library: Library) -> None:
    for album in library.albums:
        centroids, depth = album.centroids, library.albums[0].centroids.means.shape[1]
        fitting = (
            centroids.means.shape == (*centroids.counts.shape, depth)
            and centroids.counts.min() > 0
            and album.features.shape[1:] == (len(marqs.FEATURES),)
            and album.points.shape[1:] == (4,)
            and np.isfinite(centroids.means).all()
            and np.isfinite(album.features.max())
        )
        if not fitting:
            raise ValueError("an album's parts do not fit together")
    if not library.albums:
        raise ValueError("it has no album")


LIBRARY_FILE: Archive[Library] = Archive("sketch library", 1, StoredLibrary, _to_stored, _from_stored, check=_check)


def load(path: StrPath) -> Library:
    """Open a sketch library's file.

    Parameters
    ----------
    path : path
        The file that `add` wrote.

    Returns
    -------
    Library
        The albums, with their files and examples.

    Raises
    ------
    ToonfitError
        If the file is missing, damaged, of another kind or from a newer release.

    Examples
    --------
    >>> from toonfit import sketch
    >>> _ = sketch.add("my.library", "drawings/cup/mug.svg", "Breakfast")
    >>> [album.name for album in sketch.load("my.library").albums]
    ['Breakfast']
    """
    return LIBRARY_FILE.load(path)
