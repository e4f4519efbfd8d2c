"""Learning or relearning in a thread, while the page stays in use."""

import dataclasses
import logging
import threading
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.pipeline.relearning import MOST_NOTES, EarlyResult, relearn_folder
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note
from toonfit.store.catalogue import CatalogueCache, UnknownError
from toonfit.store.provenance import ChangedPhoto
from toonfit.store.replacement import go_back


class Status(Struct, frozen=True):
    state: Literal["idle", "running", "done", "failed", "stopped"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str = ""
    first: bool = False  # it is a project's first run
    notes: tuple[str, ...] = ()  # of that; a relearning saves its own with what it changed
    early: tuple[tuple[str, ChangedPhoto | None], ...] = ()  # the first photos that the new models have searched


class _StoppedError(Exception):
    pass


class BackgroundRelearner:
    """Runs one relearning at a time for the page, in a thread."""

    def __init__(self, cache: CatalogueCache, resources: Resources) -> None:
        self.status = Status()
        self._cache = cache
        self._resources = dataclasses.replace(resources, progress=self._progress, notify=self._note)
        self._thumbnails: dict[str, bytes] = {}
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, first: Callable[[Resources], None] | None = None) -> None:
        """Start to relearn, or else a project's `first` run."""
        with self._cache.lock:
            if self.status.state != "running":
                self._stopping.clear()
                self._thumbnails = {}
                self.status = Status("running", "Starting", first=bool(first))
                self._thread = threading.Thread(target=self._work, args=[first], name="toonfit-relearn")
                self._thread.start()

    def stop(self, *, wait: bool = False) -> None:
        self._stopping.set()
        if wait and self._thread:
            self._thread.join()

    def thumbnail(self, image: str) -> bytes:
        """The overlay of an early result, as a JPEG."""
        if image not in self._thumbnails:
            raise UnknownError("Relearning has no such result.")
        return self._thumbnails[image]

    def go_back(self) -> None:
        """Return to the models and results from before the latest relearning."""
        go_back(self._cache.folder, self._cache.lock)
        self.status = Status()

    def _work(self, first: Callable[[Resources], None] | None) -> None:
        try:
            if first:
                first(self._resources)
            else:
                relearn_folder(self._cache.folder, {}, self._resources, self._cache.lock, self._early)
            self.status = replace(self.status, state="done")
        except _StoppedError:
            self.status = replace(self.status, state="stopped")
        except (ToonfitError, OSError) as error:
            self.status = replace(self.status, state="failed", error=str(error))
        except Exception as error:  # the page must not wait for ever
            logging.getLogger("toonfit").exception("Learning failed")
            self.status = replace(self.status, state="failed", error=f"toonfit failed ({error!r}).")

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _StoppedError
        self.status = replace(self.status, stage=stage, done=done, total=total)

    def _early(self, result: EarlyResult) -> None:
        self._thumbnails[result.image] = result.thumbnail
        self.status = replace(self.status, early=(*self.status.early, (result.image, result.change)))

    def _note(self, note: Note) -> None:
        if self.status.first:
            self.status = replace(self.status, notes=(*self.status.notes, note.text)[:MOST_NOTES])
