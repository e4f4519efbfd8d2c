"""What every decoder returns, and the sizes that it works within."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from PIL import Image

STRIP_PIXELS = 1 << 20  # converted at a time, so that a huge picture is never copied whole

Size: TypeAlias = tuple[int, int]  # width, height
# A decoder calls this with its pixel count before it allocates. It raises past the limit, and may wait for memory.
Reserve: TypeAlias = Callable[[int], None]


@dataclass(frozen=True)
class Decoded:
    """An 8-bit image in the file's own colour space, not yet upright."""

    image: Image.Image
    orientation: object = None  # the EXIF tag's value
    profile: bytes | None = None  # ICC
    full_size: Size | None = None  # the file's, where `image` has another
    box: tuple[float, float, float, float] | None = None  # the part of a reduced JPEG that is not padding


def fitted(size: Size, longest: int | None) -> Size:
    """Scale a size down to at most `longest` pixels a side."""
    zoom = min(1, longest / max(size)) if longest else 1
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))


def strips(width: int, height: int) -> Iterator[slice]:
    """Split a picture's rows into runs of about STRIP_PIXELS."""
    step = max(1, STRIP_PIXELS // width)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))
