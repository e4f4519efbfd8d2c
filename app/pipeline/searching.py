"""Searching one photo, and giving what was found in the pixels of its file."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from toonfit.base.arrays import Pixels, Points
from toonfit.features.edge_tracer import EdgeTracer, open_tracer
from toonfit.features.maps import Extractor
from toonfit.inference.finishing import finish
from toonfit.inference.instance import Instance
from toonfit.inference.scene import SCENE_SIDE, Original, Scene
from toonfit.inference.search import find_instances
from toonfit.io.images import HUGE_PIXELS, Picture, Source, read_photo
from toonfit.landmarks.model import Model
from toonfit.store.results import InstanceResult, LandmarkResult, PhotoResult, Settings

OUTLINE_TOLERANCE = 0.25  # pixels of the photo by which dropping a point may move an outline

_one_huge_photo = threading.Lock()  # so that memory does not grow with --jobs


def prepare(models: Sequence[Model], settings: Settings, weights: Path | None) -> None:
    """Open what the search needs besides the feature extractor, before the first photo."""
    _tracer_for(models, settings, weights)


def search_photo(
    name: str, source: Source, models: Sequence[Model], extractor: Extractor, settings: Settings, weights: Path | None
) -> tuple[PhotoResult, Picture]:
    """Read and search one photo. Returns its result and the reduced picture that was searched."""
    picture = read_photo(source, SCENE_SIDE)
    with ExitStack() as holding:

        @cache
        def read_whole() -> Pixels:
            if picture.width * picture.height > HUGE_PIXELS:
                holding.enter_context(_one_huge_photo)
            holding.callback(read_whole.cache_clear)
            return read_photo(source).pixels

        tracer = _tracer_for(models, settings, weights)
        scene = Scene(name, picture.pixels, extractor, tracer, Original(read_whole, picture.scale))
        finding = find_instances(scene, models, min_score=settings.min_score)
        found = [instance.scaled(picture.scale) for instance in (*finding.instances, *finding.doubtful)]
        count = len(finding.instances[: settings.max_instances])
        instances, rough = found[:count], found[count:]
        if instances and not settings.fast:
            instances = finish(scene.original.read(), scene, instances, models, tracer)
    kept, doubtful = (_records(own, models, picture) for own in (instances, rough))
    result = PhotoResult(name, picture.width, picture.height, _share(finding.score, 4), None, kept, doubtful=doubtful)
    return result, picture


def _tracer_for(models: Sequence[Model], settings: Settings, weights: Path | None) -> EdgeTracer | None:
    return open_tracer(weights) if models[0].settings.traces_edges and not settings.fast else None


def _records(instances: Sequence[Instance], models: Sequence[Model], picture: Picture) -> list[InstanceResult]:
    return [record for one in instances if (record := _record(one, models[one.model], picture))]


def _record(instance: Instance, model: Model, picture: Picture) -> InstanceResult | None:
    """Convert an instance to its record, rounded to what its accuracy supports."""
    simple = (_simplified(ring) for ring in instance.outline)
    rings = [np.clip(ring, 0, (picture.width, picture.height)).round(1) for ring in simple if len(ring) >= 3]
    if not rings:
        return None
    corners = np.vstack(rings)
    left, top, width, height = np.round([*corners.min(axis=0), *np.ptp(corners, axis=0)], 1).tolist()
    points = instance.landmarks.astype(float).round(2).tolist()
    marks = zip(model.names, points, instance.confidence.tolist(), model.on_contour.tolist(), strict=True)
    return InstanceResult(
        model.label,
        _share(instance.score, 4),
        bool(instance.mirrored),
        (left, top, width, height),
        [[(x, y) for x, y in ring.tolist()] for ring in rings],
        [LandmarkResult(name, x, y, _share(sure, 2), on_contour) for name, (x, y), sure, on_contour in marks],
    )


def _simplified(ring: Points) -> Points:
    kept = cv2.approxPolyDP(np.ascontiguousarray(ring, np.float32), OUTLINE_TOLERANCE, closed=True)
    return np.asarray(kept, np.float64).reshape(-1, 2)


def _share(value: float, digits: int) -> float:
    return round(min(1.0, max(0.0, float(value))), digits)
