"""Reading a photo's scale from a ruler in it, given the spacing of the ruler's smallest ticks.

A ruler often has two scales, and its finest ticks may blur away. So a row of ticks is believed only if its major ticks
fall on round lengths, and if the ruler's other rows then measure round lengths too.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from toonfit.base.arrays import Pixels
from toonfit.base.errors import ToonfitError
from toonfit.exports.ticks import MIN_TICKS, TickRow, find_tick_rows
from toonfit.io.tables import plain_text

_INCH = 25.4
_MILLIMETRES = {"um": 0.001, "µm": 0.001, "μm": 0.001, "mm": 1, "cm": 10, "in": _INCH, "inch": _INCH}
_SPACING = re.compile(r"(\d{1,6}(?:[.,]\d{1,6})?|\.\d{1,6})(?:/([1-9]\d{0,3}))? ?(\w+)")
_MANY = 2 * MIN_TICKS  # a shorter row may be bristles or lettering, with longer ones in the right places by chance
_AGREEMENT = 0.02  # rows agree, and a row is even, to within this share
# With no second scale to check against, the ticks' length in spacings tells millimetres from a coarser decimal scale.
_FINE_MM = 2
_SHORTEST_FINE, _LONGEST_COARSE = 1.7, 2.5
_COARSE_PIXELS = 12  # beside crisp ticks this far apart, millimetres would show even if these were tenths of an inch


class RulerError(ToonfitError):
    """The ruler in one photo cannot be read with certainty."""


@dataclass(frozen=True)
class TickSpacing:
    size: float
    unit: str

    @classmethod
    def parse(cls, text: object) -> "TickSpacing":
        found = _SPACING.fullmatch(plain_text(str(text)).lower())
        if not found or found[3] not in _MILLIMETRES or not (size := float(found[1].replace(",", "."))):
            raise ToonfitError(
                f"The ruler {text!r} must be its smallest ticks' spacing in um, mm, cm or in, as in 1mm or 1/16in."
            )
        return cls(size / int(found[2] or 1), found[3])

    def __str__(self) -> str:
        return f"{self.size:g} {self.unit}"

    @property
    def millimetres(self) -> float:
        return self.size * _MILLIMETRES[self.unit]

    @property
    def imperial(self) -> bool:
        return _MILLIMETRES[self.unit] == _INCH


def read_ruler(pixels: Pixels, spacing: TickSpacing) -> float:
    """Measure one pixel's length in the unit of `spacing`, or raise RulerError with the reason."""
    rows = find_tick_rows(pixels)
    if not rows:
        raise RulerError(f"found no ruler with {MIN_TICKS} or more even ticks, at least 3 pixels apart")
    believed = [row for row in rows if _is_scale(row, rows, spacing)]
    if not believed:
        seen = "; ".join(map(_described, sorted(rows, key=lambda row: -row.count)[:3]))
        raise RulerError(f"no row of ticks is clearly a ruler's {spacing} scale (found {seen})")
    best = max(believed, key=lambda row: row.count)
    if other := next((row for row in believed if not _agree(row.spacing, best.spacing)), None):
        raise RulerError(f"ticks {best.spacing:.1f} and {other.spacing:.1f} pixels apart may both be {spacing}")
    if best.taper > _AGREEMENT:
        raise RulerError(f"the ruler's spacing changes by {best.taper:.0%} along it, so it is tilted or bent")
    return spacing.size / best.spacing


def _is_scale(row: TickRow, rows: Sequence[TickRow], spacing: TickSpacing) -> bool:
    """Whether it is safe to take a row's ticks as `spacing` apart."""
    size = spacing.size if spacing.imperial else spacing.millimetres
    binary = spacing.imperial and size < 1 and _is_binary(row.majors, size)
    if not (binary or _is_decimal(row, size)) or not (row.crisp or row.count >= _MANY):
        return False
    others = [other for other in rows if not _agree(other.spacing, row.spacing)]
    beside = [other for other in others if _could_share_ruler(row, other)]
    if not all(_is_round(other, spacing.millimetres * other.spacing / row.spacing) for other in beside):
        return False
    if any(5 in other.majors for other in beside) or (_has_fives(row) and beside):
        return True
    if binary and row.majors:  # the inch must be the longest tick, in a row long enough to show a longer one
        longest = max(other.majors[-1] * other.spacing for other in (row, *beside))
        return _agree(longest * size, row.spacing) and row.count >= 3 * row.majors[-1]
    fine = spacing.millimetres < _FINE_MM
    in_proportion = row.width > _SHORTEST_FINE if fine else row.width < _LONGEST_COARSE
    if _has_fives(row):
        return in_proportion or (fine and row.crisp and row.spacing >= _COARSE_PIXELS)
    return in_proportion and row.crisp and not others


def _could_share_ruler(row: TickRow, other: TickRow) -> bool:
    """Whether another row is a graduated scale along this one."""
    return bool(other.majors) and row.is_parallel_to(other.step) and other.count >= _MANY


def _is_round(row: TickRow, millimetres: float) -> bool:
    """Whether rulers are made with this spacing and these major ticks."""
    inches = millimetres / _INCH
    decimal = any(_leads_with(size, (1, 2, 2.5, 5)) and _is_decimal(row, size) for size in (millimetres, inches))
    return decimal or _is_binary(row.majors[:3], inches)  # the rarer ticks are too few to be sure of


def _is_decimal(row: TickRow, size: float) -> bool:
    return all(_leads_with(every * size, (1, 5)) for every in row.majors)


def _is_binary(majors: Sequence[int], inches: float) -> bool:
    """Whether a row halves the inch again and again."""
    parts = 2 ** round(-math.log2(inches))
    return _agree(inches * parts, 1) and all(parts % every == 0 for every in majors)


def _has_fives(row: TickRow) -> bool:
    return any(every % 5 == 0 for every in row.majors)


def _leads_with(size: float, digits: Sequence[float]) -> bool:
    """Whether a size is one of the digits times a power of ten."""
    return any(_agree(size, digit * 10 ** round(math.log10(size / digit))) for digit in digits)


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_AGREEMENT)


def _described(row: TickRow) -> str:
    majors = f"a longer one every {', '.join(map(str, row.majors))}" if row.majors else "all of one length"
    return f"{row.count} ticks {row.spacing:.1f} pixels apart, {majors}"
