"""The work on one photo, the same in a thread, on a cluster and from the API."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from toonfit.features.arrays import Points
from toonfit.features.errors import ToonfitError
from toonfit.features.extractors import open_extractor
from toonfit.features.maps import Extractor
from toonfit.images import Picture, UnreadableError, read_photo
from toonfit.inference.instance import Instance
from toonfit.inference.scene import SCENE_SIDE, Scene
from toonfit.inference.search import find_instances
from toonfit.landmarks.model import Model
from toonfit.listing import StrPath, as_text
from toonfit.model_file import ModelSource, as_model
from toonfit.overlay import Canvas
from toonfit.results import InstanceResult, LandmarkResult, PhotoResult, Settings

Models: TypeAlias = ModelSource | Sequence[ModelSource]
Search: TypeAlias = Callable[[Iterable["Task"]], Iterator["Outcome"]]

OUTLINE_TOLERANCE = 0.3  # pixels of the searched image by which dropping a point may move an outline


class Task(NamedTuple):
    name: str
    path: Path
    stamp: str


class Outcome(NamedTuple):
    result: PhotoResult
    thumbnail: bytes  # a JPEG of the overlay, or empty


@dataclass(frozen=True)
class Locator:
    """Models and settings. It holds no network, so it can be sent to another process."""

    models: tuple[Model, ...]
    settings: Settings
    weights: Path | None

    @classmethod
    def of(cls, models: Models, min_score: float, max_instances: int | None, weights: StrPath | None) -> "Locator":
        check_settings(min_score, max_instances)
        listed = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        loaded = tuple(map(as_model, listed))
        if not loaded:
            raise ToonfitError("No model was given.")
        label, count = Counter(model.label for model in loaded).most_common(1)[0]
        if count > 1:
            raise ToonfitError(f"{count} models are named {label}. Rename one: toonfit learn --from MODEL --name NAME.")
        if len({model.features.kind for model in loaded}) > 1:
            raise ToonfitError("Deep and classic models cannot share a run. Localize with each kind apart.")
        return cls(loaded, Settings(float(min_score), max_instances), None if weights is None else Path(weights))

    def extractor(self) -> Extractor:
        """Opened once in each process."""
        extractor = open_extractor(self.models[0].features.kind, self.weights)
        for model in self.models:
            if model.features != extractor.spec:
                raise ToonfitError(
                    f"The model {model.label} was learned with another release's features. "
                    "Carry it over: toonfit learn --from MODEL -o NEW_MODEL."
                )
        return extractor

    def search(self, name: str, picture: Picture, stamp: str = "") -> PhotoResult:
        scene = Scene(name, picture.pixels, self.extractor())
        min_score, max_instances = self.settings.min_score, self.settings.max_instances
        finding = find_instances(scene, self.models, min_score=min_score, max_instances=max_instances)
        records = (_record(found, self.models[found.model], picture) for found in finding.instances)
        instances = [record for record in records if record]
        return PhotoResult(name, picture.width, picture.height, _share(finding.score, 4), None, instances, stamp)

    def __call__(self, task: Task) -> Outcome:
        """Read, search and draw one photo. A photo that fails gets an error, and the run goes on."""
        try:
            picture = read_photo(task.path, SCENE_SIDE)
            result = self.search(task.name, picture, task.stamp)
        except UnreadableError as error:
            return failure(task, error.reason)
        except (ToonfitError, MemoryError):
            raise
        except Exception as error:  # a fault of ours on one photo must not cost the other million
            logging.getLogger("toonfit").debug("Failed on %s", task.path, exc_info=True)
            return failure(task, f"toonfit failed on it ({error!r})")
        canvas = Canvas.of(picture)
        canvas.instances(result.instances)
        return Outcome(result, canvas.jpeg())


def check_settings(min_score: float, max_instances: int | None) -> None:
    if not 0 <= min_score <= 1:
        raise ToonfitError(f"The minimum score must be from 0 to 1, not {min_score}.")
    if max_instances is not None and max_instances < 1:
        raise ToonfitError(f"The most instances must be at least 1, not {max_instances}.")


def failure(task: Task, reason: str) -> Outcome:
    return Outcome(PhotoResult(task.name, 0, 0, 0.0, as_text(reason), [], task.stamp), b"")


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
