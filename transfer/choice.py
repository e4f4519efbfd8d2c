"""Which photos of an unlabelled pool show the drawn thing."""

from collections.abc import Sequence

import numpy as np

from toonfit.features.arrays import Mask
from toonfit.features.maps import FeatureSpec
from toonfit.features.views import unit
from toonfit.inference.candidate import Candidate

LOOK_SHARES = np.array([[0.25], [0.75]])  # a summary tells varieties apart, and the cells tell kinds
SAME_KIND = 0.5  # photos of one kind of thing are mostly more alike than this,
OTHER_KIND = 0.25  # and hardly ever less than this
LONE_DOUBT = 1.5  # log odds against a group of like photos, which one photo alone seldom makes up


def sort_pool(candidates: Sequence[Candidate], vouched: Mask, features: FeatureSpec) -> tuple[Mask, Mask]:
    """The photos that show the thing, and those that surely do not.

    Drawings resemble photos only faintly, but photos resemble each other. So whole groups are judged at once.
    `vouched` marks the photos that a person says show the thing.
    """
    odds, none = np.array([candidate.odds for candidate in candidates]), np.zeros(len(candidates), bool)
    if not candidates:
        return none, none
    if not features.recognises:
        return vouched | (odds > 0), none
    looks = np.array([(candidate.look * np.sqrt(LOOK_SHARES)).ravel() for candidate in candidates])
    groups = (looks @ looks.T > SAME_KIND) | np.eye(len(looks), dtype=bool)
    support = (groups @ odds - LONE_DOUBT) / np.sqrt(groups.sum(axis=1))  # two lucky photos do not outvote ten
    seeds = vouched if vouched.any() else groups[np.argmax(support)] & (support.max() > 0)
    if not seeds.any():
        return none, none
    likeness = looks @ unit(looks[seeds].mean(axis=0))
    return vouched | (likeness > SAME_KIND), ~vouched & (likeness < OTHER_KIND) & (odds < 0)
