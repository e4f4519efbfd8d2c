"""Learning a keypoint model's springs, templates and cascade from samples."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels, Points
from toonfit.base.geometry import compose
from toonfit.features.maps import CELL, Extractor
from toonfit.features.views import View, Window, extract_view
from toonfit.landmarks.appearance.background import on_background
from toonfit.landmarks.appearance.templates import NormalEquations, normal_equations, solve_heatmaps
from toonfit.landmarks.keypoints.cascade import aligned_window, cascade_equations, gradient_channels
from toonfit.landmarks.keypoints.frames import KeypointSample, jitter, known, mean_of, own_reflection, window_on
from toonfit.landmarks.keypoints.model import Springs
from toonfit.landmarks.shape.pose import Pose, squared_distances

SPOT_CELLS = 0.6  # the width of a point's Gaussian target
RIDGE = 0.12  # lighter than the whole model's: these views are aligned, so there is less to generalise over
# Until examples say otherwise, lengths vary by this much. The prior counts as a few examples.
PRIOR_SLACK, PRIOR_STRETCH, PRIOR_SPREAD = 0.015, 0.15, 0.1
PRIOR_EXAMPLES = 3
FRAME_ERROR = 0.05
POSE_SHARE = 0.35  # of the shapes, that stand for one pose: under half, so that they all face one way
OVERALL_SHARE = 0.2  # of a pose's variances, which so few shapes understate
MOST_POSES = 20  # each costs a solve of the MRF


@dataclass(frozen=True)
class KeypointEquations:
    """Normal equations of the templates and of the cascade. They add."""

    templates: NormalEquations
    cascade: Floats

    def __add__(self, other: "KeypointEquations") -> "KeypointEquations":
        return KeypointEquations(self.templates + other.templates, self.cascade + other.cascade)


def sample_equations(
    sample: KeypointSample,
    pose: Pose,
    mean: Points | None,
    partners: Ints,
    views: tuple[int, int],
    extractor: Extractor,
    signed: bool,
) -> KeypointEquations:
    """Accumulate one sample's equations over jittered `views`: so many for the templates and so many for the cascade.

    `mean` is the shape that the pose aligns, or None for an upright frame. There, mirror images are samples too.
    """
    rng = np.random.default_rng(zlib.crc32(sample.points.tobytes()))

    # If the points are their own mirror image, so may a view be. That evens out one example's lopsidedness.
    reflection = None if mean is None else own_reflection(mean, partners)

    def frames(count: int) -> list[Floats]:
        moved = [compose(pose.affine, jitter(rng)) if index else pose.affine for index in range(count)]
        return [compose(one, reflection.affine) if reflection and index % 2 else one for index, one in enumerate(moved)]

    extent = pose.undo(sample.outline) if mean is None else mean
    windows = [window_on(extent, to_image) for to_image in frames(views[0])]
    windows = [own.flipped() if mean is None and index % 2 else own for index, own in enumerate(windows)]
    seen = [_view(sample, window, extractor, rng) for window in windows]
    spots = [squared_distances(window.centres(), _points_in(window, sample, partners)) for window in windows]
    targets = [np.nan_to_num(np.exp(-squares / (2 * SPOT_CELLS**2))) for squares in spots]
    templates = normal_equations(seen, targets, context=True).with_weight(sample.weight)
    if mean is None:
        return KeypointEquations(templates, np.zeros(0, np.float32))
    aligned = (aligned_window(mean, to_image) for to_image in frames(views[1]))
    each = (
        cascade_equations(
            gradient_channels(window.cut(sample.image, 1, None), signed), _points_in(window, sample, partners), rng
        )
        for window in aligned
    )
    return KeypointEquations(templates, reduce(add, each) * np.float32(sample.weight / views[1]))


def solve_templates(equations: KeypointEquations) -> Floats:
    """Solve for each point's template, as (depth + 1, points)."""
    return solve_heatmaps(equations.templates, RIDGE)


def learn_springs(shapes: Sequence[Points]) -> Springs:
    """Estimate each pair's offset and its variance, from shapes in their frames that may lack points."""
    stacked, mean = np.array(shapes), np.nan_to_num(mean_of(shapes))
    pairs = (stacked[:, None] - stacked[:, :, None]).reshape(len(stacked), -1, 2)
    offsets = mean_of(list(pairs))
    prior = PRIOR_SLACK**2 + PRIOR_STRETCH**2 * (offsets**2).sum(axis=1)
    variances = np.nan_to_num(_shrunk_variance(pairs - offsets, prior), nan=1e3)  # never seen together: no spring
    spread = _shrunk_variance(stacked - mean, np.array(PRIOR_SPREAD**2)) + FRAME_ERROR**2
    count = len(mean)
    return Springs(mean, spread, np.nan_to_num(offsets).reshape(count, count, 2), variances.reshape(count, count))


def springs_by_pose(shapes: Sequence[Points]) -> tuple[Springs, ...]:
    """Learn a set of springs round each of some shapes, from the shapes nearest to it and a little from all."""
    stacked, overall = np.array(shapes), learn_springs(shapes)

    def around(shape: Points) -> Springs:
        squares = ((stacked - shape) ** 2).sum(axis=2)
        distances = (np.nansum(squares, axis=1) + 1e-6) / (np.isfinite(squares).sum(axis=1) + 1e-9)
        nearest = stacked[np.argsort(distances)[: int(np.ceil(POSE_SHARE * len(shapes)))]]
        own, seen = learn_springs(list(nearest)), known(nearest)
        together = seen.T @ seen
        return Springs(
            np.where(together.diagonal()[:, None], own.mean, overall.mean),
            own.spread + OVERALL_SHARE * (overall.spread - own.spread),
            np.where(together[..., None], own.offsets, overall.offsets),
            own.variances + np.where(together, OVERALL_SHARE, 1) * (overall.variances - own.variances),
        )

    return tuple(map(around, stacked[:: int(np.ceil(len(shapes) / MOST_POSES))]))


def _shrunk_variance(departures: Floats, prior: Floats) -> Floats:
    freedom = np.maximum(known(departures).sum(axis=0) - 1, 0)
    variance: Floats = (np.nansum(departures**2, axis=(0, 2)) / 2 + PRIOR_EXAMPLES * prior) / (freedom + PRIOR_EXAMPLES)
    return variance


def _points_in(window: Window, sample: KeypointSample, partners: Ints) -> Points:
    return window.from_image(sample.points[partners] if window.mirrored else sample.points)


def _view(sample: KeypointSample, window: Window, extractor: Extractor, rng: np.random.Generator) -> View:
    if sample.cover is None:
        return extract_view(sample.image, window, extractor)
    pixels: Pixels = on_background(
        window.cut(sample.image), window.share(sample.cover, CELL), rng, props=False, ground=False
    )
    return View(window, pixels, extractor(pixels), np.ones((window.rows, window.columns), bool))
