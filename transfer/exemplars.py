"""A model's exemplars on a person's word: its examples in photos, and its negatives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.geometry import transform, unit
from toonfit.base.mapping import MapFn
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.features.maps import Extractor
from toonfit.inference.detection import outline_of
from toonfit.inference.pyramid import tiles_of
from toonfit.inference.scene import Original, Scene
from toonfit.inference.search import best_candidate
from toonfit.inference.segment import Segment, segment_of
from toonfit.inference.segmenting import propose_segments
from toonfit.landmarks.appearance.exemplars import plain_detector
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Exemplars, Model, NegativeExample
from toonfit.transfer.sightings import TWINS

MOST_EXAMPLES = 100
FEW_EXAMPLES = 8  # fewer are also turned, since the embedding changes with the angle
OBJECTS_AGAINST = 6  # of a picture that shows none of the class
UNFITTED_GAIN = 1.6  # on a detector that no survey has fitted, to which other objects respond faintly
SMALL_SHARE = 0.1  # of the objects, that may be too small for the finest level


def example_segments(model: Model, extractor: Extractor, map_fn: MapFn = map) -> list[Segment]:
    """The model's examples in photos that a person gave or verified, embedded."""
    given = [one for one in model.examples if one.used and (one.verified if one.chosen else not one.figure.drawn)]
    turns = range(4 if model.freedom.turns and len(given) < FEW_EXAMPLES else 1)
    pairs = [(one.figure, turn) for turn in turns for one in given[:MOST_EXAMPLES]]
    return list(map_fn(lambda pair: _segment_of_figure(*pair, extractor), pairs))


def size_range(segments: Sequence[Segment]) -> tuple[float, float]:
    sizes = [one.size for one in segments]
    return float(np.quantile(sizes, SMALL_SHARE)), max(sizes)


def cells_of(segments: Sequence[Segment]) -> Floats:
    """The mean of the semantic features on some objects, from the second half of their embeddings."""
    return unit(np.mean([np.split(one.embedding, 2)[1] for one in segments], axis=0))


def merged(old: Exemplars | None, new: Exemplars) -> Exemplars:
    """Add to a survey's exemplars those of the survey before it, but no more than there are new ones."""
    if old is None:
        return new
    unlike = (old.embeddings @ new.embeddings.T).max(axis=1) < TWINS
    kept = np.flatnonzero(unlike & ~old.verified)[: len(new.labels)]
    return replace(
        new,
        embeddings=np.vstack([new.embeddings, old.embeddings[kept]]),
        labels=np.concatenate([new.labels, old.labels[kept]]),
        verified=np.concatenate([new.verified, old.verified[kept]]),
    )


def with_exemplars(model: Model, extractor: Extractor, tracer: EdgeTracer | None, map_fn: MapFn = map) -> Model:
    """Embed anew what the model holds on a person's word, beside the exemplars that phase II labelled."""
    old, positives = model.exemplars, example_segments(model, extractor, map_fn)
    surveyed = old if model.is_surveyed else None
    if surveyed and surveyed.labels[~surveyed.verified].max() > 0.5:
        detectors, sizes = surveyed.detectors[:1], surveyed.sizes
    else:
        photographed = any(one.used and not one.figure.drawn for one in model.drawings)
        detectors = UNFITTED_GAIN * np.array([plain_detector(model.presence.coarse_prototype)])[: bool(positives)]
        sizes = size_range(positives) if photographed else (0.0, 0.0)
    against = partial(_objects_against, model=model, detectors=detectors, extractor=extractor, tracer=tracer)
    negatives = [one for own in map_fn(against, [one for one in model.negatives if one.used]) for one in own]
    if not surveyed and any(one.used and one.verified for one in model.photos):  # they may show a new view
        detectors = np.vstack([detectors, plain_detector(cells_of(positives))])
    embeddings, labels = (
        [*(one.embedding for one in positives), *negatives],
        [1.0] * len(positives) + [0.0] * len(negatives),
    )
    count = len(labels)
    if surveyed:
        embeddings += list(surveyed.embeddings[~surveyed.verified])
        labels += list(surveyed.labels[~surveyed.verified])
    verified = np.arange(len(labels)) < count
    exemplars = Exemplars(np.array(embeddings), np.array(labels, np.float32), verified, detectors, sizes)
    return replace(model, exemplars=exemplars if labels else None)


def _segment_of_figure(figure: Figure, turns: int, extractor: Extractor) -> Segment:
    """Embed a figure's object, turned anticlockwise by so many right angles."""
    image, outline = figure.image, figure.outline
    for _ in range(turns):
        image, outline = np.rot90(image), transform(np.array([[0, 1, 0], [-1, 0, image.shape[1]]]), outline)
    image, scale = np.ascontiguousarray(image), float(np.sqrt(abs(np.linalg.det(figure.to_source[:, :2]))))
    segment = segment_of(Scene(figure.name, image, extractor, None, Original(lambda: image, (scale, scale))), [outline])
    segment.patch.overview()  # on the worker's thread
    return segment


def _objects_against(
    negative: NegativeExample, model: Model, detectors: Floats, extractor: Extractor, tracer: EdgeTracer | None
) -> list[Floats]:
    """Embed a mistake, or whatever a search would propose in a picture that shows none of the class."""
    scene = Scene(negative.name, negative.image, extractor)
    if negative.outline:
        return [segment_of(scene, negative.outline).embedding]
    found = best_candidate(scene, model)
    segments = [segment_of(scene, outline_of(scene, found))] if found.score else []
    if tracer and len(detectors):
        segments += propose_segments(scene, tiles_of(scene, tracer), detectors, most=OBJECTS_AGAINST)
    return [one.embedding for one in segments]
