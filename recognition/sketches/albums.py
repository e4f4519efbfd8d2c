"""Ranking albums by a summary of their examples, whose size does not grow with the number of examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.geometry import unit

MOST_GROUPS = 8  # ways of drawing one album that are kept apart
NEAREST = 0.25  # share of the nearest group in a score. The mean does better, but blurs examples drawn at other angles
CENTRING = 0.8  # of what all albums share is taken out; all of it would leave nothing of a lone album
AS_DRAWN = 0.06  # head start of the angle that the query was drawn at, since most people draw things upright


@dataclass(frozen=True)
class Centroids:
    means: Floats  # (groups, depth)
    counts: Ints


def with_examples(groups: Centroids | None, vectors: Floats) -> Centroids:
    """Each example starts a group. Past `MOST_GROUPS`, the two that lose least by it become one."""
    means, counts = (groups.means, groups.counts) if groups else (vectors[:0], np.zeros(0, int))
    for vector in vectors:
        means, counts = np.vstack([means, vector]), np.append(counts, 1)
        if len(means) > MOST_GROUPS:
            ones, others = np.triu_indices(len(means), 1)
            losses = np.square(means[ones] - means[others]).sum(axis=1) / (1 / counts[ones] + 1 / counts[others])
            pair = [ones[losses.argmin()], others[losses.argmin()]]
            means[pair[0]], counts[pair[0]] = np.average(means[pair], axis=0, weights=counts[pair]), counts[pair].sum()
            means, counts = np.delete(means, pair[1], axis=0), np.delete(counts, pair[1])
    return Centroids(means, counts)


class Ranker:
    def __init__(self, albums: Sequence[Centroids]) -> None:
        means = np.array([np.average(album.means, axis=0, weights=album.counts) for album in albums], np.float32)
        self._shared = CENTRING * means.mean(axis=0)
        self._means = unit(means - self._shared)
        self._groups = unit(np.concatenate([album.means for album in albums]) - self._shared)
        self._starts = np.cumsum([0, *(len(album.counts) for album in albums[:-1])])

    def __call__(self, turns: Floats) -> Floats:
        """Each album's score from 0 to 1, at the query's best turn. The first of `turns` is the query as drawn."""
        turns = unit(turns - self._shared)
        nearest = np.maximum.reduceat(turns @ self._groups.T, self._starts, axis=1)
        similarities = (1 - NEAREST) * turns @ self._means.T + NEAREST * nearest
        similarities[1:] -= AS_DRAWN
        scores: Floats = ((1 + similarities.max(axis=0)) / 2).clip(0, 1)
        return scores
