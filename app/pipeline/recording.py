"""Writing a results folder so that a run can be stopped at any moment and continued."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.files import NewerFileError, atomic_write, stamp_of, write_bytes
from toonfit.io.listing import PhotoList
from toonfit.io.paths import as_text, path_of
from toonfit.landmarks.model import Model
from toonfit.pipeline.locator import Locator, Outcome, Task
from toonfit.store.model_file import MODEL_FILE
from toonfit.store.provenance import Provenance, write_provenance
from toonfit.store.results import (
    MANIFEST_VERSION,
    REPORT_FILE,
    RESULTS_FILE,
    THUMBNAILS,
    Manifest,
    ModelCopy,
    decode_result,
    encode_result,
    read_manifest,
    thumbnail_of,
    write_manifest,
)


class Recording:
    """The results in a folder that the caller holds. Opening it keeps those that are still true, and no others.

    Every line of results.jsonl is at all times a result of the manifest's models and settings.
    """

    def __init__(self, folder: Path, photos: PhotoList, locator: Locator, provenance: Provenance | None) -> None:
        self._folder, self._photos, self._path = folder, photos, folder / RESULTS_FILE
        self._spans: dict[str, tuple[int, int]] = {}  # each kept result's offset and length, in the file's order
        contents = [MODEL_FILE.encode(model) for model in locator.models]
        self._manifest = Manifest(
            MANIFEST_VERSION,
            version("toonfit"),
            as_text(photos.root),
            as_text(os.path.relpath(photos.root.resolve(), folder.resolve())),
            locator.settings,
            _copies(locator.models, contents),
        )
        if not self._continues():
            write_bytes(self._path, b"")
            shutil.rmtree(folder / THUMBNAILS, ignore_errors=True)
        (folder / REPORT_FILE).unlink(missing_ok=True)
        for copy, content in zip(self._manifest.models, contents, strict=True):
            if not (folder / copy.file).is_file() or (folder / copy.file).read_bytes() != content:
                write_bytes(folder / copy.file, content)
        if provenance:
            write_provenance(folder, self._manifest, provenance)
        self._keep_current_results()
        self._write_manifest(complete=False)

    @property
    def done(self) -> int:
        return len(self._spans)

    def tasks(self) -> Iterator[Task]:
        """The photos that have no result yet. Each is stamped before it is read, so a later change is noticed."""
        return (Task(name, path, stamp_of(path)) for name, path in self._photos if name not in self._spans)

    def record(self, outcomes: Iterable[Outcome]) -> None:
        """Write each outcome as it comes, and then mark the folder complete."""
        for result, thumbnail in outcomes:
            if thumbnail:
                write_bytes(self._folder / thumbnail_of(result.image), thumbnail, durable=False)
            self._spans[result.image] = self._append(encode_result(result))
        if list(self._spans) != self._photos.names:
            self._rewrite(self._photos.names)
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
        self._write_manifest(complete=True)

    def _append(self, line: bytes) -> tuple[int, int]:
        try:
            with self._path.open("ab") as file:
                offset = file.tell()
                file.write(line)
        except OSError as error:
            raise ToonfitError(f"Cannot write {self._path}: {error.strerror}.") from error
        return offset, len(line)

    def _continues(self) -> bool:
        try:
            earlier = read_manifest(self._folder)
        except NewerFileError:
            raise
        except (ToonfitError, FileNotFoundError):
            return False
        same = (getattr(earlier, key) == getattr(self._manifest, key) for key in ("toonfit", "settings", "models"))
        return all(same) and self._path.is_file()

    def _keep_current_results(self) -> None:
        wanted, offset = set(self._photos.names), 0
        with self._path.open("rb") as file:
            for line in file:
                if name := self._current(line, wanted):
                    self._spans.setdefault(name, (offset, len(line)))
                offset += len(line)
        size = sum(length for _, length in self._spans.values())
        if any(start + length > size for start, length in self._spans.values()):
            self._rewrite(list(self._spans))
        else:  # cutting off a torn last line needs no room on a full disk
            os.truncate(self._path, size)

    def _current(self, line: bytes, wanted: set[str]) -> str | None:
        """The line's photo, if the line is whole and the photo is unchanged. Errors are tried again."""
        try:
            result = decode_result(line)
        except (ValueError, RecursionError, msgspec.MsgspecError):
            return None
        name = result.image
        if name in wanted and result.stamp == stamp_of(path_of(self._photos.root, name)) and not result.error:
            return name if line.endswith(b"\n") else None
        (self._folder / thumbnail_of(name)).unlink(missing_ok=True)
        return None

    def _rewrite(self, names: Iterable[str]) -> None:
        spans = {}
        with atomic_write(self._path) as new, self._path.open("rb") as old:
            for name in names:
                offset, length = self._spans[name]
                old.seek(offset)
                spans[name] = new.tell(), new.write(old.read(length))
        self._spans = spans

    def _write_manifest(self, *, complete: bool) -> None:
        write_manifest(self._folder, msgspec.structs.replace(self._manifest, complete=complete))


def checksums_of(models: Iterable[Model]) -> list[str]:
    return [hashlib.sha256(MODEL_FILE.encode(model)).hexdigest() for model in models]


def _copies(models: Sequence[Model], contents: Sequence[bytes]) -> list[ModelCopy]:
    copies: list[ModelCopy] = []
    for model, content in zip(models, contents, strict=True):
        stem = re.sub(r"[^\w-]+", "_", model.label)[:50]
        while any(copy.file.casefold() == f"models/{stem}.toonfit".casefold() for copy in copies):
            stem += "_"
        copies.append(ModelCopy(model.label, f"models/{stem}.toonfit", hashlib.sha256(content).hexdigest()))
    return copies
