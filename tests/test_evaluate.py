import json

import numpy as np
import pandas as pd
import pytest
from made_results import HEIGHT, WIDTH, instance, mask_of, model, photo, rectangle, write_results
from PIL import Image

from toonfit import ToonfitError, open_results
from toonfit.evaluation.scoring import evaluate
from toonfit.store.corrections import Corrections

BOX, HALF, ELSEWHERE = (10, 20, 50, 60), (10, 20, 50, 40), (70, 10, 110, 80)


@pytest.fixture
def out(tmp_path, monkeypatch):
    (tmp_path / "truth").mkdir()
    for name in ("exact", "half", "missed", "empty", "broken", "elsewhere"):
        Image.fromarray(mask_of(BOX) & (name != "empty")).save(tmp_path / "truth" / f"{name}.png")
    photos = [
        photo("exact.jpg", instance(BOX, score=0.9)),
        photo("half.jpg", instance(HALF, score=0.8)),
        photo("missed.jpg", score=0.3),
        photo("empty.jpg", instance(BOX, score=0.6)),
        photo("unmentioned.jpg", score=0.1),
        photo("broken.jpg", error="damaged"),
    ]
    return write_results(tmp_path, monkeypatch, photos)


def write_coco(path, objects):
    """Truth for a.jpg from (category, box, crowd)."""
    annotations = [
        {
            "image_id": 1,
            "category_id": name,
            "iscrowd": crowd,
            "segmentation": box and [np.ravel(rectangle(*box)).tolist()],
        }
        for name, box, crowd in objects
    ]
    categories = [{"id": name, "name": name} for name in ("kite", "gull", "cup")]
    images = [{"id": 1, "file_name": "a.jpg"}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def test_figures_and_what_is_left_out_of_them(out):
    scores = evaluate(out, out.parent / "truth")
    assert [one.overlap for one in scores.photos] == [1, 0.5, 0, None, None]
    assert scores.overlap == 0.5
    assert scores.recognition.area == pytest.approx(2 / 3)
    assert (scores.mask_ap.at_50, scores.mask_ap.at_75) == pytest.approx((67 / 101, 34 / 101))
    assert (scores.unmentioned, scores.without_results) == (["unmentioned.jpg"], ["elsewhere"])
    assert evaluate(out, out.parent / "truth", unmentioned_absent=True).recognition.area == pytest.approx(5 / 6)


def test_corrections_do_not_flatter_the_model(out):
    results = open_results(out)
    Corrections(results).record(list(results)[1], "corrected", [instance(BOX)])
    assert evaluate(out, out.parent / "truth").overlap == 0.5


def test_the_command_writes_tables_and_a_gallery(out, command):
    (out.parent / "photos" / "missed.jpg").unlink()
    status, said, _ = command("evaluate", out, "--truth", out.parent / "truth")
    assert status == 0
    for part in ("Overlap: 0.500 on 3 photos, 1 with none", "unmentioned.jpg", "elsewhere", "broken.jpg"):
        assert part in said
    table = pd.read_csv(out / "evaluation" / "photos.csv", index_col="image")
    assert table.overlap.dropna().to_dict() == {"exact.jpg": 1, "half.jpg": 0.5, "missed.jpg": 0}
    assert pd.read_csv(out / "evaluation" / "roc.csv").iloc[-1].tolist() == [0.3, 1, 1]
    assert (
        '["half.jpg", 0.5, "1 true, 1 found, score 0.80", "worst/2.jpg"]' in (out / "evaluation/worst.html").read_text()
    )
    drawn = Image.open(out / "evaluation" / "worst" / "2.jpg")
    (_, _, true_blue), (found_red, _, _) = drawn.getpixel((100, 200)), drawn.getpixel((100, 133))
    assert min(true_blue, found_red) > 160

    assert json.loads(command("evaluate", out, "--truth", out.parent / "truth", "--json")[1])["overlap"] == 0.5


def test_each_model_is_scored_against_its_own_class(tmp_path, monkeypatch):
    found = photo("a.jpg", instance(BOX), instance(BOX, label="gull"))
    out = write_results(tmp_path, monkeypatch, [found], [model("kite"), model("gull")])
    truth = write_coco(tmp_path / "truth.json", [("kite", BOX, 0), ("gull", ELSEWHERE, 0), ("cup", BOX, 0)])
    scores = evaluate(out, truth)
    assert (scores.overlap, scores.mask_ap.mean, scores.photos[0].objects) == (0.5, 0.5, 2)


def test_a_model_that_the_truth_has_no_class_for_does_not_raise_a_photos_score(tmp_path, monkeypatch):
    found = photo("a.jpg", instance(BOX, label="tern"), doubtful=[instance(ELSEWHERE, score=0.3)])
    out = write_results(tmp_path, monkeypatch, [found], [model("kite"), model("tern")])
    assert evaluate(out, write_coco(tmp_path / "truth.json", [("kite", BOX, 0)])).photos[0].score == 0.3


def test_a_crowd_is_neither_missed_nor_blamed_and_a_box_is_no_outline(tmp_path, monkeypatch):
    out = write_results(tmp_path, monkeypatch, [photo("a.jpg", instance(ELSEWHERE), instance(BOX, score=0.6))])
    scores = evaluate(out, write_coco(tmp_path / "truth.json", [("kite", BOX, 0), ("kite", (60, 0, WIDTH, HEIGHT), 1)]))
    assert (scores.overlap, scores.mask_ap.mean, scores.boundary_distance) == (1, 1, 0)
    scores = evaluate(out, write_coco(tmp_path / "truth.json", [("kite", None, 0)]))
    assert (scores.overlap, scores.mask_ap, scores.photos[0].present) == (None, None, True)


def test_a_large_photo_is_measured_small_and_reported_in_its_own_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr("toonfit.evaluation.photos.MEASURING_SIDE", WIDTH // 2)
    monkeypatch.setattr("toonfit.evaluation.photos.SHORTEST", 16)
    out = write_results(tmp_path, monkeypatch, [photo("a.jpg", instance((14, 24, 46, 56)))])
    scores = evaluate(out, write_coco(tmp_path / "truth.json", [("kite", BOX, 0)]))
    assert (scores.overlap, scores.boundary_distance) == (0.64, pytest.approx(4, abs=0.2))


def test_truth_for_other_photos_is_an_error(out):
    with pytest.raises(ToonfitError, match="mentions none of the photos"):
        evaluate(out, write_coco(out.parent / "truth.json", []))


def test_a_masks_ignore_band_counts_neither_for_nor_against(tmp_path, monkeypatch):
    (tmp_path / "truth").mkdir()
    with_band = (8, 18, 52, 62)
    trimap = np.where(mask_of(BOX), 255, 128 * mask_of(with_band)).astype(np.uint8)
    for name in ("tight", "loose"):
        Image.fromarray(trimap).save(tmp_path / "truth" / f"{name}.png")
    out = write_results(
        tmp_path, monkeypatch, [photo("tight.jpg", instance(BOX)), photo("loose.jpg", instance(with_band))]
    )
    assert [one.overlap for one in evaluate(out, tmp_path / "truth").photos] == [1, 1]
