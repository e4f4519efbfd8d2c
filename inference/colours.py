"""Local colour models of foreground and background, by kernel density estimation over nearby pixels."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel
from toonfit.base.geometry import spiral

SAMPLES = 48
REACH = 30  # pixels: about two cells, which is how far off a coarse outline can be
SAME_COLOUR = 8.0  # in Lab units
DENSITY_FLOOR = 0.01  # the density of a colour that no neighbour has
SCARCITY = 1.6  # above 1, the side with fewer pixels nearby is favoured, which saves thin parts
SOFTNESS = 2.5  # in logits. Even a doubtful pixel counts a little as foreground, or a thin leg would have no weight

_OFFSETS = spiral(SAMPLES, REACH)


def colour_logits(planes: Floats, pixel_logits: Floats) -> Floats:
    """Each pixel's log likelihood ratio of foreground, from (3, height, width) Lab planes and the logits so far."""
    on = (1 + np.tanh(pixel_logits / SOFTNESS)) / 2
    sides = np.array([on, 1 - on])
    similar, present = np.zeros((2, *sides.shape), np.float32)
    _gather(planes / SAME_COLOUR, sides, _OFFSETS, similar, present)
    density = similar / SAMPLES / np.exp(SCARCITY * np.log(present / SAMPLES + 0.05)) + DENSITY_FLOOR
    return np.asarray(np.log(density[0] / density[1]), np.float32)


@kernel
def _gather(planes: Floats, sides: Floats, offsets: Ints, similar: Floats, present: Floats) -> None:
    """Sum each side's probability over every pixel's neighbours, both weighted by colour similarity and plain."""
    _, height, width = planes.shape
    weights, one = np.empty(width, np.float32), np.float32(1)
    for y in range(height):
        for sample in range(len(offsets)):
            dx, other = offsets[sample, 0], y + offsets[sample, 1]
            if other < 0 or other >= height:
                continue
            first, count = max(0, -dx), width - abs(dx)
            # Short loops over whole rows are what the compiler vectorises.
            for x in range(count):
                weights[x] = one
            for plane in range(3):
                here, there = planes[plane, y, first:], planes[plane, other, first + dx :]
                for x in range(count):
                    weights[x] += (here[x] - there[x]) * (here[x] - there[x])
            for x in range(count):
                weights[x] = one / (weights[x] * weights[x])
            for side in range(2):
                there, weighted, plain = (
                    sides[side, other, first + dx :],
                    similar[side, y, first:],
                    present[side, y, first:],
                )
                for x in range(count):
                    weighted[x] += weights[x] * there[x]
                    plain[x] += there[x]
