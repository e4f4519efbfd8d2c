"""Resolving the mirror ambiguity of an object that fits the shape about as well back to front."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.geometry import unit
from toonfit.inference.registration import Registration
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import squared_distances

IN_DOUBT = 0.75  # the share of the best score that the other facing needs, to be considered at all
OPPOSITE = 0.3  # radii from a landmark's mirror image
ASYMMETRY_POWER = 6  # high, since landmarks that are alike at both ends mislead: they follow the viewpoint


def best_facing(fits: Sequence[Registration], model: Model) -> Registration:
    """Choose between the mirrored and the unmirrored registration.

    Landmarks that look unlike their mirror partners count most, since the others cannot tell.
    """
    best = max(fits, key=lambda fit: fit.score)
    others = [fit for fit in fits if fit.pose.mirrored != best.pose.mirrored and fit.score > IN_DOUBT * best.score]
    if not others or model.mirror_prior < 1:  # the prior already settles a near tie
        return best
    weights = _asymmetry(model)
    return max(best, max(others, key=lambda fit: fit.score), key=lambda fit: float(fit.responses @ weights))


def _asymmetry(model: Model) -> Floats:
    """Weigh each landmark by how dissimilar its template is to those at the opposite end of the shape."""
    mean, templates = model.shape.mean, unit(model.fine.landmarks[:-1].T)
    opposite = squared_distances(mean * (-1, 1), mean) < OPPOSITE**2
    asymmetry: Floats = (1 - np.clip(templates @ templates.T * opposite, 0, 1).max(axis=1)) ** ASYMMETRY_POWER
    return asymmetry
