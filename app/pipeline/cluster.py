"""Spreading the photos over a dask.distributed cluster, whose workers see them at the same paths."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from toonfit.base.errors import ToonfitError
from toonfit.parallel import ahead, one_core_each
from toonfit.pipeline.locator import Locator, Outcome, Search, Task, failure
from toonfit.progress import log_note

try:
    import distributed
    from distributed.comm.core import CommClosedError
except ImportError:
    raise ToonfitError('--scheduler needs the cluster extra. In a clone of toonfit: pip install ".[cluster]"') from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 120  # for the first worker to join, which a batch queue may delay
UNDER_WAY = 2000  # photos: enough to keep several hundred cores busy, and about 60 MB of finished outcomes


@contextmanager
def cluster_search(address: str, locator: Locator, root: Path) -> Iterator[Search]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToonfitError(f"No dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise ToonfitError(f"The scheduler at {address} has no workers.") from None
        # As a task's result, the models reach each worker once, and come back if their holders die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(partial(_checked, locator, root, version("toonfit")), pure=False)
        if refusal := shared.exception():
            raise ToonfitError(f"A worker cannot start: {refusal}")

        def search(tasks: Iterable[Task]) -> Iterator[Outcome]:
            futures = ((task, client.submit(partial(_search, task), shared, pure=False)) for task in tasks)
            return (_outcome(task, future) for task, future in ahead(futures, UNDER_WAY))

        try:
            yield search
        except (distributed.CancelledError, distributed.client.ClosedClientError, CommClosedError):
            raise ToonfitError(f"The cluster at {address} was lost. The same command continues from here.") from None


def _checked(locator: Locator, root: Path, release: str) -> Locator:
    if version("toonfit") != release:
        raise ToonfitError(f"it has toonfit {version('toonfit')}, not {release}. Install one release on all.")
    if not root.is_dir():
        raise ToonfitError(f"it cannot see {root}. Mount the photos at the same path on every machine.")
    locator.prepare(log_note)
    return locator


def _search(task: Task, locator: Locator) -> Outcome:
    with one_core_each:
        return locator(task)


def _outcome(task: Task, future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except distributed.KilledWorker:
        return failure(task, "each worker that tried it died")
    return outcome
