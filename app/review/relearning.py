"""Relearning from all that a person has said. The folder's models and results stay until the new ones are whole."""

import hashlib
import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from toonfit.corrections import CORRECTIONS_FILE, Corrections
from toonfit.features.errors import ToonfitError
from toonfit.inputs import named
from toonfit.landmarks.model import Model
from toonfit.learning import learn_from_photos, watched
from toonfit.listing import PhotoList, find_photos
from toonfit.localizing import localize
from toonfit.locator import Locator
from toonfit.parallel import workers
from toonfit.pool import MAX_ADVISED, Advice, read_pool, sample
from toonfit.progress import Note, Notify, Progress
from toonfit.results import RESULTS_FILE, RESULTS_KIND
from toonfit.review.catalogue import Catalogue, Desk, UnknownError
from toonfit.review.changes import RECORD_VERSION, Record, checksums, compare, read_record
from toonfit.review.drawings import Choices, Drawings, choices_in, open_edits
from toonfit.review.photos import PLACED, their_own
from toonfit.review.swapping import PREVIOUS, RECORD_FILE, STAGING, take_place
from toonfit.storage import owned_folder, write_bytes

MOST_NOTES = 20


@dataclass(frozen=True)
class Resources:
    """The command's options that heavy work takes."""

    weights: Path | None = None
    seed: int = 0
    jobs: int | None = None


class Status(Struct, frozen=True):
    state: Literal["idle", "running", "done", "failed", "stopped"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str = ""


class _StoppedError(Exception):
    pass


class Lessons:
    """What a person has said in a folder, and how much of it its models have learned."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, results = catalogue, catalogue.results
        self.record = read_record(results.folder, results.manifest)
        self.verdicts = dict(catalogue.verdicts)
        self.edits = open_edits(results.folder)
        own = {label: choices_in(model) for label, model in catalogue.models.items()}
        self.given = own | (self.record.given if self.record else {})
        self._learned = own | (self.record.learned if self.record else {})

    def drawings(self, label: str) -> Drawings:
        if label not in self.catalogue.models:
            raise UnknownError(f"No model of this run is called {label!r}.")
        return Drawings(self.catalogue.models[label], self.given[label], self.edits.get(label) or Choices())

    def is_unlearned(self, drawings: Drawings) -> bool:
        return drawings.choices != self._learned[drawings.model.label]

    def digest(self) -> str:
        """Of the corrections, or empty if there are none."""
        if not self.verdicts:
            return ""
        with (self.catalogue.results.folder / CORRECTIONS_FILE).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def can_go_back(self) -> bool:
        return bool(self.record) and (self.catalogue.results.folder / PREVIOUS / RESULTS_FILE).exists()

    def advice(self, model: Model, seed: int) -> dict[str, Advice]:
        """What was said of `model`'s thing. Where that is too much to learn from, corrected photos come first."""
        corrections = Corrections(self.catalogue.results)
        corrections.models = {**self.catalogue.models, model.label: model}  # drops the landmarks that it renumbered
        groups = [
            sample((image for image, said in self.verdicts.items() if said == verdict), MAX_ADVISED, seed)
            for verdict in ("corrected", "accepted", "absent")
        ]
        corrected, accepted, absent = groups
        present = [*corrected, *accepted][: MAX_ADVISED - min(len(absent), MAX_ADVISED // 3)]
        advice = {}
        for image in [*present, *absent][:MAX_ADVISED]:
            reviewed = their_own(corrections, self.catalogue.result(image))
            if model.label not in reviewed.judged or reviewed.verdict == "rejected":
                continue
            theirs = (one for one in reviewed.result.instances if one.label == model.label)
            if one := max(theirs, key=lambda one: one.box[2] * one.box[3], default=None):
                placed = {mark.name: (mark.x, mark.y) for mark in one.landmarks if mark.confidence == PLACED}
                advice[image] = Advice(True, one.outline, placed)
            else:
                advice[image] = Advice(present=False)
        return advice


class Relearner:
    """Runs one relearning at a time, in a thread."""

    def __init__(self, desk: Desk, resources: Resources) -> None:
        self.status = Status()
        self._desk, self._resources = desk, resources
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._desk.lock:
            if self.status.state != "running":
                self._stopping.clear()
                self.status = Status("running", "Starting")
                self._thread = threading.Thread(target=self._work, name="toonfit-relearn")
                self._thread.start()

    def stop(self, *, wait: bool = False) -> None:
        self._stopping.set()
        if wait and self._thread:
            self._thread.join()

    def go_back(self) -> None:
        """Return to the models and results from before the latest relearning."""
        with self._holding() as folder, self._desk.lock:
            if not Lessons(self._desk.catalogue()).can_go_back():
                raise ToonfitError("There is no earlier model to go back to.")
            take_place(folder, folder / PREVIOUS)
            (folder / PREVIOUS / RESULTS_FILE).unlink()  # there is one step back and none forward; the models stay
            self.status = Status()

    def _work(self) -> None:
        try:
            with self._holding() as folder:
                with self._desk.lock:
                    lessons = Lessons(self._desk.catalogue())
                    digest = lessons.digest()
                _relearn(lessons, digest, folder / STAGING, self._resources, self._progress)
                with self._desk.lock:
                    take_place(folder, folder / STAGING)
            self.status = Status("done")
        except _StoppedError:
            self.status = Status("stopped")
        except (ToonfitError, OSError) as error:
            self.status = Status("failed", error=str(error))
        except Exception as error:  # the page must not wait for ever
            logging.getLogger("toonfit").exception("Relearning failed")
            self.status = Status("failed", error=f"toonfit failed ({error!r}).")

    @contextmanager
    def _holding(self) -> Iterator[Path]:
        with owned_folder(self._desk.folder, RESULTS_KIND) as folder:
            shutil.rmtree(folder / STAGING, ignore_errors=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder / STAGING, ignore_errors=True)

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _StoppedError
        self.status = Status("running", stage, done, total)


def _relearn(lessons: Lessons, digest: str, staging: Path, resources: Resources, progress: Progress) -> None:
    """Write new models, their results and a record of what changed to `staging`."""
    before, notes = lessons.catalogue, list[Note]()
    photos, settings = _photos_of(before), before.results.manifest.settings
    drawings = [lessons.drawings(label) for label in before.models]
    models = [_relearned(own, lessons, photos, resources, progress, notes.append) for own in drawings]
    after = localize(
        photos,
        models,
        staging,
        min_score=settings.min_score,
        max_instances=settings.max_instances,
        weights=resources.weights,
        jobs=resources.jobs,
        progress=progress,
        notify=notes.append,
    )
    progress("Comparing", 0, 0)
    changes = compare(before, after, list(dict.fromkeys(note.text for note in notes))[:MOST_NOTES])
    learned = {own.model.label: own.choices for own in drawings}
    record = Record(RECORD_VERSION, checksums(after.manifest), lessons.given, learned, digest, changes)
    write_bytes(staging / RECORD_FILE, msgspec.json.encode(record))


def _relearned(
    drawings: Drawings, lessons: Lessons, photos: PhotoList, resources: Resources, progress: Progress, notify: Notify
) -> Model:
    model = drawings.model
    extractor = Locator.of(model, 0, None, resources.weights).extractor()
    with workers(resources.jobs) as run:
        if lessons.is_unlearned(drawings):
            model = drawings.rebuilt(extractor, watched(run, progress, f"Learning {model.label} from drawings"))
            for name in drawings.stranded_points():
                notify(Note(f"The point {name} is only on drawings that are left out, so the photos lack it."))
        advice = lessons.advice(model, resources.seed)
        # Phase II must not choose by its score a photo of which a person has said something else.
        unfit = {image for image, verdict in lessons.verdicts.items() if verdict != "accepted"} - advice.keys()
        pool = named(PhotoList(photos.root, [name for name in photos.names if name not in unfit]), find_photos)
        scenes, hints = read_pool(pool, advice, extractor, resources.seed, run, notify)
        return learn_from_photos(model, scenes, hints, True, run, progress, notify)


def _photos_of(catalogue: Catalogue) -> PhotoList:
    results = catalogue.results
    if not results.manifest.complete:
        raise ToonfitError(f"The run that writes {results.folder} has not finished. Finish it before relearning.")
    photos = PhotoList(results.root.resolve(), catalogue.names)
    if not any(path.is_file() for _, path in photos):
        raise ToonfitError(f"The photos are no longer in {results.root}.")
    return photos
