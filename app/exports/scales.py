"""Real units to a pixel: one number, or a CSV with one for each photo."""

import math
from collections.abc import Collection
from numbers import Real
from pathlib import PureWindowsPath

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import read_table
from toonfit.store.results import Results

_RANGE = 1e-30, 1e30  # wide enough for any unit, and areas stay finite


def read_scales(scale: float | StrPath, results: Results, photos: Collection[str]) -> dict[str, float]:
    """Give every photo its scale. A missing one is an error, since a mix of units and pixels would pass unnoticed."""
    if isinstance(scale, Real):
        return dict.fromkeys(photos, _checked(float(scale), "The scale"))
    scale = path_argument(scale, "A scale that is not a number")
    if not scale.exists():
        raise ToonfitError(f"The scale {scale} is neither a number such as 0.05 nor a CSV file.")
    given: dict[str, float] = {}
    for row in read_table(scale, ("image", "scale")):
        if row.cells.get("scale"):  # a photo that is not exported needs none
            value = _checked(row.number("scale"), f"{row.place}: the scale")
            if given.setdefault(row.text("image"), value) != value:
                raise ToonfitError(f"{row.place}: {row.text('image')} already has another scale.")
    # Cameras reuse file names, so a row for another folder's a.jpg says nothing of this one.
    rows = pair_names((result.image for result in results), list(given), scale, results.root, same_folders=True)
    if missing := [photo for photo in photos if photo not in rows]:
        namesake = next(
            (name for name in given if PureWindowsPath(name).stem == PureWindowsPath(missing[0]).stem), None
        )
        hint = f" Its row for {namesake} is not for {results.photo_path(missing[0])}." if namesake else ""
        raise ToonfitError(f"{scale} gives no scale for {len(missing):,} of the photos, such as {missing[0]}.{hint}")
    values = list(given.values())
    return {photo: values[rows[photo]] for photo in photos}


def _checked(value: float, what: str) -> float:
    if not (math.isfinite(value) and _RANGE[0] < value < _RANGE[1]):
        raise ToonfitError(f"{what} is {value:g}. It must be the length of one pixel, above 0.")
    return float(value)
