"""Turn a drawing, or a photo with a known mask, into a Figure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Affine, Mask, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import compose, fill, invert, rings_of, scaling, transform
from toonfit.base.morphology import extent, grow
from toonfit.landmarks.figure import FIGURE_SIDE, Figure
from toonfit.landmarks.tracing.callouts import without_callouts
from toonfit.landmarks.tracing.frames import is_rectangle, without_frames
from toonfit.landmarks.tracing.ink import Ink, read_ink
from toonfit.landmarks.tracing.silhouette import Silhouette, find_silhouette
from toonfit.landmarks.tracing.snake import snake

DRAWING_MARGIN = 0.12  # round the object, as a share of its longer side
PHOTO_MARGIN = 0.25
READING_SIDE = 1536  # pixels: a larger drawing is reduced first, which still leaves a small object on a page sharp
SMALLEST = 8  # pixels across the smallest mark that can be a drawing
SMALLEST_SHARE = 0.02  # and as a share of the page: less is dust
DOUBTFUL_SHARE = 0.08  # an object that spans less of the page may be a stray mark
SPECK = 0.04  # marks this much smaller than the largest do not widen the view
ZOOM_BELOW = 0.75  # an object that takes less of the view than this is traced again in a view of its own


def trace_drawing(name: str, rgba: Pixels, scale: tuple[float, float] = (1, 1)) -> Figure:
    """Find the object in a drawing, and cut it out on white.

    `rgba` is (height, width, 4). `scale` is the file's pixels per pixel of it, in x and y. The figure's note says what
    was left out (a frame, callouts, smaller objects) and whether the outline is doubtful. A blank drawing raises
    ToonfitError.
    """
    height, width = rgba.shape[:2]
    page = _View(0, 0, width, height, min(READING_SIDE, max(width, height)))
    reduced = page.of(rgba)
    whole = read_ink(reduced)
    traced = None
    if unframed := without_frames(reduced, whole):
        with suppress(ToonfitError):
            inked = extent(unframed.cover > 0.5) != extent(whole.cover > 0.5)  # a white card's edge is not worth a note
            traced = _trace(name, unframed, ["a frame"] if inked else [])
    if traced is None or is_rectangle(traced.silhouette.region):  # then the frame was the object's own edge
        traced = _trace(name, whole, [])
    ink, view, found = traced.ink, traced.view, traced.silhouette

    final = _View.around(view.box_of(found.region), DRAWING_MARGIN)
    to_final = compose(invert(final.to_source), view.to_source)
    outline = transform(to_final, snake(found.region))
    inside = fill([outline], final.size[::-1])
    holes = fill([transform(to_final, ring) for ring in rings_of(found.holes)], inside.shape)
    image = final.of(ink.image, 255)
    image[~grow(inside, 1)] = 255
    to_source = compose(scaling(*scale), compose(page.to_source, final.to_source))
    return Figure(name, image, inside & ~holes, outline, to_source, drawn=True, note=traced.note)


def figure_from_mask(
    name: str,
    image: Pixels,
    mask: Mask,
    scale: tuple[float, float] = (1, 1),
    *,
    side: int = FIGURE_SIDE,
    also: Mask | None = None,
) -> Figure:
    """Cut a photo to the object in `mask`, to `also`, and to what there is of their surroundings.

    The figure is `side` pixels long, and its outline is the largest piece's.
    """
    if not mask.any():
        raise ToonfitError(f"{name}: the outline is empty")
    wide = _View.around(cv2.boundingRect((mask if also is None else mask | also).astype(np.uint8)), PHOTO_MARGIN)
    left, top = max(wide.left, 0), max(wide.top, 0)
    right, bottom = min(wide.left + wide.width, mask.shape[1]), min(wide.top + wide.height, mask.shape[0])
    view = _View(left, top, right - left, bottom - top, side)
    cover = view.of(mask.astype(np.float32))
    inside = cover >= cover.max() / 2
    return Figure(name, view.of(image), inside, snake(inside), compose(scaling(*scale), view.to_source), drawn=False)


@dataclass(frozen=True)
class _View:
    """A box of whole pixels, which may reach past the picture, resized to `side` on its longer side."""

    left: int
    top: int
    width: int
    height: int
    side: int = FIGURE_SIDE

    @staticmethod
    def around(box: Sequence[int], margin: float) -> "_View":
        left, top, width, height = box
        pad = max(1, round(margin * max(width, height)))
        return _View(left - pad, top - pad, width + 2 * pad, height + 2 * pad)

    @property
    def zoom(self) -> float:
        return self.side / max(self.width, self.height)

    @property
    def size(self) -> tuple[int, int]:
        return max(1, round(self.width * self.zoom)), max(1, round(self.height * self.zoom))

    @property
    def to_source(self) -> Affine:
        return np.array([[self.width / self.size[0], 0, self.left], [0, self.height / self.size[1], self.top]])

    def of(self, picture: NDArray[Any], beyond: int = 0) -> NDArray[Any]:
        left, top = max(self.left, 0), max(self.top, 0)
        seen = picture[top : self.top + self.height, left : self.left + self.width]
        above, before = top - self.top, left - self.left
        below, after = self.height - above - seen.shape[0], self.width - before - seen.shape[1]
        if above or below or before or after:
            seen = cv2.copyMakeBorder(seen, above, below, before, after, cv2.BORDER_CONSTANT, value=(beyond,) * 4)
        return cv2.resize(seen, self.size, interpolation=cv2.INTER_AREA if self.zoom < 1 else cv2.INTER_LINEAR)

    def box_of(self, mask: Mask) -> Sequence[int]:
        """Map the bounding box of a mask in this view to the picture's pixels."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        start, stop = transform(self.to_source, np.array([[left, top], [left + width, top + height]], float)).round()
        return [int(value) for value in (*start, *np.maximum(stop - start, 1))]


@dataclass(frozen=True)
class _Traced:
    ink: Ink
    view: _View  # of the ink, in which the silhouette lies
    silhouette: Silhouette
    removed: list[str]

    @property
    def note(self) -> str:
        """What the user should check, to follow the file's name."""
        region, notes = self.silhouette.region, []
        if self.silhouette.others:
            notes.append(f"holds {self.silhouette.others + 1} separate objects; only the largest was kept")
        if self.removed:
            notes.append(f"has {' and '.join(self.removed)}, which the outline leaves out")
        if is_rectangle(region):
            notes.append("was traced as a plain rectangle; if that is a frame or a page, crop it away")
        elif max(self.view.box_of(region)[2:]) < DOUBTFUL_SHARE * max(self.ink.cover.shape):
            notes.append("was traced as a speck on a large page; if that is not the object, crop the page to it")
        return ", and ".join(notes)


def _trace(name: str, ink: Ink, removed: list[str]) -> _Traced:
    """Find the silhouette, again at a closer zoom if it takes a small part of the view round all marks."""
    ink, had_leaders = without_callouts(ink)
    removed = [*removed, "labels with leader lines"] if had_leaders else removed
    view = _View.around(_bounding_box(name, ink), DRAWING_MARGIN)
    found = _silhouette_in(name, ink, view)
    closer = _View.around(view.box_of(found.region), DRAWING_MARGIN)
    if max(closer.width, closer.height) < ZOOM_BELOW * max(view.width, view.height):
        view, found = closer, replace(_silhouette_in(name, ink, closer), others=found.others)
    return _Traced(ink, view, found, removed)


def _bounding_box(name: str, ink: Ink) -> Sequence[int]:
    """The bounding box of the ink, without specks."""
    # Dots that lie close together count as one mark.
    reach = max(ink.cover.shape) // 200
    marks = cv2.dilate((ink.cover > 0.5).astype(np.uint8), np.ones((2 * reach + 1,) * 2))
    boxes = cv2.connectedComponentsWithStats(marks)[2][1:, :4]
    sizes = boxes[:, 2:].max(axis=1) - 2 * reach
    if sizes.max(initial=0) < max(SMALLEST, SMALLEST_SHARE * max(marks.shape)):
        raise _blank(name)
    boxes = boxes[sizes >= SPECK * sizes.max()]
    start, stop = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    return [int(value) for value in (*start, *(stop - start))]


def _silhouette_in(name: str, ink: Ink, view: _View) -> Silhouette:
    # A fine line covers little of a pixel once it is reduced.
    marked = view.of(ink.cover) > min(0.5, 0.6 * view.zoom)
    if not marked.any():
        raise _blank(name)
    return find_silhouette(marked, view.of(ink.image, 255), ink.see_through)


def _blank(name: str) -> ToonfitError:
    return ToonfitError(f"{name}: the drawing is blank, or too faint or small to trace")
