"""What a results folder's models were learned from, so that learning them again forgets nothing."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.io.files import read_json, recast, write_bytes
from toonfit.io.identity import identify
from toonfit.io.listing import PhotoList
from toonfit.io.paths import path_of
from toonfit.store.advice import Advice
from toonfit.store.results import PROVENANCE_FILE, Manifest, Results
from toonfit.store.results_schema import Point
from toonfit.store.review_schema import (
    PROVENANCE_UPGRADES,
    PROVENANCE_VERSION,
    PadStrokes,
    StoredAdvice,
    StoredProvenance,
)


class PhotoAnnotation(Struct, frozen=True):
    """Advice that is tied to a photo's content."""

    image: str  # its name at the time
    content: str
    advice: Advice
    checksum: str = ""  # of the whole file, where version 1 left no content id


AnnotationsByLabel: TypeAlias = dict[str, list[PhotoAnnotation]]  # of two on one photo, the later counts


class RunInputs(Struct, frozen=True):
    """What `run` was asked to learn from."""

    digest: str = ""  # of the drawings and the options that change a model
    annotations: AnnotationsByLabel = {}  # from --accepted and --outlines
    automatic: bool = True  # whether phase II may choose other photos too


class Choices(Struct, frozen=True):
    """Which drawings a model is to learn from, and the points named on them."""

    left_out: dict[str, bool] = {}  # by drawing
    pads: dict[str, PadStrokes] = {}  # the drawings made on the pad
    points: dict[str, dict[str, Point]] = {}  # by name, then by drawing, in its file's pixels; empty once removed
    drawings: dict[str, str] = {}  # the id of each drawing by its name, so that edits follow a renamed one
    order: list[str] = []  # of the points when one was last renamed, so that it keeps its place

    def __or__(self, later: "Choices") -> "Choices":
        return Choices(
            self.left_out | later.left_out,
            self.pads | later.pads,
            self.points | later.points,
            self.drawings | later.drawings,
            later.order or self.order,
        )


class ChangedPhoto(Struct, frozen=True):
    image: str
    change: Literal["found", "lost", "moved"]  # more objects than before, fewer, or other outlines
    overlap: float  # the IoU with the earlier outlines
    thumbnail: str = ""  # of the earlier result, within previous/


class Changes(Struct, frozen=True):
    """How relearning changed the results."""

    photos: int
    counts: dict[str, int]  # of each kind of change
    most_changed: list[ChangedPhoto]
    agreement: tuple[float, float] | None  # the model's mean IoU with the corrected photos, before and after
    new_landmarks: list[str]
    notes: list[str]


class Review(Struct, frozen=True):
    """How much of the review the models have learned."""

    given: dict[str, Choices] = {}  # by label, before any review
    learned: dict[str, Choices] = {}
    corrections: str = ""  # their file's checksum
    changes: Changes | None = None  # while the results from before are in previous/


class Provenance(Struct, frozen=True):
    run: RunInputs = RunInputs()
    review: Review | None = None  # None until the models are relearned
    advice: AnnotationsByLabel = {}  # from callers of `relearn`; like corrections, it outlasts the models

    def annotations(self) -> list[PhotoAnnotation]:
        return [one for by_label in (self.run.annotations, self.advice) for own in by_label.values() for one in own]


def annotate(advice: Mapping[str, Advice], photos: PhotoList) -> list[PhotoAnnotation]:
    """Validate advice, cast it to plain numbers, and tie it to each photo's content."""
    try:
        plain = msgspec.to_builtins(dict(advice), enc_hook=lambda array: array.tolist())
        checked = msgspec.convert(plain, dict[str, StoredAdvice])
    except (AttributeError, msgspec.ValidationError) as error:
        raise ToonfitError(f"The advice is malformed: {error}") from None
    return [
        PhotoAnnotation(image, identify(path_of(photos.root, image)).content, recast(one, Advice))
        for image, one in checked.items()
    ]


def advice_by_content(annotations: Iterable[PhotoAnnotation], checksums: Mapping[str, str]) -> dict[str, Advice]:
    """Key the advice by content id. `checksums` gives the ids that version 1 lacks."""
    return {content: one.advice for one in annotations if (content := one.content or checksums.get(one.checksum))}


def write_provenance(folder: Path, manifest: Manifest, provenance: Provenance) -> None:
    fields = {"version": PROVENANCE_VERSION, "models": manifest.checksums, **msgspec.to_builtins(provenance)}
    write_bytes(folder / PROVENANCE_FILE, msgspec.json.encode(recast(fields, StoredProvenance)) + b"\n")


def read_provenance(results: Results) -> Provenance:
    path = results.folder / PROVENANCE_FILE
    if not path.exists():
        return Provenance()
    stored = read_json(path, StoredProvenance, PROVENANCE_VERSION, PROVENANCE_UPGRADES)
    provenance = recast(stored, Provenance)
    return provenance if stored.models == results.manifest.checksums else Provenance(advice=provenance.advice)
