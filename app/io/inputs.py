"""Turning what the API is given, paths or arrays, into named drawings and photos."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

from toonfit.base.errors import ToonfitError
from toonfit.io.images import Source, is_source
from toonfit.io.listing import PhotoList
from toonfit.io.paths import StrPath, path_of
from toonfit.progress import Note, Notify, log_note

T = TypeVar("T")
Sources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source] | PhotoList

MAX_DRAWINGS = 200  # ten are plenty; more than this is nearly always the photo folder, given by mistake
MAX_EXAMPLES = 500  # with those that a person marked. A model keeps up to 2 MB of each


@dataclass(frozen=True)
class Named:
    """Pictures by name. A folder's paths are made on demand, since there may be a million."""

    names: Sequence[str]
    source: Callable[[str], Source]
    root: Path | None = None


class Finder(Protocol):
    """`find_photos` or `find_drawings`."""

    def __call__(self, inputs: list[StrPath], exclude: list[StrPath], /, *, notify: Notify) -> PhotoList: ...


def named(sources: Sources, find: Finder, apart: object = (), notify: Notify = log_note) -> Named:
    """Name files as `find` does, leaving out the folders in `apart`. Arrays in a list are named 1, 2 and so on."""
    if isinstance(sources, Mapping):
        if not all(isinstance(name, str) for name in sources):
            raise ToonfitError("The keys of a mapping of pictures are their names, and must be text.")
        return Named(list(sources), sources.__getitem__)
    if not isinstance(sources, PhotoList):
        listed = as_list(sources)
        if len(paths := paths_in(listed)) < len(listed):
            return named({str(number): source for number, source in enumerate(listed, 1)}, find)
        sources = find(paths, paths_in(apart), notify=notify)
    root = sources.root
    return Named(sources.names, lambda name: path_of(root, name), root)


def as_list(sources: Source | Sequence[Source]) -> list[Source]:
    """One picture or several, as a list. An array is one picture, never a list of its rows."""
    given: list[object] = list(sources) if isinstance(sources, Iterable) and not is_source(sources) else [sources]
    if wrong := [type(one).__name__ for one in given if not is_source(one)]:
        raise ToonfitError(f"A picture is a path, an array or a PIL image, not {wrong[0]}.")
    return [one for one in given if is_source(one)]


def paths_in(sources: object) -> list[StrPath]:
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return [source for source in listed if isinstance(source, str | os.PathLike)]


def by_subfolder(names: Iterable[str]) -> dict[str, list[str]]:
    """Names by their first folder, which is "" for those in none."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("/")[0] if "/" in name else "", []).append(name)
    return groups


def without_notes(outcomes: Iterable[T | Note], notify: Notify) -> Iterator[T]:
    """Pass on what worker threads produced, and tell their notes from the calling thread."""
    for outcome in outcomes:
        if isinstance(outcome, Note):
            notify(outcome)
        else:
            yield outcome
