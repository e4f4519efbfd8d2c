"""Describing a cell by its neighbours too, which tells where in it a point lies and what is on either side."""

from dataclasses import replace

import numpy as np

from toonfit.features.views import View

WEIGHT = 0.7  # of the differences, beside the cell's own features


def with_context(view: View) -> View:
    """Put before each cell's features the central differences of the first half of them, across and down."""
    cells = view.features.cells
    padded = np.float32(WEIGHT) * np.pad(cells[..., : cells.shape[2] // 2], ((1, 1), (1, 1), (0, 0)), "edge")
    wider = np.concatenate([padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1], cells], axis=2)
    details = view.features.details + wider.shape[2] - cells.shape[2]
    return replace(view, features=replace(view.features, cells=wider, details=details))


def depth_with_context(depth: int) -> int:
    return depth + depth // 2 * 2
