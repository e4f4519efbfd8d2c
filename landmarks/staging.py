"""The views of a drawing or photo that templates are learned from."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from toonfit.features.arrays import Floats, Pixels, Points
from toonfit.features.maps import CELL, Extractor
from toonfit.features.views import View, Window, frame, look
from toonfit.landmarks.backdrop import clouds, in_scene
from toonfit.landmarks.figure import Figure, sketchiness

Run: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # map, or a thread pool's

NEAR_CELLS = 440  # in a close-up: the thing is then about 20 cells long
NEAR_MARGIN = 0.16
FAR_CELLS = 130
FAR_VIEWS = 3
FAR_MARGINS = (0.1, 0.7)  # so the thing is from 4 to 10 cells across, as it is in a whole photo
DRAWING_VIEWS = 32  # close-ups over all the drawings, each in another scene
CHEAP_VIEWS = 96  # where no network runs
FEW_DRAWINGS = 2  # fewer than this get no more views each
STRETCH = 0.25  # in the log of width and of height: cartoons are often stubbier than the real thing
MARGINS = (0.1, 0.3)
EMPTY_VIEWS = 4  # their contents average out
EMPTY_GRID = (18, 25)  # rows and columns of a typical close-up


@dataclass(frozen=True)
class Staged:
    near: tuple[View, ...]  # a close-up, and its mirror image
    far: tuple[View, ...]  # small and turned


def stage_figures(figures: Sequence[Figure], extractor: Extractor, run: Run = map) -> list[Staged]:
    """The same figures always give the same views: more of each, the fewer they are."""
    # Among other objects, a bare sketch would teach only that the thing is whatever is white.
    sketches = sketchiness(figures) == 1
    return list(run(partial(_stage_figure, extractor=extractor, among=len(figures), sketch=sketches), figures))


def _stage_figure(figure: Figure, extractor: Extractor, among: int, sketch: bool) -> Staged:
    if not figure.drawn:
        window = frame(figure.outline, figure.image.shape, NEAR_CELLS, NEAR_MARGIN)
        return stage_photo(figure.image, look(figure.image, window, extractor), extractor)
    rng = np.random.default_rng(zlib.crc32(figure.mask.tobytes()))
    recognises = extractor.spec.recognises  # edges and colours cannot tell a stand from the thing

    def view(window: Window, upright: bool) -> View:
        drawing, cover = window.cut(figure.image), window.share(figure.mask, CELL)
        pixels = in_scene(drawing, cover, rng, props=not sketch, ground=upright and recognises and not sketch)
        return View(window, pixels, extractor(pixels), np.ones((window.rows, window.columns), bool))

    near: list[View] = []
    far: list[View] = []
    wanted = DRAWING_VIEWS if recognises else CHEAP_VIEWS
    for pair in range(max(round(wanted / max(among, FEW_DRAWINGS) / 2), 1)):
        stretch = np.array([1, 1]) if pair == 0 else np.exp(np.array([1, -1]) * rng.uniform(-STRETCH, STRETCH))
        margin = NEAR_MARGIN if pair == 0 else rng.uniform(*MARGINS)
        window = frame(figure.outline * stretch, None, NEAR_CELLS, margin)
        window = Window(window.to_image / stretch[:, None], window.rows, window.columns)
        near += [view(window, True), view(window.flipped(), True)]
        far += [view(window, False) for window in _turned(figure.outline, None, rng) if pair % 2 == 0]
    return Staged(tuple(near), tuple(far))


def stage_photo(image: Pixels, close_up: View, extractor: Extractor) -> Staged:
    rng = np.random.default_rng(zlib.crc32(close_up.pixels.tobytes()))
    corners = close_up.window.corners()
    thing = corners + (corners.mean(axis=0) - corners) * 2 * NEAR_MARGIN
    far = tuple(look(image, window, extractor) for window in _turned(thing, image.shape, rng))
    return Staged((close_up, look(image, close_up.window.flipped(), extractor)), far)


def variation_by_place(extractor: Extractor, run: Run = map) -> Floats:
    """The covariance of the features over a view of nothing.

    A network's features tell where in the view a cell is. Staged things are always in the middle and side on, so a
    template would learn that in place of the part. Edges and colours need the help, and get zeros.
    """
    if not extractor.spec.recognises:
        return np.zeros((), np.float32)
    rng, (rows, columns) = np.random.default_rng(0), EMPTY_GRID
    empty = [np.clip(clouds(rows * CELL, columns * CELL, rng), 0, 255).astype(np.uint8) for _ in range(EMPTY_VIEWS)]
    cells = np.mean([features.cells for features in run(extractor, empty)], axis=0)
    return np.cov(cells.reshape(rows * columns, -1).T, dtype=np.float32)


def _turned(points: Points, shape: tuple[int, ...] | None, rng: np.random.Generator) -> list[Window]:
    """Windows at angles spread round the circle, away from the upright, which the close-ups cover."""
    angles = (np.arange(FAR_VIEWS) + 0.5 + rng.random()) * 2 * np.pi / (FAR_VIEWS + 1)
    windows = [frame(points, shape, FAR_CELLS, rng.uniform(*FAR_MARGINS), angle) for angle in angles]
    return [window.flipped() if rng.random() < 0.5 else window for window in windows]
