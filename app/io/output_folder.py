"""Replacing the files of an output folder as a whole, while keeping whatever a person has put or changed there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.files import digest_of, write_bytes
from toonfit.io.paths import StrPath
from toonfit.io.staging import Staging, held_folder, is_inside, staging_in

_LEDGER = ".toonfit-files"  # JSON, but other tools would read a .json as an annotation

_Digests = dict[str, list[str]]  # for each file that we wrote, the SHA-256 that it may have


class _Ledger(msgspec.Struct):
    version: int
    files: _Digests


@contextmanager
def published_folder(path: StrPath, kind: str) -> Iterator[Path]:
    """An empty folder to fill. If the block succeeds, its files take the place of those last published at `path`."""
    with held_folder(path, kind) as folder:
        old = _read_ledger(folder)
        for name, digests in old.items():
            if (folder / name).exists() and digest_of(folder / name) not in digests:
                raise ToonfitError(
                    f"{folder / name} was changed after toonfit wrote it. Choose another folder with -o."
                )
        with staging_in(folder) as staging:
            yield staging.new
            _publish(staging, old)


def _publish(staging: Staging, old: _Digests) -> None:
    folder, files = staging.folder, (file for file in staging.new.rglob("*") if file.is_file())
    new = {file.relative_to(staging.new).as_posix(): [digest_of(file)] for file in files}
    for name in new.keys() - old.keys():
        if os.path.lexists(folder / name):
            raise ToonfitError(f"{folder / name} is a file that toonfit did not make. Choose another folder with -o.")
    _write_ledger(staging.new, new)
    leaving = {folder / name: staging.trash / name for name in old.keys() - new.keys()}
    staging.swap(leaving, {staging.new / name: folder / name for name in (*new, _LEDGER)})
    for path in leaving:
        with suppress(OSError):
            os.removedirs(path.parent)  # stops at the first folder that holds anything


def _read_ledger(folder: Path) -> _Digests:
    if not (folder / _LEDGER).exists():
        return {}
    with suppress(ValueError, msgspec.MsgspecError):
        files = msgspec.json.decode((folder / _LEDGER).read_bytes(), type=_Ledger).files
        if all(map(is_inside, files)):
            return files
    raise ToonfitError(f"{folder / _LEDGER} is damaged. Choose another folder with -o.")


def _write_ledger(folder: Path, files: _Digests) -> None:
    write_bytes(folder / _LEDGER, msgspec.json.encode(_Ledger(1, dict(sorted(files.items())))))
