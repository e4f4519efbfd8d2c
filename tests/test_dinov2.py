import functools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

from toonfit.features.dinov2 import Dinov2

REFERENCE = dict(np.load(Path(__file__).parent / "reference" / "dinov2.npz"))
network = functools.cache(Dinov2)


def photo():
    return cv2.resize(skimage.data.coffee(), (252, 168), interpolation=cv2.INTER_AREA)


def drawing():
    grey = cv2.resize(skimage.data.horse().astype(np.uint8) * 255, (252, 196), interpolation=cv2.INTER_AREA)
    return np.dstack([grey] * 3)


def tokens_of(image):
    return network("small")(image)


@pytest.mark.parametrize("size", ["small", "base"])
def test_tokens_are_the_publishers(size):
    tokens = network(size, quantized=False)(REFERENCE["image"])
    assert tokens.dtype == np.float32
    np.testing.assert_allclose(tokens, REFERENCE[size], rtol=1e-3, atol=2e-3)  # the reference has 16 bits


@pytest.mark.parametrize("size", ["small", "base"])
@pytest.mark.parametrize("picture", [photo, drawing])
def test_eight_bits_stay_close_to_the_exact_tokens(size, picture):
    exact, rounded = network(size, quantized=False)(picture()), network(size)(picture())
    cosines = (exact * rounded).sum(axis=2) / np.linalg.norm(exact, axis=2) / np.linalg.norm(rounded, axis=2)
    assert cosines.mean(axis=1).min() > 0.98


def test_the_graph_may_stop_at_an_earlier_block():
    np.testing.assert_allclose(Dinov2(blocks=(9,))(photo()), tokens_of(photo())[:1], atol=1e-5)


@pytest.mark.parametrize("shape", [(14, 14, 3), (14, 700, 3), (700, 14, 3)])
@pytest.mark.parametrize("grey", [0, 255])
def test_blank_images_of_extreme_shapes_give_finite_tokens(shape, grey):
    tokens = tokens_of(np.full(shape, grey, np.uint8))
    assert tokens.shape == (2, 1 + shape[0] * shape[1] // 14**2, 384)
    assert np.isfinite(tokens).all()


@pytest.mark.parametrize("shape", [(15, 14, 3), (14, 14), (14, 14, 4), (0, 14, 3)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(ValueError, match="multiples of 14"):
        tokens_of(np.zeros(shape, np.uint8))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_threads_and_forked_workers_get_the_same_tokens():
    images = [photo()[: 14 * rows, ::-1] for rows in range(1, 7)]
    alone = [tokens_of(image) for image in images]
    with ThreadPoolExecutor(3) as threads:
        assert all(map(np.array_equal, threads.map(tokens_of, images), alone))
    with multiprocessing.get_context("fork").Pool(2) as workers:
        assert all(map(np.array_equal, workers.map_async(tokens_of, images).get(timeout=300), alone))
