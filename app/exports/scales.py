"""Real units to a pixel: one number, or a CSV with one for each photo."""

import math
from collections.abc import Collection
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import read_table
from toonfit.store.results import Results

_RANGE = 1e-30, 1e30  # wide enough for any unit, and areas stay finite


def read_scales(scale: float | StrPath, results: Results, photos: Collection[str]) -> dict[str, float]:
    """A scale for every one of the photos. A mix of units and pixels would pass unnoticed, so a gap is an error."""
    if isinstance(scale, int | float):
        return dict.fromkeys(photos, _checked(scale, "The scale"))
    if not Path(scale).exists():
        raise ToonfitError(f"The scale {scale} is neither a number such as 0.05 nor a CSV file.")
    given: dict[str, float] = {}
    for row in read_table(scale, ("image", "scale")):
        if row.cells.get("scale"):  # a photo that is not exported needs none
            value = _checked(row.number("scale"), f"{row.place}: the scale")
            if given.setdefault(row.text("image"), value) != value:
                raise ToonfitError(f"{row.place}: {row.text('image')} already has another scale.")
    places = pair_names((result.image for result in results), list(given), scale, results.root)
    if missing := [photo for photo in photos if photo not in places]:
        raise ToonfitError(f"{scale} gives no scale for {len(missing):,} of the photos, such as {missing[0]}.")
    values = list(given.values())
    return {photo: values[places[photo]] for photo in photos}


def _checked(value: float, what: str) -> float:
    if not (math.isfinite(value) and _RANGE[0] < value < _RANGE[1]):
        raise ToonfitError(f"{what} is {value:g}. It must be the length of one pixel, above 0.")
    return float(value)
