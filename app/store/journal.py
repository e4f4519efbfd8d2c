"""An append-only file of a person's edits: each line sets one key's record, clears it, or undoes or redoes a line."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec
from filelock import FileLock

from toonfit.base.errors import ToonfitError
from toonfit.io.files import Versioned, check_version, write_bytes
from toonfit.store.review_schema import JOURNAL_VERSION

Record = TypeVar("Record")

_CLEARED = msgspec.Raw(b"null")
_PADDING = b" \r\n\0"  # a power cut may leave zeros where a line was to go


class _JournalLine(msgspec.Struct, forbid_unknown_fields=True):
    image: str
    correction: msgspec.Raw = _CLEARED
    undo: bool = False
    redo: bool = False
    content: str = ""  # the key, where it is not the name; version 1 lacks it


class Position(NamedTuple):
    """It means the same line for as long as the journal is open."""

    epoch: int  # how often the file was found deleted or shortened
    offset: int


class Journal(Generic[Record]):
    """Safe across threads and processes. Only each line's offset is held in memory."""

    def __init__(self, path: Path, kind: type[Record]) -> None:
        self.path = path
        self._kind = kind
        self._lock = threading.RLock()
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"))
        self._epoch = 0
        self._end = 0  # of the last whole line read
        self._history: dict[str, list[int | None]] = {}  # offsets of a key's lines; None for one that clears
        self._steps: list[tuple[str, str]] = []  # the name and key of each line that is not undone
        self._keys: dict[str, list[str]] = {}  # of those lines, by name
        self._undone: list[tuple[str, str, int | None]] = []  # name, key and offset, until a new step is taken
        self._version = JOURNAL_VERSION
        self._catch_up()

    def standing(self) -> list[str]:
        """The keys that have a record, the one that was written last at the end."""
        with self._lock:
            self._catch_up()
            latest = {offsets[-1]: key for key, offsets in self._history.items() if offsets and offsets[-1]}
        return [latest[offset] for offset in sorted(filter(None, latest))]

    def ever(self) -> list[str]:
        """The keys that were ever written, also those cleared or undone since."""
        with self._lock:
            self._catch_up()
            return list(self._history)

    def has_steps(self, key: str) -> bool:
        """Whether the key has a record, or was cleared."""
        with self._lock:
            self._catch_up()
            return bool(self._history.get(key))

    def last_key(self, name: str) -> str:
        """The key that was last written under a name, or ""."""
        with self._lock:
            self._catch_up()
            return (self._keys.get(name) or [""])[-1]

    def get(self, key: str) -> Record | None:
        return next(map(self.read, self.positions(key)), None)

    def positions(self, key: str) -> list[Position]:
        """Where a key's records are since it was last cleared, the latest first."""
        with self._lock:
            self._catch_up()
            offsets = takewhile(bool, reversed(self._history.get(key, ())))
            return [Position(self._epoch, offset) for offset in offsets if offset]

    def read(self, position: Position) -> Record:
        with self.path.open("rb") as file, self.blaming(position.offset):
            file.seek(position.offset)
            line = msgspec.json.decode(file.readline().rstrip(_PADDING), type=_JournalLine)
            return msgspec.json.decode(line.correction, type=self._kind)

    def put(self, name: str, record: Record | None, key: str = "") -> None:
        """Write a record durably, under `key` or else its name. One that could not be read back is refused."""
        encoded = msgspec.json.encode(record)
        try:
            if record is not None:
                msgspec.json.decode(encoded, type=self._kind)
        except msgspec.ValidationError as error:
            raise ToonfitError(f"Cannot save the correction of {name}: {error}") from None
        with self.writing():
            self._append({"image": name, **({"content": key} if key else {}), "correction": msgspec.Raw(encoded)})

    def undo(self) -> tuple[str, str] | None:
        """Take back the latest step that still stands, and give its name and key."""
        with self.writing():
            if not self._steps:
                return None
            name, key = self._steps[-1]
            self._append({"image": name, "undo": True})
            return name, key

    def redo(self) -> tuple[str, str] | None:
        """Take again the step that was last undone, unless another was taken since. Gives its name and key."""
        with self.writing():
            if not self._undone:
                return None
            name, key, _ = self._undone[-1]
            self._append({"image": name, "redo": True})
            return name, key

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out. It may be nested."""
        with self._lock, self._file_lock:
            if not self.path.exists():
                write_bytes(self.path, msgspec.json.encode(Versioned(JOURNAL_VERSION)))
            self._catch_up()
            self._raise_version()
            yield

    def _raise_version(self) -> None:
        """Change the header's one digit in place, so that every line keeps its offset."""
        if self._version < JOURNAL_VERSION:
            with self.path.open("r+b") as file:
                header = file.readline()
                file.seek(0)
                file.write(header.replace(b"%d" % self._version, b"%d" % JOURNAL_VERSION, 1))
            self._version = JOURNAL_VERSION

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
            self._epoch += self._end > 0
            self._end, self._history, self._steps, self._keys, self._undone = 0, {}, [], {}, []
        if size is None or size == self._end > 0:
            return
        with self.path.open("rb") as file:
            if not self._end:
                self._end = self._read_header(file.readline().rstrip(_PADDING))
            offset = file.seek(self._end)
            for text in file:
                if line := text.rstrip(_PADDING):
                    with self.blaming(offset):
                        if not text.endswith(b"\n") and _stops_short(line):
                            return  # it was never reported as saved
                        self._replay(msgspec.json.decode(line, type=_JournalLine), offset)
                    self._end = offset + len(line)
                offset += len(text)

    def _read_header(self, text: bytes) -> int:
        with self.blaming(0):
            self._version = msgspec.json.decode(text.decode("utf-8-sig"), type=Versioned).version
        check_version(self.path, self._version, JOURNAL_VERSION)
        return len(text)

    def _replay(self, line: _JournalLine, offset: int) -> None:
        if line.undo:
            if not self._steps or self._steps[-1][0] != line.image:
                raise ValueError("it undoes a step that is not there")
            name, key = self._steps.pop()
            self._undone.append((name, key, self._history[key].pop()))
            self._keys[name].pop()
        elif line.redo:
            if not self._undone or self._undone[-1][0] != line.image:
                raise ValueError("it redoes a step that was not undone")
            self._take(*self._undone.pop())
        else:
            self._undone.clear()
            self._take(line.image, line.content or line.image, None if line.correction == _CLEARED else offset)

    def _take(self, name: str, key: str, offset: int | None) -> None:
        self._history.setdefault(key, []).append(offset)
        self._keys.setdefault(name, []).append(key)
        self._steps.append((name, key))

    @contextmanager
    def blaming(self, offset: int) -> Iterator[None]:
        """Report an error in decoding as damage to the line at an offset."""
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
