"""Landmark error, PCK and Procrustes repeatability.

Configurations are (objects, landmarks, 2) arrays, with NaN for a point that is not marked or was not found.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.landmarks.shape.procrustes import NO_VARIANCE, align

PCK_THRESHOLDS = (0.01, 0.02, 0.05, 0.1)  # of the length: from a second person's error to that usual for poses
MISS = 1.0  # lengths: the error that a point counts as if it was not found
SAME_PLACE = 0.5  # lengths between two centroids, beyond which an instance is on something else
FEWEST_SPECIMENS = 3  # for a variance between specimens to mean anything
MIRRORED = 0.5  # the mirror image's share of the misfit, below which a specimen is reflected and not merely bent
_MEAN_ROUNDS = 10

_Complex = NDArray[np.complex128]


def length_of(points: Points) -> float:
    """The greatest distance between two marked points, or 0 if there are fewer.

    >>> length_of(np.array([[0, 0], [3, 4], [np.nan, np.nan], [1, 1]]))
    5.0
    """
    return float(pdist(points[_marked(points)]).max(initial=0))


def match_by_position(found: Floats, true: Floats, lengths: Sequence[float]) -> Floats:
    """Give each true object the landmarks of the instance that lies on it, or NaN.

    Only centroids are compared, so that the errors to be measured do not choose the instance.
    """
    # Sums over the points that a pair shares, as matrix products: a tray has a million pairs.
    in_true, in_found = _marked(true).astype(float), _marked(found).astype(float)
    true_xy, found_xy = (np.nan_to_num(points).transpose(2, 0, 1) for points in (true, found))
    offsets, shared = in_true @ found_xy.mT - true_xy @ in_found.T, in_true @ in_found.T
    distances = np.linalg.norm(offsets, axis=0) / np.maximum(shared, 1) / np.array(lengths)[:, None]
    costs = np.where(shared > 0, np.minimum(distances, SAME_PLACE), SAME_PLACE)
    matched = np.full_like(true, np.nan)
    for row, column in zip(*linear_sum_assignment(costs), strict=True):
        if costs[row, column] < SAME_PLACE:
            matched[row] = found[column]
    return matched


def relative_errors(found: Floats, true: Floats, lengths: Floats) -> Floats:
    """Give each point's distance from the truth as a share of length: MISS if not found, and NaN if not marked."""
    errors = np.linalg.norm(found - true, axis=2) / lengths[:, None]
    return np.where(_marked(true) & ~_marked(found), MISS, errors)


def repeatability(found: Floats, true: Floats) -> tuple[float | None, int]:
    """Give the intraclass correlation of found and true Procrustes shapes, and the number of specimens behind it.

    Each side is taken about its own mean, so a constant bias does not count. A missed specimen has the mean shape.
    Only specimens with every point marked are used. It is None for too few of them, or if their shapes do not vary.
    """
    whole = _marked(true).all(axis=1)
    found, true = found[whole], true[whole]
    if len(true) < FEWEST_SPECIMENS or true.shape[1] < 3:
        return None, len(true)
    seen = _marked(found).all(axis=1)
    mirrored = _mirrored(_complex(true), _complex(true[0]))
    truth = align(true, mirrored)
    wanted, got = truth.shapes - truth.shapes.mean(axis=0), np.zeros_like(true)
    if (wanted**2).sum() < NO_VARIANCE:
        return None, len(true)
    if seen.any():
        shapes = align(found[seen], mirrored[seen], upright=truth.mean).shapes
        got[seen] = shapes - shapes.mean(axis=0)
    return float(2 * (got * wanted).sum() / ((got**2).sum() + (wanted**2).sum())), len(true)


def errors_on_mean_shape(found: Floats, true: Floats, lengths: Floats) -> tuple[Points, Floats]:
    """Give the mean true shape, of length 1, and each error as a vector in its frame, as a share of length.

    The mean lies as the most complete specimen does. Specimens may lack points; one that shares fewer than two with
    the others cannot be turned, and gives NaN.
    """
    shapes = _complex(true)
    mean = shapes[_marked(true).sum(axis=1).argmax()]
    mirrored = _mirrored(shapes, mean)[:, None]
    shapes, offsets = (np.where(mirrored, -z.conj(), z) for z in (shapes, _complex(found - true)))
    for _ in range(_MEAN_ROUNDS):
        factors, fitted = _fitted(shapes, mean)
        mean = _average(fitted, axis=0)[0]
    vectors = offsets * np.exp(1j * np.angle(factors)) / lengths[:, None]
    points, errors = (np.stack([z.real, z.imag], axis=-1) for z in (mean - _average(mean, axis=0), vectors))
    return points / (length_of(points) or 1), errors


def _marked(points: Floats) -> Mask:
    return np.asarray(np.isfinite(points).all(axis=-1))


def _complex(points: Floats) -> _Complex:
    return np.asarray(points[..., 0] + 1j * points[..., 1])


def _average(values: _Complex | Floats, axis: int) -> _Complex:
    """The mean of the values that are not NaN, with the axis kept."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis, keepdims=True) / np.isfinite(values).sum(axis, keepdims=True))


def _fitted(shapes: _Complex, target: _Complex) -> tuple[_Complex, _Complex]:
    """Fit each shape to the target by a similarity, on the points that both have. Returns the factors and the fits."""
    shared = np.isfinite(shapes + target)
    own, wanted = (np.where(shared, z, np.nan) for z in (shapes, target))
    centre, goal = _average(own, axis=1), _average(wanted, axis=1)
    with np.errstate(invalid="ignore"):
        factors = _average((own - centre).conj() * (wanted - goal), axis=1) / _average(abs(own - centre) ** 2, axis=1)
    return factors, (shapes - centre) * factors + goal


def _mirrored(shapes: _Complex, target: _Complex) -> Mask:
    """Tell which shapes are mirror images of the target, as a left wing is of a right one."""
    plain, flipped = (np.nansum(abs(_fitted(z, target)[1] - target) ** 2, axis=1) for z in (shapes, shapes.conj()))
    return np.asarray((flipped < MIRRORED**2 * plain) & (np.isfinite(shapes + target).sum(axis=1) > 2))
