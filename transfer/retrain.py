"""Phase II: relearning shape and appearance from the photos that the model fits best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType

import numpy as np

from toonfit.features.arrays import Mask
from toonfit.features.geometry import invert, rings_of, transform
from toonfit.features.maps import CELL
from toonfit.features.remembering import remembering
from toonfit.features.views import unit
from toonfit.inference.scene import Scene
from toonfit.inference.search import best_candidate
from toonfit.landmarks.build import Run, lessons_of
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Model, Presence
from toonfit.landmarks.shape import learn_shape
from toonfit.landmarks.staging import stage
from toonfit.landmarks.templates import solve

POOL_LIMIT = 80
DRAWING_SHARE = 0.25
LANDMARK_RIDGE = 5.0
FOREGROUND_RIDGE = 5.0
PHOTOS = 10
ROUNDS = 2


@dataclass(frozen=True)
class Hint:
    """What a person says of a photo, in the pixels of its scene. With nothing more said, it is accepted."""

    present: bool = True
    mask: Mask | None = None
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    photos: int = 10
    rounds: int = 2
    automatic: bool = True
    templates: bool = True
    appearance: bool = True


def retrain(model: Model, pool: Sequence[Scene], *, hints: Mapping[str, Hint] = MappingProxyType({}), plan: Plan = Plan(), run: Run = map) -> Model:
    extractor = remembering(pool[0].extractor)
    staging = partial(stage, extractor=extractor)
    drawings = [e for e in model.examples if e.figure.drawn and e.used]
    far0, near0 = lessons_of(drawings, list(run(staging, [e.figure for e in drawings])), model.flip_order)
    for _ in range(ROUNDS):
        found = list(run(partial(best_candidate, model=model), pool))
        order = sorted((i for i in range(len(pool)) if found[i].mask.any()), key=lambda i: -found[i].cues["near"])[:PHOTOS]
        photos = [Example(Figure(pool[i].name, c.view.pixels, c.mask, rings_of(c.mask)[0], c.view.window.finer(CELL), False), c.landmarks, c.registration.pose.mirrored) for i in order for c in [found[i]]]
        staged = list(run(staging, [e.figure for e in photos]))
        far, near = lessons_of(photos, staged, model.flip_order)
        weights = np.r_[np.full(len(drawings), DRAWING_SHARE / len(drawings)), np.full(len(photos), (1 - DRAWING_SHARE) / len(photos))]
        model = replace(
            model, examples=(*drawings, *photos), shape=learn_shape(model.shape.mean, [*drawings, *photos], weights, model.on_contour),
            far=solve(far0.weighing(DRAWING_SHARE) + far.weighing(1 - DRAWING_SHARE), LANDMARK_RIDGE, FOREGROUND_RIDGE),
            near=solve(near0.weighing(DRAWING_SHARE) + near.weighing(1 - DRAWING_SHARE), LANDMARK_RIDGE, FOREGROUND_RIDGE),
            presence=Presence(np.array([unit(sum(v.features.summary for v in s.near)) for s in staged]), 0.0, 1.0),
        )
    return model
