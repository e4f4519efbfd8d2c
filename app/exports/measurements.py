"""Tables of measurements and landmarks, for spreadsheets, R and pandas."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from toonfit.base.arrays import Points
from toonfit.base.geometry import arc_lengths
from toonfit.exports.dataset import Dataset, Specimen
from toonfit.io.tables import write_table
from toonfit.landmarks.shape.procrustes import align, centroid_size

# An outline follows the pixels of a copy about this large. Their steps would add up to a quarter to a perimeter.
_TRACED_SIDE = 1024
_STEP = 1.0  # in those pixels

_OBJECT = ("image", "object", "label")
_MEASURES = (*_OBJECT, "score", "review", "mirrored", "scale", "area", "perimeter", "length", "centroid_size")
_LANDMARKS = (*_OBJECT, "landmark", "x", "y", "confidence", "visible", "on_contour")
_DERIVED = ("scaled_x", "scaled_y", "procrustes_x", "procrustes_y")


def write(dataset: Dataset, folder: Path) -> None:
    write_table(folder / "measurements.csv", (*_MEASURES, *dataset.class_columns), _measures(dataset))
    write_table(
        folder / "landmarks.csv",
        (*_LANDMARKS, *_DERIVED, *dataset.class_columns),
        _landmarks(dataset, _aligned(dataset)),
    )


def _measures(dataset: Dataset) -> Iterator[list[object]]:
    for photo in dataset.photos():
        scale = dataset.scales.get(photo.name, 1)
        for one in photo.specimens:
            perimeter = _perimeter(one, _STEP * max(1, max(photo.size) / _TRACED_SIDE))
            length = pdist(cv2.convexHull(np.vstack(one.rings).astype(np.float32))[:, 0]).max(initial=0)
            sizes = one.area * scale, perimeter, length, _centroid_size(one)
            about = one.score, photo.verdict, one.mirrored, dataset.scales.get(photo.name)
            cells = [_cell(size * scale) for size in sizes]
            yield [photo.name, one.number, one.category.label, *about, *cells, *dataset.class_cells(one)]


def _centroid_size(specimen: Specimen) -> float:
    return centroid_size(specimen.landmarks) if len(specimen.landmarks) else math.nan


def _perimeter(specimen: Specimen, tolerance: float) -> float:
    rings = (cv2.approxPolyDP(part.outer.astype(np.float32), tolerance, closed=True) for part in specimen.parts)
    return sum(float(arc_lengths(np.asarray(ring[:, 0], np.float64))[-1]) for ring in rings)


def _aligned(dataset: Dataset) -> dict[tuple[str, int], Points]:
    """Run generalised Procrustes analysis on each model's specimens, leaving out those that lack a landmark."""
    groups = defaultdict(list)
    for photo in dataset.photos():
        for one in photo.specimens:
            if _centroid_size(one) > 0:
                groups[one.category.label].append(((photo.name, one.number), one.landmarks, one.mirrored))
    shapes: dict[tuple[str, int], Points] = {}
    for label, group in groups.items():
        keys, landmarks, mirrored = zip(*group, strict=True)
        alignment = align(np.array(landmarks), np.array(mirrored), dataset.categories[label].mean)
        shapes.update(zip(keys, alignment.shapes, strict=True))
    return shapes


def _landmarks(dataset: Dataset, shapes: Mapping[tuple[str, int], Points]) -> Iterator[list[object]]:
    for photo in dataset.photos():
        for one in photo.specimens:
            scaled = one.landmarks * dataset.scales.get(photo.name, math.nan)
            shape = shapes.get((photo.name, one.number), one.landmarks * math.nan)
            numbers = np.column_stack([one.landmarks, one.confidence, scaled, shape]).tolist()
            predicted = dataset.class_cells(one)
            for index, (name, row) in enumerate(zip(one.category.names, numbers, strict=True)):
                x, y, confidence, *derived = map(_cell, row)
                flags = bool(one.visibility[index] == 2), bool(one.category.on_contour[index])
                yield [photo.name, one.number, one.category.label, name, x, y, confidence, *flags, *derived, *predicted]


def _cell(number: float) -> float | None:
    return None if math.isnan(number) else float(f"{number:.7g}")
