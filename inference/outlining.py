"""Growing an outline from registered landmarks."""

import cv2
import numpy as np

from toonfit.features.arrays import Floats, Mask, Pixels, Points
from toonfit.features.geometry import fill
from toonfit.features.maps import CELL
from toonfit.features.views import View
from toonfit.inference.graphcut import cut
from toonfit.landmarks.pose import radius
from toonfit.landmarks.templates import PARTS

SHAPE_WEIGHT = 1.0
SHAPE_REACH = 0.35
OWN_WEIGHT = 1.0
OWN_RIDGE = 0.5
COLOUR_WEIGHT = 0.25
EDGE_WEIGHT = 3.0
BIAS = 0.0


def nearness(ring: Points, shape: tuple[int, ...]) -> Floats:
    """Signed distance to the landmarks' polygon, in radii and positive inside, on the grid of cell parts."""
    inside = fill([ring * PARTS], shape).astype(np.uint8)
    cv2.polylines(inside, [np.floor(ring * PARTS).astype(np.int32)], True, 1)
    distance = cv2.distanceTransform(inside, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    return np.clip((distance - 0.5) / (PARTS * radius(ring) + 1e-6), -9, 9)


def likelihood(view: View, foreground: Floats, ring: Points) -> Floats:
    """Above 0 on the instance whose contour landmarks are `ring`, for each part of each cell."""
    rows, columns = view.seen.shape
    near = nearness(ring, foreground.shape) / SHAPE_REACH
    prior = SHAPE_WEIGHT * np.clip(near, -3, 0.5)
    belief = foreground + prior * 0.5
    cells = view.features.cells.reshape(rows * columns, -1)
    cells = cells - cells.mean(axis=0)
    kernel = cells @ cells.T
    smoother = kernel @ np.linalg.inv(kernel + OWN_RIDGE * 4 * np.eye(len(kernel), dtype=np.float32))
    for _ in range(2):
        labels = np.tanh(3 * belief).reshape(rows, PARTS, columns, PARTS).mean(axis=(1, 3)).ravel()
        own = (smoother @ (labels - labels.mean()) + labels.mean()).reshape(rows, columns).astype(np.float32)
        own = cv2.resize(own, foreground.shape[::-1], interpolation=cv2.INTER_CUBIC)
        belief = (foreground + OWN_WEIGHT * own + prior) / (1 + OWN_WEIGHT) + BIAS
    return belief.astype(np.float32)


def on_landmarks(mask: Mask, points: Points) -> Mask:
    """The pieces of the mask that hold a fair share of the points."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    x, y = np.clip(points, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
    held = np.bincount(pieces[y, x], minlength=count)
    held[0] = 0
    return (held >= max(0.1 * held.max(), 1))[pieces]


def to_pixels(pixels: Pixels, belief: Floats, inside: Mask) -> Mask:
    """Sharpen the belief with the picture's own colours and edges, by a graph cut."""
    belief = cv2.resize(belief, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)
    bins = (lab[..., 0] >> 4).astype(np.int32) << 10 | (lab[..., 1] >> 3).astype(np.int32) << 5 | lab[..., 2] >> 3
    counts = [np.bincount(bins[side], minlength=1 << 14) + 0.0 for side in (belief > 0.15, (belief < -0.15) & inside)]
    odds = np.log((counts[0] / (counts[0].sum() + 1) + 2e-4) / (counts[1] / (counts[1].sum() + 1) + 2e-4))
    unary = 4 * belief + 4 * COLOUR_WEIGHT * np.clip(odds, -3, 3).astype(np.float32)[bins] / 2
    unary[~inside] = -50
    colours = lab.astype(np.float32)
    ones = np.ones(3, np.float32)
    across, down = (np.diff(colours, axis=axis) ** 2 @ ones for axis in (1, 0))
    typical = across.mean() + down.mean() + 1
    costs = [EDGE_WEIGHT * 2 * (0.15 + np.exp(-change / typical)) for change in (across, down)]
    return cut(unary.astype(np.float32), *costs)
