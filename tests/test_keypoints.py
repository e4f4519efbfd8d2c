"""Teaching from photos, and placing named points, on synthetic specimens whose points are known exactly."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
import shapely
import skimage.data
from composites import beetle, cover_of, photo_of, placed
from PIL import Image
from scenery import fish_drawing
from scipy.spatial import procrustes

import toonfit
from toonfit.landmarks.appearance import context
from toonfit.landmarks.keypoints.frames import align_shapes, in_frame
from toonfit.landmarks.keypoints.sides import on_one_half
from toonfit.landmarks.keypoints.training import learn_springs, springs_by_pose
from toonfit.landmarks.shape.pose import Pose
from toonfit.landmarks.tracing.photos import is_photo

SIZE = 520, 400
SPOTS = {"tail": (-0.27, 0.03), "back": (0.0, -0.12), "eye": (0.39, -0.02), "hip": (0.05, 0.1), "neck": (0.22, 0.02)}
COLOURS = [(250, 250, 90), (10, 10, 10), (255, 255, 255), (240, 200, 200), (0, 0, 80)]


@cache
def specimen(seed, mirrored=False):
    """A photo of a beetle whose spots lie a little differently on each, the spots, and the true outline."""
    rng = np.random.default_rng(seed)
    spots = np.array(list(SPOTS.values())) + rng.normal(0, 0.015, (len(SPOTS), 2))
    whole = shapely.GeometryCollection([beetle(0.02), shapely.MultiPoint(spots)])
    shape, marks = placed(whole, SIZE, rng.uniform(0.6, 0.7), rng.uniform(-15, 15)).geoms
    photo, points = np.array(photo_of(shape, SIZE)), shapely.get_coordinates(marks)
    for point, colour in zip(points, COLOURS, strict=True):
        cv2.circle(photo, np.rint((point - 0.5) * 16).astype(int).tolist(), 90, colour, -1, cv2.LINE_AA, 4)
    photo = np.clip(photo + rng.normal(0, 3, photo.shape), 0, 255).astype(np.uint8)
    if mirrored:
        photo, points = photo[:, ::-1].copy(), points * (-1, 1) + (SIZE[0], 0)
    return photo, dict(zip(SPOTS, map(tuple, points), strict=True)), shape


@cache
def taught(count, features="classic"):
    """The first example lacks a point."""
    photos, marks, notes = {}, {}, []
    for seed in range(count):
        photos[f"{seed}"], marks[f"{seed}"], _ = specimen(seed)
    if count > 1:
        marks["0"] = {name: at for name, at in marks["0"].items() if name != "tail"}
    return toonfit.learn(photos, name="beetle", landmarks=marks, features=features, notify=notes.append), notes


def errors(model, seed, mirrored=False, **options):
    """Each point's error as a share of the beetle's length, and the instance."""
    photo, truth, _ = specimen(seed, mirrored)
    found = toonfit.localize_photo(photo, model, **options).instances[0]
    at = {mark.name: (mark.x, mark.y) for mark in found.landmarks}
    return np.array([np.hypot(*np.subtract(at[name], truth[name])) for name in SPOTS]) / 300, found


def iou(rings, shape):
    found, true = shapely.Polygon(rings[0]).buffer(0), shapely.Polygon(shape.exterior)
    return (found & true).area / (found | true).area


@pytest.mark.parametrize(("count", "features"), [(1, "deep"), (4, "classic")])
def test_landmarked_photos_teach_points_that_follow_each_specimen(count, features):
    model, _ = taught(count, features)
    refined = np.array([errors(model, seed)[0] for seed in (20, 21)])
    rough = np.array([errors(model, seed, fast=True)[0] for seed in (20, 21)])
    assert refined.mean() < 0.006 and refined.mean() < rough.mean() / 2


def test_the_points_decide_the_object_and_inspect_says_how():
    summary = toonfit.inspect(taught(1, "deep")[0])
    (example,) = summary.drawings
    assert example.taken == "points" and not summary.photos
    assert iou(example.outline, specimen(0)[2]) > 0.88


def test_a_mirrored_specimen_keeps_its_names_and_an_unmirrored_one_is_not_flagged():
    model, _ = taught(1, "deep")
    (error, mirrored), (_, plain) = errors(model, 20, mirrored=True), errors(model, 20)
    assert mirrored.mirrored and not plain.mirrored and error.mean() < 0.006


def test_a_covered_point_is_the_least_confident():
    photo, truth, _ = specimen(22)
    covered = cv2.circle(photo.copy(), np.rint(truth["hip"]).astype(int).tolist(), 26, (90, 160, 90), -1)
    found = toonfit.localize_photo(covered, taught(1, "deep")[0]).instances[0]
    confidence = {mark.name: mark.confidence for mark in found.landmarks if mark.name in SPOTS}
    assert confidence.pop("hip") < 0.5 < min(confidence.values())


def test_learning_reports_the_cross_validated_error_and_keeps_the_users_order():
    model, notes = taught(4)
    assert model.named_order == tuple(SPOTS)
    assert any("Cross-validated error" in note.text for note in notes)
    reported = {one.name: one.error for one in toonfit.inspect(model).landmarks if one.named}
    assert reported.keys() == SPOTS.keys() and all(0 < error < 0.03 for error in reported.values())
    assert len(model.held_out_errors()["tail"]) == 3


def test_the_keypoint_stage_survives_the_file_and_the_loss_of_its_photos(tmp_path):
    model, _ = taught(4)
    toonfit.save_model(model, tmp_path / "shared", strip_photos=True)
    assert np.array_equal(errors(toonfit.load_model(tmp_path / "shared"), 20)[0], errors(model, 20)[0])


def test_points_without_a_border_outline_their_own_region():
    def plate(shift):
        return np.dstack([skimage.data.moon()[shift : shift + 400, 40:440]] * 3)

    marks = {"a": (60, 60), "b": (330, 90), "c": (310, 300), "d": (90, 330)}
    noisy = np.clip(plate(50) + np.random.default_rng(0).normal(0, 4, (400, 400, 1)), 0, 255).astype(np.uint8)
    model = toonfit.learn({"plate": noisy}, landmarks={"plate": marks})
    assert toonfit.inspect(model).drawings[0].taken == "hull"
    found = toonfit.localize_photo(plate(30), model).instances[0]
    at = {mark.name: (mark.x, mark.y) for mark in found.landmarks}
    assert np.median([np.hypot(*np.subtract(at[name], (x, y + 20))) for name, (x, y) in marks.items()]) < 3
    assert iou(found.outline, shapely.Polygon([(x, y + 20) for x, y in marks.values()]).buffer(28)) > 0.85


@pytest.mark.parametrize("given", ["outline", "box", "middle"])
def test_a_photo_is_taken_by_its_outline_its_box_or_its_middle(command, tmp_path, given):
    photo, _, shape = specimen(0)
    (tmp_path / "beetle").mkdir()
    Image.fromarray(photo).save(tmp_path / "beetle" / "a.png")
    left, top, right, bottom = shape.bounds
    one = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [left, top, right - left, bottom - top]}
    one |= {"segmentation": [np.ravel(shape.exterior.coords).tolist()]} if given == "outline" else {}
    image = {"id": 1, "file_name": "a.png", "width": SIZE[0], "height": SIZE[1]}
    coco = {"images": [image], "annotations": [one], "categories": [{"id": 1, "name": "beetle"}]}
    (tmp_path / "truth.json").write_text(json.dumps(coco))
    options = () if given == "middle" else ("--outlines", tmp_path / "truth.json")
    assert command("learn", tmp_path / "beetle", *options, "-o", tmp_path / "model")[0] == 0
    (example,) = json.loads(command("inspect", tmp_path / "model", "--json")[1])["drawings"]
    assert example["taken"] == given and iou(example["outline"], shape) > 0.88


def rgba(picture):
    return np.array(Image.fromarray(picture).convert("RGBA"))


@pytest.mark.parametrize("marked", [False, True])
def test_photos_are_told_from_drawings(marked):
    drawing = Image.fromarray(fish_drawing())
    on_white = np.array(Image.alpha_composite(Image.new("RGBA", drawing.size, "white"), drawing))[..., :3]
    light = np.linspace(0.7, 0.95, 240)[:, None] * (1, 0.97, 0.9)
    on_paper = np.clip(on_white * light + np.random.default_rng(0).normal(0, 3, on_white.shape), 0, 255)
    assert not any(is_photo(rgba(one), marked) for one in (fish_drawing(), on_white, on_paper.astype(np.uint8)))
    assert all(is_photo(rgba(one), marked) for one in (skimage.data.coffee(), skimage.data.chelsea(), specimen(0)[0]))


@pytest.mark.parametrize("seed", range(5))
def test_alignment_undoes_any_pose_despite_missing_points(seed):
    rng, partners = np.random.default_rng(seed), np.arange(8)
    shape = rng.normal(size=(8, 2))
    truths = [Pose(complex(*rng.normal(size=2)), complex(*rng.normal(size=2)), index == 3) for index in range(6)]
    shapes = [pose.apply(shape) for pose in truths]
    for index, own in enumerate(shapes[1:]):
        own[index] = np.nan
    mean, poses, rigid = align_shapes(shapes, [False] * 6, partners)
    assert rigid and [pose.mirrored for pose in poses] == [pose.mirrored for pose in truths]
    assert procrustes(shape, mean)[2] < 1e-9
    assert np.nanmax(np.abs([in_frame(*pair, partners) - mean for pair in zip(shapes, poses, strict=True)])) < 1e-6


def test_left_and_right_swap_in_a_mirror():
    shape, partners = np.array([[0.0, 0], [5, 0], [4, -1], [4, 1], [1, 3]]), np.array([0, 1, 3, 2, 4])
    _, poses, _ = align_shapes([shape, shape[partners] * (-1, 1)], [False, False], partners)
    assert poses[1].mirrored
    assert np.allclose(in_frame(shape[partners] * (-1, 1), poses[1], partners), in_frame(shape, poses[0], partners))


@pytest.mark.parametrize("fast", [False, True])
def test_a_mirrored_photo_gets_its_own_left_and_right(fast):
    photo, truth, shape = specimen(0)
    marks = {"left": truth["back"], "right": truth["hip"], "eye": truth["eye"], "tail": truth["tail"]}
    cut_out = np.dstack([photo, cover_of(shape, SIZE)])
    model = toonfit.learn({"a": cut_out}, landmarks={"a": marks}, features="classic")
    found = toonfit.localize_photo(photo[:, ::-1], model, fast=fast).instances[0]
    height = {mark.name: mark.y for mark in found.landmarks}
    # Seen from above and heading to the left, an animal has its left side at the bottom.
    assert found.mirrored and height["left"] > height["right"] + 30


def test_each_pose_keeps_the_direction_that_the_mean_of_all_loses():
    facing_right = np.array([[-0.5, 0], [0.5, 0], [0, 0.3]]) + np.random.default_rng(0).normal(0, 0.02, (30, 3, 2))
    facing_right[::2, 2] = np.nan
    shapes = [*facing_right, *facing_right * (-1, 1)]
    assert learn_springs(shapes).offsets[0, 1] == pytest.approx((0, 0), abs=0.02)
    lengths = [one.offsets[0, 1, 0] for one in springs_by_pose(shapes)]
    assert lengths == pytest.approx([1] * 10 + [-1] * 10, abs=0.03)


def test_springs_tend_to_the_examples_own_variance():
    shapes = np.array([[0, 0], [1, 0], [0, 1]]) + np.random.default_rng(0).normal(0, (0.3, 0.3), (500, 3, 2))
    shapes[::2, 2] = np.nan
    springs = learn_springs(list(shapes))
    assert springs.variances[0, 1] == pytest.approx(np.var(shapes[:, 1] - shapes[:, 0], axis=0).mean(), rel=0.02)
    assert springs.offsets[0, 2] == pytest.approx(np.nanmean(shapes[:, 2] - shapes[:, 0], axis=0))


@pytest.mark.parametrize(
    ("columns", "half"),
    [([50, 51, 70, 95], True), ([50, 49, 10], True), ([50, 51, 10, 90], False), ([5, 20, 30], False)],
)
def test_points_mark_one_half_if_some_lie_on_the_midline_and_none_beyond_it(columns, half):
    assert on_one_half(np.ones((60, 100), bool), np.column_stack([columns, np.full(len(columns), 30)])) == half


def test_context_is_the_gradient_of_the_early_features():
    cells = np.random.default_rng(0).normal(size=(6, 7, 4)).astype(np.float32)
    down, across = np.gradient(cells[..., :2], axis=(0, 1))
    expected = np.concatenate([2 * context.WEIGHT * across, 2 * context.WEIGHT * down, cells], axis=2)
    assert context.with_context(cells)[1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1], abs=1e-5)
