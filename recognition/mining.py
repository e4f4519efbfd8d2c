"""Mining what recurs: clusters of similar regions, each from another photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.geometry import box_iou, unit

MAX_SEEDS = 4000  # regions that may start a cluster; what recurs is in any fair sample of them
MIN_SIMILARITY = 0.5  # cosine, once the mean embedding is subtracted
COVERED_IOU = 0.25  # from which a region is only another crop of one that an earlier cluster has
MAX_CLUSTERS = 10
SEEDS_TRIED = 300
MIN_AREA = 0.005  # of the photo: smaller regions are blurs, and all blurs look alike


@dataclass(frozen=True)
class RegionCluster:
    photos: Ints  # most typical first
    regions: Ints  # each one's index among its photo's regions
    similarities: Floats  # to the mean of the cluster


def mine(boxes: Sequence[Floats], vectors: Sequence[Floats]) -> list[RegionCluster]:
    """Cluster regions greedily, most recurrent first, given each photo's boxes, best first, and their embeddings."""
    if len(vectors) < 2:
        return []
    shared = np.mean([some.mean(axis=0, dtype=np.float32) for some in vectors], axis=0)
    starts = np.cumsum([0, *map(len, vectors[:-1])])
    photos = np.repeat(np.arange(len(vectors)), [len(some) for some in vectors])
    ranks, all_boxes = np.arange(len(photos)) - starts[photos], np.concatenate(boxes)
    embeddings = np.concatenate([unit(some - shared) for some in vectors])
    free = (all_boxes[:, 2:] - all_boxes[:, :2]).prod(axis=1) >= MIN_AREA

    seeds = np.flatnonzero(free)[np.argsort(ranks[free], kind="stable")][:MAX_SEEDS]
    support, seed_embeddings = np.zeros(len(seeds)), embeddings[seeds]
    for photo, some in enumerate(np.split(embeddings, starts[1:])):
        support += (photos[seeds] != photo) * ((seed_embeddings @ some.T).max(axis=1) - MIN_SIMILARITY).clip(0)

    clusters: list[RegionCluster] = []
    for seed in seeds[np.argsort(-support, kind="stable")][: min(SEEDS_TRIED, np.count_nonzero(support))]:
        if len(clusters) == MAX_CLUSTERS or not free[seed]:
            continue
        members = _members(np.where(free, embeddings @ embeddings[seed], -1), photos)
        if len(members) < 2:
            continue
        similarities = embeddings[members] @ unit(embeddings[members].mean(axis=0))
        order = np.argsort(-similarities, kind="stable")
        clusters.append(RegionCluster(photos[members[order]], ranks[members[order]], similarities[order]))
        for member in members:
            own = slice(starts[photos[member]], starts[photos[member]] + len(vectors[photos[member]]))
            free[own] &= box_iou(all_boxes[[member]], all_boxes[own])[0] < COVERED_IOU
    return clusters


def _members(similarities: Floats, photos: Ints) -> Ints:
    """Pick each photo's most similar region, if it reaches `MIN_SIMILARITY`."""
    similar = np.flatnonzero(similarities >= MIN_SIMILARITY)
    similar = similar[np.argsort(-similarities[similar], kind="stable")]
    return similar[np.unique(photos[similar], return_index=True)[1]]
