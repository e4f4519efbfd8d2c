"""Noticing a drawing of something else."""

from collections.abc import Sequence

import numpy as np

from toonfit.features.arrays import Mask
from toonfit.landmarks.correspondence import group_of, mismatch, trace_of
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.presence import look_of
from toonfit.landmarks.staging import Staged

FEWEST = 4  # with fewer drawings there is no majority to differ from
NEAREST = 2  # a drawing is judged by this many of those most like it, so that a pose or a style may be rare
COMPARED = 8  # shapes are compared with this many of the most alike, which bounds the time
USUAL = 0.2  # near copies do not make a drawing that differs as much as usual a stray
ODD = 2.2  # an unusual variety reaches about 2, and 18 of 21 planted strays were above this


def find_strays(figures: Sequence[Figure], staged: Sequence[Staged]) -> Mask:
    """A stray is far from the others in look and shape together, against how far they are from each other."""
    if len(figures) < FEWEST:
        return np.zeros(len(figures), bool)
    views = [own.near[0] for own in staged]
    looks = np.array([look_of(v, v.window.share(f.mask, 2))[1] for f, v in zip(figures, views, strict=True)])
    groups = [group_of(0, trace) for trace in map(trace_of, figures, staged)]
    oddness = []
    for place, likeness in enumerate(looks @ looks.T):
        others = [other for other in np.argsort(-likeness) if other != place][:COMPARED]
        misfits = sorted(mismatch(groups[place], groups[other]) for other in others)
        oddness.append((np.mean(misfits[:NEAREST])) / max(likeness[others[:NEAREST]].mean(), 0.01))
    stray: Mask = np.array(oddness) > ODD * max(np.median(oddness), USUAL)
    return stray
