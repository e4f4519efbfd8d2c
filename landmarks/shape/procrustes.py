"""Generalised Procrustes analysis: specimens' shapes, with position, size, angle and mirroring taken out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats, Mask, Points

MOST_ROUNDS = 100
SETTLED = 1e-10  # the mean's movement in a round, far below the digits that are written out
NO_VARIANCE = 1e-20  # what rounding leaves between equal shapes

_Complex = NDArray[np.complex128]  # points as x + iy, along the last axis


@dataclass(frozen=True)
class Alignment:
    mean: Points  # centred, of centroid size 1
    shapes: Floats  # (specimens, landmarks, 2), each centred and fitted to the mean


@dataclass(frozen=True)
class Variation:
    """The principal components of aligned shapes, largest first."""

    modes: Floats  # (k, landmarks, 2), each one standard deviation long
    shares: Floats  # (k,) of the whole variance
    scores: Floats  # (specimens, k) in standard deviations, so a shape is about their average + scores @ modes


def centroid_size(points: Points) -> float:
    """The root of the summed squared distances from the centroid."""
    return float(np.linalg.norm(points - points.mean(axis=0)))


def align(specimens: Floats, mirrored: Mask | None = None, upright: Points | None = None) -> Alignment:
    """Superimpose one or more (specimens, landmarks, 2) configurations, after turning back the mirrored ones.

    The mean lies at the angle of `upright`, or else of the first specimen. As in geomorph's `gpagen`, shapes keep
    centroid size 1. They are not projected to the tangent space.

    >>> triangle = np.array([[0.0, 0], [4, 0], [0, 3]])
    >>> shapes = align(np.array([triangle, triangle * (-2, 2) + 7]), mirrored=np.array([False, True])).shapes
    >>> np.allclose(shapes[0], shapes[1])
    True
    """
    shapes = _preshapes(specimens, mirrored)
    reference = shapes[0] if upright is None else _preshapes(upright)
    mean, _ = _superimpose(shapes, reference, _turned_to, None, MOST_ROUNDS)
    mean = _turned_to(reference, mean)
    return Alignment(_as_points(mean), _as_points(_turned_to(mean, shapes)))


def align_in_tangent_space(
    specimens: Floats, mirrored: Mask, upright: Points, weights: Floats, rounds: int
) -> Alignment:
    """Superimpose weighted configurations, scaling each into the tangent space at the mean, where a Gaussian fits."""
    mean, shapes = _superimpose(_preshapes(specimens, mirrored), _preshapes(upright), _projected_to, weights, rounds)
    return Alignment(_as_points(mean), _as_points(shapes))


def main_modes(alignment: Alignment, most: int = 4) -> Variation:
    """Find the principal components of aligned shapes: `most` of them, or as many as the specimens show."""
    specimens, landmarks, _ = alignment.shapes.shape
    departures = (alignment.shapes - alignment.shapes.mean(axis=0)).reshape(specimens, -1)
    variances, directions = np.linalg.eigh(departures.T @ departures / max(specimens - 1, 1))
    total = max(variances.sum(), NO_VARIANCE)
    kept = np.flatnonzero(variances > max(total * SETTLED, NO_VARIANCE))[::-1][:most]
    deviations, directions = np.sqrt(variances[kept]), directions[:, kept]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(kept))])  # the same every run
    modes = (directions * deviations).T.reshape(len(kept), landmarks, 2)
    return Variation(modes, variances[kept] / total, departures @ directions / deviations)


def _superimpose(
    shapes: _Complex, mean: _Complex, fit: Callable[[_Complex, _Complex], _Complex], weights: Floats | None, rounds: int
) -> tuple[_Complex, _Complex]:
    """Alternate between fitting the shapes to the mean and averaging them. Returns the mean and the fitted shapes."""
    for _ in range(rounds):
        fitted = fit(mean, shapes)
        previous, mean = mean, _unit(np.average(fitted, axis=0, weights=weights))
        if np.linalg.norm(mean - previous) < SETTLED:
            break
    return mean, fitted


def _preshapes(points: Floats, mirrored: Mask | None = None) -> _Complex:
    """Centre configurations and scale them to centroid size 1, reflecting the mirrored ones."""
    shapes = points @ np.array([1, 1j])
    return _unit(shapes if mirrored is None else np.where(mirrored[:, None], -shapes.conj(), shapes))


def _as_points(shapes: _Complex) -> Floats:
    return np.stack([shapes.real, shapes.imag], axis=-1)


def _projected_to(target: _Complex, shapes: _Complex) -> _Complex:
    factors = shapes @ target.conj()
    projected: _Complex = shapes / np.where(factors == 0, 1, factors)[:, None]
    return projected


def _unit(shapes: _Complex) -> _Complex:
    centred = shapes - shapes.mean(axis=-1, keepdims=True)
    scaled: _Complex = centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), SETTLED)
    return scaled


def _turned_to(target: _Complex, shapes: _Complex) -> _Complex:
    turned: _Complex = shapes * np.exp(1j * np.angle(shapes.conj() @ target))[..., None]
    return turned
