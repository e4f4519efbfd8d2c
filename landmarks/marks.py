"""Finding the points that the user marked on one drawing in the other drawings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from toonfit.features.arrays import Mask, Points
from toonfit.features.geometry import invert, transform
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example
from toonfit.landmarks.pose import radius, squared_distances
from toonfit.landmarks.staging import Staged
from toonfit.landmarks.templates import lesson_from, respond, solve, targets_of

Marks: TypeAlias = Mapping[str, Mapping[str, tuple[float, float]]]  # by figure, then by name; in the file's pixels

REACH = 0.15  # radii: how far the outlines' warp may have carried a point from its true place
SHARPNESS = 8.0  # of the average over the best cells


def marks_on(figure: Figure, points: Marks) -> dict[str, Points]:
    """In the figure's own pixels."""
    from_source = invert(figure.to_source)
    return {name: transform(from_source, np.array(point)) for name, point in points.get(figure.name, {}).items()}


def refine_marks(
    examples: Sequence[Example], staged: Sequence[Staged], names: Sequence[str], on_contour: Mask, points: Marks
) -> list[Example]:
    """The outlines say little about where an eye or a hub is, so move each inner mark to where it looks right."""
    marked = np.array([[name in points.get(one.figure.name, {}) for name in names] for one in examples])
    sought = marked.any(axis=0) & ~on_contour & ~marked
    if not sought.any():
        return list(examples)
    views, targets = [], []
    for example, own, known in zip(examples, staged, marked, strict=True):
        for view in own.near:
            views.append(view)
            targets.append(targets_of(view, example.figure.mask, example.landmarks))
            targets[-1][:, : len(names)] *= known
    templates, refined = solve(lesson_from(views, targets)), []
    for example, own, wanted in zip(examples, staged, sought, strict=True):
        landmarks, found = example.landmarks.copy(), []
        for view in own.near:
            responses = respond(view, templates)[0].reshape(-1, len(names)).T[wanted]
            centres = transform(view.window.to_image, view.window.centres())
            away = squared_distances(landmarks[wanted], centres) / (REACH * radius(landmarks)) ** 2
            merit = np.maximum(responses, 0) * np.exp(-away / 2) + 1e-6 / (1 + away)
            weights = np.exp(SHARPNESS * merit / merit.max(axis=1, keepdims=True)) * (away < 9)
            found.append(weights @ centres / (weights.sum(axis=1, keepdims=True) + 1e-9))
        landmarks[wanted] = np.mean(found, axis=0)
        refined.append(replace(example, landmarks=landmarks))
    return refined
