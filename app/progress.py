"""How long-running functions tell their caller how far they are, and what they met."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")

Progress: TypeAlias = Callable[[str, int, int], None]  # the stage's name, the steps done, the steps in all


def silent(stage: str, done: int, total: int) -> None:
    pass


def tracked(items: Iterable[T], progress: Progress, stage: str, total: int, done: int = 0) -> Iterator[T]:
    progress(stage, done, total)
    for count, item in enumerate(items, done + 1):
        yield item
        progress(stage, count, total)


class Note(NamedTuple):
    """Something that the user should know, in one line.

    Attributes
    ----------
    text : str
        The message.
    unreadable : bool
        Whether it tells of an input that had to be skipped.
    """

    text: str
    unreadable: bool = False


Notify: TypeAlias = Callable[[Note], None]


def log_note(note: Note) -> None:
    logging.getLogger("toonfit").warning("%s", note.text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
