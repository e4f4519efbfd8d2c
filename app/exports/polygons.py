"""Even-odd rings as the plain polygons of formats that know no holes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from scipy.spatial import KDTree

from toonfit.base.arrays import Points
from toonfit.base.geometry import signed_area

_PROBES = 9  # of a ring's points that vote on whether it lies inside another, since some may touch it


@dataclass(frozen=True)
class Part:
    """One connected piece of an object."""

    outer: Points  # clockwise
    holes: list[Points]  # anticlockwise

    @property
    def area(self) -> float:
        return sum(map(signed_area, [self.outer, *self.holes]))

    def polygon(self) -> Points:
        """One polygon, which reaches each hole along a cut of no width."""
        return joined([self.outer, *self.holes])


def parts_of(rings: Sequence[Points]) -> list[Part]:
    """Sort rings into outer borders and the holes in them, largest first."""
    parts: list[Part] = []
    seen: list[tuple[Points, Part]] = []
    for ring in sorted((ring for ring in rings if len(ring) >= 3), key=lambda ring: -abs(signed_area(ring))):
        clockwise = ring if signed_area(ring) > 0 else ring[::-1]
        around = [part for other, part in seen if _inside(ring, other)]
        if len(around) % 2:
            around[-1].holes.append(clockwise[::-1])
            seen.append((ring, around[-1]))
        else:
            parts.append(Part(clockwise, []))
            seen.append((ring, parts[-1]))
    return parts


def joined(rings: Sequence[Points]) -> Points:
    """One polygon that visits each further ring by the shortest way there and back."""
    return reduce(_splice, rings)


def _splice(path: Points, ring: Points) -> Points:
    distances, nearest = KDTree(path).query(ring)
    entry = int(np.argmin(distances))
    turn = nearest[entry]
    return np.vstack([path[: turn + 1], ring[entry:], ring[: entry + 1], path[turn:]])


def _inside(ring: Points, other: Points) -> bool:
    contour = other.astype(np.float32)
    middles = (ring + np.roll(ring, 1, axis=0)) / 2  # rings may share all their corners, but not their sides
    probes = middles[:: max(len(ring) // _PROBES, 1)].tolist()
    return sum(cv2.pointPolygonTest(contour, point, False) for point in probes) > 0
