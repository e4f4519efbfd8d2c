"""Checking the numbers and paths that the API is given, so that bad input raises ToonfitError and numpy's are taken."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from toonfit.base.errors import ToonfitError


def whole_number(value: object, name: str, least: int = 0) -> int:
    """A Python or numpy integer of at least `least`, as an int."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ToonfitError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def real_number(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A Python or numpy number from `low` to `high`, as a float."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        bounds = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise ToonfitError(f"{name} must be a number{bounds}, not {value!r}.")
    return float(value)


def path_argument(value: object, name: str) -> Path:
    """Text or a path-like object, as a Path."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise ToonfitError(f"{name} must be a path, not {type(value).__name__}.")
    if "\0" in text:
        raise ToonfitError(f"{name} must be a path, not {text!r}.")
    return Path(text)


def one_or_many(value: object) -> list[Any]:
    """The items of a collection, or else the one value, as a list. Text is one value."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def path_list(value: object, name: str) -> list[Path]:
    """One path or several, as a list of Paths."""
    return [path_argument(one, name) for one in one_or_many(value)]
