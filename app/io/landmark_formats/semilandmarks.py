"""Turning curves into named points. The third point of the curve C1 is named C1.3."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from toonfit.io.landmark_formats.records import MarkedObject, Position

FEWEST_CURVE_POINTS = 3  # two ends, and one that slides


def curve_point(curve: str, number: int) -> str:
    """Name a curve's point, counted from 1."""
    return f"{curve}.{number}"


def curves_among(names: Iterable[str]) -> dict[str, list[str]]:
    """Find the curves in a model's names: runs of NAME.1, NAME.2 and so on, each with its points' names.

    >>> curves_among(["L1", "C1.1", "C1.2", "C1.3", "v.2"])
    {'C1': ['C1.1', 'C1.2', 'C1.3']}
    """
    curves: dict[str, list[str]] = defaultdict(list)
    for name in names:
        curve = name.rpartition(".")[0]
        if name == curve_point(curve, len(curves[curve]) + 1):
            curves[curve].append(name)
    return {curve: points for curve, points in curves.items() if len(points) >= FEWEST_CURVE_POINTS}


def curve_counts(objects: Iterable[MarkedObject], room: int) -> dict[str, int]:
    """Choose how many points each curve gets: the fewest that any object has, cut evenly to `room` in all."""
    counts: dict[str, int] = {}
    for one in objects:
        for name, curve in one.curves.items():
            if any(curve):
                counts[name] = min(counts.get(name, len(curve)), len(curve))
    caps = range(FEWEST_CURVE_POINTS, room + 1)
    cap = max((n for n in caps if sum(min(n, count) for count in counts.values()) <= room), default=FEWEST_CURVE_POINTS)
    return {name: min(count, cap) for name, count in counts.items()}


def curves_to_resample(objects: Collection[MarkedObject], counts: Mapping[str, int]) -> list[str]:
    """Name the curves that have another count on some object. All objects resample those, so that points correspond."""
    return [
        name
        for name, count in counts.items()
        if any(len(one.curves.get(name, ())) not in (0, count) for one in objects)
    ]


def with_semilandmarks(
    one: MarkedObject, counts: Mapping[str, int], resampled: Collection[str]
) -> dict[str, Position | None]:
    """Give an object's landmarks, and then the points of the curves in `counts`."""
    points = dict(one.points)
    for name, count in counts.items():
        curve = one.curves.get(name, ())
        kept = len(curve) == count and name not in resampled
        for number, point in enumerate(curve if kept else _resampled(curve, count), 1):
            points.setdefault(curve_point(name, number), point)
    return points


def _resampled(curve: Sequence[Position | None], count: int) -> Sequence[Position | None]:
    """Space points evenly along a curve. One with a gap is missing as a whole."""
    if not curve or None in curve:
        return [None] * count
    points = np.array(curve)
    lengths = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    xs, ys = (np.interp(np.linspace(0, lengths[-1], count), lengths, axis).tolist() for axis in points.T)
    return list(zip(xs, ys, strict=True))
