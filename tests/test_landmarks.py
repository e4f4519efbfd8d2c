"""Phase I's parts against independent answers."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.interpolate import RBFInterpolator
from skimage.transform import SimilarityTransform
from sklearn.linear_model import Ridge

from toonfit.base.geometry import fill, invert, iou, resample, transform
from toonfit.features.classic import ClassicFeatures
from toonfit.features.maps import CELL, FeatureMap
from toonfit.features.views import View, frame
from toonfit.landmarks.appearance import templates
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.shape import selection
from toonfit.landmarks.shape.correspondence import RING_POINTS, Trace, interpolate_cyclic, merge_all, singleton_set
from toonfit.landmarks.shape.layout import is_on_outline
from toonfit.landmarks.shape.ordering import assign_in_order
from toonfit.landmarks.shape.pose import Pose, fit_pose, normalised, thin_plate_warp
from toonfit.landmarks.tracing.figures import trace_drawing

BOOT = np.array([[0, 0], [3, 0], [3, 5], [8, 6], [9, 8], [3, 8], [3, 7], [2, 7], [2, 8], [0, 8]], float)
VASE = np.array([[-1, 0], [1, 0], [1, 3], [3, 5], [2, 9], [-2, 9], [-3, 5], [-1, 3]], float)


@pytest.mark.parametrize("seed", range(4))
def test_a_pose_is_the_least_squares_similarity(seed):
    source, target = np.random.default_rng(seed).normal(size=(2, 12, 2))
    expected = SimilarityTransform.from_estimate(source, target)(source)
    assert np.allclose(fit_pose(source, target, False).apply(source), expected)
    mirrored = fit_pose(source * (-1, 1), target, True)
    assert np.allclose(mirrored.apply(source * (-1, 1)), expected)
    assert np.allclose(mirrored.undo(expected), source * (-1, 1))


@pytest.mark.parametrize("width", [1, 2, 6, 30])
def test_the_tip_of_a_spike_is_on_the_outline_however_much_tracing_blunts_it(width):
    corners = [(10, 80), (60, 20), (110, 80 - width / 2), (232, 90), (110, 80 + width / 2), (60, 140)]
    image = Image.new("RGBA", (1920, 1280))
    ImageDraw.Draw(image).polygon([(8 * x, 8 * y) for x, y in corners], "purple")
    figure = trace_drawing("kite", np.array(image.reduce(8)))
    tip, *others = transform(invert(figure.to_source), np.array([(232, 90), (60, 80), (200, 30), (0, 20)], float))
    assert is_on_outline(tip, figure)
    assert not any(is_on_outline(point, figure) for point in others)


def test_bending_is_a_thin_plate_spline():
    source, target, points = np.random.default_rng(0).normal(size=(3, 15, 2))
    source = normalised(source)
    expected = RBFInterpolator(source, target, smoothing=0.3)(points)
    assert np.allclose(thin_plate_warp(source, target, points, 0.3), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_points_are_placed_in_the_cheapest_order(seed):
    rng, count, positions = np.random.default_rng(seed), 5, 4  # so few positions that one start is tried
    cost, step_cost = rng.random((count, positions)), rng.random((positions, positions + 1))
    anchor, start = np.unravel_index(cost.argmin(), cost.shape)

    def total(path):
        steps = np.diff([*path, path[0] + positions])
        return cost[np.arange(count), path % positions].sum() + step_cost[np.roll(path, -1) % positions, steps].sum()

    every = [np.array(path) for path in combinations_with_replacement(range(3 * positions), count)]
    best = min(total(p) for p in every if p[-1] - p[0] <= positions and p[anchor] % positions == start)
    path, found = assign_in_order(cost, np.ones(count), 0, step_cost)
    assert found == pytest.approx(best, rel=1e-5)
    assert total(path) == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_merging_corresponds_turned_stretched_and_mirrored_outlines(seed):
    rng, traces, origins, mirrored = np.random.default_rng(seed), [], [], [False, True, False, True, True]
    for flip in mirrored:
        origin = np.roll(resample(BOOT, RING_POINTS), rng.integers(RING_POINTS), axis=0)[:: -1 if flip else 1]
        pose = Pose(rng.uniform(5, 40) * np.exp(1j * rng.uniform(-1, 1)), 100 + 50j, flip)
        traces.append(Trace(pose.apply(origin * rng.uniform(0.9, 1.1, 2)), np.ones((RING_POINTS, 3))))
        origins.append(origin)
    group = merge_all([singleton_set(*pair) for pair in enumerate(traces)], mirrors=True)
    assert len({member.mirrored != mirrored[member.index] for member in group.members}) == 1
    on_boot = np.array([interpolate_cyclic(origins[member.index], member.positions) for member in group.members])
    assert np.linalg.norm(on_boot - on_boot.mean(axis=0), axis=2).mean() < 0.15


def test_a_tip_is_laid_on_a_tip():
    tailed = [np.array([[0, 0], [8, 0], tip, [8, 6], [0, 6]], float) for tip in ((12, 0), (11, 7))]
    rings = [resample(shape, RING_POINTS) for shape in tailed]
    group = merge_all([singleton_set(i, Trace(ring, np.ones((RING_POINTS, 3)))) for i, ring in enumerate(rings)], False)
    first, second = (interpolate_cyclic(rings[member.index], member.positions) for member in group.members)
    assert np.linalg.norm(second[first[:, 0].argmax()] - (11, 7)) < 0.4


def test_selected_landmarks_keep_the_shape_and_the_marked_points():
    ring = resample(BOOT, RING_POINTS) * 30
    kept = selection.select_on_contour(ring[None], np.arange(RING_POINTS), [7, 8])
    assert len(kept) == selection.CONTOUR_LANDMARKS
    assert {7, 8} <= set(kept)
    assert iou(fill([ring[kept]], (250, 280)), fill([ring], (250, 280))) > 0.99


def painted(ring, lower=100):
    """A grey figure, whose lower half may have another shade."""
    mask = fill([ring], (400, 400))
    image = np.full((400, 400, 3), 100, np.uint8)
    image[round(ring[:, 1].mean()) :] = lower
    return Figure("painted", np.where(mask[..., None], image, np.uint8(255)), mask, ring, np.eye(2, 3), drawn=True)


def test_a_dark_back_makes_a_symmetric_outline_asymmetric():
    fish = Pose(20j, 350 + 200j, False).apply(VASE)
    assert selection.is_symmetric([painted(fish)]) and not selection.is_symmetric([painted(fish, lower=170)])


def test_only_a_symmetric_shape_is_called_so_at_any_angle():
    for angle in (0, 0.7):
        vase, boot = (Pose(20 * np.exp(1j * angle), 200 + 50j, False).apply(ring) for ring in (VASE, BOOT))
        assert selection.is_symmetric([painted(vase)])
        assert not selection.is_symmetric([painted(boot)])


def test_twins_lie_opposite_each_other():
    ring = normalised(resample(VASE, RING_POINTS))
    twins = selection.pair_up(ring, selection.reflection_of(ring))
    assert np.array_equal(twins[twins], np.arange(RING_POINTS))
    assert np.median(np.abs(ring[twins] - ring * (-1, 1))) < 0.03


def test_templates_point_the_way_of_a_ridge_regression():
    rng = np.random.default_rng(0)
    cells, wanted = rng.normal(size=(300, 6)).astype(np.float32), rng.random((300, 2 + templates.PARTS**2))
    window = frame(np.array([[0, 0], [20, 15]]), None, 300)
    view = View(window, None, FeatureMap(cells.reshape(15, 20, 6), cells[0]), np.ones((15, 20), bool))
    solved = templates.solve(templates.normal_equations([view], [wanted]), np.zeros((1, 1)))
    expected = Ridge(templates.LANDMARK_RIDGE * cells.var(axis=0).mean() * 300).fit(cells, wanted[:, 0]).coef_
    assert np.allclose(solved.landmarks[:-1, 0] / solved.landmarks[0, 0], expected / expected[0], atol=1e-3)
    response = templates.respond(view, solved)[0][..., 0].ravel()
    assert np.average(response, weights=wanted[:, 0]) == pytest.approx(1, abs=1e-2)


def test_a_landmark_does_not_lean_on_what_varies_by_position():
    rng = np.random.default_rng(0)
    spot = rng.random(300).astype(np.float32)
    cells = np.column_stack([spot, spot + rng.normal(0, 0.2, 300)]).astype(np.float32)  # the position tells it best
    view = View(None, None, FeatureMap(cells.reshape(15, 20, 2), cells[0]), np.ones((15, 20), bool))
    equations = templates.normal_equations([view], [np.tile(spot[:, None], 1 + templates.PARTS**2)])
    (position, appearance), (shut_out, kept) = (
        templates.solve(equations, np.diag([variance, 0])).landmarks[:2, 0] for variance in (0, spot.var())
    )
    assert position > appearance
    assert shut_out < 0.05 * kept


def test_letterbox_bars_do_not_make_the_whole_picture_stand_out():
    picture = np.random.default_rng(0).normal((60, 120, 70), 3, (14 * CELL, 30 * CELL, 3)).astype(np.uint8)
    picture[5 * CELL : 9 * CELL, 11 * CELL : 19 * CELL] = 255
    barred = picture.copy()
    barred[:, : 4 * CELL] = barred[:, -4 * CELL :] = 255
    plain, boxed = (ClassicFeatures()(one).cells[:, 9:21] for one in (picture, barred))
    assert np.linalg.norm(boxed - plain, axis=2).mean() < 0.2  # 0.3 if the bars are taken for the frame


@pytest.mark.parametrize(("angle", "cells"), [(0, 400), (0.9, 400), (-2.5, 60)])
def test_a_window_shows_a_point_where_its_map_says(angle, cells):
    image = np.zeros((400, 500), np.uint8)
    image[190:210, 240:270] = 255
    window = frame(np.array([[100, 100], [400, 120], [380, 330]]), image.shape, cells, 0.1, angle).flipped()
    picture = window.cut(image).astype(float)
    centre = [np.average(axis + 0.5, weights=picture) for axis in np.indices(picture.shape)[::-1]]
    assert np.allclose(transform(window.finer(CELL), np.array(centre)), (255, 200), atol=0.3)
