"""A model from its drawings and some registered photos together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from toonfit.features.arrays import Floats
from toonfit.features.geometry import rings_of, transform
from toonfit.features.maps import Extractor
from toonfit.features.remembering import remembering
from toonfit.features.views import View
from toonfit.inference.candidate import Candidate
from toonfit.inference.scene import Scene
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Model, Templates
from toonfit.landmarks.presence import presence_from_drawings, presence_from_photos
from toonfit.landmarks.shape import learn_shape
from toonfit.landmarks.staging import Run, stage_figures, stage_photo, variation_by_place
from toonfit.landmarks.templates import Lesson, lesson_from, nothing_in, solve
from toonfit.landmarks.training import Specimen, course_of, specimen_of

# Weights, in photos that the model chose for itself.
DRAWINGS_WORTH = {"deep": 5.0, "classic": 1.5}  # all together: they stay in, so that self-training cannot drift far
VOUCHED_WORTH = 6.0  # so that a few corrections outweigh the mistakes that they correct
STRANGER_WORTH = 0.2  # a photo without the thing, which the far templates learn to ignore
ACCLIMATISING = 0.3  # unlabelled close-ups' weight, against 1 for the drawings
MOST_VIEWS = 12  # of either kind without labels: more change nothing


@dataclass(frozen=True)
class Chosen:
    scene: Scene
    found: Candidate
    vouched: bool  # by a person

    @property
    def weight(self) -> float:
        return VOUCHED_WORTH if self.vouched else 1.0

    def example(self) -> Example:
        found = self.found
        figure = Figure(self.scene.name, found.view.pixels, found.mask, rings_of(found.mask)[0], found.to_image, False)
        return Example(figure, found.landmarks, found.mirrored, score=found.score, chosen=True)

    def specimen(self, extractor: Extractor) -> Specimen:
        staged = stage_photo(self.scene.image, self.found.view, extractor)
        staged = replace(staged, far=(*staged.far, self.scene.overview()))
        landmarks = transform(self.found.to_image, self.found.landmarks)
        return Specimen(self.found.mask_in(self.scene), landmarks, staged, self.weight)


class Relearner:
    """Holds what every round shares. `templates` and `appearance` say what is relearned besides the shape."""

    def __init__(
        self,
        start: Model,
        extractor: Extractor,
        strangers: Sequence[Scene],
        templates: bool,
        appearance: bool,
        run: Run,
    ) -> None:
        self._start, self._extractor, self._run = start, remembering(extractor), run
        self._templates, self._appearance = templates, appearance
        self._given = [example for example in start.examples if not example.chosen]
        self._drawings = [example for example in self._given if example.used]
        figures = [example.figure for example in self._drawings]
        staged = stage_figures([example.figure for example in self._given], self._extractor, run)
        specimens = [specimen_of(one, views) for one, views in zip(self._given, staged, strict=True) if one.used]
        self._course = course_of(specimens, start.flip_order, run)
        self._solve = partial(solve, by_place=variation_by_place(self._extractor, run))
        self._presence = presence_from_drawings(start.features, specimens, figures)
        self._strangers = list(run(Scene.overview, strangers[:MOST_VIEWS]))

    def acclimatised(self, close_ups: Sequence[View]) -> Model:
        """The starting model, its landmarks' templates whitened against how photos vary. It needs no labels."""
        start, views = self._start, close_ups[:MOST_VIEWS]
        if not self._templates or start.knows_photos:
            return start
        photos = self._nothing_in(views).weighing(ACCLIMATISING)
        return replace(start, near=replace(start.near, landmarks=self._solve(self._course.near + photos).landmarks))

    def learn(self, photos: Sequence[Chosen], looks: Sequence[Floats]) -> Model:
        """`looks` are those of all the photos that show the thing, of which these are the best."""
        start, worth, examples = self._start, DRAWINGS_WORTH[self._start.features.kind], [p.example() for p in photos]
        weights = np.r_[np.full(len(self._drawings), worth / len(self._drawings)), [photo.weight for photo in photos]]
        shape = learn_shape(start.shape.mean, [*self._drawings, *examples], weights, start.on_contour)
        model = replace(start, examples=(*self._given, *examples), shape=shape)
        if not (self._templates or self._appearance):
            return model

        specimens = list(self._run(partial(Chosen.specimen, extractor=self._extractor), photos))
        seen, total = course_of(specimens, start.flip_order, self._run), sum(photo.weight for photo in photos)
        far = self._course.far.weighing(worth) + seen.far.weighing(total)
        near = self._course.near.weighing(worth) + seen.near.weighing(total)
        if self._strangers:
            far += self._nothing_in(self._strangers).weighing(STRANGER_WORTH * min(len(self._strangers), total))
        far_templates, near_templates = map(self._merged, (start.far, start.near), self._run(self._solve, [far, near]))
        presence = presence_from_photos(start.features, self._presence, specimens, looks)
        return replace(model, far=far_templates, near=near_templates, presence=presence)

    def _nothing_in(self, views: Sequence[View]) -> Lesson:
        return lesson_from(views, [nothing_in(view, len(self._start.names)) for view in views])

    def _merged(self, old: Templates, new: Templates) -> Templates:
        return Templates((new if self._templates else old).landmarks, (new if self._appearance else old).foreground)
