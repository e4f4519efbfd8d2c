"""Labelling the pool's objects for one class: by the nouns that its drawings show, or by its examples in photos."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from toonfit.base.arrays import Floats
from toonfit.landmarks.appearance.exemplars import NEAR_COPY, SAME_KIND

# By nouns
SYNONYM = 0.3  # a noun with this share of the drawings' likeliest one's probability counts in full
BEST = 5  # objects whose median says what a clear case scores in this pool
RECOGNISED = 0.15  # if none scores more, the nouns do not know the class in photos
EVEN = 0.15  # the share of their score at which an object is as likely of the class as not

# By examples. The distance of two embeddings is 1 less their cosine.
ALIKE = 1.4  # times the distance of the pool's best objects, within which an object is of the class
NEAREST = 0.15  # a smaller distance is the example itself, or a copy
UNLIKE = 1.8  # times that of the best in its own photo, beyond which it is not


def profile_of(examples: Sequence[Floats]) -> Floats:
    """Weigh each noun from 0 to 1, from the nouns' probabilities for a class's examples."""
    mean = np.mean(examples, axis=0)
    weights: Floats = np.minimum(mean / (SYNONYM * mean.max()), 1)
    return weights


def labels_by_nouns(scores: Floats) -> Floats:
    """Turn the objects' probabilities of the class's nouns into labels. A cougar's are spread over several cats."""
    best = np.sort(scores[scores > RECOGNISED])[-BEST:]
    if not len(best):
        return np.zeros(len(scores))
    clear = np.median(best)
    labels: Floats = expit(2 * np.log((scores + 1e-6) / (EVEN * clear)))
    return labels


def labels_by_examples(embeddings: Floats, photos: Sequence[str], examples: Floats) -> Floats:
    """Label objects by their similarity to examples. It is NaN for those of which nothing can be said.

    No one threshold suits both dates among figs and balloons of all colours. So the clear cases are set against the
    pool's best, and each other object takes the label of the nearest labelled one, the nearest first.
    """
    distance, names = 1 - (embeddings @ examples.T).max(axis=1), np.array(photos)
    best = max(np.median(np.sort(distance)[:BEST]), NEAREST)
    labels = np.where(distance < min(ALIKE * best, 1 - SAME_KIND), 1, np.nan)
    if not (labels == 1).any():
        return labels
    in_photo = {name: max(distance[names == name].min(), best) for name in set(photos)}
    between, far = embeddings @ embeddings.T, distance > UNLIKE * np.array([in_photo[name] for name in photos])
    labels[far & (between[:, labels == 1].max(axis=1) < NEAR_COPY)] = 0
    known = ~np.isnan(labels)
    nearest = np.flatnonzero(known)[between[:, known].argmax(axis=1)]
    while not known.all():
        reach = np.where(known, -1, between[np.arange(len(known)), nearest])
        if reach[index := np.argmax(reach)] < SAME_KIND:
            break
        labels[index], known[index] = labels[nearest[index]], True
        nearest = np.where(between[index] > reach, index, nearest)
    return labels
