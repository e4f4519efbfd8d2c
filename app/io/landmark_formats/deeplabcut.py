"""DeepLabCut's CollectedData CSV: a row for each picture, under three header rows, or four for several animals."""

import csv
import io
import re
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.landmark_formats.records import (
    PIXEL_CENTRE,
    MarkedObject,
    MarkedPicture,
    marked,
    named_points,
    position_in,
)
from toonfit.io.tables import Row

SIGNATURE = re.compile(r'^[ "]*bodyparts[ "]*([,;\t]).*\n(?:[ ,;\t"]*\n)*[ "]*coords\b', re.IGNORECASE | re.MULTILINE)

_SCENERY = "single"  # the "individual" that holds unique body parts, such as the corners of an arena

_Columns = dict[str, dict[str, dict[str, int]]]  # by individual, body part and axis


def read(text: str, path: Path) -> list[MarkedPicture]:
    """Read each individual as an object. A picture's path is in the first column, or spread over the first three."""
    delimiter = found[1] if (found := SIGNATURE.search(text)) else ","
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(f"{path}, line {reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ToonfitError(f"{path}, line {reader.line_num}: check the quotes ({error}).") from None
    rows = [(place, cells) for place, cells in rows if any(cells)]
    end = next((n for n, (_, cells) in enumerate(rows, 1) if cells[0].lower() == "coords"), 0)
    header = {cells[0].lower(): cells for _, cells in rows[:end]}
    columns = _columns(header, path)
    first = min(index for parts in columns.values() for axes in parts.values() for index in axes.values())
    if len(columns) > 1:
        columns.pop(_SCENERY, None)

    pictures, width = [], len(header["coords"])
    for place, cells in rows[end:]:
        if any(cells[width:]):
            raise ToonfitError(f"{place}: there are more cells than the header has columns.")
        cells.extend([""] * (width - len(cells)))
        objects = []
        for parts in columns.values():
            each = {
                part: Row(f"{place}, {part}", {axis: cells[index] for axis, index in axes.items()}, delimiter != ",")
                for part, axes in parts.items()
            }
            points = named_points(((part, position_in(row, PIXEL_CENTRE)) for part, row in each.items()), place)
            objects.append(MarkedObject(points, place=place))
        pictures.append(MarkedPicture("/".join(filter(None, cells[:first])), marked(objects)))
    return pictures


def _columns(header: dict[str, list[str]], path: Path) -> _Columns:
    columns: _Columns = defaultdict(lambda: defaultdict(dict))
    levels = (header.get(level, ()) for level in ("individuals", "bodyparts", "coords"))
    for index, (individual, part, axis) in enumerate(zip_longest(*levels, fillvalue="")):
        if axis.lower() in ("x", "y") and columns[individual][part].setdefault(axis.lower(), index) != index:
            raise ToonfitError(f"{path} has two {axis} columns for {part!r}. Keep one scorer's.")
    if not columns or any(len(axes) != 2 for parts in columns.values() for axes in parts.values()):
        raise ToonfitError(f"{path}: its coords row must give each body part an x and a y.")
    return columns
