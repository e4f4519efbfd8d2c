"""Asking a search index."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels
from toonfit.io.arguments import path_argument, whole_number
from toonfit.io.images import UnreadableError, is_source, read_photo
from toonfit.io.listing import find_drawings
from toonfit.io.paths import StrPath, as_text, path_of
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, log_note
from toonfit.recognition import retrieval
from toonfit.recognition.boxes import in_pixels
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.sketches.rendering import silhouette_image
from toonfit.search.index_file import SearchIndex, open_store
from toonfit.search.indexing import OVERSAMPLING
from toonfit.sketch.reading import Drawing, checked_strokes, listed
from toonfit.viz.sheets import MOST_COLUMNS, MOST_ROWS, Tile, check_picture, thumbnail, write_sheet

SCORED_AT_ONCE = 1 << 21  # values of vectors


@dataclass(frozen=True)
class SearchMatch:
    """An indexed photo that is like a query."""

    image: str  # its absolute path when it was indexed
    score: float  # 0 to 1
    box: tuple[float, ...]  # x, y, width and height of the window that is most like the query


@dataclass(frozen=True)
class SearchResult:
    """The matches of one query, or why it could not be read."""

    query: str
    matches: list[SearchMatch]  # best first
    error: str | None = None


class _EmbeddedQuery(NamedTuple):
    pixels: Pixels
    wholes: Floats
    parts: Floats | None  # None for a drawing, or another thing on a plain ground


def query(
    index: StrPath,
    queries: Drawing | Sequence[Drawing],
    *,
    top: int = 10,
    picture: StrPath | None = None,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    notify: Notify = log_note,
) -> list[SearchResult]:
    """Find the indexed photos that are most like each query.

    Parameters
    ----------
    index : path
        The file that `toonfit.search.index` wrote.
    queries : path, image, strokes, or a list of them
        Photos, crops, drawings or folders of them. Strokes are as for `toonfit.sketch.add`.
    top : int
        The most matches to give for each query.
    picture : path, optional
        A PNG to draw the queries and their matches in.
    network : str, optional
        Where the ONNX file's description is now, if the index was made with one that has moved.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    jobs : int, optional
        The number of threads. The default is one for each core.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    list of SearchResult
        One for each query, in order. An unreadable query has an `error` and no matches.

    Raises
    ------
    ToonfitError
        If the index cannot be read, or `top` is not a whole number from 1.

    Examples
    --------
    >>> from toonfit import search
    >>> _ = search.index(["photos/coffee.png", "photos/chelsea.png"], "photos.index")
    >>> search.query("photos.index", "drawings/cup/espresso.svg", top=1)[0].matches[0].image
    '...coffee.png'
    """
    check_picture(picture)
    top, index = whole_number(top, "top", 1), path_argument(index, "index")
    given, results, rows = list(_named(queries, notify)), [], list[list[Tile]]()
    with open_store(index) as store, workers(jobs) as map_fn:
        encoder = Encoder.matching(store.network, index, network, weights)
        for (name, _), embedded in zip(given, map_fn(lambda one: _embed(one[1], encoder), given), strict=True):
            if isinstance(embedded, Note):
                notify(embedded)
                results.append(SearchResult(name, [], embedded.text))
                continue
            results.append(SearchResult(name, _matches(store, embedded, top, encoder)))
            if picture is not None and len(rows) < MOST_ROWS:
                tiles = map(_tile, results[-1].matches[: MOST_COLUMNS - 1])
                rows.append([Tile(thumbnail(embedded.pixels), f"query\n{name}"), *tiles])
    if picture is not None:
        write_sheet(picture, rows)
    return results


def _named(queries: Drawing | Sequence[Drawing], notify: Notify) -> Iterator[tuple[str, Drawing]]:
    for number, one in enumerate(listed(queries), 1):
        if not isinstance(one, str | os.PathLike):
            yield str(number), one
        elif Path(one).is_dir():
            yield from ((as_text(Path(one, name)), path) for name, path in find_drawings(one, notify=notify))
        else:
            yield as_text(one), one


def _embed(source: Drawing, encoder: Encoder) -> _EmbeddedQuery | Note:
    if not is_source(source):
        pixels = silhouette_image(checked_strokes(source, "The query"))
    else:
        try:
            pixels = read_photo(source, OVERSAMPLING * encoder.side).pixels
        except UnreadableError as error:
            return Note(str(error), unreadable=True)
    if retrieval.has_plain_background(pixels):
        return _EmbeddedQuery(pixels, encoder(pixels)[None], None)
    parts = retrieval.embed_windows(pixels, encoder)
    return _EmbeddedQuery(pixels, np.concatenate([parts[:1], retrieval.embed_variants(pixels, encoder)]), parts)


def _matches(store: SearchIndex, embedded: _EmbeddedQuery, top: int, encoder: Encoder) -> list[SearchMatch]:
    def match(photos: Floats) -> tuple[Floats, Ints]:
        if embedded.parts is None:
            return retrieval.match_subject(subject_embeddings[0], encoder.subject_embedding(photos))
        return retrieval.match(embedded.wholes, embedded.parts, photos)

    depth, subject_embeddings = embedded.wholes.shape[1], encoder.subject_embedding(embedded.wholes)
    with store.reading():
        numbers = store.nearest(subject_embeddings, max(retrieval.SHORTLIST, 2 * top))
        if not len(numbers):
            return []
        step = max(1, SCORED_AT_ONCE // (depth * len(retrieval.WINDOWS)))
        batches = (store.vectors(numbers[start : start + step], depth) for start in range(0, len(numbers), step))
        scores, windows = (np.concatenate(parts) for parts in zip(*map(match, batches), strict=True))
        matches = []
        for position in np.argsort(-scores, kind="stable")[:top]:
            image, width, height = store.name_and_size(int(numbers[position]))
            box = in_pixels(retrieval.WINDOWS[windows[position]], width, height)
            matches.append(SearchMatch(image, round(float(scores[position].clip(0, 1)), 4), tuple(box.tolist())))
    return matches


def _tile(match: SearchMatch) -> Tile:
    return Tile(thumbnail(path_of(Path(), match.image)), f"{match.score:.2f}\n{match.image}")
