"""Region proposals by hierarchical grouping of superpixels, as in selective search, ranked by contrast."""

import heapq
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage, sparse
from skimage.segmentation import felzenszwalb

from toonfit.base.arrays import Floats, Ints, Pixels
from toonfit.base.geometry import unit
from toonfit.recognition.boxes import non_max_suppression

SEGMENTED_SIDE = 320
SEGMENT_SCALE, MIN_SEGMENT_PIXELS = 20, 18  # about 600 segments, which four hierarchies merge into about 2,000 boxes
FEATURE_DEPTH = 48  # a photo's own principal components hold nearly all the contrast between its cells
# For each hierarchy: the weight of colour against the network's features, and how strongly small regions merge first.
STRATEGIES = ((0.0, 1.0), (0.0, 0.4), (0.5, 0.7), (1.5, 0.7))
SIZE_BIAS = 0.25  # small regions have high contrast by chance
NMS_IOU = 0.7  # from which a box adds little to a better one
MIN_SIDE = 0.025  # of the photo's longer side


@dataclass(frozen=True)
class Proposals:
    boxes: Floats  # (n, 4) left, top, right and bottom, as shares of the photo's width and height; best first
    considered: int


@dataclass(frozen=True)
class _Segments:
    areas: Floats  # shares of the photo
    boxes: Floats
    features: Floats
    colours: Floats
    neighbours: Ints  # (pairs, 2)


def propose(image: Pixels, cells: Floats, count: int) -> Proposals:
    """Propose up to `count` boxes. `cells` is a (rows, columns, depth) feature map that covers the image."""
    segments = _segment(image, cells)
    hierarchies = [_merge(segments, colour, size_exponent) for colour, size_exponent in STRATEGIES]
    boxes, scores = (np.concatenate(parts) for parts in zip(*hierarchies, strict=True))
    sides = (boxes[:, 2:] - boxes[:, :2]) * image.shape[1::-1] / max(image.shape[:2])
    order = np.argsort(-scores, kind="stable")
    order = order[(sides.min(axis=1) >= min(MIN_SIDE, sides.max(axis=0).min()))[order]]
    kept = order[non_max_suppression(boxes[order], NMS_IOU, count)]
    return Proposals(boxes[kept], len(np.unique(boxes, axis=0)))


def _segment(image: Pixels, cells: Floats) -> _Segments:
    """Cut the image into superpixels, each with its mean features and colour."""
    size = [max(2, round(side * SEGMENTED_SIDE / max(image.shape[:2]))) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    labels = felzenszwalb(small, scale=SEGMENT_SCALE, sigma=0.6, min_size=MIN_SEGMENT_PIXELS)
    pixels = np.bincount(labels.ravel())
    averaging = sparse.csr_array((1 / pixels[labels.ravel()], (labels.ravel(), np.arange(labels.size))))

    flat = cells.reshape(-1, cells.shape[2]).astype(np.float32)
    flat = flat - flat.mean(axis=0)
    main = np.linalg.eigh(flat.T @ flat)[1][:, -FEATURE_DEPTH:]
    features = cv2.resize(unit(flat @ main).reshape(*cells.shape[:2], -1), size, interpolation=cv2.INTER_LINEAR)
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) / np.array([128, 48, 48])

    pairs = np.concatenate([np.stack([grid[:-1], grid[1:]], axis=2).reshape(-1, 2) for grid in (labels, labels.T)])
    boxes = [(xs.start, ys.start, xs.stop, ys.stop) for ys, xs in ndimage.find_objects(labels + 1)]
    return _Segments(
        pixels / labels.size,
        np.array(boxes) / (size * 2),
        averaging @ features.reshape(labels.size, -1),
        averaging @ colours.reshape(-1, 3),
        np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0),
    )


def _merge(segments: _Segments, colour: float, size_exponent: float) -> tuple[Floats, Floats]:
    """Merge the most similar neighbours until one region is left, and give the box and score of every region."""
    first_count = len(segments.areas)
    embeddings = np.hstack([segments.features, colour * segments.colours])
    embeddings, areas, boxes = (
        np.concatenate([part, part[1:]]) for part in (embeddings, segments.areas, segments.boxes)
    )
    contrast = np.ones(len(areas))  # with the neighbour that it joins
    neighbours: dict[int, set[int]] = {region: set() for region in range(first_count)}
    for one, other in segments.neighbours.tolist():
        neighbours[one].add(other)
        neighbours[other].add(one)

    def merge_costs(ones: Ints, others: Ints) -> list[tuple[float, int, int]]:
        sizes = 1 / (1 / areas[ones] + 1 / areas[others])
        costs = sizes**size_exponent * np.square(embeddings[ones] - embeddings[others]).sum(axis=1)
        return list(zip(costs.tolist(), ones.tolist(), others.tolist(), strict=True))

    queue = sorted(merge_costs(*segments.neighbours.T))
    for new in range(first_count, len(areas)):
        _, one, other = heapq.heappop(queue)
        while one not in neighbours or other not in neighbours:
            _, one, other = heapq.heappop(queue)
        areas[new] = areas[one] + areas[other]
        embeddings[new] = (areas[one] * embeddings[one] + areas[other] * embeddings[other]) / areas[new]
        boxes[new] = *np.minimum(boxes[one, :2], boxes[other, :2]), *np.maximum(boxes[one, 2:], boxes[other, 2:])
        contrast[[one, other]] = np.square((embeddings[one] - embeddings[other])[:FEATURE_DEPTH]).sum()
        neighbours[new] = (neighbours.pop(one) | neighbours.pop(other)) - {one, other}
        for region in neighbours[new]:
            neighbours[region] -= {one, other}
            neighbours[region].add(new)
        around = np.array(sorted(neighbours[new]), int)
        for cost in merge_costs(around, np.full_like(around, new)):
            heapq.heappush(queue, cost)
    filled = areas / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return boxes, contrast * filled * areas**SIZE_BIAS
