"""Finding the pictures in files and folders, and naming them."""

import hashlib
import heapq
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.io.paths import OWNER_FILE, PHOTO_SUFFIXES, SVG_SUFFIXES, StrPath, absolute, as_text, path_of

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
) -> PhotoList:
    """List files, and folders at any depth, but for hidden files, `exclude` and folders that toonfit made."""
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not given:
        raise ToonfitError(f"No {noun} were given.")
    for path in given:
        if not os.fspath(path) or not Path(path).exists():
            raise ToonfitError(f"There is no file or folder {os.fspath(path) or 'with an empty name'}.")
    paths = [absolute(path) for path in given]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    skipped = {os.path.realpath(path) for path in exclude}
    files = (file for path in paths for file in (_walk(path, suffixes, skipped) if path.is_dir() else [path]))
    names = sorted({as_text(file.relative_to(root).as_posix()) for file in files})
    if not names:
        raise ToonfitError(f"There are no {noun} in {', '.join(map(as_text, given))}.")
    return PhotoList(root, names)


def find_drawings(inputs: StrPath | Iterable[StrPath], exclude: Iterable[StrPath] = ()) -> PhotoList:
    return find_photos(inputs, exclude, PHOTO_SUFFIXES | SVG_SUFFIXES, "drawings")


def sample(names: Iterable[str], count: int, seed: int) -> list[str]:
    """A seeded sample that seldom changes when a photo is added or removed."""
    return sorted(heapq.nsmallest(count, names, lambda name: hashlib.sha256(f"{seed} {name!a}".encode()).digest()))


def is_ignored(path: Path) -> bool:
    """Whether this is the system's own, or a folder that toonfit made."""
    return path.name.startswith(".") or path.name in _SYSTEM_FOLDERS or os.path.lexists(path / OWNER_FILE)


def _walk(folder: Path, suffixes: Collection[str], skipped: set[str]) -> Iterator[Path]:
    try:
        with os.scandir(folder) as entries:
            children = [(entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith(".")]
    except OSError:
        yield folder  # reading it fails, so the user is told and no photo goes missing in silence
        return
    real = Path(os.path.realpath(folder))
    skipped = skipped | {str(real)}  # a link back to a parent would never end
    for name, is_folder in children:
        path = folder / name
        if is_folder:
            if not is_ignored(path) and os.path.realpath(path) not in skipped:
                yield from _walk(path, suffixes, skipped)
        elif (path.suffix.lower() in suffixes or (not path.suffix and _opens(path))) and str(
            real / name
        ) not in skipped:
            yield path


def _opens(path: Path) -> bool:
    from toonfit.io.images import read_photo

    try:
        read_photo(path, 64)
    except ToonfitError:
        return False
    return True
