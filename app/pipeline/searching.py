"""Searching one photo, and giving what was found in the pixels of its file."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from toonfit.base.arrays import Points
from toonfit.features.maps import Extractor
from toonfit.inference.instance import Instance
from toonfit.inference.scene import SCENE_SIDE, Scene
from toonfit.inference.search import find_instances
from toonfit.io.images import Picture, Source, read_photo
from toonfit.landmarks.model import Model
from toonfit.progress import Notify
from toonfit.store.results import InstanceResult, LandmarkResult, PhotoResult, Settings

OUTLINE_TOLERANCE = 0.3  # pixels of the searched image by which dropping a point may move an outline


def prepare(models: Sequence[Model], settings: Settings, weights: Path | None, notify: Notify) -> None:
    """Open what the search needs besides the feature extractor, before the first photo."""


def search_photo(
    name: str, source: Source, models: Sequence[Model], extractor: Extractor, settings: Settings, weights: Path | None
) -> tuple[PhotoResult, Picture]:
    """Read and search one photo. Returns its result and the reduced picture that was searched."""
    picture = read_photo(source, SCENE_SIDE)
    scene = Scene(name, picture.pixels, extractor)
    finding = find_instances(scene, models, min_score=settings.min_score, max_instances=settings.max_instances)
    records = (_record(found, models[found.model], picture) for found in finding.instances)
    instances = [record for record in records if record]
    return PhotoResult(name, picture.width, picture.height, _share(finding.score, 4), None, instances), picture


def _record(instance: Instance, model: Model, picture: Picture) -> InstanceResult | None:
    """An instance in the full-size photo's pixels, rounded to what its accuracy supports."""
    size = picture.width, picture.height
    simple = (_simplified(ring) for ring in instance.outline)
    rings = [np.clip(ring * picture.scale, 0, size).round(1) for ring in simple if len(ring) >= 3]
    if not rings:
        return None
    corners = np.vstack(rings)
    left, top, width, height = np.round([*corners.min(axis=0), *np.ptp(corners, axis=0)], 1).tolist()
    points = np.multiply(instance.landmarks, picture.scale, dtype=float).round(2).tolist()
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
