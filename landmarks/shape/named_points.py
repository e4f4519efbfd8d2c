"""Finding the points that the user marked on one drawing in the other drawings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.base.geometry import invert, transform
from toonfit.features.views import sample
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.appearance.templates import normal_equations, respond, solve, targets_of
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Templates
from toonfit.landmarks.shape.pose import radius, squared_distances

Marks: TypeAlias = Mapping[str, Mapping[str, tuple[float, float]]]  # by figure, then by name; in the file's pixels

REACHES = (0.4, 0.25, 0.15)  # radii, search by search: how far a point may be from its true position
SHARPNESS = 8.0  # of the soft argmax
CORRELATION_RADII = 0.5  # radii: points this near each other are off by about the same
NOISE_VARIANCE = 0.5  # the variance of one point's own estimate, against that shared error's


def marks_on(figure: Figure, points: Marks) -> dict[str, Points]:
    """Give a figure's named points in its own pixels."""
    from_source = invert(figure.to_source)
    return {name: transform(from_source, np.array(point)) for name, point in points.get(figure.name, {}).items()}


def refine_marks(
    examples: Sequence[Example],
    augmented: Sequence[AugmentedViews],
    names: Sequence[str],
    on_contour: Mask,
    points: Marks,
    positional: Floats,
) -> list[Example]:
    """Locate inner named points on the drawings that lack them, with templates from the drawings that have them.

    The outlines alone say little about where an eye or a hub is.
    """
    marked = np.array([[name in points.get(one.figure.name, {}) for name in names] for one in examples])
    sought = marked.any(axis=0) & ~on_contour & ~marked
    if not sought.any():
        return list(examples)
    views, targets = [], []
    for example, own, known, unknown in zip(examples, augmented, marked, sought, strict=True):
        for view in own.fine if known.any() else ():
            views.append(view)
            targets.append(targets_of(view, example.figure.mask, example.landmarks))
            targets[-1][:, : len(names)] *= ~unknown
    templates = solve(normal_equations(views, targets), positional)
    return [
        replace(one, landmarks=np.where(wanted[:, None], _by_appearance(one.landmarks, own, templates), one.landmarks))
        for one, own, wanted in zip(examples, augmented, sought, strict=True)
    ]


def _by_appearance(start: Points, augmented: AugmentedViews, templates: Templates) -> Points:
    """Move each landmark to the soft argmax of its response, in a window that shrinks at each step.

    A Gaussian process smooths the moves between steps, so that a wheel as a whole brings its hub within reach.
    """
    window, size = augmented.fine[0].window, radius(start)
    positions = transform(window.finer(2), np.argwhere(np.ones((2 * window.columns, 2 * window.rows))) + 0.5)
    each = [sample(respond(view, templates)[0], view.window.from_image(positions)) for view in augmented.fine]
    responses = np.maximum(np.mean(each, axis=0), 0).T
    shared, expected = np.exp(-squared_distances(start, start) / (2 * (CORRELATION_RADII * size) ** 2)), start
    for reach in REACHES:
        distances = squared_distances(expected, positions) / (reach * size) ** 2
        scores = responses * np.exp(-distances / 2) + 1e-6 / (1 + distances)
        peaks = scores.max(axis=1)
        weights = np.exp(SHARPNESS * scores / peaks[:, None]) * (distances < 9)
        found: Points = weights @ positions / (weights.sum(axis=1, keepdims=True) + 1e-9)
        noise = np.diag(NOISE_VARIANCE * (peaks.mean() / peaks) ** 2)
        expected = start + shared @ np.linalg.solve(shared + noise, found - start)
    return found
