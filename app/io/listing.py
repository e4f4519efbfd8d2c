"""Finding the pictures in files and folders, and naming them."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.io.paths import (
    DRAWING_SUFFIXES,
    OWNER_FILE,
    PHOTO_SUFFIXES,
    RAW_SUFFIXES,
    UNREAD_SUFFIXES,
    StrPath,
    absolute,
    as_text,
    common_folder,
    path_of,
)
from toonfit.progress import Note, Notify, log_note

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


class PhotoFile(NamedTuple):
    name: str  # relative to the root, with forward slashes
    path: Path


@dataclass(frozen=True)
class PhotoList:
    root: Path  # absolute: the folder given, or the common parent of several inputs
    names: list[str]  # sorted

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[PhotoFile]:
        return (PhotoFile(name, path_of(self.root, name)) for name in self.names)


def find_photos(
    inputs: StrPath | Iterable[StrPath],
    exclude: Iterable[StrPath] = (),
    suffixes: Collection[str] = PHOTO_SUFFIXES,
    noun: str = "photos",
    *,
    notify: Notify = log_note,
) -> PhotoList:
    """List files, and folders at any depth, but for hidden files, `exclude` and folders that toonfit made.

    A camera RAW beside a developed photo of the same name counts once, as that photo. One note counts the pictures
    that were left out, by kind.
    """
    given = _checked(inputs, noun)
    paths = [absolute(path) for path in given]
    root = Path(common_folder([path if path.is_dir() else path.parent for path in paths]))
    skipped = {os.path.realpath(path) for path in exclude}
    found, left_out = set[str](), set[str]()
    for path in paths:
        for file, wanted in _walk(path, suffixes, skipped) if path.is_dir() else [(path, True)]:
            (found if wanted else left_out).add(as_text(file.relative_to(root).as_posix()))
    twins = _raw_twins(found)
    summary = _summary(left_out - found, twins) if set(suffixes) >= PHOTO_SUFFIXES else ""
    if not found:
        raise ToonfitError(f"There are no {noun} in {', '.join(map(as_text, given))}. {summary}".strip())
    if summary:
        notify(Note(summary))
    return PhotoList(root, sorted(found - twins))


def find_drawings(
    inputs: StrPath | Iterable[StrPath], exclude: Iterable[StrPath] = (), *, notify: Notify = log_note
) -> PhotoList:
    """List as `find_photos` does, with SVG and PDF files too."""
    return find_photos(inputs, exclude, DRAWING_SUFFIXES, "drawings", notify=notify)


def sample(names: Iterable[str], count: int, seed: int) -> list[str]:
    """A seeded sample that seldom changes when a photo is added or removed."""
    return sorted(heapq.nsmallest(count, names, lambda name: hashlib.sha256(f"{seed} {name!a}".encode()).digest()))


def is_ignored(path: Path) -> bool:
    """Whether this is the system's own, or a folder that toonfit made."""
    return path.name.startswith(".") or path.name in _SYSTEM_FOLDERS or os.path.lexists(path / OWNER_FILE)


def _checked(inputs: StrPath | Iterable[StrPath], noun: str) -> list[StrPath]:
    several = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes | os.PathLike)
    paths = []
    for path in inputs if several else [inputs]:  # type: ignore[union-attr]
        if not isinstance(path, str | os.PathLike):
            raise ToonfitError(f"Give the {noun} as paths of files or folders, not as {type(path).__name__}.")
        if not os.path.exists(path):  # noqa: PTH110  Path("") is the working folder, and a long name raises
            raise ToonfitError(f"There is no file or folder {os.fspath(path) or 'with an empty name'}.")
        paths.append(path)
    if not paths:
        raise ToonfitError(f"No {noun} were given.")
    return paths


def _raw_twins(names: Collection[str]) -> set[str]:
    """The camera RAW files that lie beside another photo of the same stem."""
    raws = {name for name in names if _suffix(name) in RAW_SUFFIXES}
    others = (name for name in names if name not in raws and _suffix(name) in PHOTO_SUFFIXES) if raws else ()
    stems = {name.rpartition(".")[0] for name in others}
    return {name for name in raws if name.rpartition(".")[0] in stems}


def _summary(unread: Collection[str], twins: Collection[str]) -> str:
    kinds = Counter(_suffix(name)[1:].upper() for name in unread)
    parts = []
    if unread:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
        parts.append(f"files of a kind that is not read here ({counts}), such as {min(unread)}")
    if twins:
        parts.append(f"{len(twins):,} camera RAW beside a photo of the same name, such as {min(twins)}")
    return f"Skipped {'; and '.join(parts)}." if parts else ""


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _walk(folder: Path, suffixes: Collection[str], skipped: set[str]) -> Iterator[tuple[Path, bool]]:
    """Each picture or wanted file below the folder, and whether it is wanted."""
    try:
        with os.scandir(folder) as entries:
            children = [(entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith(".")]
    except OSError:
        yield folder, True  # reading it fails, so the user is told and no photo goes missing in silence
        return
    real = Path(os.path.realpath(folder))
    skipped = skipped | {str(real)}  # a link back to a parent would never end
    for name, is_folder in children:
        path = folder / name
        if is_folder:
            if not is_ignored(path) and os.path.realpath(path) not in skipped:
                yield from _walk(path, suffixes, skipped)
        elif str(real / name) not in skipped:
            suffix = path.suffix.lower()
            if suffix in suffixes or (not suffix and _opens(path)):
                yield path, True
            elif suffix in DRAWING_SUFFIXES or suffix in UNREAD_SUFFIXES:
                yield path, False


def _opens(path: Path) -> bool:
    from toonfit.io.images import read_photo

    try:
        read_photo(path, 64)
    except ToonfitError:
        return False
    return True
