"""Phase II: relearning shape and appearance from the photos that the model fits best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

import numpy as np

from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.inference.candidate import Candidate
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.inference.scene import Scene
from toonfit.landmarks.model import Example, Model
from toonfit.transfer.hints import Hint as Hint
from toonfit.transfer.hints import follow
from toonfit.transfer.relearning import Chosen, Relearner
from toonfit.transfer.selection import sort_pool

POOL_LIMIT = 80  # more photos cost time and memory, and the best ten are little better


@dataclass(frozen=True)
class Plan:
    photos: int = 10  # the most to learn from
    rounds: int = 2
    automatic: bool = True  # whether to choose photos by their score, besides those with a hint
    templates: bool = True  # whether to relearn the landmarks' templates, besides the shape,
    appearance: bool = True  # and the foreground's


def retrain(
    model: Model,
    pool: Sequence[Scene],
    *,
    hints: Mapping[str, Hint] = MappingProxyType({}),
    plan: Plan = Plan(),
    earlier: Sequence[Example] = (),
    map_fn: MapFn = map,
) -> Model:
    """Register the model to the pool, keep the best correspondences, and learn from them and its drawings.

    Of the model's own photo examples, only `earlier` go on counting.
    If no photo shows the object, the model itself comes back.
    """
    negatives = [scene for scene in pool if hints.get(scene.name, Hint()).absent]
    pool = [scene for scene in pool if (hints[scene.name].present if scene.name in hints else plan.automatic)]
    if not pool or plan.photos < 1 or plan.rounds < 1:
        return model

    def register(scenes: Sequence[Scene], model: Model) -> list[Chosen]:
        found: list[Candidate] = list(map_fn(partial(follow, model=model, hints=hints), scenes))
        return [Chosen(scene, one, scene.name in hints) for scene, one in zip(scenes, found, strict=True)]

    tried = [one for one in register(pool, model) if one.found.mask.any()]
    positive, negative = sort_pool(
        [one.found for one in tried], np.array([one.verified for one in tried]), model.settings
    )
    negatives += [one.scene for one, out in zip(tried, negative, strict=True) if out]
    pool = [scene for scene in pool if scene not in negatives]
    showing = [one for one, shows in zip(tried, positive, strict=True) if shows]
    if not showing:
        return model

    relearner = Relearner(model, pool[0].extractor, negatives, plan.templates, plan.appearance, map_fn, earlier)
    model = relearner.whitened_on([one.found.view for one in showing])
    again = [one.scene for one in showing]
    for round_ in range(plan.rounds):
        # The first round keeps to the photos judged above. A later one admits all that the new model accepts.
        tried = register(pool if round_ else again, model)
        showing = [one for one in tried if one.found.score > (DEFAULT_MIN_SCORE if round_ and not one.verified else 0)]
        if showing:
            showing.sort(key=lambda one: (not one.verified, -one.found.fit))
            model = relearner.learn(showing[: plan.photos], [one.found.embedding for one in showing])
    return model


def refit(
    model: Model, photos: Sequence[Example], negatives: Sequence[Scene], extractor: Extractor, map_fn: MapFn = map
) -> Model:
    """Learn from the model's drawings and stored photo examples, without registering any photo."""
    return Relearner(model, extractor, negatives, True, True, map_fn, photos).learn([], [])
