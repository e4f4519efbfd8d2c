"""Which way a thing faces, when it fits the shape about as well back to front."""

from collections.abc import Sequence

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.geometry import unit
from toonfit.inference.registration import Registration
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import squared_distances

IN_DOUBT = 0.75  # the share of the best score that the other facing needs, to be considered at all
OPPOSITE = 0.3  # radii from a landmark's mirror image
TELLING_POWER = 6  # high, since landmarks that look alike at both ends are not just silent: they follow the viewpoint


def best_facing(fits: Sequence[Registration], model: Model) -> Registration:
    """A windscreen tells front from back, and a wheel does not."""
    best = max(fits, key=lambda fit: fit.score)
    others = [fit for fit in fits if fit.pose.mirrored != best.pose.mirrored and fit.score > IN_DOUBT * best.score]
    if not others:
        return best
    weights = _telling(model)
    return max(best, max(others, key=lambda fit: fit.score), key=lambda fit: float(fit.responses @ weights))


def _telling(model: Model) -> Floats:
    """For each landmark, how unlike its template is to those at the opposite end."""
    mean, templates = model.shape.mean, unit(model.fine.landmarks[:-1].T)
    opposite = squared_distances(mean * (-1, 1), mean) < OPPOSITE**2
    telling: Floats = (1 - np.clip(templates @ templates.T * opposite, 0, 1).max(axis=1)) ** TELLING_POWER
    return telling
