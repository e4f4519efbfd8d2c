import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from sklearn.decomposition import PCA

from toonfit.landmarks.shape.procrustes import align, centroid_size, main_modes


def posed(shapes, mirrored, random):
    points = shapes @ (1, 1j)
    points = np.where(mirrored[:, None], points.conj(), points)
    points = points * (random.normal(size=(len(shapes), 2)) @ (50, 50j))[:, None] + 300 + 200j
    return np.stack([points.real, points.imag], axis=-1)


@pytest.mark.parametrize("seed", range(5))
def test_pose_and_mirroring_do_not_change_the_aligned_shapes(seed):
    random = np.random.default_rng(seed)
    base = random.normal(size=(9, 2))
    shapes, mirrored = base + random.normal(0, 0.1, (20, 9, 2)), random.random(20) < 0.5
    alignment = align(posed(shapes, mirrored, random), mirrored, upright=base)
    assert alignment.shapes == pytest.approx(align(shapes, upright=base).shapes, abs=1e-8)
    for shape in alignment.shapes:
        assert centroid_size(shape) == pytest.approx(1)
        assert orthogonal_procrustes(shape, alignment.mean)[0] == pytest.approx(np.eye(2), abs=1e-8)
    average = alignment.shapes.mean(axis=0)
    assert alignment.mean == pytest.approx(average / centroid_size(average), abs=1e-8)
    assert orthogonal_procrustes(alignment.mean, base - base.mean(axis=0))[0] == pytest.approx(np.eye(2), abs=1e-8)


def test_modes_are_the_principal_components():
    random = np.random.default_rng(0)
    alignment = align(random.normal(size=(7, 2)) + random.normal(0, 0.1, (30, 7, 2)))
    variation, oracle = main_modes(alignment, 3), PCA(3, whiten=True)
    scores = oracle.fit_transform(alignment.shapes.reshape(30, -1))
    assert variation.shares == pytest.approx(oracle.explained_variance_ratio_)
    assert variation.scores == pytest.approx(scores)
    assert variation.modes.reshape(3, -1) == pytest.approx(
        oracle.components_ * oracle.explained_variance_[:, None] ** 0.5
    )


@pytest.mark.parametrize("count", [1, 3])
def test_equal_shapes_have_no_modes(count):
    variation = main_modes(align(np.tile([[0.0, 0], [4, 0], [0, 3]], (count, 1, 1))))
    assert (variation.modes.shape, variation.scores.shape) == ((0, 3, 2), (count, 0))
