"""Making a search index, and keeping it up to date."""

import hashlib
import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.io.files import stamp_of
from toonfit.io.images import Source, UnreadableError, read_photo
from toonfit.io.inputs import Sources, named, paths_in, without_notes
from toonfit.io.listing import find_photos
from toonfit.io.paths import StrPath, absolute, as_text, path_of
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.retrieval import describe_windows
from toonfit.search.store import IndexedPhoto, create_store, open_store

DEFAULT_NETWORK = "dinov2-small"
DETAIL = 3  # pixels read for each that the network takes, so that the smallest window is still sharp
BATCH = 64  # photos in each write: all that an interruption loses


@dataclass(frozen=True)
class IndexUpdate:
    added: int  # new or changed
    removed: int
    total: int


def index(
    photos: Sources,
    output: StrPath,
    *,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> IndexUpdate:
    """Add files, folders, or a mapping of names to arrays to the index file `output`, which is made if it is new.

    Only new and changed photos are read. Those that have gone from a folder given here are taken out.
    """
    listed = named(photos, find_photos)
    sources = {_key(name, listed.source(name)): listed.source(name) for name in listed.names}
    if not Path(output).is_file() or not Path(output).stat().st_size:
        create_store(output, Encoder(network or DEFAULT_NETWORK, weights).spec)
    with open_store(output) as store, workers(jobs) as map_fn:
        encoder, known = Encoder.matching(store.network, output, network, weights), store.stamps()

        def describe(image: str) -> tuple[IndexedPhoto, Floats, Floats] | Note:
            stamp = _stamp_of(sources[image])
            try:
                picture = read_photo(sources[image], DETAIL * encoder.side)
            except UnreadableError as error:
                return Note(str(error), unreadable=True)
            windows = describe_windows(picture.pixels, encoder)
            return IndexedPhoto(image, stamp, picture.width, picture.height), windows, encoder.subject_of(windows)

        folders = tuple(f"{as_text(absolute(path))}".rstrip(os.sep) + os.sep for path in paths_in(photos))
        gone = [image for image in known.keys() - sources.keys() if image.startswith(folders) and _is_gone(image)]
        due = [image for image, source in sources.items() if known.get(image) != _stamp_of(source)]
        store.remove(gone)
        added, outcomes = 0, without_notes(tracked(map_fn(describe, due), progress, "Indexing", len(due)), notify)
        while batch := list(islice(outcomes, BATCH)):
            store.put(batch)
            added += len(batch)
        return IndexUpdate(added, len(gone), len(store))


def _key(name: str, source: Source) -> str:
    return as_text(absolute(source)) if isinstance(source, str | os.PathLike) else name


def _stamp_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return stamp_of(Path(source))
    array = np.asarray(source)
    return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()


def _is_gone(image: str) -> bool:
    return not os.path.lexists(path_of(Path(), image))
