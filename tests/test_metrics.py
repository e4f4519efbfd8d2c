import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import roc_curve

from toonfit.base.cropped_mask import CroppedMask
from toonfit.transfer.experiments import metrics
from toonfit.transfer.experiments.average_precision import Overlaps, average_precision, match_detections


def box(left, top, right, bottom):
    mask = np.zeros((60, 80), bool)
    mask[top:bottom, left:right] = True
    return mask


def cropped(*lists):
    return [list(map(CroppedMask.of, masks)) for masks in lists]


def matches_of(found, scores, true, crowds=()):
    return match_detections(Overlaps.of_masks(*cropped(found, true, crowds)), scores)


def test_overlap_is_the_mean_over_true_objects_and_a_miss_counts_nothing():
    true = [box(0, 0, 20, 20), box(40, 0, 60, 20), box(0, 40, 20, 60)]
    found = [box(40, 0, 60, 10), box(0, 0, 20, 20)]
    assert metrics.overlap(found, true) == pytest.approx((1 + 0.5 + 0) / 3)
    assert [match.found for match in metrics.match_objects(*cropped(found, true))] == [1, 0, None]
    assert metrics.overlap([], true) == 0


def test_many_guesses_do_not_raise_the_overlap():
    true, wrong = box(0, 0, 20, 20), box(50, 30, 70, 50)
    assert metrics.overlap([wrong, true], [true]) == 1
    assert metrics.overlap([wrong, wrong, true], [true]) == 0


def test_holes_count_only_where_the_truth_has_some():
    solid = box(0, 0, 20, 20)
    ring = solid & ~box(5, 5, 15, 15)
    assert metrics.overlap([ring], [solid]) == 1
    assert metrics.overlap([solid], [ring]) == 0.75


def test_boundary_distance_of_concentric_discs_is_the_difference_of_their_radii():
    distance = np.hypot(*(np.indices((200, 200)) - 100))
    outer, inner = CroppedMask.of(distance < 80), CroppedMask.of(distance < 70)
    assert metrics.boundary_distance(outer, inner) == pytest.approx(10, abs=0.5)
    assert metrics.boundary_distance(outer, outer) == 0


@pytest.mark.parametrize("seed", range(5))
def test_area_under_the_roc_is_the_chance_that_a_true_photo_outscores_a_false_one(seed):
    random = np.random.default_rng(seed)
    present = np.arange(60) < 25
    scores = np.round(random.normal(present * 1.0), 1)
    gaps = scores[present, None] - scores[~present]
    assert metrics.recognition(scores, present).area == pytest.approx(np.mean(gaps > 0) + np.mean(gaps == 0) / 2)


def test_the_roc_is_that_of_scikit_learn():
    present = np.arange(60) < 25
    scores = np.round(np.random.default_rng(0).normal(present * 1.0), 1)
    ours = metrics.recognition(scores, present)
    points = ours.false_positive_rates, ours.true_positive_rates, ours.thresholds
    assert np.allclose(points, roc_curve(present, scores, drop_intermediate=False))


def test_accuracy_at_equal_error():
    present = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool)
    found = metrics.recognition(np.linspace(0.8, 0.1, 8), present)
    assert (found.accuracy, found.threshold) == pytest.approx((0.75, 0.5))
    assert metrics.recognition(np.ones(8), present).accuracy == 0.5
    assert metrics.recognition(np.ones(3), np.ones(3, bool)) is None


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_photo_by_photo_is_that_of_the_whole_data_set(seed):
    random = np.random.default_rng(seed)
    photos, annotations, detections = [], [], []

    def record(image, mask, **more):
        coded = rle.encode(np.asfortranarray(mask, np.uint8))
        return {"image_id": image, "category_id": 1, "segmentation": coded, "area": int(mask.sum()), **more}

    for image in range(12):
        corners = [np.tile(random.integers(3, 30, 2), 2) + np.array([0, 0, 25, 22]) for _ in range(random.integers(4))]
        true, crowds = [box(*one) for one in corners], [box(50, 20, 80, 60)] * (image % 2)
        found = [box(*(one + random.integers(-3, 4, 4))) for one in corners * 2 if random.random() < 0.6]
        found.append(box(random.integers(40, 55), 30, 75, 55))
        scores = sorted(random.random(len(found)), reverse=True)
        photos.append(matches_of(found, scores, true, crowds))
        annotations += [record(image, mask, iscrowd=0) for mask in true]
        annotations += [record(image, mask, iscrowd=1) for mask in crowds]
        detections += [record(image, mask, score=score) for mask, score in zip(found, scores, strict=True)]

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image, "width": 80, "height": 60} for image in range(12)],
        "categories": [{"id": 1}],
        "annotations": [one | {"id": number} for number, one in enumerate(annotations, 1)],
    }
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(detections), "segm")
    oracle.evaluate()
    oracle.accumulate()
    assert average_precision(photos) == pytest.approx(oracle.eval["precision"][:, :, 0, 0, -1].mean(axis=1))


def test_average_precision_of_known_cases():
    true, wrong = box(0, 0, 20, 20), box(50, 30, 70, 50)
    empty, missed = matches_of([], [], []), matches_of([], [], [true])
    assert average_precision([empty]) is None
    assert average_precision([empty, missed]) == pytest.approx(0)
    assert average_precision([matches_of([wrong, true], [0.9, 0.8], [true])]) == pytest.approx(0.5)
    assert average_precision([matches_of([true], [0.9], [true])] * 150) == pytest.approx(1)
