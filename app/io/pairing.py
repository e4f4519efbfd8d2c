"""Pairing photos with the names that another file gives them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from toonfit.base.errors import ToonfitError
from toonfit.io.paths import DRAWING_SUFFIXES

_Parts = tuple[str, ...]

_ROBOFLOW = re.compile(r"(.+?)(?:_[a-z0-9]{3,4})?\.rf\.[0-9a-z]+", re.IGNORECASE)  # a.jpg becomes a_jpg.rf.HASH.jpg
_LABEL_STUDIO = re.compile(r"(?!(?:19|20)\d{6})(?:[0-9a-f]{8}(?:-|__))+(.+)")  # and here HASH-a.jpg; a date is no hash
_URL = re.compile(r"\w+://|/data/local-files/")


def pair_names(
    photos: Iterable[str], names: Sequence[str], source: object, root: Path | None = None, *, same_folders: bool = False
) -> dict[str, int]:
    """For each photo that is named, its index in `names`. `root` is the folder that the photos' names start from.

    A name may have more or fewer leading folders than the photo's, either slash, and another extension or none. It may
    be a URL, or renamed by Roboflow or Label Studio. The closest spelling wins, and a tie is an error that blames
    `source`. With `same_folders`, every folder in a name must be one that the photo lies in, and none is renamed.
    """
    photos = list(photos)
    paired = _pair_paths(photos, names, source, root, same_folders)
    return paired if same_folders else paired | _pair_renamed(photos, names, source, paired)


def _pair_paths(
    photos: Iterable[str], names: Sequence[str], source: object, root: Path | None, same_folders: bool
) -> dict[str, int]:
    whole: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
    endings: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
    for index, name in enumerate(names):
        parts, extension = _split(name)
        whole[parts].append((index, extension))
        for start in () if same_folders else range(1, len(parts)):
            endings[parts[start:]].append((index, extension))

    above = _split(f"{root.as_posix()}/_")[0][:-1] if root else ()
    claims: dict[int, list[tuple[tuple[bool, int, bool], str]]] = defaultdict(list)
    for photo in photos:
        parts, extension = _split(photo)
        path = above + parts
        offers = [
            ((length == len(parts), length, given == extension), index)
            for length in range(1, len(path) + 1)
            for index, given in whole.get(path[-length:], ())
        ] or [((False, 0, given == extension), index) for index, given in endings.get(parts, ())]
        if offers:
            best = max(offers)[0]
            first, *others = (index for rank, index in offers if rank == best)
            if others:
                raise ToonfitError(
                    f"{source} names both {names[first]!r} and {names[others[0]]!r}: either may be {photo!r}."
                )
            claims[first].append((best, photo))

    paired = {}
    for index, rivals in claims.items():
        best = max(rivals)[0]
        photo, *tied = (photo for rank, photo in rivals if rank == best)
        if tied:
            raise ToonfitError(
                f"{source} names {names[index]!r}, which may be {photo!r} or {tied[0]!r}. Name it in full."
            )
        paired[photo] = index
    return paired


def _pair_renamed(
    photos: Sequence[str], names: Sequence[str], source: object, paired: dict[str, int]
) -> dict[str, int]:
    """Pair what an annotation tool renamed with the one photo that it can have been."""
    taken, originals = set(paired.values()), defaultdict(list)
    for index, name in enumerate(names):
        stem = "" if index in taken else _split(name)[0][-1]
        if found := _ROBOFLOW.fullmatch(stem) or _LABEL_STUDIO.fullmatch(stem):
            originals[_slug(found[1])].append(index)
    matches = defaultdict(list)
    for photo in photos if originals else ():
        if photo not in paired and (slug := _slug(_split(photo)[0][-1])) in originals:
            matches[slug].append(photo)
    for slug, (photo, *other_photos) in matches.items():
        first, *others = (names[index] for index in originals[slug])
        if other_photos:
            raise ToonfitError(
                f"{source} names {first!r}, which may be {photo!r} or {other_photos[0]!r}. "
                "The annotation tool renamed it, so use the photos that the tool exported."
            )
        if others:
            raise ToonfitError(
                f"{source} names both {first!r} and {others[0]!r}: either may be {photo!r}. "
                "Export one copy of each photo, without augmentation."
            )
    return {found[0]: originals[slug][0] for slug, found in matches.items()}


def _slug(stem: str) -> str:
    """A stem without the punctuation and spaces that those tools replace or drop."""
    return " ".join(re.findall(r"[^\W_]+", stem))


def _split(name: str) -> tuple[_Parts, str]:
    """A path's parts without the extension, and the extension."""
    if _URL.match(name):
        name = unquote(name.replace("?d=", "/").partition("?")[0])
    *folders, file = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    stem, dot, extension = file.rpartition(".")
    if f"{dot}{extension}".lower() not in DRAWING_SUFFIXES:
        stem, extension = file, ""
    return (*(folder for folder in folders if folder not in ("", ".", "..")), stem), extension.lower()
