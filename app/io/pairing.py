"""Pairing photos with the names that another file gives them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.paths import PHOTO_SUFFIXES

_Parts = tuple[str, ...]


def pair_names(photos: Iterable[str], names: Sequence[str], source: object, root: Path | None = None) -> dict[str, int]:
    """For each photo that is named, its place in `names`. `root` is the folder that the photos' names start from.

    A name may have more or fewer leading folders than the photo's, either slash, and another extension or none.
    The closest spelling wins, and a tie is an error that blames `source`.
    """
    whole: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
    endings: dict[_Parts, list[tuple[int, str]]] = defaultdict(list)
    for index, name in enumerate(names):
        parts, extension = _split(name)
        whole[parts].append((index, extension))
        for start in range(1, len(parts)):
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


def _split(name: str) -> tuple[_Parts, str]:
    """A path's parts without the extension, and the extension."""
    *folders, file = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    stem, dot, extension = file.rpartition(".")
    if f"{dot}{extension}".lower() not in PHOTO_SUFFIXES:
        stem, extension = file, ""
    return (*(folder for folder in folders if folder not in ("", ".", "..")), stem), extension.lower()
