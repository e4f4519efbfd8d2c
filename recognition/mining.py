"""Finding what recurs: groups of regions, each from another photo, that look alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.geometry import unit
from toonfit.recognition.boxes import overlaps

MOST_SEEDS = 4000  # regions that may start a group; what recurs is in any fair sample of them
ALIKE = 0.5  # similarity, once what all regions share is taken out
SAME_PLACE = 0.25  # overlap from which a region is only another cut of one that an earlier group has
GROUPS = 10
SEEDS_TRIED = 300
SMALLEST = 0.005  # of the photo: smaller regions are blurs, and all blurs look alike


@dataclass(frozen=True)
class RegionCluster:
    photos: Ints  # most typical first
    regions: Ints  # each one's place among its photo's regions
    similarities: Floats  # to the mean of the group


def mine(boxes: Sequence[Floats], vectors: Sequence[Floats]) -> list[RegionCluster]:
    """The groups that recur most, best first, given each photo's boxes, best first, and their vectors."""
    if len(vectors) < 2:
        return []
    shared = np.mean([some.mean(axis=0, dtype=np.float32) for some in vectors], axis=0)
    starts = np.cumsum([0, *map(len, vectors[:-1])])
    photos = np.repeat(np.arange(len(vectors)), [len(some) for some in vectors])
    ranks, places = np.arange(len(photos)) - starts[photos], np.concatenate(boxes)
    looks = np.concatenate([unit(some - shared) for some in vectors])
    free = (places[:, 2:] - places[:, :2]).prod(axis=1) >= SMALLEST

    seeds = np.flatnonzero(free)[np.argsort(ranks[free], kind="stable")][:MOST_SEEDS]
    support, seed_looks = np.zeros(len(seeds)), looks[seeds]
    for photo, some in enumerate(np.split(looks, starts[1:])):
        support += (photos[seeds] != photo) * ((seed_looks @ some.T).max(axis=1) - ALIKE).clip(0)

    groups: list[RegionCluster] = []
    for seed in seeds[np.argsort(-support, kind="stable")][: min(SEEDS_TRIED, np.count_nonzero(support))]:
        if len(groups) == GROUPS or not free[seed]:
            continue
        members = _members(np.where(free, looks @ looks[seed], -1), photos)
        if len(members) < 2:
            continue
        similarities = looks[members] @ unit(looks[members].mean(axis=0))
        order = np.argsort(-similarities, kind="stable")
        groups.append(RegionCluster(photos[members[order]], ranks[members[order]], similarities[order]))
        for member in members:
            own = slice(starts[photos[member]], starts[photos[member]] + len(vectors[photos[member]]))
            free[own] &= overlaps(places[[member]], places[own])[0] < SAME_PLACE
    return groups


def _members(similarities: Floats, photos: Ints) -> Ints:
    """The most similar region of each photo that has an alike one."""
    alike = np.flatnonzero(similarities >= ALIKE)
    alike = alike[np.argsort(-similarities[alike], kind="stable")]
    return alike[np.unique(photos[alike], return_index=True)[1]]
