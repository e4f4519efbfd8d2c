"""Segmentation from registered landmarks: first on the grid of cell parts, then pixel by pixel."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.features.views import View
from toonfit.inference.colours import colour_logits
from toonfit.inference.graphcut import cut
from toonfit.inference.shape_prior import shape_prior
from toonfit.landmarks.appearance.templates import by_cell
from toonfit.landmarks.model import Model
from toonfit.landmarks.settings import MethodSettings
from toonfit.landmarks.shape.pose import radius, squared_distances

SUPPORT_REACH = 0.4  # radii: a landmark's response speaks for cells this near it, which is what keeps legs and tails
SUPPORT_WEIGHT = 0.8
USUAL_SUPPORT = 0.65  # at the object's edge
ROUGH_PRIOR = 0.7  # the landmarks' weight in a first labelling, beside the foreground template's
VIEW_RIDGE = 2.0
BLANK = 1.0  # levels: a view that varies less has nothing in it, whatever its location suggests
COLOUR_ROUNDS = 2
LIGHTNESS = 0.6  # its weight against hue: shading changes it within one object
EDGE_WEIGHT = 21.0  # cost of cutting between two pixels of one colour
EDGE_FLOOR = 0.05  # and the share of it left at the strongest edge, which keeps thin legs cheap
EDGE_CONTRAST = 1.5  # the step, in the picture's mean steps, at which the cost is halved
ROUNDING = 1.5  # pixels: a cut between four neighbours leaves steps
PIECE_GAP = 0.2  # radii: a piece this near the main one was cut off by a branch or a strap


def foreground_logits(model: Model, view: View, responses: Floats, foreground: Floats, points: Points) -> Floats:
    """Compute foreground logits, for each part of each cell, of the instance with these landmarks.

    The shape prior and the class's foreground template label the cells. A ridge regression on this view alone then
    spreads the labels to similar cells.
    """
    prior = shape_prior(model, points, responses, foreground)
    if not model.settings.foreground_weight:
        return prior
    rows, columns = view.seen.shape

    def in_parts(cells: Floats) -> Floats:
        grid = cells.reshape(rows, columns).astype(np.float32)
        return np.asarray(cv2.resize(grid, foreground.shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)

    distances = squared_distances(view.window.centres(), points) / (2 * (SUPPORT_REACH * radius(points)) ** 2 + 1)
    support = np.clip((responses.reshape(rows * columns, -1) * np.exp(-distances)).max(axis=1), 0, 1)
    prior *= np.where(prior < 0, model.settings.shape_weight, 1)
    prior += SUPPORT_WEIGHT * in_parts(support - USUAL_SUPPORT)
    labels = by_cell(np.tanh(3 * (foreground + ROUGH_PRIOR * prior))).ravel()
    cells = view.features.cells.reshape(rows * columns, -1)
    cells = cells - cells.mean(axis=0)
    kernel = cells @ cells.T + VIEW_RIDGE * np.eye(len(cells), dtype=np.float32)
    regressed = labels - VIEW_RIDGE * np.linalg.solve(kernel, labels - labels.mean())
    return np.asarray((foreground + in_parts(regressed) + prior) / 2, np.float32)


def to_pixels(
    pixels: Pixels, logits: Floats, allowed: Mask, settings: MethodSettings, lightness: float = LIGHTNESS
) -> Mask:
    """Segment the pixels by a graph cut: coarse logits and local colours as unary terms, contrast as pairwise."""
    if not allowed.any() or cv2.meanStdDev(pixels, mask=allowed.astype(np.uint8))[1].max() < BLANK:
        return np.zeros_like(allowed)
    coarse = cv2.resize(settings.logit_scale * logits, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    planes = np.array(cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)), np.float32)
    planes[0] *= lightness
    pixel_logits = np.asarray(coarse, np.float32)
    for _ in range(COLOUR_ROUNDS):
        pixel_logits = np.asarray(
            coarse + settings.colour_weight * colour_logits(planes, pixel_logits * allowed), np.float32
        )
    planes = np.array([cv2.GaussianBlur(plane, (3, 3), 0.5) for plane in planes])
    steps = [(np.diff(planes, axis=axis) ** 2).sum(axis=0) for axis in (2, 1)]
    typical = float(EDGE_CONTRAST * np.sqrt(steps[0]).mean() + 0.5) ** 2
    across, down = (EDGE_WEIGHT * (EDGE_FLOOR + typical / (typical + step)) for step in steps)
    mask = cut(np.where(allowed, pixel_logits, np.float32(-np.inf)), across, down)
    rounded: Mask = (cv2.GaussianBlur(mask.astype(np.float32), (0, 0), ROUNDING) > 0.5) & allowed
    return rounded


def on_landmarks(mask: Mask, points: Points) -> Mask:
    """Keep the mask's connected component that holds most points, and nearby components that hold any."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    pieces = np.asarray(labels, np.int32)
    x, y = np.clip(points, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
    held = np.bincount(pieces[y, x], minlength=count)
    held[0] = 0
    main: Mask = (pieces == held.argmax()) & mask
    if np.count_nonzero(held) < 2:
        return main
    gap = 2 * round(PIECE_GAP * radius(points)) + 1
    adjacent = np.bincount(pieces[cv2.dilate(main.astype(np.uint8), np.ones((gap, gap))) > 0], minlength=count) > 0
    kept: Mask = (adjacent & (held > 0))[pieces]
    return kept
