"""A results folder: its manifest, and reading its results."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.files import read_json, recast, write_bytes
from toonfit.io.identity import identify
from toonfit.io.paths import StrPath, as_text, path_of, relative_path
from toonfit.io.staging import recover
from toonfit.store.result_lines import DAMAGE, Decoder, decode_head, decode_result
from toonfit.store.result_records import InstanceResult as InstanceResult
from toonfit.store.result_records import LandmarkResult as LandmarkResult
from toonfit.store.result_records import PhotoResult as PhotoResult
from toonfit.store.results_schema import (
    MANIFEST_UPGRADES,
    MANIFEST_VERSION,
    StoredManifest,
)

if TYPE_CHECKING:
    from toonfit.landmarks.model import Model

RESULTS_KIND = "results"  # of the folder, for `owned_folder`
RESULTS_FILE = "results.jsonl"
MANIFEST_FILE = "manifest.json"
PROVENANCE_FILE = "provenance.json"
REPORT_FILE = "report.html"
THUMBNAILS = "thumbnails"
ROOT_WITNESSES = 20  # photos that are checked to choose between two folders that may hold them


class Settings(Struct, frozen=True):
    """The options of a search."""

    min_score: float
    max_instances: int | None
    fast: bool = False

    def covers(self, other: "Settings") -> bool:
        """Whether filtering the results of these settings gives those of the other."""
        enough = self.max_instances is None or self.max_instances >= (other.max_instances or np.inf)
        return self.fast == other.fast and self.min_score <= other.min_score and enough


class ModelCopy(Struct, frozen=True):
    label: str
    file: str  # within the results folder
    sha256: str


class Manifest(Struct, frozen=True):
    version: int  # of the file that it was read from
    toonfit: str  # the release that computed the results
    photos: str  # the absolute folder that the photos' names are relative to
    photos_from_here: str  # the same from the results folder, for when both have moved or been copied
    settings: Settings
    searched: Settings  # what the photos were searched with, which covers `settings`
    models: list[ModelCopy]
    complete: bool = False  # False while a first run is under way, and after it was interrupted

    @property
    def checksums(self) -> list[str]:
        return [copy.sha256 for copy in self.models]

    @property
    def search_key(self) -> str:
        """A digest of all that decides a photo's result, besides the photo. Results with one key may be mixed."""
        searched = self.searched
        parts = [self.toonfit, self.checksums, searched.min_score, searched.max_instances, searched.fast]
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]

    def placed(self, folder: Path, root: Path) -> "Manifest":
        """The manifest for results that lie in `folder`, of photos that lie in `root`."""
        relative = relative_path(root.resolve(), folder.resolve())
        return msgspec.structs.replace(self, photos=as_text(root), photos_from_here=as_text(relative))


@dataclass(frozen=True)
class Results:
    """A results folder. Iterating reads one `PhotoResult` at a time.

    Attributes
    ----------
    folder : Path
        The results folder.
    manifest : Manifest
        The models and settings behind the results.
    root : Path
        The folder that the photos' names are relative to.
    set_aside : int
        How many earlier results the call that returned this moved to ``previous/``.
    """

    folder: Path
    manifest: Manifest
    root: Path
    set_aside: int = 0

    def __iter__(self) -> Iterator[PhotoResult]:
        return (result for _, result in self.with_offsets())

    def heads(self) -> Iterator[PhotoResult]:
        """Yield the results several times faster, without their sizes, outlines and landmarks."""
        return (result for _, result in self.with_offsets(decode_head))

    def with_offsets(self, decode: Decoder | None = None) -> Iterator[tuple[int, PhotoResult]]:
        """Yield each result with the file offset from which `at` reads it again."""
        offset = 0
        with (self.folder / RESULTS_FILE).open("rb") as file:
            for number, line in enumerate(file, 1):
                if not (line.endswith(b"\n") or self.manifest.complete):
                    return  # a run is writing this line, or was stopped while it did
                if line.strip():
                    yield offset, self._decode(line, f"line {number}", decode)
                offset += len(line)

    def at(self, offset: int) -> PhotoResult:
        """Read the result at a file offset."""
        with (self.folder / RESULTS_FILE).open("rb") as file:
            file.seek(offset)
            return self._decode(file.readline(), f"byte {offset}")

    def photo_path(self, image: str) -> Path:
        """Give the file of a photo.

        Parameters
        ----------
        image : str
            The photo's name, as in `PhotoResult.image`.

        Returns
        -------
        Path
            Where the photo is, or was.

        Examples
        --------
        >>> import toonfit
        >>> toonfit.open_results("out").photo_path("coffee.png").is_file()
        True
        """
        return path_of(self.root, image)

    def models(self) -> "dict[str, Model]":
        """Load the folder's own copies of the models.

        Returns
        -------
        dict of str to Model
            The models, by label.

        Raises
        ------
        ToonfitError
            If a copy is missing or damaged.

        Examples
        --------
        >>> import toonfit
        >>> list(toonfit.open_results("out").models())
        ['cup']
        """
        from toonfit.store.model_file import load_model

        return {copy.label: load_model(self.folder / copy.file) for copy in self.manifest.models}

    def _decode(self, line: bytes, position: str, decode: Decoder | None = None) -> PhotoResult:
        try:
            return (decode or decode_result)(line)
        except DAMAGE as error:
            raise ToonfitError(f"{self.folder / RESULTS_FILE} is damaged at {position}: {error}") from None


def open_results(folder: StrPath) -> Results:
    """Open what `localize` or `run` wrote.

    Parameters
    ----------
    folder : path
        The results folder, or its results.jsonl.

    Returns
    -------
    Results
        The models' own results, without the corrections made in review.

    Raises
    ------
    ToonfitError
        If the folder holds no results, or its manifest is damaged or from a newer release.

    Examples
    --------
    >>> import toonfit
    >>> [photo.image for photo in toonfit.open_results("out")][:3]
    ['astronaut.png', 'chelsea.png', 'coffee.png']
    """
    folder = path_argument(folder, "The results folder")
    folder = folder.parent if folder.name == RESULTS_FILE and folder.is_file() else folder
    recover(folder, RESULTS_KIND)
    for name in (RESULTS_FILE, MANIFEST_FILE):
        if not (folder / name).is_file():
            raise ToonfitError(f"{folder} is not a folder of toonfit results: it has no {name}.")
    manifest = read_json(folder / MANIFEST_FILE, StoredManifest, MANIFEST_VERSION, MANIFEST_UPGRADES)
    return _with_root(folder, recast(manifest, Manifest))


def _with_root(folder: Path, manifest: Manifest) -> Results:
    """Find the photos. A copied project reads its own, and a results folder that moved alone reads the originals."""
    original = Results(folder, manifest, path_of(Path(), manifest.photos))
    nearby = Results(folder, manifest, path_of(folder, manifest.photos_from_here).resolve())
    if not nearby.root.is_dir() or nearby.root == original.root.resolve():
        return original
    if not original.root.is_dir():
        return nearby
    witnesses: list[PhotoResult] = []
    with suppress(ToonfitError):  # whoever reads the damaged line is told of it
        witnesses.extend(islice(original, ROOT_WITNESSES))
    held = (nearby.photo_path(one.image).exists() and not was_replaced(one, nearby) for one in witnesses)
    return nearby if any(held) else original


def write_manifest(folder: Path, manifest: Manifest) -> None:
    stored = recast(msgspec.structs.replace(manifest, version=MANIFEST_VERSION), StoredManifest)
    write_bytes(folder / MANIFEST_FILE, msgspec.json.format(msgspec.json.encode(stored)) + b"\n")


def was_replaced(result: PhotoResult, results: Results) -> bool:
    """Whether the photo's file shows something else than when it was localized. One out of reach has not changed."""
    if not result.stamp:
        return False
    path = results.photo_path(result.image)
    if result.content:
        return identify(path, result.identity).content not in ("", result.content)
    return path.is_file() and not result.stamp.startswith(f"{path.stat().st_size:x}-")  # all that version 1 knows


def thumbnail_of(result: PhotoResult) -> str:
    """Where a result's small overlay is, within the results folder. No one folder gets a million files."""
    shown = f"{result.content} {len(result.instances)}" if result.content else result.image
    digest = hashlib.sha256(shown.encode()).hexdigest()
    return f"{THUMBNAILS}/{digest[:2]}/{digest[2:24]}.jpg"
