"""The photos that a model keeps between rounds of learning: which go on counting, and which a later word replaces."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np

from toonfit.base.geometry import compose, scaling
from toonfit.features.maps import Extractor
from toonfit.inference.scene import Scene
from toonfit.landmarks.figure import FIGURE_SIDE
from toonfit.landmarks.model import Example, Model, NegativeExample
from toonfit.pipeline.pool import Pool
from toonfit.transfer.hints import Hint
from toonfit.transfer.relearning import MOST_VIEWS

MOST_UNVERIFIED = 30  # earlier photos that nobody verified: three rounds' worth, which bounds the time of learning

_Kept = TypeVar("_Kept", Example, NegativeExample)


def without_known(pool: Pool, model: Model) -> Pool:
    """Leave out the photos on which the model holds a person's word, unless their hints say something new."""
    verified = {one.figure.content for one in model.photos if one.used and one.verified}
    absent = {one.content for one in model.negatives if one.used}

    def is_news(name: str) -> bool:
        content, hint = pool.origins[name].content, pool.hints.get(name)
        if hint is None:
            return content not in verified | absent
        return not (content in verified and hint.present and hint.mask is None and not hint.landmarks)

    scenes = [scene for scene in pool.scenes if is_news(scene.name)]
    names = [scene.name for scene in scenes]
    hints = {name: pool.hints[name] for name in names if name in pool.hints}
    return Pool(scenes, hints, {name: pool.origins[name] for name in names})


def still_counting(model: Model, pool: Pool) -> list[Example]:
    """The model's photo examples that the pool does not replace. Those from version 1 are known by name."""
    contents = {origin.content for origin in pool.origins.values()}
    kept = [
        one
        for one in model.photos
        if one.used and not (one.figure.content in contents if one.figure.content else one.figure.name in pool.origins)
    ]
    unverified = sorted((one for one in kept if not one.verified), key=lambda one: -one.score)
    return [one for one in kept if one.verified] + unverified[:MOST_UNVERIFIED]


def overridden(model: Model) -> list[Example]:
    """The verified examples that a verdict from review overrides. They count again if it is taken back."""
    return [one for one in model.photos if not one.used and one.verified and not one.reviewed]


def not_withdrawn(model: Model) -> list[Example]:
    absent = {one.content for one in model.negatives if one.used}
    return [one for one in model.photos if one.used and one.figure.content not in absent]


def under_review(model: Model, judged: Collection[str], withdrawn: Collection[str]) -> Model:
    """Stop using what the model holds of the `judged` photos, and what review once said of the `withdrawn` ones.

    Both hold content ids. `judged` holds names too, by which the examples of version 1 are known.
    """

    def flagged(one: _Kept, content: str) -> _Kept:
        return replace(one, used=content not in judged and not (one.reviewed and content in withdrawn))

    photos = (flagged(one, one.figure.content or one.figure.name) for one in model.photos)
    negatives = (flagged(one, one.content) for one in model.negatives)
    kept = tuple(one for one in negatives if one.used or not one.reviewed)
    return replace(model, examples=(*model.drawings, *photos), negatives=kept)


def described(example: Example, model: Model, pool: Pool, reviewed: Collection[str]) -> Example:
    """Complete a new example with its photo's content id, its transform to the file, and what was said of it."""
    figure = example.figure
    origin, hint = pool.origins[figure.name], pool.hints.get(figure.name)
    figure = replace(figure, content=origin.content, to_source=compose(scaling(*origin.scale), figure.to_source))
    marked = tuple(name for name in hint.landmarks if name in model.names) if hint else ()
    return replace(example, figure=figure, marked=marked, verified=bool(hint), reviewed=figure.name in reviewed)


def negatives_after(model: Model, pool: Pool, reviewed: Collection[str]) -> tuple[NegativeExample, ...]:
    """The pool's photos that are said not to show the object, and the model's own that the pool does not replace."""
    contents = {origin.content for origin in pool.origins.values()}
    absent = (scene for scene in pool.scenes if not pool.hints.get(scene.name, Hint()).present)
    new = (_negative(scene, pool.origins[scene.name].content, scene.name in reviewed) for scene in absent)
    return (*new, *(one for one in model.negatives if not (one.used and one.content in contents)))


def stored_negatives(
    negatives: Iterable[NegativeExample], pool: Pool, extractor: Extractor
) -> tuple[list[Scene], dict[str, Hint]]:
    """Scenes and hints for the negatives that are not in the pool."""
    contents = {origin.content for origin in pool.origins.values()}
    scenes = scenes_of([one for one in negatives if one.content not in contents], extractor)
    return scenes, {scene.name: Hint(present=False) for scene in scenes}


def scenes_of(negatives: Sequence[NegativeExample], extractor: Extractor) -> list[Scene]:
    """As many scenes as phase II takes, named by content so that none has the name of a photo."""
    return [Scene(one.content, one.image, extractor) for one in negatives if one.used][:MOST_VIEWS]


def _negative(scene: Scene, content: str, reviewed: bool) -> NegativeExample:
    zoom = min(FIGURE_SIDE / max(scene.image.shape), 1)
    size = [max(round(side * zoom), 1) for side in scene.image.shape[1::-1]]
    image = np.asarray(cv2.resize(scene.image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return NegativeExample(scene.name, content, image, reviewed=reviewed)
