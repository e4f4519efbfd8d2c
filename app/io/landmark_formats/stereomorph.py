"""StereoMorph's shape files: one for each picture, and named like it. They look like XML, but are not."""

import re
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.landmark_formats.records import (
    MarkedObject,
    MarkedPicture,
    Position,
    marked,
    named_points,
    position_of,
    scale_of,
)
from toonfit.io.tables import plain_text

SIGNATURE = re.compile(r"<shapes\s+type=list")

_MATRIX = re.compile(r"<([^<>/=]+?) type=matrix([^<>]*)>([^<]*)</\1>")
_SCALING = re.compile(r"<scaling(?: [^<>]*)?>([^<]*)<")


def read(text: str, path: Path, name: str) -> list[MarkedPicture]:
    """Read landmarks.pixel, curves.pixel and scaling."""
    if "</shapes>" not in text:
        raise ToonfitError(f"{path} is cut short: it does not end with </shapes>.")
    points = [row for found in _MATRIX.finditer(_element(text, "landmarks.pixel", path)) for row in _rows(found, path)]
    curves = {
        plain_text(found[1]): tuple(point for _, point in _rows(found, path))
        for found in _MATRIX.finditer(_element(text, "curves.pixel", path))
    }
    scale = scale_of(found[1].strip(), str(path)) if (found := _SCALING.search(text)) else None
    specimen = MarkedObject(named_points(points, str(path)), curves, place=str(path))
    return [MarkedPicture(name, marked([specimen]), scale)]


def _element(text: str, tag: str, path: Path) -> str:
    start, end = text.find(f"<{tag} "), text.find(f"</{tag}>")
    if (start < 0) != (end < 0):
        raise ToonfitError(f"{path}: its {tag} is damaged.")
    return "" if start < 0 else text[start : end + len(tag) + 3]


def _rows(matrix: re.Match[str], path: Path) -> list[tuple[str, Position | None]]:
    """Read a matrix of two columns. Rows without names are numbered, as in a TPS."""
    place, attributes = f"{path}, in {matrix[1]}", dict(re.findall(r"([\w.]+)=(\w+)", matrix[2]))
    lines = [line.strip() for line in matrix[3].split("\n") if line.strip()][attributes.get("colnames") == "TRUE" :]
    if attributes.get("ncol", "2") != "2":
        raise ToonfitError(f"{place}: there are {attributes['ncol']} columns, and a photo's points have x and y.")
    has_names, rows = attributes.get("rownames") == "TRUE", []
    for number, line in enumerate(lines, 1):
        cells = line.rsplit(maxsplit=2)
        if len(cells) != 2 + has_names:
            raise ToonfitError(f"{place}: expected {'a name, ' * has_names}x and y, not {line!r}.")
        rows.append((cells[0] if has_names else f"L{number}", position_of(cells[-2], cells[-1], place)))
    return rows
