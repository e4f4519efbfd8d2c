"""What every landmark format is read into."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from toonfit.base.errors import ToonfitError
from toonfit.io.pairing import pair_names
from toonfit.io.tables import Row, plain_text

Position: TypeAlias = tuple[float, float]

PIXEL_CENTRE = 0.5  # added to the coordinates of a format that puts the first pixel's centre at 0
EDGE_TOLERANCE = 0.02  # of a picture's size: a click on an outline that touches the frame may land just outside
_ORIGIN_REACH = 0.02  # of a picture's size: a specimen wholly this near the origin is in other units than pixels
_NO_VALUE = ("", "na", "nan", "n/a", "#n/a", "?")


@dataclass(frozen=True)
class MarkedObject:
    """One object's landmarks and curves, in the user's order. A missing point is None."""

    points: Mapping[str, Position | None]
    curves: Mapping[str, tuple[Position | None, ...]] = field(default_factory=dict)
    label: str | None = None  # its class, where the file names one
    reflected: bool = False  # x runs from the right edge, as for a mirrored specimen in our TPS export
    swapped: bool = False  # and its left and right points have changed places
    place: str = field(default="", compare=False)  # the file and line, to start a message with
    lines: Mapping[str, str] = field(default_factory=dict, compare=False)  # the same for each point, in a table

    @property
    def positions(self) -> list[Position]:
        """Every point that is not missing, with those of the curves."""
        along = (point for curve in self.curves.values() for point in curve)
        return [point for point in (*self.points.values(), *along) if point is not None]

    def place_of(self, name: str) -> str:
        return self.lines.get(name, self.place)


@dataclass(frozen=True)
class MarkedPicture:
    """One picture's objects, in the file's coordinates. `in_pixels` gives them in ours."""

    name: str  # as the file spells it
    objects: tuple[MarkedObject, ...]  # none if it has not been digitised
    scale: float | None = None  # the length of one pixel, in the user's unit
    size: tuple[int, int] | None = None  # of the picture that was marked, where the file says
    y_up: bool = False

    def in_pixels(self, width: int, height: int) -> list[MarkedObject]:
        """Convert the objects to a picture of this size, with y down, and check that they lie on it."""
        reaches = [
            max(abs(x), abs(y)) for one in self.objects for x, y in one.positions
        ]  # a tray's corner may hold one
        if len(reaches) > 2 and max(reaches) < _ORIGIN_REACH * max(self.size or (width, height)):
            raise ToonfitError(
                f"{self.objects[0].place}: the points of {self.name} all lie in its very corner. "
                "Give them in pixels, as they were before scaling or alignment."
            )
        return [self._converted(one, width, height) for one in self.objects]

    def _converted(self, one: MarkedObject, width: int, height: int) -> MarkedObject:
        if one.swapped:
            raise ToonfitError(
                f"{one.place}: this specimen's left and right points were swapped for analysis. "
                "Give the file of the same name in as-photographed."
            )
        # LabelMe cannot open an SVG, so its user marks a PNG copy, which may have any size.
        across, down = (width / self.size[0], height / self.size[1]) if self.size else (1, 1)
        if not math.isclose(across, down, rel_tol=EDGE_TOLERANCE):
            raise ToonfitError(f"{one.place} was marked on a picture of other proportions than {self.name}.")

        def moved(name: str, point: Position | None) -> Position | None:
            if point is None:
                return None
            x, y = point[0] * across, point[1] * down
            if not (abs(x / width - 0.5) <= 0.5 + EDGE_TOLERANCE and abs(y / height - 0.5) <= 0.5 + EDGE_TOLERANCE):
                raise ToonfitError(
                    f"{one.place_of(name)}: {name!r} at {point[0]:g}, {point[1]:g} is outside {self.name}, "
                    f"which has {width} x {height} pixels."
                )
            return width - x if one.reflected else x, height - y if self.y_up else y

        points = {name: moved(name, point) for name, point in one.points.items()}
        curves = {name: tuple(moved(name, point) for point in curve) for name, curve in one.curves.items()}
        return replace(one, points=points, curves=curves, reflected=False)


@dataclass(frozen=True)
class LandmarkFile:
    """The pictures of a landmark file or folder, in its order."""

    origin: str  # to start a message with
    pictures: tuple[MarkedPicture, ...]
    whole_study: bool = True  # whether it is normal for it to name more pictures than are at hand

    @property
    def objects(self) -> list[MarkedObject]:
        return [one for picture in self.pictures for one in picture.objects]

    @property
    def labels(self) -> frozenset[str]:
        """The classes that it names."""
        return frozenset(one.label for one in self.objects if one.label)

    def pair(self, photos: Iterable[str], root: Path | None = None) -> dict[str, MarkedPicture]:
        """Give the record of each photo that has one, in the file's order. Case counts only to tell two names apart."""
        photos, names = list(photos), [picture.name for picture in self.pictures]
        indices = pair_names(photos, names, self.origin, root)
        if left := sorted(set(range(len(names))) - set(indices.values())):
            spellings = defaultdict(list)
            for photo in photos:
                spellings[photo.lower()].append(photo)
            free = {key: own[0] for key, own in spellings.items() if len(own) == 1 and own[0] not in indices}
            lowered = pair_names(free, [names[n].lower() for n in left], self.origin, root and Path(str(root).lower()))
            indices |= {free[key]: left[index] for key, index in lowered.items()}
        return {photo: self.pictures[indices[photo]] for photo in sorted(indices, key=indices.__getitem__)}


def named_points(points: Iterable[tuple[str, Position | None]], place: str) -> dict[str, Position | None]:
    """Collect one object's points by name."""
    collected: dict[str, Position | None] = {}
    for name, point in points:
        add_point(collected, name, point, place)
    return collected


def add_point(points: dict[str, Position | None], name: str, point: Position | None, place: str) -> None:
    """Add a point under its normalised name, which must not stand for another position already."""
    if not (name := plain_text(name)):
        raise ToonfitError(f"{place}: a point has no name.")
    if points.setdefault(name, point) != point:
        raise ToonfitError(f"{place}: {name!r} is marked twice on one object. Give each point its own name.")


def position_in(row: Row, shift: float = 0) -> Position | None:
    """Read a row's x and y. A point is missing if both are blank or NA."""
    if all(row.cells.get(axis, "").lower() in _NO_VALUE for axis in "xy"):
        return None
    return row.number("x") + shift, row.number("y") + shift


def position_of(x: str, y: str, place: str, shift: float = 0) -> Position | None:
    """Read two numbers, which may have decimal commas."""
    return position_in(Row(place, {"x": x, "y": y}, decimal_comma=True), shift)


def scale_of(text: str, place: str) -> float | None:
    """Read the length of a pixel. Blank, NA and 0 all say that none was set."""
    if text.lower() in _NO_VALUE:
        return None
    if (scale := Row(place, {"the scale": text}, decimal_comma=True).number("the scale")) < 0:
        raise ToonfitError(f"{place}: the scale is {text}. It must be the length of one pixel, above 0.")
    return scale or None


def marked(objects: Iterable[MarkedObject]) -> tuple[MarkedObject, ...]:
    """Keep the objects that have a point."""
    return tuple(one for one in objects if one.positions)
