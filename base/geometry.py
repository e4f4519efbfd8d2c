"""Affine maps, rings and masks, all in the coordinates of `arrays`."""

from collections.abc import Iterable

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Floats, Ints, Mask, Points


def transform(affine: Affine, points: Points) -> Points:
    """Apply a (2, 3) affine map to (n, 2) points."""
    moved: Points = points @ affine[:, :2].T + affine[:, 2]
    return moved


def invert(affine: Affine) -> Affine:
    return np.asarray(cv2.invertAffineTransform(np.asarray(affine, np.float64)), np.float64)


def compose(outer: Affine, inner: Affine) -> Affine:
    """Compose two affine maps: the result applies `inner` and then `outer`."""
    return np.asarray(outer @ np.vstack([inner, (0, 0, 1)]), np.float64)


def scaling(x: float, y: float) -> Affine:
    return np.array([[x, 0, 0], [0, y, 0]], np.float64)


def signed_area(ring: Points) -> float:
    """A polygon's signed area by the shoelace formula, positive if it runs clockwise on screen."""
    x, y = ring.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def arc_lengths(ring: Points) -> Floats:
    """The distance along a closed ring to each of its points, and last the whole way round."""
    steps = np.linalg.norm(np.roll(ring, -1, axis=0) - ring, axis=1)
    return np.concatenate([[0], np.cumsum(steps)])


def along(ring: Points, distances: Floats) -> Points:
    """The points at the given distances round a closed ring."""
    lengths, closed = arc_lengths(ring), np.vstack([ring, ring[:1]])
    return np.stack([np.interp(distances % max(lengths[-1], 1e-9), lengths, axis) for axis in closed.T], axis=1)


def resample(ring: Points, count: int) -> Points:
    """Evenly spaced points round a closed ring, from its first point."""
    return along(ring, np.linspace(0, arc_lengths(ring)[-1], count, endpoint=False))


def directions(ring: Points, reach: int) -> Points:
    """Unit tangents of a ring, each along the chord from `reach` points back to `reach` points on."""
    return unit(np.roll(ring, -reach, axis=0) - np.roll(ring, reach, axis=0))


def turning(ring: Points, share: float) -> Floats:
    """The turning angle at each point of an evenly spaced ring, in radians clockwise.

    It is measured between chords that span this share of the ring on each side.
    """
    z, reach = ring @ (1, 1j), max(round(share * len(ring)), 1)
    angles: Floats = np.angle((np.roll(z, -reach) - z) * (z - np.roll(z, reach)).conj())
    return angles


def rings_of(mask: Mask) -> list[Points]:
    """Trace a mask's borders as clockwise polygons, largest first.

    Filling them by the even-odd rule gives the mask back.
    """
    # OpenCV traces through pixel centres. On a doubled mask those lie a quarter pixel inside the true border.
    doubled = cv2.resize(mask.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [np.ceil(contour[:, 0] / 2) for contour in contours]
    rings = [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]
    rings = [ring if signed_area(ring) > 0 else ring[::-1] for ring in rings if len(ring) >= 3]
    return sorted(rings, key=signed_area, reverse=True)


def iou_of_areas(shared: float, one: float, other: float) -> float:
    """Intersection over union (IoU) of two regions, from their areas and that of their intersection. 0 if empty."""
    return shared / (one + other - shared) if shared else 0.0


def iou(one: Mask, other: Mask) -> float:
    """IoU of two masks of one shape."""
    return iou_of_areas(*(int(np.count_nonzero(mask)) for mask in (one & other, one, other)))


def box_iou(first: Floats, second: Floats) -> Floats:
    """IoU of each of (n, 4) boxes with each of (m, 4), as (n, m). A box is left, top, right and bottom."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    table: Floats = shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-12)
    return table


def fill(rings: Iterable[Points], shape: tuple[int, ...]) -> Mask:
    """Rasterise polygons by the even-odd rule: the pixels whose centres lie inside an odd number of the rings."""
    height, width = shape[:2]
    crossings = np.zeros((height, width + 1), np.uint8)
    for ring in rings:
        start = np.asarray(ring, np.float64).reshape(-1, 2)
        end = np.roll(start, -1, axis=0)
        first, last = np.sort(np.clip(np.ceil([start[:, 1] - 0.5, end[:, 1] - 0.5]), 0, height).astype(int), axis=0)
        spans = last - first
        side = np.repeat(np.arange(len(start)), spans)
        rows = np.arange(len(side)) + (first - np.cumsum(spans) + spans)[side]
        (x0, y0), (x1, y1) = start[side].T, end[side].T
        columns = np.clip(np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5), 0, width).astype(int)
        np.bitwise_xor.at(crossings, (rows, columns), 1)
    inside: Mask = np.bitwise_xor.accumulate(crossings, axis=1)[:, :width] > 0
    return inside


def spiral(count: int, reach: float) -> Ints:
    """Spread whole-pixel offsets over a disc in a sunflower spiral, denser near the middle."""
    turns = np.arange(count) + 0.5
    points = reach * (turns / count) ** 0.75 * np.exp(1j * np.pi * (3 - np.sqrt(5)) * turns)
    return np.asarray(np.rint([points.real, points.imag]).T, np.int64, order="C")


def unit(vectors: Floats) -> Floats:
    """Normalise vectors along the last axis to length 1. Zero vectors stay zero."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled
