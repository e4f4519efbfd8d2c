"""Choosing what to export, and handing it to the formats in one shape."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec import UNSET
from PIL import Image

from toonfit.base.arrays import Floats, Ints, Pixels, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.exports.category import Category
from toonfit.exports.polygons import Part, parts_of
from toonfit.io.images import HUGE_PIXELS, UnreadableError, read_photo
from toonfit.io.listing import sample
from toonfit.progress import Progress, counted, tracked
from toonfit.store.corrections import Corrections, Reviewed, Verdict, was_replaced
from toonfit.store.results import InstanceResult
from toonfit.store.unlabelled import unlabelled_in
from toonfit.viz.overlay import SURE

T = TypeVar("T")

JPEG_QUALITY = 95
_TRACED_SIDE = 1024  # an outline follows the pixels of a copy of the photo about this large


@dataclass(frozen=True)
class Specimen:
    """One object, in pixels of the full-size upright photo."""

    category: Category
    number: int  # from 1 within its photo, as in every other table; a minimum score may leave gaps
    score: float
    mirrored: bool
    rings: list[Points]
    landmarks: Points  # NaN where a corrected instance lacks one
    confidence: Floats
    frame: tuple[int, int]  # the photo's width and height
    predicted_class: str | None  # a classifier's answer, if one was asked
    predicted_score: float | None

    @property
    def attributes(self) -> dict[str, object]:
        """Its number and any predicted class, for the formats that take free fields."""
        fields = {"object": self.number, "category": self.predicted_class, "category_score": self.predicted_score}
        return {key: value for key, value in fields.items() if value is not None}

    @cached_property
    def visibility(self) -> Ints:
        """As in COCO: 0 missing or beyond the frame, 1 hidden, 2 visible."""
        in_frame = ((self.landmarks >= 0) & (self.landmarks <= self.frame)).all(axis=1)
        return np.where(in_frame, np.where(self.confidence >= SURE, 2, 1), 0)

    @property
    def outline_step(self) -> float:
        """The size of the steps that pixels leave in its outline."""
        return max(1, max(self.frame) / _TRACED_SIDE)

    @property
    def swapped(self) -> "Specimen":
        """The specimen to reflect, if it is mirrored: in a mirror its left points are on the right, so they swap."""
        order = self.category.partners
        if not (self.mirrored and self.category.swaps_when_reflected(self.landmarks[: len(order)])):
            return self
        return replace(self, landmarks=self.landmarks[order], confidence=self.confidence[order]).with_curves()

    def with_curves(self) -> "Specimen":
        """Append the curves' semilandmarks to the model's own points. Each is as sure as its curve's weaker end."""
        landmarks, confidence = [self.landmarks], [self.confidence]
        for curve in self.category.curves:
            ring, step = self.parts[0].outer, self.outline_step
            points = curve.trace(ring, step, self.landmarks, self.mirrored)
            # Where the frame cuts the object, the outline is not its edge and the arc has an unknown length.
            whole = ((points > step / 2) & (points < np.subtract(self.frame, step / 2))).all()
            landmarks.append(points)
            confidence.append(np.full(curve.count, self.confidence[[curve.start, curve.end]].min() * whole))
        return replace(self, landmarks=np.vstack(landmarks), confidence=np.concatenate(confidence))

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.rings)

    @property
    def area(self) -> float:
        return sum(part.area for part in self.parts)

    @property
    def corners(self) -> Points:
        """The top left and bottom right corners of its bounding box."""
        points = np.vstack(self.rings)
        return np.array([points.min(axis=0), points.max(axis=0)])

    @property
    def keypoints(self) -> Points:
        """The landmarks, with 0, 0 for those of visibility 0."""
        return np.where(self.visibility[:, None] > 0, self.landmarks, 0)


@dataclass(frozen=True)
class Photo:
    name: str
    path: Path
    size: tuple[int, int]  # width, height
    verdict: Verdict | None
    specimens: list[Specimen]
    objects: int  # in the results, of which `specimens` may be a part

    def pixels(self) -> Pixels:
        picture = read_photo(self.path)
        if (picture.width, picture.height) != self.size:
            raise UnreadableError(str(self.path), "it has another size than when it was localized")
        return picture.pixels

    def copy_to(self, path: Path) -> None:
        """Write an upright JPEG with no metadata, which every reader sees alike and which gives away no location."""
        Image.fromarray(self.pixels()).save(with_folders(path), "JPEG", quality=JPEG_QUALITY, subsampling=0)


@dataclass
class Dataset:
    """The photos to export. They are read again on each pass, so that few are in memory at once."""

    corrections: Corrections
    categories: Mapping[str, Category]
    min_score: float
    training: bool  # whether an object that is not exported would be learned as background
    max_unlabelled: float  # the share of a photo's objects that may be so in a training set
    needs_landmarks: bool  # whether the format has no place for an object without any
    map_fn: MapFn
    progress: Progress
    seed: int
    validation: float
    scales: Mapping[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of objects, for each photo that is exported
    contents: dict[str, str] = field(default_factory=dict)  # their content ids
    left_out: dict[str, str] = field(default_factory=dict)  # why each other photo is not
    partly_labelled: list[str] = field(default_factory=list)  # left out for their unlabelled objects
    empty: list[str] = field(default_factory=list)  # left out since nothing was found
    unreadable: list[str] = field(default_factory=list)
    unscaled: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    classified: bool = False  # whether any object has a predicted class

    @property
    def class_columns(self) -> tuple[str, ...]:
        """The columns that a table gains from a classifier's predictions."""
        return ("category", "category_score") if self.classified else ()

    def class_cells(self, specimen: Specimen) -> tuple[object, ...]:
        return (specimen.predicted_class, specimen.predicted_score) if self.classified else ()

    def choose(self) -> None:
        """Sort every photo into `counts` or `left_out`."""
        for reviewed in self.corrections:
            name = reviewed.result.image
            if reviewed.outdated:
                self.outdated.append(name)
            if reason := self._reason_to_leave_out(reviewed):
                self.left_out[name] = reason
            else:
                self.counts[name] = len(self._kept(reviewed))
                self.contents[name] = reviewed.result.content
                self.classified |= any(one.category for one in reviewed.result.instances)

    def photos(self) -> Iterator[Photo]:
        results = self.corrections.results
        for reviewed in (self.corrections.apply(result) for result in results if result.image in self.counts):
            name, size = reviewed.result.image, (reviewed.result.width, reviewed.result.height)
            specimens = [self._specimen(*pair, size) for pair in self._kept(reviewed)]
            yield Photo(
                name, results.photo_path(name), size, reviewed.verdict, specimens, len(reviewed.result.instances)
            )

    def each(self, write: Callable[[Photo], T], stage: str = "Exporting") -> Iterator[tuple[Photo, T]]:
        """Call `write` on every photo, on all cores. A photo whose file it cannot read is left out."""
        one_at_a_time = threading.Lock()  # so that the memory for huge photos does not grow with the cores

        def attempt(photo: Photo) -> tuple[Photo, T | UnreadableError]:
            try:
                with one_at_a_time if photo.size[0] * photo.size[1] > HUGE_PIXELS else nullcontext():
                    return photo, write(photo)
            except UnreadableError as error:
                return photo, error

        for photo, outcome in tracked(self.map_fn(attempt, self.photos()), self.progress, stage, len(self.counts)):
            if isinstance(outcome, UnreadableError):
                del self.counts[photo.name]
                self.left_out[photo.name] = f"unreadable: {outcome.reason}"
                self.unreadable.append(str(outcome))
            else:
                yield photo, outcome

    def write_each(self, write: Callable[[Photo], object]) -> None:
        for _ in self.each(write):
            pass

    def held_out(self) -> set[str]:
        """Choose the validation split: a seeded sample of at least one photo, and never all. Copies stay together."""
        first_of: dict[str, str] = {}
        original = {name: first_of.setdefault(self.contents[name] or name, name) for name in self.counts}
        count = max(round(self.validation * len(first_of)), self.validation > 0)
        chosen = set(sample(first_of.values(), min(count, len(first_of) - 1), self.seed))
        return {name for name in self.counts if original[name] in chosen}

    def _kept(self, reviewed: Reviewed) -> list[tuple[int, InstanceResult]]:
        """The objects to export, with their numbers. Those that a person reviewed are kept whatever their score."""
        return [
            (number, one)
            for number, one in enumerate(reviewed.result.instances, 1)
            if (one.label in reviewed.judged or one.score >= self.min_score) and self._fits_format(one)
        ]

    def _fits_format(self, instance: InstanceResult) -> bool:
        category = self.categories.get(instance.label)
        return not (self.needs_landmarks and category and not category.names)

    def _reason_to_leave_out(self, reviewed: Reviewed) -> str | None:
        """Say why a photo is not exported, and list it under `partly_labelled` or `empty` if that is why."""
        result, kept = reviewed.result, self._kept(reviewed)
        if result.error is not None:
            return f"unreadable: {result.error}"
        if was_replaced(result, self.corrections.results):
            return "the photo has changed since it was localized"
        if reviewed.verdict == "rejected":
            return "rejected in review"
        if result.instances and not any(map(self._fits_format, result.instances)):
            return "its objects have no named landmarks"
        if self.training and (missing := unlabelled_in(reviewed, self.min_score)).share > self.max_unlabelled:
            self.partly_labelled.append(result.image)
            doubts = f"{counted(len(missing.candidates), 'candidate')} scoring up to {missing.candidates[0].score:.2f}"
            return f"may hold unlabelled objects: {doubts}, beside {counted(len(kept), 'label')}"
        if kept or (self.training and self.max_unlabelled == 1):
            return None
        if result.instances:
            return f"its best object scores {max(one.score for one in result.instances):.2f}, below the minimum"
        if reviewed.judged >= self.categories.keys():
            return None if self.training else "marked absent in review"
        self.empty.append(result.image)
        return f"nothing found; the best candidate scores {result.score:.2f}"

    def _specimen(self, number: int, instance: InstanceResult, size: tuple[int, int]) -> Specimen:
        if instance.label not in self.categories:
            raise ToonfitError(f"The results hold a {instance.label!r}, but no model of that name.")
        category = self.categories[instance.label]
        known = {mark.name: (mark.x, mark.y, mark.confidence) for mark in instance.landmarks}
        rows = [known.get(name, (np.nan, np.nan, 0)) for name in category.own_names]
        table = np.array(rows, np.float64).reshape(-1, 3)
        rings: list[Points] = [np.clip(np.array(ring, np.float64), 0, size) for ring in instance.outline]
        predicted = instance.category or None, None if instance.category_score is UNSET else instance.category_score
        return Specimen(
            category, number, instance.score, instance.mirrored, rings, table[:, :2], table[:, 2], size, *predicted
        ).with_curves()


def with_folders(path: Path) -> Path:
    """Make the folders above `path`, and return it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
