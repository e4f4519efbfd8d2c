"""MARQS's own method: four global features, ranked by their summed error or by a linear classifier."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.recognition.sketches.strokes import (
    GRID,
    Strokes,
    levelling_angle,
    rasterized,
    resampled,
    rotated,
    simplified,
)

FEATURES = ("aspect ratio", "ink density", "mean curvature", "corners")
STEP = GRID / 64  # between the points at which curvature is taken: longer than a hand's tremor
CORNER_TOLERANCE = GRID / 32
CORNER_ANGLE = np.radians(45)
DENSITY_SIDE = 128  # one size for every sketch, so that density does not depend on how large it was drawn
RIDGE = 1e-3  # keeps the covariance invertible when an album's examples are all alike


def features(strokes: Strokes) -> Floats:
    """The `FEATURES` of a sketch that is first turned so that its two farthest points lie level."""
    level = rotated(strokes, levelling_angle(strokes))
    width, height = np.ptp(np.concatenate(level), axis=0)
    ink = 1 - rasterized(level, DENSITY_SIDE, pen=1 / DENSITY_SIDE, margin=0) / 255
    density = ink.sum() / (DENSITY_SIDE * max(DENSITY_SIDE * height / width, 1))
    bends = np.concatenate([_bends(resampled(stroke, STEP)) for stroke in level])
    polylines = (simplified(stroke, CORNER_TOLERANCE) for stroke in level)
    corners = sum(int((_bends(polyline) > CORNER_ANGLE).sum()) for polyline in polylines)
    return np.array([height / width, density, bends.sum() / max(len(bends), 1), corners])


def scores(query: Floats, examples: Floats, albums: Ints) -> Floats:
    """Each album's score from 0 to 1. `albums` numbers the album of each example, and leaves no number out."""
    counts = np.bincount(albums)
    if counts.min() < 2:
        errors = np.abs(examples - query) / np.maximum(np.maximum(examples, query), 1e-9)
        return 1 - np.bincount(albums, errors.mean(axis=1)) / counts
    return _linear_classifier(query, examples, albums, counts)


def _linear_classifier(query: Floats, examples: Floats, albums: Ints, counts: Ints) -> Floats:
    """Score by Rubine's linear discriminant: a mean for each album, and one covariance for all."""
    spread = np.maximum(examples.std(axis=0), 1e-6)
    query, examples = query / spread, examples / spread
    means = np.stack([np.bincount(albums, column) / counts for column in examples.T], axis=1)
    within = examples - means[albums]
    covariance = within.T @ within / (len(examples) - len(means)) + RIDGE * np.eye(len(FEATURES))
    distances = np.einsum("af,fa->a", means - query, np.linalg.solve(covariance, (means - query).T))
    # Falls with the distance as the posterior does, but never rounds to 0, so that far albums keep their order.
    closeness: Floats = 1 / (1 + distances / len(FEATURES))
    return closeness


def _bends(points: Floats) -> Floats:
    """The angle by which a polyline turns at each inner point."""
    steps = np.diff(points @ np.array([1, 1j]))
    return np.asarray(np.abs(np.angle(steps[1:] * steps[:-1].conj())), np.float64)
