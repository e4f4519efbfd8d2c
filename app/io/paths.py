"""File suffixes, and paths as text."""

import os
import re
from pathlib import Path
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".bmp", ".gif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
SVG_SUFFIXES = frozenset({".svg"})
OWNER_FILE = ".toonfit"  # marks a folder that toonfit made, and holds what it is for


def absolute(path: StrPath) -> Path:
    """Links keep their own names, unless a `..` makes it matter where they lead."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


def as_text(path: StrPath) -> str:
    """A path that JSON can hold: bytes that are not UTF-8 are written as \\xNN."""
    return os.fspath(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


def path_of(root: Path, name: str) -> Path:
    """Undo `as_text`."""
    if "\\x" not in name or (root / name).exists():
        return root / name
    return root / re.sub(r"\\x([89a-f][0-9a-f])", lambda found: chr(0xDC00 + int(found[1], 16)), name)
