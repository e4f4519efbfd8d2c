"""Sub-cell refinement: a cascade of local regressions on oriented gradients (Xiong and De la Torre, 2013)."""

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Floats, Pixels, Points
from toonfit.base.geometry import compose
from toonfit.features.views import Window
from toonfit.landmarks.keypoints.frames import known

# Lengths are in pixels of the aligned picture.
LENGTH = 512  # of the object
MARGIN = 0.2  # of that, round the points
SMOOTHING = (10.0, 6.0, 3.5)  # of the gradients, stage by stage
SPACING = 2.4  # smoothings between a descriptor's samples
GRID = 5  # samples on a side
ORIENTATIONS = 8
DEPTH = GRID * GRID * ORIENTATIONS + 1  # with the constant term
FLAT = 7.5  # the squared length of a descriptor that is only noise, and is not amplified
DISPLACEMENTS = 24  # of each point in each view
RIDGE = 0.004

_OFFSETS = np.indices((GRID, GRID))[::-1].reshape(2, -1).T - (GRID - 1) / 2


def aligned_window(mean: Points, to_image: Affine) -> Window:
    """Lay the aligned picture, one pixel to a cell, over the mean shape in a frame."""
    low = mean.min(axis=0) - MARGIN
    columns, rows = np.ceil((mean.max(axis=0) + MARGIN - low) * LENGTH / 2).astype(int) * 2
    return Window(compose(to_image, np.column_stack([np.eye(2) / LENGTH, low])), int(rows), int(columns))


def gradient_channels(picture: Pixels, signed: bool) -> list[list[Floats]]:
    """Split an aligned picture's gradient by orientation, at half size and at each stage's smoothing.

    Without `signed`, a drawn line and the edge that it stands for give the same. OpenCV takes four channels at a time.
    """
    grey = cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, -1, 1, 0, scale=1 / 8), cv2.Sobel(grey, -1, 0, 1, scale=1 / 8))
    bins = angle * np.float32(ORIENTATIONS / np.pi / (2 if signed else 1))
    lower, planes = bins.astype(np.int32), np.zeros((*grey.shape, ORIENTATIONS), np.float32)
    share = (bins - lower).astype(np.float32)
    for step, weight in ((0, 1 - share), (1, share)):
        np.put_along_axis(planes, (lower[..., None] + step) % ORIENTATIONS, (strength * weight)[..., None], axis=2)
    halves = (planes[..., first : first + 4] for first in range(0, ORIENTATIONS, 4))
    fours = [cv2.resize(four, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for four in halves]
    return [
        [np.asarray(cv2.GaussianBlur(four, (0, 0), width / 2), np.float32) for four in fours] for width in SMOOTHING
    ]


def cascade_equations(channels: list[list[Floats]], points: Points, rng: np.random.Generator) -> Floats:
    """Accumulate one view's normal equations, (stages, points, DEPTH, DEPTH + 2), from random displacements."""
    equations = []
    for stage, width in zip(channels, SMOOTHING, strict=True):
        moves = rng.normal(0, width, (len(points), DISPLACEMENTS, 2)).astype(np.float32)
        rows = _describe(stage, np.nan_to_num(points)[:, None] - moves, width) * known(points)[:, None, None]
        equations.append(rows.transpose(0, 2, 1) @ np.concatenate([rows, moves], axis=2))
    return np.array(equations)


def solve_cascade(equations: Floats) -> Floats:
    """Solve summed normal equations for each stage's and point's (DEPTH, 2) regression. An unseen point never moves."""
    gram, counts = equations[..., :DEPTH], equations[..., DEPTH - 1, DEPTH - 1, None, None]
    ridge = (
        np.diag(np.r_[np.full(DEPTH - 1, RIDGE), 0]).astype(np.float32) * counts
        + np.eye(DEPTH, dtype=np.float32) * 1e-3
    )
    return np.asarray(np.linalg.solve(gram + ridge, equations[..., DEPTH:]), np.float32)


def descend(channels: list[list[Floats]], regressions: Floats, points: Points) -> Points:
    """Move (points, starts, 2) positions through the cascade."""
    for stage, width, regression in zip(channels, SMOOTHING, regressions, strict=True):
        points = points + _describe(stage, points, width) @ regression
    return points


def _describe(channels: list[Floats], points: Points, width: float) -> Floats:
    x, y = np.moveaxis((points.reshape(-1, 1, 2) + _OFFSETS * width * SPACING) / 2 - 0.5, 2, 0).astype(np.float32)
    samples = [cv2.remap(four, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for four in channels]
    values = np.maximum(np.concatenate(samples, axis=2).reshape(len(x), -1), 0)
    described = np.ones((len(x), DEPTH), np.float32)
    described[:, :-1] = np.sqrt(values / (values.sum(axis=1, keepdims=True) + FLAT))
    return described.reshape(*points.shape[:-1], DEPTH)
