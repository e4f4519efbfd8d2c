"""The shape prior for segmentation, which separates the object from its stand and its neighbours."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Points
from toonfit.base.geometry import fill
from toonfit.base.morphology import grow
from toonfit.inference.registration import register_vote
from toonfit.inference.voting import UPRIGHT, vote
from toonfit.landmarks.appearance.templates import PARTS, by_cell
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import radius

# Radii outside the landmarks' polygon at which it outweighs a sure foreground template.
UNTRAINED_REACH = 0.45  # until photos have trained that template
UNDER_REACH = 0.2
LONE_REACH = 0.7
CROWDED_REACH = 0.18
LIMITS = (-3, 0.5)  # inside, the polygon says less: it has no holes and misses the gaps between legs
SURE_FOREGROUND = 0.1  # a foreground response
SURPLUS = 0.1  # of the polygon's area: less foreground than this beyond it is no neighbour
NEIGHBOUR_FIT = (0.42, 0.57)  # shares of a typical score: from surely a part of the object to surely another


def shape_prior(model: Model, points: Points, responses: Floats, foreground: Floats) -> Floats:
    """Compute foreground logits from the signed distance to the contour landmarks' polygon, for each cell part.

    Foreground that sticks out of the polygon is the object's own, such as a wing that no drawing showed, unless the
    model registers there too.
    """
    ring = points[model.on_contour]
    inside = fill([ring * PARTS], foreground.shape).astype(np.uint8)
    cv2.polylines(inside, [np.floor(ring * PARTS).astype(np.int32)], True, 1)
    distance = cv2.distanceTransform(inside, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    trained = model.knows_photos and model.settings.keeps_protrusions
    crowded = _crowding(model, ring, responses, foreground) if model.settings.seeks_neighbours else 0.0
    # What lies lower than the whole object is more likely its stand or its shadow than a part.
    above = np.arange(len(inside))[:, None] < PARTS * ring[:, 1].max()
    alone = np.where(above, LONE_REACH if trained else UNTRAINED_REACH, UNDER_REACH)
    reach = alone * (1 - crowded) + CROWDED_REACH * crowded
    prior = np.clip(distance / (reach * PARTS * radius(ring) + 0.5), *LIMITS)
    if trained:
        _, blobs = cv2.connectedComponents((foreground > SURE_FOREGROUND).astype(np.uint8), connectivity=4)
        prior[np.isin(blobs, blobs[inside > 0]) & (blobs > 0) & (inside == 0) & above] *= crowded
    return np.asarray(prior, np.float32)


def _crowding(model: Model, ring: Points, responses: Floats, foreground: Floats) -> float:
    """Estimate from 0 to 1 whether there is a neighbour, by how well the model registers outside the ring."""
    inside = grow(fill([ring], responses.shape), 1)
    if ((by_cell(foreground) > 0) & ~inside).sum() <= SURPLUS * inside.sum():
        return 0.0
    rest = responses * ~inside[..., None]
    second = register_vote(rest, model, vote(rest, model, UPRIGHT))
    return float(np.interp(second.score / model.presence.fit, NEIGHBOUR_FIT, (0, 1)))
