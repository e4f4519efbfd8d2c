"""Versioned files without pickle: a zip of one JSON document and the arrays that it points to."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args, get_origin

import msgspec
import numpy as np
from numpy.typing import NDArray

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.files import check_output_file, check_version, write_bytes
from toonfit.io.paths import StrPath

T = TypeVar("T")

_HEADER, _CONTENT = "toonfit.json", "content.json"
_MAX_HEADER_BYTES = 1 << 16
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.MsgspecError),
    *(ArithmeticError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError),
)


class _Header(msgspec.Struct):
    kind: str
    version: int


class _Array(msgspec.Struct):
    member: str
    dtype: str
    shape: tuple[int, ...]


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Archive(Generic[T]):
    """A file format, given by a schema that holds numbers, text, arrays, tuples, dicts and other such structs."""

    kind: str  # as messages name it, such as "model"
    version: int
    schema: type[Any]  # of the newest version
    to_stored: Callable[[T], Any] = _same
    from_stored: Callable[[Any], T] = _same
    max_bytes: int = 1 << 30  # unpacked
    upgrades: Mapping[int, Callable[[Any], Any]] = field(default_factory=dict)  # a version's JSON to the next's
    check: Callable[[T], None] | None = None  # raises ValueError if the parts do not fit together

    def save(self, value: T, path: StrPath) -> None:
        write_bytes(self.check_target(path), self.encode(value))

    def load(self, path: StrPath) -> T:
        with self._open(path_argument(path, f"The {self.kind}")) as (archive, version):
            check_version(path, version, self.version)
            if sum(member.file_size for member in archive.infolist()) > self.max_bytes:
                raise ToonfitError(f"{path} is over the limit of {self.max_bytes >> 20} MB for a {self.kind}.")
            content = msgspec.json.decode(archive.read(_CONTENT))
            for step in range(version, self.version):
                content = self.upgrades[step](content)
            unread = set(archive.namelist())

            def read_array(hint: Any, pointer: Any) -> NDArray[Any]:
                array = msgspec.convert(pointer, _Array)
                unread.remove(array.member)  # once each, or a small file could fill the memory
                return _unpack(archive.read(array.member), array, hint)

            value = self.from_stored(msgspec.convert(content, self.schema, dec_hook=read_array))
            if self.check:
                self.check(value)
            return value

    def check_target(self, path: StrPath) -> Path:
        """Refuse to replace anything but a file of this kind. Call it before long work, too."""
        path = check_output_file(path)
        if path.exists() and (not path.is_file() or path.stat().st_size):
            try:
                with self._open(path):
                    pass
            except ToonfitError:
                raise ToonfitError(f"{path} exists and is not a toonfit {self.kind}. Choose another name.") from None
        return path

    def encode(self, value: T) -> bytes:
        """The same value always gives the same bytes."""
        if self.check:
            self.check(value)
        members = {_HEADER: msgspec.json.encode(_Header(self.kind, self.version))}

        def point_to(item: Any) -> Any:
            if isinstance(item, np.generic):
                return item.item()
            pointer = _Array(f"arrays/{len(members)}", item.dtype.str, item.shape)
            members[pointer.member] = _pack(item)
            return pointer

        members[_CONTENT] = msgspec.json.encode(self.to_stored(value), enc_hook=point_to)
        if sum(map(len, members.values())) > self.max_bytes:
            raise ToonfitError(f"The {self.kind} would be over the limit of {self.max_bytes >> 20} MB.")
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
        return buffer.getvalue()

    @contextmanager
    def _open(self, path: Path) -> Iterator[tuple[zipfile.ZipFile, int]]:
        if not path.is_file():
            raise ToonfitError(f"There is no {self.kind} file {path}.")
        with path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
                        raise ValueError("unknown compression")
                    header = msgspec.json.decode(archive.open(_HEADER).read(_MAX_HEADER_BYTES), type=_Header)
                    if header.kind != self.kind:
                        raise ToonfitError(f"{path} is a toonfit {header.kind}, not a {self.kind}.")
                    yield archive, header.version
            except _DAMAGE as error:
                raise ToonfitError(f"{path} is not a toonfit {self.kind}, or it is damaged.") from error


def _is_picture(array: NDArray[Any]) -> bool:
    return array.dtype == np.uint8 and array.ndim == 3


def _pack(array: NDArray[Any]) -> bytes:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"An array of {array.dtype} cannot be stored.")
    # As in PNG, each pixel is stored as its difference from the one on its left, which compresses far better.
    return (np.diff(array, axis=1, prepend=np.uint8(0)) if _is_picture(array) else array).tobytes()


def _unpack(data: bytes, pointer: _Array, hint: Any) -> NDArray[Any]:
    dtype = np.dtype(pointer.dtype)
    (expected,) = get_args(get_args(hint)[-1]) if get_args(hint) else (Any,)
    expected = get_origin(expected) or expected
    if dtype.kind not in "biuf" or not (expected is Any or np.issubdtype(dtype, expected)):
        raise ValueError(f"an array of {dtype}")
    array = np.frombuffer(data, dtype).reshape(pointer.shape)
    return np.cumsum(array, axis=1, dtype=np.uint8) if _is_picture(array) else array.copy()
