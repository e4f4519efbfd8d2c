"""HTML pages that open from a folder, with no server and no network."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2

from toonfit.io.files import write_bytes
from toonfit.io.paths import StrPath


class Card(NamedTuple):
    """One photo in a gallery. All of it is shown as text."""

    name: str
    score: float
    caption: str
    picture: str  # a URL relative to the page, a data: URL, or "" for none


def render(template: str, **values: object) -> str:
    """Fill a page from the templates folder, escaping every value."""
    return _templates().get_template(template).render(values)


def write_gallery(
    path: StrPath, title: str, summary: str, cards: Sequence[Card], *, measure: str = "score", worst_first: bool = False
) -> None:
    """Write a gallery that sorts by `measure` or name, filters by text, and shows one page of cards at a time."""
    page = render("gallery.html", title=title, summary=summary, cards=cards, measure=measure, worst_first=worst_first)
    write_bytes(path, page.encode(errors="backslashreplace"))


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
