"""Our files: writing them without ever harming what is there, reading them, and telling whether one has changed."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, TypeVar

import msgspec
from filelock import FileLock, Timeout

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.paths import OWNER_FILE, PHOTO_SUFFIXES, SVG_SUFFIXES, StrPath

T = TypeVar("T")

MADE_BY = "Made by toonfit"  # in the header of a picture written outside our folders, so that it may be replaced
_LOCK_FILE = ".toonfit.lock"
_PARTIAL = ".toonfit-partial"
_LITTER = {OWNER_FILE, _LOCK_FILE, ".DS_Store", "Thumbs.db", "desktop.ini"}


class NewerFileError(ToonfitError):
    """A newer release wrote the file."""


class BusyFolderError(ToonfitError):
    """Another run holds the folder."""


def check_version(path: StrPath, version: int, newest: int) -> None:
    if version > newest:
        raise NewerFileError(f"{path} is from a newer toonfit. Upgrade toonfit to open it.")


class Versioned(msgspec.Struct):
    version: int


def read_json(
    path: Path, schema: type[T], newest: int, upgrades: Mapping[int, Callable[[Any], Any]] = MappingProxyType({})
) -> T:
    """Read a versioned JSON file. `upgrades` take each version's document to the next's, up to the `newest`."""
    try:
        document = msgspec.json.decode(path.read_text("utf-8-sig"))
        version = msgspec.convert(document, Versioned).version
        check_version(path, version, newest)
        for step in range(version, newest):
            document = upgrades[step](document)
        return msgspec.convert(document, schema)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise ToonfitError(f"{path} is damaged: {error}") from None


def recast(value: object, kind: type[T]) -> T:
    """Convert between a stored schema and a working class, field by field of the same name."""
    return msgspec.convert(msgspec.to_builtins(value), kind)


@contextmanager
def atomic_write(path: StrPath, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole. `durable` also waits for the disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise ToonfitError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: StrPath, data: bytes, *, durable: bool = True) -> None:
    with atomic_write(path, durable=durable) as file:
        file.write(data)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> str:
    """A file's size, modification time and change time, or "" if it is out of reach."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"


def check_output_file(path: StrPath) -> Path:
    """Refuse a file name that the user chose if a folder, or a photo or drawing of theirs, has it."""
    path = path_argument(path, "The output")
    if path.is_dir():
        raise ToonfitError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and path.suffix.lower() in PHOTO_SUFFIXES | SVG_SUFFIXES:
        with path.open("rb") as file:
            if MADE_BY.encode() not in file.read(4096):
                raise ToonfitError(f"{path} is a picture that toonfit did not make. Choose another name.")
    return path


def check_output_folder(path: StrPath, kind: str) -> Path:
    """Refuse a folder unless it is new, empty, or one that toonfit made for this `kind` of output."""
    path = path_argument(path, "The output")
    if not path.exists():
        return path
    if not path.is_dir():
        raise ToonfitError(f"{path} is a file. Give the name of a folder to write.")
    if (path / OWNER_FILE).is_file():
        if (held := (path / OWNER_FILE).read_text("utf-8", "replace").strip()) != kind:
            raise ToonfitError(f"{path} holds toonfit's {held}, not its {kind}. Choose a new or empty folder.")
    elif any(child.name not in _LITTER and not child.name.endswith(_PARTIAL) for child in path.iterdir()):
        raise ToonfitError(f"{path} holds files that toonfit did not make. Choose a new or empty folder.")
    return path


@contextmanager
def owned_folder(path: StrPath, kind: str) -> Iterator[Path]:
    """Make or reopen an output folder of a `kind`, such as "results", and keep other runs out of it meanwhile."""
    path = check_output_folder(path, kind)
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / _LOCK_FILE, timeout=0).acquire()
    except Timeout:
        raise BusyFolderError(f"Another toonfit run is writing to {path}. Wait for it, or choose another.") from None
    with lock:
        for leftover in path.glob(f".*{_PARTIAL}"):  # of a run that was killed
            leftover.unlink(missing_ok=True)
        if not (path / OWNER_FILE).exists():
            write_bytes(path / OWNER_FILE, f"{kind}\n".encode())
        try:
            yield path
        except BaseException:
            if is_new and all(child.name in (OWNER_FILE, _LOCK_FILE) for child in path.iterdir()):
                shutil.rmtree(path, ignore_errors=True)  # a run that wrote nothing leaves nothing
            raise
