"""Whether a pixel's colour belongs with the thing or with the background, judged from the pixels near it."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel

SAMPLES = 48
REACH = 30  # pixels: about two cells, which is how far off a coarse outline can be
SAME_COLOUR = 8.0  # in Lab units
STRANGE = 0.01  # the density of a colour that no neighbour has
SCARCITY = 1.6  # above 1, the side with fewer pixels nearby is favoured, which saves thin parts
SOFTNESS = 2.5  # log odds. Even a doubtful pixel speaks a little for the thing, or a thin leg would have no say

# A sunflower spiral, denser near the middle.
_TURNS = np.arange(SAMPLES) + 0.5
_SPIRAL = REACH * (_TURNS / SAMPLES) ** 0.75 * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _TURNS)
_OFFSETS = np.rint(np.column_stack([_SPIRAL.real, _SPIRAL.imag])).astype(np.int64)


def colour_logits(planes: Floats, pixel_logits: Floats) -> Floats:
    """Log odds from (3, height, width) Lab planes, given the log odds so far."""
    on = (1 + np.tanh(pixel_logits / SOFTNESS)) / 2
    sides = np.array([on, 1 - on])
    alike, present = np.zeros((2, *sides.shape), np.float32)
    _gather(planes / SAME_COLOUR, sides, _OFFSETS, alike, present)
    density = alike / SAMPLES / np.exp(SCARCITY * np.log(present / SAMPLES + 0.05)) + STRANGE
    return np.asarray(np.log(density[0] / density[1]), np.float32)


@kernel
def _gather(planes: Floats, sides: Floats, offsets: Ints, alike: Floats, present: Floats) -> None:
    """Sum each side over every pixel's neighbours: weighted by the likeness of their colours, and plain."""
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
                    alike[side, y, first:],
                    present[side, y, first:],
                )
                for x in range(count):
                    weighted[x] += weights[x] * there[x]
                    plain[x] += there[x]
