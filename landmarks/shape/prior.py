"""Learning the mean shape, its variation and the MRF's edges from examples."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.landmarks.model import Example, Shape
from toonfit.landmarks.shape.pose import squared_distances
from toonfit.landmarks.shape.procrustes import align_in_tangent_space

MODES = 20
NEIGHBOURS = 4
LONG_RANGE_LANDMARKS = 16  # well-spread landmarks, all joined, so that the shape holds together as a whole
# A few examples show little of the variation, so any smooth bending is allowed too. Lengths are in radii.
BENDING = 0.10
BENDING_REACH = 0.9
STRETCHING = 0.12


def learn_shape(
    reference: Points, examples: Sequence[Example], weights: Floats, on_contour: Mask, partners: Ints
) -> Shape:
    """Learn the mean shape, its principal modes, and the MRF's edges with their variances.

    The covariance is the Procrustes-aligned examples' plus a prior of smooth deformations. `reference` fixes which way
    is up, and `partners` pairs the left and right landmarks.
    """
    weights, size = weights / weights.sum(), np.sqrt(len(reference))  # the centroid size at a radius of 1
    specimens = np.array([one.landmarks[partners] if one.mirrored else one.landmarks for one in examples])
    mirrored = np.array([one.mirrored for one in examples])
    alignment = align_in_tangent_space(specimens, mirrored, reference, weights, rounds=3)
    mean, aligned = alignment.mean * size, alignment.shapes * size
    departures = (aligned - mean).reshape(len(aligned), -1)
    smooth = (
        BENDING**2 * np.exp(-squared_distances(mean, mean) / (2 * BENDING_REACH**2)) + STRETCHING**2 * mean @ mean.T
    )
    covariance = departures.T * weights @ departures + np.kron(smooth, np.eye(2))
    variances, directions = np.linalg.eigh(covariance)
    modes = (directions[:, -MODES:] * np.sqrt(variances[-MODES:]))[:, ::-1].T.reshape(MODES, -1, 2)
    edges = _edges(mean, on_contour)
    first, second = edges.T
    between = covariance[::2, ::2] + covariance[1::2, 1::2]
    return Shape(mean, modes, edges, between[first, first] + between[second, second] - 2 * between[first, second])


def farthest_points(points: Points, count: int, taken: Points) -> list[int]:
    """Farthest-point sampling: indices of points, each as far as can be from those before it and those taken."""
    gaps, chosen = squared_distances(points, taken).min(axis=1), []
    for _ in range(count):
        chosen.append(int(np.argmax(gaps)))
        gaps = np.minimum(gaps, squared_distances(points, points[chosen[-1:]])[:, 0])
    return chosen


def _edges(mean: Points, on_contour: Mask) -> Ints:
    """Join each landmark to its neighbours round the contour and in space, and some well-spread ones to each other."""
    ring = np.flatnonzero(on_contour)
    nearest = np.argsort(squared_distances(mean, mean), axis=1)[:, 1 : NEIGHBOURS + 1]
    pairs = [
        *zip(ring, np.roll(ring, -1), strict=True),
        *((point, other) for point, others in enumerate(nearest) for other in others),
        *combinations(farthest_points(mean, LONG_RANGE_LANDMARKS, np.zeros((1, 2))), 2),
    ]
    edges: Ints = np.unique(np.sort(np.array(pairs, int), axis=1), axis=0)
    distinct: Ints = edges[edges[:, 0] != edges[:, 1]]
    return distinct
