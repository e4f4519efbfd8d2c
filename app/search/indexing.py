"""Making a search index, and keeping it up to date."""

import os
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from toonfit.base.arrays import Floats
from toonfit.io.arguments import path_argument
from toonfit.io.files import stamp_of
from toonfit.io.identity import Identity, content_of, identify
from toonfit.io.images import Source, UnreadableError, read_photo
from toonfit.io.inputs import Sources, named, paths_in, without_notes
from toonfit.io.listing import find_photos
from toonfit.io.paths import StrPath, absolute, as_text, path_of
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.retrieval import embed_windows
from toonfit.search.index_file import IndexedPhoto, KnownPhoto, create_store, open_store, provisional_content

DEFAULT_NETWORK = "dinov2-small"
OVERSAMPLING = 3  # pixels read for each that the network takes, so that the smallest window is still sharp
BATCH = 64  # photos in each write: all that an interruption loses


@dataclass(frozen=True)
class IndexUpdate:
    """Counts of photos, after an update of the index."""

    added: int  # new or changed
    removed: int
    total: int
    reused: int = 0  # of those added, the ones whose embeddings the index had kept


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
    output = path_argument(output, "output")
    listed = named(photos, find_photos, notify=notify)
    sources = {_key(name, listed.source(name)): listed.source(name) for name in listed.names}
    if not output.is_file() or not output.stat().st_size:
        create_store(output, Encoder(network or DEFAULT_NETWORK, weights).spec)
    with open_store(output) as store, workers(jobs) as map_fn:
        encoder = Encoder.matching(store.network, output, network, weights)
        store.upgrade()
        known = store.identities()
        examine = _Examiner(encoder, sources, known, store.contents())
        due = [image for image, source in sources.items() if not _is_fresh(source, known.get(image))]
        outcomes = without_notes(tracked(map_fn(examine, due), progress, "Indexing", len(due)), notify)
        embedded, reused = 0, 0
        while batch := list(islice(outcomes, BATCH)):
            kept = [one for one in batch if isinstance(one, KnownPhoto)]
            store.reuse(kept)
            store.put([one for one in batch if not isinstance(one, KnownPhoto)])
            embedded += len(batch) - len(kept)
            reused += sum(one.image not in known or known[one.image].content != one.kept_as for one in kept)

        home = _as_folder(absolute(output).parent)
        gone = _gone(store.identities(), sources, tuple(map(_as_folder, paths_in(photos))), store.home() or home, home)
        store.remove(gone)
        store.set_home(home)
        return IndexUpdate(embedded + reused, len(gone), len(store), reused)


@dataclass(frozen=True)
class _Examiner:
    """Identifies a photo, and embeds it unless the index has its content already."""

    encoder: Encoder
    sources: Mapping[str, Source]
    known: Mapping[str, Identity]
    contents: Set[str]

    def __call__(self, image: str) -> KnownPhoto | tuple[IndexedPhoto, Floats, Floats] | Note:
        source, picture, side = self.sources[image], None, OVERSAMPLING * self.encoder.side
        try:
            if isinstance(source, str | os.PathLike):
                identity = identify(Path(source), self.known.get(image))
                candidates = [identity.content, provisional_content(image, stamp_of(Path(source)))]
            else:
                picture = read_photo(source, side)
                identity = Identity(f"{content_of(picture.pixels)} {picture.width} {picture.height}", "")
                candidates = [identity.content]
            if kept_as := next((one for one in candidates if one in self.contents), None):
                return KnownPhoto(image, identity, kept_as)
            picture = picture or read_photo(source, side)
        except UnreadableError as error:
            return Note(str(error), unreadable=True)
        windows = embed_windows(picture.pixels, self.encoder)
        photo = IndexedPhoto(image, identity, picture.width, picture.height)
        return photo, windows, self.encoder.subject_embedding(windows)


def _gone(
    indexed: Mapping[str, Identity], given: Collection[str], folders: tuple[str, ...], old_home: str, home: str
) -> list[str]:
    """List the photos to take out: those missing from the `folders` given, and the old names of those that moved.

    A photo also counts as moved if it was copied together with the index, from `old_home` to `home`.
    """
    contents = {indexed[image].content for image in given if image in indexed}

    def is_gone(image: str) -> bool:
        found_again = indexed[image].content in contents
        if found_again and image.startswith(old_home) and home + image.removeprefix(old_home) in given:
            return True
        path = path_of(Path(), image)
        return (image.startswith(folders) or (found_again and path.is_absolute())) and not os.path.lexists(path)

    return [image for image in indexed if image not in given and is_gone(image)]


def _key(name: str, source: Source) -> str:
    return as_text(absolute(source)) if isinstance(source, str | os.PathLike) else name


def _as_folder(path: StrPath) -> str:
    return as_text(absolute(path)).rstrip(os.sep) + os.sep


def _is_fresh(source: Source, known: Identity | None) -> bool:
    return isinstance(source, str | os.PathLike) and known is not None and known.is_fresh(Path(source))
