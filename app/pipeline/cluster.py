"""Spreading the photos over a dask.distributed cluster, whose workers see them at the same paths."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from toonfit.base.errors import ToonfitError
from toonfit.io.listing import PhotoList
from toonfit.parallel import ahead, one_core_each
from toonfit.pipeline.locator import Locator, Outcome, Search, Task, failure
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify

try:
    import distributed
    from distributed.comm.core import CommClosedError
except ImportError:
    raise ToonfitError('--scheduler needs the cluster extra. In a clone of toonfit: pip install ".[cluster]"') from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 120  # for the first worker to join, which a batch queue may delay
PATIENCE_SECONDS = 5  # between two looks at whether any worker is left
UNDER_WAY = 2000  # photos: enough to keep several hundred cores busy, and about 60 MB of finished outcomes
WITNESSES = 100  # photos among which one is sought for the workers to see

_preparing = threading.Lock()
_prepared: set[str] = set()  # the runs that this worker process is ready for


@contextmanager
def cluster_search(
    address: str, locator: Locator, photos: PhotoList, notify: Notify
) -> Iterator[tuple[Locator, Search]]:
    """Connect, check the workers, and give the prepared locator and a search that runs on them."""
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToonfitError(f"No dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise ToonfitError(f"The scheduler at {address} has no workers.") from None
        try:
            _check_present_workers(client, photos)
            # As a task's result, the models reach each worker once, and come back if their holders die.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                shared = client.submit(partial(_prepare, locator), pure=False)
            locator, notes = _result(client, shared, notify)
            for note in notes:
                notify(note)
            yield locator, partial(_search, client, shared, notify)
        except (distributed.CancelledError, distributed.client.ClosedClientError, CommClosedError):
            raise ToonfitError(f"The cluster at {address} was lost. The same command continues from here.") from None


def _check_present_workers(client: Any, photos: PhotoList) -> None:
    """Ask with the standard library's functions alone, since another release may lack ours."""
    for worker, release in client.run(version, "toonfit", on_error="return").items():
        _check_release(worker, release, version("toonfit"))
    for path in islice((path for _, path in islice(photos, WITNESSES) if path.is_file()), 1):
        for worker, sees in client.run(os.path.isfile, str(path), on_error="return").items():
            if sees is not True:
                raise _blind(worker, path)


def _search(client: Any, shared: Any, notify: Notify, tasks: Iterable[Task]) -> Iterator[Outcome]:
    release = version("toonfit")
    work = (partial(_search_on_worker, task, task.path.is_file(), release, shared.key) for task in tasks)
    futures = ((one.args[0], client.submit(one, shared, pure=False)) for one in work)
    for task, future in ahead(futures, UNDER_WAY):
        try:
            yield _result(client, future, notify)
        except distributed.KilledWorker:
            yield failure(task, "each worker that tried it died")


def _result(client: Any, future: Any, notify: Notify) -> Any:
    """Wait for a result, and say so while there is no worker to compute it."""
    said = False
    while True:
        try:
            return future.result(timeout=PATIENCE_SECONDS)
        except TimeoutError:
            if not said and not client.nthreads():
                said = True
                notify(Note("The cluster has no workers left. Waiting for one to join."))
        except (ImportError, AttributeError, TypeError) as error:  # raised while a late worker unpickles the task
            raise ToonfitError(f"A worker cannot run this release ({error}). Install one release on all.") from None


def _prepare(locator: Locator) -> tuple[Locator, list[Note]]:
    notes: list[Note] = []
    return locator.prepared(Resources(locator.weights, notify=notes.append)), notes


def _search_on_worker(task: Task, exists: bool, release: str, run: str, shared: tuple[Locator, object]) -> Outcome:
    """Search a photo, after the checks that a worker that joined late has not had."""
    worker, locator = distributed.get_worker().address, shared[0]
    with _preparing:
        if run not in _prepared:
            _check_release(worker, version("toonfit"), release)
            try:
                _prepare(locator)
            except ToonfitError as error:
                raise ToonfitError(f"The worker {worker} cannot start: {error}") from None
            _prepared.add(run)
    if exists and not task.path.is_file():
        raise _blind(worker, task.path)
    with one_core_each:
        return locator(task)


def _check_release(worker: str, theirs: object, ours: str) -> None:
    if theirs != ours:
        has = f"toonfit {theirs}" if isinstance(theirs, str) else "no toonfit"
        raise ToonfitError(f"The worker {worker} has {has}, not {ours}. Install one release on all.")


def _blind(worker: str, path: object) -> ToonfitError:
    return ToonfitError(f"The worker {worker} cannot see {path}. Mount the photos at the same path on every machine.")
