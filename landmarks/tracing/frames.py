"""Remove what frames a drawing: a figure's box, a border, a coloured panel, or the window round it in a screenshot.

The drawing then lies on a canvas: a rectangle of one colour which, with all that borders it, is a rectangle again.
A laptop's screen is a canvas too, but the laptop round it is no rectangle.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from toonfit.base.arrays import Mask, Pixels
from toonfit.base.morphology import extent, fill_holes, grow, shrink
from toonfit.landmarks.tracing.ink import Ink, read_ink

RECTANGULAR = 0.975  # of its bounding rectangle that a shape fills; rounded corners take a little
CANVAS_COLOURS = 3  # the commonest colours are tried
SAME_COLOUR = 12  # levels, above JPEG's noise
LEAST_CANVAS = 0.15  # of the area of the box round all ink
LEAST_CONTENT = 0.2  # of the canvas's longer side that the drawing on it spans
CLEAR_SIDE = 0.6  # of each of a canvas's sides is bare, since the drawing may touch it
NEARLY_THE_PAGE = 0.9  # a frame this near the page's edge may have been taken for the paper, and so is no ink
FRINGE = 3  # pixels of blur along a frame
MOST_FRAMES = 4  # one inside another


def without_frames(rgba: Pixels, ink: Ink) -> Ink | None:
    """The ink on the innermost canvas of a picture whose ink is `ink`, or None if it has no frame."""
    inner = None
    for _ in range(MOST_FRAMES):
        marks = (inner or ink).cover > 0.5
        for background, colour in _backgrounds(rgba, marks):
            if (canvas := _canvas(background, marks)) is None:
                continue
            if colour is None:
                last = inner or ink
                image = np.where(canvas[..., None], last.image, np.uint8(255))
                inner = replace(last, image=image, cover=last.cover * canvas)
                rgba = np.dstack([image, np.full(canvas.shape, 255, np.uint8)])
            else:
                rgba = np.where(canvas[..., None], rgba, colour)
                inner = read_ink(rgba)
            break
        else:
            break
    return inner


def is_rectangle(mask: Mask) -> bool:
    """Whether a region fills the smallest rectangle round it, at any angle."""
    outline = _outer_border(mask)
    width, height = cv2.minAreaRect(outline)[1]
    return cv2.contourArea(outline) >= RECTANGULAR * width * height


def _backgrounds(rgba: Pixels, marks: Mask) -> Iterator[tuple[Mask, Pixels | None]]:
    """The pixels of each common opaque colour, with that colour; then the bare paper, however it is lit."""
    sample = rgba[:: max(1, len(rgba) // 64), :: max(1, rgba.shape[1] // 64)].reshape(-1, 4)
    sample = sample[sample[:, 3] == 255]
    for _ in range(CANVAS_COLOURS):
        if not len(sample):
            break
        colours, counts = np.unique(sample, axis=0, return_counts=True)
        colour = colours[counts.argmax()]
        low, high = (np.clip(colour.astype(int) + step, 0, 255) for step in (-SAME_COLOUR, SAME_COLOUR))
        yield cv2.inRange(rgba, low, high) > 0, colour
        sample = sample[((sample < low) | (sample > high)).any(axis=1)]
    yield ~marks, None


def _canvas(background: Mask, marks: Mask) -> Mask | None:
    """The inside of the largest framed rectangle of `background` that has something on it."""
    _, _, width, height = cv2.boundingRect(marks.astype(np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(background.astype(np.uint8), connectivity=4)
    boxes = stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT]
    large = (boxes >= LEAST_CANVAS * max(width * height, 1)) & (boxes < background.size)
    for label in sorted(np.flatnonzero(large[1:]) + 1, key=lambda label: -boxes[label])[:MOST_FRAMES]:
        bare = labels == label
        hull = cv2.convexHull(_outer_border(bare))
        canvas = cv2.fillConvexPoly(np.zeros(bare.shape, np.uint8), hull, (1,)) > 0
        if not is_rectangle(canvas) or not _has_clear_sides(bare, cv2.boxPoints(cv2.minAreaRect(hull))):
            continue
        inside = shrink(canvas, FRINGE)
        if extent(inside & ~bare) >= LEAST_CONTENT * extent(canvas) and _is_framed(canvas, inside, marks):
            return inside
    return None


def _has_clear_sides(bare: Mask, corners: np.typing.ArrayLike) -> bool:
    starts = np.asarray(corners)
    starts = starts + FRINGE * np.sign(starts.mean(axis=0) - starts)
    along = np.linspace(starts, np.roll(starts, 1, axis=0), 100).round().astype(int)
    x, y = along.clip(0, np.subtract(bare.shape[::-1], 1)).T
    return bool(bare[y, x].mean(axis=1).min() >= CLEAR_SIDE)


def _is_framed(canvas: Mask, inside: Mask, marks: Mask) -> bool:
    """Whether ink lies along the canvas's edge, and the two together are a rectangle but for thin ticks and lines."""
    edge = grow(canvas, FRINGE) & ~inside
    if canvas.mean() > NEARLY_THE_PAGE:
        return True
    if (marks & edge).sum() < extent(canvas) / 2:
        return False
    labels = cv2.connectedComponents(marks.astype(np.uint8))[1]
    whole = fill_holes(canvas | (np.isin(labels, labels[marks & edge]) & marks))
    return is_rectangle(cv2.morphologyEx(whole.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2 * FRINGE + 1,) * 2)) > 0)


def _outer_border(mask: Mask) -> cv2.typing.MatLike:
    borders = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return max(borders, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
