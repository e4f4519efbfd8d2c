"""Gather a drawing's ink into one filled object."""

from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Mask, Pixels
from toonfit.base.morphology import close, depth, extent, fill_holes, grow, pieces, shrink

# Lengths are shares of the drawing's longer side.
SEAM = 0.008  # half the width of the widest crack that is closed anywhere
STENCIL_SEAM = 0.014  # the same where detail is drawn as cuts
JOINT = 0.07  # the widest white band between two parts of one object; here a share of its mean side
PEN = 0.016  # half the width of the broadest pen; ink that is thicker is a filled area
# Areas are shares of the object's.
PART = 0.02  # a smaller piece that stands apart is a speck or a signature
OTHER_OBJECT = 0.1  # a larger piece that is left out is worth telling the user about
PINHOLE = 0.002  # a smaller hole is a flaw in the drawing

FILLED_INK = 0.3  # line art has less of its ink than this in filled areas
SECOND_COLOUR = 0.1  # a drawing in one colour has less of its ink than this in others
SAME_COLOUR = 40  # levels
MOST_HANDLES = 2  # more holes in a drawing of one colour are its detail
CORE = 0.8  # a hole this deep in the object, as a share of its greatest depth, is a label, not a handle


@dataclass(frozen=True)
class Silhouette:
    region: Mask  # one piece, without holes
    holes: Mask  # where the background shows through it
    others: int  # separate objects that were left out


def find_silhouette(ink: Mask, image: Pixels, see_through: bool) -> Silhouette:
    """Fill the largest object in `ink`, which has a margin. `see_through` says that bare patches may be holes."""
    size = extent(ink)
    one_colour = _one_colour(ink, image)
    filled_areas = grow(shrink(ink, PEN * size), PEN * size)
    line_art = filled_areas.sum() < FILLED_INK * ink.sum()
    # A stencil shows all its detail, windows and faces too, by cutting it out, and so falls into several pieces.
    stencil = one_colour and not line_art and (pieces(ink)[1] > PINHOLE * ink.sum()).sum() > 1
    closed = close(ink, (STENCIL_SEAM if stencil else SEAM) * size)
    solid = fill_holes(closed)
    if line_art and (one_colour or not see_through):
        from toonfit.landmarks.tracing.gaps import enclose

        solid = fill_holes(close(enclose(ink) | solid, SEAM * size))
    region, others = _largest_object(solid)

    holes = np.zeros_like(ink)
    if see_through and not stencil and not (line_art and one_colour):
        labels, areas = pieces(region & solid & ~closed)
        large = areas > PINHOLE * region.sum()
        deep = depth(region)
        handles = large.sum() <= MOST_HANDLES and deep[large[labels]].max(initial=0) < CORE * deep.max()
        if handles or not one_colour:
            holes = large[labels]
    return Silhouette(region, holes, others)


def _one_colour(ink: Mask, image: Pixels) -> bool:
    # Only the middle of a stroke has the pen's own colour.
    deep = depth(ink)
    colours = image[ink & ((deep > 2) | (deep >= cv2.dilate(deep, np.ones((3, 3)))))]
    colours = 255 - colours[:: len(colours) // 2000 + 1].astype(float)
    if deep.max() <= 4:  # a fine pen is paler wherever it covers only part of a pixel
        colours *= 255 / np.maximum(colours.max(axis=1, keepdims=True), 1)
    return bool((np.abs(colours - np.median(colours, axis=0)).max(axis=1) > SAME_COLOUR).mean() < SECOND_COLOUR)


def _largest_object(solid: Mask) -> tuple[Mask, int]:
    """Join the largest cluster of connected components. Also counts the other objects."""
    labels, areas = pieces(solid)
    group = (areas > PART * areas.max())[labels]
    others = 0
    while True:  # how wide a joint may be depends on the object's size, which is known once others are left out
        width, height = cv2.boundingRect(group.astype(np.uint8))[2:]
        joint = max(JOINT * float(np.sqrt(width * height)), 2)
        clusters, _ = pieces(grow(group, joint / 2))
        sizes = np.bincount(clusters[group])
        others += int((sizes > OTHER_OBJECT * sizes.max()).sum()) - 1
        if len(sizes) == 2:
            break
        group &= clusters == sizes.argmax()

    # Small pieces between the large ones, such as the features of a face that is left white, hold them together.
    hull = cv2.convexHull(cv2.findNonZero(group.astype(np.uint8)))
    within = cv2.fillConvexPoly(np.zeros(group.shape, np.uint8), hull, (1,)) > 0
    if len(np.unique(labels[group])) > 1:
        group |= solid & within & grow(group, joint)
    return fill_holes(_join(group, joint)), others


def _join(group: Mask, joint: float) -> Mask:
    """Fill the bands between the pieces, but none of a piece's own concavities."""
    labels, areas = pieces(group)
    if len(areas) == 2:
        return group
    bands, _ = pieces(close(group, 0.6 * joint) & ~group)
    beside = cv2.dilate(labels.astype(np.float32), np.ones((3, 3))).astype(int)
    contacts = np.unique((bands * len(areas) + beside)[(bands > 0) & (beside > 0)]) // len(areas)
    group = group | (np.bincount(contacts, minlength=bands.max() + 1) > 1)[bands]

    # Two points that face each other have no band between them, and get a thin link.
    labels, areas = pieces(group)
    region: Mask = labels == areas.argmax()
    waiting = (areas > PART * areas.max())[labels] & ~region
    while waiting.any():
        away = depth(~region)
        part = labels == labels[waiting][away[waiting].argmin()]
        span = away + depth(~part)
        region |= part | grow(span <= span.min() + 1, 1)
        waiting &= ~part
    return region
