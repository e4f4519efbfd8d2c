"""Registering a photo under a person's annotations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import numpy as np

from toonfit.base.arrays import Mask, Points
from toonfit.base.geometry import invert, rings_of, transform
from toonfit.inference.candidate import Candidate
from toonfit.inference.scene import Scene
from toonfit.inference.search import best_candidate
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import fit_pose, radius, squared_distances

DRAG_REACH = 0.2  # radii: a landmark that was put right takes its neighbours within this along


@dataclass(frozen=True)
class Hint:
    """A person's annotation of a photo, in the pixels of its scene. An empty one verifies that the object is there.

    The instances are some of the photo's, perhaps not all: only in an `absent` photo is the rest known background.
    """

    present: bool | None = True  # None: unknown, as when only mistakes are marked
    mask: Mask | None = None
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    others: Sequence[Sequence[Points]] = ()  # the outlines of further instances
    mistakes: Sequence[Sequence[Points]] = ()  # the outlines of objects that are not of the class
    other_landmarks: Sequence[Mapping[str, tuple[float, float]]] = ()  # placed on each of the `others`, if any were

    @property
    def absent(self) -> bool:
        """Whether the class is known to be nowhere in the photo."""
        return self.present is False

    def instances(self) -> list[tuple[Sequence[Points], Mapping[str, tuple[float, float]]]]:
        """Each outlined instance's rings, with the landmarks that were placed on it."""
        first = [] if self.mask is None else [(rings_of(self.mask), self.landmarks)]
        return [*first, *zip(self.others, chain(self.other_landmarks, repeat({})), strict=False)]


def follow(scene: Scene, model: Model, hint: Hint) -> Candidate:
    """Find the scene's best candidate, constrained by its annotated mask and landmarks, if it has any."""
    found = best_candidate(scene, model, hint.mask)
    given = [index for index, name in enumerate(model.names) if name in hint.landmarks]
    if not given:
        return found
    true = transform(invert(found.to_image), np.array([hint.landmarks[model.names[index]] for index in given]))
    points = found.landmarks
    pull = np.exp(-squared_distances(points, points[given]) / (2 * (DRAG_REACH * radius(points)) ** 2 + 1e-9))
    points = points + pull @ (true - points[given]) / np.maximum(pull.sum(axis=1, keepdims=True), 1)
    points[given] = true
    # The pose that fits better explains more of the points' spread, and so is the larger.
    sides = (False, True) if model.mirrors else (False,)
    mirrored = max(sides, key=lambda side: fit_pose(model.shape.mean, points, side).scale)
    return replace(found, landmarks=points, mirrored=mirrored)
