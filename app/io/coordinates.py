"""Bounds on the coordinates and sizes that are read from files."""

from typing import Annotated, TypeAlias

from msgspec import Meta

_FAR = 10**7  # pixels: beyond any photo, and safe in 32-bit arithmetic
Coordinate: TypeAlias = Annotated[float, Meta(ge=-_FAR, le=_FAR)]
Side: TypeAlias = Annotated[int, Meta(ge=0, le=_FAR)]
