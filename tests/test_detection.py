"""Precision, recall and counts, with pycocotools as the oracle."""

import json

import numpy as np
import pandas as pd
import pytest
from made_results import HEIGHT, WIDTH, instance, model, photo, rectangle, write_results
from msgspec.structs import replace
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from toonfit.base.cropped_mask import CroppedMask, shared_areas
from toonfit.base.geometry import fill
from toonfit.evaluation.scoring import evaluate
from toonfit.io.truth import open_truth

LABELS = ("kite", "gull")


def annotation(image, box, label="kite", **more):
    left, top, right, bottom = box
    shape = {"bbox": [left, top, right - left, bottom - top], "segmentation": [np.ravel(rectangle(*box)).tolist()]}
    area = (right - left) * (bottom - top)
    return {"image_id": image, "category_id": LABELS.index(label), "iscrowd": 0, "area": area} | shape | more


def write_truth(path, photos, annotations, outlines=True):
    images = [
        {"id": i, "file_name": one.image, "width": one.width, "height": one.height} for i, one in enumerate(photos)
    ]
    own = [one | {"id": i} | ({} if outlines else {"segmentation": []}) for i, one in enumerate(annotations, 1)]
    categories = [{"id": i, "name": name} for i, name in enumerate(LABELS)]
    path.write_text(json.dumps({"info": {}, "images": images, "annotations": own, "categories": categories}))
    return path


def judged_by_coco(path, detections, kind):
    """Each detection's score, whether it is right and whether it is ignored, at an IoU of 0.5; and the mean AP."""
    truth = COCO(path)
    oracle = COCOeval(truth, truth.loadRes(detections), kind)
    oracle.params.areaRng, oracle.params.maxDets = oracle.params.areaRng[:1], [1000]
    oracle.evaluate()
    oracle.accumulate()
    rows = [(one["dtScores"], one["dtMatches"][0], one["dtIgnore"][0]) for one in oracle.evalImgs if one]
    scores, matches, ignored = (np.concatenate(column) for column in zip(*rows, strict=True))
    return scores[ignored == 0], matches[ignored == 0] > 0, oracle.eval["precision"].mean()


@pytest.mark.parametrize("kind", ["segm", "bbox"])
@pytest.mark.parametrize("seed", range(3))
def test_the_figures_and_the_curve_are_those_of_pycocotools(tmp_path, monkeypatch, kind, seed):
    random, photos, annotations, detections = np.random.default_rng(seed), [], [], []
    for image in range(15):
        candidates = []
        for _ in range(random.integers(6)):
            box, label = np.tile(random.integers(4, 50, 2), 2) + np.array([0, 0, 30, 25]), random.choice(LABELS)
            annotations += [annotation(image, box.tolist(), label)] * (random.random() < 0.8)
            for _ in range(random.integers(3)):
                near, score = (box + random.integers(-4, 5, 4)).tolist(), random.uniform(0.2, 1)
                candidates.append(instance(near, label=str(label), score=score))
                detections.append(annotation(image, near, label, score=score))
        annotations += [annotation(image, (30, 30, WIDTH, HEIGHT), iscrowd=1)] * (image % 3 == 0)
        sure, doubtful = ([one for one in candidates if (one.score >= 0.5) == kept] for kept in (True, False))
        photos.append(photo(f"{image}.png", *sure, doubtful=doubtful))
    out = write_results(tmp_path, monkeypatch, photos, list(map(model, LABELS)))
    truth = write_truth(tmp_path / "truth.json", photos, annotations, outlines=kind == "segm")
    got, objects = evaluate(out, truth), sum(not one["iscrowd"] for one in annotations)

    _, right, mean_ap = judged_by_coco(truth, [one for one in detections if one["score"] >= 0.5], kind)
    assert (got.detection.precision, got.detection.recall) == pytest.approx((right.mean(), right.sum() / objects))
    wanted, other = (got.mask_ap, got.box_ap) if kind == "segm" else (got.box_ap, got.mask_ap)
    assert (wanted.mean, other) == (pytest.approx(mean_ap), None)
    assert sum(one.right for one in got.detection_by_class.values()) == right.sum()

    scores, right, _ = judged_by_coco(truth, detections, kind)
    curve = got.detection.curve
    assert curve.thresholds.tolist() == sorted(scores, reverse=True)
    assert curve.precisions == pytest.approx([right[scores >= least].mean() for least in curve.thresholds])
    assert curve.recalls == pytest.approx([right[scores >= least].sum() / objects for least in curve.thresholds])


def test_sizes_counts_and_the_report_from_boxes_alone(tmp_path, monkeypatch, command):
    small, other, medium, large = (0, 0, 20, 20), (30, 0, 50, 20), (60, 40, 110, 80), (0, 0, WIDTH, HEIGHT)
    photos = [
        photo("few.png", instance(small), doubtful=[instance(medium, score=0.3)]),
        photo("more.png", instance(large), instance(small, score=0.6)),
    ]
    annotations = [annotation(0, small), annotation(0, other), annotation(0, medium), annotation(1, large)]
    out = write_results(tmp_path, monkeypatch, photos)
    status, said, _ = command("evaluate", out, "--truth", write_truth(tmp_path / "a.json", photos, annotations, False))
    assert status == 0
    assert "Precision 0.667, recall 0.500 (2 right, 1 false, 2 missed)" in said
    assert "small 0.500 of 2, medium 0.000 of 1, large 1.000 of 1" in said
    assert "Count error: 1.50 objects a photo, with a bias of -0.50" in said
    folder = out / "evaluation"
    assert pd.read_csv(folder / "photos.csv")[["missed", "false"]].to_numpy().tolist() == [[2, 0], [0, 1]]
    assert pd.read_csv(folder / "precision-recall.csv").iloc[-1, 1:].tolist() == [0.3, 0.75, 0.75]
    assert np.ptp(Image.open(folder / "precision-recall.png").convert("L")) > 200
    assert '["few.png", 0.5, "3 true, 1 found, score 0.90, 2 missed, 0 false"' in (folder / "worst.html").read_text()


def test_a_large_tray_of_hundreds_of_small_objects_is_measured_truly(tmp_path, monkeypatch):
    seeds = [(x, y, x + 20, y + 20) for x in range(3, 4000, 201) for y in range(3, 3000, 201)]
    tray = replace(
        photo("a.png", *(instance(np.add(box, (1, 0, 1, 0)).tolist()) for box in seeds)), width=4000, height=3000
    )
    out = write_results(tmp_path, monkeypatch, [tray])
    got = evaluate(out, write_truth(tmp_path / "truth.json", [tray], [annotation(0, box) for box in seeds]))
    assert (got.detection.right, got.mask_ap.at_75, got.overlap) == (300, 1, pytest.approx(19 / 21))


@pytest.mark.parametrize("seed", range(20))
def test_cropped_masks_agree_with_whole_ones(tmp_path, seed):
    random, shape = np.random.default_rng(seed), (30, 40)
    outlines = [[random.uniform(-15, 45, 2) + random.uniform(-15, 15, (5, 2)) for _ in range(2)] for _ in range(6)]
    cropped, whole = (
        [CroppedMask.of_rings(one, shape) for one in outlines],
        np.array([fill(one, shape) for one in outlines]),
    )
    assert np.array_equal([one.whole() for one in cropped], whole)
    assert np.array_equal(shared_areas(cropped, cropped), (whole[:, None] & whole).sum(axis=(2, 3)))
    assert np.array_equal(CroppedMask.union(cropped).whole(), whole.any(axis=0))

    masks = [mask for mask in (*whole, *~whole) if mask.any()]
    codes = [rle.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
    annotations = [{"image_id": 0, "segmentation": code | {"counts": code["counts"].decode()}} for code in codes]
    (tmp_path / "a.json").write_text(json.dumps({"images": [{"id": 0, "file_name": "a"}], "annotations": annotations}))
    assert np.array_equal([one.mask for one in open_truth(tmp_path / "a.json").entries[0].objects((40, 30))], masks)
