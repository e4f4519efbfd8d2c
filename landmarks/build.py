"""Phase I: a model from drawings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from types import MappingProxyType

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.landmarks.appearance.augmentation import augment_figures, positional_covariance
from toonfit.landmarks.appearance.presence import presence_from_drawings
from toonfit.landmarks.appearance.templates import solve
from toonfit.landmarks.appearance.training import training_sample, training_statistics
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Example, Freedom, Model
from toonfit.landmarks.outliers import find_outliers
from toonfit.landmarks.settings import DEFAULT_SETTINGS, MethodSettings
from toonfit.landmarks.shape.layout import lay_out
from toonfit.landmarks.shape.named_points import Marks, refine_marks
from toonfit.landmarks.shape.prior import learn_shape

OUTLIER_NOTE = "left out: it looks like something other than the rest"


def build_model(
    label: str,
    figures: Sequence[Figure],
    extractor: Extractor,
    *,
    points: Marks = MappingProxyType({}),
    freedom: Freedom = Freedom(),  # noqa: B008
    settings: MethodSettings | None = None,
    map_fn: MapFn = map,
) -> Model:
    """Correspond the figures' outlines, select landmarks, and learn their shape and templates.

    `points` are named points by figure name, in the pixels of its file. They become landmarks too.
    """
    if not figures:
        raise ToonfitError("There is no drawing to learn from.")
    custom_settings, settings = settings, settings or DEFAULT_SETTINGS[extractor.spec.kind]
    augmented = augment_figures(figures, extractor, settings, map_fn)
    outlier = find_outliers(figures, augmented) & [not points.get(figure.name) for figure in figures]
    kept, views = list(compress(figures, ~outlier)), list(compress(augmented, ~outlier))

    layout = lay_out(kept, views, points)
    positional = positional_covariance(extractor, settings, map_fn)
    examples = refine_marks(layout.examples, views, layout.names, layout.on_contour, points, positional)
    samples = list(map(training_sample, examples, views))
    statistics = training_statistics(samples, layout.flip_order, map_fn)
    coarse, fine = map_fn(partial(solve, positional=positional), [statistics.coarse, statistics.fine])

    used, no_landmarks = iter(examples), np.zeros_like(layout.mean)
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
            Example(replace(figure, note=OUTLIER_NOTE), no_landmarks, mirrored=False, used=False) if out else next(used)
            for figure, out in zip(figures, outlier, strict=True)
        ),
        shape=learn_shape(layout.mean, examples, np.ones(len(examples)), layout.on_contour),
        coarse=coarse,
        fine=fine,
        presence=presence_from_drawings(settings, samples, kept),
        custom_settings=custom_settings,
    )
