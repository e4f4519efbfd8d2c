"""The views of a drawing or photo that templates are learned from."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.features.arrays import Pixels, Points
from toonfit.features.maps import CELL, Extractor
from toonfit.features.views import View, Window, frame, look
from toonfit.landmarks.figure import Figure

NEAR_CELLS = 440  # in a close-up: the thing is then about 20 cells long
NEAR_MARGIN = 0.16
FAR_CELLS = 130
FAR_VIEWS = 3
FAR_MARGINS = (0.1, 0.7)  # so the thing is from 4 to 10 cells across, as it is in a whole photo
SHADE = 0.0


@dataclass(frozen=True)
class Staged:
    near: tuple[View, ...]  # a close-up, and its mirror image
    far: tuple[View, ...]  # small and turned


def stage_figure(figure: Figure, extractor: Extractor) -> Staged:
    """The same figure always gives the same views."""
    if not figure.drawn:
        window = frame(figure.outline, figure.image.shape, NEAR_CELLS, NEAR_MARGIN)
        return stage_photo(figure.image, look(figure.image, window, extractor), extractor)
    rng = np.random.default_rng(zlib.crc32(figure.mask.tobytes()))

    def view(window: Window) -> View:
        pixels = _on_backdrop(figure, window, rng)
        return View(window, pixels, extractor(pixels), np.ones((window.rows, window.columns), bool))

    near = frame(figure.outline, None, NEAR_CELLS, NEAR_MARGIN)
    return Staged((view(near), view(near.flipped())), tuple(map(view, _turned(figure.outline, None, 0, rng))))


def stage_photo(image: Pixels, close_up: View, extractor: Extractor) -> Staged:
    rng = np.random.default_rng(zlib.crc32(close_up.pixels.tobytes()))
    corners = close_up.window.corners()
    thing = corners + (corners.mean(axis=0) - corners) * 2 * NEAR_MARGIN
    far = tuple(look(image, window, extractor) for window in _turned(thing, image.shape, 0, rng))
    return Staged((close_up, look(image, close_up.window.flipped(), extractor)), far)


def _turned(points: Points, shape: tuple[int, ...] | None, angle: float, rng: np.random.Generator) -> list[Window]:
    """Windows at angles spread round the circle, away from the upright, which the close-ups cover."""
    angles = (np.arange(FAR_VIEWS) + 0.5 + rng.random()) * 2 * np.pi / (FAR_VIEWS + 1)
    windows = [frame(points, shape, FAR_CELLS, rng.uniform(*FAR_MARGINS), angle) for angle in angles]
    return [window.flipped() if rng.random() < 0.5 else window for window in windows]


def _on_backdrop(figure: Figure, window: Window, rng: np.random.Generator) -> Pixels:
    """A drawing against clutter, so that templates learn the thing and not the paper."""
    drawing, cover = window.cut(figure.image).astype(np.float32), window.share(figure.mask, CELL)[..., None]
    if SHADE:
        drawing = drawing * (1 - SHADE) + SHADE * (drawing / 255) * _clouds(*drawing.shape[:2], rng)
    return np.asarray(np.clip(drawing * cover + _clouds(*drawing.shape[:2], rng) * (1 - cover), 0, 255), np.uint8)


def _clouds(height: int, width: int, rng: np.random.Generator) -> Pixels:
    """Noise with about the spectrum of natural scenes."""
    clouds = np.full((1, 1, 3), rng.uniform(80, 170) + rng.normal(0, 15, 3), np.float32)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        size = -(-width // step), -(-height // step)
        clouds = cv2.resize(clouds, size, interpolation=cv2.INTER_CUBIC).reshape(*size[::-1], 3)
        strength = np.float32(rng.uniform(2, 9) * step**0.3)
        clouds += strength * rng.standard_normal((*size[::-1], 1), np.float32)
        if step > 8:
            clouds += strength / 3 * rng.standard_normal(clouds.shape, np.float32)
    return clouds
