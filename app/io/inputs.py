"""Turning what the API is given, paths or arrays, into named drawings and photos."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.io.images import Source, read_drawing
from toonfit.io.listing import PhotoList
from toonfit.io.paths import StrPath, path_of
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.tracing.figures import trace_drawing
from toonfit.progress import Note, Notify, Progress, tracked

T = TypeVar("T")
Sources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source] | PhotoList

MAX_DRAWINGS = 200  # ten are plenty; more than this is nearly always the photo folder, given by mistake


@dataclass(frozen=True)
class Named:
    """Pictures by name. A folder's paths are made on demand, since there may be a million."""

    names: Sequence[str]
    source: Callable[[str], Source]
    root: Path | None = None


def named(sources: Sources, find: Callable[[list[StrPath], list[StrPath]], PhotoList], apart: object = ()) -> Named:
    """Name files as `find` does, leaving out the folders in `apart`. Arrays in a list are named 1, 2 and so on."""
    if isinstance(sources, Mapping):
        return Named(list(sources), sources.__getitem__)
    if not isinstance(sources, PhotoList):
        listed = as_list(sources)
        if len(paths := paths_in(listed)) < len(listed):
            return named({str(number): source for number, source in enumerate(listed, 1)}, find)
        sources = find(paths, paths_in(apart))
    root = sources.root
    return Named(sources.names, lambda name: path_of(root, name), root)


def as_list(sources: Source | Sequence[Source]) -> list[Source]:
    """An array is one picture, never a list of its rows."""
    return [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else list(sources)


def paths_in(sources: object) -> list[StrPath]:
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return [source for source in listed if isinstance(source, str | os.PathLike)]


def by_subfolder(names: Iterable[str]) -> dict[str, list[str]]:
    """Names by their first folder, which is "" for those in none."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("/")[0] if "/" in name else "", []).append(name)
    return groups


def trace_drawings(drawings: Named, map_fn: MapFn, progress: Progress, notify: Notify) -> list[Figure]:
    """The figure in each drawing. One that is unreadable or blank is named and left out."""
    if len(drawings.names) > MAX_DRAWINGS:
        raise ToonfitError(
            f"There are {len(drawings.names):,} drawings, over the limit of {MAX_DRAWINGS}. "
            "Five to ten are enough, and they come before the photos on the command line."
        )

    def trace(name: str) -> Figure | Note:
        try:
            drawing = read_drawing(drawings.source(name))
        except ToonfitError as error:
            return Note(str(error), unreadable=True)
        try:
            return trace_drawing(name, drawing.pixels, drawing.scale)
        except ToonfitError as error:
            return Note(f"{str(error).rstrip('.')}. It was left out.")

    traced = list(tracked(map_fn(trace, drawings.names), progress, "Tracing drawings", len(drawings.names)))
    if not any(isinstance(figure, Figure) for figure in traced):
        raise ToonfitError(" ".join(["No drawing can be used.", *(n.text for n in traced[:3] if isinstance(n, Note))]))
    return list(without_notes(traced, notify))


def without_notes(outcomes: Iterable[T | Note], notify: Notify) -> Iterator[T]:
    """Pass on what worker threads produced, and tell their notes from the calling thread."""
    for outcome in outcomes:
        if isinstance(outcome, Note):
            notify(outcome)
        else:
            yield outcome
