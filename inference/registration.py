"""Registering the landmark MRF to a view's responses."""

from dataclasses import dataclass

import numpy as np

from toonfit.features.arrays import Floats, Points
from toonfit.features.views import sample
from toonfit.inference.propagation import Field, propagate
from toonfit.landmarks.model import Shape
from toonfit.landmarks.pose import Pose, fit_pose, radius, squared_distances

CANDIDATES = 16
RESPONSE_WEIGHT = 5.0  # log potential of a typical landmark's best response
LOCATION_RADII = 1.0  # how far from its expected place a landmark is at a cost of one half
LOCATION_CAP = 4.0
PAIR_WEIGHT = 0.2  # a landmark has many edges, and they say much the same
PAIR_CAP = 2.0  # a raised leg or a hidden part costs no more than this on each edge
GRID_SLACK = 0.5  # squared cells: candidates lie on the grid
FIT_NOISE = 0.5  # radii: how loosely the shape's modes follow the landmarks
STRAIN = 0.3
SOFT = 2.0
PAIRWISE = True


@dataclass(frozen=True)
class Registration:
    """In the view's coordinates."""

    points: Points
    pose: Pose
    responses: Floats  # each landmark's, at its point
    score: float  # the mean response, less what the shape's departures cost


def register(responses: Floats, shape: Shape, start: Points, mirrored: bool, rounds: int = 2) -> Registration:
    """Alternate between the MRF, for the landmarks, and least squares, for the pose and shape that it expects."""
    points, weights = start, np.ones(len(start))
    typical = max(float(responses.max(axis=(0, 1)).mean()), 1e-3)
    for _ in range(rounds):
        pose, expected = fit_shape(shape, points, mirrored, weights)
        field = field_for(responses / typical, shape, expected, pose.scale)
        solution = propagate(field)
        points = _between_cells(field, solution.states, solution.beliefs)
        found = responses_at(responses, points)
        weights = np.clip(found / typical, 0.02, 1)
    score = solution.score / len(points) * typical / RESPONSE_WEIGHT
    pose = fit_pose(shape.mean, points, mirrored, weights)
    strain = np.minimum(((pose.undo(points) - shape.mean) ** 2).sum(axis=1), 1).mean()
    return Registration(points, pose, found, float(score - STRAIN * typical * strain))


def field_for(responses: Floats, shape: Shape, expected: Points, scale: float) -> Field:
    """The MRF for one expected shape. Each landmark's last candidate is its expected place, for when it is hidden."""
    rows, columns, count = responses.shape
    centres = np.indices((rows, columns), np.float32)[::-1].reshape(2, -1).T + 0.5
    away = squared_distances(expected.astype(np.float32), centres) / (2 * (LOCATION_RADII * scale) ** 2 + GRID_SLACK)
    unary = RESPONSE_WEIGHT * responses.reshape(-1, count).T - np.minimum(away, LOCATION_CAP + 0.1 * away)
    best = np.argpartition(-unary, CANDIDATES - 2, axis=1)[:, : CANDIDATES - 1]
    in_place = RESPONSE_WEIGHT * np.maximum(responses_at(responses, expected), 0)
    edges = shape.edges if PAIRWISE else shape.edges[:0]
    return Field(
        candidates=np.concatenate([centres[best], expected[:, None]], axis=1, dtype=np.float32),
        unary=np.column_stack([np.take_along_axis(unary, best, axis=1), in_place]).astype(np.float32),
        edges=edges,
        offsets=(expected[edges[:, 1]] - expected[edges[:, 0]]).astype(np.float32),
        stiffness=(PAIR_WEIGHT / (shape.slack[: len(edges)] * scale**2 + GRID_SLACK)).astype(np.float32),
        cap=PAIR_CAP,
    )


def fit_shape(shape: Shape, points: Points, mirrored: bool, weights: Floats) -> tuple[Pose, Points]:
    """The pose, and the likeliest of the model's shapes in it, given weighted points."""
    pose = fit_pose(shape.mean, points, mirrored, weights)
    modes = shape.modes.reshape(len(shape.modes), -1)
    weighted = modes * np.repeat(weights, 2) / FIT_NOISE**2
    departure = (pose.undo(points) - shape.mean).ravel()
    amounts = np.linalg.solve(weighted @ modes.T + np.eye(len(modes)), weighted @ departure)
    return pose, pose.apply(shape.mean + np.tensordot(amounts, shape.modes, 1))


def responses_at(responses: Floats, points: Points) -> Floats:
    """Each landmark's own response at its point: 0 outside the view."""
    within = ((points > -0.5) & (points < np.array(responses.shape[1::-1]) + 0.5)).all(axis=1)
    own: Floats = sample(responses, points).diagonal() * within
    return own


def _between_cells(field: Field, states, beliefs: Floats) -> Points:
    """The belief-weighted mean of the candidates next to the chosen one."""
    chosen = field.candidates[np.arange(len(states)), states]
    near = ((field.candidates - chosen[:, None]) ** 2).sum(axis=2) < 4.5
    weights = (np.exp(beliefs / SOFT) + 1e-9) * near
    points: Points = (field.candidates * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return points
