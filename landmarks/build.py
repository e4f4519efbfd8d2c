"""Phase I: a model from drawings."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from types import MappingProxyType

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.landmarks.appearance.augmentation import AugmentedViews, augment_figures, positional_covariance
from toonfit.landmarks.appearance.presence import presence_from_drawings
from toonfit.landmarks.appearance.templates import solve
from toonfit.landmarks.appearance.training import training_sample, training_statistics
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.keypoints.sides import on_one_half, side_partners
from toonfit.landmarks.model import Example, Freedom, Model
from toonfit.landmarks.outliers import find_outliers
from toonfit.landmarks.settings import DEFAULT_SETTINGS, MethodSettings
from toonfit.landmarks.shape.inheritance import inherit_layout
from toonfit.landmarks.shape.layout import Layout, lay_out
from toonfit.landmarks.shape.named_points import Marks, refine_marks
from toonfit.landmarks.shape.prior import learn_shape

MIRROR_COST = 0.2  # the share of its score that a mirrored pose gives up, where no example is mirrored
OUTLIER_NOTE = "left out: it looks like something other than the rest"


def build_model(
    label: str,
    figures: Sequence[Figure],
    extractor: Extractor,
    *,
    points: Marks = MappingProxyType({}),
    freedom: Freedom = Freedom(),  # noqa: B008
    like: Model | None = None,
    named: Sequence[str] = (),
    settings: MethodSettings | None = None,
    map_fn: MapFn = map,
) -> Model:
    """Correspond the figures' outlines, select landmarks, and learn their shape and templates.

    `points` are named points by figure name, in the pixels of its file. They become landmarks too, in the order
    of `named` and then as they come. Given a model `like`, its numbered landmarks keep their meaning, and so do those
    of its named points that are in `named`.
    """
    if not figures:
        raise ToonfitError("There is no drawing to learn from.")
    custom_settings, settings = settings, settings or DEFAULT_SETTINGS[extractor.spec.kind]
    augmented = augment_figures(figures, extractor, settings, map_fn)
    outlier = find_outliers(figures, augmented) & [not _is_wanted(figure, points) for figure in figures]
    kept, views = list(compress(figures, ~outlier)), list(compress(augmented, ~outlier))

    def augment(figure: Figure) -> AugmentedViews:
        return augment_figures([figure], extractor, settings, map_fn)[0]

    own_names = {figure.name for figure in kept}
    wanted = _in_order([named, *(list(own) for on, own in points.items() if on in own_names)])
    inherited = like and inherit_layout(like, kept, views, points, wanted, augment)
    layout, anew = inherited or (lay_out(kept, views, points), wanted)
    to_find = {on: {name: at for name, at in own.items() if name in anew} for on, own in points.items()}
    positional = positional_covariance(extractor, settings, map_fn)
    examples = refine_marks(layout.examples, views, layout.names, layout.on_contour, to_find, positional)
    examples = [replace(one, marked=tuple(points.get(one.figure.name, ()))) for one in examples]
    samples = list(map(training_sample, examples, views))
    statistics = training_statistics(samples, layout.flip_order, map_fn)
    coarse, fine = map_fn(partial(solve, positional=positional), [statistics.coarse, statistics.fine])

    partners = side_partners(layout.names, layout.on_contour)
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
        shape=learn_shape(layout.mean, examples, np.ones(len(examples)), layout.on_contour, partners),
        coarse=coarse,
        fine=fine,
        presence=presence_from_drawings(settings, samples, kept),
        layout=_layout_id(layout, like if inherited else None),
        named_order=tuple(name for name in wanted if name in compress(layout.names, layout.named)),
        has_border=2 * sum(figure.taken == "hull" for figure in kept) <= len(kept),
        mirror_prior=_mirror_prior(examples, layout.names),
        custom_settings=custom_settings,
    )


def _in_order(lists: Sequence[Sequence[str]]) -> list[str]:
    """Merge lists of names, each of which may lack some. A new name goes before the next known one of its list."""
    merged: list[str] = []
    for names in lists:
        for index, name in enumerate(names):
            if name not in merged:
                following = next((merged.index(later) for later in names[index:] if later in merged), len(merged))
                merged.insert(following, name)
    return merged


def _is_wanted(figure: Figure, points: Marks) -> bool:
    """An example that a person marked or insisted on is never an outlier."""
    return figure.insisted or figure.taken in ("outline", "box") or bool(points.get(figure.name))


def _mirror_prior(examples: Sequence[Example], names: Sequence[str]) -> float:
    """Landmarked photos show how the user's specimens lie. A drawing does only if it is marked on one half."""
    marked = [(one, one.landmarks[np.isin(names, one.marked)]) for one in examples if len(one.marked) >= 3]
    sides = [one.mirrored for one, points in marked if not one.figure.drawn or on_one_half(one.figure.mask, points)]
    return 1 - MIRROR_COST * max(1 - 2 * float(np.mean(sides)), 0) if sides else 1.0


def _layout_id(layout: Layout, parent: Model | None) -> str:
    if parent and parent.names == layout.names:
        return parent.layout
    digest = hashlib.sha256(repr(layout.names).encode())
    if parent:
        return f"{parent.numbering}+{digest.hexdigest()[:8]}"
    for example in layout.examples:
        digest.update(example.figure.mask.tobytes() + np.rint(example.landmarks).astype(np.int32).tobytes())
    return digest.hexdigest()[:16]
