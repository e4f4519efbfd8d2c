"""What every kind of truth file is read into."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from toonfit.base.arrays import Ints, Mask
from toonfit.base.cropped_mask import CroppedMask, window_round
from toonfit.base.errors import ToonfitError
from toonfit.io.tables import read_text

_Record = TypeVar("_Record")
Corners: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class TrueObject:
    """One object, in the pixels that the caller asked for."""

    label: str | None  # None where the file names no class
    outline: CroppedMask | None  # None where the file gives only a box or points
    crowd: bool = False  # a region in which to expect nothing and to blame nothing
    ignore: Mask | None = None  # the photo's pixels that are neither object nor background, such as a trimap's grey
    box: Corners | None = None  # where the file gives a box in place of an outline

    @property
    def mask(self) -> Mask | None:
        return self.outline.whole() if self.outline else None

    @property
    def corners(self) -> Corners | None:
        """The box round its outline, or the one that was given."""
        return self.outline.corners if self.outline else self.box

    @property
    def area(self) -> float:
        """Of its outline, or else of its box."""
        left, top, right, bottom = self.box or (0, 0, 0, 0)
        return self.outline.area if self.outline else (right - left) * (bottom - top)


@dataclass(frozen=True)
class Raster:
    """A photo's (width, height), and the (rows, columns) of the masks to make of it."""

    size: tuple[int, int]
    shape: tuple[int, int]

    @property
    def scale(self) -> tuple[float, float]:
        return self.shape[1] / self.size[0], self.shape[0] / self.size[1]

    def polygon(self, points: ArrayLike) -> CroppedMask:
        return CroppedMask.of_rings([np.reshape(points, (-1, 2)) * self.scale], self.shape)

    def box(self, points: ArrayLike) -> Corners | None:
        """The box round some of the photo's points, cut to the frame. None if nothing of it is left."""
        inside = np.clip(np.reshape(points, (-1, 2)), 0, self.size) * self.scale
        (left, top), (right, bottom) = inside.min(axis=0).tolist(), inside.max(axis=0).tolist()
        return (left, top, right, bottom) if left < right and top < bottom else None

    def sampled(self, is_inside: Callable[[Ints, Ints], Mask], bounds: ArrayLike) -> CroppedMask:
        """Make a mask by asking `is_inside` of the photo's rows and columns, within the box round `bounds`."""
        window = window_round(np.reshape(bounds, (-1, 2)) * self.scale, self.shape)
        rows, columns = (
            ((np.arange(part.start, part.stop) + 0.5) * side / count).astype(np.int64)
            for part, count, side in zip(window, self.shape, self.size[::-1], strict=True)
        )
        return CroppedMask.of(is_inside(rows[:, None], columns), window[1].start, window[0].start, self.shape)

    def expect(self, width: int | None, height: int | None) -> None:
        """Refuse truth that states another size than the photo's."""
        if width and height and (width, height) != self.size:
            hint = ", so it may predate the photo's EXIF rotation" if (height, width) == self.size else ""
            hint = hint or ". If the annotation tool resized the photo, export at the original size"
            raise ValueError(
                f"it is for {width} x {height} pixels but the photo has {self.size[0]} x {self.size[1]}{hint}"
            )


@dataclass(frozen=True)
class Entry:
    """One photo's truth, not yet read."""

    name: str  # the photo's path as the truth gives it, perhaps without its extension
    source: Path
    reader: Callable[[Raster], list[TrueObject]]

    def objects(
        self, size: tuple[int, int], shape: tuple[int, ...] | None = None, classes: Container[str] | None = None
    ) -> list[TrueObject]:
        """Read the objects of a photo of (width, height) `size`, in a copy of it of (rows, columns) `shape`.

        No objects means that the photo shows none. An outline that covers no pixel counts as no outline.
        Given `classes`, objects of any other are left out.
        """
        with blaming(f"{self.source} for {self.name}"):
            objects = self.reader(Raster(size, (shape[0], shape[1]) if shape else (size[1], size[0])))
        wanted = (one for one in objects if classes is None or one.label is None or one.label in classes)
        return [replace(one, outline=None) if one.outline and not one.outline.area else one for one in wanted]


def masks_of(objects: Iterable[TrueObject], *, crowd: bool = False) -> list[Mask]:
    """The outlines of the single objects, or of the crowds."""
    return [one.outline.whole() for one in objects if one.outline and one.crowd == crowd]


def boxes_of(objects: Iterable[TrueObject]) -> list[Corners]:
    """The boxes of the single objects that have no outline."""
    return [one.box for one in objects if one.box is not None and not one.crowd]


def ignored_in(objects: Iterable[TrueObject]) -> Mask | None:
    """The pixels that count neither for nor against a result, if the truth marks any."""
    return next((one.ignore for one in objects if one.ignore is not None), None)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn a reader's complaint into one line that names the file."""
    try:
        yield
    except (ValueError, OSError, RecursionError, msgspec.MsgspecError) as error:
        raise ToonfitError(f"Cannot use the truth in {source}: {' '.join(str(error).split())}") from error


def decode(path: Path, kind: type[_Record]) -> _Record:
    # Lax, because tools write 640.0 for 640 and 1 for true.
    return msgspec.json.decode(read_text(path), type=kind, strict=False)
