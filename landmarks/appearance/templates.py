"""Templates: ridge regressions from a cell's features to each landmark's heatmap and to the foreground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.features.views import View
from toonfit.landmarks.appearance.context import with_context
from toonfit.landmarks.model import Templates
from toonfit.landmarks.shape.pose import radius, squared_distances

PARTS = 2  # on a cell's side: features tell where in the cell an edge runs
HEATMAP_CELLS = 0.45  # a landmark's target is a Gaussian heatmap this wide, plus
HEATMAP_RADII = 0.02  # this share of the object's radius
# Ridges are in units of the features' mean variance. Light ones whiten, which is what carries drawings over to photos.
LANDMARK_RIDGE = 0.5
CONTEXT_RIDGE = 1.4  # in its place where context doubles the features
FOREGROUND_RIDGE = 0.4
DETAIL_RIDGE = 10  # times more on a network's earlier features, which find edges well but mistake one part for another
POSITION_RIDGE = 30  # on the positional covariance: enough to shut those directions out


@dataclass(frozen=True)
class NormalEquations:
    """Weighted sums over labelled cells, from which a regression is solved. They add."""

    gram: Floats  # (depth + 1, depth + 1)
    cross: Floats  # (depth + 1, landmarks + parts)
    details: int  # as in FeatureMap
    context: int = 0  # how many features come before the cell's own

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return replace(self, gram=self.gram + other.gram, cross=self.cross + other.cross)

    def with_weight(self, total: float) -> "NormalEquations":
        """Rescale the equations so that their cells' weights sum to `total`."""
        factor = np.float32(total / self.gram[-1, -1])
        return replace(self, gram=self.gram * factor, cross=self.cross * factor)

    def without_context(self) -> "NormalEquations":
        own = slice(self.context, None)
        return NormalEquations(self.gram[own, own], self.cross[own], self.details)


def targets_of(view: View, mask: Mask, landmarks: Points) -> Floats:
    """The regression targets at each cell of a view: each landmark's heatmap, then the mask as -1 to 1."""
    window = view.window
    points = window.from_image(landmarks)
    heatmaps = np.exp(
        -squared_distances(window.centres(), points) / (2 * (HEATMAP_CELLS + HEATMAP_RADII * radius(points)) ** 2)
    )
    parts = window.share(mask, 4 * PARTS).reshape(window.rows, PARTS, 4, window.columns, PARTS, 4).mean(axis=(2, 5))
    return np.column_stack([heatmaps, parts.transpose(0, 2, 1, 3).reshape(-1, PARTS**2) * 2 - 1])


def background_targets(view: View, landmarks: int) -> Floats:
    """The regression targets for a view without the object."""
    return np.tile(np.r_[np.zeros(landmarks), -np.ones(PARTS**2)], (view.seen.size, 1))


def normal_equations(
    views: Sequence[View], targets: Sequence[Floats], weights: Sequence[float] = (), context: bool = False
) -> NormalEquations:
    """Accumulate the normal equations over the cells that lie in the image, with a weight for each view."""
    weighted = [view.seen.ravel() * weight for view, weight in zip(views, weights or [1.0] * len(views), strict=True)]
    roots = np.sqrt(np.concatenate(weighted), dtype=np.float32)[:, None]
    grids = [with_context(view.features.cells) if context else view.features.cells for view in views]
    rows = np.ones((len(roots), grids[0].shape[2] + 1), np.float32)
    np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids], out=rows[:, :-1])
    rows *= roots
    cross, features = rows.T @ (np.concatenate(targets, dtype=np.float32) * roots), views[0].features
    return NormalEquations(rows.T @ rows, cross, features.details, grids[0].shape[2] - features.cells.shape[2])


def solve(equations: NormalEquations, positional: Floats) -> Templates:
    """Solve the ridge regressions for the landmark templates, with any context, and for the foreground's, without.

    `positional` is the covariance that features `with_context` owe to their position in a view, which no landmark
    may rely on.
    """
    heatmaps, parts = slice(None, -(PARTS**2)), slice(-(PARTS**2), None)
    centre, base, covariance, cross, ridge = _moments(equations)
    early = np.arange(len(centre)) - equations.context
    ridge_factors = np.where((early >= 0) & (early < equations.details), DETAIL_RIDGE, 1).astype(np.float32)
    positional = positional[-len(centre) :, -len(centre) :]
    weight = CONTEXT_RIDGE if equations.context else LANDMARK_RIDGE
    regularised = covariance + POSITION_RIDGE * positional + weight * ridge * ridge_factors
    landmarks = _peaking_at_one(regularised, cross[:, heatmaps], centre, base[heatmaps])

    centre, base, covariance, cross, ridge = _moments(equations.without_context())
    foreground = np.linalg.solve(covariance + FOREGROUND_RIDGE * ridge, cross[:, parts])
    foreground *= (1 - base[parts] ** 2) / ((foreground * cross[:, parts]).sum(axis=0) + 1e-9)
    return Templates(landmarks, np.vstack([foreground, base[parts] - centre @ foreground]))


def solve_heatmaps(equations: NormalEquations, ridge_weight: float) -> Floats:
    """Solve a plain ridge regression for equations whose targets are all heatmaps."""
    centre, base, covariance, cross, ridge = _moments(equations)
    return _peaking_at_one(covariance + ridge_weight * ridge, cross, centre, base)


def _moments(equations: NormalEquations) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The features' and targets' means, the features' covariance and that with the targets, and a unit ridge."""
    count = equations.gram[-1, -1]
    centre, base = equations.gram[-1, :-1] / count, equations.cross[-1] / count
    covariance = equations.gram[:-1, :-1] / count - np.outer(centre, centre)
    cross = equations.cross[:-1] / count - np.outer(centre, base)
    ridge = np.eye(len(centre), dtype=np.float32) * (np.trace(covariance) / len(centre) + np.float32(1e-9))
    return centre, base, covariance, cross, ridge


def _peaking_at_one(regularised: Floats, cross: Floats, centre: Floats, base: Floats) -> Floats:
    """Solve for heatmap templates. A ridge shrinks responses, so each is scaled back to give 1 at its mean example."""
    templates = np.linalg.solve(regularised, cross)
    templates /= (templates * cross).sum(axis=0) / (base + 1e-9) + 1e-9
    return np.vstack([templates, -centre @ templates])


def by_cell(parts: Floats | Mask) -> Floats:
    """Average a map over each cell's parts."""
    means: Floats = parts.reshape(len(parts) // PARTS, PARTS, -1, PARTS).mean(axis=(1, 3), dtype=np.float32)
    return means


def respond(view: View, templates: Templates) -> tuple[Floats, Floats]:
    """Apply the templates: (rows, columns, n) landmark responses, and foreground on a grid PARTS times finer."""
    rows, columns = view.seen.shape
    cells, seen = view.features.cells.reshape(rows * columns, -1), view.seen.reshape(-1, 1)
    wider = len(templates.landmarks) > len(templates.foreground)
    described = with_context(view.features.cells).reshape(rows * columns, -1) if wider else cells
    heatmaps = (described @ templates.landmarks[:-1] + templates.landmarks[-1]) * seen
    parts = (cells @ templates.foreground[:-1] + templates.foreground[-1]).reshape(rows, columns, PARTS, PARTS)
    return heatmaps.reshape(rows, columns, -1), parts.transpose(0, 2, 1, 3).reshape(rows * PARTS, columns * PARTS)
