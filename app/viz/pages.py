"""HTML pages that open from a folder, with no server and no network."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from toonfit.io.files import write_bytes
from toonfit.io.paths import StrPath, relative_path
from toonfit.store.results import PhotoResult
from toonfit.store.results_schema import Box
from toonfit.viz.overlay import SMALLEST_MARKED, SURE

_Rings: TypeAlias = list[list[float]]  # each ring's x and y in turn
_Landmark: TypeAlias = tuple[str, float, float, bool]  # its name and position, and whether it is sure


class Card(NamedTuple):
    """One photo in a gallery. All of it is shown as text."""

    name: str
    score: float
    caption: str
    picture: str  # a URL relative to the page, a data: URL, or "" for none


class Overlay(NamedTuple):
    """What the viewer draws over a photo, in its pixels."""

    url: str  # of the photo itself, relative to the page
    width: int
    height: int
    objects: list[tuple[_Rings, list[_Landmark], Box]]
    truth: list[_Rings]

    @classmethod
    def of(cls, result: PhotoResult, photo: Path, folder: Path, truth: Sequence[Sequence[ArrayLike]] = ()) -> "Overlay":
        """Describe a result for a page that will lie in `folder`. `truth` holds each true object's rings."""
        url = quote(os.fsencode(relative_path(photo.resolve(), folder.resolve())))
        objects = [
            (_flat(one.outline), [(at.name, at.x, at.y, at.confidence >= SURE) for at in one.landmarks], one.box)
            for one in result.instances
        ]
        return cls(url, result.width, result.height, objects, list(map(_flat, truth)))

    @property
    def points(self) -> int:
        return sum(sum(map(len, rings)) // 2 + len(marks) for rings, marks, _ in self.objects)


def render(template: str, **values: object) -> str:
    """Fill a page from the templates folder, escaping every value."""
    return _templates().get_template(template).render(values)


def write_gallery(
    path: StrPath,
    title: str,
    summary: str,
    cards: Sequence[Card],
    overlays: Mapping[str, Overlay] = MappingProxyType({}),
    *,
    measure: str = "score",
    worst_first: bool = False,
) -> None:
    """Write a gallery that sorts by `measure` or name, filters by text, and shows one page of cards at a time.

    A click opens a viewer: on the photo itself if `overlays` has the card's name, or else on the card's picture.
    """
    data = {"cards": cards, "overlays": dict(overlays), "smallest_marked": SMALLEST_MARKED}
    page = render("gallery.html", title=title, summary=summary, measure=measure, worst_first=worst_first, **data)
    write_bytes(path, page.encode(errors="backslashreplace"))


def _flat(rings: Sequence[ArrayLike]) -> _Rings:
    return [np.asarray(ring, float).round(1).ravel().tolist() for ring in rings]


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
