"""Refining a mask on the photo's own pixels, in a narrow band round its border, from coarse to fine."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels, Points
from toonfit.base.compiled import kernel
from toonfit.base.contours import HALF, contours_of
from toonfit.base.geometry import signed_area, spiral
from toonfit.features.crops import Crop, halved

# Lengths are in the pixels of a pyramid level.
FIRST_ZOOM = 2  # the first level has at most this many pixels to a cell of the mask
BAND = 3  # how far the border may move at each level
SAMPLES = spiral(40, reach=7)  # the neighbours whose colours stand for the object and for the background
SAME_COLOUR = 12.0  # levels of RGB
MOST_EVIDENCE = 8.0  # the logit of a colour that only one side has
PRIOR = 6.0  # and that of a pixel well inside the coarser level's mask
SOFTNESS = 4.0  # the logit at which alpha is three quarters of the way to its limit
SMOOTHING = 0.8
SPECK = 0.002  # of the largest ring's area: smaller islands are noise,
PINHOLE = 0.0005  # and smaller holes

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * BAND + 1,) * 2)


def refine_outline(image: Pixels, crop: Crop, logits: Floats) -> list[Points]:
    """Turn the logits of a mask over a crop into sub-pixel rings in the photo's coordinates, largest first.

    Each level of a pyramid doubles the resolution and lets local colours move the border a few pixels. Colours are
    compared only in that band, so the cost grows with the outline's length.
    """
    levels = max(int(np.ceil(np.log2(np.sqrt(crop.size.prod() / logits.size) / FIRST_ZOOM))), 0)
    pyramid = [crop.cut(image, tuple(crop.size[::-1]))]
    for _ in range(levels):
        pyramid.append(halved(pyramid[-1]))
    alpha = _as_alpha(np.asarray(cv2.resize(logits, pyramid[-1].shape[1::-1], interpolation=cv2.INTER_CUBIC)))
    while pyramid:
        pixels = pyramid.pop()
        alpha = _refine_level(pixels, np.asarray(cv2.resize(alpha, pixels.shape[1::-1]), np.uint8))
    rings = [(signed_area(ring), ring + crop.start) for ring in contours_of(alpha)]
    rings.sort(key=lambda pair: -abs(pair[0]))
    islands = [ring for area, ring in rings if area > SPECK * rings[0][0]]
    holes = [ring for area, ring in rings if -area > PINHOLE * rings[0][0]]
    outers = [island.astype(np.float32) for island in islands]
    return islands + [hole for hole in holes if any(cv2.pointPolygonTest(o, hole[0], False) > 0 for o in outers)]


def _as_alpha(logits: Floats) -> Pixels:
    return np.asarray(np.rint(HALF + HALF * np.tanh(logits)), np.uint8)


def _refine_level(pixels: Pixels, alpha: Pixels) -> Pixels:
    refined = np.asarray(cv2.threshold(alpha, HALF, 255, cv2.THRESH_BINARY)[1], np.uint8)
    band = cv2.findNonZero(cv2.morphologyEx(refined, cv2.MORPH_GRADIENT, _DISC))
    if band is None:
        return refined
    points = np.asarray(band, np.int32).reshape(-1, 2)
    x, y = points.T
    evidence = MOST_EVIDENCE * np.tanh(_colour_logits(pixels, alpha, points, SAMPLES) / MOST_EVIDENCE)
    refined[y, x] = _as_alpha((PRIOR * (alpha[y, x] / HALF - 1) + evidence) / SOFTNESS)
    return np.asarray(cv2.GaussianBlur(refined, (3, 3), SMOOTHING, dst=refined), np.uint8)


@kernel
def _colour_logits(pixels: Pixels, alpha: Pixels, points: Ints, offsets: Ints) -> Floats:
    """Compare each point's colour with its neighbours' on either side, by kernel density. Mixed pixels hardly count."""
    height, width = alpha.shape
    logits = np.zeros(len(points), np.float32)
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        like_inside = like_outside = inside = outside = 0.0
        for sample in range(len(offsets)):
            u, v = x + offsets[sample, 0], y + offsets[sample, 1]
            if 0 <= u < width and 0 <= v < height:
                weight, distance = (alpha[v, u] / HALF - 1) ** 5, 0.0
                for channel in range(3):
                    distance += ((float(pixels[v, u, channel]) - pixels[y, x, channel]) / SAME_COLOUR) ** 2
                density = 1 / (1 + distance) ** 2
                if weight > 0:
                    like_inside, inside = like_inside + weight * density, inside + weight
                else:
                    like_outside, outside = like_outside - weight * density, outside - weight
        if min(inside, outside) > 0.1:
            logits[index] = np.log(like_inside / inside * outside / like_outside) / 2
    return logits
