"""From a picture of a sketch back to strokes."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from toonfit.base.arrays import Mask, Pixels, Points
from toonfit.landmarks.tracing.ink import read_ink
from toonfit.recognition.sketches.strokes import simplified

SIDE = 512  # of the sketch while it is thinned
FAINTEST_EDGE = 40  # Canny's lower threshold, inside painted areas
WIDEST_LINE = SIDE // 20  # anything wider is a painted area, which is drawn by its edges
SPECK = 0.01  # of the largest blot's area: smaller ones are the paper's grain
SHORTEST_STROKE = 4  # pixels; thinning leaves shorter spurs
_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))


def strokes_of(picture: Pixels) -> list[Points]:
    """Skeletonise an RGBA picture's ink into strokes, in no set scale or order. A blank picture has none."""
    read = read_ink(picture)
    ink = _without_specks(read.cover > 0.5)
    colours: Pixels = read.image * ink[..., None]
    if not ink.any():
        return []
    left, top, width, height = cv2.boundingRect(ink.astype(np.uint8))
    size = [max(1, round(side * SIDE / max(width, height))) for side in (width, height)]
    cropped = np.dstack([colours, ink * np.uint8(255)])[top : top + height, left : left + width]
    layers = cv2.resize(cropped, size, interpolation=cv2.INTER_AREA if max(width, height) > SIDE else cv2.INTER_LINEAR)
    layers = np.pad(layers, ((2, 2), (2, 2), (0, 0)))
    inked = (layers[..., 3] > 63).astype(np.uint8)
    painted = cv2.morphologyEx(inked, cv2.MORPH_OPEN, np.ones((WIDEST_LINE | 1,) * 2, np.uint8))
    inside = cv2.erode(painted, np.ones((7, 7), np.uint8)) > 0
    edges = cv2.Canny(cv2.GaussianBlur(layers[..., :3], (0, 0), 1.5), FAINTEST_EDGE, 3 * FAINTEST_EDGE) > 0
    lines = _walk(skeletonize(np.where(inside, edges, inked > 0)))
    return [simplified(line, 1) for line in lines if len(line) >= SHORTEST_STROKE]


def _without_specks(ink: Mask) -> Mask:
    """Drop small connected components. They are 8-connected, so that a thin diagonal line stays whole."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    areas = np.concatenate([[0], statistics[1:, cv2.CC_STAT_AREA]])
    kept: Mask = (areas > SPECK * areas.max())[labels]
    return kept


def _walk(skeleton: Mask) -> list[Points]:
    """Follow each one-pixel line both ways from some point on it."""
    order = [(x, y) for y, x in np.argwhere(skeleton).tolist()]
    left = set(order)

    def onward(x: int, y: int) -> list[tuple[int, int]]:
        path = []
        while step := next(((x + dx, y + dy) for dx, dy in _NEIGHBOURS if (x + dx, y + dy) in left), None):
            left.remove(step)
            path.append(step)
            x, y = step
        return path

    lines: list[Points] = []
    for start in order:
        if start in left:
            left.remove(start)
            lines.append(np.array([*onward(*start)[::-1], start, *onward(*start)], np.float32))
    return lines
