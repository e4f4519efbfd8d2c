"""Outlines as exact regions of the plane."""

from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
import shapely

from toonfit.base.arrays import Floats, Ints, Mask, Points

SAME_REGION = 0.7  # the IoU over which one repeats another

Area: TypeAlias = shapely.Geometry


def area_of(outline: Sequence[Sequence[tuple[float, float]]] | Sequence[Points]) -> Area:
    """The part of the plane that an outline's rings fill by the even-odd rule."""
    rings = (polygons_in(shapely.make_valid(shapely.Polygon(ring))) for ring in outline)
    return reduce(shapely.symmetric_difference, rings, shapely.Polygon())


def polygons_in(geometry: shapely.Geometry) -> Area:
    """Drop the lines and points that set operations leave beside polygons."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty])


class AreaIndex:
    """A growing set of regions, looked up by their boxes."""

    def __init__(self, regions: Sequence[Area] = ()) -> None:
        self._regions = list(regions)
        self._boxes = shapely.bounds(self._regions).reshape(-1, 4)

    def copy(self) -> "AreaIndex":
        return AreaIndex(self._regions)

    def add(self, region: Area) -> None:
        self._regions.append(region)
        self._boxes = np.vstack([self._boxes, region.bounds])

    def cover(self, points: Points, rim: float) -> Mask:
        """Mark the points of a grid that lie on a region, or within `rim` of one."""
        covered = np.zeros(points.shape[:2], bool)
        for index in self._near(points[0, 0] - rim, points[-1, -1] + rim):
            wider = self._regions[index].simplify(rim / 4).buffer(rim, 2)
            covered |= shapely.contains_xy(wider, points[..., 0], points[..., 1])
        return covered

    def shared(self, region: Area) -> tuple[Ints, Floats, Floats]:
        """Find the regions that may meet this one. Returns their indices, their areas and the areas in common."""
        indices = self._near(*np.reshape(region.bounds, (2, 2)))
        near = np.array([self._regions[index] for index in indices], object)
        return indices, shapely.area(near), shapely.area(shapely.intersection(near, region))

    def repeats(self, region: Area) -> bool:
        """Whether a region is empty, or much the same as one of these."""
        _, areas, shared = self.shared(region)
        return not region.area or bool((shared > SAME_REGION * (areas + region.area - shared)).any())

    def _near(self, low: Floats, high: Floats) -> Ints:
        return np.flatnonzero(((self._boxes[:, :2] <= high) & (self._boxes[:, 2:] >= low)).all(axis=1))
