"""The classic feature set: oriented edges, colour, contrast with the frame, and location. It needs no download."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats, Mask, Pixels
from toonfit.base.compiled import kernel
from toonfit.base.geometry import unit
from toonfit.features.maps import CELL, FeatureMap, FeatureSpec

ORIENTATIONS = 8
EDGE_FLOOR = 8.0  # grey levels: fainter edges are not amplified
LOCATION_BINS = 5  # on a side of the grid that encodes location
CONTRAST_PER_CELL = 4
BAR_LEVELS = 4  # a letterbox bar varies less than this, and the picture beside it differs by twice as much
BAR_EDGE = 0.6  # along this share of it. The plain ground round an object does not end so straight
# Each cue's weight, against 1 for the edges round a cell.
WIDE_EDGES = 0.7
COLOUR = 0.3
CONTRAST = 0.7
LOCATION = 0.12


class ClassicFeatures:
    spec = FeatureSpec("classic", "none", "1", f"{ORIENTATIONS} orientations, colour, three contrasts, location")

    def __call__(self, image: Pixels) -> FeatureMap:
        grid = image.shape[1] // CELL, image.shape[0] // CELL
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
        edges = _edges(image, grid)
        contrast = _contrast(_shrunk(lab, grid, CONTRAST_PER_CELL).astype(np.float32))
        fine = _shrunk(contrast, grid, 2).reshape(grid[1], 2, grid[0], 2, -1).swapaxes(1, 2).reshape(*grid[::-1], -1)
        cues = [
            WIDE_EDGES * _around(cv2.blur(edges, (3, 3)), 3),
            COLOUR * _colours(_shrunk(lab, grid).astype(np.float32)),
            CONTRAST * fine / 2,
            CONTRAST * _around(_shrunk(contrast, grid), 1),
            LOCATION * _locations(grid),
            _around(edges, 1),
        ]
        cells = np.concatenate(cues, axis=2, dtype=np.float32) / 2
        return FeatureMap(cells, unit(cells.mean(axis=(0, 1))))


def _shrunk(image: NDArray[Any], grid: tuple[int, int], per_cell: int = 1) -> Floats:
    """Downsample by area to `per_cell` pixels on each side of a cell of the (columns, rows) grid."""
    size = grid[0] * per_cell, grid[1] * per_cell
    fours = range(0, image.shape[2], 4)  # the most channels that OpenCV averages at once
    return np.dstack([cv2.resize(image[..., first : first + 4], size, interpolation=cv2.INTER_AREA) for first in fours])


def _around(cells: NDArray[Any], step: int) -> Floats:
    """Concatenate each cell's features with those of its eight neighbours `step` cells away."""
    rows, columns, _ = cells.shape
    padded = np.pad(cells, ((step, step), (step, step), (0, 0)))
    shifts = range(0, 3 * step, step)
    around: Floats = np.concatenate([padded[y : y + rows, x : x + columns] for y in shifts for x in shifts], axis=2)
    return around / np.float32(3)


def _edges(image: Pixels, grid: tuple[int, int]) -> Floats:
    """A histogram of unsigned gradient orientations for each cell, normalised by the local contrast."""
    half = _shrunk(image, grid, CELL // 2).astype(np.float32)
    dx, dy = cv2.Sobel(half, cv2.CV_32F, 1, 0, scale=0.25), cv2.Sobel(half, cv2.CV_32F, 0, 1, scale=0.25)
    ones = np.ones(3, np.float32) / 3
    energy, doubled = cv2.cartToPolar((dx * dx - dy * dy) @ ones, 2 * (dx * dy) @ ones)
    strength = np.sqrt(energy)
    strength /= cv2.blur(strength, (CELL, CELL)) + EDGE_FLOOR
    centres = np.linspace(0, 2 * np.pi, ORIENTATIONS, endpoint=False, dtype=np.float32)
    votes = np.maximum(np.cos(doubled[..., None] - centres), 0) ** 2 * strength[..., None]
    return np.sqrt(np.abs(_shrunk(cv2.blur(votes, (5, 5)), grid)) / 2)


def _colours(lab: Floats) -> Floats:
    """Soft-assign each cell's Lab colour to a fixed palette."""
    palette = np.stack(np.meshgrid((40, 128, 215), (112, 128, 155), (105, 128, 160)), axis=-1).reshape(-1, 3)
    return unit(np.exp(-(((lab[:, :, None] - palette) / (60, 18, 20)) ** 2).sum(axis=3)) + 1e-9)


def _locations(grid: tuple[int, int]) -> Floats:
    """Encode each cell's position by Gaussian radial basis functions on a coarse grid."""
    x, y = (
        np.exp(-(((np.arange(n)[:, None] + 0.5) / n * LOCATION_BINS - np.arange(LOCATION_BINS) - 0.5) ** 2))
        for n in grid
    )
    return unit((y[:, None, :, None] * x[None, :, None, :]).reshape(*grid[::-1], -1))


def _contrast(lab: Floats) -> Floats:
    """Three saliency maps from 0 to 1, each measuring a pixel's contrast with the image's border.

    They compare colour histograms, take the minimum barrier distance, and compare with the border at the pixel's own
    height, since sky and ground lie in bands.
    """
    lab = lab * np.array([0.6, 1, 1], np.float32)
    band = CONTRAST_PER_CELL + 1
    across = lab.swapaxes(0, 1)
    top, bottom, left, right = (band + _bar(side) for side in (lab, lab[::-1], across, across[::-1]))
    frame = np.ones(lab.shape[:2], bool)
    frame[top:-bottom, left:-right] = False
    bins = (lab / (10, 6, 6)).astype(np.int32) @ (48 * 48, 48, 1)
    outer, inner = (np.bincount(bins[part], minlength=17 * 48 * 48) / max(part.sum(), 1) for part in (frame, ~frame))
    rarity = cv2.blur((inner[bins] / (inner[bins] + outer[bins] + 1e-4)).astype(np.float32), (3, 3))
    barrier = _barriers(lab, frame)
    ends = np.vstack([across[left - band : left], across[::-1][right - band : right]])
    level = np.linalg.norm(lab - np.median(ends, axis=0)[:, None], axis=2)
    shares = np.minimum(barrier / (np.percentile(barrier, 90) + 5), 1), level / (level + level.mean() + 3)
    return np.dstack([rarity, *shares]).astype(np.float32)


def _bar(lab: Floats) -> int:
    """Count the rows of a letterbox bar along the top, behind which the picture's own border begins."""
    gaps = np.abs(lab[: len(lab) // 3] - np.median(lab[0], axis=0)).max(axis=2)
    rows = int(np.argmin(gaps.max(axis=1) < BAR_LEVELS))
    return rows if (gaps[min(rows + 1, len(gaps) - 1)] > 2 * BAR_LEVELS).mean() > BAR_EDGE else 0


@kernel
def _barriers(lab: Floats, frame: Mask) -> Floats:
    """The minimum barrier distance to the border, by raster scans (Zhang et al., 2015)."""
    height, width, channels = lab.shape
    total = np.zeros((height, width), np.float32)
    for channel in range(channels):
        value = lab[:, :, channel]
        high, low, barrier = value.copy(), value.copy(), np.full((height, width), np.float32(1e9))
        for scan in range(4):
            way = 1 - 2 * (scan % 2)
            for y in range(0 if way > 0 else height - 1, height if way > 0 else -1, way):
                for x in range(0 if way > 0 else width - 1, width if way > 0 else -1, way):
                    if frame[y, x]:
                        barrier[y, x] = 0
                        continue
                    for v, u in ((y - way, x), (y, x - way)):
                        top, bottom = max(high[v, u], value[y, x]), min(low[v, u], value[y, x])
                        if top - bottom < barrier[y, x]:
                            barrier[y, x], high[y, x], low[y, x] = top - bottom, top, bottom
        for y in range(height):
            for x in range(width):
                total[y, x] += barrier[y, x]
    return total
