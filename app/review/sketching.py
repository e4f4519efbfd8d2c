"""Searching a sketch library and a search index from the pad, and learning from a confirmed result."""

from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from toonfit import search, sketch
from toonfit.base.arrays import Pixels, Points
from toonfit.base.errors import ToonfitError
from toonfit.io.images import read_photo
from toonfit.io.paths import StrPath, path_of
from toonfit.search.index_file import open_store
from toonfit.store.catalogue import UnknownError
from toonfit.store.review_schema import PadStrokes
from toonfit.viz.overlay import THUMBNAIL_SIDE

CONFIRMED_FILE = "confirmed-sketches.toonfit"  # in the results folder: a sketch library with an album for each photo
MOST_ALBUMS, MOST_CONFIRMED, MOST_PHOTOS = 8, 4, 12


class Query(Struct):
    strokes: PadStrokes

    def arrays(self) -> list[Points]:
        return [np.array(stroke, float) for stroke in self.strokes]


class Confirmation(Query):
    kind: Literal["album", "photo"]
    name: str


class Removal(Struct):
    kind: Literal["album", "photo"]
    name: str
    example: int | None = None  # its number from 1, or else all of them


class AlbumMatch(Struct):
    name: str
    score: float
    examples: int
    files: list[str]  # only their names: they are not the run's, so they are not served
    strokes: list[list[list[float]]]  # of its first example


class PhotoMatch(Struct):
    name: str
    score: float


class Matches(Struct):
    """Each list is best first. Their scores are of different kinds, so they are not merged."""

    albums: list[AlbumMatch]
    confirmed: list[PhotoMatch]  # by the likeness of the sketches that they were confirmed for
    photos: list[PhotoMatch]


class Sketching:
    def __init__(self, folder: Path, library: StrPath | None, index: StrPath | None, weights: StrPath | None) -> None:
        self.library, self.index = library, index
        self._confirmed, self._weights = folder / CONFIRMED_FILE, weights
        self._indexed: set[str] = set()
        if library is not None:
            sketch.load(library)  # a wrong file is told at the start
        if index is not None:
            with open_store(index) as store:
                self._indexed = store.images()

    def matches(self, query: Query) -> Matches:
        found = Matches([], [], [])
        if self.library is not None:
            library = sketch.load(self.library)
            albums = {album.name: album for album in library.albums}
            for ranked in self._ranked(library, query)[:MOST_ALBUMS]:
                album, files = albums[ranked.album], [Path(file).name for file in ranked.files]
                strokes = [stroke.tolist() for stroke in album.strokes()]
                found.albums.append(AlbumMatch(album.name, ranked.score, album.examples, files, strokes))
        if self.index is not None:
            [answer] = search.query(self.index, query.arrays(), top=MOST_PHOTOS, weights=self._weights, jobs=1)
            found.photos = [PhotoMatch(match.image, match.score) for match in answer.matches]
            self._indexed.update(match.image for match in answer.matches)  # the index may have grown
            if self._confirmed.exists():
                known = self._ranked(sketch.load(self._confirmed), query)
                photos = (PhotoMatch(file, one.score) for one in known for file in one.files if file in self._indexed)
                found.confirmed = list(photos)[:MOST_CONFIRMED]
        return found

    def confirm(self, confirmation: Confirmation) -> None:
        """File the sketch under an album, which may be new, or under a photo of the index."""
        strokes, name = confirmation.arrays(), confirmation.name
        files = [self._path_of(name)] if confirmation.kind == "photo" else []
        sketch.add(self._file_of(confirmation.kind), strokes, name, files=files, weights=self._weights, jobs=1)

    def examples(self, kind: str, name: str) -> list[list[list[list[float]]]]:
        """The strokes of each sketch that is filed under an album, or was confirmed for a photo."""
        path = self._file_of(kind)
        albums = [one for one in sketch.load(path).albums if one.name == name] if path.exists() else []
        return [[stroke.tolist() for stroke in one.strokes(at)] for one in albums for at in range(one.examples)]

    def remove(self, removal: Removal) -> None:
        path = self._file_of(removal.kind)
        first, *others = sketch.load(path).albums
        whole = removal.example is None or removal.example == first.examples == 1
        if path == self._confirmed and not others and first.name == removal.name and whole:
            path.unlink()  # a library cannot be empty, and this one is the page's own
        else:
            sketch.remove(path, removal.name, example=removal.example, weights=self._weights)

    def _file_of(self, kind: str) -> Path:
        if kind == "photo":
            return self._confirmed
        if self.library is None:
            raise ToonfitError("The review was started without a sketch library (--library).")
        return Path(self.library)

    def thumbnail(self, name: str) -> Pixels:
        return read_photo(self._path_of(name), THUMBNAIL_SIDE).pixels

    def _path_of(self, name: str) -> Path:
        if name not in self._indexed:
            raise UnknownError(f"{name} is not one of the index's photos.")
        return path_of(Path(), name)

    def _ranked(self, library: sketch.Library, query: Query) -> list[sketch.RankedAlbum]:
        [answer] = sketch.query(library, query.arrays(), weights=self._weights, jobs=1, notify=lambda _: None)
        if answer.error:
            raise ToonfitError(answer.error)
        return answer.albums
