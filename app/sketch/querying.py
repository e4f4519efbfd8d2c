"""Ranking a library's albums for a sketch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument, whole_number
from toonfit.io.paths import StrPath
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, log_note
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.sketches import marqs
from toonfit.recognition.sketches.albums import AlbumRanker
from toonfit.recognition.sketches.rendering import embed_query
from toonfit.recognition.sketches.strokes import Strokes, rasterized
from toonfit.sketch.library import Library
from toonfit.sketch.library_file import load
from toonfit.sketch.reading import Drawing, Sketch, read_sketches
from toonfit.viz.sheets import MOST_COLUMNS, MOST_ROWS, TILE_SIDE, Tile, check_picture, write_sheet

Method = Literal["network", "marqs"]


@dataclass(frozen=True)
class RankedAlbum:
    """An album with its score for a query."""

    album: str
    score: float  # 0 to 1
    files: tuple[str, ...]


@dataclass(frozen=True)
class AlbumRanking:
    """The albums for one sketch, or why it could not be used."""

    albums: list[RankedAlbum]  # best first
    error: str | None = None


def query(
    library: Library | StrPath,
    sketches: Drawing | Sequence[Drawing],
    *,
    method: Method = "network",
    top: int | None = None,
    picture: StrPath | None = None,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    notify: Notify = log_note,
) -> list[AlbumRanking]:
    """Rank a library's albums for each sketch.

    Parameters
    ----------
    library : Library or path
        The library, or its file.
    sketches : path, image, strokes, or a list of them
        As for `add`.
    method : {"network", "marqs"}
        Compare embeddings, or the four global features of MARQS, which need no network.
    top : int, optional
        The most albums to give for each sketch. The default is all.
    picture : path, optional
        A PNG to draw the sketches and their best albums in.
    network : str, optional
        Where the ONNX file's description is now, if the library was made with one that has moved.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    jobs : int, optional
        The number of threads. The default is one for each core.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    list of AlbumRanking
        One for each sketch, in order. An empty or unreadable one has an `error` and no albums.

    Raises
    ------
    ToonfitError
        If the library cannot be read, `method` is unknown, or `top` is not a whole number from 1.

    Examples
    --------
    >>> from toonfit import sketch
    >>> _ = sketch.add("my.library", "drawings/cup/mug.svg", "Breakfast")
    >>> _ = sketch.add("my.library", "drawings/motorcycle/tourer.svg", "Road trip")
    >>> sketch.query("my.library", "drawings/cup/espresso.svg")[0].albums[0].album
    'Breakfast'
    """
    check_picture(picture)
    top = None if top is None else whole_number(top, "top", 1)
    opened, owner = (
        (library, "The library") if isinstance(library, Library) else (load(path_argument(library, "library")), library)
    )
    if method not in ("network", "marqs"):
        raise ToonfitError(f"The method is network or marqs, not {method!r}.")
    score = _by_marqs(opened) if method == "marqs" else _by_network(opened, owner, network, weights)

    def answer(sketch: Sketch | Note) -> AlbumRanking:
        if isinstance(sketch, Note):
            return AlbumRanking([], sketch.text)
        scores = score(sketch.strokes)
        best = ((opened.albums[index], float(scores[index])) for index in np.argsort(-scores, kind="stable")[:top])
        return AlbumRanking([RankedAlbum(album.name, round(value, 4), album.files) for album, value in best])

    asked = list(read_sketches(sketches, notify))
    for note in (one for one in asked if isinstance(one, Note)):
        notify(note)
    with workers(jobs) as map_fn:
        answers = list(map_fn(answer, asked))
    if picture is not None:
        _draw(picture, opened, asked, answers)
    return answers


def _by_marqs(library: Library) -> Callable[[Strokes], Floats]:
    examples = np.concatenate([album.features for album in library.albums])
    albums = np.repeat(np.arange(len(library.albums)), [album.examples for album in library.albums])
    return lambda strokes: marqs.scores(marqs.features(strokes), examples, albums)


def _by_network(
    library: Library, owner: object, network: str | None, weights: StrPath | None
) -> Callable[[Strokes], Floats]:
    encoder = Encoder.matching(library.network, owner, network, weights)
    rank = AlbumRanker([album.centroids for album in library.albums])

    def score(strokes: Strokes) -> Floats:
        rotations = embed_query(strokes, encoder)
        if rotations.shape[1] != library.albums[0].centroids.means.shape[1]:
            raise ToonfitError(f"{owner} is damaged: it does not fit its network, {library.network.name}.")
        return rank(rotations)

    return score


def _draw(path: StrPath, library: Library, asked: Sequence[Sketch | Note], answers: Sequence[AlbumRanking]) -> None:
    def tile(strokes: Strokes, caption: str) -> Tile:
        return Tile(rasterized(strokes, TILE_SIDE, pen=0.015), caption)

    albums = {album.name: album for album in library.albums}
    rows = [
        [tile(sketch.strokes, f"query\n{sketch.name}")]
        + [
            tile(albums[one.album].strokes(), f"{one.score:.2f}\n{one.album}")
            for one in answer.albums[: MOST_COLUMNS - 1]
        ]
        for sketch, answer in zip(asked[:MOST_ROWS], answers, strict=False)
        if isinstance(sketch, Sketch)
    ]
    write_sheet(path, rows)
