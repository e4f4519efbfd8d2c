"""Adding examples to a sketch library, and removing them."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock

from toonfit.base.arrays import Floats, Ints
from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_list, whole_number
from toonfit.io.inputs import without_notes
from toonfit.io.paths import StrPath, absolute, as_text
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, Progress, counted, log_note, silent, tracked
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.sketches import marqs
from toonfit.recognition.sketches.albums import with_examples
from toonfit.recognition.sketches.rendering import embed_example
from toonfit.recognition.sketches.strokes import Strokes, simplified
from toonfit.sketch.library import Album, Library
from toonfit.sketch.library_file import LIBRARY_FILE, load
from toonfit.sketch.reading import Drawing, Sketch, read_sketches

DEFAULT_NETWORK = "dinov2-small"
KEPT_DETAIL = 2  # of the 1024 steps across a stored sketch: a seventh of the pen that it is painted with


class _Example(NamedTuple):
    points: Ints
    embeddings: Floats
    features: Floats  # MARQS's


@dataclass(frozen=True)
class LibraryUpdate:
    """The number of examples that were added or removed, and the library after that."""

    examples: int
    repeated: int  # sketches that their album had already
    library: Library


def add(
    library: StrPath,
    sketches: Drawing | Sequence[Drawing],
    album: str | None = None,
    *,
    files: StrPath | Sequence[StrPath] = (),
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> LibraryUpdate:
    """Add example sketches to an album of a library. A sketch that the album has already is not added again.

    Parameters
    ----------
    library : path
        The library's file, which is made if it is new.
    sketches : path, image, strokes, or a list of them
        Quick, Draw! ndjson, SVG or picture files, folders, images, or lists of strokes. A stroke is ``[xs, ys]`` or
        an array of shape (points, 2).
    album : str, optional
        The album, which is made if it is new. The default is each ndjson line's "word", or each file's subfolder.
    files : path or list of paths
        Files or folders to attach to the album. They stay where they are.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. A new library
        takes dinov2-small by default, and an existing one keeps its own.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    jobs : int, optional
        The number of threads. The default is one for each core.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    LibraryUpdate
        The number of new examples, and the library.

    Raises
    ------
    ToonfitError
        If no sketch is usable, one names no album, an attachment is missing, or `library` is another kind of file.

    Examples
    --------
    >>> from toonfit import sketch
    >>> roof = [[[0, 50, 100, 0], [60, 0, 60, 60]]]
    >>> sketch.add("my.library", roof, "Camping", files="photos").examples
    1
    """
    path = LIBRARY_FILE.check_target(library)
    attached = [_attachment(file) for file in path_list(files, "files")]
    filed = _by_album(read_sketches(sketches, notify), album, notify)
    if attached and len({name for name, _ in filed}) > 1:
        raise ToonfitError("Files are attached to one album at a time, and these sketches are of several.")
    known = _existing(path)
    encoder = Encoder.matching(known.network, path, network, weights) if known else None
    encoder = encoder or Encoder(network or DEFAULT_NETWORK, weights)

    def embed(strokes: Strokes) -> _Example:
        return _Example(_points_of(strokes), embed_example(strokes, encoder), marqs.features(strokes))

    examples: dict[str, list[_Example]] = {name: [] for name, _ in filed}
    with workers(jobs) as map_fn:
        embedded = tracked(map_fn(embed, (strokes for _, strokes in filed)), progress, "Describing", len(filed))
        for (name, _), example in zip(filed, embedded, strict=True):
            examples[name].append(example)

    path.parent.mkdir(parents=True, exist_ok=True)
    with _lock_of(path):  # read again, as another run may have added meanwhile
        known = _existing(path) or Library(encoder.spec, ())
        Encoder.matching(known.network, path, encoder.spec.name, weights)
        albums = {one.name: one for one in known.albums}
        albums |= {name: _extended(albums.get(name), name, some, attached) for name, some in examples.items()}
        grown = replace(known, albums=tuple(albums.values()))
        LIBRARY_FILE.save(grown, path)
    added = grown.examples - known.examples
    return LibraryUpdate(added, len(filed) - added, grown)


def confirm(
    library: StrPath,
    sketch: Drawing,
    album: str,
    *,
    network: str | None = None,
    weights: StrPath | None = None,
    notify: Notify = log_note,
) -> LibraryUpdate:
    """Make a query an example of the existing album that it was meant to find.

    Parameters
    ----------
    library : path
        The library's file.
    sketch : path, image or strokes
        One sketch, as for `add`.
    album : str
        The album's name.
    network : str, optional
        Where the ONNX file's description is now, if the library was made with one that has moved.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    LibraryUpdate
        The number of new examples, 1 or 0, and the library.

    Raises
    ------
    ToonfitError
        If the library has no such album, or `sketch` is not one usable sketch.

    Examples
    --------
    >>> from toonfit import sketch
    >>> _ = sketch.add("my.library", "drawings/cup/mug.svg", "Breakfast")
    >>> sketch.confirm("my.library", "drawings/cup/espresso.svg", "Breakfast").library.albums[0].examples
    2
    """
    _album_named(album, load(library), library)
    if (count := sum(1 for _ in read_sketches(sketch))) != 1:
        raise ToonfitError(f"Confirm one sketch at a time, not {count:,}. To file several under one album, add them.")
    return add(library, sketch, album, network=network, weights=weights, jobs=1, notify=notify)


def remove(
    library: StrPath,
    album: str,
    *,
    example: int | None = None,
    network: str | None = None,
    weights: StrPath | None = None,
) -> LibraryUpdate:
    """Remove an album from a library, or one of its examples. Attached files stay where they are.

    Parameters
    ----------
    library : path
        The library's file.
    album : str
        The album's name.
    example : int, optional
        The example to remove: 1 for the first that was added, and -1 for the latest. By default the whole album goes,
        as it does with its only example.
    network, weights
        As for `confirm`. The album's other examples are embedded again.

    Returns
    -------
    LibraryUpdate
        The number of examples that were removed, and the library.

    Raises
    ------
    ToonfitError
        If there is no such album or example, or the library would be left without any album.

    Examples
    --------
    >>> from toonfit import sketch
    >>> _ = sketch.add("my.library", "drawings/cup/mug.svg", "Breakfast")
    >>> _ = sketch.add("my.library", "drawings/motorcycle/tourer.svg", "Road trip")
    >>> sketch.remove("my.library", "Road trip").examples
    1
    """
    load(library)  # a wrong file is told before a lock is made beside it
    path = LIBRARY_FILE.check_target(library)
    with _lock_of(path):
        known = load(path)
        old, new = _album_named(album, known, path), None
        if example is not None:
            number = whole_number(example, "example", -old.examples)
            if not 0 < abs(number) <= old.examples:
                raise ToonfitError(f"{old.name} has {counted(old.examples, 'example')}, and no number {number}.")
            if kept := np.delete(np.arange(old.examples), number - (number > 0)).tolist():
                encoder, points = Encoder.matching(known.network, path, network, weights), old.example_points()
                examples = [_Example(points[i], embed_example(old.strokes(i), encoder), old.features[i]) for i in kept]
                new = _extended(None, old.name, examples, old.files)
        albums = tuple(filter(None, (new if one is old else one for one in known.albums)))
        if not albums:
            raise ToonfitError(f"{old.name} is the only album of {path}. To be rid of it, delete that file.")
        smaller = replace(known, albums=albums)
        LIBRARY_FILE.save(smaller, path)
    return LibraryUpdate(known.examples - smaller.examples, 0, smaller)


def _lock_of(path: Path) -> BaseFileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def _album_named(name: str, library: Library, path: StrPath) -> Album:
    albums = {one.name: one for one in library.albums}
    if _normalized_name(name) not in albums:
        close = difflib.get_close_matches(str(name), albums, 1)
        raise ToonfitError(f"{path} has no album {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    return albums[_normalized_name(name)]


def _existing(path: Path) -> Library | None:
    return load(path) if path.exists() and path.stat().st_size else None


def _attachment(file: StrPath) -> str:
    if not Path(file).exists():
        raise ToonfitError(f"There is no file or folder {file} to attach.")
    return as_text(absolute(file))


def _by_album(outcomes: Iterable[Sketch | Note], album: str | None, notify: Notify) -> list[tuple[str, Strokes]]:
    outcomes = list(outcomes)
    if not any(isinstance(outcome, Sketch) for outcome in outcomes):
        raise ToonfitError(" ".join(note.text for note in outcomes[:3] if isinstance(note, Note)))
    filed = []
    for sketch in without_notes(outcomes, notify):
        if not (name := _normalized_name(album or sketch.album or "")):
            raise ToonfitError(f"{sketch.name} names no album. Name one with --album.")
        filed.append((name, sketch.strokes))
    return filed


def _normalized_name(name: object) -> str:
    if not isinstance(name, str):
        raise ToonfitError(f"An album's name must be text, not {name!r}.")
    return unicodedata.normalize("NFC", as_text(name).strip())


def _extended(album: Album | None, name: str, examples: Sequence[_Example], files: Sequence[str]) -> Album:
    """Give an album the files, and those of the examples whose strokes it does not have yet."""
    held = {points.tobytes() for points in album.example_points()} if album else set()
    new = list({key: one for one in examples if (key := one.points.tobytes()) not in held}.values())
    attached = tuple(dict.fromkeys([*(album.files if album else ()), *files]))
    if album and not new:
        return replace(album, files=attached)
    features = [one.features for one in new]
    points = [
        np.insert(one.points, 0, number, axis=1) for number, one in enumerate(new, album.examples if album else 0)
    ]
    return Album(
        name,
        attached,
        with_examples(album.centroids if album else None, np.concatenate([one.embeddings for one in new])),
        np.vstack([album.features, *features] if album else features),
        np.vstack([album.points, *points] if album else points),
    )


def _points_of(strokes: Strokes) -> Ints:
    """Simplify strokes to the rows that a library keeps: stroke, x and y."""
    polylines = (simplified(stroke, KEPT_DETAIL) for stroke in strokes)
    return np.array([(index, *point) for index, line in enumerate(polylines) for point in line], np.int32)
