"""Which photos of an unlabelled pool show the drawn thing."""

from collections.abc import Sequence

import numpy as np

from toonfit.features.arrays import Mask
from toonfit.features.maps import FeatureKind
from toonfit.features.views import unit
from toonfit.inference.candidate import Candidate

LOOK_SHARES = (0.25, 0.75)  # a summary tells varieties apart, and the cells tell kinds
SAME_KIND = 0.5  # photos of one kind of thing are more alike than this, and different kinds less
OTHER_KIND = 0.25
LONE_DOUBT = 1.5  # log odds against a photo that has no like in the pool, shared among those that have


def sort_pool(candidates: Sequence[Candidate], vouched: Mask, features: FeatureKind) -> tuple[Mask, Mask]:
    """The photos that show the thing, and those that surely do not.

    Drawings resemble photos only faintly, but photos resemble each other. So whole groups are judged at once.
    `vouched` marks the photos that a person says show the thing.
    """
    odds = np.array([candidate.odds for candidate in candidates])
    if features == "classic":  # edges and colour do not say what kind of thing a photo shows
        return vouched | (odds > 0), np.zeros_like(vouched)
    looks = np.array([(candidate.look * np.sqrt(LOOK_SHARES)[:, None]).ravel() for candidate in candidates])
    seeds = vouched
    if not seeds.any():
        groups = (looks @ looks.T > SAME_KIND) | np.eye(len(looks), dtype=bool)
        support = (groups @ odds - LONE_DOUBT) / np.sqrt(groups.sum(axis=1))  # two lucky photos do not outvote ten
        if support.max() < 0:
            return seeds, seeds
        seeds = groups[np.argmax(support)]
    likeness = looks @ unit(looks[seeds].mean(axis=0))
    return vouched | (likeness > SAME_KIND), ~vouched & (likeness < OTHER_KIND) & (odds < 0)
