"""File suffixes, and paths as text."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from toonfit.base.errors import ToonfitError

StrPath: TypeAlias = str | os.PathLike[str]

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos", ".mrw"}
    | {".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
PHOTO_SUFFIXES = RAW_SUFFIXES | frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".bmp", ".gif", ".jp2", ".j2k", ".jpf", ".jpx", ".btf", ".pbm", ".pgm", ".ppm", ".pnm"}
)
SVG_SUFFIXES = frozenset({".svg", ".svgz"})
DRAWING_SUFFIXES = PHOTO_SUFFIXES | SVG_SUFFIXES | {".pdf"}
# Pictures and videos that toonfit cannot read. A listing counts them, so that none is skipped in silence.
UNREAD_SUFFIXES = frozenset(
    {".afdesign", ".afphoto", ".ai", ".cdr", ".drawio", ".dwg", ".dxf", ".emf", ".eps", ".fig", ".kra", ".odg", ".ora"}
    | {".procreate", ".ps", ".psb", ".psd", ".sketch", ".wmf", ".xcf"}
    | {".apng", ".dds", ".dib", ".exr", ".gpr", ".hdr", ".ico", ".jxl", ".jxr", ".pam", ".pct", ".pcx", ".pfm", ".pict"}
    | {".qoi", ".ras", ".raw", ".sgi", ".tga", ".wdp", ".xbm", ".xpm"}
    | {".czi", ".dcm", ".dm3", ".dm4", ".fit", ".fits", ".ims", ".lif", ".lsm", ".mrc", ".nd2", ".ndpi", ".nii", ".oib"}
    | {".oir", ".stk", ".svs", ".vsi", ".zvi"}
    | {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".webm", ".wmv"}
)
OWNER_FILE = ".toonfit"  # marks a folder that toonfit made, and holds what it is for


def absolute(path: StrPath) -> Path:
    """Links keep their own names, unless a `..` makes it matter where they lead."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


def relative_path(path: StrPath, start: StrPath) -> str:
    """The way from the folder `start` to `path`, with forward slashes. On another Windows drive it is `path` itself."""
    try:
        way = os.path.relpath(path, start)
    except ValueError:
        way = os.fspath(path)
    return way.replace(os.path.sep, "/")


def common_folder(folders: Sequence[StrPath]) -> str:
    """The deepest folder that holds all of these absolute ones."""
    try:
        return os.path.commonpath(folders)
    except ValueError:
        drives = " and ".join(sorted({os.path.splitdrive(folder)[0] for folder in folders}))
        raise ToonfitError(
            f"The inputs are on different drives, {drives}. Give those of one drive, or link them into one folder."
        ) from None


def as_text(path: StrPath) -> str:
    """A path that JSON can hold: bytes that are not UTF-8 are written as \\xNN."""
    return os.fspath(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


def path_of(root: Path, name: str) -> Path:
    """Undo `as_text`."""
    if "\\x" not in name or (root / name).exists():
        return root / name
    return root / re.sub(r"\\x([89a-f][0-9a-f])", lambda found: chr(0xDC00 + int(found[1], 16)), name)
