"""Telling which of a photo's outlines are of the same object."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import box_iou, iou_of_areas
from toonfit.base.polygons import area_of
from toonfit.store.advice import Outline

AnyOutline = Outline | Sequence[Points]


class Outlines:
    """Some outlines of one photo, to look others up among."""

    def __init__(self, outlines: Sequence[AnyOutline]) -> None:
        self._outlines = [[np.asarray(ring, float) for ring in outline] for outline in outlines]
        self._boxes = np.reshape([_box(outline) for outline in self._outlines], (-1, 4))

    def match(self, outline: AnyOutline) -> int | None:
        """The index of the one that overlaps an outline best, of those that hold most of it or lie mostly in it."""
        rings = [np.asarray(ring, float) for ring in outline]
        area, overlaps = area_of(rings), {}
        for index in np.flatnonzero(box_iou(_box(rings)[None], self._boxes)[0]).tolist():
            other = area_of(self._outlines[index])
            if 2 * (shared := area.intersection(other).area) > min(area.area, other.area):
                overlaps[index] = iou_of_areas(shared, area.area, other.area)
        return max(overlaps, key=overlaps.__getitem__, default=None)

    def apart(self, outlines: Sequence[Outline]) -> list[Outline]:
        """Keep the outlines that match none of these. A part of a true object, or a clump of them, is no mistake."""
        return [one for one in outlines if self.match(one) is None]


def _box(outline: Sequence[Points]) -> Points:
    points = np.vstack(outline)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])
