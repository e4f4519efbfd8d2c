import json

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image
from toy_network import save, write_network

from toonfit import regions
from toonfit.base.geometry import box_iou
from toonfit.recognition.boxes import non_max_suppression
from toonfit.recognition.mining import mine


def corners(boxes):
    boxes = np.array(boxes, float).reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def test_a_planted_object_is_proposed_and_mined(tmp_path, command):
    data, planted = skimage.data, {}
    cup = data.coffee()[10:310, 160:420]
    backgrounds = [data.astronaut(), data.chelsea(), data.rocket(), data.stereo_motorcycle()[0], data.brick()]
    for number, background in enumerate(backgrounds):
        photo = np.array(Image.fromarray(background).convert("RGB").resize((400, 300)))
        if number < 4:
            x, y, width, height = box = 20 + 80 * number, 150 - 40 * number, 90 + 10 * number, 100 + 12 * number
            oval = cv2.ellipse(np.zeros((height, width)), ((width / 2, height / 2), (width, height), 0), 1, -1) > 0
            photo[y : y + height, x : x + width][oval] = cv2.resize(cup, (width, height))[oval]
            planted[f"{number}.png"] = box
        save(tmp_path / "photos" / f"{number}.png", photo)
    assert command("regions", tmp_path / "photos", "-o", tmp_path / "out", "--count", 30)[0] == 0
    group = json.loads((tmp_path / "out" / "summary.json").read_text())["recurring"][0]
    assert {member["image"] for member in group} == set(planted)
    assert all(box_iou(corners(one["box"]), corners(planted[one["image"]])) > 0.5 for one in group)
    assert (tmp_path / "out" / "recurring.png").exists()


def test_each_photo_gets_150_boxes_and_their_features(tmp_path, command):
    save(tmp_path / "photos" / "cup.png", np.array(Image.fromarray(skimage.data.coffee()).resize((1500, 1000))))
    (tmp_path / "photos" / "torn.png").write_bytes(b"")
    options = "--network", write_network(tmp_path), "--draw-network"
    status, _, errors = command("regions", tmp_path / "photos", "-o", tmp_path / "out", *options)
    assert (status, "torn.png" in errors) == (3, True)
    (record,) = map(json.loads, (tmp_path / "out" / "regions.jsonl").read_text().splitlines())
    boxes = corners(record["boxes"])
    assert np.load(tmp_path / "out" / record["features"]).shape == (150, 24)
    assert record["considered"] > 1000
    assert (boxes.min(), boxes.max(axis=0)[2:].round().tolist()) == (0, [1500, 1000])
    for picture in (record["picture"], "filters.png", "pictures/000001-network.png"):
        assert np.asarray(Image.open(tmp_path / "out" / picture)).std() > 10


def test_fc7_gives_4096_features():
    assert regions.propose(skimage.data.coffee(), count=2, network="vgg16-fc7").features.shape == (2, 4096)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (200, 200)])
def test_a_plain_photo_is_one_region(tmp_path, shape):
    found = regions.propose(np.full(shape, 90, np.uint8), network=write_network(tmp_path))
    assert found.boxes.tolist() == [[0, 0, shape[1], shape[0]]]


def test_boxes_that_overlap_a_better_one_are_dropped():
    boxes = np.array([[0, 0, 4, 4], [0, 0, 4, 3], [2, 0, 6, 4], [9, 9, 10, 10.0]])
    assert non_max_suppression(boxes, 0.5, count=9).tolist() == [0, 2, 3]


def test_nothing_recurs_among_unrelated_photos():
    vectors = np.random.default_rng(0).standard_normal((6, 20, 200))
    assert mine([np.tile([0, 0, 0.5, 0.5], (20, 1))] * 6, list(vectors)) == []
