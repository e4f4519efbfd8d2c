"""The append-only file of a person's corrections: each line sets one photo's, clears it, or undoes the latest."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from filelock import FileLock

from toonfit.base.errors import ToonfitError
from toonfit.io.files import Versioned, check_version, write_bytes

Record = TypeVar("Record")

VERSION = 1
_CLEARED = msgspec.Raw(b"null")
_PADDING = b" \r\n\0"  # a power cut may leave zeros where a line was to go


class _JournalLine(msgspec.Struct, forbid_unknown_fields=True):
    image: str
    correction: msgspec.Raw = _CLEARED
    undo: bool = False


class Journal(Generic[Record]):
    """Safe across threads and processes. Only each line's place is held in memory."""

    def __init__(self, path: Path, kind: type[Record]) -> None:
        self.path = path
        self._kind = kind
        self._lock = threading.RLock()
        self._end = 0  # of the last whole line read
        self._history: dict[str, list[int | None]] = {}  # offsets of a photo's lines; None for one that clears
        self._steps: list[str] = []
        self._catch_up()

    def images(self) -> list[str]:
        with self._lock:
            self._catch_up()
            return [image for image, offsets in self._history.items() if offsets and offsets[-1] is not None]

    def get(self, image: str) -> Record | None:
        with self._lock:
            self._catch_up()
            offset = (self._history.get(image) or [None])[-1]
        if offset is None:
            return None
        with self.path.open("rb") as file, self._blaming(offset):
            file.seek(offset)
            line = msgspec.json.decode(file.readline().rstrip(_PADDING), type=_JournalLine)
            return msgspec.json.decode(line.correction, type=self._kind)

    def put(self, image: str, record: Record | None) -> None:
        """The record is on the disk when this returns. One that could not be read back is refused."""
        encoded = msgspec.json.encode(record)
        try:
            if record is not None:
                msgspec.json.decode(encoded, type=self._kind)
        except msgspec.ValidationError as error:
            raise ToonfitError(f"Cannot save the correction of {image}: {error}") from None
        with self._writing():
            self._append({"image": image, "correction": msgspec.Raw(encoded)})

    def undo(self) -> str | None:
        """Take back the latest step that still stands, and name its photo."""
        with self._writing():
            if not self._steps:
                return None
            image = self._steps[-1]
            self._append({"image": image, "undo": True})
            return image

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, FileLock(self.path.with_name(f".{self.path.name}.lock")):
            if not self.path.exists():
                write_bytes(self.path, msgspec.json.encode(Versioned(VERSION)))
            self._catch_up()
            yield

    def _append(self, line: dict[str, object]) -> None:
        # The newline comes first, so that only the last line can lack one, and only it can be unfinished.
        with self.path.open("r+b") as file:
            file.truncate(self._end)  # drops what a crash left of a line
            file.seek(self._end)
            file.write(b"\n" + msgspec.json.encode(line))
            file.flush()
            os.fsync(file.fileno())

    def _catch_up(self) -> None:
        size = self.path.stat().st_size if self.path.exists() else None
        if size is None or size < self._end:  # deleted or shortened by its owner
            self._end, self._history, self._steps = 0, {}, []
        if size is None or size == self._end > 0:
            return
        with self.path.open("rb") as file:
            if not self._end:
                self._end = self._read_header(file.readline().rstrip(_PADDING))
            offset = file.seek(self._end)
            for text in file:
                if line := text.rstrip(_PADDING):
                    with self._blaming(offset):
                        if not text.endswith(b"\n") and _stops_short(line):
                            return  # it was never reported as saved
                        self._replay(msgspec.json.decode(line, type=_JournalLine), offset)
                    self._end = offset + len(line)
                offset += len(text)

    def _read_header(self, text: bytes) -> int:
        with self._blaming(0):
            check_version(self.path, msgspec.json.decode(text.decode("utf-8-sig"), type=Versioned).version, VERSION)
        return len(text)

    def _replay(self, line: _JournalLine, offset: int) -> None:
        if not line.undo:
            self._history.setdefault(line.image, []).append(None if line.correction == _CLEARED else offset)
            self._steps.append(line.image)
        elif self._steps[-1:] == [line.image]:
            self._history[self._steps.pop()].pop()
        else:
            raise ValueError("it undoes a step that is not there")

    @contextmanager
    def _blaming(self, offset: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            with self.path.open("rb") as file:
                line = file.read(offset).count(b"\n") + 1
            raise ToonfitError(f"{self.path} is damaged at line {line}: {error}") from None


def _stops_short(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return "truncated" in str(error) or not line.endswith(b"}")  # cut within a number, it is "malformed"
    return False
