"""From a picture of a sketch back to strokes."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.recognition.sketches.strokes import simplified

SIDE = 512  # of the sketch while it is thinned
FAINTEST_INK = 40  # of 255, against the paper
WIDEST_LINE = SIDE // 20  # anything wider is a painted area, which is drawn by its edges
SPECK = 0.01  # of the largest blot's area: smaller ones are the paper's grain
SHORTEST_STROKE = 4  # pixels; thinning leaves shorter spurs
_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))


def strokes_of(picture: Pixels) -> list[Points]:
    """Skeletonise an RGBA picture's ink into strokes, in no set scale or order. A blank picture has none."""
    colours, ink = _colours_and_ink(picture)
    if not ink.any():
        return []
    left, top, width, height = cv2.boundingRect(ink.astype(np.uint8))
    size = [max(1, round(side * SIDE / max(width, height))) for side in (width, height)]
    layers = np.dstack([colours, ink * np.uint8(255)])[top : top + height, left : left + width]
    layers = cv2.resize(layers, size, interpolation=cv2.INTER_AREA if max(width, height) > SIDE else cv2.INTER_LINEAR)
    layers = np.pad(layers, ((2, 2), (2, 2), (0, 0)))
    inked = (layers[..., 3] > 63).astype(np.uint8)
    painted = cv2.morphologyEx(inked, cv2.MORPH_OPEN, np.ones((WIDEST_LINE | 1,) * 2, np.uint8))
    inside = cv2.erode(painted, np.ones((7, 7), np.uint8)) > 0
    edges = cv2.Canny(cv2.GaussianBlur(layers[..., :3], (0, 0), 1.5), FAINTEST_INK, 3 * FAINTEST_INK) > 0
    lines = _walk(skeletonize(np.where(inside, edges, inked > 0)))
    return [simplified(line, 1) for line in lines if len(line) >= SHORTEST_STROKE]


def _colours_and_ink(picture: Pixels) -> tuple[Pixels, Mask]:
    colours, opaque = picture[..., :3], picture[..., 3:] > 127
    if opaque.mean() < 0.5 or not opaque[[0, -1]].any():  # what is not transparent is ink, also if it is white
        return colours * opaque, opaque[..., 0]
    colours = np.where(opaque, colours, np.uint8(255))
    contrast = np.abs(colours - _paper(colours)).max(axis=2).clip(0, 255).astype(np.uint8)
    level = max(cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)[0], FAINTEST_INK)
    _, blots, statistics, _ = cv2.connectedComponentsWithStats((contrast > level).astype(np.uint8))
    areas = np.concatenate([[0], statistics[1:, cv2.CC_STAT_AREA]])
    return colours, (areas > SPECK * areas.max())[blots]


def _paper(colours: Pixels) -> Floats:
    """The paper's colour at each pixel: a plane through the border's, since light falls unevenly."""
    positions = np.dstack([*np.indices(colours.shape[:2]), np.ones(colours.shape[:2])])
    border = np.ones(colours.shape[:2], bool)
    border[1:-1, 1:-1] = False
    known, seen = positions[border], colours[border].astype(np.float64)
    errors = np.abs(seen - np.median(seen, axis=0)).sum(axis=1)
    for _ in range(3):  # ink that touches the border is left out
        usual = errors <= np.quantile(errors, 0.7)
        plane = np.linalg.lstsq(known[usual], seen[usual])[0]
        errors = np.abs(seen - known @ plane).sum(axis=1)
    return np.asarray(positions @ plane, np.float64)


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
