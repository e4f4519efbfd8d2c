"""Identifying a photo by its content, wherever it lies and whatever its tags.

The id hashes the compressed picture data and the orientation. Nothing is decoded, so no change in a decoder moves it.
Ids are stored with people's corrections: never change what is hashed for a format.
"""

import hashlib
import mmap
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import ExifTags, Image

from toonfit.io.files import stamp_of

PROBE_BYTES = 32 << 10  # read at a file's start, middle and end: the tags, and enough pixels to tell two photos apart
_ID_LENGTH = 32  # hexadecimal digits

_Data: TypeAlias = mmap.mmap | bytes
_Parts: TypeAlias = Iterator[bytes]


class Identity(NamedTuple):
    """Both fields are empty for a file that cannot be read."""

    content: str
    stamp: str  # size, modification time, change time and probe of the file that had this content

    def is_fresh(self, path: Path) -> bool:
        """Whether the file is untouched since it was identified. This reads none of it."""
        return bool(self.content) and self.stamp.rpartition("-")[0] == stamp_of(path) != ""


def identify(path: Path, known: Identity | None = None) -> Identity:
    """Identify a file, reading as little as `known` allows.

    chmod and cp -a move only the change time, but so does an edit that puts the modification time back. A probe of
    the file's bytes tells these apart without reading it all.
    """
    if known and known.is_fresh(path):
        return known
    with suppress(OSError):
        if path.is_file():
            times, probe = stamp_of(path), _probe(path)
            size_and_time = times.rpartition("-")[0]
            same = known and known.stamp.startswith(f"{size_and_time}-") and known.stamp.endswith(probe)
            return Identity(known.content if known and same else content_of(path), f"{times}-{probe}")
    return Identity("", "")


def content_of(source: object) -> str:
    """Compute the content id of a file or a picture in memory. A damaged or unknown kind of file is hashed whole."""
    if not isinstance(source, str | os.PathLike):
        array = np.asarray(source)
        return _hashed(iter([f"{array.dtype.str} {array.shape}".encode(), array.tobytes()]))
    with Path(source).open("rb") as file:
        if parts_of := _parser_for(file.read(12)):
            # Parsers and Pillow raise nearly every kind of error on damaged bytes.
            with suppress(Exception), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _hashed(parts_of(data, Path(source)))
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()[:_ID_LENGTH]


def _probe(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        for offset in (0, size // 2, max(size - PROBE_BYTES, 0)):
            file.seek(offset)
            digest.update(file.read(PROBE_BYTES))
    return digest.hexdigest()[:12]


def _hashed(parts: _Parts) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:_ID_LENGTH]


def _parser_for(start: bytes) -> Callable[[_Data, Path], _Parts] | None:
    signatures = {
        _jpeg: start.startswith(b"\xff\xd8"),
        _png: start.startswith(b"\x89PNG"),
        _webp: start[8:] == b"WEBP",
        _tiff: start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
        _heif: start[4:8] == b"ftyp",
        _jpeg_2000: start[4:8] == b"jP  ",
    }
    return next((parser for parser, matches in signatures.items() if matches), None)


def _orientation(path: Path) -> bytes:
    """The EXIF or XMP orientation. A missing or invalid tag means upright."""
    with suppress(Exception), Image.open(path, formats=("JPEG", "PNG", "WEBP")) as image:
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in range(2, 9):
            return bytes([int(orientation or 1)])
    return b"\1"


def _jpeg(data: _Data, path: Path) -> _Parts:
    offset = 2
    while (marker := data[offset + 1]) != 0xDA:  # up to the first scan
        if data[offset] != 0xFF or marker == 0xFF:  # padding between segments
            offset += 1
            continue
        end = offset + 2 + int.from_bytes(data[offset + 2 : offset + 4])
        if not (0xE0 <= marker <= 0xEF or marker == 0xFE):  # application segments and comments hold the tags
            yield data[offset:end]
        offset = end
    end = data.find(b"\xff\xd9", offset)  # previews and videos may follow the picture
    yield data[offset : end if end > 0 else None]
    yield _orientation(path)


def _png(data: _Data, path: Path) -> _Parts:
    offset, kind, tagged = 8, b"", False
    while kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, offset)
        body = data[offset + 8 : offset + 8 + size]
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
            yield body
        tagged |= kind == b"eXIf" or body.startswith((b"Raw profile type exif", b"XML:com.adobe.xmp"))
        offset += 12 + size
    yield _orientation(path) if tagged else b"\1"  # Pillow decodes a PNG to look for tags


def _webp(data: _Data, path: Path) -> _Parts:
    offset = 12
    while offset < len(data):
        kind, size = struct.unpack_from("<4sI", data, offset)
        if kind in (b"VP8 ", b"VP8L", b"ALPH", b"ANMF"):
            yield data[offset + 8 : offset + 8 + size]
        offset += 8 + size + size % 2
    yield _orientation(path)


def _tiff(data: _Data, path: Path) -> _Parts:
    """Every picture in the file counts, since the first one of a camera's RAW file is only a preview."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        if not any(first.databytecounts):
            raise ValueError("no picture data")
        yield f"{first.imagewidth} {first.imagelength} {int(first.tags.valueof('Orientation') or 1)}".encode()
        for page in (*tiff.pages, *(first.pages or ())):
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
                yield data[offset : offset + size]


def _boxes(data: _Data, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The kind of each ISO base media box, and where its body starts and ends."""
    while start < end:
        size, kind = struct.unpack_from(">I4s", data, start)
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[start + 8 : start + 16]) if size == 1 else size or end - start
        yield kind, start + header, start + size
        start += max(size, header)


def _children(data: _Data, start: int, end: int) -> dict[bytes, tuple[int, int]]:
    return {kind: (body, stop) for kind, body, stop in _boxes(data, start, end)}


def _jpeg_2000(data: _Data, path: Path) -> _Parts:
    yield data[slice(*_children(data, 0, len(data))[b"jp2c"])]


def _heif(data: _Data, path: Path) -> _Parts:
    """HEIC and AVIF: the coded items, and the properties that turn, mirror and crop them."""
    start, end = _children(data, 0, len(data))[b"meta"]
    meta = _children(data, start + 4, end)
    start, end = meta[b"iinf"]
    coded = set()
    for _, body, _ in _boxes(data, start + (8 if data[start] else 6), end):
        item, kind = struct.unpack_from(">I2x4s" if data[body] > 2 else ">H2x4s", data, body + 4)
        if kind not in (b"Exif", b"mime", b"uri "):
            coded.add(item)
    extents = sorted(extent for extent in _item_extents(data, meta[b"iloc"][0]) if extent[0] in coded)
    if not extents or not all(size for _, _, size in extents):
        raise ValueError("no picture data")
    yield from (data[offset : offset + size] for _, offset, size in extents)
    for kind, body, stop in _boxes(data, *_children(data, *meta[b"iprp"])[b"ipco"]):
        if kind in (b"imir", b"clap") or (kind == b"irot" and data[body]):
            yield kind + data[body:stop]


def _item_extents(data: _Data, offset: int) -> Iterator[tuple[int, int, int]]:
    """Read an `iloc` box: the item, offset and size of each extent that is placed by its offset in the file."""

    def read(size: int) -> int:
        nonlocal offset
        offset += size
        if offset > len(data):
            raise ValueError("cut short")
        return int.from_bytes(data[offset - size : offset])

    version = read(4) >> 24
    (offset_size, length_size), (base_size, index_size) = divmod(read(1), 16), divmod(read(1), 16)
    id_size = 4 if version > 1 else 2
    for _ in range(read(id_size)):
        item, method, _, base = read(id_size), read(2 if version else 0), read(2), read(base_size)
        for _ in range(read(2)):
            _, start, size = read(index_size if version else 0), read(offset_size), read(length_size)
            if not method:
                yield item, base + start, size
