"""Judging an object's kind by its nearest exemplars, and the detector of cells that look like the class."""

import numpy as np
from scipy.special import logsumexp

from toonfit.base.arrays import Floats
from toonfit.landmarks.model import Exemplars

NEIGHBOURS = 8  # so that a common kind does not outvote a rare one from afar
SAME_KIND = 0.5  # the similarity at which one exemplar makes an object as likely of its kind as of none
SPREAD = 0.04  # the similarity that adds 1 to the logit
NEAR_COPY = 0.7  # phase II's labels count no more above this, so that its neighbours can outvote a wrong one
VERIFIED_LOGIT = 1.0  # added to the vote of an exemplar that a person labelled
LABEL_NOISE = 0.01  # the least chance that a label is wrong
USUAL_SIMILARITY = (0.15, 0.55)  # to an example's cells, of the background and of another such object
RIDGE = 16.0  # of the detector, in the features' mean variance: a few objects cannot bear much whitening


def kind_logit(exemplars: Exemplars | None, embedding: Floats, evidence: float = -np.inf) -> float:
    """The logit that an object is of the class, as a ratio of kernel densities.

    For it stand the positives and the `evidence` of the presence classifier, where the MRF has been registered.
    Against it stand the negatives and the chance that it is like nothing seen. With no exemplars it is `evidence`.
    """
    if exemplars is None:
        return evidence
    similarity = exemplars.embeddings @ embedding
    votes = (np.where(exemplars.verified, similarity, np.minimum(similarity, NEAR_COPY)) - SAME_KIND) / SPREAD
    votes += VERIFIED_LOGIT * exemplars.verified
    nearest = np.argsort(-similarity)[:NEIGHBOURS]
    votes, labels = votes[nearest], exemplars.labels[nearest].clip(LABEL_NOISE, 1 - LABEL_NOISE)
    favour = logsumexp([*votes, evidence], b=[*labels, 1])
    return float(favour - logsumexp([*votes, 0], b=[*(1 - labels), 1]))


def fit_detector(objects: Floats, background: Floats) -> Floats:
    """Fit a linear discriminant that gives 1 on the mean of some objects' cells, and 0 on that of all cells.

    `background` is the Gram matrix of those, with a last feature of 1. The result's last number is its constant term.
    """
    moments = background / background[-1, -1]
    centre = moments[-1, :-1]
    covariance, offset = moments[:-1, :-1] - np.outer(centre, centre), objects - centre
    ridge = RIDGE * np.trace(covariance) / len(centre) + 1e-9
    weights = np.linalg.solve(covariance + ridge * np.eye(len(centre)), offset)
    weights /= weights @ offset + 1e-9
    return np.append(weights, -weights @ centre).astype(np.float32)


def plain_detector(prototype: Floats) -> Floats:
    """Make a detector of the similarity to a unit prototype, for want of photos that show the background."""
    off, on = USUAL_SIMILARITY
    return np.asarray(np.append(prototype, -off) / (on - off), np.float32)


def gram_of(cells: Floats) -> Floats:
    """The Gram matrix of (..., depth) features, with a last feature of 1."""
    rows = np.pad(cells.reshape(-1, cells.shape[-1]), ((0, 0), (0, 1)), constant_values=1)
    gram: Floats = rows.T @ rows
    return gram
