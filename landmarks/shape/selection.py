"""Choosing the landmarks of a corresponded set of outlines."""

from collections.abc import Sequence

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.base.geometry import fill, iou
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.shape.pose import squared_distances

CONTOUR_LANDMARKS = 64
INTERIOR_LANDMARKS = 56
EVENNESS = 0.15  # a long straight side counts as this far off its chord, so that it gets landmarks too
SYMMETRY = 0.92  # overlap of a shape with its reflection, above which it has no left and right
SAME_COLOURS = 12.0  # root-mean-square levels between a figure and its reflection: a dark back or an eye gives more
SIDE_LIGHT = 70.0  # the same across an upright axis, where light from one side is no feature of the object
ABOUT_OPPOSITE = 0.15  # radii
GRID = 96


def select_on_contour(rings: Floats, twins: Ints, marked: Sequence[int]) -> Ints:
    """Thin (outlines, points, 2) corresponded rings, dropping the points whose loss moves the polygons least.

    `twins` pairs each point with its mirror image, or itself. Twins stay or go together. The marked stay.
    """
    kept = np.arange(rings.shape[1])
    while len(kept) > CONTOUR_LANDMARKS:
        here, before, after = rings[:, kept], rings[:, np.roll(kept, 1)], rings[:, np.roll(kept, -1)]
        (x1, y1), (x2, y2) = (here - before).T, (after - before).T
        loss = np.zeros(rings.shape[1])
        loss[kept] = (np.abs(x1 * y2 - x2 * y1) + EVENNESS * (x2**2 + y2**2)).mean(axis=1)
        loss[list(marked)] = np.inf
        least = kept[np.argmin(np.minimum(loss[kept] + loss[twins[kept]], 1e9 + loss[kept]))]
        kept = kept[((kept != least) & (kept != twins[least])) | np.isin(kept, marked)]
    return kept


def select_inside(positions: Points, taken: Points, reflection: Floats | None, room: int) -> Points:
    """Spread landmarks over the positions, away from those taken, in mirror pairs if the shape is symmetric."""
    chosen = taken
    while len(chosen) < len(taken) + min(INTERIOR_LANDMARKS, room) - 1:
        gaps = squared_distances(positions, chosen).min(axis=1)
        best = positions[[np.argmax(gaps)]]
        if reflection is not None:
            pair = np.vstack([best, best @ reflection])
            best = pair if np.sum((pair[0] - pair[1]) ** 2) > gaps.max() else pair.mean(axis=0, keepdims=True)
        chosen = np.vstack([chosen, best])
    return chosen[len(taken) :]


def positions_within(ring: Points) -> Points:
    """List the points of a grid that lie inside a centred ring, and its centroid."""
    reach = np.abs(ring).max()
    rows, columns = np.nonzero(fill([(ring / reach + 1) * GRID / 2], (GRID, GRID)))
    positions: Points = np.vstack(
        [((np.column_stack([columns, rows]) + 0.5) * 2 / GRID - 1) * reach, ring.mean(axis=0)]
    )
    return positions


def is_symmetric(figures: Sequence[Figure]) -> bool:
    """Test for bilateral symmetry: most figures must match their best reflection in outline and in colour."""
    overlaps, reflections = zip(*(_best_reflection(figure.mask) for figure in figures), strict=True)
    return bool(np.median(overlaps) > SYMMETRY and np.median(list(map(_colour_asymmetry, figures, reflections))) < 1)


def _colour_asymmetry(figure: Figure, reflection: Floats) -> float:
    """Measure how a figure's colours differ from its reflection's, as a share of what a symmetric one may."""
    points = np.argwhere(figure.mask)[:: figure.mask.sum() // GRID**2 + 1, ::-1]
    opposite = np.rint((points - points.mean(axis=0)) @ reflection + points.mean(axis=0)).astype(int)
    opposite = np.clip(opposite, 0, np.array(figure.mask.shape[::-1]) - 1)
    both = figure.mask[opposite[:, 1], opposite[:, 0]]
    blurred = cv2.GaussianBlur(figure.image, (0, 0), max(figure.mask.shape) / GRID).astype(np.float32)
    here, there = (blurred[y, x][both] for x, y in (points.T, opposite.T))
    difference = np.sqrt(((here - there) ** 2).mean()) if both.any() else 0.0
    return float(difference / (SIDE_LIGHT if reflection[0, 0] < 0 else SAME_COLOURS))


def reflection_of(ring: Points) -> Floats:
    """The matrix that best reflects a centred ring onto itself."""
    return _best_reflection(fill([(ring / np.abs(ring).max() + 1) * GRID / 2], (GRID, GRID)))[1]


def _best_reflection(mask: Mask) -> tuple[float, Floats]:
    """Find the reflection that best maps a mask onto itself. Returns its IoU and its matrix."""
    points = np.argwhere(mask)[:, ::-1]
    centre = points.mean(axis=0)
    zoom = GRID / 2 / (np.linalg.norm(points - centre, axis=1).max() + 1)

    def drawn(matrix: Floats) -> Mask:
        affine = np.column_stack([matrix * zoom, GRID / 2 - matrix @ centre * zoom])
        return np.asarray(cv2.warpAffine(mask.astype(np.uint8) * 255, affine, (GRID, GRID)) > 127)

    # An axis of symmetry is a principal axis. Those of a round shape are unsure, so the upright is tried too.
    axes = [np.array([0.0, 1.0]), *np.linalg.eigh(np.cov(points.T))[1].T]
    plain, options = drawn(np.eye(2)), []
    for axis in axes:
        reflection = 2 * np.outer(axis, axis) - np.eye(2)
        other = drawn(reflection)
        options.append((iou(plain, other), reflection))
    return max(options, key=lambda option: option[0])


def pair_up(points: Points, reflection: Floats | None, named: Mask | None = None) -> Ints:
    """Each point's mirror image among the points, or itself if it lies on the axis.

    The nearest pairs go first. A left eye that the user named goes with a right one, if that is about opposite.
    """
    twins = np.arange(len(points))
    if reflection is None:
        return twins
    gaps, free = squared_distances(points @ reflection, points), np.ones(len(points), bool)
    if named is not None:
        gaps[np.outer(named, named) & (gaps < ABOUT_OPPOSITE**2)] -= ABOUT_OPPOSITE**2
    for first, second in zip(*np.unravel_index(np.argsort(gaps, axis=None), gaps.shape), strict=True):
        if free[first] and free[second]:
            twins[first], twins[second], free[[first, second]] = second, first, False
    return twins
