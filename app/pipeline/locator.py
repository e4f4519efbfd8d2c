"""The work on one photo, the same in a thread, on a cluster and from the API."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.features.extractors import open_extractor
from toonfit.features.maps import Extractor
from toonfit.inference.scene import SCENE_SIDE
from toonfit.io.arguments import real_number, whole_number
from toonfit.io.identity import Identity, identify
from toonfit.io.images import Picture, Source, UnreadableError, read_photo
from toonfit.io.paths import StrPath, as_text, path_of
from toonfit.landmarks.model import Model
from toonfit.pipeline.learner import open_learner
from toonfit.pipeline.resources import Resources
from toonfit.pipeline.searching import prepare, search_photo
from toonfit.progress import Note
from toonfit.store.model_file import ModelSource, as_model
from toonfit.store.recording import checksums_of
from toonfit.store.results import PhotoResult, Settings
from toonfit.viz.overlay import Canvas

KEPT_CARRIED_OVER = 8  # models, so that calls on one photo at a time carry an old model over once

Models: TypeAlias = ModelSource | Sequence[ModelSource]
Search: TypeAlias = Callable[[Iterable["Task"]], Iterator["Outcome"]]

_carried: dict[str, Model] = {}  # by the old model's checksum


class Task(NamedTuple):
    name: str
    path: Path
    known: Identity | None
    settings: Settings  # to search with, which may be wider than the locator's


class Outcome(NamedTuple):
    result: PhotoResult
    thumbnail: bytes  # a JPEG of the overlay, or empty


@dataclasses.dataclass(frozen=True)
class Locator:
    """Models and settings. It holds no network, so it can be sent to another process."""

    models: tuple[Model, ...]
    settings: Settings
    weights: Path | None

    @classmethod
    def of(cls, models: Models, settings: Settings, weights: StrPath | None) -> "Locator":
        """Load the models, and check that they can share a run."""
        listed = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        loaded = tuple(map(as_model, listed))
        if not loaded:
            raise ToonfitError("No model was given.")
        label, count = Counter(model.label for model in loaded).most_common(1)[0]
        if count > 1:
            raise ToonfitError(f"{count} models are named {label}. Rename one: toonfit learn --from MODEL --name NAME.")
        if len({model.features.kind for model in loaded}) > 1:
            raise ToonfitError("Deep and classic models cannot share a run. Localize with each kind apart.")
        return cls(loaded, settings, Resources(weights).weights_folder)

    def extractor(self) -> Extractor:
        """Open the models' feature extractor, once in each process."""
        return open_extractor(self.models[0].features.kind, self.weights)

    def prepared(self, resources: Resources) -> "Locator":
        """Open every network that the search needs, and carry over any model of another release's features."""
        spec = self.extractor().spec
        models = tuple(model if model.features == spec else _carried_over(model, resources) for model in self.models)
        prepare(models, self.settings, self.weights)
        return dataclasses.replace(self, models=models)

    def search(self, name: str, source: Source, settings: Settings | None = None) -> tuple[PhotoResult, Picture]:
        """Read and search one photo. Returns its result and the reduced picture that was searched."""
        return search_photo(name, source, self.models, self.extractor(), settings or self.settings, self.weights)

    def __call__(self, task: Task) -> Outcome:
        """Identify, search and draw one photo. A photo that fails gets an error, and the run goes on."""
        content, stamp = identify(task.path, task.known)  # before it is read, so that a later change is noticed
        try:
            result, picture = self.search(task.name, task.path, task.settings)
        except UnreadableError as error:
            return failure(task, error.reason)
        except (ToonfitError, MemoryError):
            raise
        except Exception as error:  # a fault of ours on one photo must not cost the other million
            logging.getLogger("toonfit").debug("Failed on %s", task.path, exc_info=True)
            return failure(task, f"toonfit failed on it ({error!r})")
        return _drawn(replace(result, stamp=stamp, content=content), picture)


def search_settings(min_score: float, max_instances: int | None, fast: bool) -> Settings:
    """Validate the search options, and cast them to plain Python numbers."""
    most = None if max_instances is None else whole_number(max_instances, "max_instances", 1)
    return Settings(real_number(min_score, "min_score", 0, 1), most, bool(fast))


def failure(task: Task, reason: str) -> Outcome:
    return Outcome(PhotoResult(task.name, 0, 0, 0.0, as_text(reason), []), b"")


def thumbnail_for(root: Path, result: PhotoResult) -> Outcome:
    """Draw the overlay of a stored result again, if its photo can be read."""
    with suppress(UnreadableError):
        return _drawn(result, read_photo(path_of(root, result.image), SCENE_SIDE))
    return Outcome(result, b"")


def _drawn(result: PhotoResult, picture: Picture) -> Outcome:
    canvas = Canvas.of(picture)
    canvas.instances(result.instances)
    return Outcome(result, canvas.jpeg())


def _carried_over(model: Model, resources: Resources) -> Model:
    [checksum] = checksums_of([model])
    if (carried := _carried.get(checksum)) is None:
        remedy = "toonfit learn --from MODEL -o MODEL saves this step."
        resources.notify(Note(f"Carrying {model.label} over from another release's features. {remedy}"))
        with open_learner(model.features.kind, resources) as learner:
            carried = learner.carried_over(model)
        if len(_carried) >= KEPT_CARRIED_OVER:
            _carried.clear()
        _carried[checksum] = carried
    return carried
