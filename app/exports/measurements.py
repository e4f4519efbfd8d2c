"""Tables of measurements and landmarks, for spreadsheets, R and pandas."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from toonfit.base.arrays import Floats, Points
from toonfit.base.geometry import arc_lengths
from toonfit.exports.dataset import Dataset, Specimen
from toonfit.io.tables import write_table
from toonfit.landmarks.shape.procrustes import align, centroid_size, main_modes

MAX_COMPONENTS = 20

_OBJECT = ("image", "object", "label")
_MEASURES = (*_OBJECT, "score", "review", "mirrored", "scale", "area", "perimeter", "length", "centroid_size")
_LANDMARKS = (*_OBJECT, "landmark", "x", "y", "confidence", "visible", "on_contour")
_DERIVED = ("scaled_x", "scaled_y", "procrustes_x", "procrustes_y")


@dataclass(frozen=True)
class _Aligned:
    """One specimen after generalised Procrustes analysis."""

    points: Points
    distance: float  # from the mean shape
    scores: Floats  # on the principal components, in the units of `points`


_AlignedByObject = Mapping[tuple[str, int], _Aligned]  # by photo and object number


def write(dataset: Dataset, folder: Path) -> None:
    shapes, components = _analysed(dataset)
    count = max((len(shape.scores) for shape in shapes.values()), default=0)
    columns = (*_MEASURES, *dataset.class_columns, "procrustes_distance", *(f"pc{n + 1}" for n in range(count)))
    write_table(folder / "measurements.csv", columns, _measures(dataset, shapes, count))
    write_table(folder / "landmarks.csv", (*_LANDMARKS, *_DERIVED, *dataset.class_columns), _landmarks(dataset, shapes))
    write_table(folder / "components.csv", ("label", "component", "variance", "share"), components)


def _measures(dataset: Dataset, shapes: _AlignedByObject, components: int) -> Iterator[list[object]]:
    for photo in dataset.photos():
        scale = dataset.scales.get(photo.name, 1)
        for one in photo.specimens:
            length = pdist(cv2.convexHull(np.vstack(one.rings).astype(np.float32))[:, 0]).max(initial=0)
            sizes = one.area * scale, _perimeter(one), length, _centroid_size(one)
            about = one.score, photo.verdict, one.mirrored, dataset.scales.get(photo.name)
            cells = [_cell(size * scale) for size in sizes]
            shape = shapes.get((photo.name, one.number))
            analysis = [*map(_cell, [shape.distance, *shape.scores])] if shape else []
            analysis += [None] * (components + 1 - len(analysis))
            yield [photo.name, one.number, one.category.label, *about, *cells, *dataset.class_cells(one), *analysis]


def _centroid_size(specimen: Specimen) -> float:
    return centroid_size(specimen.landmarks) if len(specimen.landmarks) else math.nan


def _perimeter(specimen: Specimen) -> float:
    tolerance = specimen.outline_step  # the steps of pixels would add up to a quarter
    rings = (cv2.approxPolyDP(part.outer.astype(np.float32), tolerance, closed=True) for part in specimen.parts)
    return sum(float(arc_lengths(np.asarray(ring[:, 0], np.float64))[-1]) for ring in rings)


def _analysed(dataset: Dataset) -> tuple[_AlignedByObject, list[list[object]]]:
    """Align each model's specimens that lack no landmark, and find their principal components, with a row for each."""
    groups = defaultdict(list)
    for photo in dataset.photos():
        for one in photo.specimens:
            if _centroid_size(swapped := one.swapped) > 0:
                groups[one.category.label].append(((photo.name, one.number), swapped.landmarks, one.mirrored))
    shapes: dict[tuple[str, int], _Aligned] = {}
    components: list[list[object]] = []
    for label, group in groups.items():
        keys, landmarks, mirrored = zip(*group, strict=True)
        alignment = align(np.array(landmarks), np.array(mirrored), dataset.categories[label].mean)
        variation = main_modes(alignment, MAX_COMPONENTS)
        deviations = np.linalg.norm(variation.modes, axis=(1, 2))
        distances = np.linalg.norm(alignment.shapes - alignment.mean, axis=(1, 2))
        shapes.update(zip(keys, map(_Aligned, alignment.shapes, distances, variation.scores * deviations), strict=True))
        for number, (deviation, share) in enumerate(zip(deviations, variation.shares, strict=True), 1):
            components.append([label, f"pc{number}", _cell(deviation**2), _cell(share)])
    return shapes, components


def _landmarks(dataset: Dataset, shapes: _AlignedByObject) -> Iterator[list[object]]:
    for photo in dataset.photos():
        for one in photo.specimens:
            scaled = one.landmarks * dataset.scales.get(photo.name, math.nan)
            shape = shapes.get((photo.name, one.number))
            aligned = shape.points if shape else one.landmarks * math.nan
            numbers = np.column_stack([one.landmarks, one.confidence, scaled, aligned]).tolist()
            predicted = dataset.class_cells(one)
            for index, (name, row) in enumerate(zip(one.category.names, numbers, strict=True)):
                x, y, confidence, *derived = map(_cell, row)
                flags = bool(one.visibility[index] == 2), bool(one.category.on_contour[index])
                yield [photo.name, one.number, one.category.label, name, x, y, confidence, *flags, *derived, *predicted]


def _cell(number: float) -> float | None:
    return None if math.isnan(number) else float(f"{number:.7g}")
