"""Relearning in a thread, while the page stays in use."""

import dataclasses
import logging
import threading
from typing import Literal

from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.pipeline.relearning import relearn_folder
from toonfit.pipeline.resources import Resources
from toonfit.store.catalogue import CatalogueCache
from toonfit.store.replacement import go_back


class Status(Struct, frozen=True):
    state: Literal["idle", "running", "done", "failed", "stopped"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str = ""


class _StoppedError(Exception):
    pass


class BackgroundRelearner:
    """Runs one relearning at a time for the page, in a thread."""

    def __init__(self, cache: CatalogueCache, resources: Resources) -> None:
        self.status = Status()
        self._cache = cache
        self._resources = dataclasses.replace(resources, progress=self._progress, notify=lambda _: None)
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._cache.lock:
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
        go_back(self._cache.folder, self._cache.lock)
        self.status = Status()

    def _work(self) -> None:
        try:
            relearn_folder(self._cache.folder, {}, self._resources, self._cache.lock)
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
