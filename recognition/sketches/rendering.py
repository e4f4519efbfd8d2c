"""A sketch's embedding: a network's features of its silhouette, and a histogram of its lines' orientations."""

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.geometry import unit
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.sketches.strokes import GRID, Strokes, levelling_angle, rasterized, resampled, rotated

SIDE = 240
PEN, MARGIN = 0.011, 0.11  # shares of the side
GAP = 9  # pixels: lines that come within twice this enclose what lies between them
BACKGROUND = 90 / 255
ROTATIONS = 8  # the network tells a thing from 22 degrees off, which is as far as a query can then be

DIRECTIONS, CELLS = 6, 8
CELL_BLUR = 0.28  # in standard deviations of the ink; the cells span two of those each way
STRETCH = 0.6  # how far a sketch's own proportions are evened out: people disagree on them, but not wholly
LINES_WEIGHT = 0.7  # against the network's 1


def embed_example(strokes: Strokes, encoder: Encoder) -> Floats:
    """Embed a sketch as it was drawn, and its mirror image."""
    return np.array([_embed(rotated(strokes, 0, mirrored), encoder) for mirrored in (False, True)])


def embed_query(strokes: Strokes, encoder: Encoder) -> Floats:
    """Embed a sketch as it was drawn, and then at even rotations that do not depend on how it was drawn."""
    angles = [0, *(levelling_angle(strokes) + np.arange(ROTATIONS) * 2 * np.pi / ROTATIONS)]
    return np.array([_embed(rotated(strokes, angle), encoder) for angle in angles])


def silhouette_image(strokes: Strokes) -> Pixels:
    """Render a sketch filled white on a dark ground. A network that learned from photos makes little of bare lines."""
    lines = rasterized(strokes, SIDE, PEN, MARGIN)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * GAP + 1,) * 2)
    walls = cv2.dilate((lines < 160).astype(np.uint8), disc)
    cv2.floodFill(walls, None, (0, 0), (2,))
    inside = cv2.erode((walls != 2).astype(np.uint8), disc) > 0
    return np.dstack([(lines * np.where(inside, 1, BACKGROUND)).astype(np.uint8)] * 3)


def _embed(strokes: Strokes, encoder: Encoder) -> Floats:
    return np.concatenate(
        [encoder.subject_embedding(encoder(silhouette_image(strokes))), LINES_WEIGHT * line_directions(strokes)],
        dtype=np.float32,
    )


def line_directions(strokes: Strokes) -> Floats:
    """Compute an orientation histogram for each cell of a grid that is centred on the ink and sized by its spread."""
    polylines = [resampled(stroke, GRID / 64) for stroke in strokes]
    steps = np.concatenate([np.diff(line, axis=0) for line in polylines])
    positions = np.concatenate([line[1:] for line in polylines]) - steps / 2
    lengths = np.linalg.norm(steps, axis=1) + 1e-6
    positions -= np.average(positions, axis=0, weights=lengths)
    spreads = np.sqrt(np.average(positions**2, axis=0, weights=lengths))
    overall = np.sqrt(np.mean(spreads**2)) + 1e-6
    spreads = overall ** (1 - STRETCH) * np.maximum(spreads, overall / 4) ** STRETCH
    across, down = np.exp(-0.5 * (((positions / spreads).T[..., None] - np.linspace(-2, 2, CELLS)) / CELL_BLUR) ** 2)
    angles = np.arctan2(*(steps / spreads).T[::-1])[:, None] - np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    directions = np.exp(3 * (np.cos(2 * angles) - 1)) * lengths[:, None]
    return unit(np.sqrt(np.einsum("py,px,pd->yxd", down, across, directions, optimize=True)).ravel())
