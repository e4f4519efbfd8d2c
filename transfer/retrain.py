"""Phase II: relearning shape and appearance from the photos that the model fits best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType

import numpy as np

from toonfit.features.geometry import rings_of, transform
from toonfit.features.maps import Extractor
from toonfit.features.remembering import remembering
from toonfit.inference.candidate import Candidate
from toonfit.inference.scene import Scene
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Model, Presence, Templates
from toonfit.landmarks.presence import presence_from_drawings, presence_from_photos
from toonfit.landmarks.shape import learn_shape
from toonfit.landmarks.staging import stage_figure, stage_photo
from toonfit.landmarks.templates import Lesson, lesson_from, nothing_in, solve
from toonfit.landmarks.training import Course, Run, Specimen, course_of, specimen_of
from toonfit.transfer.choice import sort_pool
from toonfit.transfer.hints import Hint as Hint
from toonfit.transfer.hints import follow

POOL_LIMIT = 80  # more photos cost time and memory, and the best ten are little better
DRAWINGS_WORTH = 3.0  # in photos, all drawings together. They stay in, so that self-training cannot drift far
SHAPE_WORTH = 3.0
STRANGERS = 10  # photos without the thing that the far templates learn to ignore
STRANGERS_WORTH = 0.2  # each, in photos of the thing
ROUNDS = None
PHOTOS = None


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
    run: Run = map,
) -> Model:
    """Register the model to the pool, keep the best correspondences, and learn from them and its drawings.

    If no photo shows the thing, the model itself comes back.
    """
    absent = [scene for scene in pool if not hints.get(scene.name, Hint()).present]
    pool = [scene for scene in pool if scene not in absent and (plan.automatic or scene.name in hints)]
    if not pool or plan.photos < 1:
        return model
    extractor = remembering(pool[0].extractor)
    vouched = np.array([scene.name in hints for scene in pool])
    drawn, strangers = None, absent
    for round_ in range(ROUNDS or plan.rounds):
        found: list[Candidate] = list(run(lambda scene: follow(scene, model, hints.get(scene.name, Hint())), pool))
        if round_ == 0:
            alike, unlike = sort_pool(found, vouched, model.features.kind)
            strangers = [*absent, *(pool[place] for place in np.flatnonzero(unlike))][:STRANGERS]
        else:
            alike = vouched | (np.array([candidate.odds for candidate in found]) > 0)
        usable = [place for place in np.flatnonzero(alike) if found[place].mask.any()]
        best = sorted(usable, key=lambda place: (not vouched[place], -found[place].fit))[: PHOTOS or plan.photos]
        if not best:
            break
        drawn = drawn or _from_drawings(model, extractor, run)
        chosen = [(pool[place], found[place]) for place in best]
        model = _relearned(model, drawn, chosen, [found[p].look for p in usable], strangers, extractor, plan, run)
        if round_ == 0:
            pool, vouched = [pool[p] for p in np.flatnonzero(~unlike)], vouched[~unlike]
    return model


def _from_drawings(model: Model, extractor: Extractor, run: Run) -> tuple[Course, Presence]:
    used = [example for example in model.examples if example.used and not example.chosen]
    figures, among = [example.figure for example in used], sum(not example.chosen for example in model.examples)
    specimens = list(map(specimen_of, used, run(partial(stage_figure, extractor=extractor, among=among), figures)))
    return course_of(specimens, model.flip_order, run), presence_from_drawings(model.features.kind, specimens, figures)


def _relearned(
    model: Model,
    drawn: tuple[Course, Presence],
    chosen: Sequence[tuple[Scene, Candidate]],
    looks,
    strangers: Sequence[Scene],
    extractor: Extractor,
    plan: Plan,
    run: Run,
) -> Model:
    def specimen(pair: tuple[Scene, Candidate]) -> Specimen:
        scene, found = pair
        staged = stage_photo(scene.image, found.view, extractor)
        staged = replace(staged, far=(*staged.far, scene.overview()))
        return Specimen(found.mask_in(scene), transform(found.to_image, found.landmarks), staged)

    given = [example for example in model.examples if not example.chosen]
    drawings, photos = [example for example in given if example.used], [_example(*pair) for pair in chosen]
    weights = np.r_[np.full(len(drawings), SHAPE_WORTH / len(drawings)), np.ones(len(photos))]
    shape = learn_shape(model.shape.mean, [*drawings, *photos], weights, model.on_contour)
    model = replace(model, examples=(*given, *photos), shape=shape)
    if not (plan.templates or plan.appearance):
        return model

    specimens = list(run(specimen, chosen))
    seen = course_of(specimens, model.flip_order, run)
    model = replace(model, presence=presence_from_photos(drawn[1], specimens, looks))
    far = drawn[0].far.weighing(DRAWINGS_WORTH) + seen.far.weighing(len(chosen))
    near = drawn[0].near.weighing(DRAWINGS_WORTH) + seen.near.weighing(len(chosen))
    if views := list(run(Scene.overview, strangers)):
        empty = lesson_from(views, [nothing_in(view, len(model.names)) for view in views])
        far += empty.weighing(STRANGERS_WORTH * min(len(views), len(chosen)))
    new_far, new_near = run(solve, [far, near])

    def merged(old: Templates, new: Templates) -> Templates:
        return Templates((new if plan.templates else old).landmarks, (new if plan.appearance else old).foreground)

    return replace(model, far=merged(model.far, new_far), near=merged(model.near, new_near))


def _example(scene: Scene, found: Candidate) -> Example:
    figure = Figure(scene.name, found.view.pixels, found.mask, rings_of(found.mask)[0], found.to_image, drawn=False)
    return Example(figure, found.landmarks, found.mirrored, score=found.score, chosen=True)
