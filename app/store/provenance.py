"""What a results folder's models were learned from, so that learning them again forgets nothing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from toonfit.base.errors import ToonfitError
from toonfit.io.coordinates import Coordinate
from toonfit.io.files import digest_of, read_json, write_bytes
from toonfit.io.listing import PhotoList
from toonfit.io.paths import path_of
from toonfit.store.advice import Advice
from toonfit.store.results import MANIFEST_FILE, PROVENANCE_FILE, Manifest, Results, read_manifest

VERSION = 1

Point: TypeAlias = tuple[Coordinate, Coordinate]
PadStrokes: TypeAlias = Annotated[list[Annotated[list[Point], Meta(min_length=1)]], Meta(min_length=1)]


class PhotoAnnotation(Struct, frozen=True):
    advice: Advice
    photo: str  # its checksum, since another photo may come to have its name


class RunInputs(Struct, frozen=True):
    """What `run` was asked to learn from."""

    digest: str = ""  # of the drawings and the options that change a model
    told: dict[str, dict[str, PhotoAnnotation]] = {}  # by --accepted and --outlines; by label, then by photo
    automatic: bool = True  # whether phase II may choose other photos too


class Choices(Struct, frozen=True):
    """Which drawings a model is to learn from, and the points named on them."""

    left_out: dict[str, bool] = {}  # by drawing
    pads: dict[str, PadStrokes] = {}  # the drawings made on the pad
    points: dict[str, dict[str, Point]] = {}  # by name, then by drawing, in its file's pixels; empty once removed

    def __or__(self, later: "Choices") -> "Choices":
        return Choices(self.left_out | later.left_out, self.pads | later.pads, self.points | later.points)


class ChangedPhoto(Struct, frozen=True):
    image: str
    change: Literal["found", "lost", "moved"]  # more objects than before, fewer, or other outlines
    overlap: float  # with the earlier outlines


class Changes(Struct, frozen=True):
    photos: int
    counts: dict[str, int]  # of each kind of change
    most_changed: list[ChangedPhoto]
    agreement: tuple[float, float] | None  # the model's mean overlap with the corrected photos, before and after
    new_landmarks: list[str]
    notes: list[str]


class Review(Struct, frozen=True):
    """What relearning has taken in."""

    given: dict[str, Choices] = {}  # by label, before any review
    learned: dict[str, Choices] = {}
    corrections: str = ""  # their file's checksum
    told: dict[str, dict[str, PhotoAnnotation]] = {}  # by callers of `relearn`
    changes: Changes | None = None


class Provenance(Struct, frozen=True):
    brief: RunInputs = RunInputs()
    review: Review | None = None  # None until the models are relearned


class _File(Struct):
    version: int
    models: list[str]  # their checksums: the file says nothing of any that take their place
    provenance: Provenance


def tell(advice: Mapping[str, Advice], photos: PhotoList) -> dict[str, PhotoAnnotation]:
    """Advice as it is stored: in plain numbers, and tied to each photo's content."""
    try:
        plain = msgspec.to_builtins(dict(advice), enc_hook=lambda array: array.tolist())
        checked = msgspec.convert(plain, dict[str, Advice])
    except (AttributeError, msgspec.ValidationError) as error:
        raise ToonfitError(f"The advice is malformed: {error}") from None
    return {image: PhotoAnnotation(one, _checksum(photos, image)) for image, one in checked.items()}


def still_true(told: Mapping[str, PhotoAnnotation], photos: PhotoList) -> dict[str, Advice]:
    there = sorted(told.keys() & photos.names)
    return {image: told[image].advice for image in there if told[image].photo == _checksum(photos, image)}


def write_provenance(folder: Path, manifest: Manifest, provenance: Provenance) -> None:
    write_bytes(folder / PROVENANCE_FILE, msgspec.json.encode(_File(VERSION, manifest.checksums, provenance)) + b"\n")


def read_provenance(results: Results) -> Provenance:
    file = _read(results.folder)
    return file.provenance if file and file.models == results.manifest.checksums else Provenance()


def relearned_in(folder: Path) -> Manifest | None:
    """The manifest of a folder that holds relearned models, which no command could make again."""
    file = _read(folder)
    if not (file and file.provenance.review and (folder / MANIFEST_FILE).exists()):
        return None
    manifest = read_manifest(folder)
    whole = all((folder / copy.file).exists() for copy in manifest.models)
    return manifest if whole and file.models == manifest.checksums else None


def _read(folder: Path) -> _File | None:
    path = folder / PROVENANCE_FILE
    return read_json(path, _File, VERSION) if path.exists() else None


def _checksum(photos: PhotoList, image: str) -> str:
    try:
        return digest_of(path_of(photos.root, image))
    except OSError:
        return ""  # reading the photo fails too, and that is where the user is told
