"""Views: the features of a crop of an image, at any angle and scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Floats, Mask, Pixels, Points
from toonfit.base.geometry import compose, invert, scaling, transform
from toonfit.features.maps import CELL, Extractor, FeatureMap

BEYOND_THE_FRAME = (128, 128, 128)
FEWEST_CELLS = 5  # on a window's short side, so that a sliver still has surroundings


@dataclass(frozen=True)
class Window:
    """A grid of cells laid over an image. In its own coordinates a cell is one unit wide."""

    to_image: Affine
    rows: int
    columns: int

    def from_image(self, points: Points) -> Points:
        return transform(invert(self.to_image), points)

    def centres(self) -> Points:
        """Each cell's centre in the window, row by row."""
        centres: Points = np.indices((self.rows, self.columns), np.float32)[::-1].reshape(2, -1).T + 0.5
        return centres

    def corners(self) -> Points:
        """The window's corners in the image's pixels."""
        return transform(self.to_image, corners_of((self.rows, self.columns)))

    def flipped(self) -> "Window":
        """The same window, mirrored left to right."""
        return Window(compose(self.to_image, np.array([[-1.0, 0, self.columns], [0, 1, 0]])), self.rows, self.columns)

    def finer(self, per_cell: int) -> Affine:
        """The affine map to the image from a crop of the window with `per_cell` pixels on a cell's side."""
        return compose(self.to_image, scaling(1 / per_cell, 1 / per_cell))

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.to_image[:, :2]) < 0)

    def cut(self, image: Pixels, per_cell: int = CELL, beyond: tuple[int, ...] | None = (0,)) -> Pixels:
        """Resample an 8-bit image into the window. Outside the image is the colour `beyond`, or else its edge."""
        to_image = self.finer(per_cell)
        shrink = np.sqrt(abs(np.linalg.det(to_image[:, :2])))
        if shrink > 1.3:  # warping does not average, so fine texture would alias
            height, width = image.shape[:2]
            size = max(round(width / shrink), 1), max(round(height / shrink), 1)
            image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
            to_image = compose(scaling(size[0] / width, size[1] / height), to_image)
        size = self.columns * per_cell, self.rows * per_cell
        picture = warp(image, to_image, size)
        if beyond is not None:
            picture[~self.inside(to_image, image.shape, size)] = beyond
        return picture

    @staticmethod
    def inside(to_image: Affine, shape: tuple[int, ...], size: tuple[int, int]) -> Mask:
        """Mask the pixels of a crop of this (width, height) size that lie inside an image of this shape."""
        whole = np.ones(shape[:2], np.uint8)
        return np.asarray(warp(whole, to_image, size, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) > 0)

    def share(self, mask: Mask, per_cell: int) -> Floats:
        """Resample a mask into the window, as the covered share of each of `per_cell` squared parts of a cell."""
        return self.cut(mask.astype(np.uint8) * 255, per_cell).astype(np.float32) / 255


@dataclass(frozen=True)
class View:
    """A window's crop and its features."""

    window: Window
    pixels: Pixels
    features: FeatureMap
    seen: Mask  # (rows, columns): the cells that lie in the image


def warp(
    image: Pixels,
    to_image: Affine,
    size: tuple[int, int],
    how: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> Pixels:
    """Sample an image at the positions that `to_image` gives for a crop of this (width, height) size."""
    # OpenCV counts from pixel centres.
    centred = np.column_stack([to_image[:, :2], to_image[:, 2] + to_image[:, :2].sum(axis=1) / 2 - 0.5])
    return np.asarray(cv2.warpAffine(image, centred, size, flags=how | cv2.WARP_INVERSE_MAP, borderMode=border))


def corners_of(shape: tuple[int, ...]) -> Points:
    height, width = shape[:2]
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float64)


def frame(points: Points, shape: tuple[int, ...] | None, cells: int, margin: float = 0, angle: float = 0) -> Window:
    """Fit a window of about `cells` cells round the points, clipped to an image of this shape.

    `margin` is a share of the points' size. The window's x axis lies at `angle` radians, clockwise on screen.
    """
    cos, sin = np.cos(angle), np.sin(angle)
    axes = np.array([[cos, -sin], [sin, cos]])
    turned = points @ axes
    extent = np.ptp(turned, axis=0)
    padding = margin * (extent + np.sqrt(extent.prod())) / 2
    low, high = turned.min(axis=0) - padding, turned.max(axis=0) + padding
    if shape is not None:
        bounds = corners_of(shape) @ axes
        low, high = np.clip([low, high], bounds.min(axis=0), bounds.max(axis=0))
    size = np.maximum(high - low, 1)
    side = max(np.sqrt(size.prod() / cells), size.max() * FEWEST_CELLS / cells)
    grid = np.maximum(np.round(size / side), FEWEST_CELLS)
    # Cells stretch by a few percent to fit the window exactly. A sliver is padded instead.
    step = np.where(size / side < FEWEST_CELLS - 0.5, side, size / grid)
    origin = low + (size - step * grid) / 2
    return Window(np.column_stack([axes * step, axes @ origin]), int(grid[1]), int(grid[0]))


def extract_view(image: Pixels, window: Window, extractor: Extractor) -> View:
    """Crop the window from the image and compute its features."""
    pixels = window.cut(image, beyond=BEYOND_THE_FRAME)
    seen = window.inside(window.to_image, image.shape, (window.columns, window.rows))
    return View(window, pixels, extractor(pixels), seen)


def sample(grid: Floats, points: Points) -> Floats:
    """Interpolate a (rows, columns, ...) array of cell values at points in window coordinates."""
    last = np.array(grid.shape[1::-1]) - 1
    position = np.clip(points - 0.5, 0, last)
    (x0, y0), (x1, y1) = position.astype(int).T, np.minimum(position.astype(int) + 1, last).T
    fx, fy = (position % 1).astype(np.float32).T.reshape(2, -1, *[1] * (grid.ndim - 2))
    top, bottom = grid[y0, x0] * (1 - fx) + grid[y0, x1] * fx, grid[y1, x0] * (1 - fx) + grid[y1, x1] * fx
    values: Floats = top * (1 - fy) + bottom * fy
    return values
