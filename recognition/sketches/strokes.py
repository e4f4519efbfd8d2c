"""A sketch as strokes: normalising, rotating, resampling and rasterising them."""

from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np

from toonfit.base.arrays import Pixels, Points

Strokes: TypeAlias = tuple[Points, ...]

GRID = 1024  # a normalised sketch's longest side. Finer detail than one step of it is dropped
_SHIFT = 4  # bits after the point in the coordinates that OpenCV draws at


def normalised(strokes: Sequence[Points]) -> Strokes:
    """Centre strokes on the origin and scale them to `GRID`. They must not all lie on one point."""
    points = np.concatenate(strokes)
    centre, zoom = (points.min(axis=0) + points.max(axis=0)) / 2, GRID / np.ptp(points, axis=0).max()
    return tuple(((stroke - centre) * zoom).astype(np.float32) for stroke in strokes if len(stroke))


def rotated(strokes: Strokes, angle: float, mirrored: bool = False) -> Strokes:
    """Rotate clockwise on screen by `angle` radians, then perhaps mirror left to right."""
    cos, sin = np.cos(angle), np.sin(angle)
    matrix = np.array([[cos, sin], [-sin, cos]]) * (-1 if mirrored else 1, 1)
    return normalised([stroke @ matrix for stroke in strokes])


def levelling_angle(strokes: Strokes) -> float:
    """Find the rotation that lays the two farthest points level."""
    hull = cv2.convexHull(np.concatenate(strokes))[:, 0].astype(np.float64) @ np.array([1, 1j])
    spans = (hull[:, None] - hull).ravel()
    return -float(np.angle(spans[np.abs(spans).argmax()]))


def resampled(stroke: Points, step: float) -> Points:
    """Resample a stroke evenly from end to end, with points about `step` apart."""
    distances = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(stroke, axis=0), axis=1))])
    positions = np.linspace(0, distances[-1], max(2, round(distances[-1] / step) + 1))
    return np.stack([np.interp(positions, distances, axis) for axis in stroke.T], axis=1)


def simplified(stroke: Points, tolerance: float) -> Points:
    """Simplify a stroke to within `tolerance`, by Douglas and Peucker's method."""
    # OpenCV drops the last side of a stroke that ends where it began, so each half goes by itself.
    farthest = int(np.square(stroke - stroke[0]).sum(axis=1).argmax())
    first, second = (
        cv2.approxPolyDP(half, tolerance, False)[:, 0] for half in (stroke[: farthest + 1], stroke[farthest:])
    )
    return np.concatenate([first, second[1:]], dtype=np.float32)


def rasterized(strokes: Strokes, side: int, pen: float, margin: float = 0.1) -> Pixels:
    """Draw strokes black on white in a square grey picture. The pen's width and the margin are shares of its side."""
    fine = 2 * side  # pens come in whole pixels
    paper = np.full((fine, fine), 255, np.uint8)
    lines = [((stroke * (1 - 2 * margin) / GRID + 0.5) * fine - 0.5) * 2**_SHIFT for stroke in strokes]
    lines = [np.rint(line if len(line) > 1 else line[[0, 0]]).astype(np.int32) for line in lines]
    cv2.polylines(paper, lines, False, (0,), max(1, round(pen * fine)), cv2.LINE_AA, _SHIFT)
    return np.asarray(cv2.resize(paper, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
