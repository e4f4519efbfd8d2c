"""Ranking albums by a few centroids of their examples' embeddings, however many examples there are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.geometry import unit

MAX_CENTROIDS = 8  # ways of drawing one album that are kept apart
NEAREST_WEIGHT = 0.25  # of the nearest centroid. The mean does better, but blurs examples drawn at other angles
CENTRING = 0.8  # of what all albums share is taken out; all of it would leave nothing of a lone album
UPRIGHT_PRIOR = 0.06  # bonus for the angle that the query was drawn at, since most people draw things upright


@dataclass(frozen=True)
class Centroids:
    means: Floats  # (centroids, depth)
    counts: Ints


def with_examples(centroids: Centroids | None, vectors: Floats) -> Centroids:
    """Cluster online: each embedding starts a centroid, and past `MAX_CENTROIDS` two merge by Ward's criterion."""
    means, counts = (centroids.means, centroids.counts) if centroids else (vectors[:0], np.zeros(0, int))
    for vector in vectors:
        means, counts = np.vstack([means, vector]), np.append(counts, 1)
        if len(means) > MAX_CENTROIDS:
            ones, others = np.triu_indices(len(means), 1)
            losses = np.square(means[ones] - means[others]).sum(axis=1) / (1 / counts[ones] + 1 / counts[others])
            pair = [ones[losses.argmin()], others[losses.argmin()]]
            means[pair[0]], counts[pair[0]] = np.average(means[pair], axis=0, weights=counts[pair]), counts[pair].sum()
            means, counts = np.delete(means, pair[1], axis=0), np.delete(counts, pair[1])
    return Centroids(means, counts)


class AlbumRanker:
    """Scores albums by the cosine similarity of centred embeddings to their mean and their nearest centroid."""

    def __init__(self, albums: Sequence[Centroids]) -> None:
        means = np.array([np.average(album.means, axis=0, weights=album.counts) for album in albums], np.float32)
        self._shared = CENTRING * means.mean(axis=0)
        self._means = unit(means - self._shared)
        self._centroids = unit(np.concatenate([album.means for album in albums]) - self._shared)
        self._starts = np.cumsum([0, *(len(album.counts) for album in albums[:-1])])

    def __call__(self, rotations: Floats) -> Floats:
        """Score each album from 0 to 1, at the best of the query's `rotations`. The first is the query as drawn."""
        rotations = unit(rotations - self._shared)
        nearest = np.maximum.reduceat(rotations @ self._centroids.T, self._starts, axis=1)
        similarities = (1 - NEAREST_WEIGHT) * rotations @ self._means.T + NEAREST_WEIGHT * nearest
        similarities[1:] -= UPRIGHT_PRIOR
        scores: Floats = ((1 + similarities.max(axis=0)) / 2).clip(0, 1)
        return scores
