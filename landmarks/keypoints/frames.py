"""The frames in which keypoints are learned and sought. In a frame the object is centred and 1 long."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Affine, Ints, Mask, Pixels, Points
from toonfit.base.geometry import compose
from toonfit.features.views import Window, frame
from toonfit.landmarks.keypoints.sides import mirror_partners
from toonfit.landmarks.shape.pose import Pose, fit_pose, radius

CELLS = 600  # in a view: the object is then about 25 cells long
MARGIN = 0.14
NEAR_TIE = 0.15  # radii, added to both residuals: points that lie nearly in a line say nothing of mirroring
MIRROR_GAIN = 0.7  # a mirrored fit must leave less than this share of the residual, or a symmetric shape would flip
ARTICULATED = 0.15  # radii: the points' distance from the mean shape, above which a similarity aligns them badly
MANY_VIEWS = 0.15  # the share of examples that face the other way, or of points that are hidden, if views differ
UPRIGHT = 0.6  # the length of the mean of the examples' directions, above which they all stand the same way up


@dataclass(frozen=True)
class KeypointSample:
    """A picture of one object to learn keypoints from."""

    image: Pixels
    points: Points  # nan where a point is missing
    outline: Points
    mirrored: bool  # by the whole model, where the points cannot tell
    weight: float = 1.0
    cover: Mask | None = None  # of a drawing, which is then set on synthetic backgrounds


def known(points: Points) -> Mask:
    """Flag the points that are not missing."""
    flags: Mask = np.isfinite(points[..., 0])
    return flags


def stacked(marks: Sequence[Mapping[str, Points]]) -> tuple[list[Points], Ints]:
    """Give each set of named points as one array over all the names, and those names' mirror partners."""
    names = list(dict.fromkeys(name for own in marks for name in own))
    return [np.array([own.get(name, (np.nan, np.nan)) for name in names]) for own in marks], mirror_partners(names)


def pose_by_points(mean: Points, points: Points, mirrored: bool, partners: Ints) -> Pose:
    """Fit the similarity from a shape to the points that both have. In a mirror, left and right points swap."""
    target = points[partners] if mirrored else points
    shared = known(mean) & known(target)
    if shared.sum() < 2:  # too few in common: its own box will do
        return pose_by_box(points[known(points)])
    return fit_pose(mean[shared], target[shared], mirrored)


def is_mirrored(mean: Points, points: Points, partners: Ints, otherwise: bool = False) -> bool:
    """Decide whether points show the mirror image of a shape. Where both fit about as well, answer `otherwise`."""
    plain, mirror = (_residual(mean, points, side, partners) + NEAR_TIE for side in (False, True))
    return mirror < MIRROR_GAIN * plain or (otherwise and plain > MIRROR_GAIN * mirror)


def own_reflection(mean: Points, partners: Ints) -> Pose | None:
    """Find the reflection that takes a shape to itself, left points to right ones, if there is one."""
    return pose_by_points(mean, mean, True, partners) if _residual(mean, mean, True, partners) < NEAR_TIE else None


def pose_by_box(outline: Points) -> Pose:
    """The upright pose of an outline's box."""
    middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
    return Pose(complex(max(np.ptp(outline, axis=0).max(), 1)), complex(*middle), False)


def align_shapes(shapes: Sequence[Points], mirrored: Sequence[bool], partners: Ints) -> tuple[Points, list[Pose], bool]:
    """Find the mean shape and each shape's pose, by Procrustes analysis with missing points.

    `mirrored` decides where the points cannot. The last result is False for an articulated object that stands
    upright, such as an animal seen from any side, which no similarity aligns.
    """
    first = int(np.argmax([known(shape).sum() for shape in shapes]))
    mean = shapes[first][partners] * (-1, 1) if mirrored[first] else shapes[first]
    for _ in range(4):
        low, high = np.nanmin(mean, axis=0), np.nanmax(mean, axis=0)
        mean = (mean - (low + high) / 2) / max((high - low).max(), 1e-9)
        sides = [is_mirrored(mean, shape, partners, side) for shape, side in zip(shapes, mirrored, strict=True)]
        poses = [pose_by_points(mean, shape, side, partners) for shape, side in zip(shapes, sides, strict=True)]
        mean = mean_of([in_frame(shape, pose, partners) for shape, pose in zip(shapes, poses, strict=True)])
    residuals = [_residual(mean, shape, side, partners) for shape, side in zip(shapes, sides, strict=True)]
    direction = np.mean([np.exp(1j * pose.angle * (-1 if pose.mirrored else 1)) for pose in poses])
    varied = max(min(np.mean(sides), 1 - np.mean(sides)), 1 - known(np.array(shapes)).mean()) > MANY_VIEWS
    return np.nan_to_num(mean), poses, not (varied and np.mean(residuals) > ARTICULATED and abs(direction) > UPRIGHT)


def in_frame(points: Points, pose: Pose, partners: Ints) -> Points:
    """Convert a picture's points to the frame of a pose."""
    return pose.undo(points[partners] if pose.mirrored else points)


def mean_of(shapes: Sequence[Points]) -> Points:
    """Average shapes with missing points. A point that all lack stays missing."""
    counts = known(np.array(shapes)).sum(axis=0)[:, None]
    mean: Points = np.nansum(shapes, axis=0) / np.where(counts, counts, np.nan)
    return mean


def jitter(rng: np.random.Generator) -> Affine:
    """Draw a small similarity, about as large as the error of a registered pose."""
    factor = np.exp(rng.normal(0, 0.1) + 1j * rng.normal(0, 0.12))
    return Pose(factor, complex(*rng.normal(0, 0.03, 2)), False).affine


def window_on(extent: Points, to_image: Affine) -> Window:
    """Lay a view's grid of cells over these points of a frame."""
    own = frame(np.array([extent.min(axis=0) - MARGIN, extent.max(axis=0) + MARGIN]), None, CELLS)
    return Window(compose(to_image, own.to_image), own.rows, own.columns)


def _residual(mean: Points, points: Points, mirrored: bool, partners: Ints) -> float:
    target = points[partners] if mirrored else points
    shared = known(mean) & known(target)
    if shared.sum() < 3:
        return 0.0
    moved = pose_by_points(mean, points, mirrored, partners).apply(mean[shared])
    return float(np.sqrt(((moved - target[shared]) ** 2).sum(axis=1).mean()) / max(radius(target[shared]), 1e-9))
