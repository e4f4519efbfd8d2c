"""Outlines as exact polygons, so that an edit leaves every other point where it was."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import shapely

from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import iou_of_areas
from toonfit.base.polygons import Area, area_of, polygons_in
from toonfit.store.results_schema import Ring

SPECK = 9.0  # square pixels: a smaller loop is a slip of the hand
SLIVER = 0.25  # square pixels: a smaller ring is what is left where two borders nearly meet


def drawn_area(outline: Sequence[Ring], size: tuple[int, int]) -> Area:
    """What a person's loops enclose of a photo. A loop that crosses itself encloses all that it goes round."""
    loops = (shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False) for ring in outline)
    area = polygons_in(reduce(shapely.symmetric_difference, loops).intersection(shapely.box(0, 0, *size)))
    if area.area < SPECK:
        raise ToonfitError("That outline encloses nothing of the photo. Draw a loop round the object.")
    return area


def outline_of(area: Area) -> list[Ring]:
    """An area's borders as rings that run clockwise on screen, largest first."""
    borders = (shapely.Polygon(ring) for ring in shapely.get_rings(shapely.get_parts(polygons_in(area))))
    kept = sorted((one for one in borders if one.area >= SLIVER), key=lambda one: -one.area)
    rings = (np.round(shapely.orient_polygons(one).exterior.coords[:-1], 2) for one in kept)
    return [[(x, y) for x, y in ring.tolist()] for ring in rings]


def overlap(one: Sequence[Sequence[Ring]], other: Sequence[Sequence[Ring]]) -> float:
    """Intersection over union of two sets of outlines, 1 if both are empty."""
    if one == other:
        return 1.0
    first, second = (shapely.union_all([area_of(outline) for outline in own]) for own in (one, other))
    return iou_of_areas(first.intersection(second).area, first.area, second.area)


def piece_at(area: Area, point: tuple[float, float], width: float) -> Area:
    """The connected part of an area at a point, without the strips thinner than `width` that lead away from it."""
    thick = shapely.get_parts(area.buffer(-width / 2))
    near = thick[shapely.dwithin(thick, shapely.Point(point), width)]
    return polygons_in(shapely.union_all(near).buffer(2 * width).intersection(area))
