"""The work on one photo, the same in a thread, on a cluster and from the API."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.features.extractors import open_extractor
from toonfit.features.maps import Extractor
from toonfit.io.images import Picture, Source, UnreadableError
from toonfit.io.paths import StrPath, as_text
from toonfit.landmarks.model import Model
from toonfit.pipeline.searching import prepare, search_photo
from toonfit.progress import Notify
from toonfit.store.model_file import ModelSource, as_model
from toonfit.store.results import PhotoResult, Settings
from toonfit.viz.overlay import Canvas

Models: TypeAlias = ModelSource | Sequence[ModelSource]
Search: TypeAlias = Callable[[Iterable["Task"]], Iterator["Outcome"]]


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
    def of(cls, models: Models, settings: Settings, weights: StrPath | None) -> "Locator":
        listed = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        loaded = tuple(map(as_model, listed))
        if not loaded:
            raise ToonfitError("No model was given.")
        label, count = Counter(model.label for model in loaded).most_common(1)[0]
        if count > 1:
            raise ToonfitError(f"{count} models are named {label}. Rename one: toonfit learn --from MODEL --name NAME.")
        if len({model.features.kind for model in loaded}) > 1:
            raise ToonfitError("Deep and classic models cannot share a run. Localize with each kind apart.")
        return cls(loaded, settings, None if weights is None else Path(weights))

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

    def prepare(self, notify: Notify) -> None:
        """Open every network that the search needs, so that a missing one fails before any photo is read."""
        self.extractor()
        prepare(self.models, self.settings, self.weights, notify)

    def search(self, name: str, source: Source, stamp: str = "") -> tuple[PhotoResult, Picture]:
        """Read and search one photo. Returns its result and the reduced picture that was searched."""
        result, picture = search_photo(name, source, self.models, self.extractor(), self.settings, self.weights)
        return replace(result, stamp=stamp), picture

    def __call__(self, task: Task) -> Outcome:
        """Read, search and draw one photo. A photo that fails gets an error, and the run goes on."""
        try:
            result, picture = self.search(task.name, task.path, task.stamp)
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


def search_settings(min_score: float, max_instances: int | None, fast: bool) -> Settings:
    """Validate the search options, and cast them to plain Python numbers."""
    if not 0 <= min_score <= 1:
        raise ToonfitError(f"The minimum score must be from 0 to 1, not {min_score}.")
    if max_instances is not None and max_instances < 1:
        raise ToonfitError(f"The most instances must be at least 1, not {max_instances}.")
    return Settings(float(min_score), None if max_instances is None else int(max_instances), bool(fast))


def failure(task: Task, reason: str) -> Outcome:
    return Outcome(PhotoResult(task.name, 0, 0, 0.0, as_text(reason), [], task.stamp), b"")
