"""Remove a figure's callouts: labels, their leader lines, captions and scale bars.

A leader line is told from an antenna or a leg by the text at its free end, so a drawing without text stays as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from skimage.morphology import skeletonize

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.base.morphology import depth, extent, fill_holes, grow, shrink
from toonfit.landmarks.tracing.ink import Ink

# Lengths are shares of the longer side of all the ink.
GLYPH = 0.08  # the height of the largest letter
LEADER_WIDTH = 0.008  # of the broadest leader line
LEADER_LENGTH = 0.03  # of the shortest, outside the object

SMALLEST_GLYPH = 5  # pixels
WRITING = 1.5  # a letter's strokes are this many times as long as it is large; a dash's or a dot's are not
REACH = 1.5  # the distance from a label to its line or bar, in the label's heights
SLENDER = 6  # a scale bar is this many times as long as it is high, with its ticks
WORD = 3  # letters on one line that are text even with no leader line
LEVEL = 0.15  # the greatest slope at which a short line is level or upright
MOST_LABELS = 100  # more small marks are stipple
LEADERS_A_LABEL = 3
DIRECTIONS = 720
STARTS = 24  # pixels near a label from which a line is sought


@dataclass(frozen=True)
class _Label:
    box: Ints  # left, top, right, bottom
    height: int  # of its tallest mark
    letters: int  # the marks that are curved or branched as letters are, and stand on one line

    def distances(self, points: Points) -> Floats:
        beyond = np.maximum(np.maximum(self.box[:2] - points, points - self.box[2:]), 0)
        return np.asarray(np.hypot(*beyond.T))


def without_callouts(ink: Ink) -> tuple[Ink, bool]:
    """Erase the callouts. Also says whether any had leader lines, whose removal the user should check."""
    marks = ink.cover > 0.5
    size = extent(marks)
    parts, stats = _components(marks)
    width, height = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    is_small = (height <= GLYPH * size) & (width <= np.minimum(2 * GLYPH * size, SLENDER * height))
    small = marks & is_small[parts]
    if not small.any() or (small == marks).all():
        return ink, False
    pen = max(2.0, LEADER_WIDTH * size)
    strokes = marks & ~small
    body = grow(shrink(fill_holes(strokes), pen), pen + 1)
    text = small & ~np.isin(parts, parts[small & body])
    labels = _labels(text)
    if not any(label.letters for label in labels):
        return ink, False

    track = grow(strokes, 1)  # a ray would slip between the pixels of a fine diagonal line
    leaders = [list(_leaders(label, strokes, track, body, pen, size)) for label in labels]
    # A piece of a broken outline can pass for a letter, so a short label counts only if its line reaches a body.
    target = grow(body, 2 * pen) if extent(body) > 2 * GLYPH * size else np.zeros_like(body)
    leaders = [
        lines if label.letters >= WORD or any(_at(target, line).any() for line in lines) else []
        for label, lines in zip(labels, leaders, strict=True)
    ]
    is_closed = 2 * (strokes & body).sum() > strokes.sum()
    bars = _scale_bars(labels, parts, stats, body) if is_closed else np.zeros_like(body)
    outside = ~_hull(body if is_closed else strokes)
    has_leaders = sum(label.letters for label, lines in zip(labels, leaders, strict=True) if lines) >= 2
    captions = [label for label in labels if label.letters >= WORD and outside[label.box[1], label.box[0]]]
    if not has_leaders and not bars.any() and not captions:
        return ink, False

    gone = bars.copy()
    for label, lines in zip(labels, leaders, strict=True):
        left, top, right, bottom = label.box
        if (lines and has_leaders) or outside[top:bottom, left:right].all():
            gone[top:bottom, left:right] |= text[top:bottom, left:right]
        for line in lines if has_leaders else ():
            gone |= _bare_stretches(line, marks, pen)
    gone |= _crumbs(marks & ~gone, gone, body, size)
    gone = grow(gone, 2) & ~(marks & ~gone)  # with their blurred edges
    image = np.where(gone[..., None], np.uint8(255), ink.image)
    return replace(ink, image=image, cover=ink.cover * ~gone), has_leaders


def _labels(text: Mask) -> list[_Label]:
    """Group small marks that stand side by side."""
    parts, stats = _components(text)
    lengths = np.bincount(parts[skeletonize(text)], minlength=len(stats))[1:]
    boxes = np.column_stack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])
    heights = stats[1:, cv2.CC_STAT_HEIGHT]
    is_letter = (heights >= SMALLEST_GLYPH) & (lengths >= WRITING * stats[1:, 2:4].max(axis=1))
    blocks = np.zeros(text.shape, np.uint8)
    for (left, top, right, bottom), height in zip(boxes.tolist(), heights.tolist(), strict=True):
        cv2.rectangle(blocks, (left - height // 2, top), (right + height // 2, bottom), (1,), cv2.FILLED)
    count, groups = cv2.connectedComponents(blocks)
    group_of = groups[boxes[:, 1], boxes[:, 0]]
    labels = []
    for group in range(1, count if count <= MOST_LABELS else 0):
        own = group_of == group
        height, baselines = int(heights[own].max()), boxes[own & is_letter, 3]
        aligned = (np.abs(baselines - baselines[:, None]) <= 1 + height / 10).sum(axis=1).max(initial=0)
        if height >= SMALLEST_GLYPH:
            labels.append(_Label(np.r_[boxes[own, :2].min(axis=0), boxes[own, 2:].max(axis=0)], height, int(aligned)))
    return labels


def _leaders(label: _Label, strokes: Mask, track: Mask, body: Mask, pen: float, size: int) -> Iterator[Points]:
    """The thin straight lines that start at a label and lead away from it, each as its pixels' centres in order."""
    reach = round(REACH * label.height)
    corner = np.maximum(label.box[:2] - reach, 0)
    window = np.s_[corner[1] : label.box[3] + reach, corner[0] : label.box[2] + reach]
    near = np.argwhere(strokes[window] & ~body[window])[:, ::-1] + corner + 0.5
    for _ in range(LEADERS_A_LABEL):
        if not len(near):
            return
        starts = near[np.argsort(label.distances(near), kind="stable")[: 4 * STARTS : 4]]
        line = _longest_ray(starts, track)
        free = ~_at(body, line)
        length = int(np.argmin(np.r_[free, False]))
        away = label.distances(line[[0, max(length - 1, 0)]]) @ (-1, 1) > length / 2
        if length < LEADER_LENGTH * size or not away or np.median(_widths(line[:length], strokes, pen)) > pen + 1:
            return
        yield line
        # A leader may run level from its label and then turn towards its target.
        if free.all() and np.abs(_direction(line)).min() < LEVEL:
            around = np.argwhere(np.ones((5, 5))) - 2 + line[-1]
            rest = _longest_ray(around, track, _direction(line))
            if len(rest) >= LEADER_LENGTH * size:
                yield rest
        near = near[np.abs((near - line[0]) @ _normal(line)) > pen]


def _longest_ray(starts: Points, marks: Mask, onward: Points | None = None) -> Points:
    """The longest straight run over ink from any of the starts; given `onward`, of those that do not turn back."""
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    ways = ways if onward is None else ways[ways @ onward > -0.1]
    origins, steps = np.repeat(starts, len(ways), axis=0), np.tile(ways, (len(starts), 1))
    length = 1
    while True:
        alive = _at(marks, origins + length * steps)
        if not alive.any():
            middle = len(origins) // 2
            return np.asarray(origins[middle] + np.arange(length)[:, None] * steps[middle])
        origins, steps, length = origins[alive], steps[alive], length + 1


def _bare_stretches(line: Points, marks: Mask, pen: float) -> Mask:
    """A line's own pixels: not those where it crosses another line or lies on paint."""
    widths = _widths(line, marks, pen)
    usual = np.median(widths[widths <= pen + 1]) if (widths <= pen + 1).any() else 0
    x, y = line[widths <= usual + 1].astype(int).clip(0, np.subtract(marks.shape[::-1], 1)).T
    own, crossed = np.zeros_like(marks), np.zeros_like(marks)
    own[y, x] = True
    x, y = line[widths > usual + 1].astype(int).clip(0, np.subtract(marks.shape[::-1], 1)).T
    crossed[y, x] = True
    distance = depth(~own)
    bare: Mask = marks & (distance <= usual + 1.5) & (distance + usual / 2 < depth(~crossed))
    return bare


def _widths(line: Points, marks: Mask, pen: float) -> Floats:
    """How much ink lies across each point of a line, within a pen's width to either side."""
    across = np.arange(-pen - 1, pen + 1, 0.5)[:, None, None] * _normal(line)
    return np.asarray(_at(marks, line + across).sum(axis=0) / 2)


def _scale_bars(labels: list[_Label], parts: Ints, stats: Ints, body: Mask) -> Mask:
    """The slender level or upright marks that stand apart from the object and beside some text."""
    sides = np.sort(stats[:, 2:4], axis=1)
    bars = np.zeros_like(body)
    largest = 1 + int(sides[1:, 1].argmax())
    for part in np.flatnonzero((sides[:, 1] >= SLENDER * sides[:, 0]) & (sides[:, 1] > 4 * SMALLEST_GLYPH))[
        :MOST_LABELS
    ]:
        left, top, width, height = stats[part, :4]
        middle = np.array([[left + width / 2, top + height / 2]])
        is_labelled = any(
            one.letters > 0 and one.distances(middle)[0] <= REACH * one.height + sides[part, 0] / 2 for one in labels
        )
        own = parts == part
        if part not in (0, largest) and is_labelled and not (own & _hull(parts == largest)).any():
            bars |= own
    return bars


def _crumbs(rest: Mask, gone: Mask, body: Mask, size: int) -> Mask:
    """What is left outside the object where lines were cut out: tips, arrowheads and letters that touched them."""
    parts, stats = _components(rest)
    loose = np.zeros(len(stats), bool)
    loose[parts[grow(gone, 2)]] = True
    loose[parts[body]] = False
    crumbs: Mask = (loose & (stats[:, 2:4].max(axis=1) <= GLYPH * size))[parts] & rest
    return crumbs


def _components(mask: Mask) -> tuple[Ints, Ints]:
    """Label the 8-connected components. Also gives each one's left, top, width, height and area."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray(parts, np.int32), np.asarray(stats, np.int32)


def _at(mask: Mask, points: Points) -> Mask:
    """The mask's value at each point, which is False beyond its edge."""
    x, y = np.moveaxis(np.floor(points).astype(int), -1, 0)
    within = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
    found: Mask = within & mask[y * within, x * within]
    return found


def _direction(line: Points) -> Points:
    return np.asarray((line[-1] - line[0]) / max(len(line) - 1, 1))


def _normal(line: Points) -> Points:
    return np.asarray(_direction(line)[::-1] * (1, -1))


def _hull(mask: Mask) -> Mask:
    if not mask.any():
        return mask
    corners = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)) > 0
