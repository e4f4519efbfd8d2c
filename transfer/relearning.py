"""A model from its drawings and some registered photos together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from toonfit.base.arrays import Floats, Mask
from toonfit.base.geometry import compose, rings_of, transform, unit
from toonfit.base.mapping import MapFn
from toonfit.base.morphology import grow
from toonfit.features.maps import Extractor
from toonfit.features.memoized import memoized
from toonfit.features.views import View
from toonfit.inference.candidate import Candidate
from toonfit.inference.scene import Scene
from toonfit.landmarks.appearance.augmentation import (
    AugmentedViews,
    augment_figures,
    augment_photo,
    positional_covariance,
)
from toonfit.landmarks.appearance.presence import embed, presence_from_drawings, presence_from_photos
from toonfit.landmarks.appearance.templates import NormalEquations, background_targets, normal_equations, solve
from toonfit.landmarks.appearance.training import TrainingSample, training_sample, training_statistics
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Model, Templates
from toonfit.landmarks.shape.prior import learn_shape

# Weights, in photos that the model chose for itself.
VERIFIED_WEIGHT = 6.0  # so that a few corrections outweigh the mistakes that they correct
NEGATIVE_WEIGHT = 0.2  # a photo without the object, which the coarse templates learn to ignore
WHITENING_WEIGHT = 0.3  # unlabelled close-ups' weight, against 1 for the drawings
OTHER_INSTANCE = 0.55  # a cell's cosine with an instance's mean, which the background seldom reaches
MOST_VIEWS = 12  # of either kind without labels: more change nothing


@dataclass(frozen=True)
class Chosen:
    """A registered photo that phase II may learn from."""

    scene: Scene
    found: Candidate
    verified: bool  # by a person

    def example(self) -> Example:
        """The close-up as an example for the model to keep."""
        found = self.found
        to_scene = compose(self.scene.to_scene, found.to_image)
        figure = Figure(self.scene.name, found.view.pixels, found.mask, rings_of(found.mask)[0], to_scene, False)
        return Example(figure, found.landmarks, found.mirrored, score=found.score, chosen=True)

    def sample(self, extractor: Extractor, weight: float) -> TrainingSample:
        """The photo as a training sample, with augmented views and its overview."""
        augmented = augment_photo(self.scene.image, self.found.view, extractor)
        mask, landmarks = self.found.mask_in(self.scene), transform(self.found.to_image, self.found.landmarks)
        fine, coarse = (
            tuple(_without_others(view, mask) for view in views)
            for views in (augmented.fine, (*augmented.coarse, self.scene.overview()))
        )
        return TrainingSample(mask, landmarks, AugmentedViews(fine, coarse), weight)


def _without_others(view: View, mask: Mask) -> View:
    """Hide the cells away from an instance that look like it. They may be another, and so are not background."""
    cover = view.window.share(mask, 1)
    alike = unit(view.features.semantic) @ embed(view, cover)[1] > OTHER_INSTANCE
    return replace(view, seen=view.seen & ~(alike & ~grow(cover > 0, 1)))


class Relearner:
    """Holds what every round shares. `templates` and `appearance` say what is relearned besides the shape.

    `earlier` are photo examples from an earlier phase II, which go on counting from their stored close-ups.
    """

    def __init__(
        self,
        start: Model,
        extractor: Extractor,
        negatives: Sequence[Scene],
        templates: bool,
        appearance: bool,
        map_fn: MapFn,
        earlier: Sequence[Example] = (),
    ) -> None:
        self._start, self._extractor, self._map_fn = start, memoized(extractor), map_fn
        self._templates, self._appearance = templates, appearance
        self._given = [example for example in start.examples if not example.chosen]
        self._drawings = [example for example in self._given if example.used]
        figures = [example.figure for example in self._drawings]
        augmented = augment_figures(
            [example.figure for example in self._given], self._extractor, start.settings, map_fn
        )
        samples = [training_sample(one, views) for one, views in zip(self._given, augmented, strict=True) if one.used]
        self._statistics = training_statistics(samples, start.flip_order, map_fn)
        self._solve = partial(solve, positional=positional_covariance(self._extractor, start.settings, map_fn))
        self._presence = presence_from_drawings(start.settings, samples, figures)
        self._negatives = list(map_fn(Scene.overview, negatives[:MOST_VIEWS]))
        self._earlier, self._earlier_samples = earlier, []
        if earlier:
            views = augment_figures([one.figure for one in earlier], self._extractor, start.settings, map_fn)
            self._earlier_samples = [
                replace(training_sample(one, own), weight=self._weight(one.verified))
                for one, own in zip(earlier, views, strict=True)
            ]

    def whitened_on(self, close_ups: Sequence[View]) -> Model:
        """Whiten the starting model's fine landmark templates on the target domain. It needs no labels."""
        start, views = self._start, close_ups[:MOST_VIEWS]
        if not self._templates or start.knows_photos:
            return start
        photos = self._as_background(views, context=True).with_weight(WHITENING_WEIGHT)
        return replace(start, fine=replace(start.fine, landmarks=self._solve(self._statistics.fine + photos).landmarks))

    def learn(self, photos: Sequence[Chosen], embeddings: Sequence[Floats]) -> Model:
        """Relearn the shape, templates and presence classifier from the drawings and these photos.

        `embeddings` are those of all the photos that show the object, of which `photos` are the best.
        """
        start, examples = self._start, [*self._earlier, *(photo.example() for photo in photos)]
        photo_weights = [one.weight for one in self._earlier_samples] + [self._weight(one.verified) for one in photos]
        drawings_weight = start.settings.drawings_weight
        weights = np.r_[np.full(len(self._drawings), drawings_weight / len(self._drawings)), photo_weights]
        shape = learn_shape(start.shape.mean, [*self._drawings, *examples], weights, start.on_contour, start.partners)
        model = replace(start, examples=(*self._given, *examples), shape=shape)
        if not (self._templates or self._appearance):
            return model

        new = self._map_fn(lambda photo: photo.sample(self._extractor, self._weight(photo.verified)), photos)
        samples = [*self._earlier_samples, *new]
        close_ups = ((one.views.fine[0], one.mask) for one in self._earlier_samples)
        embeddings = [*(embed(view, view.window.share(mask, 2)) for view, mask in close_ups), *embeddings]
        observed = training_statistics(samples, start.flip_order, self._map_fn)
        total = sum(photo_weights)
        coarse = self._statistics.coarse.with_weight(drawings_weight) + observed.coarse.with_weight(total)
        fine = self._statistics.fine.with_weight(drawings_weight) + observed.fine.with_weight(total)
        if self._negatives:
            coarse += self._as_background(self._negatives).with_weight(
                NEGATIVE_WEIGHT * min(len(self._negatives), total)
            )
        coarse_templates, fine_templates = map(
            self._merged, (start.coarse, start.fine), self._map_fn(self._solve, [coarse, fine])
        )
        presence = presence_from_photos(start.settings, self._presence, samples, embeddings)
        return replace(model, coarse=coarse_templates, fine=fine_templates, presence=presence)

    def _weight(self, verified: bool) -> float:
        """After a survey the exemplars carry a person's word. With more weight, a hidden object bends the shape."""
        return VERIFIED_WEIGHT if verified and not self._start.is_surveyed else 1.0

    def _as_background(self, views: Sequence[View], context: bool = False) -> NormalEquations:
        """The normal equations of views in which every cell is background."""
        targets = [background_targets(view, len(self._start.names)) for view in views]
        return normal_equations(views, targets, context=context)

    def _merged(self, old: Templates, new: Templates) -> Templates:
        """Take from the new templates only those that are to be relearned."""
        return Templates((new if self._templates else old).landmarks, (new if self._appearance else old).foreground)
