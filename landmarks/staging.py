"""The views of a figure that templates are learned from."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.features.arrays import Pixels
from toonfit.features.geometry import compose, transform
from toonfit.features.maps import CELL, Extractor
from toonfit.features.views import View, Window, corners_of, frame, look
from toonfit.landmarks.figure import Figure

NEAR_CELLS = 440
FAR_CELLS = 130
FAR_VIEWS = 3
BACKDROP = 1
SHADE = 0.0


@dataclass(frozen=True)
class Staged:
    near: tuple[View, ...]  # the figure as it is, and mirrored
    far: tuple[View, ...]  # small and turned


def stage(figure: Figure, extractor: Extractor) -> Staged:
    """The same figure always gives the same views."""
    rng = np.random.default_rng(zlib.crc32(figure.mask.tobytes()))
    shape = figure.image.shape

    def view(window: Window) -> View:
        if not figure.drawn:
            return look(figure.image, window, extractor)
        pixels = _on_backdrop(figure, window, rng)
        return View(window, pixels, extractor(pixels), np.ones((window.rows, window.columns), bool))

    if figure.drawn:
        near = [_around(figure, NEAR_CELLS, 0.2, 0, mirrored) for mirrored in (False, True)]
    else:
        cells = min(NEAR_CELLS * 1.2, shape[0] * shape[1] / CELL**2)
        near = [frame(corners_of(shape), shape, round(cells), mirrored=mirrored) for mirrored in (False, True)]
    angles = (np.arange(FAR_VIEWS) + 0.5 + rng.random()) * 2 * np.pi / (FAR_VIEWS + 1)
    far = [_around(figure, FAR_CELLS, rng.uniform(0.1, 0.3), angle, rng.random() < 0.5) for angle in angles]
    return Staged(tuple(map(view, near)), tuple(map(view, far)))


def _around(figure: Figure, cells: int, margin: float, angle: float, mirrored: bool) -> Window:
    room = 4 * max(figure.mask.shape)  # the margin may reach beyond the figure
    window = frame(figure.outline + room, (2 * room, 2 * room), cells, margin, angle, mirrored) if 0 else frame(figure.outline + room, (3 * room, 3 * room), cells, margin, angle, mirrored)
    return Window(window.to_image - np.array([[0, 0, room], [0, 0, room]]), window.rows, window.columns)


def _on_backdrop(figure: Figure, window: Window, rng: np.random.Generator) -> Pixels:
    """A drawing against clutter, so that templates learn the thing and not the paper."""
    drawing, cover = window.cut(figure.image).astype(np.float32), window.share(figure.mask, CELL)[..., None]
    height, width = drawing.shape[:2]
    if SHADE:
        drawing = drawing * (1 - SHADE) + SHADE * (drawing / 255) * _clouds(height, width, rng)
    if BACKDROP == 0:
        back = np.full_like(drawing, 255)
    elif BACKDROP == 1:
        back = _clouds(height, width, rng)
    else:
        import skimage.data as d
        im = [d.rocket, d.grass, d.gravel, d.brick, d.coffee, d.astronaut, d.camera, d.rocket][rng.integers(8)]()
        im = im if im.ndim == 3 else np.dstack([im] * 3) * rng.uniform(.6, 1, 3)
        back = cv2.resize(im.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(np.clip(drawing * cover + back * (1 - cover), 0, 255), np.uint8)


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
