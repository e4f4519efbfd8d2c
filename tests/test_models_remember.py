"""A model keeps all that it was taught, and its landmarks keep their meaning."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_results import rectangle
from PIL import Image, ImageOps
from reviewing import Client, reviewed
from scenery import fish_drawing, fish_photo, write_fish_drawings, write_fish_photos

import toonfit
from toonfit.base.geometry import fill, iou, signed_area
from toonfit.io.inputs import Named
from toonfit.landmarks.model import MAX_LANDMARKS, MAX_NAMED
from toonfit.pipeline.examples import Annotations
from toonfit.pipeline.learner import marks_in, open_learner
from toonfit.pipeline.resources import Resources
from toonfit.review.server import serving

OPTIONS = "--min-score", 0, "--max-instances", 1, "--fast"
HAND = rectangle(40, 50, 260, 170)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fish_photos(Path("photos"), 3)


@pytest.fixture
def run(command):
    def call(*line):
        status, _, error = command(*line)
        assert status == 0, error
        return error

    return call


def points_of(instance):
    return {mark.name: np.array([mark.x, mark.y]) for mark in instance.landmarks}


def on_drawing(model, name):
    summary = toonfit.inspect(model)
    [drawing] = [one for one in summary.drawings if one.file == name]
    return dict(zip((mark.name for mark in summary.landmarks), np.array(drawing.landmarks), strict=True))


def gaps(one, other):
    return np.array([np.linalg.norm(one[name] - other[name]) for name in one.keys() & other.keys()])


def folder_model():
    [model] = toonfit.open_results("out").models().values()
    return model


def photos_in(model):
    return {one.file: one for one in toonfit.inspect(model).photos if one.used}


def is_hand_outline(photo):
    return iou(fill(photo.outline, (210, 300)), fill([np.array(HAND)], (210, 300))) > 0.95


def test_a_dragged_landmark_and_the_layout_outlast_new_points_and_drawings(fish_file, fish_model, run):
    run("localize", "photos", "-m", fish_file, "-o", "out", *OPTIONS)
    before = points_of(reviewed("out")["2.png"].result.instances[0])
    with serving("out") as address:
        api = Client(address)
        api.edit("0.png", "landmark", object=0, name="inner_3", x=123, y=98)
        api.edit_drawings("point", drawing="1", name="eye", x=50, y=50)
        api.edit_drawings("leave out", drawing="2", left_out=True)
        api.edit_drawings(
            "draw", strokes=[[[0, 50], [70, 10], [150, 50], [200, 0], [200, 100], [150, 55], [70, 90], [0, 50]]]
        )
        assert api.relearn()["state"] == "done"
    model, photos = folder_model(), reviewed("out")
    assert set(model.names) == {*fish_model.names, "eye"}
    assert gaps(on_drawing(model, "1"), on_drawing(fish_model, "1")).max() == 0
    dragged = {mark.name: mark for mark in photos["0.png"].result.instances[0].landmarks}
    assert (dragged["inner_3"].x, dragged["inner_3"].y, dragged["inner_3"].confidence) == (
        123,
        98,
        1,
    ) and "eye" in dragged
    assert np.median(gaps(points_of(photos["2.png"].result.instances[0]), before)) < 6  # of a fish 200 pixels long
    assert [one.marked for one in model.photos if one.figure.name == "0.png"] == [("inner_3",)]


def test_an_accepted_photo_has_the_landmarks_of_a_model_learned_anew(fish_file, run):
    run("localize", "photos", "-m", fish_file, "-o", "out", *OPTIONS)
    with serving("out") as address:
        Client(address).edit("0.png", "judge", verdict="accepted")
        Client(address).edit("1.png", "landmark", object=0, name="inner_3", x=123, y=98)
    marks = {"1": {"eye": (55, 68), "belly": (100, 105)}}
    toonfit.learn([fish_drawing(), fish_drawing(70)], output="named", name="fish", landmarks=marks, features="classic")
    assert "sets aside 1 landmark" in run("localize", "photos", "-m", "named", "-o", "out", *OPTIONS)
    accepted, found = reviewed("out")["0.png"], next(iter(toonfit.open_results("out")))
    assert accepted.verdict == "accepted" and accepted.result.instances[0].landmarks == found.instances[0].landmarks
    run("localize", "photos", "-m", fish_file, "-o", "out", *OPTIONS)
    assert points_of(reviewed("out")["1.png"].result.instances[0])["inner_3"].tolist() == [123, 98]


def test_landmarks_carry_over_to_a_drawing_that_replaces_all_the_others(fish_model):
    """The new drawing is the first one mirrored and doubled in size, so where each landmark belongs is known."""
    drawing = np.array(ImageOps.mirror(Image.fromarray(fish_drawing())).resize((480, 320)))
    marks = {"new": {"tail tip": (36, 60), "eye": (370, 136), "nose": (440, 160)}}
    with open_learner("classic", Resources()) as learner:
        figures = learner.trace(Named(["new"], lambda _: drawing), Annotations(marks))
        model = learner.rebuilt(fish_model, figures, marks, ())
    expected = {name: point * (-2, 2) + (480, 0) for name, point in on_drawing(fish_model, "1").items()}
    assert gaps(on_drawing(model, "new"), expected).max() < 12 and model.numbering == fish_model.numbering
    assert model.named_order == ("tail tip", "eye", "nose") and model.drawings[0].mirrored
    assert [bool(model.on_contour[model.names.index(name)]) for name in model.named_order] == [True, False, True]
    areas = [signed_area(one.shape.mean[one.on_contour]) for one in (model, fish_model)]
    assert areas[0] == pytest.approx(areas[1], rel=0.15)  # the new points are in order round the contour

    crowd = {"new": {f"p{number}": (260 + 2 * number, 160) for number in range(MAX_NAMED)}}
    with open_learner("classic", Resources()) as learner:
        crowded = learner.rebuilt(model, figures, crowd, ())
    assert len(crowded.names) == MAX_LANDMARKS and "eye" not in crowded.names
    assert gaps(on_drawing(crowded, "new"), on_drawing(model, "new")).max() == 0


def test_a_model_records_where_each_point_was_marked_and_in_what_order():
    marks = {"1": {"tail": (205, 80), "eye": (55, 68)}, "2": {"nose": (20, 80), "eye": (55, 68)}}
    toonfit.learn([fish_drawing(), fish_drawing(70)], output="model", landmarks=marks, features="classic")
    model = toonfit.load_model("model")
    assert model.named_order == ("tail", "nose", "eye")
    assert marks_in(model) == {on: {name: pytest.approx(at) for name, at in own.items()} for on, own in marks.items()}


@pytest.mark.parametrize(("relearned", "folder", "label"), [(False, "fish/cod", "cod"), (True, "fish", "fish")])
def test_names_and_choices_follow_a_renamed_or_moved_drawing(run, relearned, folder, label):
    line = "run", write_fish_drawings(Path("fish")), "photos/0.png", "-o", "out", "--features", "classic", *OPTIONS
    run(*line)
    with serving("out") as address:
        api = Client(address)
        api.edit("0.png", "landmark", object=0, name="inner_3", x=123, y=98)
        api.edit_drawings("point", drawing="slim.png", name="eye", x=50, y=50)
        api.edit_drawings("leave out", drawing="deep.png", left_out=True)
        assert not relearned or api.relearn()["state"] == "done"
    Path("fish").rename("old")
    Path(folder).mkdir(parents=True)
    shutil.copy("old/slim.png", f"{folder}/deep.png")  # they swap names
    shutil.copy("old/deep.png", f"{folder}/slim.png")
    run(*line)
    with serving("out") as address:
        drawings = Client(address)("drawings", label=label)["drawings"]
    shown = {Path(one["name"]).name: (one["left_out"], one["points"]) for one in drawings}
    assert shown == {"deep.png": (False, {"eye": [50, 50]}), "slim.png": (True, {})}
    assert ("eye" in folder_model().names) == relearned
    [instance] = reviewed("out")["0.png"].result.instances
    assert instance.label == label and points_of(instance)["inner_3"].tolist() == [123, 98]


@pytest.fixture
def taught(fish_file, run):
    """A model file that was told: 0.png has the hand outline, 1.png is accepted, and empty.png shows no fish."""
    Image.new("RGB", (300, 210), "navy").save("photos/empty.png")
    truth = {
        "images": [{"id": 0, "file_name": "0.png"}, {"id": 1, "file_name": "empty.png"}],
        "categories": [{"id": 1, "name": "fish"}],
        "annotations": [{"id": 1, "image_id": 0, "category_id": 1, "segmentation": [np.ravel(HAND).tolist()]}],
    }
    Path("truth.json").write_text(json.dumps(truth))
    Path("accepted.txt").write_text("1.png")
    advice = "--outlines", "truth.json", "--accepted", "accepted.txt"
    assert "holds small copies of 3 photos" in run(
        "learn", "--from", fish_file, "--photos", "photos", *advice, "-o", "taught"
    )
    return Path("taught")


def test_relearning_keeps_what_learn_was_told_unless_a_verdict_overrides_it(taught, run):
    run("localize", "photos", "-m", taught, "-o", "out", *OPTIONS)
    with serving("out") as address:
        api = Client(address)
        api.edit("0.png", "judge", verdict="rejected")
        api.edit("2.png", "judge", verdict="accepted")
        assert api.relearn()["state"] == "done"
        assert photos_in(folder_model()).keys() == {"1.png", "2.png"}
        for _ in range(2):
            api("photo/undo", {})
        assert api.relearn()["state"] == "done"
    photos = photos_in(folder_model())
    assert photos.keys() == {"0.png", "1.png"} and is_hand_outline(photos["0.png"])
    assert [one.name for one in folder_model().negatives] == ["empty.png"]


def test_a_negative_is_learned_when_it_is_all_that_is_new(taught):
    before, notes = toonfit.localize("photos", taught, "out", fast=True).models()["fish"], []
    toonfit.relearn("out", {"fish": {"2.png": toonfit.Advice(present=False)}}, notify=notes.append)
    after = folder_model()
    assert photos_in(after).keys() == photos_in(before).keys() and len(after.negatives) == 2
    assert notes == [] and not np.allclose(after.coarse.foreground, before.coarse.foreground)


def test_learning_from_new_photos_keeps_the_earlier_ones(taught, run, fish_model):
    Path("new").mkdir()
    Image.fromarray(fish_photo(7)).save("new/7.png")
    Path("accepted.txt").write_text("7.png")
    run("learn", "--from", taught, "--photos", "new", "--accepted", "accepted.txt", "-o", "more")
    photos = photos_in("more")
    assert photos.keys() == {"0.png", "1.png", "7.png"} and is_hand_outline(photos["0.png"])
    assert "keeps to the photos that were accepted" in run(
        "learn", "--from", "more", "--photos", "photos", "-o", "same"
    )
    assert photos_in("same").keys() == photos.keys()
    assert "as a new class" in run(
        "learn", "--from", taught, "--name", "eel", "--photos", "new", "--accepted", "accepted.txt", "-o", "eel"
    )
    assert photos_in("eel").keys() == {"7.png"}

    def squareness(path):  # the hand outline is a rectangle, so the mean shape fills its box the more that counts
        model = toonfit.load_model(path)
        ring = model.shape.mean[model.on_contour]
        return abs(signed_area(ring)) / np.ptp(ring, axis=0).prod()

    assert squareness("more") > squareness("eel") + 0.02


def test_a_model_without_its_photos_finds_the_same(taught, run):
    assert run("learn", "--from", taught, "--strip-photos", "-o", "shared") == ""
    shared = toonfit.load_model("shared")
    assert all(one.figure.drawn for one in shared.examples) and not shared.negatives
    found = [toonfit.localize_photo("photos/2.png", model, min_score=0, fast=True) for model in (shared, taught)]
    assert found[0].instances and found[0] == found[1]


def test_a_photo_among_the_drawings_is_stripped_to_its_silhouette(fish_model):
    first, *others = fish_model.examples
    photo = dataclasses.replace(first, figure=dataclasses.replace(first.figure, drawn=False, name="private.jpg"))
    toonfit.save_model(dataclasses.replace(fish_model, examples=(photo, *others)), "shared", strip_photos=True)
    figure = toonfit.load_model("shared").examples[0].figure
    assert "private" not in figure.name and len(np.unique(figure.image)) == 2


def test_inspect_gives_a_large_photos_coordinates_in_its_files_pixels(fish_file, run, command):
    Image.fromarray(fish_photo(0)).resize((2964, 2075)).save("large.jpg")
    Path("accepted.txt").write_text("large.jpg")
    run("learn", "--from", fish_file, "--photos", "large.jpg", "--accepted", "accepted.txt", "-o", "model")
    [photo] = json.loads(command("inspect", "model", "--json")[1])["photos"]
    orange = np.array(Image.open("large.jpg"))[..., 0] > 150
    assert iou(fill(photo["outline"], orange.shape), orange) > 0.8
