"""What a user can count on, with the deep features, on real photos and the bundled drawings."""

from dataclasses import replace
from importlib.resources import files

import cv2
import numpy as np
import pytest
from skimage import data

import toonfit
from toonfit.base.geometry import fill, iou, rings_of, transform
from toonfit.features.edge_tracer import open_tracer
from toonfit.features.extractors import open_extractor
from toonfit.inference.candidate import examine
from toonfit.inference.finishing import finish
from toonfit.inference.proposal import response_maps
from toonfit.inference.scene import Scene
from toonfit.inference.search import find_instances
from toonfit.landmarks.shape.pose import fit_pose
from toonfit.transfer.retrain import Hint, retrain

DRAWINGS = files("toonfit.data")
MOTORCYCLE, OTHER_VIEW, _ = data.stereo_motorcycle()
CUP = data.coffee()
NEGATIVES = [data.astronaut(), data.rocket(), data.chelsea(), np.dstack([data.brick()] * 3)]
FRONT_HUB = (598, 378)  # in MOTORCYCLE, model-labelled


def found_in(image, *models, **options):
    return find_instances(scene(image), models, **options).instances


def scene(image, name="photo"):
    return Scene(name, np.ascontiguousarray(image), open_extractor())


def mask_of(instance, image):
    return fill(instance.outline, image.shape)


def error(landmarks, expected):
    """The mean distance, as a share of the thing's size."""
    return np.linalg.norm(landmarks - expected, axis=1).mean() / np.ptp(expected, axis=0).max()


def sheet(*photos):
    return np.hstack([cv2.resize(photo, (420, 280), interpolation=cv2.INTER_AREA) for photo in photos])


@pytest.fixture(scope="module")
def motorcycle():
    return toonfit.learn(DRAWINGS / "demo/motorcycle")


@pytest.fixture(scope="module")
def cup():
    return toonfit.learn(DRAWINGS / "demo/cup")


@pytest.fixture(scope="module")
def upright(motorcycle):
    (instance,) = found_in(MOTORCYCLE, motorcycle)
    return instance


@pytest.mark.parametrize("name", ["rooster", "car_side", "bass"])
def test_a_drawing_registers_to_itself_within_a_hundredth(name):
    model = toonfit.learn(min((DRAWINGS / "cartoons" / name).iterdir()))
    (example,) = model.examples
    (instance,) = found_in(example.figure.image, model)
    assert error(instance.landmarks, example.landmarks) < 0.01
    assert not instance.mirrored


def test_a_mirrored_photo_gives_mirrored_landmarks(motorcycle, upright):
    (mirrored,) = found_in(MOTORCYCLE[:, ::-1], motorcycle)
    assert mirrored.mirrored != upright.mirrored
    assert error((MOTORCYCLE.shape[1], 0) + mirrored.landmarks * (-1, 1), upright.landmarks) < 0.03


@pytest.mark.parametrize("quarters", [1, 2])
def test_a_turned_photo_gives_turned_landmarks(motorcycle, upright, quarters):
    (turned,) = found_in(np.rot90(MOTORCYCLE, quarters), motorcycle)
    pose = fit_pose(upright.landmarks, turned.landmarks, False)
    assert abs(pose.factor - (-1j) ** quarters) < 0.1
    assert iou(np.rot90(mask_of(upright, MOTORCYCLE), quarters), mask_of(turned, np.rot90(MOTORCYCLE, quarters))) > 0.8


def test_the_same_input_gives_the_same_output(motorcycle, upright):
    again = toonfit.learn(DRAWINGS / "demo/motorcycle", jobs=1)
    (instance,) = found_in(MOTORCYCLE, again)
    assert np.array_equal(again.fine.landmarks, motorcycle.fine.landmarks)
    assert np.array_equal(instance.landmarks, upright.landmarks)
    assert np.array_equal(np.vstack(instance.outline), np.vstack(upright.outline))


def test_two_models_each_claim_their_own_object(motorcycle, cup):
    instances = found_in(sheet(MOTORCYCLE, CUP), motorcycle, cup)
    assert sorted((one.model, int(one.landmarks[:, 0].mean() // 420)) for one in instances) == [(0, 0), (1, 1)]


def test_each_of_several_objects_is_an_instance(motorcycle):
    instances = found_in(sheet(MOTORCYCLE, NEGATIVES[1], OTHER_VIEW[:, ::-1]), motorcycle)
    facing = {int(one.landmarks[:, 0].mean() // 420): one.mirrored for one in instances}
    assert len(instances) == 2
    assert facing[0] != facing[2]
    assert len(found_in(sheet(MOTORCYCLE, OTHER_VIEW), motorcycle, max_instances=1)) == 1


@pytest.mark.parametrize("image", [*NEGATIVES, CUP, np.full((300, 400, 3), 255, np.uint8)])
def test_a_photo_without_the_thing_gives_nothing(motorcycle, upright, image):
    finding = find_instances(scene(image), [motorcycle])
    assert finding.instances == ()
    assert 0 <= finding.score < 0.5 < upright.score


@pytest.mark.parametrize("kind", ["deep", "classic"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (17, 23)])
def test_a_photo_of_any_shape_is_searched(motorcycle, fish_model, kind, shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    model = motorcycle if kind == "deep" else fish_model
    finding = find_instances(Scene("odd", image, open_extractor(kind)), [model], min_score=0)
    assert 0 <= finding.score <= 1
    assert all(np.isfinite(instance.landmarks).all() for instance in finding.instances)


def test_landmarks_cut_off_by_the_frame_have_low_confidence(motorcycle, upright):
    (cut,) = found_in(MOTORCYCLE[:, :520], motorcycle)
    gone, there = upright.landmarks[:, 0] > 600, upright.landmarks[:, 0] < 450
    assert np.median(cut.confidence[gone]) < 0.3
    assert np.median(cut.confidence[there]) > 0.6


def test_the_tracer_makes_whole_what_a_close_up_cut_off(motorcycle, upright):
    photo = scene(MOTORCYCLE)
    proposal = response_maps(photo.overview(), motorcycle).propose()
    middle = proposal.extent.mean(axis=0)
    tight = replace(proposal, extent=middle + 0.6 * (proposal.extent - middle))
    cut = replace(upright, outline=tuple(rings_of(examine(photo, motorcycle, tight, None).mask_in(photo))))
    traced, whole = (finish(photo.image, photo, [one], [motorcycle], open_tracer(None))[0] for one in (cut, upright))
    assert iou(mask_of(traced, MOTORCYCLE), mask_of(whole, MOTORCYCLE)) > 0.88


def test_a_named_point_is_found_on_the_same_part_in_a_photo(motorcycle, upright):
    example = motorcycle.examples[0]
    left, right = example.figure.outline[:, 0].min(), example.figure.outline[:, 0].max()
    bottom = example.figure.outline[:, 1].max()
    # The front wheel touches the ground and the figure's front end, which gives its hub.
    front = left if upright.mirrored else right
    ground = example.figure.outline[example.figure.outline[:, 1] > bottom - 3, 0]
    x = ground[np.abs(ground - front) < (right - left) / 2].mean()
    hub = transform(example.figure.to_source, np.array([x, bottom - abs(front - x)]))
    model = toonfit.learn(DRAWINGS / "demo/motorcycle", landmarks={example.figure.name: {"hub": tuple(hub)}})
    (instance,) = found_in(MOTORCYCLE, model)
    assert np.linalg.norm(instance.landmarks[model.names.index("hub")] - FRONT_HUB) < 25


def test_a_symmetric_thing_is_never_mirrored():
    model = toonfit.learn(DRAWINGS / "cartoons/buddha")
    image = model.examples[0].figure.image
    assert model.symmetric
    assert [one.mirrored for flip in (1, -1) for one in found_in(image[:, ::flip], model)] == [False, False]


def test_an_outlier_drawing_is_reported_and_left_out():
    outlier, notes = min((DRAWINGS / "cartoons/car_side").iterdir()), []
    model = toonfit.learn([*sorted((DRAWINGS / "cartoons/rooster").iterdir()), outlier], notify=notes.append)
    (left_out,) = [example.figure.name for example in model.examples if not example.used]
    assert left_out.endswith(f"car_side/{outlier.name}")
    assert [left_out in str(note) for note in notes] == [True]


def test_phase_two_learns_only_from_the_drawn_thing(motorcycle):
    pool = [scene(image, str(index)) for index, image in enumerate([MOTORCYCLE, OTHER_VIEW, CUP, *NEGATIVES])]
    retrained = retrain(motorcycle, pool)
    assert sorted(example.figure.name for example in retrained.examples if example.chosen) == ["0", "1"]
    assert retrain(motorcycle, pool[2:]) is motorcycle


def test_phase_two_follows_a_true_outline(motorcycle, upright):
    true = mask_of(upright, MOTORCYCLE)
    true[:170] = False  # without the handlebars
    retrained = retrain(motorcycle, [scene(MOTORCYCLE)], hints={"photo": Hint(mask=true)})
    (instance,) = found_in(MOTORCYCLE, retrained)
    assert mask_of(instance, MOTORCYCLE)[:170].sum() < 0.7 * mask_of(upright, MOTORCYCLE)[:170].sum()
