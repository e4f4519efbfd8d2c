"""What a person has said of each photo. It lies beside the results, outlasts them, and takes their place."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.coordinates import Side
from toonfit.io.files import digest_of
from toonfit.landmarks.model import Model
from toonfit.store.journal import Journal
from toonfit.store.results import InstanceResult, PhotoResult, Results

CORRECTIONS_FILE = "corrections.jsonl"
SAME_OBJECT = 0.5  # the overlap of two boxes above which they hold one object

# accepted: the instances are right. corrected: a person changed them. absent: the thing is not there.
# rejected: the result is wrong, and nobody has said what is right.
Verdict = Literal["accepted", "corrected", "absent", "rejected"]


class Fingerprint(msgspec.Struct, frozen=True):
    size: int
    time: int  # in nanoseconds; only saves reading the file, since a copy has another
    sha256: str


class Correction(msgspec.Struct, frozen=True):
    verdict: Verdict
    width: Side
    height: Side
    instances: list[InstanceResult]  # as the person saw or left them
    photo: Fingerprint
    layouts: dict[str, str]  # for each model that the person judged, by label, which landmarks it had


class Reviewed(NamedTuple):
    """A photo's result after review. An instance of a person's may lack landmarks, so look them up by name."""

    result: PhotoResult
    verdict: Verdict | None = None
    judged: frozenset[str] = frozenset()  # the labels that the verdict is on: not those of models added since
    outdated: bool = False  # it has a correction that does not apply, as the photo or the model is another now


class Corrections:
    """The corrections of a results folder. Each change is on the disk when its call returns."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._journal = Journal(results.folder / CORRECTIONS_FILE, Correction)

    def images(self) -> list[str]:
        """The photos that have a correction."""
        return self._journal.images()

    def record(self, seen: PhotoResult, verdict: Verdict, instances: Sequence[InstanceResult] | None = None) -> None:
        """Save a verdict on the result that a person saw. "corrected" takes the `instances` as they left them."""
        if seen.error is not None:
            raise ToonfitError(f"{seen.image} was unreadable, so there is nothing to correct.")
        if was_replaced(seen, self.results):
            raise ToonfitError(f"{seen.image} has changed since it was localized. Localize it again first.")
        kept = list(seen.instances if instances is None else instances) if verdict in ("accepted", "corrected") else []
        if not kept and verdict in ("accepted", "corrected"):
            verdict = "absent"
        for instance in kept:
            self._check(instance)
        kept = [replace(one, box=box_of(one.outline)) for one in kept]
        photo = _fingerprint(self.results.photo_path(seen.image))
        self._journal.put(seen.image, Correction(verdict, seen.width, seen.height, kept, photo, self._layouts))

    def clear(self, image: str) -> None:
        """Leave the photo to the model again."""
        self._journal.put(image, None)

    def undo(self) -> str | None:
        """Take back the latest change, also one of an earlier day. Returns its photo, or None if there is none."""
        return self._journal.undo()

    def apply(self, result: PhotoResult) -> Reviewed:
        correction = self._journal.get(result.image)
        if correction is None:
            return Reviewed(result)
        if not correction.layouts.keys() & self.models.keys() or self._photo_changed(correction, result):
            return Reviewed(result, outdated=True)
        theirs = [
            self._renewed(one, correction.layouts.get(one.label), result.instances)
            for one in correction.instances
            if one.label in self.models
        ]
        unjudged = [one for one in result.instances if one.label not in correction.layouts]
        return Reviewed(replace(result, instances=theirs + unjudged), correction.verdict, frozenset(correction.layouts))

    def saved(self, image: str) -> Reviewed:
        """What a person saved of a photo, with nothing filled in from a model's result."""
        correction = self._journal.get(image)
        size = (correction.width, correction.height) if correction else (0, 0)
        return self.apply(PhotoResult(image, *size, 0, None, []))

    def __iter__(self) -> Iterator[Reviewed]:
        """Every photo's result, with the corrections applied."""
        return map(self.apply, self.results)

    @cached_property
    def models(self) -> Mapping[str, Model]:
        return self.results.models()

    @cached_property
    def _layouts(self) -> dict[str, str]:
        return {label: layout_of(model) for label, model in self.models.items()}

    def _check(self, instance: InstanceResult) -> None:
        if instance.label not in self.models:
            raise ToonfitError(f"No model of this run is called {instance.label!r}.")
        names = [landmark.name for landmark in instance.landmarks]
        if len(set(names)) < len(names) or not set(names) <= set(self.models[instance.label].names):
            raise ToonfitError(f"The landmarks are not those of the model {instance.label!r}.")
        if not instance.outline or min(map(len, instance.outline)) < 3:
            raise ToonfitError("An outline needs at least three points.")

    def _photo_changed(self, correction: Correction, result: PhotoResult) -> bool:
        if (correction.width, correction.height) != (result.width, result.height):
            return True
        path, known = self.results.photo_path(result.image), correction.photo
        try:
            status = path.stat()
            same_stamp = (status.st_size, status.st_mtime_ns) == (known.size, known.time)
            return not same_stamp and digest_of(path) != known.sha256
        except OSError:
            return False  # the results stand alone, and a photo out of reach has not changed

    def _renewed(self, theirs: InstanceResult, layout: str | None, found: Sequence[InstanceResult]) -> InstanceResult:
        """A person's instance with today's landmarks. Those that they never saw come from the model's result."""
        model = self.models[theirs.label]
        same_layout = layout == self._layouts[theirs.label]
        rivals = (one for one in found if one.label == theirs.label and _box_overlap(one, theirs) > SAME_OBJECT)
        donor = max(rivals, key=lambda one: _box_overlap(one, theirs), default=None)
        lasting = {name for name, named in zip(model.names, model.named, strict=True) if named or same_layout}
        known = {mark.name: mark for mark in (donor.landmarks if donor else ())}
        kept = {mark.name: mark for mark in theirs.landmarks if mark.name in lasting}
        mirrored = donor.mirrored if donor and not (same_layout and kept) else theirs.mirrored
        known |= kept
        return replace(theirs, mirrored=mirrored, landmarks=[known[name] for name in model.names if name in known])


def was_replaced(result: PhotoResult, results: Results) -> bool:
    """Whether the photo's file has another length than when it was localized. Its times change with any copy."""
    try:
        return bool(result.stamp) and not result.stamp.startswith(
            f"{results.photo_path(result.image).stat().st_size:x}-"
        )
    except OSError:
        return False


def box_of(outline: Sequence[Sequence[tuple[float, float]]]) -> tuple[float, float, float, float]:
    points = np.concatenate(outline)
    x, y, width, height = np.round([*points.min(axis=0), *np.ptp(points, axis=0)], 2).astype(float).tolist()
    return x, y, width, height


def layout_of(model: Model) -> str:
    """Numbered landmarks are placed anew when the drawings change, and then a number means another point."""
    digest = hashlib.sha256(model.features.kind.encode())
    digest.update(repr([name for name, named in zip(model.names, model.named, strict=True) if not named]).encode())
    for example in model.examples:
        if example.used and example.figure.drawn:
            digest.update(example.figure.mask.tobytes())
    return digest.hexdigest()[:16]


def _fingerprint(path: Path) -> Fingerprint:
    status = path.stat()
    return Fingerprint(status.st_size, status.st_mtime_ns, digest_of(path))


def _box_overlap(one: InstanceResult, other: InstanceResult) -> float:
    corners, sides = np.array([one.box, other.box]).reshape(2, 2, 2).transpose(1, 0, 2)
    shared = ((corners + sides).min(axis=0) - corners.max(axis=0)).clip(0).prod()
    return float(shared / max(sides.prod(axis=1).sum() - shared, 1e-9))
