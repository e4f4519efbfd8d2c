"""Which photos of an unlabelled pool show the drawn object."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Mask
from toonfit.base.geometry import unit
from toonfit.inference.candidate import Candidate
from toonfit.landmarks.settings import MethodSettings

EMBEDDING_SHARES = np.array([[0.25], [0.75]])  # a summary tells varieties apart, and the cells tell kinds
SAME_KIND = 0.5  # photos of one kind of object are mostly more alike than this,
OTHER_KIND = 0.25  # and hardly ever less than this
LONE_DOUBT = 1.5  # logits against a cluster of similar photos, which one photo alone seldom makes up


def sort_pool(candidates: Sequence[Candidate], verified: Mask, settings: MethodSettings) -> tuple[Mask, Mask]:
    """Split the pool by clustering embeddings. Returns the photos that show the object, and the sure negatives.

    Drawings resemble photos only faintly, but photos resemble each other, so whole clusters are judged at once.
    `verified` marks the photos that a person says show the object.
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
