"""Curves of landmark error: what each trial learns from, and that examples, pool and test stay apart."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from made_results import instance, photo
from PIL import Image
from scenery import fish_drawing

import toonfit
from toonfit import ToonfitError
from toonfit.evaluation.curves import landmark_curves, measuring

POINTS = {"nose": (20, 80), "eye": (55, 68), "tail": (220, 80)}  # 200 pixels long


def write_points(path, names, shift=0):
    rows = [f"{image},{name},{x + shift},{y}" for image in names for name, (x, y) in POINTS.items()]
    path.write_text("\n".join(["image,name,x,y", *rows]))
    return path


@pytest.fixture
def study(tmp_path):
    """Four landmarked examples, three pool photos and two test photos, all different, and one file of points."""
    random = np.random.default_rng(0)
    for folder, count in (("examples", 4), ("pool", 3), ("test", 2)):
        (tmp_path / folder).mkdir()
        for number in range(count):
            blocks = Image.fromarray(random.integers(0, 255, (4, 6, 3), np.uint8)).resize((240, 160))
            blocks.save(tmp_path / folder / f"{folder[0]}{number}.png")
    points = write_points(tmp_path / "points.csv", ["e0", "e1", "e2", "e3", "t0", "t1"])
    folders = {"drawings": tmp_path / "examples", "photos": tmp_path / "pool", "test": tmp_path / "test"}
    return folders | {"truth": points, "landmarks": points, "draws": 3, "features": "classic"}


@pytest.fixture
def trials(monkeypatch):
    """Stand in a learner whose points are 12 pixels off, divided by the pictures that it saw."""
    seen = []

    def learn(examples, photos, landmarks, **_):
        seen.append(SimpleNamespace(examples=set(examples), photos=set(photos or ()), marked=set(landmarks)))
        return 12 / (len(examples) + len(photos or ()))

    def localize_photo(_, off, **__):
        return photo("", instance((0, 0, 9, 9), changes={name: (x, y + off, 1) for name, (x, y) in POINTS.items()}))

    monkeypatch.setattr(measuring, "learn", learn)
    monkeypatch.setattr(landmark_curves, "localize_photo", localize_photo)
    return seen


def values(curve, line):
    return {point.x: pytest.approx(point.value * 200) for point in curve.points if point.line == line}


def test_each_point_is_learned_from_as_many_pictures_as_it_says(study, trials, tmp_path):
    second = write_points(tmp_path / "second.csv", ["t1"], shift=1)
    curves = toonfit.curve(**study, experiments="all", second_truth=second)
    assert values(curves["landmarked"], "examples alone") == {1: 12, 2: 6, 3: 4, 4: 3}
    assert values(curves["landmarked"], "with 3 unlabelled photos") == {1: 3, 2: 12 / 5, 3: 2, 4: 12 / 7}
    assert values(curves["unlabelled"], "all examples") == {0: 3, 2: 2, 3: 12 / 7}
    assert values(curves["unlabelled"], "second truth") == {0: 1, 2: 1, 3: 1}
    assert all(trial.marked == trial.examples for trial in trials)
    assert len({(frozenset(one.examples), frozenset(one.photos)) for one in trials}) == len(trials)


def test_examples_pool_and_test_stay_apart(study, trials):
    shutil.copy(study["test"] / "t0.png", study["drawings"] / "e0.png")
    Image.open(study["test"] / "t1.png").save(study["photos"] / "p0.png", "JPEG")
    shutil.copy(study["drawings"] / "e1.png", study["photos"] / "p1.png")
    notes = []
    toonfit.curve(**study, experiments="all", notify=notes.append)
    assert {name for one in trials for name in one.examples | one.photos} == {"e1.png", "e2.png", "e3.png", "p2.png"}
    assert sum(note.text.startswith("Left") for note in notes) == 3


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"points": [5]}, "4 landmarked examples to learn from, too few for a point at 5"),
        ({"points": [0]}, "a point above 0"),
        ({"experiments": "unlabelled", "photos": None}, "0 unlabelled photos"),
        ({"experiments": "transfer"}, "with --landmarks, must be one of landmarked"),
        ({"experiments": "landmarked", "landmarks": None}, "without --landmarks"),
        ({"landmarks": None, "photos": None}, "need a pool"),
        ({"selection": "hand"}, "take no"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_any_trial(study, trials, changes, words):
    with pytest.raises(ToonfitError, match=words):
        toonfit.curve(**study | changes)
    assert not trials


def test_the_command_measures_what_evaluate_does(tmp_path, command):
    for folder in ("fish", "test"):
        (tmp_path / folder).mkdir()
    fish = Image.fromarray(fish_drawing())
    fish.save(tmp_path / "fish" / "a.png")
    water = Image.new("RGB", (280, 200), (40, 90, 130))
    water.paste(fish, (20, 0), fish)
    water.save(tmp_path / "test" / "b.png")
    marks, truth = write_points(tmp_path / "a.csv", ["a"]), write_points(tmp_path / "b.csv", ["b"], shift=20)
    options = "--landmarks", marks, "--test", tmp_path / "test", "--truth", truth, "--features", "classic"
    assert command("curve", tmp_path / "fish", *options, "-o", tmp_path / "curves")[0] == 0

    model = toonfit.learn(tmp_path / "fish", landmarks=marks, features="classic")
    toonfit.localize(tmp_path / "test", model, tmp_path / "out", min_score=0)
    error = toonfit.evaluate(tmp_path / "out", truth).landmarks["fish"].overall.median
    assert pd.read_csv(tmp_path / "curves" / "landmarked-classic.csv").error.tolist() == [
        pytest.approx(error, abs=1e-5)
    ]
    assert error < 0.05
