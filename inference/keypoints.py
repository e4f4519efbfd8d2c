"""Placing an instance's named points: an MRF over them in a close view, and then the cascade at full resolution."""

from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels, Points
from toonfit.base.geometry import transform
from toonfit.features.crops import Crop
from toonfit.features.maps import Extractor
from toonfit.features.views import View, extract_view
from toonfit.inference.propagation import Field, propagate
from toonfit.inference.registration import CANDIDATES
from toonfit.landmarks.appearance.context import with_context
from toonfit.landmarks.keypoints.cascade import LENGTH, aligned_window, descend, gradient_channels
from toonfit.landmarks.keypoints.frames import pose_by_box, window_on
from toonfit.landmarks.keypoints.model import KeypointModel, Springs
from toonfit.landmarks.shape.pose import Pose, fit_pose, squared_distances

CONTEXT = 0.8  # of the object's size: the part of a photo that views may reach
MOST_PIXELS = 1.2 * LENGTH  # along the object. A larger one is reduced once, for all its views
UPSAMPLING = 2  # of the response maps
RESPONSE_WEIGHT = 10.0  # log potential of a typical point's best response
LOCATION_WEIGHT, LOCATION_CAP = 0.3, 8.0  # of a point's own Gaussian: the pairs say the rest
PAIR_CAP = 6.0
PEAK_CELLS = 0.9  # candidates are at least this far apart
DENSITY_CELLS = 1.6  # and a point is the mean of its density within this of the chosen one
REFRAME = 0.08  # of the length: a frame that was off by more gets another view
STARTS = 0.012 * LENGTH * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])  # of the cascade, round each point
DOUBT = 0.02  # of the length: the disagreement among the estimates that halves a point's confidence
SURE_RESPONSE = 0.6


@dataclass(frozen=True)
class Placement:
    """Keypoints in a picture's pixels, in the keypoint model's order."""

    points: Points
    confidence: Floats
    unrefined: Points  # where the MRF put them


def place_keypoints(
    image: Pixels,
    model: KeypointModel,
    extractor: Extractor,
    start: Points,
    mirrored: bool,
    outline: Points,
    pair_weight: float = 1.0,
) -> Placement:
    """Place the keypoints of an object, given its outline and where the whole model registered them."""
    around = np.vstack([start, outline])
    crop = Crop.around(around, CONTEXT, image.shape)
    shape = crop.grid(round(crop.size.prod() * (MOST_PIXELS / max(np.ptp(start, axis=0).max(), 1)) ** 2))
    start, outline = crop.to_grid(start, shape), crop.to_grid(outline, shape)
    placed = _place(crop.cut(image, shape), model, extractor, start, mirrored, outline, pair_weight)
    return Placement(crop.to_photo(placed.points, shape), placed.confidence, crop.to_photo(placed.unrefined, shape))


def _place(
    image: Pixels,
    model: KeypointModel,
    extractor: Extractor,
    start: Points,
    mirrored: bool,
    outline: Points,
    pair_weight: float,
) -> Placement:
    springs, partners = model.springs[0], model.partners
    if not model.aligned:
        pose = pose_by_box(outline)
        window = window_on(pose.undo(outline), pose.affine)
        view, flipped = (extract_view(image, own, extractor) for own in (window, window.flipped()))
        responses = (_respond(view, model) + _respond(flipped, model)[:, ::-1, partners]) / 2
        solved = (_solve(responses, view, pose, own, pair_weight, rounds=1) for own in model.springs)
        points, strengths, _ = max(solved, key=lambda one: one[2])
        return Placement(points, _as_confidence(strengths), points)

    order = partners if mirrored else np.arange(len(partners))
    # The whole model hardly tells left from right, so take the naming that fits its pose.
    pose = max((fit_pose(springs.mean, own, mirrored) for own in (start, start[partners])), key=lambda own: own.scale)
    for _attempt in range(2):
        view = extract_view(image, window_on(springs.mean, pose.affine), extractor)
        points, strengths, _ = _solve(_respond(view, model), view, pose, springs, pair_weight, rounds=2)
        before, pose = pose, fit_pose(springs.mean, points, mirrored, np.clip(strengths, 0.02, 1))
        if np.linalg.norm(before.undo(pose.apply(springs.mean)) - springs.mean, axis=1).mean() < REFRAME:
            break
    window = aligned_window(springs.mean, fit_pose(springs.mean, points, mirrored).affine)
    first = window.from_image(points)
    ends = descend(gradient_channels(window.cut(image, 1, None), model.signed), model.cascade, first[:, None] + STARTS)
    last = np.median(ends, axis=1)
    doubt = (
        np.linalg.norm(ends - last[:, None], axis=2).mean(axis=1) + np.linalg.norm(last - first, axis=1) / 2
    ) / LENGTH
    refined = transform(window.to_image, first + (last - first) * model.trust[:, None])
    confidence = _as_confidence(strengths) / (1 + (doubt / DOUBT) ** 2)
    return Placement(refined[order], confidence[order], points[order])


def _as_confidence(responses: Floats) -> Floats:
    confidence: Floats = np.tanh(np.maximum(responses, 0) / SURE_RESPONSE)
    return confidence


def _respond(view: View, model: KeypointModel) -> Floats:
    cells = with_context(view.features.cells)
    responses: Floats = (cells @ model.templates[:-1] + model.templates[-1]) * view.seen[..., None]
    return responses


def _solve(
    responses: Floats, view: View, pose: Pose, springs: Springs, pair_weight: float, rounds: int
) -> tuple[Points, Floats, float]:
    """Solve the MRF, fitting the springs' pose anew each round. Returns the points, their responses and its score."""
    count = responses.shape[2]
    maps = [
        cv2.resize(responses[..., index], None, fx=UPSAMPLING, fy=UPSAMPLING, interpolation=cv2.INTER_CUBIC)
        for index in range(count)
    ]
    grid = pose.undo(transform(view.window.finer(UPSAMPLING), np.indices(maps[0].shape)[::-1].reshape(2, -1).T + 0.5))
    flat, cell = np.reshape(maps, (count, -1)), UPSAMPLING * float(np.linalg.norm(grid[1] - grid[0]))
    relative = RESPONSE_WEIGHT * flat / max(flat.max(axis=1).mean(), 1e-3)
    weight = pair_weight * 2 / count  # a point's many edges say much the same
    stiffness, within = weight / (2 * springs.variances), Pose(1, 0, False)
    for _ in range(rounds):
        away = squared_distances(within.apply(springs.mean), grid) / (2 * springs.spread[:, None])
        unary, offsets = relative - LOCATION_WEIGHT * np.minimum(away, LOCATION_CAP), springs.offsets @ within.matrix.T
        peaks, pairs = _peaks(unary, grid, cell), np.triu_indices(count, 1)
        field = Field(
            grid[peaks],
            np.take_along_axis(unary, peaks, 1),
            np.column_stack(pairs),
            offsets[pairs],
            stiffness[pairs],
            weight * PAIR_CAP,
        )
        solution = propagate(field)
        chosen = field.candidates[np.arange(count), solution.states]
        points, strengths = np.zeros((count, 2)), np.zeros(count)
        for index in range(count):
            near = np.flatnonzero(squared_distances(chosen[[index]], grid)[0] < (DENSITY_CELLS * cell) ** 2)
            strain = stiffness[index] * squared_distances(grid[near], chosen - offsets[index])
            density = unary[index, near] - np.delete(np.minimum(strain, field.cap), index, axis=1).sum(axis=1)
            shares = np.exp(density - density.max())
            points[index], strengths[index] = shares @ grid[near] / shares.sum(), flat[index, near].max()
        within = fit_pose(springs.mean, points, False, np.clip(strengths, 0.02, 1))
    return pose.apply(points), strengths, solution.score


def _peaks(unary: Floats, grid: Points, cell: float) -> Ints:
    """Choose each point's best positions by non-maximum suppression, as indices into the grid."""
    left, peaks = unary.copy(), []
    for _ in range(CANDIDATES):
        peaks.append(left.argmax(axis=1))
        left[squared_distances(grid[peaks[-1]], grid) < (PEAK_CELLS * cell) ** 2] = -np.inf
    return np.column_stack(peaks)
