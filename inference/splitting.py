"""Splitting an outline that may be two touching objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from toonfit.base.arrays import Mask, Points
from toonfit.base.morphology import depth
from toonfit.features.edge_tracer import EncodedCrop
from toonfit.inference.detection import CLUMP, INSIDE
from toonfit.inference.scene import Scene
from toonfit.inference.segment import Segment, segment_of
from toonfit.inference.segmenting import outline_in


def halves_of(scene: Scene, encoded: EncodedCrop, outline: Sequence[Points], quality: float) -> Iterator[Segment]:
    """Prompt the tracer at each end of an outline, against the other end. Yields pairs that it rates over `quality`."""
    mask = encoded.crop.fill(outline, encoded.shape)
    if not mask.any():
        return
    cells, deep = np.argwhere(mask)[:, ::-1] + 0.5, depth(np.pad(mask, 1))[1:-1, 1:-1][mask]
    centred = cells - cells.mean(axis=0)
    for axis in np.linalg.eigh(centred.T @ centred)[1].T:
        along = deep * (centred @ axis)
        ends = encoded.crop.to_photo(cells[[along.argmin(), along.argmax()]], encoded.shape)
        if (first := _half(scene, encoded, mask, ends, quality)) and (
            second := _half(scene, encoded, mask, ends[::-1], quality)
        ):
            yield from (first, second)


def _half(scene: Scene, encoded: EncodedCrop, mask: Mask, ends: Points, quality: float) -> Segment | None:
    answers, predicted = encoded.segment(inside=ends[:1], outside=ends[1:])
    areas, shared = (answers > 0).sum(axis=(1, 2)), (answers[:, mask] > 0).sum(axis=1)
    predicted = (
        predicted * (shared > np.maximum(INSIDE * areas, (1 - CLUMP) * mask.sum())) * (shared < CLUMP * mask.sum())
    )
    best = np.argmax(predicted)
    if predicted[best] <= quality or not (outline := outline_in(encoded, answers[best], scene.image)):
        return None
    return replace(segment_of(scene, outline), quality=float(predicted[best]))
