"""The photos that a model keeps between rounds of learning: which go on counting, and which a later word replaces."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from toonfit.base.arrays import Points
from toonfit.base.geometry import compose, scaling, transform
from toonfit.landmarks.model import Example, Model, NegativeExample
from toonfit.pipeline.objects import Outlines
from toonfit.pipeline.pool import Pool
from toonfit.store.advice import Advice
from toonfit.transfer.hints import Hint

MOST_UNVERIFIED = 30  # earlier examples that nobody verified: three rounds' worth, which bounds the time of learning


def without_known(pool: Pool, model: Model) -> Pool:
    """Leave out the photos on which the model holds a person's word, unless their hints say something new."""
    verified = {one.figure.content for one in model.photos if one.used and one.verified}
    negative = {one.content for one in model.negatives if one.used}

    def is_news(name: str) -> bool:
        content, hint = pool.origins[name].content, pool.hints.get(name)
        if hint is None:
            return content not in verified | negative
        outlined = hint.mask is not None or hint.landmarks or hint.others or hint.mistakes
        return bool(outlined) or not (content in verified and hint.present)

    return pool.only(set(filter(is_news, pool.origins)))


def still_counting(model: Model, pool: Pool) -> list[Example]:
    """The model's photo examples that the pool does not replace. Those from version 1 are known by name."""
    contents = {origin.content for origin in pool.origins.values()}
    kept = [
        one
        for one in not_withdrawn(model)
        if not (one.figure.content in contents if one.figure.content else one.figure.name in pool.origins)
    ]
    unverified = sorted((one for one in kept if not one.verified), key=lambda one: -one.score)
    return [one for one in kept if one.verified] + unverified[:MOST_UNVERIFIED]


def overridden(model: Model) -> list[Example]:
    """The verified examples that a verdict from review overrides. They count again if it is taken back."""
    return [one for one in model.photos if not one.used and one.verified and not one.reviewed]


def not_withdrawn(model: Model) -> list[Example]:
    absent = {one.content for one in model.negatives if one.used and not one.outline}
    return [one for one in model.photos if one.used and one.figure.content not in absent]


def under_review(model: Model, judged: Collection[str], said: Mapping[str, Advice | None]) -> Model:
    """Stop using what the model holds of the `judged` photos, which are read anew, and what review has taken back.

    `judged` holds content ids, and names too, by which the examples of version 1 are known. `said` is what review
    says now of each photo that it ever spoke of, by content id, also where the photo is gone.
    """

    def example(one: Example) -> Example:
        figure = one.figure
        used = (content := figure.content or figure.name) not in judged
        if used and one.reviewed and content in said:
            now, ring = said[content], transform(figure.to_source, figure.outline)
            used = bool(now and now.present and Outlines([now.outline, *now.others]).match([ring]) is not None)
        return replace(one, used=used)

    def negative(one: NegativeExample) -> NegativeExample:
        used = one.content not in judged
        if used and one.reviewed and one.content in said:
            now, rings = said[one.content], [transform(one.to_source, ring) for ring in one.outline]
            used = bool(now and (Outlines(now.mistakes).match(rings) is not None if rings else now.present is False))
        return replace(one, used=used)

    examples = (*model.drawings, *map(example, model.photos))
    return replace(model, examples=examples, negatives=tuple(map(negative, model.negatives)))


def described(example: Example, model: Model, pool: Pool, reviewed: Collection[str]) -> Example:
    """Complete a new example with its photo's content id, its transform to the file, and what was said of its object.

    A photo may give several examples. In one with outlines, only those that match an outline are verified.
    """
    figure = example.figure
    origin, hint = pool.origins[figure.name], pool.hints.get(figure.name)
    placed = _placed_on([transform(figure.to_source, figure.outline)], hint) if hint and hint.present else None
    figure = replace(figure, content=origin.content, to_source=compose(scaling(*origin.scale), figure.to_source))
    marked, verified = tuple(name for name in placed or () if name in model.names), placed is not None
    return replace(example, figure=figure, marked=marked, verified=verified, reviewed=figure.name in reviewed)


def _placed_on(outline: Sequence[Points], hint: Hint) -> Collection[str] | None:
    """The landmarks that a person placed on an object, or None if the object is not one that they verified."""
    instances = hint.instances()
    if (index := Outlines([rings for rings, _ in instances]).match(outline)) is not None:
        return instances[index][1]
    return hint.landmarks if hint.mask is None else None
