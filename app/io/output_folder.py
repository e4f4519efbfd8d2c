"""Replacing the files of an output folder as a whole, while keeping whatever a person has put or changed there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.files import digest_of, owned_folder, write_bytes
from toonfit.io.paths import StrPath

_LEDGER = ".toonfit-files"  # JSON, but other tools would read a .json as an annotation
_STAGING = ".toonfit-staging"

_Digests = dict[str, list[str]]  # for each file that we wrote, the SHA-256 that it may have


class _Ledger(msgspec.Struct):
    version: int
    files: _Digests


@contextmanager
def published_folder(path: StrPath, kind: str) -> Iterator[Path]:
    """An empty folder to fill. If the block succeeds, its files take the place of those last published at `path`."""
    with owned_folder(path, kind) as folder:
        old = _read_ledger(folder)
        for name, digests in old.items():
            if (folder / name).exists() and digest_of(folder / name) not in digests:
                raise ToonfitError(
                    f"{folder / name} was changed after toonfit wrote it. Choose another folder with -o."
                )
        staging = folder / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _swap(folder, staging, old)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _swap(folder: Path, staging: Path, old: _Digests) -> None:
    new = {file.relative_to(staging).as_posix(): [digest_of(file)] for file in staging.rglob("*") if file.is_file()}
    for name in new.keys() - old.keys():
        if os.path.lexists(folder / name):
            raise ToonfitError(f"{folder / name} is a file that toonfit did not make. Choose another folder with -o.")
    # While files move, either version is ours, so that a crash here leaves a folder that the next run may replace.
    _write_ledger(folder, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    for name in old.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((folder / name).parent)  # stops at the first folder that holds anything
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    _write_ledger(folder, new)


def _read_ledger(folder: Path) -> _Digests:
    if not (folder / _LEDGER).exists():
        return {}
    with suppress(ValueError, msgspec.MsgspecError):
        files = msgspec.json.decode((folder / _LEDGER).read_bytes(), type=_Ledger).files
        if not any(name.is_absolute() or ".." in name.parts for name in map(PurePosixPath, files)):
            return files
    raise ToonfitError(f"{folder / _LEDGER} is damaged. Choose another folder with -o.")


def _write_ledger(folder: Path, files: _Digests) -> None:
    write_bytes(folder / _LEDGER, msgspec.json.encode(_Ledger(1, dict(sorted(files.items())))))
