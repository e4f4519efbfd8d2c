"""Which photos of an unlabelled pool show the drawn thing."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Mask
from toonfit.base.geometry import unit
from toonfit.inference.candidate import Candidate
from toonfit.landmarks.settings import MethodSettings

EMBEDDING_SHARES = np.array([[0.25], [0.75]])  # a summary tells varieties apart, and the cells tell kinds
SAME_KIND = 0.5  # photos of one kind of thing are mostly more alike than this,
OTHER_KIND = 0.25  # and hardly ever less than this
LONE_DOUBT = 1.5  # log odds against a group of like photos, which one photo alone seldom makes up


def sort_pool(candidates: Sequence[Candidate], verified: Mask, settings: MethodSettings) -> tuple[Mask, Mask]:
    """The photos that show the thing, and those that surely do not.

    Drawings resemble photos only faintly, but photos resemble each other. So whole groups are judged at once.
    `vouched` marks the photos that a person says show the thing.
    """
    logit, none = np.array([candidate.logit for candidate in candidates]), np.zeros(len(candidates), bool)
    if not candidates:
        return none, none
    if not settings.clusters_pool:
        return verified | (logit > 0), none
    embeddings = np.array([(candidate.embedding * np.sqrt(EMBEDDING_SHARES)).ravel() for candidate in candidates])
    groups = (embeddings @ embeddings.T > SAME_KIND) | np.eye(len(embeddings), dtype=bool)
    support = (groups @ logit - LONE_DOUBT) / np.sqrt(groups.sum(axis=1))  # two lucky photos do not outvote ten
    seeds = verified if verified.any() else groups[np.argmax(support)] & (support.max() > 0)
    if not seeds.any():
        return none, none
    similarity = embeddings @ unit(embeddings[seeds].mean(axis=0))
    return verified | (similarity > SAME_KIND), ~verified & (similarity < OTHER_KIND) & (logit < 0)
