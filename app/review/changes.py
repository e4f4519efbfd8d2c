"""What relearning changed, and the record that a relearned results folder keeps of it."""

import heapq
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Literal

import msgspec
from msgspec import Struct

from toonfit.features.errors import ToonfitError
from toonfit.results import Manifest, PhotoResult, Results
from toonfit.review.catalogue import Catalogue
from toonfit.review.drawings import Choices
from toonfit.review.photos import overlap
from toonfit.review.swapping import RECORD_FILE

RECORD_VERSION = 1
UNMOVED = 0.95  # an overlap with the earlier outline above which the eye sees no change
MOST_SHOWN = 60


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


class Record(Struct, frozen=True):
    version: int
    models: list[str]  # their checksums: the record says nothing of the models of a later run
    given: dict[str, Choices]  # by label, before any review
    learned: dict[str, Choices]
    advice: str  # a digest of the corrections that were learned
    changes: Changes


def read_record(folder: Path, manifest: Manifest) -> Record | None:
    path = folder / RECORD_FILE
    if not path.exists():
        return None
    try:
        content = msgspec.json.decode(path.read_text("utf-8-sig"))
        if content["version"] > RECORD_VERSION:
            raise ToonfitError(f"{path} was written by a newer toonfit. Upgrade toonfit to open it.")
        record = msgspec.convert(content, Record)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.MsgspecError) as error:
        raise ToonfitError(f"{path} is damaged: {error}") from None
    return record if record.models == checksums(manifest) else None


def checksums(manifest: Manifest) -> list[str]:
    return [copy.sha256 for copy in manifest.models]


def compare(before: Catalogue, after: Results, notes: list[str]) -> Changes:
    changed, agreements = [], []
    for new in after:
        old = before.result(new.image)
        more, alike = len(new.instances) - len(old.instances), _overlap(old, new)
        if more or alike < UNMOVED:
            changed.append(ChangedPhoto(new.image, "found" if more > 0 else "lost" if more else "moved", alike))
        if before.verdicts.get(new.image) == "corrected":
            true = before.corrections.apply(old).result
            agreements.append((_overlap(true, old), _overlap(true, new)))
    return Changes(
        len(before),
        dict(Counter(photo.change for photo in changed)),
        heapq.nsmallest(MOST_SHOWN, changed, lambda photo: photo.overlap),
        (fmean(old for old, _ in agreements), fmean(new for _, new in agreements)) if agreements else None,
        [
            name
            for label, model in after.models().items()
            for name, named in zip(model.names, model.named, strict=True)
            if named and name not in before.models[label].names
        ],
        notes,
    )


def _overlap(one: PhotoResult, other: PhotoResult) -> float:
    return round(overlap(*([found.outline for found in result.instances] for result in (one, other))), 3)
