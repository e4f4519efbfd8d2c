"""Proposals of objects of any size and view: the cells that look like a class prompt the edge tracer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.contours import HALF, contours_of
from toonfit.base.geometry import signed_area
from toonfit.base.mapping import spread
from toonfit.base.morphology import pieces
from toonfit.base.polygons import Area, AreaIndex
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import EncodedCrop
from toonfit.inference.pyramid import SMALLEST_CELLS, SearchTile, plain_background
from toonfit.inference.scene import Scene
from toonfit.inference.segment import Segment, patch_around, segment_of

PEAK = 0.45  # the least response of a cell that prompts the tracer
ON_CLASS = 0.4  # the share of its response that another cell needs to look like the same class
SMOOTHING = 0.6  # cells: so that the middle of an object prompts before its rim
MOST_PROMPTS = 100  # in a tile, which holds about 60 of the smallest objects
MOST_MISSES = 8  # prompts in a row that give nothing new, after which the tile's weaker ones are not tried
REACH = 4  # cells from a prompt within which a tile's object lies
RIM = 0.5  # cells round an outline that its features spill into
KNOWN_RIM = 1.0  # and round a known one, which is rougher. A prompt there would cost a pass of the tracer
SPECK = 0.05  # of a mask's largest piece
OUTLINE_ZOOM = 4  # a mask's logits are interpolated so much finer before they are traced
NO_OBJECT = 0.1  # the predicted IoU of a gap between objects, or of a shadow, is less
RECALL_POWER = 0.6  # under 1, since the cells that join a point may be of several objects


def propose_segments(
    scene: Scene,
    tiles: Iterable[SearchTile],
    detectors: Floats,
    known: Sequence[Area] = (),
    peak: float = PEAK,
    most: int = MOST_PROMPTS,
) -> Iterator[Segment]:
    """Segment whatever the detectors respond to, the strongest first in each tile, up to `most`, but no `known` one.

    Each level starts afresh, since a coarser one may have taken a clump for one object. The tiles of a wave are
    searched independently, and each leaves out what the wave before it found.
    """
    for fine, level in groupby(tiles, lambda tile: tile.level):
        found = AreaIndex(() if fine else known)
        for _, wave in groupby(level, lambda tile: tile.wave):
            search = partial(_segments_in, scene, detectors=detectors, known=found.copy(), peak=peak, most=most)
            for segment, wanted in chain.from_iterable(spread(search, wave)):
                if not found.repeats(segment.region):
                    found.add(segment.region)
                    yield from [segment] * wanted


def responses_of(cells: Floats, detectors: Floats) -> Floats:
    """Apply detectors to a grid of cells. Returns (rows, columns, detectors)."""
    responses: Floats = cells @ detectors[:, :-1].T + detectors[:, -1]
    return responses


def smoothed(responses: Floats) -> Floats:
    """The strongest response at each cell, blurred."""
    return np.asarray(cv2.GaussianBlur(responses.max(axis=2), (0, 0), SMOOTHING), np.float32)


def _segments_in(
    scene: Scene, tile: SearchTile, detectors: Floats, known: AreaIndex, peak: float, most: int
) -> list[tuple[Segment, bool]]:
    """Segment up to `most` objects in a tile. Each comes with whether it is wanted, or left to a finer level."""
    responses, found, segments = responses_of(tile.cells, detectors), known.copy(), list[tuple[Segment, bool]]()
    peaks, rim = smoothed(responses), RIM * tile.step
    free, misses = (peaks > peak) & ~found.cover(tile.centres, rim if tile.level else KNOWN_RIM * tile.step), 0
    if free.any() and not tile.level:
        free &= ~plain_background(scene.overview().pixels)
    smallest = tile.has_finer * SMALLEST_CELLS * tile.step * float(np.mean(scene.original.scale))
    for _ in range(MOST_PROMPTS):
        if not free.any() or misses == MOST_MISSES or len(segments) == most:
            break
        cell = tuple(map(int, np.unravel_index(np.argmax(np.where(free, peaks, -np.inf)), free.shape)))
        free[cell] = False
        segment = _segment_at(scene, tile, cell, responses[..., np.argmax(responses[cell])])
        if segment is None or found.repeats(segment.region):
            misses += 1
            free &= ~_within(cell, 1, free.shape)
            continue
        misses = 0
        free &= ~AreaIndex([segment.region]).cover(tile.centres, rim)
        found.add(segment.region)
        segments.append((segment, segment.size >= smallest))
    return segments


def _segment_at(scene: Scene, tile: SearchTile, cell: tuple[int, ...], responses: Floats) -> Segment | None:
    """Segment the object under a cell of a tile. `responses` are those of its class's detector."""
    point, like = tile.centres[cell] * tile.scale, responses > ON_CLASS * responses[cell]
    encoded = tile.encoded(point)
    answers, predicted = encoded.segment(inside=point[None])
    at = (encoded.crop.to_grid(tile.centres * tile.scale, encoded.shape) - 0.5).astype(np.float32)
    on = np.array([cv2.remap(answer, at[..., 0], at[..., 1], cv2.INTER_LINEAR) > 0 for answer in answers])
    labels, _ = pieces(like & _within(cell, REACH, like.shape) if tile.level else like)
    joined = like & (labels == labels[cell])
    merits = _merits(answers, predicted, on, like, joined)
    merits *= [not _runs_off(answer > 0, encoded.crop, tile.image) for answer in answers]
    if merits[best := np.argmax(merits)] <= 0:
        return None
    logits = answers[best]
    if tile.level:  # it is not traced again, and a box sharpens it
        logits = encoded.segment(box=encoded.box_of(logits > 0), inside=point[None])[0][0]
    if not (outline := [ring / tile.scale for ring in _outline(encoded, logits, tile.image)]):
        return None
    quality, extent = float(predicted[best]), np.vstack([tile.centres[joined], *outline])
    return replace(
        segment_of(scene, outline, tile.image),
        quality=quality,
        cells=tile.cells[on[best]].mean(axis=0),
        tiled=bool(tile.level),
        wider=patch_around(scene, extent, tile.image),
    )


def _within(cell: tuple[int, ...], reach: int, shape: tuple[int, ...]) -> Mask:
    rows, columns = np.indices(shape)
    near: Mask = np.hypot(rows - cell[0], columns - cell[1]) <= reach
    return near


def _merits(answers: Floats, predicted: Floats, on: Mask, like: Mask, joined: Mask) -> Floats:
    """Rate the tracer's answers to a point. `on` marks each one's cells, and `like` those that look like the class.

    An answer should be sure and sharp, and hold only such cells. It should also hold all that are `joined` to the
    point: the cow, and not its head.
    """
    purity = (on & like).sum(axis=(1, 2)) / np.maximum(on.sum(axis=(1, 2)), 1)
    recall = (on & joined).sum(axis=(1, 2)) / max(joined.sum(), 1)
    stability = (answers > 1).sum(axis=(1, 2)) / np.maximum((answers > -1).sum(axis=(1, 2)), 1)
    merits: Floats = predicted * stability * purity * recall**RECALL_POWER * (purity > 0.5) * (predicted > NO_OBJECT)
    return merits


def _runs_off(mask: Mask, crop: Crop, image: Pixels) -> bool:
    """Whether a mask reaches a side of its crop that is not the photo's."""
    inner = np.concatenate([crop.start > 1, crop.stop + 1 < image.shape[1::-1]])
    return bool((inner & [mask[:, 0].any(), mask[0].any(), mask[:, -1].any(), mask[-1].any()]).any())


def _outline(encoded: EncodedCrop, logits: Floats, image: Pixels) -> list[Points]:
    """Trace a mask's pieces and holes, but for specks, in the pixels of the image."""
    x, y, width, height = cv2.boundingRect((logits > 0).astype(np.uint8))
    start = np.maximum([x - 1, y - 1], 0)
    part = logits[start[1] : y + height + 1, start[0] : x + width + 1]
    zoom = OUTLINE_ZOOM if part.size < OUTLINE_ZOOM**6 else 1
    fine = cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    rings = contours_of(np.rint(HALF + HALF * np.tanh(fine)).astype(np.uint8))
    rings.sort(key=lambda ring: -abs(signed_area(ring)))
    rings = [ring for ring in rings if abs(signed_area(ring)) > SPECK * abs(signed_area(rings[0]))]
    return [np.clip(encoded.crop.to_photo(ring / zoom + start, encoded.shape), 0, image.shape[1::-1]) for ring in rings]
