"""Snapping contour landmarks onto an outline."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Floats, Points
from toonfit.base.geometry import arc_lengths, directions, resample
from toonfit.landmarks.shape.ordering import assign_in_order
from toonfit.landmarks.shape.pose import radius, squared_distances

SAMPLES = 384
FINE_SAMPLES = 2000  # round each ring, where a point takes the nearest
LONGEST_STEP = 34
REACH = 0.15  # radii: beyond it, a landmark's pull on its position grows no more
UNSURE_PULL = 0.8  # that of a landmark with no confidence
DIRECTION_WEIGHT = 1.5  # of the outline running the way that the landmarks do, which keeps each on its own side
SPACING_WEIGHT = 0.6  # of keeping the gaps between landmarks in proportion
CHORD_WEIGHT = 50.0  # of the area that the landmarks' polygon cuts off or adds, in squared radii


def snap(points: Points, weights: Floats, outline: Points, mirrored: bool) -> Points:
    """Move the contour landmarks onto the outline in their cyclic order, by dynamic programming.

    `weights` are their confidences. The cost also keeps their direction, their spacing and the outline's area.
    """
    ring = resample(outline[::-1] if mirrored else outline, SAMPLES)
    size = radius(ring)
    cost = np.log1p(squared_distances(points, ring) / (REACH * size) ** 2) * (UNSURE_PULL + weights[:, None])
    cost -= DIRECTION_WEIGHT * directions(points, 1) @ directions(ring, SAMPLES // len(points)).T
    lengths = arc_lengths(points)
    expected = np.diff(lengths) / max(lengths[-1], 1e-9) * SAMPLES
    indices, _ = assign_in_order(cost, expected, SPACING_WEIGHT, CHORD_WEIGHT * _cut_off(ring / size))
    snapped: Points = ring[indices % SAMPLES]
    return snapped


def snap_to_nearest(points: Points, rings: Sequence[Points]) -> Points:
    """Move each point to the nearest position on any ring, regardless of order. Those already on a ring stay put."""
    border = np.vstack([resample(ring, FINE_SAMPLES) for ring in rings])
    nearest: Points = border[squared_distances(points, border).argmin(axis=1)]
    return nearest


def _cut_off(ring: Points) -> Floats:
    """Tabulate as [p, s] the area between the ring and its chord from index p - s to index p."""
    z = ring @ (1, 1j)
    back = z[np.arange(len(z))[:, None] - np.arange(LONGEST_STEP)] - z[:, None]
    fans = (back[:, :-1].conj() * back[:, 1:]).imag / 2
    return np.pad(np.abs(fans).cumsum(axis=1), ((0, 0), (1, 0)))
