"""Every instance, and only the right kind: trays, look-alikes, and the parts of the search that decide them."""

from importlib.resources import files
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, filters, segmentation

import toonfit
from toonfit.base.geometry import fill, iou, unit
from toonfit.inference.detection import ScoredOutline, suppress
from toonfit.inference.pyramid import SMALLEST_CELLS, steps_for
from toonfit.inference.scene import Original, Scene
from toonfit.landmarks.appearance.exemplars import fit_detector, gram_of, kind_logit
from toonfit.landmarks.model import Exemplars
from toonfit.transfer.labelling import labels_by_examples, labels_by_nouns

COINS = np.dstack([data.coins()] * 3)
ONE_COIN = COINS[92:158, 12:78]


def true_coins():
    """The coins' masks, by the watershed of scikit-image's own tutorial."""
    grey = data.coins()
    markers = np.select([grey < 30, grey > 150], [1, 2])
    labels, count = ndimage.label(ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(grey), markers) == 2))
    return [mask for label in range(1, count + 1) if (mask := labels == label).sum() > 500]


def masks_in(result):
    shape = result.height, result.width
    return [fill([np.array(ring) for ring in one.outline], shape) for one in result.instances]


def located(image, model, folder, **options):
    cv2.imwrite(str(folder / "photo.png"), image[..., ::-1])
    (result,) = toonfit.localize(folder / "photo.png", model, folder / "out", **options)
    return result


@pytest.fixture(scope="module")
def coin():
    return toonfit.learn(ONE_COIN, name="coin")


def test_the_24_coins_are_counted_from_a_crop_of_one(coin, tmp_path):
    result, true = located(COINS, coin, tmp_path), true_coins()
    assert len(result.instances) == len(true) == 24
    assert min(max(iou(found, one) for found in masks_in(result)) for one in true) > 0.75
    for instance, mask in zip(result.instances, masks_in(result), strict=True):
        x, y = np.array([(point.x, point.y) for point in instance.landmarks if point.on_contour]).T
        assert iou(fill([np.column_stack([x, y])], mask.shape), mask) > 0.85


def test_one_photo_gives_the_same_on_any_number_of_cores(coin):
    one, three = (toonfit.localize_photo(COINS[:160, :200], coin, jobs=jobs) for jobs in (1, 3))
    assert one.instances and one == three


def test_small_objects_are_found_in_a_large_photo(coin, tmp_path):
    """Each is about half a cell of the overview, and a fifth of what the reduced photo could show."""
    photo, corners = np.full((2400, 3200, 3), 70, np.uint8), [(300, 200), (1570, 1180), (2900, 2100)]
    fade = cv2.GaussianBlur(cv2.circle(np.zeros((66, 66)), (33, 33), 27, 1, -1), (0, 0), 2)[..., None]
    for x, y in corners:
        photo[y : y + 66, x : x + 66] = ONE_COIN * fade + 70 * (1 - fade)
    boxes = sorted(one.box for one in located(photo, coin, tmp_path).instances)
    assert np.abs(np.array(boxes) - [(x + 12, y + 12, 42, 42) for x, y in corners]).max() < 4


def test_a_negative_turns_its_look_alikes_down(tmp_path):
    motorcycle, other_view, _ = data.stereo_motorcycle()
    plain = toonfit.learn(files("toonfit.data") / "demo/motorcycle")
    assert located(other_view, plain, tmp_path, fast=True).instances
    assert not located(other_view, toonfit.learn(start=plain, negatives=[motorcycle]), tmp_path, fast=True).instances


def test_phase_two_keeps_the_drawings_model_when_the_photos_show_something_else():
    notes = []
    model = toonfit.learn(files("toonfit.data") / "cartoons/rooster", [data.chelsea()], notify=notes.append)
    assert not model.photos
    assert (model.exemplars.labels < 0.5).all()
    assert "confirm" in str(notes[-1])


def square(left, top, side, *, model=0, logit=3.0, quality=0.9, width=None):
    ring = np.array([(0, 0), (width or side, 0), (width or side, side), (0, side)], float) + np.array([left, top])
    return ScoredOutline(model, logit, (ring,), quality, None, None)


def kept(*detections):
    return sorted(next(at for at, one in enumerate(detections) if one is own) for own in suppress(detections))


def test_suppression_tells_a_clump_from_a_whole_with_parts():
    pair = square(0, 0, 10), square(10, 0, 10)
    assert kept(square(0, 0, 10, width=20, quality=0.6), *pair) == [1, 2]
    assert kept(square(0, 0, 10, width=20, quality=0.95), *pair) == [0]


def test_a_likelier_whole_goes_before_its_one_better_outlined_part():
    part = square(0, 0, 10, quality=0.7, logit=2)
    assert kept(square(0, 0, 30, quality=0.5, logit=5), part) == [0]
    assert kept(square(0, 0, 30, quality=0.5, logit=1), part) == [1]


def test_the_demo_learns_from_each_of_its_objects_once(demo_results):
    learned = {label: sorted(one.figure.name for one in own.photos) for label, own in demo_results.models().items()}
    assert learned == {"cup": ["coffee.png"], "motorcycle": ["motorcycle_left.png", "motorcycle_right.png"]}


def test_an_object_on_one_of_another_class_stays_and_a_rival_on_the_same_goes():
    assert kept(square(0, 0, 30), square(5, 5, 10, model=1)) == [0, 1]
    assert kept(square(0, 0, 30, logit=1), square(1, 1, 30, model=1, logit=6)) == [1]


boxes = st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(2, 30), st.floats(-1, 5), st.floats(0.1, 1))


@given(st.lists(boxes, min_size=1, max_size=12))
def test_no_two_kept_detections_are_one_object(drawn):
    own = suppress([square(x, y, side, logit=logit, quality=quality) for x, y, side, logit, quality in drawn])
    masks = [fill(one.outline, (60, 60)) for one in own]
    assert masks
    assert all(iou(one, other) <= 0.4 + 1e-9 for at, one in enumerate(masks) for other in masks[:at])


@given(st.floats(24, 3000), st.floats(1, 50), st.integers(500, 12000))
def test_some_level_has_cells_fine_enough_for_the_smallest_object(smallest, spread, side):
    scene = Scene("", np.zeros((100, 100, 3), np.uint8), None, None, Original(None, (side / 100, side / 100)))
    scene._overview = SimpleNamespace(seen=np.ones((28, 28)))
    steps = [side / 28, *steps_for(scene, [(smallest, smallest * spread)])]
    assert steps == sorted(steps, reverse=True)
    assert smallest / steps[-1] >= SMALLEST_CELLS / 1.5 - 1e-9


def around(centre, spread, count, rng):
    return unit(centre + spread * unit(rng.normal(size=(count, len(centre)))))


def test_a_few_verified_objects_outvote_what_phase_two_labelled():
    rng = np.random.default_rng(0)
    surveyed, (verified, asked) = np.split(around(np.eye(64)[0], 0.5, 42, rng), [40])

    def logit(embeddings, labels):
        return kind_logit(Exemplars(embeddings, labels, labels == 0, np.zeros((0, 33)), (0, 0)), asked)

    assert logit(surveyed, np.ones(40)) > 2
    assert logit(np.vstack([surveyed, verified]), np.r_[np.ones(40), 0]) < 0
    assert kind_logit(None, asked, 1.5) == 1.5


def test_look_alikes_beside_the_object_are_negatives_but_a_variety_alone_is_not():
    rng, axes = np.random.default_rng(0), np.eye(256)
    dates, figs = around(axes[0], 0.4, 12, rng), around(unit(axes[0] + 1.2 * axes[1]), 0.4, 10, rng)
    assert labels_by_examples(np.vstack([dates[2:], figs]), ["tray"] * 20, dates[:2]).tolist() == [1] * 10 + [0] * 10
    apart = labels_by_examples(np.vstack([dates[2:], figs]), list(map(str, range(20))), dates[:2])
    assert not (apart == 0).any()


def test_nouns_are_weighed_against_the_pools_clearest_objects():
    assert (labels_by_nouns(np.array([0.25, 0.2, 0.1, 0.01])) > 0.5).tolist() == [True, True, True, False]
    assert (labels_by_nouns(np.array([0.95, 0.9, 0.1, 0.01])) > 0.5).tolist() == [True, True, False, False]
    assert not labels_by_nouns(np.array([0.1, 0.05])).any()


def test_a_detector_gives_one_on_the_objects_and_nothing_on_average():
    cells = np.random.default_rng(0).normal(size=(20, 20, 8))
    detector = fit_detector(cells[0, :3].mean(axis=0), gram_of(cells))
    responses = cells @ detector[:-1] + detector[-1]
    assert (responses[0, :3].mean(), responses.mean()) == pytest.approx((1, 0), abs=1e-4)
