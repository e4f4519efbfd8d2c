"""What each release stored still opens whole and works. stored/make_results.py writes a release's samples."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_results import retag
from PIL import Image
from reviewing import Client, reviewed
from scenery import fish_photo
from skimage import data

import toonfit
from toonfit.review.server import serving
from toonfit.store.provenance import read_provenance

RELEASES = sorted((Path(__file__).parent / "stored").glob("release-*"))
OPTIONS = {"min_score": 0, "max_instances": 1, "fast": True}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def project(request, tmp_path):
    """fish/, photos/, and out/: a run with --accepted, then drawing edits, corrections, advice and a relearning."""
    return shutil.copytree(request.param, tmp_path / "project")


def points_of(instance):
    return {mark.name: (mark.x, mark.y) for mark in instance.landmarks}


def assert_the_review_stands(out, prefix=""):
    photos = reviewed(out)
    assert [photos[f"{prefix}{n}.jpg"].verdict for n in range(4)] == ["corrected", "rejected", "corrected", None]
    assert photos[f"{prefix}0.jpg"].result.instances[0].box == (30, 60, 220, 110)
    assert points_of(photos[f"{prefix}2.jpg"].result.instances[0])["inner_1"] == (111, 99)


def assert_the_drawing_edits_stand(out, slim="slim.png", deep="deep.png"):
    with serving(out) as address:
        drawings = Client(address)("drawings", label="fish")["drawings"]
    assert {one["name"]: (one["left_out"], list(one["points"])) for one in drawings} == {
        deep: (True, []),
        slim: (False, ["eye"]),
    }


def test_a_relearned_folder_opens_whole(project):
    out = project / "out"
    results = toonfit.open_results(out)
    assert results.root == project / "photos" and results.manifest.settings.fast
    lines = [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]
    assert [[list(one.box) for one in photo.instances] for photo in results] == [
        [one["box"] for one in line["instances"]] for line in lines
    ]
    provenance = read_provenance(results)
    assert [(one.image, one.advice.present) for one in provenance.annotations()] == [("2.jpg", True), ("3.jpg", False)]
    assert not provenance.run.automatic and provenance.review.changes.new_landmarks == ["eye"]
    assert_the_review_stands(out)
    assert_the_drawing_edits_stand(out)
    toonfit.export(out, "coco", project / "coco")
    assert "1.jpg" not in "".join(path.read_text() for path in (project / "coco").rglob("*.json"))


def test_its_review_goes_on_and_can_be_undone(project):
    with serving(project / "out") as address:
        api = Client(address)
        api.edit("1.jpg", "judge", verdict="absent")
        assert reviewed(project / "out")["1.jpg"].verdict == "absent"
        assert api("photo/undo", {})["view"]["verdict"] == "rejected"
        assert api("photo/undo", {})["view"]["verdict"] is None


def test_its_corrections_follow_photos_that_move_and_are_then_retagged(project):
    out, photos = project / "out", project / "photos"
    shutil.move(shutil.move(photos, project / "trip"), photos / "trip")
    assert read_provenance(toonfit.localize(photos, out / "models/fish.toonfit", out, **OPTIONS)).review
    assert_the_review_stands(out, "trip/")
    for path in photos.glob("trip/*"):
        retag(path)
    toonfit.localize(photos, out / "models/fish.toonfit", out, **OPTIONS)
    assert_the_review_stands(out, "trip/")


def test_running_again_on_renamed_drawings_keeps_all_that_was_said(project):
    before = toonfit.open_results(project / "out").models()["fish"]
    (project / "fish/slim.png").rename(project / "fish/thin.png")
    arguments = project / "fish", project / "photos", project / "out"
    model = toonfit.run(*arguments, features="classic", accepted=["2.jpg"], **OPTIONS).models()["fish"]
    assert set(model.names) == set(before.names) and [one.name for one in model.negatives] == ["3.jpg"]
    assert sorted(one.figure.name for one in model.photos) == ["0.jpg", "2.jpg"]
    assert_the_review_stands(project / "out")
    assert_the_drawing_edits_stand(project / "out", slim="thin.png")


@pytest.mark.parametrize("features", ["the same", "changed"])
def test_its_model_finds_the_same_landmarks_with_no_step_by_the_user(project, features):
    results = toonfit.open_results(project / "out")
    model, stored = results.models()["fish"], list(results)[2]
    if features == "changed":  # the templates of other features mean nothing to these
        blank = dataclasses.replace(model.fine, landmarks=0 * model.fine.landmarks)
        spec = dataclasses.replace(model.features, settings="of an earlier release")
        model = dataclasses.replace(model, features=spec, coarse=blank, fine=blank)
    found = toonfit.localize_photo(fish_photo(2), model, **OPTIONS)
    then, now = points_of(stored.instances[0]), points_of(found.instances[0])
    assert list(now) == list(then)
    assert np.median(np.linalg.norm(np.subtract([*now.values()], [*then.values()]), axis=1)) < 6


def test_a_deep_model_still_finds_its_cup(project, command):
    Image.fromarray(data.coffee()).save(project / "coffee.jpg")
    line = "localize", project / "coffee.jpg", "-m", project / "cup.toonfit", "-o", project / "found"
    assert command(*line, "--fast", "--min-score", 0)[0] == 0
    [photo] = toonfit.open_results(project / "found")
    x, y, width, height = photo.instances[0].box
    assert x < 290 < x + width and y < 150 < y + height  # the coffee in the cup
