"""Real units to a pixel: one number, a file with one for each photo, two points and a length, or a ruler."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path, PureWindowsPath

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.exports.category import Category
from toonfit.exports.dataset import Dataset, Photo
from toonfit.exports.ruler import RulerError, TickSpacing, read_ruler
from toonfit.io.arguments import path_argument
from toonfit.io.landmark_formats import open_landmarks, tps
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import Row, plain_text, read_table, read_text
from toonfit.store.results import Results

_RANGE = 1e-30, 1e30  # wide enough for any unit, and areas stay finite
_POSITION = re.compile(r"(\d+(?:\.\d+)?), ?(\d+(?:\.\d+)?)")
_BAR = ("x1", "y1", "x2", "y2", "length")

_Measure = Callable[[Photo], float | str]  # a photo's scale, or why it has none


def set_scales(dataset: Dataset, scale: float | StrPath | None, points: str | None, ruler: str | None) -> None:
    """Give every photo its scale, or leave it out by name, since a mix of units and pixels would pass unnoticed.

    A file of scales comes first, so that it can supply those that cannot be measured.
    """
    if sum([isinstance(scale, Real), points is not None, ruler is not None]) > 1:
        raise ToonfitError("Give one of a scale, two points and a ruler. Only a file of scales can go with another.")
    if isinstance(scale, Real):
        dataset.scales = dict.fromkeys(dataset.counts, _checked(float(scale), "The scale"))
        return
    measure: _Measure | None = None
    if points is not None:
        measure = _Distance.parse(points, dataset.categories.values()).scale_in
    elif ruler is not None:
        measure = partial(_from_ruler, TickSpacing.parse(ruler))
    listed = {}
    if scale is not None:
        listed = _from_file(scale, dataset.corrections.results, () if measure else dataset.counts)
    if measure:
        for photo, outcome in dataset.each(lambda photo: listed.get(photo.name) or measure(photo), "Reading scales"):
            if isinstance(outcome, str):
                del dataset.counts[photo.name]
                dataset.left_out[photo.name] = f"no scale: {outcome}"
                dataset.unscaled.append(f"{photo.name} has no scale: {outcome}.")
            else:
                listed[photo.name] = outcome
    dataset.scales = {photo: listed[photo] for photo in dataset.counts if photo in listed}


def _from_ruler(spacing: TickSpacing, photo: Photo) -> float | str:
    try:
        return read_ruler(photo.pixels(), spacing)
    except RulerError as error:
        return str(error)


@dataclass(frozen=True)
class _Distance:
    """A known length between two named landmarks, or between two positions that are the same in every photo."""

    ends: tuple[str, str]
    length: float
    pixels: float | None  # between two positions

    @classmethod
    def parse(cls, text: object, categories: Collection[Category]) -> "_Distance":
        *ends, length = map(plain_text, str(text).split(":"))
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ToonfitError(f"{text!r} must be two points and a length, as in L1:L2:10 or 40,900:540,905:10.")
        size = _checked(Row(repr(text), {"the length": length}, True).number("the length"), "The length")
        if any(set(ends) <= set(category.own_names) for category in categories):
            return cls((ends[0], ends[1]), size, None)
        positions = [[float(found[1]), float(found[2])] for end in ends if (found := _POSITION.fullmatch(end))]
        if len(positions) < 2 or positions[0] == positions[1]:
            raise ToonfitError(
                f"{ends[0]!r} and {ends[1]!r} are neither two landmarks of a model nor two positions x,y."
            )
        return cls((ends[0], ends[1]), size, math.dist(*positions))

    def scale_in(self, photo: Photo) -> float | str:
        """Measure a photo's scale. Where several objects show both landmarks, their median counts."""
        if self.pixels:
            return self.length / self.pixels
        distances = []
        for one in photo.specimens:
            ends = [point for point, name in enumerate(one.category.own_names) if name in self.ends]
            if len(ends) == 2 and (one.visibility[ends] == 2).all():
                distances.append(math.dist(*one.landmarks[ends]))
        if not distances or not min(distances):
            return f"{self.ends[0]} and {self.ends[1]} are not both placed with confidence, and apart"
        return self.length / float(np.median(distances))


def _from_file(source: object, results: Results, needed: Collection[str]) -> dict[str, float]:
    """Read photos' scales from a table, a TPS or a folder of them. It must have those that are `needed`."""
    path = path_argument(source, "A scale that is not a number")
    if not path.exists():
        raise ToonfitError(f"The scale {path} is neither a number such as 0.05 nor a CSV or TPS file.")
    photos = [result.image for result in results]
    if path.is_dir() or tps.SIGNATURE.search(read_text(path)):
        file = open_landmarks(path)
        given = {one.name: _checked(one.scale, f"{path}: the scale") for one in file.pictures if one.scale}
        paired = {photo: one.name for photo, one in file.pair(photos, results.root).items() if one.scale}
    else:
        given = _from_table(path)
        names = list(given)
        # Cameras reuse file names, so a row for another folder's a.jpg says nothing of this one.
        rows = pair_names(photos, names, path, results.root, same_folders=True)
        paired = {photo: names[row] for photo, row in rows.items()}
    if missing := [photo for photo in needed if photo not in paired]:
        stem, hint = PureWindowsPath(missing[0]).stem, ""
        if namesake := next((name for name in given if PureWindowsPath(name).stem == stem), None):
            hint = f" Its row for {namesake} is not for {results.photo_path(missing[0])}."
        elif len(set(given.values())) == 1:
            hint = f" If all were taken at its one magnification, give --scale {max(given.values())}."
        raise ToonfitError(f"{path} gives no scale for {len(missing):,} of the photos, such as {missing[0]}.{hint}")
    return {photo: given[name] for photo, name in paired.items()}


def _from_table(path: Path) -> dict[str, float]:
    """Read each row's scale, or the two ends and the length of a scale bar. A photo that is not exported needs none."""
    rows = read_table(path, ("image",))
    if rows and not any("scale" in row.cells or "length" in row.cells for row in rows):
        raise ToonfitError(f"{path} needs the column scale, or the columns {', '.join(_BAR)}.")
    given: dict[str, float] = {}
    for row in rows:
        if row.cells.get("scale"):
            value = row.number("scale")
        elif row.cells.get("x1"):
            x1, y1, x2, y2, length = map(row.number, _BAR)
            value = length / (math.hypot(x2 - x1, y2 - y1) or math.nan)
        else:
            continue
        if given.setdefault(row.text("image"), _checked(value, f"{row.place}: the scale")) != value:
            raise ToonfitError(f"{row.place}: {row.text('image')} already has another scale.")
    return given


def _checked(value: float, what: str) -> float:
    if not (math.isfinite(value) and _RANGE[0] < value < _RANGE[1]):
        raise ToonfitError(f"{what} is {value:g}. It must be a length above 0.")
    return float(value)
