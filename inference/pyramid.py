"""The tiles in which a photo is searched: its overview, and finer levels where the objects are too small for that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.morphology import fill_holes
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import EdgeTracer, EncodedCrop
from toonfit.features.maps import CELL
from toonfit.features.sam2 import TILE
from toonfit.inference.scene import Scene

SMALLEST_CELLS = 3.0  # across an object, at the level that is to find it
LEVEL_RATIO = 3.0  # so a level's objects are up to nine cells across, which fits the tracer's window
FINEST_STEP = 6.0  # pixels to a cell: enough for an object 24 pixels long
WORTH_A_LEVEL = 1.5  # times finer than the overview
TILE_CELLS = 24  # on a side: the network's cost for each cell rises beyond it
OVERVIEW_ZOOM, TILE_ZOOM = 1.5, 1.25  # the tracer's pixels to one of the feature network's
TILE_MARGIN = 3  # cells round a tile that the tracer sees too, for the objects on its border
WINDOW = 20  # the tracer's cells round a prompt, which hold the largest object of a level
BLANK = 8  # levels: a tile with less contrast holds nothing


@dataclass(frozen=True)
class SearchTile:
    """A grid of cells on a scene. Its features and the tracer's are computed when they are first needed."""

    image: Pixels  # the scene's or, for a finer level, the photo's own
    scale: Floats  # that image's pixels to one of the scene's
    crop: Crop  # of that image
    shape: tuple[int, ...]
    features: Callable[[], Floats]
    encoded: Callable[[Floats], EncodedCrop]  # round a point of that image
    level: int  # 0 for the overview
    has_finer: bool
    wave: int = 0  # its colour on a chessboard, so that the tiles of one wave share no side

    @property  # not a cached_property, whose one lock in Python 3.11 would let only one tile at a time run the network
    def cells(self) -> Floats:
        """The semantic features, (rows, columns, depth)."""
        return self.features()

    @cached_property
    def centres(self) -> Points:
        """The cells' centres in the scene, (rows, columns, 2)."""
        centres: Points = self.crop.to_photo(np.moveaxis(np.indices(self.shape)[::-1], 0, 2) + 0.5, self.shape)
        return centres / self.scale

    @property
    def step(self) -> float:
        """A cell's side, in the scene's pixels."""
        return float(np.mean(self.crop.size / self.shape[::-1] / self.scale))


def overview_step(scene: Scene) -> float:
    """The side of a cell of the overview, in the photo's pixels."""
    return float(np.sqrt(np.prod(scene.image.shape[:2]) * np.prod(scene.original.scale) / scene.overview().seen.size))


def steps_for(scene: Scene, sizes: Sequence[tuple[float, float]]) -> list[float]:
    """Choose the finer levels' cells, coarsest first, so that objects in these ranges of size are found."""
    wanted = [own for own in sizes if own[0]]
    if not wanted:
        return []
    step, largest = max(min(wanted)[0] / SMALLEST_CELLS, FINEST_STEP), max(high for _, high in wanted)
    steps: list[float] = []
    while step * WORTH_A_LEVEL < overview_step(scene) and (not steps or step * SMALLEST_CELLS < largest):
        steps.insert(0, step)
        step *= LEVEL_RATIO
    return steps


def plain_background(pixels: Pixels) -> Mask:
    """Mark a view's blank cells that join its frame. The network fills those with what it saw elsewhere."""
    square = np.ones((CELL, CELL), np.uint8)
    contrast = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, square)[CELL // 2 :: CELL, CELL // 2 :: CELL]
    return ~fill_holes(np.asarray(contrast).max(axis=2) > BLANK)


def tiles_of(scene: Scene, tracer: EdgeTracer, steps: Sequence[float] = ()) -> Iterator[SearchTile]:
    """Give the overview, and then each level's tiles in two waves."""
    view, whole = scene.overview(), Crop.whole(scene.image)
    encoded = cache(partial(_encode, tracer, scene.image, whole, view.seen.size, OVERVIEW_ZOOM))
    yield SearchTile(
        scene.image,
        np.ones(2),
        whole,
        view.seen.shape,
        lambda: view.features.semantic,
        lambda _: encoded(),
        0,
        bool(steps),
    )
    image = scene.original.read() if steps else scene.image
    for level, step in enumerate(steps, 1):
        yield from _level(scene, tracer, image, step, level, has_finer=level < len(steps))


def _level(
    scene: Scene, tracer: EdgeTracer, image: Pixels, step: float, level: int, has_finer: bool
) -> Iterator[SearchTile]:
    """Cut the photo's own `image` into tiles whose cells are about `step` pixels, and leave out the blank ones."""
    scale = np.divide(image.shape[1::-1], scene.image.shape[1::-1])
    rows, columns = (
        np.linspace(0, side, int(np.ceil(side / step / TILE_CELLS)) + 1).astype(int) for side in image.shape[:2]
    )
    for row, column in sorted(np.ndindex(len(rows) - 1, len(columns) - 1), key=lambda index: sum(index) % 2):
        crop = Crop(np.array([columns[column], rows[row]]), np.array([columns[column + 1], rows[row + 1]]))
        shape = tuple(np.maximum(np.round(crop.size[::-1] / step), 1).astype(int))
        pixels = np.ascontiguousarray(crop.cut(image, (shape[0] * CELL, shape[1] * CELL)))
        if max(np.ptp(channel) for channel in cv2.split(pixels)) > BLANK:
            features, margin = cache(partial(_semantic, scene, pixels)), TILE_MARGIN * step
            wider = Crop.around(np.array([crop.start - margin, crop.stop + margin]), 0, image.shape)
            encoded = cache(partial(_encode, tracer, image, wider, wider.size.prod() / step**2, TILE_ZOOM))
            wave = (row + column) % 2
            yield SearchTile(image, scale, crop, shape, features, partial(_near, encoded), level, has_finer, wave)


def _encode(tracer: EdgeTracer, image: Pixels, crop: Crop, cells: float, zoom: float) -> EncodedCrop:
    return tracer.encode_to_search(image, crop, cells * (zoom * CELL / TILE) ** 2)


def _near(encoded: Callable[[], EncodedCrop], point: Floats) -> EncodedCrop:
    return encoded().near(point, WINDOW)


def _semantic(scene: Scene, pixels: Pixels) -> Floats:
    return scene.extractor(pixels).semantic
