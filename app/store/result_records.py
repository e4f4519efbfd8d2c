"""What was found in a photo: the records that the API gives and a results folder holds."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from toonfit.base.geometry import box_iou
from toonfit.io.identity import Identity
from toonfit.store.results_schema import Box, Ring

SAME_OBJECT = 0.5  # the IoU above which two boxes or outlines are of one object


class LandmarkResult(Struct, frozen=True):
    """One landmark of an object, in pixels of the full-size upright photo."""

    name: str
    x: float
    y: float
    confidence: float  # 0 to 1
    on_contour: bool


class InstanceResult(Struct, frozen=True):
    """One object, in pixels of the full-size upright photo."""

    label: str  # its model's
    score: float
    mirrored: bool
    box: Box  # x, y, width, height
    outline: list[Ring]  # filled by the even-odd rule
    landmarks: list[LandmarkResult]  # in the model's order
    category: str | UnsetType = UNSET  # a classifier's answer for this object, if one was asked
    category_score: float | UnsetType = UNSET


class PhotoResult(Struct, frozen=True):
    """What was found in one photo: a line of results.jsonl."""

    image: str
    width: int  # 0 if the photo is unreadable
    height: int
    score: float  # the best candidate's, also when that was rejected
    error: str | None
    instances: list[InstanceResult]  # best first
    stamp: str = ""  # the file's size and times, which save reading it again
    content: str = ""  # the photo's content id; empty in results of version 1
    withheld: list[InstanceResult] = []  # found, and then filtered out by stricter settings
    doubtful: list[InstanceResult] = []  # under the search's threshold or past its limit: rough, and best first

    @property
    def unreported(self) -> list[InstanceResult]:
        """Every candidate that is not among the instances, best first."""
        return sorted([*self.withheld, *self.doubtful], key=lambda one: -one.score)

    @property
    def identity(self) -> Identity:
        return Identity(self.content, self.stamp)


class _Boxed(Protocol):
    @property
    def box(self) -> Box: ...


_B = TypeVar("_B", bound=_Boxed)


def same_object(box: Box, others: Sequence[_B]) -> _B | None:
    """Pick the one of `others` whose box holds the same object as `box`, if any does."""
    return same_objects([box], others)[0]


def same_objects(boxes: Sequence[Box], others: Sequence[_B]) -> list[_B | None]:
    """Do as `same_object` for many boxes at once."""
    if not (boxes and others):
        return [None] * len(boxes)
    corners = np.array([*boxes, *(other.box for other in others)], float)
    corners[:, 2:] += corners[:, :2]
    overlaps = (box_iou(own[None], corners[len(boxes) :])[0] for own in corners[: len(boxes)])
    return [others[int(row.argmax())] if row.max() > SAME_OBJECT else None for row in overlaps]
