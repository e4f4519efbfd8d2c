"""Each format is read back by another tool's reader."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import supervision as sv
import yaml
from made_results import HEIGHT, NAMES, WIDTH, instance, mask_of, model, photo, pixels, write_results
from msgspec.structs import replace
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from tps_readers import read_as_geomorph

from toonfit import open_results
from toonfit.base.geometry import fill, iou, rings_of
from toonfit.evaluation.scoring import evaluate
from toonfit.exports.exporting import export
from toonfit.exports.polygons import joined, parts_of
from toonfit.store.corrections import box_of

PLAIN = (10, 20, 50, 60)
RINGS = (10, 10, 70, 70), (20, 20, 60, 60), (30, 30, 50, 50), (80, 20, 110, 50)  # a hole, an island, a second part
SMALL = (80, 60, 110, 85)
ODD = 'sub/=<b>é & "x".png'
HIDDEN = {"=tail": (60, 40, 0.05), "eye": (-5, 30, 0.9)}


@pytest.fixture
def out(tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels())).save(tmp_path / "photos" / "a.jpg", exif=exif, quality=95)
    photos = [
        photo("a.jpg", instance(*RINGS, changes=HIDDEN), instance(SMALL, label="gull", names=NAMES[:5], score=0.7)),
        photo("a.png", instance(PLAIN, mirrored=True)),
        photo(ODD, instance(PLAIN)),
    ]
    return write_results(tmp_path, monkeypatch, photos, [model("kite"), model("gull", NAMES[:5])])


def by_stem(dataset):
    return {path.rpartition("/")[2].removesuffix(".jpg"): (image, found) for path, image, found in dataset}


def read_yolo(folder, kind=sv.DetectionDataset):
    settings = yaml.safe_load((folder / "data.yaml").read_text())
    places = [(folder / settings[split], folder / "labels" / split, folder / "data.yaml") for split in ("train", "val")]
    train, val = (by_stem(kind.from_yolo(*map(str, paths))) for paths in places)
    assert (len(train), len(val), settings["names"]) == (2, 1, {0: "kite", 1: "gull"})
    return train | val, settings


def assert_upright(rgb):
    assert np.abs(rgb.astype(int) - pixels()).mean() < 2


def assert_boxes(image, found):
    assert_upright(image[..., ::-1])
    assert found.xyxy == pytest.approx(np.array([(10, 10, 110, 70), SMALL]), abs=0.01)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_coco(out):
    folder = export(out, "coco").folder
    coco = COCO(folder / "annotations.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["a.jpg.jpg", "a.png.jpg", ODD.replace("png", "jpg")]
    assert_upright(np.asarray(Image.open(folder / "images" / "a.jpg.jpg")))
    assert not Image.open(folder / "images" / "a.jpg.jpg").getexif()
    kite, gull = coco.imgToAnns[1]
    assert (coco.annToMask(kite) == mask_of(*RINGS)).all()
    assert (kite["area"], kite["bbox"], kite["num_keypoints"]) == (mask_of(*RINGS).sum(), [10, 10, 100, 60], 6)
    assert kite["keypoints"][:9] == [16, 34, 2, 60, 40, 1, 0, 0, 0]
    assert coco.cats[kite["category_id"]]["keypoints"] == [*NAMES[4:], *NAMES[:4]]
    assert coco.cats[gull["category_id"]]["skeleton"] == [[2, 3], [3, 4], [4, 5], [5, 2]]
    named = COCO(export(out, "coco", named_only=True).folder / "annotations.json").cats[1]
    assert (named["keypoints"], sorted(map(sorted, named["skeleton"]))) == (list(NAMES[4:]), [[1, 3], [2, 3]])


def test_yolo_detect(out):
    image, found = read_yolo(export(out, "yolo-detect").folder)[0]["a_jpg"]
    assert_boxes(image, found)
    assert found.class_id.tolist() == [0, 1]


def test_yolo_segment(out):
    image, found = read_yolo(export(out, "yolo-segment").folder)[0]["a_jpg"]
    assert_boxes(image, found)
    assert iou(found.mask[0], mask_of(*RINGS)) > 0.9  # supervision also fills the border's pixels
    assert not found.mask[0][25, 45]


def test_yolo_pose(out):
    photos, settings = read_yolo(export(out, "yolo-pose").folder, sv.KeyPointsDataset)
    assert (settings["kpt_shape"], settings["flip_idx"]) == ([7, 3], list(range(7)))
    kite, gull = photos["a_jpg"][1].xy
    assert kite[:3] == pytest.approx(np.array([(16, 34), (60, 40), (0, 0)]), abs=0.01)
    assert gull[[0, 5, 6]] == pytest.approx(np.array([(83, 70), (0, 0), (0, 0)]), abs=0.01)


def test_classes_that_mirror_differently_get_their_own_keypoints(out, monkeypatch):
    models = [model("kite", flip_order=[1, 0, 3, 2, 5, 4, 6]), model("gull", NAMES[:5])]
    write_results(out.parent, monkeypatch, list(open_results(out)), models)
    photos, settings = read_yolo(export(out, "yolo-pose").folder, sv.KeyPointsDataset)
    assert settings["flip_idx"] == [1, 0, 2, 4, 3, 6, 5, 7, 8, 9, 10, 11]
    assert photos["a_jpg"][1].xy[1, [6, 8]] == pytest.approx(np.array([(0, 0), SMALL[:2]]), abs=0.01)
    assert read_yolo(export(out, "yolo-pose", named_only=True).folder)[1]["flip_idx"] == [1, 0, 2, 3]


def test_voc(out):
    folder = export(out, "voc").folder
    dataset = sv.DetectionDataset.from_pascal_voc(str(folder / "JPEGImages"), str(folder / "Annotations"))
    image, found = by_stem(dataset)["a_jpg"]
    assert_boxes(image, found)
    assert [dataset.classes[index] for index in found.class_id] == ["kite", "gull"]
    train, val = ((folder / f"ImageSets/Main/{split}.txt").read_text().split() for split in ("train", "val"))
    assert (sorted(train + val), len(val)) == (sorted(by_stem(dataset)), 1)


@pytest.mark.filterwarnings("ignore:.*LabelMe")  # supervision skips points
def test_labelme_and_its_corrections_as_truth(out):
    folder = export(out, "labelme").folder
    image, found = by_stem(sv.DetectionDataset.from_labelme(str(folder), str(folder)))["a_jpg"]
    assert_boxes(image, found)
    record = json.loads((folder / "a_png.json").read_text())
    record["shapes"][0]["points"] = [[10, 20], [50, 20], [50, 40], [10, 40]]
    (folder / "a_png.json").write_text(json.dumps(record))
    assert [one.overlap for one in evaluate(out, folder).photos] == [1, 0.5, 1]


@pytest.mark.parametrize("format", ["coco", "masks"])
def test_an_export_is_perfect_truth_for_its_own_results(out, format):
    scores = evaluate(out, export(out, format).folder)
    assert (scores.overlap, scores.mask_ap.mean, len(scores.photos)) == (1, 1, 3)


def read_tps(path):
    return {identity: points for identity, (_, points) in read_as_geomorph(path).items()}


def test_tps(out):
    folder = export(out, "tps").folder
    kites = read_tps(folder / "as-photographed" / "kite.tps")
    assert (list(kites), list(read_tps(folder / "gull.tps"))) == (["a_jpg.1", "a_png", "_b_é_x_"], ["a_jpg.2"])
    np.testing.assert_equal(kites["a_jpg.1"][:3], [(16, HEIGHT - 34), (np.nan, np.nan), (np.nan, np.nan)])
    assert kites["a_png"][0].tolist() == [46, HEIGHT - 36]
    _, mirrored, plain = read_tps(export(out, "tps", scale=0.5, named_only=True).folder / "kite.tps").values()
    assert plain[0].tolist() == [7, (HEIGHT - 36) / 2]
    assert mirrored - mirrored[0] == pytest.approx(plain - plain[0])


def test_csv(out):
    folder = export(out, "csv", scale=0.5).folder
    sizes = pd.read_csv(folder / "measurements.csv").iloc[2]
    landmarks = pd.read_csv(folder / "landmarks.csv")
    mirrored, plain = (landmarks[landmarks.image == name] for name in ("a.png", ODD))
    assert (sizes.image, sizes.mirrored, sizes.area, sizes.perimeter) == ("a.png", True, 400, 80)
    assert sizes.length == pytest.approx(20 * 2**0.5)
    assert sizes.centroid_size == pytest.approx((plain[["scaled_x", "scaled_y"]].var().sum() * 6) ** 0.5)
    assert plain.iloc[0][["landmark", "x", "y", "scaled_x"]].tolist() == ["nose", 14, 36, 7]
    assert plain.landmark.iloc[1] == "'=tail"
    assert landmarks.visible[:7].tolist() == [True, False, False] + [True] * 4
    columns = ["procrustes_x", "procrustes_y"]
    assert mirrored[columns].to_numpy() == pytest.approx(plain[columns].to_numpy(), abs=1e-6)
    assert np.linalg.norm(plain[columns]) == pytest.approx(1)


def test_the_steps_of_pixels_do_not_lengthen_a_perimeter(tmp_path, monkeypatch):
    rings = [ring.tolist() for ring in rings_of(np.hypot(*(np.indices((HEIGHT, WIDTH)) - 44.5)) < 40)]
    disc = replace(instance(PLAIN), outline=rings, box=box_of(rings))
    folder = export(write_results(tmp_path, monkeypatch, [photo("a.png", disc)]), "csv").folder
    sizes = pd.read_csv(folder / "measurements.csv").loc[0, ["area", "perimeter", "length"]]
    assert sizes.tolist() == pytest.approx([np.pi * 1600, np.pi * 80, 80], rel=0.02)


def test_masks(out):
    folder = export(out, "masks").folder
    assert (np.asarray(Image.open(folder / "a.jpg.png")) == mask_of(*RINGS) + 2 * mask_of(SMALL)).all()
    assert (np.asarray(Image.open(folder / ODD).convert("L")) == 255 * mask_of(PLAIN)).all()
    assert pd.read_csv(folder / "objects.csv").iloc[1].tolist() == ["a.jpg", "a.jpg.png", 2, "gull", 0.7]


def test_cutouts(out):
    rgba, inside = np.asarray(Image.open(export(out, "cutouts").folder / "a.jpg.png")), mask_of(*RINGS, SMALL)
    assert (rgba[..., 3] == 255 * inside).all()
    assert np.abs(rgba[inside, :3].astype(int) - pixels()[inside]).mean() < 2
    assert not rgba[~inside].any()


def test_svg_in_a_browser(out, browser):
    folder = export(out, "svg").folder
    page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
    page.goto((folder / ODD).with_suffix(".svg").as_uri())
    assert (page.title(), page.locator("circle").count()) == (ODD, 7)
    page.goto((folder / "a.jpg.svg").as_uri())
    shown = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L")) < 240
    assert iou(shown, mask_of(*RINGS, SMALL)) > 0.85  # the stroke widens each border
    assert shown[mask_of(*RINGS, SMALL)].all()


@pytest.mark.parametrize("seed", range(10))
def test_polygons_without_holes_cover_exactly_the_mask(seed):
    mask = np.kron(np.random.default_rng(seed).random((14, 14)) < 0.35 + seed / 20, np.ones((3, 3), bool))
    parts = parts_of(rings_of(mask))
    polygons = [part.polygon() for part in parts]
    assert (sum(fill([polygon], mask.shape).astype(int) for polygon in polygons) == mask).all()
    assert (fill([joined(polygons)], mask.shape) == mask).all()
    assert sum(part.area for part in parts) == pytest.approx(mask.sum(), rel=0.03)
