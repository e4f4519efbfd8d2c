"""Our own forms: a table with a row for each point, and a mapping in Python."""

import os
import re
from collections import defaultdict
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.landmark_formats.records import (
    MarkedObject,
    MarkedPicture,
    Position,
    add_point,
    marked,
    named_points,
    position_in,
)
from toonfit.io.tables import plain_text, read_table
from toonfit.landmarks.shape.named_points import Marks

MAPPING = "The list of landmarks"


def columns_in(head: str) -> tuple[str, str]:
    """Tell from a table's first lines what it calls the columns of the picture and of the point's name."""
    lines = (set(re.findall(r"\w+", line)) for line in head.lower().split("\n"))
    header = next((words for words in lines if {"x", "y"} <= words and words & {"drawing", "image"}), {"drawing"})
    picture = "drawing" if "drawing" in header else "image"
    return picture, "landmark" if "landmark" in header and "name" not in header else "name"


def read(path: Path, picture_column: str, name_column: str) -> list[MarkedPicture]:
    """Read a table. Beside `image`, a column `object` tells the objects of one picture apart."""
    points: dict[str, dict[str, dict[str, Position | None]]] = defaultdict(lambda: defaultdict(dict))
    lines: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for row in read_table(path, (picture_column, name_column, "x", "y")):
        picture, name = row.text(picture_column), plain_text(row.text(name_column))
        number = row.cells.get("object", "") if picture_column == "image" else ""
        add_point(points[picture][number], name, position_in(row), row.place)
        lines[picture, number][name] = row.place

    def object_of(picture: str, number: str) -> MarkedObject:
        own = lines[picture, number]
        return MarkedObject(points[picture][number], place=next(iter(own.values())), lines=own)

    return [MarkedPicture(name, marked(object_of(name, number) for number in own)) for name, own in points.items()]


def from_mapping(marks: Marks) -> list[MarkedPicture]:
    try:
        given = {
            os.fspath(picture): [(name.strip(), (float(x), float(y))) for name, (x, y) in points.items()]
            for picture, points in marks.items()
        }
    except (AttributeError, TypeError, ValueError):
        raise ToonfitError('Give the landmarks as {"drawing.png": {"name": (x, y)}}, or as a file.') from None
    return [
        MarkedPicture(name, marked([MarkedObject(named_points(points, MAPPING), place=MAPPING)]))
        for name, points in given.items()
    ]
