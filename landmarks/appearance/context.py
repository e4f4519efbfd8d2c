"""Describing a cell by its neighbours too, which tells where in it a point lies and what is on either side."""

import numpy as np

from toonfit.base.arrays import Floats

WEIGHT = 0.7  # of the differences, beside the cell's own features


def with_context(cells: Floats) -> Floats:
    """Put before each cell's features the central differences of the first half of them, across and down."""
    padded = np.float32(WEIGHT) * np.pad(cells[..., : cells.shape[2] // 2], ((1, 1), (1, 1), (0, 0)), "edge")
    return np.concatenate([padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1], cells], axis=2)


def depth_with_context(depth: int) -> int:
    return depth + depth // 2 * 2
