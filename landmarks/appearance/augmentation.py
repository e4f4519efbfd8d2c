"""Data augmentation: the views of a drawing or photo that templates are learned from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.base.mapping import MapFn
from toonfit.features.maps import CELL, Extractor
from toonfit.features.views import View, Window, extract_view, frame
from toonfit.landmarks.appearance.background import on_background, pink_noise
from toonfit.landmarks.appearance.context import with_context
from toonfit.landmarks.figure import Figure, sketchiness
from toonfit.landmarks.settings import MethodSettings

FINE_CELLS = 440  # in a close-up: the object is then about 20 cells long
FINE_MARGIN = 0.16
COARSE_CELLS = 130
COARSE_VIEWS = 3
COARSE_MARGINS = (0.1, 0.7)  # so the object is from 4 to 10 cells across, as it is in a whole photo
FEW_DRAWINGS = 2  # fewer than this get no more views each
STRETCH = 0.25  # in the log of width and of height: cartoons are often stubbier than the real object
MARGINS = (0.1, 0.3)
NOISE_GRID = (18, 25)  # rows and columns of a typical close-up


@dataclass(frozen=True)
class AugmentedViews:
    fine: tuple[View, ...]  # a close-up, and its mirror image
    coarse: tuple[View, ...]  # small and turned


def augment_figures(
    figures: Sequence[Figure], extractor: Extractor, settings: MethodSettings, map_fn: MapFn = map
) -> list[AugmentedViews]:
    """Render each figure's augmented views. They are deterministic, and fewer figures get more views each."""
    # Among other objects, a bare sketch would teach only that the object is whatever is white.
    sketches = sketchiness(figures) == 1
    augment = partial(_augment_figure, extractor=extractor, settings=settings, among=len(figures), sketch=sketches)
    return list(map_fn(augment, figures))


def _augment_figure(
    figure: Figure, extractor: Extractor, settings: MethodSettings, among: int, sketch: bool
) -> AugmentedViews:
    """Stretch, mirror and rotate one of `among` figures, compositing a drawing on synthetic backgrounds."""
    if not figure.drawn:
        window = frame(figure.outline, figure.image.shape, FINE_CELLS, FINE_MARGIN)
        return augment_photo(figure.image, extract_view(figure.image, window, extractor), extractor)
    rng = np.random.default_rng(zlib.crc32(figure.mask.tobytes()))
    ground = settings.synthetic_ground and not sketch

    def view(window: Window, upright: bool) -> View:
        drawing, cover = window.cut(figure.image), window.share(figure.mask, CELL)
        pixels = on_background(drawing, cover, rng, props=not sketch, ground=upright and ground)
        return View(window, pixels, extractor(pixels), np.ones((window.rows, window.columns), bool))

    fine: list[View] = []
    coarse: list[View] = []
    for pair in range(max(round(settings.drawing_views / max(among, FEW_DRAWINGS) / 2), 1)):
        stretch = np.array([1, 1]) if pair == 0 else np.exp(np.array([1, -1]) * rng.uniform(-STRETCH, STRETCH))
        margin = FINE_MARGIN if pair == 0 else rng.uniform(*MARGINS)
        window = frame(figure.outline * stretch, None, FINE_CELLS, margin)
        window = Window(window.to_image / stretch[:, None], window.rows, window.columns)
        fine += [view(window, True), view(window.flipped(), True)]
        coarse += [view(window, False) for window in _rotated_windows(figure.outline, None, rng) if pair % 2 == 0]
    return AugmentedViews(tuple(fine), tuple(coarse))


def augment_photo(image: Pixels, close_up: View, extractor: Extractor) -> AugmentedViews:
    """Add a close-up's mirror image, and small rotated views of the same region of the photo."""
    rng = np.random.default_rng(zlib.crc32(close_up.pixels.tobytes()))
    corners = close_up.window.corners()
    box = corners + (corners.mean(axis=0) - corners) * 2 * FINE_MARGIN
    coarse = tuple(extract_view(image, window, extractor) for window in _rotated_windows(box, image.shape, rng))
    return AugmentedViews((close_up, extract_view(image, close_up.window.flipped(), extractor)), coarse)


def positional_covariance(extractor: Extractor, settings: MethodSettings, map_fn: MapFn = map) -> Floats:
    """Estimate the covariance that features owe to a cell's position, from views of noise.

    A network's features encode where in the view a cell is. Augmented objects are always centred and side on, so a
    template would learn the position instead of the part. With no noise views it is zero.
    """
    if not settings.noise_views:
        return np.zeros((1, 1), np.float32)
    rng, (rows, columns) = np.random.default_rng(0), NOISE_GRID
    noise = [pink_noise(rows * CELL, columns * CELL, rng) for _ in range(settings.noise_views)]
    pictures = [np.clip(picture, 0, 255).astype(np.uint8) for picture in noise]
    cells = np.mean([features.cells for features in map_fn(extractor, pictures)], axis=0)
    return np.cov(with_context(cells).reshape(rows * columns, -1).T, dtype=np.float32)


def _rotated_windows(points: Points, shape: tuple[int, ...] | None, rng: np.random.Generator) -> list[Window]:
    """Windows at angles spread round the circle, away from the upright, which the close-ups cover."""
    angles = (np.arange(COARSE_VIEWS) + 0.5 + rng.random()) * 2 * np.pi / (COARSE_VIEWS + 1)
    windows = [frame(points, shape, COARSE_CELLS, rng.uniform(*COARSE_MARGINS), angle) for angle in angles]
    return [window.flipped() if rng.random() < 0.5 else window for window in windows]
