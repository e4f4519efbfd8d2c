"""Reading sketches: Quick, Draw! ndjson, SVG, images, and strokes or pixels in memory."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.io.images import Source, is_source, read_drawing
from toonfit.io.listing import find_photos
from toonfit.io.paths import DRAWING_SUFFIXES, as_text
from toonfit.io.tables import read_text
from toonfit.progress import Note, Notify, log_note
from toonfit.recognition.sketches.strokes import Strokes, normalised

# Each stroke is Quick, Draw!'s lists [xs, ys] or [xs, ys, times], or a numpy array of shape (points, 2).
GivenStrokes: TypeAlias = Sequence[Sequence[Sequence[float]] | np.ndarray[Any, Any]]
Drawing: TypeAlias = Source | GivenStrokes

STROKE_SUFFIXES = frozenset({".ndjson", ".jsonl", ".json"})
MAX_POINTS, MAX_STROKES = 100_000, 5_000  # in one sketch; a minute of drawing gives a tenth of that
PICTURE_SIDE = 1024


class Sketch(NamedTuple):
    name: str  # where it came from, for messages
    album: str | None  # the one that its file suggests
    strokes: Strokes


class _QuickDrawLine(msgspec.Struct):
    drawing: list[list[list[float]]]
    word: str | None = None


def listed(drawings: Any) -> Sequence[Drawing]:
    """Make a list of one drawing or several. Strokes are told from a list of drawings by how deep the numbers lie."""
    first, depth = drawings, 0
    while isinstance(first, list | tuple):
        first, depth = next((part for part in first if not isinstance(part, list | tuple) or part), 0), depth + 1
    if isinstance(first, np.ndarray) and first.shape[1:] == (2,):
        several = depth > 1
    else:
        several = depth > 0 if is_source(first) and not isinstance(first, np.generic) else depth > 3
    return list(drawings) if several else [drawings]


def read_sketches(drawings: Drawing | Sequence[Drawing], notify: Notify = log_note) -> Iterator[Sketch | Note]:
    """Yield each sketch in order, or in its place a note of why it cannot be used."""
    for number, drawing in enumerate(listed(drawings), 1):
        if not isinstance(drawing, str | os.PathLike):
            yield _attempt(f"Sketch {number}", None, drawing)
        elif not Path(drawing).is_dir():
            yield from _read_file(Path(drawing))
        else:
            suffixes = STROKE_SUFFIXES | DRAWING_SUFFIXES
            for name, path in find_photos(drawing, suffixes=suffixes, noun="sketches", notify=notify):
                yield from _read_file(path, name.partition("/")[0] if "/" in name else None)


def checked_strokes(given: Any, name: str) -> Strokes:
    """Validate and normalise strokes. An error's message begins with `name`."""
    try:
        strokes = [_points(stroke) for stroke in given]
    except (ValueError, TypeError, LookupError, OverflowError):
        raise ToonfitError(f"{name} has a stroke that is not [xs, ys], two lists of numbers of one length.") from None
    if len(strokes) > MAX_STROKES or sum(map(len, strokes)) > MAX_POINTS:
        raise ToonfitError(f"{name} is over the limit of {MAX_STROKES:,} strokes or {MAX_POINTS:,} points.")
    points = np.concatenate([np.zeros((0, 2)), *strokes])
    if not (np.abs(points) < 1e100).all():
        raise ToonfitError(f"{name} has a coordinate that is not a usable number.")
    if not len(points) or np.ptp(points, axis=0).max() <= 1e-9 * max(np.abs(points).max(), 1e-9):
        raise ToonfitError(f"{name} is empty: it has no line.")
    return normalised(strokes)


def _points(stroke: Any) -> np.ndarray[Any, Any]:
    if isinstance(stroke, np.ndarray):
        points = stroke.astype(np.float64)
    else:
        points = np.array(stroke[:2] if len(stroke) == 3 else stroke or [[], []], np.float64).T
        if len(stroke) == 3 and len(stroke[2]) not in (0, len(points)):
            raise ValueError
    if points.shape[1:] != (2,):
        raise ValueError
    return points


def _read_file(path: Path, album: str | None = None) -> Iterator[Sketch | Note]:
    name = as_text(path)
    if path.suffix.lower() not in STROKE_SUFFIXES:
        yield _attempt(name, album, path)
        return
    try:
        text = read_text(path)
    except (ToonfitError, OSError) as error:
        yield Note(str(error), unreadable=True)
        return
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        yield Note(f"{name} is empty: it has no sketch.", unreadable=True)
    for number, line in lines:
        try:
            record = msgspec.json.decode(line, type=_QuickDrawLine)
        except (msgspec.MsgspecError, RecursionError) as error:
            yield Note(f'{name}, line {number} is not a whole {{"drawing": [...]}}: {error}', unreadable=True)
        else:
            yield _attempt(f"{name}, line {number}", record.word or album, record.drawing)


def _attempt(name: str, album: str | None, drawing: Drawing) -> Sketch | Note:
    try:
        if is_source(drawing):
            from toonfit.recognition.sketches.inking import strokes_of

            drawing = strokes_of(read_drawing(drawing, PICTURE_SIDE).pixels)
        return Sketch(name, album, checked_strokes(drawing, name))
    except ToonfitError as error:
        return Note(str(error), unreadable=True)
