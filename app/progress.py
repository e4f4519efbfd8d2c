"""How long-running functions tell their caller how far they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

T = TypeVar("T")

Progress: TypeAlias = Callable[[str, int, int], None]  # the stage's name, the steps done, the steps in all


def silent(stage: str, done: int, total: int) -> None:
    pass


def tracked(items: Iterable[T], progress: Progress, stage: str, total: int, done: int = 0) -> Iterator[T]:
    progress(stage, done, total)
    for count, item in enumerate(items, done + 1):
        yield item
        progress(stage, count, total)
