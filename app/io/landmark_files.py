"""Reading the points that a user named on a drawing, from LabelMe JSON or a CSV."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.images import read_drawing
from toonfit.io.inputs import Named
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import plain_text, read_table, read_text
from toonfit.io.truth.labelme import LabelMe
from toonfit.landmarks.model import MAX_NAMED
from toonfit.landmarks.shape.named_points import Marks as Marks

EDGE_TOLERANCE = 0.02  # of a drawing's size: a click on an outline that touches the frame may land just outside


class _Mark(NamedTuple):
    place: str  # to start a message with
    drawing: str
    name: str
    x: float
    y: float
    page: tuple[int, int] | None = None  # the size of the picture that was marked, where the file says


def read_marks(source: StrPath | Marks, drawings: Named) -> Marks:
    """Read points, pair them with the drawings and check that they lie on them."""
    origin = "The list of landmarks" if isinstance(source, Mapping) else str(source)
    marks = [mark._replace(name=plain_text(mark.name)) for mark in _marks_in(source)]
    if not marks:
        raise ToonfitError(f"{origin} has no points.")
    if (count := len({mark.name for mark in marks})) > MAX_NAMED:
        raise ToonfitError(f"{origin} names {count:,} points, over the limit of {MAX_NAMED}.")
    _check_spellings(marks)
    given = list(dict.fromkeys(mark.drawing for mark in marks))
    paired = {given[index]: name for name, index in pair_names(drawings.names, given, origin, drawings.root).items()}
    pictures = {name: read_drawing(drawings.source(name), 64) for name in paired.values()}

    points: dict[str, dict[str, tuple[float, float]]] = {name: {} for name in pictures}
    for mark in marks:
        if mark.drawing not in paired:
            raise ToonfitError(f"{mark.place}: {mark.drawing!r} is not one of the drawings.")
        drawing = paired[mark.drawing]
        point = _on_drawing(mark, pictures[drawing].width, pictures[drawing].height)
        if points[drawing].setdefault(mark.name, point) != point:
            raise ToonfitError(
                f"{mark.place}: {mark.name!r} is marked twice on {drawing}. Give each point its own name."
            )
    return points


def _check_spellings(marks: Sequence[_Mark]) -> None:
    """Refuse names that differ only in case, unless one drawing has both and so shows them to be two points."""
    drawings: dict[str, set[str]] = defaultdict(set)
    for mark in marks:
        drawings[mark.name].add(mark.drawing)
    spellings: dict[str, str] = {}
    for mark in marks:
        first = spellings.setdefault(mark.name.casefold(), mark.name)
        if not drawings[first] & drawings[mark.name]:
            raise ToonfitError(
                f"{mark.place}: {mark.name!r} is spelled {first!r} on another drawing. Use one spelling."
            )


def _marks_in(source: StrPath | Marks) -> Iterator[_Mark]:
    if isinstance(source, Mapping):
        try:
            marks = [
                _Mark("The list of landmarks", os.fspath(drawing), name.strip(), float(x), float(y))
                for drawing, points in source.items()
                for name, (x, y) in points.items()
            ]
        except (AttributeError, TypeError, ValueError):
            raise ToonfitError('Give the landmarks as {"drawing.png": {"name": (x, y)}}, or as a file.') from None
        yield from marks
    elif path_argument(source, "The landmarks").suffix.lower() == ".json":
        yield from _labelme_marks(Path(source))
    else:
        for row in read_table(source, ("drawing", "name", "x", "y")):
            yield _Mark(row.place, row.text("drawing"), row.text("name"), row.number("x"), row.number("y"))


def _labelme_marks(path: Path) -> Iterator[_Mark]:
    try:
        file = msgspec.json.decode(read_text(path), type=LabelMe, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ToonfitError(f"{path} is not a LabelMe file: {error}") from None
    page = (file.image_width, file.image_height) if file.image_width and file.image_height else None
    for shape in file.shapes:
        if shape.shape_type == "point":
            if len(shape.points) != 1 or not shape.label.strip():
                raise ToonfitError(f"{path}: each point needs a label and one position.")
            yield _Mark(str(path), file.image_path, shape.label.strip(), *shape.points[0], page)


def _on_drawing(mark: _Mark, width: int, height: int) -> tuple[float, float]:
    # LabelMe cannot open an SVG, so its user marks a PNG copy, which may have any size.
    across, down = (width / mark.page[0], height / mark.page[1]) if mark.page else (1, 1)
    if not math.isclose(across, down, rel_tol=EDGE_TOLERANCE):
        raise ToonfitError(f"{mark.place} was marked on a picture of other proportions than {mark.drawing}.")
    x, y = mark.x * across, mark.y * down
    if not (abs(x / width - 0.5) <= 0.5 + EDGE_TOLERANCE and abs(y / height - 0.5) <= 0.5 + EDGE_TOLERANCE):
        raise ToonfitError(
            f"{mark.place}: {mark.name!r} at {mark.x:g}, {mark.y:g} is outside {mark.drawing}, "
            f"which has {width} x {height} pixels."
        )
    return x, y
