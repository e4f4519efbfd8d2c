"""File names for photos that stay distinct on every file system."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from itertools import count
from pathlib import PurePosixPath

_LONGEST_STEM = 200  # bytes, which leaves room for a number and an extension within 255


def nested_names(photos: Collection[str], suffix: str) -> dict[str, str]:
    """sub/a.jpg becomes sub/a.png, or sub/a.jpg.png if there is also a sub/a.heic."""
    stems = _distinct(photos, lambda name: str(PurePosixPath(name).with_suffix("")), str)
    return {photo: stem + suffix for photo, stem in stems.items()}


def flat_stems(photos: Collection[str]) -> dict[str, str]:
    """sub/a b.jpg becomes a_b, or sub_a_b_jpg if another photo has that stem."""
    return _distinct(photos, lambda name: plain(PurePosixPath(name).stem), plain)


def label_stems(labels: Collection[str]) -> dict[str, str]:
    return _distinct(labels, plain, plain)


def plain(text: str) -> str:
    """Letters, digits, hyphens and underscores alone."""
    word = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", text))
    return word.encode()[-_LONGEST_STEM:].decode(errors="ignore").lstrip("-") or "_"


def _distinct(names: Collection[str], short: Callable[[str], str], long: Callable[[str], str]) -> dict[str, str]:
    uses = Counter(_folded(short(name)) for name in names)
    stems = {name: short(name) for name in names if uses[_folded(short(name))] == 1}
    taken = set(map(_folded, stems.values()))
    for name in (name for name in names if name not in stems):
        numbered = (f"{long(name)}-{number}" if number > 1 else long(name) for number in count(1))
        stems[name] = next(stem for stem in numbered if _folded(stem) not in taken)
        taken.add(_folded(stems[name]))
    return stems


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
