import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.measure import points_in_poly

from toonfit.base.geometry import box_iou, compose, fill, invert, iou, resample, rings_of, signed_area, transform


@pytest.mark.parametrize("seed", range(5))
def test_fill_agrees_with_a_point_in_polygon_test(seed):
    ring = np.random.default_rng(seed).uniform(-10, 50, (9, 2))
    centres = np.indices((30, 40))[::-1].reshape(2, -1).T + 0.5
    assert np.array_equal(fill([ring], (30, 40)).ravel(), points_in_poly(centres, ring))


@pytest.mark.parametrize("seed", range(5))
def test_rings_fill_back_to_their_mask(seed):
    mask = gaussian_filter(np.random.default_rng(seed).normal(size=(60, 80)), 3) > 0
    assert (fill(rings_of(mask), mask.shape) != mask).mean() < 0.02


def test_a_block_is_ringed_at_its_pixel_corners_clockwise():
    mask = np.zeros((9, 9), bool)
    mask[2:5, 3:8] = True
    (ring,) = rings_of(mask)
    assert sorted(ring.tolist()) == [[3, 2], [3, 5], [8, 2], [8, 5]]
    assert signed_area(ring) == 15


def test_resampling_spaces_points_evenly():
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]], float)
    assert resample(square, 8)[:4].tolist() == [[0, 0], [1, 0], [2, 0], [2, 1]]


def test_a_map_composed_with_its_inverse_moves_nothing():
    rng = np.random.default_rng(0)
    affine, points = rng.normal(size=(2, 3)), rng.normal(size=(5, 2))
    assert np.allclose(transform(compose(invert(affine), affine), points), points)


def test_the_iou_of_boxes_and_of_their_masks_is_the_share_of_pixels_in_both():
    corners = np.sort(np.random.default_rng(0).integers(0, 12, (20, 2, 2)), axis=1)
    boxes, masks = corners.reshape(-1, 4), np.zeros((20, 12, 12), bool)
    for mask, (left, top, right, bottom) in zip(masks, boxes, strict=True):
        mask[top:bottom, left:right] = True
    pixels = [set(np.flatnonzero(mask)) for mask in masks]
    expected = [[len(one & other) / max(len(one | other), 1) for other in pixels] for one in pixels]
    assert np.allclose(box_iou(boxes, boxes), expected)
    assert np.allclose([[iou(one, other) for other in masks] for one in masks], expected)
