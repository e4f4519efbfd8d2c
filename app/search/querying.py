"""Asking a search index."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.io.images import UnreadableError, read_photo
from toonfit.io.listing import find_drawings
from toonfit.io.paths import StrPath, as_text, path_of
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, log_note
from toonfit.recognition import retrieval
from toonfit.recognition.boxes import in_pixels
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.sketches.rendering import painted
from toonfit.search.indexing import DETAIL
from toonfit.search.store import SearchIndex, open_store
from toonfit.sketch.reading import Drawing, checked_strokes, listed
from toonfit.viz.sheets import MOST_COLUMNS, MOST_ROWS, Tile, check_picture, thumbnail, write_sheet

SCORED_AT_ONCE = 1 << 21  # values of vectors


@dataclass(frozen=True)
class SearchMatch:
    image: str  # its absolute path when it was indexed
    score: float  # 0 to 1
    box: tuple[float, ...]  # x, y, width and height of the window that is most like the query


@dataclass(frozen=True)
class SearchResult:
    query: str
    matches: list[SearchMatch]  # best first
    error: str | None = None


class _Query(NamedTuple):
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
    """The `top` photos for each query, in the order given, drawn in the PNG `picture` if one is named.

    A query is a file, a folder, an array of pixels, or strokes as for `toonfit.sketch`. One that cannot be read has
    an answer with an `error` and no matches.
    """
    check_picture(picture)
    if top < 1:
        raise ToonfitError(f"top must be at least 1, not {top}.")
    given, answers, rows = list(_named(queries)), [], list[list[Tile]]()
    with open_store(index) as store, workers(jobs) as map_fn:
        encoder = Encoder.matching(store.network, index, network, weights)
        for (name, _), asked in zip(given, map_fn(lambda one: _describe(one[1], encoder), given), strict=True):
            if isinstance(asked, Note):
                notify(asked)
                answers.append(SearchResult(name, [], asked.text))
                continue
            answers.append(SearchResult(name, _matches(store, asked, top, encoder)))
            if picture is not None and len(rows) < MOST_ROWS:
                tiles = map(_tile, answers[-1].matches[: MOST_COLUMNS - 1])
                rows.append([Tile(thumbnail(asked.pixels), f"query\n{name}"), *tiles])
    if picture is not None:
        write_sheet(picture, rows)
    return answers


def _named(queries: Drawing | Sequence[Drawing]) -> Iterator[tuple[str, Drawing]]:
    for number, one in enumerate(listed(queries), 1):
        if not isinstance(one, str | os.PathLike):
            yield str(number), one
        elif Path(one).is_dir():
            yield from ((as_text(Path(one, name)), path) for name, path in find_drawings(one))
        else:
            yield as_text(one), one


def _describe(source: Drawing, encoder: Encoder) -> _Query | Note:
    if not isinstance(source, str | os.PathLike | np.ndarray):
        pixels = painted(checked_strokes(source, "The query"))
    else:
        try:
            pixels = read_photo(source, DETAIL * encoder.side).pixels
        except UnreadableError as error:
            return Note(str(error), unreadable=True)
    if retrieval.stands_alone(pixels):
        return _Query(pixels, encoder(pixels)[None], None)
    parts = retrieval.describe_windows(pixels, encoder)
    return _Query(pixels, np.concatenate([parts[:1], retrieval.describe_wholes(pixels, encoder)]), parts)


def _matches(store: SearchIndex, asked: _Query, top: int, encoder: Encoder) -> list[SearchMatch]:
    def match(photos: Floats) -> tuple[Floats, Ints]:
        if asked.parts is None:
            return retrieval.match_subject(subjects[0], encoder.subject_of(photos))
        return retrieval.match(asked.wholes, asked.parts, photos)

    depth, subjects = asked.wholes.shape[1], encoder.subject_of(asked.wholes)
    with store.reading():
        numbers = store.nearest(subjects, max(retrieval.SHORTLIST, 2 * top))
        if not len(numbers):
            return []
        step = max(1, SCORED_AT_ONCE // (depth * len(retrieval.WINDOWS)))
        batches = (store.vectors(numbers[start : start + step], depth) for start in range(0, len(numbers), step))
        scores, windows = (np.concatenate(parts) for parts in zip(*map(match, batches), strict=True))
        matches = []
        for place in np.argsort(-scores, kind="stable")[:top]:
            entry = store.entry(int(numbers[place]))
            box = in_pixels(retrieval.WINDOWS[windows[place]], entry.width, entry.height)
            matches.append(SearchMatch(entry.image, round(float(scores[place].clip(0, 1)), 4), tuple(box.tolist())))
    return matches


def _tile(match: SearchMatch) -> Tile:
    return Tile(thumbnail(path_of(Path(), match.image)), f"{match.score:.2f}\n{match.image}")
