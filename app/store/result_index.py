"""An index of the stored results that a run may reuse, wherever they lie."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.store.result_lines import DAMAGE, Decoder, decode_result, encode_result
from toonfit.store.results import PhotoResult


class LinePosition(NamedTuple):
    file: Path
    offset: int


def whole_lines(file: Path, decode: Decoder = decode_result) -> Iterator[tuple[LinePosition, PhotoResult | None]]:
    """Read a file of results, if it exists, giving None for each damaged line. A torn last line is not given."""
    offset = 0
    with suppress(FileNotFoundError), file.open("rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                return
            result = None
            with suppress(*DAMAGE):
                result = decode(line)
            yield LinePosition(file, offset), result
            offset += len(line)


def read_lines(positions: Iterable[LinePosition], decode: Decoder = decode_result) -> Iterator[PhotoResult]:
    """Read the results at some positions, opening each file once."""
    with ExitStack() as stack:
        files: dict[Path, BinaryIO] = {}
        for file, offset in positions:
            if file not in files:
                files[file] = stack.enter_context(file.open("rb"))
            files[file].seek(offset)
            yield decode(files[file].readline())


def append_line(file: Path, result: PhotoResult) -> LinePosition:
    try:
        with file.open("ab") as lines:
            offset = lines.tell()
            lines.write(encode_result(result))
    except OSError as error:
        raise ToonfitError(f"Cannot write {file}: {error.strerror}.") from error
    return LinePosition(file, offset)


def open_for_appending(file: Path) -> None:
    """Create a file of results, or cut off its torn last line. That needs no room on a full disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    with file.open("rb") as lines:
        whole = sum(len(line) for line in lines if line.endswith(b"\n"))
    os.truncate(file, whole)
