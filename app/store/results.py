"""The records in a results folder, and reading one."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from toonfit.base.errors import ToonfitError
from toonfit.io.coordinates import Coordinate, Side
from toonfit.io.files import read_json, write_bytes
from toonfit.io.paths import StrPath, path_of

if TYPE_CHECKING:
    from toonfit.landmarks.model import Model

RESULTS_KIND = "results"  # of the folder, for `storage.owned_folder`
RESULTS_FILE = "results.jsonl"
MANIFEST_FILE = "manifest.json"
PROVENANCE_FILE = "provenance.json"
REPORT_FILE = "report.html"
THUMBNAILS = "thumbnails"
MANIFEST_VERSION = 1

Score: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Ring: TypeAlias = Annotated[list[tuple[Coordinate, Coordinate]], Meta(min_length=3)]


class LandmarkResult(Struct, frozen=True):
    name: str
    x: Coordinate
    y: Coordinate
    confidence: Score
    on_contour: bool


class InstanceResult(Struct, frozen=True):
    """One object, in pixels of the full-size upright photo."""

    label: str  # its model's
    score: Score
    mirrored: bool
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # x, y, width, height
    outline: Annotated[list[Ring], Meta(min_length=1)]  # filled by the even-odd rule
    landmarks: list[LandmarkResult]  # in the model's order
    category: str | UnsetType = UNSET  # a classifier's answer for this object, if one was asked
    category_score: Score | UnsetType = UNSET


class PhotoResult(Struct, frozen=True):
    """One line of results.jsonl."""

    image: str
    width: Side  # 0 if the photo is unreadable
    height: Side
    score: Score  # the best candidate's, also when that was rejected
    error: str | None
    instances: list[InstanceResult]  # best first
    stamp: str = ""  # the file's size and times, by which a changed photo is known


class Settings(Struct, frozen=True):
    min_score: Score
    max_instances: int | None
    fast: bool = True  # folders from before this setting were searched that way


class ModelCopy(Struct, frozen=True):
    label: str
    file: Annotated[str, Meta(pattern=r"^models/[\w.-]+$")]  # within the results folder
    sha256: str


class Manifest(Struct, frozen=True):
    version: int
    toonfit: str  # the release that computed the results
    photos: str  # the absolute folder that the photos' names are relative to
    photos_from_here: str  # the same from the results folder, for when both have moved
    settings: Settings
    models: list[ModelCopy]
    complete: bool = False  # False while a run is under way, and after it was interrupted

    @property
    def checksums(self) -> list[str]:
        return [copy.sha256 for copy in self.models]


decode_result = msgspec.json.Decoder(PhotoResult).decode


def encode_result(result: PhotoResult) -> bytes:
    return msgspec.json.encode(result) + b"\n"


def thumbnail_of(image: str) -> str:
    """Where a photo's small overlay is, within the results folder. No one folder gets a million files."""
    digest = hashlib.sha256(image.encode()).hexdigest()
    return f"{THUMBNAILS}/{digest[:2]}/{digest[2:24]}.jpg"


@dataclass(frozen=True)
class Results:
    """A results folder. Iterating reads one photo's result at a time."""

    folder: Path
    manifest: Manifest
    root: Path  # where the photos are

    def __iter__(self) -> Iterator[PhotoResult]:
        return (result for _, result in self.with_offsets())

    def with_offsets(self) -> Iterator[tuple[int, PhotoResult]]:
        """Each result, after the place in the file from which `at` reads it again."""
        offset = 0
        with (self.folder / RESULTS_FILE).open("rb") as file:
            for number, line in enumerate(file, 1):
                if not (line.endswith(b"\n") or self.manifest.complete):
                    return  # a run is writing this line, or was stopped while it did
                if line.strip():
                    yield offset, self._decode(line, f"line {number}")
                offset += len(line)

    def at(self, offset: int) -> PhotoResult:
        with (self.folder / RESULTS_FILE).open("rb") as file:
            file.seek(offset)
            return self._decode(file.readline(), f"byte {offset}")

    def photo_path(self, image: str) -> Path:
        return path_of(self.root, image)

    def models(self) -> "dict[str, Model]":
        """The folder's own copies of the models, by label."""
        from toonfit.store.model_file import load_model

        return {copy.label: load_model(self.folder / copy.file) for copy in self.manifest.models}

    def _decode(self, line: bytes, place: str) -> PhotoResult:
        try:
            result = decode_result(line.decode("utf-8-sig"))
            if result.image.startswith("/") or ".." in result.image.split("/") or "\0" in result.image:
                raise ValueError("the image is outside the photo folder")
            if result.instances and not (result.width and result.height):
                raise ValueError("the photo has instances but no size")
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise ToonfitError(f"{self.folder / RESULTS_FILE} is damaged at {place}: {error}") from None
        return result


def open_results(folder: StrPath) -> Results:
    """Open what `localize` or `run` wrote, given the folder or its results.jsonl."""
    folder = Path(folder)
    folder = folder.parent if folder.name == RESULTS_FILE and folder.is_file() else folder
    for name in (RESULTS_FILE, MANIFEST_FILE):
        if not (folder / name).is_file():
            raise ToonfitError(f"{folder} is not a folder of toonfit results: it has no {name}.")
    manifest = read_manifest(folder)
    roots = [path_of(Path(), manifest.photos), path_of(folder, manifest.photos_from_here)]
    return Results(folder, manifest, next((root for root in roots if root.is_dir()), roots[0]))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_bytes(folder / MANIFEST_FILE, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    return read_json(folder / MANIFEST_FILE, Manifest, MANIFEST_VERSION)
