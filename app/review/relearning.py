"""Relearning a results folder, from the API or the page. Its models and results stay until the new ones are whole."""

import logging
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from toonfit.features.errors import ToonfitError
from toonfit.listing import PhotoList, StrPath
from toonfit.localizing import localize
from toonfit.pool import Advice
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.provenance import Provenance, Review, read_provenance, tell, write_provenance
from toonfit.results import RESULTS_FILE, RESULTS_KIND, Results, open_results
from toonfit.review.catalogue import Catalogue, Desk
from toonfit.review.changes import compare
from toonfit.review.lessons import Lessons, Resources
from toonfit.storage import owned_folder
from toonfit.swapping import PREVIOUS, recover, staging_in, take_place

MOST_NOTES = 20


def relearn(
    output: StrPath,
    advice: Mapping[str, Mapping[str, Advice]] | None = None,
    *,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Relearn a results folder's models from all that was said in review, and localize its photos again.

    `advice`, by label and then by photo, adds to that and is remembered. The earlier results move to previous/.
    """
    recover(Path(output))
    folder = open_results(output).folder
    _relearn(folder, advice or {}, Resources(weights, seed, jobs), progress, notify, nullcontext())
    return open_results(folder)


def can_go_back(results: Results) -> bool:
    return bool(read_provenance(results).review) and (results.folder / PREVIOUS / RESULTS_FILE).exists()


class Status(Struct, frozen=True):
    state: Literal["idle", "running", "done", "failed", "stopped"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str = ""


class _StoppedError(Exception):
    pass


class Relearner:
    """Runs one relearning at a time for the page, in a thread."""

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
        with owned_folder(self._desk.folder, RESULTS_KIND) as folder, self._desk.lock:
            if not can_go_back(open_results(folder)):
                raise ToonfitError("There is no earlier model to go back to.")
            take_place(folder, folder / PREVIOUS)
            (folder / PREVIOUS / RESULTS_FILE).unlink()  # there is one step back and none forward; the models stay
            self.status = Status()

    def _work(self) -> None:
        try:
            _relearn(self._desk.folder, {}, self._resources, self._progress, lambda _: None, self._desk.lock)
            self.status = Status("done")
        except _StoppedError:
            self.status = Status("stopped")
        except (ToonfitError, OSError) as error:
            self.status = Status("failed", error=str(error))
        except Exception as error:  # the page must not wait for ever
            logging.getLogger("toonfit").exception("Relearning failed")
            self.status = Status("failed", error=f"toonfit failed ({error!r}).")

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _StoppedError
        self.status = Status("running", stage, done, total)


def _relearn(
    folder: Path,
    advice: Mapping[str, Mapping[str, Advice]],
    resources: Resources,
    progress: Progress,
    notify: Notify,
    readers_held: AbstractContextManager[object],
) -> None:
    notes: dict[str, None] = {}

    def noting(note: Note) -> None:
        notes[note.text] = None
        notify(note)

    with owned_folder(folder, RESULTS_KIND), staging_in(folder) as staging:
        before = Catalogue(folder)
        photos, settings = _photos_of(before), before.results.manifest.settings
        lessons = Lessons(before.results, before.models, _advised(before, advice, photos, noting))
        models, provenance = lessons.learn(photos, resources, progress, noting)
        after = localize(
            photos,
            models,
            staging,
            min_score=settings.min_score,
            max_instances=settings.max_instances,
            weights=resources.weights,
            jobs=resources.jobs,
            progress=progress,
            notify=noting,
        )
        progress("Comparing", 0, 0)
        review = replace(provenance.review or Review(), changes=compare(before, after, list(notes)[:MOST_NOTES]))
        write_provenance(staging, after.manifest, replace(provenance, review=review))
        with readers_held:
            take_place(folder, staging)


def _advised(
    catalogue: Catalogue, advice: Mapping[str, Mapping[str, Advice]], photos: PhotoList, notify: Notify
) -> Provenance:
    """The folder's provenance, with a caller's advice added."""
    provenance = read_provenance(catalogue.results)
    review = provenance.review or Review()
    told = dict(review.told)
    for label, own in advice.items():
        if label not in catalogue.models:
            raise ToonfitError(f"{catalogue.results.folder} has no model named {label}.")
        for image, one in own.items():
            catalogue.result(image)  # refuses a name that the run did not list
            if unknown := one.landmarks.keys() - catalogue.models[label].names:
                raise ToonfitError(f"The model {label} has no landmark {min(unknown)!r}.")
            if image in catalogue.verdicts:
                notify(Note(f"{image} has a verdict from the review page, which counts in place of the advice."))
        told[label] = told.get(label, {}) | tell(own, photos)
    return replace(provenance, review=replace(review, told=told))


def _photos_of(catalogue: Catalogue) -> PhotoList:
    results = catalogue.results
    if not results.manifest.complete:
        raise ToonfitError(f"The run that writes {results.folder} has not finished. Finish it before relearning.")
    photos = PhotoList(results.root.resolve(), catalogue.names)
    if not any(path.is_file() for _, path in photos):
        raise ToonfitError(f"The photos are no longer in {results.root}.")
    return photos
