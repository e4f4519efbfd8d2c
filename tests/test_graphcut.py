import itertools

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from toonfit.inference.graphcut import cut


def gain(mask, foreground, across, down):
    return foreground[mask].sum() - across[mask[:, 1:] != mask[:, :-1]].sum() - down[mask[1:] != mask[:-1]].sum()


def smallest_minimum_cut(foreground, across, down):
    """The pixels that the source still reaches after scipy's maximum flow, for whole-number costs."""
    pixels = np.arange(foreground.size).reshape(foreground.shape)
    source, sink = pixels.size, pixels.size + 1
    arcs = [
        (np.full_like(pixels, source), pixels, np.maximum(foreground, 0)),
        (pixels, np.full_like(pixels, sink), np.maximum(-foreground, 0)),
        (pixels[:, :-1], pixels[:, 1:], across),
        (pixels[:, 1:], pixels[:, :-1], across),
        (pixels[:-1], pixels[1:], down),
        (pixels[1:], pixels[:-1], down),
    ]
    tails, heads, capacities = (np.concatenate([part.ravel() for part in parts]) for parts in zip(*arcs, strict=True))
    network = sparse.csr_array((capacities.astype(np.int32), (tails, heads)), shape=(sink + 1, sink + 1))
    residual = network - maximum_flow(network, source, sink).flow
    return np.isin(pixels, breadth_first_order(residual > 0, source, return_predecessors=False))


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2), (9, 2), (13, 17), (60, 45)])
def test_the_cut_is_scipys(shape):
    rng = np.random.default_rng(0)
    height, width = shape
    for blur, evidence, smoothness in itertools.product([0, 1, 4], [1, 10, 100], [1, 3, 20, 200]):
        noise = ndimage.gaussian_filter(rng.normal(size=shape), blur)
        foreground = np.rint(evidence * (1 + 3 * blur) * noise)
        across = rng.integers(smoothness + 1, size=(height, width - 1))
        down = rng.integers(smoothness + 1, size=(height - 1, width))
        assert np.array_equal(cut(foreground, across, down), smallest_minimum_cut(foreground, across, down))


def test_no_mask_beats_the_cut_with_fractional_costs():
    rng = np.random.default_rng(1)
    masks = np.array(list(itertools.product([False, True], repeat=9))).reshape(-1, 3, 3)
    for _ in range(20):
        problem = rng.normal(size=(3, 3)), rng.random((3, 2)), rng.random((2, 3))
        assert gain(cut(*problem), *problem) == pytest.approx(max(gain(mask, *problem) for mask in masks), abs=1e-5)


def test_certain_pixels_are_parted_at_the_weakest_edge():
    foreground = np.array([[np.inf, 0, 0, 0, -np.inf]])
    mask = cut(foreground, np.array([[3.0, 2, 1, 2]]), np.empty((0, 5)))
    assert mask.tolist() == [[True, True, True, False, False]]


@pytest.mark.parametrize(
    ("evidence", "across"), [(np.nan, [[1.0]]), (0, [[-1.0]]), (0, [[np.nan]]), (0, [[np.inf]]), (0, [[1.0, 1.0]])]
)
def test_a_meaningless_problem_is_refused(evidence, across):
    with pytest.raises(ValueError, match="costs"):
        cut(np.array([[1.0, evidence]]), np.array(across), np.empty((0, 2)))
