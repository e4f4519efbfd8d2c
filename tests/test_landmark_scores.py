import json

import numpy as np
import pandas as pd
import pytest
from made_results import HEIGHT, instance, model, photo, rectangle, write_results
from scipy.linalg import orthogonal_procrustes

from toonfit import ToonfitError, evaluate, export
from toonfit.evaluation.landmark_report import _ellipse
from toonfit.transfer.experiments.landmark_errors import errors_on_mean_shape, length_of, repeatability

BOX, BESIDE = (10, 20, 60, 70), (65, 20, 115, 70)
TRUE = {"nose": (15, 40), "=tail": (55, 40), "eye": (25, 30)}  # 40 pixels long
SHAPE = np.array([[0, 0], [9, 1], [10, 4], [6, 6], [2, 3.0]])


def found(box=BOX, shift=0, score=0.9, **offsets):
    points = {name: (x + shift + offsets.get(name, 0), y, 0.9) for name, (x, y) in TRUE.items()}
    return instance(box, score=score, changes=points)


def write_table(path, photos, shifts=(0,)):
    rows = [
        f"{photo},{shift},{name},{x + shift},{y}"
        for photo in photos
        for shift in shifts
        for name, (x, y) in TRUE.items()
    ]
    path.write_text("\n".join(["image,object,name,x,y", *rows]))
    return path


@pytest.fixture
def out(tmp_path, monkeypatch):
    photos = [
        photo("exact.jpg", found()),
        photo("off.jpg", found(nose=0.6, eye=3)),
        photo("missed.jpg"),
        photo("elsewhere.jpg", found(BESIDE, 55)),
        photo("unmentioned.jpg", found()),
        photo("broken.jpg", error="damaged"),
    ]
    return write_results(tmp_path, monkeypatch, photos)


PHOTOS = ("exact", "off", "missed", "elsewhere", "broken", "absent")


def test_errors_in_pixels_and_lengths_with_misses_counted(out):
    evaluation = evaluate(out, write_table(out.parent / "truth.csv", PHOTOS))
    scores = evaluation.landmarks["kite"]
    assert [one.pixels for one in scores.objects] == [[0, 0, 0], pytest.approx([0.6, 0, 3]), [40] * 3, [40] * 3]
    assert (scores.overall.points, scores.overall.missed) == (12, 6)
    assert scores.overall.pck == pytest.approx({0.01: 4 / 12, 0.02: 5 / 12, 0.05: 5 / 12, 0.1: 6 / 12})
    assert (scores.each[2].name, scores.each[2].median_pixels) == ("eye", 21.5)
    assert scores.each[2].mean == pytest.approx(83 / 160)
    assert [one.landmark_error for one in evaluation.photos] == [0, pytest.approx(0.03), 1, 1, None]
    assert (evaluation.overlap, evaluation.unmentioned, evaluation.without_results) == (
        None,
        ["unmentioned.jpg"],
        ["absent"],
    )


def test_the_command_scores_a_tps_in_order_and_writes_tables_and_a_picture(out, command):
    points = "".join(f"{x} {HEIGHT - y}\n" for x, y in TRUE.values())
    text = (
        f"LM=3\n{points}IMAGE=off.jpg\nLM=3\n{points.replace('25 60', '-1 -1')}IMAGE=missed.jpg\nLM=0\nIMAGE=exact.jpg"
    )
    (out.parent / "photos" / "truth.tps").write_text(text)
    status, said, _ = command("evaluate", out, "--truth", out.parent / "photos")  # the photos are not taken for masks
    assert status == 0
    assert "2 objects, 1 missed" in said
    assert "L1 as nose" in said
    table = pd.read_csv(out / "evaluation" / "points.csv")
    assert table.error_pixels.tolist() == [0.6, 0, 3, 40, 40]
    assert table.x.isna().tolist() == [False] * 3 + [True] * 2
    assert pd.read_csv(out / "evaluation" / "landmarks.csv").landmark.tolist() == ["nose", "'=tail", "eye"]
    saved = json.loads((out / "evaluation" / "evaluation.json").read_text())
    assert saved["landmarks"]["kite"]["overall"]["pck"]["0.1"] == 0.6
    assert (out / "evaluation" / "ellipses.png").read_bytes().startswith(b"\x89PNG")


def test_each_object_of_a_tray_gets_the_instance_that_lies_on_it(tmp_path, monkeypatch):
    out = write_results(tmp_path, monkeypatch, [photo("a.jpg", found(BESIDE, 55, eye=2), found(score=0.6, eye=1))])
    scores = evaluate(out, write_table(tmp_path / "truth.csv", ["a"], (0, 55))).landmarks["kite"]
    assert [one.pixels[2] for one in scores.objects] == [1, 2]


@pytest.mark.parametrize(
    ("kind", "file"), [("coco", ""), ("labelme", ""), ("csv", "landmarks.csv"), ("tps", "kite.tps")]
)
def test_our_own_exports_score_no_error(tmp_path, monkeypatch, kind, file):
    photos = [photo("a.jpg", instance(BOX), instance(BESIDE, mirrored=True)), photo("SALMON.jpg", instance(BESIDE))]
    out = write_results(tmp_path, monkeypatch, photos)
    export(out, kind, tmp_path / "truth", named_only=True)
    overall = evaluate(out, tmp_path / "truth" / file).landmarks["kite"].overall
    assert (overall.points, overall.mean_pixels) == (9, pytest.approx(0, abs=0.01))


def test_a_true_curve_is_resampled_to_the_models_points(tmp_path, monkeypatch):
    names = ("L1", "C1.1", "C1.2", "C1.3")
    points = dict(zip(names, [(15, 30, 1), (10, 50, 1), (30, 50, 1), (50, 50, 1)], strict=True))
    photos = [photo("a.jpg", instance(BOX, names=names, changes=points))]
    out = write_results(tmp_path, monkeypatch, photos, [model("kite", names)])
    (tmp_path / "a.tps").write_text("LM=1\n15 60\nCURVES=1\nPOINTS=4\n10 40\n11 40\n12 40\n50 40\nIMAGE=a.jpg\n")
    assert evaluate(out, tmp_path / "a.tps").landmarks["kite"].objects[0].pixels == [0, 0, 0, 0]


def test_points_of_other_names_are_an_error_alone_and_a_remark_beside_outlines(out):
    (out.parent / "truth.csv").write_text("image,name,x,y\nexact,beak,20,20\nexact,claw,40,40")
    with pytest.raises(ToonfitError, match=r"'beak', are not the model's\. It names: nose"):
        evaluate(out, out.parent / "truth.csv")
    shapes = [
        {"label": "kite", "points": rectangle(*BOX)},
        {"label": "beak", "shape_type": "point", "points": [[9, 9]]},
    ]
    (out.parent / "exact.json").write_text(json.dumps({"imagePath": "exact.jpg", "shapes": shapes}))
    scores = evaluate(out, out.parent / "exact.json")
    assert (scores.overlap, scores.landmarks) == (1, {})
    assert "beak" in scores.landmarks_left_out


def test_a_box_counts_in_no_mask_figure(out):
    shapes = [{"label": "kite", "shape_type": "rectangle", "points": [BOX[:2], BOX[2:]]}]
    (out.parent / "exact.json").write_text(json.dumps({"imagePath": "exact.jpg", "shapes": shapes}))
    scores = evaluate(out, out.parent / "exact.json")
    assert (scores.overlap, scores.mask_ap, scores.photos[0].present) == (None, None, True)


def posed(shapes, seed, mirrored=False):
    """Each shape turned, scaled and moved at random, in the same way for the same seed."""
    random = np.random.default_rng(seed)
    factors = random.uniform(5, 20, (len(shapes), 1)) * np.exp(2j * np.pi * random.random((len(shapes), 1)))
    z = shapes @ [1, 1j]
    z = np.where(np.reshape(mirrored, (-1, 1)), z.conj(), z) * factors + random.uniform(0, 99, (len(shapes), 1))
    return np.dstack([z.real, z.imag])


def anova_repeatability(first, second):
    """(MS between - MS within) / (MS between + MS within) of a Procrustes ANOVA, less the digitiser's effect."""
    shapes = np.array([first, second]) - np.array([first, second]).mean(axis=2, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=(2, 3), keepdims=True)
    for _ in range(20):
        mean = shapes.mean(axis=(0, 1))
        shapes = np.array([[one @ orthogonal_procrustes(one, mean)[0] for one in side] for side in shapes])
    shapes -= shapes.mean(axis=1, keepdims=True)
    between, within = 2 * (shapes.mean(axis=0) ** 2).sum(), ((shapes - shapes.mean(axis=0)) ** 2).sum()
    return (between - within) / (between + within)


@pytest.mark.parametrize("noise", [0.02, 0.2, 0.5])
def test_repeatability_is_that_of_a_procrustes_anova(noise):
    random = np.random.default_rng(1)
    true = SHAPE + random.normal(0, 0.2, (20, 5, 2))
    own = true + random.normal(0, noise, true.shape) + random.normal(0, 0.1, (5, 2))
    expected = pytest.approx(anova_repeatability(own, true), abs=0.002)
    assert repeatability(posed(own, 2), posed(true, 3)) == (expected, 20)
    left = np.arange(20) % 3 == 0  # mixing left and right must not pass for variation in shape
    assert repeatability(posed(own, 2, left), posed(true, 2, left)) == (expected, 20)


def test_repeatability_of_one_stiff_shape_of_misses_and_of_gaps():
    true = SHAPE + np.random.default_rng(1).normal(0, 0.2, (400, 5, 2))
    assert repeatability(posed(np.tile(SHAPE, (400, 1, 1)), 1), true)[0] == pytest.approx(0, abs=1e-9)
    half = np.where(np.arange(400)[:, None, None] % 2, true, np.nan)
    assert repeatability(half, true)[0] == pytest.approx(2 / 3, abs=0.03)
    assert repeatability(true, half) == (pytest.approx(1), 200)
    assert repeatability(true[:2], true[:2]) == (None, 2)


def test_errors_are_turned_into_the_frame_of_the_mean_shape_despite_gaps():
    true, left = np.tile(SHAPE, (6, 1, 1)), np.arange(6) == 4
    own = true.copy()
    own[:, 1] += 0.1 * (SHAPE[2] - SHAPE[0])
    true[np.arange(5), np.arange(5)] = np.nan
    own, true = posed(own, 1, left), posed(true, 1, left)
    mean, errors = errors_on_mean_shape(own, true, np.array([length_of(one) for one in posed(own * 0 + SHAPE, 1)]))
    assert np.delete(errors[:, 1], 1, axis=0) == pytest.approx(np.tile(0.1 * (mean[2] - mean[0]), (5, 1)))


def test_an_ellipse_holds_its_share_of_a_gaussian():
    dots = np.random.default_rng(0).normal(size=(4000, 2)) @ [[3, 2], [0, 0.5]] + 7
    assert _ellipse(dots, "k").contains_points(dots, radius=0).mean() == pytest.approx(0.95, abs=0.015)
