"""The `map` that spreads work over cores, and what a job may do with the cores that its pool leaves idle."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

A = TypeVar("A")
B = TypeVar("B")


class MapFn(Protocol):
    """The built-in `map`, or a thread pool's."""

    def __call__(self, function: Callable[[A], B], items: Iterable[A], /) -> Iterator[B]: ...


class Spare(NamedTuple):
    map_fn: MapFn = map  # shares a job's parts with idle threads
    network_threads: int = 1  # more where there are fewer jobs than cores


spare = ContextVar("spare", default=Spare())  # noqa: B039 - immutable. A pool sets it for each of its jobs


def spread(function: Callable[[A], B], items: Iterable[A], /) -> Iterator[B]:
    """Map over the independent parts of one job, in order. Idle cores join in, and the results are the same."""
    return spare.get().map_fn(function, items)
