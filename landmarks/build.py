"""Phase I: a model from drawings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from types import MappingProxyType

import numpy as np

from toonfit.features.errors import ToonfitError
from toonfit.features.maps import Extractor
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.layout import lay_out
from toonfit.landmarks.marks import Marks, refine_marks
from toonfit.landmarks.model import Example, Freedom, Model
from toonfit.landmarks.presence import presence_from_drawings
from toonfit.landmarks.shape import learn_shape
from toonfit.landmarks.staging import Run, stage_figures, variation_by_place
from toonfit.landmarks.strays import find_strays
from toonfit.landmarks.templates import solve
from toonfit.landmarks.training import course_of, specimen_of

STRAY = "left out: it looks like something other than the rest"


def build_model(
    label: str,
    figures: Sequence[Figure],
    extractor: Extractor,
    *,
    points: Marks = MappingProxyType({}),
    freedom: Freedom = Freedom(),  # noqa: B008
    run: Run = map,
) -> Model:
    """Correspond the figures' outlines, select landmarks, and learn their shape and templates.

    `points` are named points by figure name, in the pixels of its file. They become landmarks too.
    """
    if not figures:
        raise ToonfitError("There is no drawing to learn from.")
    staged = stage_figures(figures, extractor, run)
    stray = find_strays(figures, staged) & [not points.get(figure.name) for figure in figures]
    kept, views = list(compress(figures, ~stray)), list(compress(staged, ~stray))

    layout = lay_out(kept, views, points)
    by_place = variation_by_place(extractor, run)
    examples = refine_marks(layout.examples, views, layout.names, layout.on_contour, points, by_place)
    specimens = list(map(specimen_of, examples, views))
    course = course_of(specimens, layout.flip_order, run)
    far, near = run(partial(solve, by_place=by_place), [course.far, course.near])

    used, nowhere = iter(examples), np.zeros_like(layout.mean)
    return Model(
        label=label,
        features=extractor.spec,
        names=layout.names,
        on_contour=layout.on_contour,
        named=layout.named,
        flip_order=layout.flip_order,
        freedom=freedom,
        symmetric=layout.symmetric,
        examples=tuple(
            Example(replace(figure, note=STRAY), nowhere, mirrored=False, used=False) if out else next(used)
            for figure, out in zip(figures, stray, strict=True)
        ),
        shape=learn_shape(layout.mean, examples, np.ones(len(examples)), layout.on_contour),
        far=far,
        near=near,
        presence=presence_from_drawings(extractor.spec, specimens, kept),
    )
