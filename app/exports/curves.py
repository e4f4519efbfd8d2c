"""Semilandmarks: evenly spaced points along the traced outline, between two named landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from toonfit.base.arrays import Floats, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import along, arc_lengths, resample, signed_area
from toonfit.io.landmark_formats.semilandmarks import curve_point
from toonfit.io.tables import plain_text
from toonfit.landmarks.model import Model

MAX_SEMILANDMARKS = 500  # on one curve
_SAMPLES = 4096  # round an outline
_NEAR = 0.04  # of the outline's length: a point further from it than this is not on it
_NECK, _LONGEST_STALK = 0.015, 1 / 3  # of the outline's length: a stalk's width, and the way round it
_EVEN = 0.1  # two arcs are equally long if each is within this share of half the outline


@dataclass(frozen=True)
class CurveRequest:
    """What the user wrote: FROM:TO:COUNT, or FROM:VIA:TO:COUNT."""

    through: tuple[str, ...]
    count: int

    @classmethod
    def parse(cls, text: object) -> "CurveRequest":
        *through, count = map(plain_text, str(text).split(":"))
        if len(through) not in (2, 3) or not count.isdecimal() or not 1 <= float(count) <= MAX_SEMILANDMARKS:
            raise ToonfitError(
                f"The curve {text!r} must be FROM:TO:COUNT or FROM:VIA:TO:COUNT, as in L1:L4:10, "
                f"with 1 to {MAX_SEMILANDMARKS} points."
            )
        if len(through) == 3 and through.count(through[1]) > 1:
            raise ToonfitError(f"The curve {text!r} must go by way of another point than its ends.")
        return cls(tuple(through), int(count))

    @property
    def name(self) -> str:
        return "-".join(self.through)


@dataclass(frozen=True)
class OutlineCurve:
    """One arc of a model's outline. Points are indices into its `named_order`, with which every export begins."""

    name: str
    count: int
    start: int
    end: int
    clockwise: bool  # on the model's mean shape
    witnesses: dict[int, bool]  # other named points on the outline, and whether the arc passes each

    @classmethod
    def on(cls, model: Model, request: CurveRequest) -> "OutlineCurve":
        """Choose the arc: by way of VIA, else past fewer named points, else the shorter, else clockwise."""
        if not model.has_border:
            raise ToonfitError(f"A curve follows the outline, and {model.label!r} has no border to trace.")
        points = model.shape.mean[[model.names.index(name) for name in model.named_order]]
        positions = _Outline.of(model.shape.mean[model.on_contour], 0).positions(points)
        start, *via, end = through = [model.named_order.index(name) for name in request.through]
        if off := [model.named_order[point] for point in through if np.isnan(positions[point])]:
            raise ToonfitError(f"A curve follows the outline, and {off[0]!r} is not on that of {model.label!r}.")
        others = via or [point for point in np.flatnonzero(~np.isnan(positions)).tolist() if point not in through]
        span, passed = _clockwise_arc(positions, start, end, others)
        surplus = 2 * sum(passed) - len(passed)
        clockwise = passed[0] if via else start == end or surplus < 0 or (surplus == 0 and span < 0.5 + _EVEN)
        witnesses = {point: on_arc == clockwise for point, on_arc in zip(others, passed, strict=True)}
        return cls(request.name, request.count, start, end, clockwise, witnesses if start != end else {})

    @property
    def names(self) -> list[str]:
        return [curve_point(self.name, number) for number in range(1, self.count + 1)]

    def repeats(self, other: "OutlineCurve") -> bool:
        forwards = other.start, other.end, other.clockwise
        return (self.start, self.end, self.clockwise) in (forwards, (other.end, other.start, not other.clockwise))

    def trace(self, ring: Points, step: float, landmarks: Points, mirrored: bool) -> Points:
        """Space the semilandmarks along one specimen's outline. They are NaN if an end is missing or not on it.

        The arc is the one that passes the same named points as on the model, so it does not depend on which way the
        specimen faces. Only where they cannot tell does `mirrored` decide. `step` is the size of the outline's pixels.
        """
        outline = _Outline.of(ring, step)
        positions = outline.positions(landmarks)
        if np.isnan(positions[[self.start, self.end]]).any():
            return np.full((self.count, 2), np.nan)
        others = [point for point in self.witnesses if not np.isnan(positions[point])]
        span, passed = _clockwise_arc(positions, self.start, self.end, others)
        votes = sum(1 if self.witnesses[point] == on_arc else -1 for point, on_arc in zip(others, passed, strict=True))
        clockwise = votes > 0 if votes else self.clockwise != mirrored
        travel = span if clockwise else -span if self.start == self.end else span - 1
        first = outline.past_stalk(positions[self.start], travel)
        last = outline.past_stalk(positions[self.start] + travel, first - positions[self.start] - travel)
        return outline.at(np.linspace(first, last, self.count + 2)[1:-1])


def curves_of(model: Model, requests: Sequence[CurveRequest]) -> list[OutlineCurve]:
    """Lay on a model each requested curve whose points it has."""
    curves = [OutlineCurve.on(model, request) for request in requests if set(request.through) <= set(model.named_order)]
    for index, curve in enumerate(curves):
        if same := next(filter(curve.repeats, curves[:index]), None):
            raise ToonfitError(
                f"The curves {same.name} and {curve.name} are the same arc. "
                "For the other way round, name a point on it: FROM:VIA:TO:COUNT."
            )
        if taken := set(curve.names) & set(model.names):
            raise ToonfitError(f"The model {model.label!r} already has a point named {min(taken)!r}.")
    return curves


def _clockwise_arc(positions: Floats, start: int, end: int, others: Sequence[int]) -> tuple[float, list[bool]]:
    """The share of the outline that lies clockwise from `start` to `end`, and whether each other point is in it."""
    ahead = (positions - positions[start]) % 1
    span = 1.0 if start == end else float(ahead[end])
    return span, [bool(ahead[point] < span) for point in others]


@dataclass(frozen=True)
class _Outline:
    """A clockwise ring, on which a position is the share of its length from its first point."""

    points: Points
    length: float

    @classmethod
    def of(cls, ring: Points, step: float) -> "_Outline":
        """Smooth away the steps of pixels, which would make slanted stretches longer than straight ones."""
        points = resample(ring if signed_area(ring) > 0 else ring[::-1], _SAMPLES)
        if step:
            points = gaussian_filter1d(points, step * _SAMPLES / max(arc_lengths(ring)[-1], step), axis=0, mode="wrap")
        return cls(resample(points, _SAMPLES), float(arc_lengths(points)[-1]))

    def positions(self, landmarks: Points) -> Floats:
        """Project landmarks onto the ring. One that is missing or far from it gets NaN."""
        distances, nearest = KDTree(self.points).query(np.nan_to_num(landmarks))
        on_it = (distances <= _NEAR * self.length) & ~np.isnan(landmarks[:, 0])
        return np.where(on_it, nearest / _SAMPLES, np.nan)

    def past_stalk(self, position: float, travel: float) -> float:
        """Move an arc's end across the neck of a stalk or spine that the arc would go round first.

        A landmark at a stalk's foot is as near to one side of it as to the other.
        """
        ahead = position + np.sign(travel) * np.arange(0, min(abs(travel), _LONGEST_STALK), 1 / _SAMPLES)
        distances = np.linalg.norm(self.at(ahead) - self.at(np.array([position])), axis=1)
        left = np.maximum.accumulate(distances) > 2 * _NECK * self.length
        back = left & (distances < _NECK * self.length)
        return float(ahead[back][distances[back].argmin()]) if back.any() else position

    def at(self, positions: Floats) -> Points:
        return along(self.points, positions * arc_lengths(self.points)[-1])
