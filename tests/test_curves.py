"""Learning curves: what each line is learned from, that no truth leaks, and the files."""

import csv
import shutil
from dataclasses import astuple
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageOps
from scenery import fish_drawing, write_fish_drawings
from scipy import stats
from scipy.io import savemat

import toonfit
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import rings_of
from toonfit.cli.curve import ExperimentChoice
from toonfit.evaluation.curves import measuring, reproduction
from toonfit.evaluation.curves.choices import experiments_in
from toonfit.evaluation.scoring import evaluate
from toonfit.transfer.experiments import trials
from toonfit.transfer.experiments.curves import Curve, Measurement

QUICK = {"features": "classic", "points": [0, 2], "draws": 2}


def fish_and_mask(seed):
    rng = np.random.default_rng(seed)
    water = Image.fromarray(rng.normal((40, 90, 130), 6, (210, 300, 3)).clip(0, 255).astype(np.uint8))
    fish, mask = Image.fromarray(fish_drawing(55 + 2 * seed)), Image.new("L", water.size)
    corner = 5 + 23 * seed % 50, 5 + 17 * seed % 40
    water.paste(fish, corner, fish)
    mask.paste(255, corner, fish)
    return water, mask


@pytest.fixture
def data(tmp_path):
    """Drawings, a pool of four photos, two test photos, and the masks of both."""
    folders = SimpleNamespace(drawings=write_fish_drawings(tmp_path / "fish"))
    for photos, masks, seeds in (("photos", "outlines", range(4)), ("test", "truth", (4, 5))):
        for index, name in enumerate((photos, masks)):
            setattr(folders, name, tmp_path / name)
            (tmp_path / name).mkdir()
            for seed in seeds:
                fish_and_mask(seed)[index].save(tmp_path / name / f"{seed}.png")
    return folders


def measure(data, **options):
    return measuring.curve(**(vars(data) | QUICK | options))


def arguments(data):
    places = [part for name in ("photos", "test", "truth") for part in (f"--{name}", getattr(data, name))]
    return ["curve", data.drawings, *places, "--features", "classic", "--draws", 2]


def spoil(masks):
    for path in masks.iterdir():
        mask = np.array(Image.open(path))
        mask[:, 170:] = 0
        Image.fromarray(mask).save(path)


def line_of(curve, name):
    return [(one.x, one.draw, one.value) for one in curve.measurements if one.line == name]


@pytest.fixture
def scored(monkeypatch):
    """Gives, and forgets, the content of every model that was tried on a photo."""
    models, find = {}, trials.find_instances

    def content(value):
        if isinstance(value, tuple):
            return hash(tuple(map(content, value)))
        return value.tobytes() if isinstance(value, np.ndarray) else value

    def spy(scene, given, **options):
        models[id(given[0])] = given[0]
        return find(scene, given, **options)

    monkeypatch.setattr(trials, "find_instances", spy)
    return lambda: {content(astuple(models.pop(key))) for key in list(models)}


@pytest.fixture
def feedback(monkeypatch, fish_model):
    """Phase II's arguments, trial by trial, with learning itself left out."""
    calls = []

    def retrain(model, pool, *, hints=None, plan=None, map_fn=map):
        if plan:
            calls.append(SimpleNamespace(names=[scene.name for scene in pool], hints=hints or {}, plan=plan))
        return model

    monkeypatch.setattr(trials, "retrain", retrain)
    monkeypatch.setattr(trials, "build_model", lambda *_, **__: fish_model)
    return calls


def test_a_band_in_the_truth_counts_neither_for_nor_against(data, feedback, monkeypatch):
    core, loose = np.zeros((2, 210, 300), bool)
    core[50:150, 50:250], loose[45:155, 45:255] = True, True
    for path in data.truth.iterdir():
        Image.fromarray(np.where(core, 255, 128 * loose).astype(np.uint8)).save(path)
    found = SimpleNamespace(instances=[SimpleNamespace(outline=rings_of(loose))])
    monkeypatch.setattr(trials, "find_instances", lambda *_, **__: found)
    assert measure(data, points=[0])["transfer"].points[0].overlap == 1


def test_the_test_truth_changes_the_scores_and_no_model(data, scored):
    options = {"experiments": "selection", "points": [1]}
    before, models = measure(data, **options)["selection"], scored()
    spoil(data.truth)
    after = measure(data, **options)["selection"]
    assert len(models) > 2 and scored() == models
    assert all(new.overlap < old.overlap - 0.05 for old, new in zip(before.points, after.points, strict=True))


def test_auto_is_the_same_whatever_the_pools_truth_and_hand_is_not(data):
    """AUTO runs after HAND, on the same photos, so it would notice anything that HAND left behind."""
    options = {"selection": ["hand", "auto"], "experiments": "rounds", "rounds": [1]}
    before = measure(data, **options)["rounds"]
    spoil(data.outlines)
    (data.outlines / "0.png").unlink()
    after = measure(data, **options, jobs=1)["rounds"]
    assert line_of(after, "AUTO") == line_of(before, "AUTO") != []
    assert line_of(after, "HAND") != line_of(before, "HAND")


def test_auto_does_not_open_the_pools_truth(data, feedback, tmp_path):
    data.outlines = tmp_path / "damaged.json"
    data.outlines.write_text("{")
    measure(data, experiments=["transfer", "appearance", "rounds"])
    assert feedback and not any(lesson.hints for lesson in feedback)
    with pytest.raises(ToonfitError, match=r"damaged\.json"):
        measure(data, selection="hand")


def test_a_view_that_one_trial_computes_is_not_given_to_another():
    scene = trials.Scene("fish", np.array(fish_and_mask(0)[0]), measuring.extractor_for("classic", None))
    box = np.array([[60.0, 60], [200, 150]])
    mine, theirs = scene.fork(), scene.fork()
    assert mine.close_up(box, 0) is mine.close_up(box + 1, 0) is not theirs.close_up(box + 1, 0)
    shared = scene.close_up(box, 0)
    assert scene.fork().close_up(box, 0) is shared


def test_the_command_writes_what_learn_localize_and_evaluate_give(data, command, tmp_path):
    status, output, _ = command(*arguments(data), "--points", "0-1", "-o", tmp_path / "out")
    assert status == 0 and "photos alone, AUTO" in output
    rows = list(csv.DictReader((tmp_path / "out/transfer-classic.csv").read_text().splitlines()))
    assert [(row["line"], row["x"]) for row in rows] == [
        (line, x) for line in ("from drawings, AUTO", "photos alone, AUTO") for x in "01"
    ]
    model = toonfit.learn(data.drawings, features="classic")
    toonfit.localize(data.test, model, tmp_path / "results", min_score=0, fast=True)
    assert float(rows[0]["overlap"]) == pytest.approx(evaluate(tmp_path / "results", data.truth).overlap, abs=0.002)
    assert Image.open(tmp_path / "out/transfer-classic.png").format == "PNG"
    assert "photos alone, AUTO" in ElementTree.parse(tmp_path / "out/transfer-classic.svg").getroot().itertext()


def test_each_selection_is_given_its_own_labels(data, feedback):
    Image.new("L", (300, 210), 255).crop((-280, 0, 20, 210)).save(data.outlines / "1.png")  # nothing registers there
    measure(data, experiments="selection", draws=8)
    auto = [one for one in feedback if one.plan.automatic]
    hand = [one for one in feedback if one.hints and all(hint.mask is not None for hint in one.hints.values())]
    picked = [one for one in feedback if one.hints and all(hint.mask is None for hint in one.hints.values())]
    assert len(auto) + len(hand) + len(picked) == len(feedback)
    assert {(len(one.names), one.plan.photos, len(one.hints)) for one in auto} == {(3, 2, 0)}
    assert {len(one.hints) for one in hand + picked} == {2}
    assert any("1.png" in one.names for one in hand) and not any("1.png" in one.names for one in picked)
    assert 1 < len(auto) == len({tuple(one.names) for one in auto})  # draws differ, and equal ones are run once


def test_a_list_of_accepted_photos_stands_in_for_truth(data, feedback):
    measure(data, outlines=None, accepted=["0.png", "3.png"], selection="picked", points=None)
    assert {name for lesson in feedback for name in lesson.hints} == {"0.png", "3.png"}
    assert {lesson.plan.photos for lesson in feedback} == {1, 2}


def test_the_other_experiments_vary_what_they_name(data, feedback):
    wrong = {f"{seed}.png": np.full((60, 60), 50 * seed, np.uint8) for seed in range(3)}  # named like the pool's
    measure(data, experiments="appearance")
    assert {(one.plan.templates, one.plan.appearance) for one in feedback} == {(0, 0), (1, 0), (1, 1)}
    feedback.clear()
    measure(data, experiments="self-training", wrong_photos=wrong, wrong_percents=[67], rounds=[0, 3])
    kinds = {(one.plan.rounds == 3, len(one.names), sum(name[0] == "/" for name in one.names)) for one in feedback}
    assert kinds == {(True, 3, 0), (False, 3, 2), (False, 1, 0)}


def test_the_source_of_shape_and_the_agreement_of_two_truths(data, fish_file, tmp_path):
    second = shutil.copytree(data.truth, tmp_path / "second")
    spoil(second)
    shares = [
        np.sum(np.array(Image.open(second / p.name))) / np.sum(np.array(Image.open(p))) for p in data.truth.iterdir()
    ]
    found = measure(data, experiments=["source", "class-to-class"], points=[1], start=fish_file, second_truth=second)
    overlaps = {point.line: point.overlap for curve in found.values() for point in curve.points}
    assert overlaps.pop(measuring.AGREEMENT) == pytest.approx(np.mean(shares), abs=0.005)
    assert set(overlaps) == {"drawings", "true outlines", "from drawings, AUTO", "from another class, AUTO"}
    assert min(overlaps.values()) > 0.7


def test_copies_of_test_photos_leave_the_pool(data, feedback):
    photo, notes = Image.open(data.test / "4.png"), []
    photo.save(data.photos / "copy.png")
    photo.resize((200, 140)).save(data.photos / "small.jpg", quality=60)
    ImageOps.mirror(photo).save(data.photos / "mirrored.png")
    measure(data, points=[4], notify=notes.append)
    assert {tuple(lesson.names) for lesson in feedback} == {("0.png", "1.png", "2.png", "3.png")}
    assert sum("is the test photo 4.png" in note.text for note in notes) == 3


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--points", "0,5"], 1, "too few for a point at 5"),
        (["--points", "3-1"], 2, "such as 0-3,5,10"),
        (["-e", "selection"], 1, "--outlines"),
        (["-e", "class-to-class"], 1, "--from"),
        (["-e", "self-training"], 1, "--wrong-photos"),
        (["--photos", "test"], 1, "0 readable photos that are not test photos"),
        (["-o", "photos"], 1, "did not make"),
    ],
)
def test_what_cannot_be_measured_is_refused(data, command, tmp_path, monkeypatch, options, status, words):
    monkeypatch.chdir(tmp_path)
    got, _, errors = command(*arguments(data), "-o", "out", *options)
    assert got == status and words in errors and not (tmp_path / "out").exists()


def test_one_folder_gathers_several_experiments(data, feedback, tmp_path):
    for experiment in ("transfer", "source"):
        measure(data, output=tmp_path / "out", experiments=experiment)
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {"transfer-classic.png", "source-classic.png"}


def test_the_command_offers_every_experiment():
    single = [one for one in ExperimentChoice if one not in ("all", "self-training")]
    assert single == experiments_in("all") + experiments_in("all", landmarks=True)


def test_the_band_is_students_interval_of_the_mean_over_classes():
    table = np.random.default_rng(0).uniform(0.4, 0.6, (3, 5))
    measured = [Measurement(str(label), "a", 1, draw, value) for (label, draw), value in np.ndenumerate(table)]
    lonely = [Measurement("0", "a", 2, draw, 0.9) for draw in range(5)]
    (point,) = Curve("transfer", "deep", measured + lonely).points
    expected = stats.ttest_1samp(table.mean(axis=0), 0).confidence_interval(0.95)
    assert (point.overlap, point.low, point.high) == pytest.approx((table.mean(), *expected))


def test_caltech_as_it_is_distributed(command, tmp_path, feedback):
    root = tmp_path / "download/caltech-101"
    for photos, outlines, first in (("Faces", "Faces_2", 0), ("Faces_easy", "Faces_3", 4), ("eels", "Eels_Side_2", 8)):
        (root / "101_ObjectCategories" / photos).mkdir(parents=True)
        (root / "Annotations" / outlines).mkdir(parents=True)
        for number in range(4):
            photo, mask = fish_and_mask(first + number)
            photo.save(root / "101_ObjectCategories" / photos / f"image_{number + 1:04}.jpg")
            contour = {"box_coord": [1, 210, 1, 300], "obj_contour": rings_of(np.array(mask) > 0)[0].T - 0.5}
            savemat(root / "Annotations" / outlines / f"annotation_{number + 1:04}.mat", contour)
    (root / "101_ObjectCategories/BACKGROUND_Google").mkdir()
    drawn = {name: write_fish_drawings(tmp_path / "drawn" / name) for name in ("eel", "faces_easy")}
    subjects = reproduction.caltech_classes(root, drawn, list(drawn))
    assert [subject.truth.name for subject in subjects.values()] == ["Eels_Side_2", "Faces_3"]

    options = ["--features", "classic", "--points", 1, "--draws", 2, "--wrong-percents", 50, "-o", tmp_path / "out"]
    status, _, errors = command("reproduce", root.parent, "--drawings", tmp_path / "drawn", *options)
    assert status == 0, errors
    assert {path.stem.removesuffix("-classic") for path in (tmp_path / "out").glob("*.svg")} == set(
        experiments_in("all")
    )
    rows = list(csv.DictReader((tmp_path / "out/selection-classic-draws.csv").read_text().splitlines()))
    assert {row["class"] for row in rows} == set(drawn) and min(float(row["overlap"]) for row in rows) > 0.7
    status, _, errors = command("reproduce", root, *options)
    assert status == 1 and "has no class" in errors
