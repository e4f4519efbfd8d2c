"""What a model keeps of things that are not its class: whole pictures, and crops round single mistakes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Pixels, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import compose, invert, scaling, transform
from toonfit.features.maps import Extractor
from toonfit.inference.scene import Scene
from toonfit.io.identity import content_of
from toonfit.io.inputs import Named
from toonfit.landmarks.figure import FIGURE_SIDE
from toonfit.landmarks.model import Model, NegativeExample
from toonfit.parallel import workers
from toonfit.pipeline.pool import MAX_ADVISED, Pool, read_pictures, sample_advised
from toonfit.pipeline.resources import Resources
from toonfit.transfer.hints import Hint

MARGIN = 0.5  # of a mistake's longer side, on each side of its crop: room for any view that is taken of it


def read_negatives(pictures: Named, resources: Resources) -> tuple[NegativeExample, ...]:
    """Read pictures of what the object is not, or a sample of them. Copies count once."""
    names = sample_advised(pictures.names, resources.seed, resources.notify)
    with workers(resources.jobs) as map_fn:
        read = read_pictures(pictures, names, map_fn, resources.notify)
    if names and not read:
        raise ToonfitError("None of the negatives can be read.")
    each = (_whole(name, content_of(pictures.source(name)), one.pixels, one.scale) for name, one in read.items())
    return tuple({one.content: one for one in each}.values())


def with_negatives(model: Model, given: Sequence[NegativeExample]) -> Model:
    """Add whole pictures to a model's negatives, in place of any negative that it held of them."""
    names = {one.content: one.name for one in given}
    if both := [names[one.figure.content] for one in model.drawings if one.used and one.figure.content in names]:
        raise ToonfitError(f"{both[0]} is both an example of {model.label} and a negative.")
    return replace(model, negatives=(*given, *(one for one in model.negatives if one.content not in names)))


def negatives_after(model: Model, pool: Pool, reviewed: Collection[str]) -> tuple[NegativeExample, ...]:
    """The pool's absent photos and mistakes, and the model's own negatives that the pool does not replace.

    Of too many mistakes, those from review stay first, and then as few as possible from any one photo.
    """
    kept = _beside([one for one in model.negatives if one.used], pool)
    overridden = [one for one in model.negatives if not (one.used or one.reviewed)]
    scenes = {scene.name: scene for scene in pool.scenes}

    def negative(name: str, outline: Sequence[Points] = ()) -> NegativeExample:
        content, scale = pool.origins[name]
        image, own = scenes[name].image, name in reviewed
        return replace(
            _crop(name, content, image, scale, outline) if outline else _whole(name, content, image, scale),
            reviewed=own,
        )

    absent = [negative(name) for name, hint in pool.hints.items() if hint.absent]
    marked = sorted(
        (name not in reviewed, at, name) for name, hint in pool.hints.items() for at in range(len(hint.mistakes))
    )
    new = [negative(name, pool.hints[name].mistakes[at]) for _, at, name in marked[:MAX_ADVISED]]
    mistakes = sorted((*new, *(one for one in kept if one.outline)), key=lambda one: not one.reviewed)
    return *absent, *(one for one in kept if not one.outline), *mistakes[:MAX_ADVISED], *overridden


def stored_negatives(
    negatives: Iterable[NegativeExample], pool: Pool, extractor: Extractor
) -> tuple[list[Scene], dict[str, Hint]]:
    """Scenes and hints for the negatives that the pool's own hints do not cover."""
    return scenes_of(_beside(negatives, pool), extractor)


def scenes_of(negatives: Iterable[NegativeExample], extractor: Extractor) -> tuple[list[Scene], dict[str, Hint]]:
    """A scene and a hint for each negative in use. They are named by content, so that none has a photo's name."""
    used = {f"{one.content} {number}": one for number, one in enumerate(negatives) if one.used}
    hints = {name: Hint(None, mistakes=[one.outline]) if one.outline else Hint(False) for name, one in used.items()}
    return [Scene(name, one.image, extractor) for name, one in used.items()], hints


def _beside(negatives: Iterable[NegativeExample], pool: Pool) -> list[NegativeExample]:
    """Leave out those of a photo that has a new hint. Merely to accept a photo takes back none of its mistakes."""
    hints = {pool.origins[name].content: hint for name, hint in pool.hints.items()}

    def stands(one: NegativeExample) -> bool:
        hint = hints.get(one.content)
        return hint is None or bool(one.outline and hint.present and hint.mask is None and not hint.mistakes)

    return list(filter(stands, negatives))


def _whole(name: str, content: str, image: Pixels, scale: tuple[float, float]) -> NegativeExample:
    return NegativeExample(name, content, *_reduced(image, scaling(*scale)))


def _crop(
    name: str, content: str, image: Pixels, scale: tuple[float, float], outline: Sequence[Points]
) -> NegativeExample:
    points, size = np.vstack(outline), np.array(image.shape[1::-1])
    margin = MARGIN * np.ptp(points, axis=0).max()
    left, top = np.clip(points.min(axis=0) - margin, 0, size - 1).astype(int)
    right, bottom = np.clip(np.ceil(points.max(axis=0) + margin), (left + 1, top + 1), size).astype(int)
    crop, to_scene = _reduced(image[top:bottom, left:right], np.array([[1, 0, left], [0, 1, top]], float))
    rings = tuple(transform(invert(to_scene), ring) for ring in outline)
    return NegativeExample(name, content, crop, compose(scaling(*scale), to_scene), rings)


def _reduced(image: Pixels, to_source: Affine) -> tuple[Pixels, Affine]:
    height, width = image.shape[:2]
    size = [max(round(side * min(FIGURE_SIDE / max(height, width), 1)), 1) for side in (width, height)]
    reduced = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    return reduced, compose(to_source, scaling(width / size[0], height / size[1]))
