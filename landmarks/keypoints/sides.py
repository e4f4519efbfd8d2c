"""Left and right: the points that change places in a mirror, and those that are marked on one side only."""

import re
from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Ints, Mask, Points

# The word anywhere, as in leftear or eyeLeft, or its letter alone, as in L_eye. L1 is a landmark's number.
_SIDE = re.compile(r"left|right|(?<![a-z0-9])[lr](?![a-z0-9])")
MIDLINE = 0.06  # of an object's width: a point this near its middle is on the axis
_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}


def mirror_partners(names: Sequence[str]) -> Ints:
    """Give each name's partner on the other side, by index, or its own index if it has none.

    >>> mirror_partners(["nose", "left eye", "ear_R", "Right eye", "ear_L", "L1", "R1"]).tolist()
    [0, 3, 4, 1, 2, 5, 6]
    """
    lowered = [name.lower() for name in names]
    swapped = [_SIDE.sub(lambda side: _OTHER[side[0]], name) for name in lowered]
    return np.array(
        [
            lowered.index(other) if lowered.count(other) == lowered.count(name) == 1 else index
            for index, (name, other) in enumerate(zip(lowered, swapped, strict=True))
        ],
        np.int64,
    )


def side_partners(names: Sequence[str], on_contour: Mask) -> Ints:
    """Pair a model's landmarks by name. Those on the contour stay unpaired, since they must keep their order."""
    partners = mirror_partners(names)
    return np.where(on_contour | on_contour[partners], np.arange(len(names)), partners)


def on_one_half(mask: Mask, points: Points) -> bool:
    """Whether points lie along an object's upright midline and to one side of it, as on a bilateral specimen."""
    columns = np.nonzero(mask)[1]
    offsets = (points[:, 0] - columns.mean()) / (MIDLINE * (np.ptp(columns) + 1))
    return bool((np.abs(offsets) <= 1).sum() >= 2 and (offsets > 1).any() != (offsets < -1).any())
