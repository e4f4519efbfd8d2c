"""Voting, the MRF, outlining and snapping, on made-up responses whose answer is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from toonfit.base.geometry import fill, iou, resample
from toonfit.inference.facing import best_facing
from toonfit.inference.markov import to_markov_network
from toonfit.inference.outlining import on_landmarks, to_pixels
from toonfit.inference.registration import Registration, field_for, register
from toonfit.inference.shape_prior import shape_prior
from toonfit.inference.snapping import snap, snap_to_nearest
from toonfit.inference.voting import ANY_ANGLE, vote
from toonfit.landmarks.appearance.templates import PARTS
from toonfit.landmarks.settings import DEEP
from toonfit.landmarks.shape.pose import Pose


def spots(points, rows=24, columns=30):
    centres = np.indices((rows, columns))[::-1].transpose(1, 2, 0) + 0.5
    return np.exp(-((centres[:, :, None] - points) ** 2).sum(axis=3)).astype(np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_votes_find_a_planted_pose(fish_model, seed):
    rng = np.random.default_rng(seed)
    true = Pose(rng.uniform(3, 6) * np.exp(2j * np.pi * rng.random()), complex(*rng.uniform(10, 14, 2)), seed % 2 == 1)
    model = replace(fish_model, symmetric=False)
    _, pose = max(vote(spots(true.apply(model.shape.mean)), model, ANY_ANGLE), key=lambda pair: pair[0])
    assert pose.mirrored == true.mirrored
    assert abs(pose.factor / true.factor - 1) < 0.3
    assert abs(pose.shift - true.shift) < 1.5


def test_the_pairwise_terms_overrule_better_local_matches(fish_model):
    rng, shape = np.random.default_rng(0), fish_model.shape
    true = Pose(6, 15 + 12j, False).apply(shape.mean)
    decoyed = rng.random(len(true)) < 0.25
    decoys = true + 4 * np.exp(2j * np.pi * rng.random(len(true))).view(float).reshape(-1, 2)
    responses = spots(true) + 1.3 * spots(decoys) * decoyed
    alone = replace(fish_model, custom_settings=replace(fish_model.settings, pair_weight=0))

    def misled(model):
        return np.mean(np.linalg.norm(register(responses, model, true + 1, False).points - true, axis=1)[decoyed] > 1.5)

    assert misled(fish_model) < 0.1
    assert misled(alone) > 0.6


@pytest.mark.parametrize("neighbour", [False, True])
def test_what_sticks_out_is_the_things_own_unless_the_model_fits_there_too(fish_model, neighbour):
    photo = replace(fish_model.examples[0], chosen=True)
    model = replace(fish_model, custom_settings=DEEP, examples=(photo,))
    own, other = (Pose(6, complex(15, row), False).apply(model.shape.mean) for row in (17, 7))
    foreground = np.full((24 * PARTS, 30 * PARTS), -1, np.float32)
    foreground[4 * PARTS :, 9 * PARTS : 21 * PARTS] = 1
    prior = shape_prior(model, own, spots(own) + neighbour * spots(other), foreground)
    assert prior[17 * PARTS, 15 * PARTS] > 0
    assert (prior[6 * PARTS, 15 * PARTS] < 0) == neighbour
    assert prior[-1, 15 * PARTS] < 0  # a stand


def test_landmarks_that_look_alike_at_both_ends_do_not_decide_the_facing(fish_model):
    mean = fish_model.shape.mean
    wheels = mean[:, 1] > 0  # the lower half shares one template, and each of the others has its own
    templates = np.vstack([np.eye(len(mean)) * ~wheels, wheels, np.zeros(len(mean))])
    model = replace(fish_model, fine=replace(fish_model.fine, landmarks=templates))

    def fit(mirrored, on_wheels, elsewhere):
        responses = np.where(wheels, on_wheels, elsewhere)
        return Registration(mean, Pose(1, 0, mirrored), responses, responses.mean())

    right, backwards, hopeless = fit(False, 0.6, 1.0), fit(True, 1.0, 0.8), fit(False, 0.0, 0.9)
    assert backwards.score > right.score
    assert best_facing([backwards, right], model) is right
    assert best_facing([backwards, hopeless], model) is backwards


def test_a_registration_problem_exports_to_pgmpy(fish_model):
    expected = Pose(5, 15 + 12j, False).apply(fish_model.shape.mean)
    network = to_markov_network(field_for(spots(expected), fish_model.shape, expected, 5), fish_model.names)
    assert set(network.nodes) == set(fish_model.names)
    assert len(network.edges) == len(fish_model.shape.edges)


def test_blurred_logits_are_sharpened_to_the_picture_with_its_leg_and_hole(fish_model):
    true = np.zeros((168, 224), bool)
    true[30:100, 40:180], true[100:125, 60:66], true[50:80, 120:150] = True, True, False
    noise = np.random.default_rng(0).normal(0, 4, (*true.shape, 3))
    pixels = (np.where(true[..., None], (170, 90, 40), (70, 140, 90)) + noise).astype(np.uint8)
    blurred = cv2.GaussianBlur(np.roll(true, 4, axis=1).astype(np.float32), (0, 0), 6) * 2 - 1
    logits = cv2.resize(blurred, (32, 24), interpolation=cv2.INTER_AREA)
    mask = to_pixels(pixels, logits, np.ones_like(true), fish_model.settings)
    assert iou(mask, true) > 0.99 > 0.9 > iou(blurred > 0, true)
    assert mask[100:120, 60:66].all()


def test_a_distant_piece_is_not_part_of_the_instance():
    mask = np.zeros((100, 300), bool)
    mask[20:80, 10:90], mask[20:80, 93:110], mask[20:80, 240:280] = True, True, True
    points = np.array([[20, 30], [50, 50], [80, 70], [100, 50], [260, 50]], float)
    assert np.array_equal(on_landmarks(mask, points), mask & (np.arange(300) < 200))


@pytest.mark.parametrize("mirrored", [False, True])
def test_snapped_landmarks_keep_their_order_and_the_outline(mirrored):
    outline = np.array([[10, 10], [110, 10], [110, 90], [70, 90], [70, 50], [50, 50], [50, 90], [10, 90]], float)
    true = resample(outline, 64)[:: -1 if mirrored else 1]
    snapped = snap(true + np.random.default_rng(0).normal(0, 4, true.shape), np.ones(64), outline, mirrored)
    assert iou(fill([snapped], (100, 120)), fill([outline], (100, 120))) > 0.98
    assert np.linalg.norm(snapped - true, axis=1).mean() < 3


def test_a_point_snaps_to_the_nearest_of_several_rings():
    square = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], float)
    snapped = snap_to_nearest(np.array([[4, -3], [28, 25], [10, 7]], float), [square, square + 20])
    assert np.allclose(snapped, [[4, 0], [30, 25], [10, 7]], atol=0.02)
