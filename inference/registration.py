"""Registering the landmark MRF to a view's responses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Points
from toonfit.base.compiled import kernel
from toonfit.inference.propagation import Field, Solution, propagate
from toonfit.inference.voting import scale_prior
from toonfit.landmarks.model import Model, Shape
from toonfit.landmarks.settings import DEEP
from toonfit.landmarks.shape.pose import Pose, fit_pose

CANDIDATES = 16  # what belief propagation handles in one vector
RESPONSE_WEIGHT = 5.0  # log potential of a typical landmark's best response
LOCATION_RADII = 2.4  # a landmark this far from its expected position pays one half: the pairs say the rest
PAIR_CAP = 10.0  # a part far from its position costs no more than this on each edge
GRID_VARIANCE = 0.5  # squared cells: candidates lie on the grid
FIT_NOISE = 0.5  # radii: how loosely the shape's modes follow the landmarks
TEMPERATURE = 2.5  # of the beliefs that locate a landmark between cells,
BESIDE = 9.5  # among the candidates within this squared distance of the chosen one
STRAIN = 0.15  # what a mean squared departure of one radius from the mean shape takes off the score


@dataclass(frozen=True)
class Registration:
    """The landmarks and pose that the MRF found, in the view's coordinates."""

    points: Points
    pose: Pose
    responses: Floats  # each landmark's, at its point
    score: float  # the mean response, less what the shape's departures cost


def register(responses: Floats, model: Model, start: Points, mirrored: bool, rounds: int = 2) -> Registration:
    """Register the MRF to the responses, from the landmarks at `start`.

    Belief propagation, for the landmarks, alternates with least squares, for the pose and shape that the MRF expects.
    """
    shape, points, weights = model.shape, start, np.ones(len(start))
    order = model.partners if mirrored and (model.partners != np.arange(len(start))).any() else slice(None)
    responses = responses[..., order]  # a mirror shows the right eye where the shape has the left
    typical = max(float(responses.max(axis=(0, 1)).mean()), 1e-3)
    relative = np.ascontiguousarray(responses / typical, np.float32)
    for _ in range(rounds):
        pose, expected = fit_shape(shape, points, mirrored, weights)
        field = field_for(relative, shape, expected, pose.scale, pair_weight=model.settings.pair_weight)
        solution = propagate(field)
        points = _between_cells(field, solution)
        found = _responses_at(relative, points)
        weights = np.clip(found, 0.02, 1)
    pose = fit_pose(shape.mean, points, mirrored, weights)
    strain = np.minimum(((pose.undo(points) - shape.mean) ** 2).sum(axis=1), 1).mean()
    score = solution.score / len(points) / RESPONSE_WEIGHT - STRAIN * strain
    prior = scale_prior(model, pose.scale) * (model.mirror_prior if mirrored else 1)
    return Registration(points[order], pose, found[order] * typical, float(score * typical * prior))


def register_vote(
    responses: Floats, model: Model, votes: Iterable[tuple[float, Pose]], rounds: int = 2
) -> Registration:
    """Register the MRF starting from the mean shape in the pose with the strongest vote."""
    _, pose = max(votes, key=lambda pair: pair[0])
    return register(responses, model, pose.apply(model.shape.mean), pose.mirrored, rounds)


def field_for(
    responses: Floats, shape: Shape, expected: Points, scale: float, *, pair_weight: float = DEEP.pair_weight
) -> Field:
    """Build the MRF that registers one expected shape to the landmarks' response maps.

    Positions are x and y in cells of the response maps, so the top-left cell's centre is (0.5, 0.5).

    Parameters
    ----------
    responses : (rows, columns, L) array
        Each landmark's response at each cell, about 1 at a good match.
    shape : Shape
        A model's `shape`, which gives the edges and their variances.
    expected : (L, 2) array
        Where the landmarks are expected. The springs are at rest there.
    scale : float
        The expected shape's root-mean-square radius, in cells.
    pair_weight : float, optional
        The weight of the pairwise terms.

    Returns
    -------
    Field
        Each landmark has 16 candidates: its best 15 cells and, for when it is hidden, its expected position.

    Raises
    ------
    ValueError
        If `responses`, `shape` and `expected` differ in their number of landmarks.

    Examples
    --------
    >>> import toonfit
    >>> shape = toonfit.load_model("cup.toonfit").shape
    >>> responses = np.random.default_rng(0).random((20, 20, len(shape.mean)), np.float32)
    >>> field = field_for(responses, shape, expected=10 + 5 * shape.mean, scale=5)
    >>> field.candidates.shape == (len(shape.mean), 16, 2)
    True
    """
    if not responses.shape[2] == len(shape.mean) == len(expected):  # the kernels do not check their indices
        raise ValueError(f"expected responses and positions for {len(shape.mean)} landmarks")
    expected, (first, second) = np.asarray(expected, np.float32), shape.edges.T
    candidates = np.repeat(expected[:, None], CANDIDATES, axis=1)
    unary = np.full((len(expected), CANDIDATES), -np.inf, np.float32)
    _best_cells(responses, RESPONSE_WEIGHT, 1 / (2 * (LOCATION_RADII * scale) ** 2 + GRID_VARIANCE), candidates, unary)
    unary[:, -1] = RESPONSE_WEIGHT * np.maximum(_responses_at(responses, expected), 0)
    stiffness = (pair_weight / (shape.edge_variance * scale**2 + GRID_VARIANCE)).astype(np.float32)
    return Field(candidates, unary, shape.edges, expected[second] - expected[first], stiffness, PAIR_CAP)


def fit_shape(shape: Shape, points: Points, mirrored: bool, weights: Floats) -> tuple[Pose, Points]:
    """Fit the pose and the shape modes to weighted points. Returns the pose and the most probable shape in it."""
    pose = fit_pose(shape.mean, points, mirrored, weights)
    modes = shape.modes.reshape(len(shape.modes), -1)
    weighted = modes * np.repeat(weights, 2) / FIT_NOISE**2
    departure = (pose.undo(points) - shape.mean).ravel()
    amounts = np.linalg.solve(weighted @ modes.T + np.eye(len(modes)), weighted @ departure)
    return pose, pose.apply(shape.mean + (amounts @ modes).reshape(-1, 2))


def _between_cells(field: Field, solution: Solution) -> Points:
    """Refine each landmark to sub-cell precision, as the belief-weighted mean of candidates near the chosen one."""
    chosen = field.candidates[np.arange(len(field.unary)), solution.states]
    beside = (field.candidates - chosen[:, None]) ** 2 @ np.ones(2, np.float32) < BESIDE
    weights = (np.exp(solution.beliefs / TEMPERATURE) + 1e-9) * beside
    return np.asarray((weights[:, None] @ field.candidates)[:, 0] / weights.sum(axis=1, keepdims=True), np.float32)


@kernel
def _best_cells(responses: Floats, weight: float, pull: float, candidates: Floats, unary: Floats) -> None:
    """Fill each landmark's slots with its best cells, in order. The last slot keeps its expected position."""
    rows, columns, count = responses.shape
    last = unary.shape[1] - 2
    for landmark in range(count):
        positions, values = candidates[landmark], unary[landmark]
        for row in range(rows):
            down = (row + 0.5 - positions[-1, 1]) ** 2
            for column in range(columns):
                value = weight * responses[row, column, landmark] - pull * (
                    down + (column + 0.5 - positions[-1, 0]) ** 2
                )
                if value > values[last]:
                    slot = last
                    while slot > 0 and value > values[slot - 1]:
                        values[slot], positions[slot, 0], positions[slot, 1] = (
                            values[slot - 1],
                            positions[slot - 1, 0],
                            positions[slot - 1, 1],
                        )
                        slot -= 1
                    values[slot], positions[slot, 0], positions[slot, 1] = value, column + 0.5, row + 0.5


@kernel
def _responses_at(responses: Floats, points: Points) -> Floats:
    """Sample each landmark's own response at its point, bilinearly, fading to 0 past the view's edge."""
    rows, columns, count = responses.shape
    found = np.zeros(count, np.float32)
    for landmark in range(count):
        x, y = points[landmark, 0] - 0.5, points[landmark, 1] - 0.5
        for row in range(max(int(np.floor(y)), 0), min(int(np.floor(y)) + 2, rows)):
            for column in range(max(int(np.floor(x)), 0), min(int(np.floor(x)) + 2, columns)):
                found[landmark] += responses[row, column, landmark] * (1 - abs(x - column)) * (1 - abs(y - row))
    return found
