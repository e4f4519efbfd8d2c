"""Opening what `evaluate` is given as truth: outlines, landmarks or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.landmark_formats import MarkedPicture, holds_only_landmarks, open_landmarks
from toonfit.io.paths import StrPath
from toonfit.io.truth import Entry, TrueObject, Truth, open_truth


@dataclass(frozen=True)
class PairedTruth:
    truth: Truth
    entries: dict[str, Entry]  # by photo
    marks: dict[str, MarkedPicture]  # by photo, for those with landmarks
    only_landmarks: bool = False
    fault: str | None = None  # why the points beside its outlines cannot be read


def pair_truth(source: StrPath, photos: Sequence[str], root: Path | None) -> PairedTruth:
    """Open a truth of any kind, and pair it with the photos."""
    path = path_argument(source, "The truth")
    if holds_only_landmarks(path):
        return _landmarks_alone(path, photos, root)
    truth = open_truth(path)
    entries = truth.pair(photos, root)
    if truth.entries[0].source.suffix.lower() != ".json":
        return PairedTruth(truth, entries, {})
    try:
        marks = open_landmarks(path).pair(photos, root)
    except ToonfitError as error:  # the outlines can still be scored
        return PairedTruth(truth, entries, {}, fault=str(error))
    return PairedTruth(truth, entries, {photo: record for photo, record in marks.items() if record.objects})


def _landmarks_alone(path: Path, photos: Sequence[str], root: Path | None) -> PairedTruth:
    """Take each landmarked object as one without an outline. A photo that is not digitised is not mentioned."""
    file = open_landmarks(path)
    entries = {id(one): Entry(one.name, path, partial(_objects, one)) for one in file.pictures if one.objects}
    if not entries:
        raise ToonfitError(f"{path} has no points.")
    marks = {photo: record for photo, record in file.pair(photos, root).items() if record.objects}
    truth = Truth(path, list(entries.values()), file.labels)
    if not marks:
        raise ToonfitError(f"{path} has points on none of the photos. The first it names is {truth.entries[0].name!r}.")
    return PairedTruth(truth, {photo: entries[id(record)] for photo, record in marks.items()}, marks, True)


def _objects(picture: MarkedPicture, _: object) -> list[TrueObject]:
    return [TrueObject(one.label, None) for one in picture.objects]
