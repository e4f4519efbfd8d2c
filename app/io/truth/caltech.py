"""Caltech-101's outlines as truth: annotation_0001.mat belongs to image_0001.jpg."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from toonfit.io.truth.objects import Entry, Raster, TrueObject

_MATLAB_OFFSET = 0.5  # MATLAB's first pixel has its centre at 1


def entry(path: Path, root: Path) -> Entry:
    name = path.relative_to(root).with_name(path.stem.replace("annotation_", "image_", 1))
    return Entry(name.as_posix(), path, partial(_objects, path))


def _objects(path: Path, raster: Raster) -> list[TrueObject]:
    try:
        with path.open("rb") as file:
            variables = loadmat(file, variable_names=("box_coord", "obj_contour"))
        top, _, left, _ = variables["box_coord"].astype(float).ravel()
        x, y = variables["obj_contour"].astype(float)
    except Exception as error:  # SciPy has no one error for a damaged file
        raise ValueError("it is not a MATLAB file with Caltech-101's box_coord and obj_contour") from error
    outline = np.column_stack([x + left, y + top]) - _MATLAB_OFFSET
    if not (np.abs(outline) < 2 * max(raster.size)).all():
        raise ValueError("its outline lies far outside the photo")
    return [TrueObject(None, raster.polygon(outline))]
