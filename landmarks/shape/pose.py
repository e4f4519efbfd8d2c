"""Similarity transforms, with points as complex numbers."""

from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Affine, Floats, Points


@dataclass(frozen=True)
class Pose:
    """Mirror left to right if so, then turn and scale by `factor`, then move by `shift`."""

    factor: complex
    shift: complex
    mirrored: bool

    @property
    def scale(self) -> float:
        return abs(self.factor)

    @property
    def angle(self) -> float:
        """Radians, clockwise on screen."""
        return float(np.angle(self.factor))

    @property
    def matrix(self) -> Floats:
        cos, sin = self.factor.real, self.factor.imag
        side = -1 if self.mirrored else 1
        return np.array([[side * cos, -sin], [side * sin, cos]])

    @property
    def affine(self) -> Affine:
        return np.column_stack([self.matrix, (self.shift.real, self.shift.imag)])

    def apply(self, points: Points) -> Points:
        moved: Points = points @ self.matrix.T + (self.shift.real, self.shift.imag)
        return moved

    def undo(self, points: Points) -> Points:
        moved: Points = (points - (self.shift.real, self.shift.imag)) @ self.matrix / self.scale**2
        return moved


def fit_pose(source: Points, target: Points, mirrored: bool, weights: Floats | None = None) -> Pose:
    """Fit the similarity transform that takes `source` nearest to `target`, by weighted least squares."""
    start, end = source @ (-1 if mirrored else 1, 1j), target @ (1, 1j)
    weights = np.ones(len(start)) if weights is None else weights + 1e-6
    weights = weights / weights.sum()
    centred = start - weights @ start
    factor = (weights * centred.conj()) @ end / (weights @ np.abs(centred) ** 2) or 1e-6
    return Pose(complex(factor), complex(weights @ (end - factor * start)), mirrored)


def radius(points: Points) -> float:
    """The root-mean-square distance from the centroid."""
    return float(np.sqrt(points.var(axis=0).sum()))


def span(points: Points) -> float:
    """The greatest distance between two points, which is a specimen's length."""
    return float(np.sqrt(squared_distances(points, points).max()))


def normalised(points: Points) -> Points:
    """Centre the points and scale them to a radius of 1."""
    centred: Points = (points - points.mean(axis=0)) / radius(points)
    return centred


def squared_distances(these: Points, those: Points) -> Floats:
    """The squared distance between each of n points and each of m, as (n, m)."""
    table: Floats = (these[:, :1] - those[:, 0]) ** 2 + (these[:, 1:] - those[:, 1]) ** 2
    return table


def thin_plate_warp(source: Points, target: Points, points: Points, smoothing: float) -> Points:
    """Carry points along the thin-plate spline that takes `source` to about `target`."""
    centre, size = source.mean(axis=0), radius(source)
    knots = (source - centre) / size

    def basis(at: Points) -> Floats:
        squares = squared_distances(at, knots)
        return np.column_stack([squares * np.log(squares + 1e-12) / 2, np.ones(len(at)), at])

    rows = basis(knots)
    system = np.vstack([rows, np.pad(rows[:, -3:].T, ((0, 0), (0, 3)))])
    system += np.diag(np.r_[np.full(len(knots), smoothing), np.full(3, -1e-9)])
    moved: Points = basis((points - centre) / size) @ np.linalg.solve(system, np.pad(target, ((0, 3), (0, 0))))
    return moved
