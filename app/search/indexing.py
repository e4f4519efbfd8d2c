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
from toonfit.recognition.retrieval import embed_windows
from toonfit.search.index_file import IndexedPhoto, create_store, open_store

DEFAULT_NETWORK = "dinov2-small"
OVERSAMPLING = 3  # pixels read for each that the network takes, so that the smallest window is still sharp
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
    """Add photos to a search index, and take out those that have gone from the folders given.

    A photo is known by its content, so none is embedded twice, even if it moved or was taken out meanwhile.

    Parameters
    ----------
    photos : path, image, or a list or mapping of them
        Files and folders, which are indexed under their absolute paths, or a mapping of names to images.
    output : path
        The index file, which is made if it is new.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. A new index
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
    IndexUpdate
        How many photos were added and taken out, and how many the index holds.

    Raises
    ------
    ToonfitError
        If there is no photo, or `output` is another kind of file or was made with another network.

    Examples
    --------
    >>> from toonfit import search
    >>> search.index("photos/coffee.png", "photos.index").added
    1
    >>> search.index("photos/coffee.png", "photos.index").added
    0
    """
    listed = named(photos, find_photos)
    sources = {_key(name, listed.source(name)): listed.source(name) for name in listed.names}
    if not Path(output).is_file() or not Path(output).stat().st_size:
        create_store(output, Encoder(network or DEFAULT_NETWORK, weights).spec)
    with open_store(output) as store, workers(jobs) as map_fn:
        encoder, known = Encoder.matching(store.network, output, network, weights), store.stamps()

        def embed(image: str) -> tuple[IndexedPhoto, Floats, Floats] | Note:
            stamp = _stamp_of(sources[image])
            try:
                picture = read_photo(sources[image], OVERSAMPLING * encoder.side)
            except UnreadableError as error:
                return Note(str(error), unreadable=True)
            windows = embed_windows(picture.pixels, encoder)
            return (
                IndexedPhoto(image, stamp, picture.width, picture.height),
                windows,
                encoder.subject_embedding(windows),
            )

        folders = tuple(f"{as_text(absolute(path))}".rstrip(os.sep) + os.sep for path in paths_in(photos))
        gone = [image for image in known.keys() - sources.keys() if image.startswith(folders) and _is_gone(image)]
        due = [image for image, source in sources.items() if known.get(image) != _stamp_of(source)]
        store.remove(gone)
        added, outcomes = 0, without_notes(tracked(map_fn(embed, due), progress, "Indexing", len(due)), notify)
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
