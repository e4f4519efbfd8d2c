"""Running one job on each core. Jobs are threads, since the network and the kernels release the GIL."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn, Spare, spare

A = TypeVar("A")
B = TypeVar("B")
_Parts = deque[tuple[Future[B], Callable[[], B]]]

LOOK_AHEAD = 4  # items under way for each worker: enough that one slow photo idles no core
SHARED_BATCH = 16  # parts of one job at a time, for each worker: the last of a batch may leave cores idle
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # cgroups v2 and v1


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


@contextmanager
def workers(jobs: int | None = None) -> Iterator[MapFn]:
    """A lazy, ordered `map` over `jobs` threads, by default one for each core. Its jobs may call `spread`, not it."""
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise ToonfitError(f"jobs must be a whole number, at least 1, not {jobs!r}.")
    count = int(jobs or usable_cores())
    pool = ThreadPoolExecutor(count, "toonfit")

    def map_fn(function: Callable[[A], B], items: Iterable[A], /) -> Iterator[B]:
        first = list(islice(rest := iter(items), count))
        own = Spare(partial(_shared_map, pool, count), count if len(first) < count else 1)
        futures = (pool.submit(_with_spare, own, partial(function, item)) for item in chain(first, rest))
        yield from (future.result() for future in ahead(futures, LOOK_AHEAD * count))

    with one_core_each:
        try:
            yield map_fn
        finally:
            pool.shutdown(cancel_futures=True)


def _with_spare(own: Spare, job: Callable[[], B]) -> B:
    token = spare.set(own)
    try:
        return job()
    finally:
        spare.reset(token)


def _shared_map(pool: ThreadPoolExecutor, count: int, function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Map within one of a pool's jobs. The caller does whatever no idle thread takes, so it never waits for a turn."""
    rest = iter(items)
    # A helper's turn may come long after. By then `parts` is empty, and keeps no photo in memory.
    while parts := _Parts[B]((Future(), partial(function, item)) for item in islice(rest, SHARED_BATCH * count)):
        if len(parts) == 1:  # it keeps the networks' threads
            yield parts.pop()[1]()
            continue
        futures = [future for future, _ in parts]
        for _ in range(min(count, len(futures)) - 1):
            pool.submit(_work_off, parts)
        _work_off(parts)
        yield from (future.result() for future in futures)


def _work_off(parts: _Parts[B]) -> None:
    with suppress(IndexError):  # none is left
        while True:
            future, part = parts.popleft()
            try:
                future.set_result(_with_spare(Spare(), part))
            except BaseException as error:
                future.set_exception(error)


def ahead(items: Iterable[A], count: int) -> Iterator[A]:
    """The items in order, each given out once `count` have been drawn and not yet given."""
    drawn: deque[A] = deque()
    for item in items:
        drawn.append(item)
        if len(drawn) >= count:
            yield drawn.popleft()
    yield from drawn


class _OneCoreEach:
    """Holds BLAS and OpenCV to the calling thread. Their limits are global, so the last to leave restores them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._restore.enter_context(threadpool_limits(1))
                self._restore.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(0)  # 1 would join OpenCV's threads, which a forked process no longer has
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore.close()


one_core_each = _OneCoreEach()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_core_each.reset)
