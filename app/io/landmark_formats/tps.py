"""Rohlf's TPS, as tpsDig writes it: numbered landmarks and curves, with y measured up from the bottom edge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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
from toonfit.io.tables import read_table

SIGNATURE = re.compile(r'^[ \t"]*LM3?[ \t]*=', re.IGNORECASE | re.MULTILINE)
REFLECTED = "reflected left to right"  # the comment on a specimen that our export turned back
SWAPPED = "left and right points swapped"  # and what it adds if the model has such names

_KEY = re.compile(r"([A-Za-z]\w*)\s*=(.*)")
_WITHOUT_DATA = ("IMAGE", "ID", "SCALE", "CURVES", "OUTLINES")


@dataclass
class _Field:
    """A KEY=value line, and the words of the lines below it."""

    place: str
    key: str
    value: str
    words: list[tuple[str, str]] = field(default_factory=list)  # each with its file and line

    def count(self) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self.value):
            raise ToonfitError(f"{self.place}: {self.key}= needs a whole number, not {self.value!r}.")
        return int(self.value)

    def positions(self) -> list[Position | None]:
        if len(self.words) != 2 * self.count():
            raise ToonfitError(
                f"{self.place}: {self.key}={self.value} needs {2 * self.count()} coordinates, "
                f"but {len(self.words)} follow."
            )
        pairs = zip(self.words[::2], self.words[1::2], strict=True)
        points = (position_of(x, y, place) for (x, place), (y, _) in pairs)
        return [None if point is None or max(point) <= -1 else point for point in points]  # -1 -1, or -999 -999


def read(text: str, path: Path) -> list[MarkedPicture]:
    """Read each record as an object. Records with one IMAGE= are objects of one picture."""
    records: list[list[_Field]] = []
    for one in _fields(text, path):
        if one.key == "LM3":
            raise ToonfitError(f"{one.place}: these landmarks are three-dimensional, and a photo's have x and y.")
        if one.key == "LM":
            records.append([])
        if records:
            records[-1].append(one)
        elif one.key in _WITHOUT_DATA:
            raise ToonfitError(f"{one.place}: {one.key}= comes before LM=, which must start each specimen.")
    pictures: dict[str, MarkedPicture] = {}
    names = _names_in_key(path.with_suffix(".key.csv"))
    for record in records:
        picture = _picture(record, names)
        if earlier := pictures.get(picture.name):
            if earlier.scale and picture.scale and earlier.scale != picture.scale:
                raise ToonfitError(f"{record[0].place}: {picture.name} has two different scales.")
            picture = replace(picture, objects=earlier.objects + picture.objects, scale=earlier.scale or picture.scale)
        pictures[picture.name] = picture
    return list(pictures.values())


def check_counts(objects: list[MarkedObject]) -> None:
    """Refuse specimens with different counts: a point is known only by its number, so a skipped one shifts the rest."""
    for noun, counts in (
        ("landmarks", [(len(one.points), one.place) for one in objects]),
        ("curves", [(len(one.curves), one.place) for one in objects if one.curves]),
    ):
        for count, place in counts:
            if count != counts[0][0]:
                raise ToonfitError(
                    f"{place}: this specimen has {count} {noun}, and the first has {counts[0][0]}. "
                    "All need the same number. Write a missing point as -1 -1."
                )


def _fields(text: str, path: Path) -> Iterator[_Field]:
    current = None
    for number, raw in enumerate(text.split("\n"), 1):
        line, place = raw.strip(' \t\xa0\ufeff\x1a",;'), f"{path}, line {number}"
        if keyed := _KEY.fullmatch(line):
            if current:
                yield current
            current = _Field(place, keyed[1].upper(), keyed[2].strip().strip('"'))
        elif current and line and not line.startswith("#"):
            words = re.split(r"[,;]?\s+|;", line)
            current.words += [(word, place) for word in (words if len(words) > 1 else line.split(","))]
    if current:
        yield current


def _names_in_key(path: Path) -> list[str]:
    """Read the landmarks' names from the key that our export puts beside a TPS, if there is one."""
    rows = read_table(path, ("number", "landmark")) if path.is_file() else []
    return [row.text("landmark") for row in sorted(rows, key=lambda row: row.number("number"))]


def _picture(record: list[_Field], names: list[str]) -> MarkedPicture:
    start = record[0]
    single: dict[str, _Field] = {}
    curves: dict[str, tuple[Position | None, ...]] = {}
    in_curves = False
    for one in record[1:]:
        if one.key in _WITHOUT_DATA:
            if one.words:
                raise ToonfitError(f"{one.words[0][1]}: expected a line such as LM=12, not {one.words[0][0]!r}.")
            if single.setdefault(one.key, one) is not one:
                raise ToonfitError(f"{one.place}: this specimen has {one.key}= twice. Is an LM= missing?")
        if one.key in ("CURVES", "OUTLINES"):  # an outline's points have no homology
            in_curves = one.key == "CURVES"
        elif one.key == "POINTS" and in_curves:
            curves[f"C{len(curves) + 1}"] = tuple(one.positions())
    if (declared := single.get("CURVES")) and declared.count() != len(curves):
        raise ToonfitError(f"{declared.place}: CURVES={declared.value}, but {len(curves)} follow.")
    if (positions := start.positions()) and len(names) not in (0, len(positions)):
        raise ToonfitError(
            f"{start.place}: there are {len(positions)} landmarks, but the key beside it has {len(names)}."
        )
    points = named_points(((names[n] if names else f"L{n + 1}", one) for n, one in enumerate(positions)), start.place)
    name = next((single[key].value for key in ("IMAGE", "ID") if key in single and single[key].value), None)
    if name is None:
        raise ToonfitError(f"{start.place}: this specimen has no IMAGE= or ID= to say which picture it is on.")
    comment = next((one.value for one in record if one.key == "COMMENT" and one.value.startswith(REFLECTED)), "")
    scale = scale_of(single["SCALE"].value, single["SCALE"].place) if "SCALE" in single else None
    specimen = MarkedObject(points, curves, reflected=bool(comment), swapped=SWAPPED in comment, place=start.place)
    return MarkedPicture(name, marked([specimen]), scale, y_up=True)
