"""Linking the photos that version 1 knew by name and whole-file checksum to their content ids."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from toonfit.io.files import digest_of, read_json, write_bytes
from toonfit.io.identity import content_of
from toonfit.store.review_schema import CHECKSUMS_VERSION, StoredChecksums

CHECKSUMS_FILE = "checksums.json"


def read_checksums(folder: Path) -> dict[str, str]:
    """The content id for each checksum whose file has been seen."""
    path = folder / CHECKSUMS_FILE
    return read_json(path, StoredChecksums, CHECKSUMS_VERSION).contents if path.exists() else {}


def link_checksums(folder: Path, wanted: set[str], candidates: Iterable[Path]) -> None:
    """Look for the files of the `wanted` checksums, and store their content ids. The caller holds the folder."""
    known, found = read_checksums(folder), {}
    missing = wanted - known.keys()
    for path in candidates if missing else ():
        with suppress(OSError):
            if path.is_file() and (checksum := digest_of(path)) in missing:
                found[checksum] = content_of(path)
        if len(found) == len(missing):
            break
    if found:
        write_bytes(folder / CHECKSUMS_FILE, msgspec.json.encode(StoredChecksums(CHECKSUMS_VERSION, known | found)))
