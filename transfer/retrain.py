"""Phase II: relearning shape and appearance from the photos that the model fits best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from types import MappingProxyType

import numpy as np

from toonfit.base.mapping import MapFn
from toonfit.base.polygons import AreaIndex, area_of
from toonfit.features.maps import Extractor
from toonfit.inference.detection import outline_of
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.inference.scene import Scene
from toonfit.landmarks.model import Example, Model
from toonfit.transfer.hints import Hint as Hint
from toonfit.transfer.hints import follow
from toonfit.transfer.relearning import Chosen, Relearner
from toonfit.transfer.selection import sort_pool
from toonfit.transfer.survey import Survey
from toonfit.transfer.targets import Target, surveyed_targets, verified_targets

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
    survey: Survey | None = None,
    map_fn: MapFn = map,
) -> Model:
    """Register the model to the pool, keep the best correspondences, and learn from them and its drawings.

    A `survey` says which objects to register. Without one, each photo's best match is judged by its look.
    Of the model's own photo examples, only `earlier` go on counting.
    If no photo shows the object, the model itself comes back.
    """
    negatives = [scene for scene in pool if hints.get(scene.name, Hint()).absent]
    targets = verified_targets(pool, hints)
    if plan.photos < 1 or plan.rounds < 1:
        return model
    if survey:
        targets, negatives = targets + surveyed_targets(survey), negatives + survey.without
    elif plan.automatic:
        targets += [Target(scene) for scene in pool if scene.name not in hints]

    def register(targets: Sequence[Target], model: Model) -> dict[Target, Chosen]:
        found = map_fn(lambda target: follow(target.scene, model, target.hint), targets)
        pairs = zip(targets, found, strict=True)
        return {target: Chosen(target.scene, one, target.verified) for target, one in pairs if target.is_met_by(one)}

    tried = register(targets, model)
    again = list(tried)
    if not survey:
        verified = np.array([one.verified for one in tried], bool)
        positive, negative = sort_pool([one.found for one in tried.values()], verified, model.settings)
        rejected = list(compress(tried, negative))
        again, targets = list(compress(tried, positive)), [one for one in targets if one not in rejected]
        negatives += [one.scene for one in rejected]
    if not again:
        return model

    relearner = Relearner(model, again[0].scene.extractor, negatives, plan.templates, plan.appearance, map_fn, earlier)
    model = relearner.whitened_on([tried[one].found.view for one in again])
    for round_ in range(plan.rounds):
        # The first round keeps to the photos judged above. A later one admits all that the new model accepts.
        showing = [
            one
            for one in register(targets if round_ else again, model).values()
            if one.found.score > (DEFAULT_MIN_SCORE if round_ and not one.verified else 0)
        ]
        if showing:
            showing.sort(key=lambda one: (not one.verified, -one.found.fit))
            showing = _distinct(showing)
            model = relearner.learn(showing[: plan.photos], [one.found.embedding for one in showing])
    return model


def _distinct(photos: Sequence[Chosen]) -> list[Chosen]:
    """Keep the first registration of each object. Two of its parts may both have led to it."""
    taken, kept = defaultdict[str, AreaIndex](AreaIndex), []
    for one in photos:
        region = area_of(outline_of(one.scene, one.found))
        if one.verified or not taken[one.scene.name].repeats(region):
            taken[one.scene.name].add(region)
            kept.append(one)
    return kept


def refit(
    model: Model, photos: Sequence[Example], negatives: Sequence[Scene], extractor: Extractor, map_fn: MapFn = map
) -> Model:
    """Learn from the model's drawings and stored photo examples, without registering any photo."""
    return Relearner(model, extractor, negatives, True, True, map_fn, photos).learn([], [])
