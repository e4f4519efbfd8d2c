"""Outlier detection among the drawings, to leave out one of something else."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Mask
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.appearance.presence import embed
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.shape.correspondence import mismatch, singleton_set, trace_of

FEWEST = 4  # with fewer drawings there is no majority to differ from
NEAREST = 2  # a drawing is judged by this many of those most like it, so that a pose or a style may be rare
COMPARED = 8  # shapes are compared with this many of the most alike, which bounds the time
USUAL_DISTANCE = 0.2  # near copies do not make a drawing that differs as much as usual an outlier
OUTLIER_RATIO = 2.2  # an unusual variety reaches about 2, and 18 of 21 planted outliers were above this


def find_outliers(figures: Sequence[Figure], augmented: Sequence[AugmentedViews]) -> Mask:
    """Flag drawings whose distance to their nearest neighbours, in shape and embedding, is far above the median."""
    if len(figures) < FEWEST:
        return np.zeros(len(figures), bool)
    views = [own.fine[0] for own in augmented]
    embeddings = np.array([embed(v, v.window.share(f.mask, 2))[1] for f, v in zip(figures, views, strict=True)])
    groups = [singleton_set(0, trace) for trace in map(trace_of, figures, augmented)]
    distances = []
    for index, similarity in enumerate(embeddings @ embeddings.T):
        others = [other for other in np.argsort(-similarity) if other != index][:COMPARED]
        misfits = sorted(mismatch(groups[index], groups[other]) for other in others)
        distances.append((np.mean(misfits[:NEAREST])) / max(similarity[others[:NEAREST]].mean(), 0.01))
    outlier: Mask = np.array(distances) > OUTLIER_RATIO * max(np.median(distances), USUAL_DISTANCE)
    return outlier
