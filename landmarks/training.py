"""Turning examples into the lessons that templates are solved from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.features.arrays import Floats, Ints, Mask, Points
from toonfit.features.views import View
from toonfit.landmarks.model import Example
from toonfit.landmarks.staging import Run, Staged
from toonfit.landmarks.templates import Lesson, lesson_from, targets_of


@dataclass(frozen=True)
class Specimen:
    """A mask and landmarks, and views of the image that they lie in."""

    mask: Mask
    landmarks: Points
    views: Staged
    weight: float = 1.0


@dataclass(frozen=True)
class Course:
    """What a set of specimens teaches the far templates and the near ones. Each lesson weighs 1."""

    far: Lesson
    near: Lesson


def specimen_of(example: Example, views: Staged) -> Specimen:
    return Specimen(example.figure.mask, example.landmarks, views)


def course_of(specimens: Sequence[Specimen], flip_order: Ints, run: Run = map) -> Course:
    def targets(specimen: Specimen, view: View) -> Floats:
        flipped = np.linalg.det(view.window.to_image[:, :2]) < 0
        return targets_of(view, specimen.mask, specimen.landmarks[flip_order] if flipped else specimen.landmarks)

    def lesson(pairs: Sequence[tuple[Specimen, View]]) -> Lesson:
        views, weights = [view for _, view in pairs], [specimen.weight for specimen, _ in pairs]
        return lesson_from(views, [targets(*pair) for pair in pairs], weights).weighing(1)

    close = [(specimen, view) for specimen in specimens for view in specimen.views.near]
    near, distant = run(lesson, [close, [(specimen, view) for specimen in specimens for view in specimen.views.far]])
    return Course((near + distant).weighing(1), near)
