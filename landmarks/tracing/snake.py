"""An active contour that settles on a region's border, between pixels and without their staircase."""

import cv2
import numpy as np

from toonfit.base.arrays import Mask, Points
from toonfit.base.geometry import arc_lengths, resample, rings_of
from toonfit.base.morphology import depth

SPACING = 1.5  # pixels between the snake's points
MOST_POINTS = 8000  # a scribble's border can be endless
TENSION = 0.1  # low, so that toes and beaks keep their length
STIFFNESS = 1.0  # enough to straighten a staircase of pixels
STEPS = 12
STEP = 0.7  # the share of its distance to the border that a point moves in one step


def snake(region: Mask) -> Points:
    """Trace the outline of the region's largest piece: evenly spaced points, clockwise.

    The snake of Kass, Witkin and Terzopoulos, with the squared distance to the border as its image energy. It starts
    on the region's own border, so it is in every concavity from the first step.
    """
    padded = np.pad(region, 2)
    distance = np.where(padded, 0.5 - depth(padded), depth(~padded) - 0.5).astype(np.float32)
    pull = -distance[..., None] * np.dstack([np.gradient(distance, axis=axis) for axis in (1, 0)])

    start = rings_of(padded)[0]
    points = resample(start, int(np.clip(arc_lengths(start)[-1] / SPACING, 8, MOST_POINTS)))
    # On a closed ring the implicit step for tension and stiffness is a division of Fourier coefficients.
    bending = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(len(points)))[:, None]
    damping = 1 + STEP * (TENSION * bending + STIFFNESS * bending**2)
    for _ in range(STEPS):
        points = (
            points + STEP * cv2.remap(pull, (points[None] - 0.5).astype(np.float32), np.empty(0), cv2.INTER_LINEAR)[0]
        )
        points = np.fft.irfft(np.fft.rfft(points, axis=0) / damping, len(points), axis=0)
    return resample(points, len(points)) - 2
