"""Gathering what phase II learns from: each class's advised photos, and one survey of the others for all classes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.features.nouns import open_nouns
from toonfit.inference.scene import Scene
from toonfit.inference.segment import Segment, segment_of
from toonfit.io.inputs import Named
from toonfit.io.listing import sample
from toonfit.landmarks.model import Model, NegativeExample
from toonfit.pipeline.examples import tracer_for
from toonfit.pipeline.photo_examples import without_known
from toonfit.pipeline.pool import PhotoOrigin, Pool, read_advised, read_pool
from toonfit.pipeline.resources import Resources
from toonfit.store.advice import Advice
from toonfit.transfer.retrain import POOL_LIMIT
from toonfit.transfer.survey import BATCHES, Survey, survey_pool

SCREEN_LIMIT = 2000  # photos in which a rare class is sought: about a quarter of an hour on two cores


class PoolRequest(NamedTuple):
    """What one model is to learn from in phase II."""

    model: Model
    photos: Named
    advice: Mapping[str, Advice]
    automatic: bool  # whether it also chooses photos that have no advice
    reviewed: Collection[str] = ()  # the photos that were advised in review
    negatives: Sequence[NegativeExample] = ()


def gather(
    requests: Sequence[PoolRequest], extractor: Extractor, map_fn: MapFn, resources: Resources
) -> list[tuple[Pool, Survey | None]]:
    """Read each request's pool, and survey the photos that have no advice."""
    seed, notify = resources.seed, resources.notify
    advised = [read_advised(one.photos, one.advice, extractor, seed, map_fn, notify) for one in requests]
    free = [set(one.photos.names) - set(one.advice) if one.automatic else set() for one in requests]
    sources = {name: one.photos for one, names in zip(requests, free, strict=True) for name in names}
    photos = Named(sorted(sources), lambda name: sources[name].source(name), requests[0].photos.root)
    first = read_pool(photos, sample(sources, POOL_LIMIT, seed), extractor, map_fn, notify)
    origins: dict[str, PhotoOrigin] = dict(first.origins)

    def more() -> Iterator[Sequence[Scene]]:
        names = sorted(set(sample(sources, SCREEN_LIMIT, seed)) - set(sample(sources, POOL_LIMIT, seed)))
        count = -(-len(names) // BATCHES[-1])
        for start in range(count):
            batch = read_pool(photos, names[start::count], extractor, map_fn, notify)
            origins.update(batch.origins)
            yield batch.scenes

    surveys: dict[int, Survey | None] = {}
    able = [index for index, one in enumerate(requests) if free[index] and one.model.has_border]
    if able and first.scenes and not resources.fast and (tracer := tracer_for(extractor.spec.kind, resources)):
        models, verified = [requests[index].model for index in able], [_verified(advised[index]) for index in able]
        nouns = partial(open_nouns, resources.weights_folder)
        found = survey_pool(models, verified, first.scenes, more(), tracer, nouns, map_fn)
        surveys = dict(zip(able, found, strict=True))

    def gathered(index: int) -> tuple[Pool, Survey | None]:
        survey = surveys.get(index)
        scenes = list(dict.fromkeys([*first.scenes, *(one.scene for one in (survey.objects if survey else ()))]))
        unlabelled = Pool(scenes, {}, origins).only(free[index])
        pool = without_known(advised[index] | unlabelled, requests[index].model)
        if survey:
            objects = [one for one in survey.objects if one.scene in pool.scenes]
            survey = replace(survey, objects=objects, without=[one for one in survey.without if one in pool.scenes])
        return pool, survey

    return list(map(gathered, range(len(requests))))


def _verified(pool: Pool) -> list[Segment]:
    """The objects that a person outlined or confirmed."""
    present = [scene for scene in pool.scenes if pool.hints[scene.name].present]
    return [segment_of(scene, rings) for scene in present for rings, _ in pool.hints[scene.name].instances() if rings]
