import base64
import io
import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from made_results import HEIGHT, WIDTH, mask_of, rectangle, refusals
from PIL import Image, ImageFilter
from pycocotools import mask as rle
from scipy.io import savemat
from skimage import data

from toonfit import ToonfitError
from toonfit.io.pairing import pair_names
from toonfit.io.truth import boxes_of, ignored_in, masks_of, open_truth

ONE, OTHER = (10, 20, 50, 60), (70, 10, 110, 80)


def objects_of(path, shape=None):
    return open_truth(path).pair(["image_1.jpg"])["image_1.jpg"].objects((WIDTH, HEIGHT), shape)


def assert_masks(objects, *masks):
    assert [one.mask.tolist() for one in objects] == [mask.tolist() for mask in masks]


def coded(mask):
    record = rle.encode(np.asfortranarray(mask, np.uint8))
    return record | {"counts": record["counts"].decode()}


def write_coco(folder, *annotations, width=WIDTH):
    content = {
        "images": [{"id": 7, "file_name": "image_1.jpg", "width": width, "height": HEIGHT}],
        "categories": [{"id": 1, "name": "Kite", "keypoints": ["nose", "tail"]}, {"id": 2, "name": "sea_gull"}],
        "annotations": [{"image_id": 7, "category_id": 1} | one for one in annotations],
    }
    (folder / "truth.json").write_text(json.dumps(content), "utf-8-sig")
    return folder / "truth.json"


def full_coco(folder):
    overlapping = [np.ravel(rectangle(*box)).tolist() for box in [(10, 20, 40, 60), (30, 20, 50, 60)]]
    plain = {"size": [HEIGHT, WIDTH], "counts": [HEIGHT, 2 * HEIGHT, (WIDTH - 3) * HEIGHT]}
    return write_coco(
        folder,
        {"segmentation": overlapping, "keypoints": [12, 24, 2, 0, 0, 0]},
        {"segmentation": coded(mask_of(OTHER)), "category_id": 2},
        {"segmentation": plain, "iscrowd": 1.0},
        {"segmentation": [], "bbox": [1, 2, 3, 4]},
    )


def full_labelme(folder):
    png = io.BytesIO()
    Image.new("L", (40, 70), 1).save(png, "PNG")
    shapes = [
        {"label": "kite", "points": rectangle(10, 20, 30, 60), "group_id": 1},
        {"label": "kite", "points": rectangle(30, 20, 50, 60), "group_id": 1, "shape_type": "polygon"},
        {"label": "nose", "points": [[12, 24]], "group_id": 1, "shape_type": "point"},
        {"label": "kite", "points": [[70, 10], [109, 79]], "shape_type": "mask"},
        {"label": "kite", "points": [[60, 45], [60, 65]], "shape_type": "circle"},
        {"label": "kite", "points": [[1, 2], [3, 4]], "shape_type": "rectangle"},
    ]
    shapes[3]["mask"] = base64.b64encode(png.getvalue()).decode()
    content = {"shapes": shapes, "imagePath": "..\\photos\\image_1.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT}
    (folder / "image_1.json").write_text(json.dumps(content))
    return folder / "image_1.json"


def full_mat(folder):
    contour = np.transpose(rectangle(*ONE)) + 0.5 - [[8], [15]]
    variables = {"box_coord": np.array([[15, 70, 8, 60]], np.uint8), "obj_contour": contour}
    savemat(folder / "annotation_1.mat", variables, do_compression=True)
    return folder / "annotation_1.mat"


def full_mask(folder):
    Image.fromarray(mask_of(ONE)).save(folder / "image_1.png")
    return folder / "image_1.png"


def test_coco_polygons_run_lengths_crowds_and_boxes(tmp_path):
    *outlined, boxed = objects_of(full_coco(tmp_path))
    assert_masks(outlined, mask_of(ONE), mask_of(OTHER), mask_of((1, 0, 3, HEIGHT)))
    assert [(one.label, one.crowd) for one in outlined] == [("Kite", False), ("sea_gull", False), ("Kite", True)]
    assert boxed.mask is None


@pytest.mark.parametrize("seed", range(5))
def test_run_lengths_are_read_as_pycocotools_writes_them(tmp_path, seed):
    mask = np.random.default_rng(seed).random((HEIGHT, WIDTH)) < 0.3**seed
    assert_masks(objects_of(write_coco(tmp_path, {"segmentation": coded(mask)})), mask)


def test_labelme_groups_points_and_other_shapes(tmp_path):
    full_labelme(tmp_path)
    grouped, painted, circle, boxed = objects_of(tmp_path)
    assert_masks([grouped, painted], mask_of(ONE), mask_of(OTHER))
    assert circle.mask.sum() == pytest.approx(np.pi * 400, rel=0.02)
    assert boxed.mask is None


@pytest.mark.parametrize("write", [full_coco, full_labelme, full_mat, full_mask])
def test_every_kind_is_read_at_the_size_asked_for(tmp_path, write):
    write(tmp_path)
    assert_masks(objects_of(tmp_path)[:1], mask_of(ONE))
    assert_masks(objects_of(tmp_path, (HEIGHT // 2, WIDTH // 2))[:1], mask_of(ONE)[::2, ::2])


@pytest.mark.parametrize("write", [full_coco, full_labelme, full_mat, full_mask])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_truth_gets_one_line(tmp_path, write):
    assert refusals(write(tmp_path), lambda: objects_of(tmp_path), 300) > 100


def grey(mask, value=255, dtype=np.uint8):
    return Image.fromarray((mask * value).astype(dtype))


ONE_OBJECT = {
    "image_1.png": lambda mask: grey(mask, 1),
    "image_1.jpg.png": lambda mask: grey(mask).convert("RGB"),
    "image_1_mask.png": lambda mask: grey(mask, 65535, np.uint16),
    "image_1.JPG": grey,
    "image_1.gif": lambda mask: grey(mask).convert("P", palette=Image.Palette.ADAPTIVE),
    "image_1.tif": lambda mask: grey(mask, 1, np.float32),
    "image_1.bmp": lambda mask: grey(mask).filter(ImageFilter.GaussianBlur(1)),
    "sub/image_1.png": lambda mask: Image.merge("LA", [grey(mask, 0), grey(mask)]),
}


@pytest.mark.parametrize("name", ONE_OBJECT)
def test_masks_as_people_save_them(tmp_path, name):
    (tmp_path / "sub").mkdir()
    ONE_OBJECT[name](mask_of(ONE)).save(tmp_path / name)
    [found] = objects_of(tmp_path)
    assert np.sum(found.mask != mask_of(ONE)) <= 4  # blurring rounds the corners


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (1, 300)])
def test_each_value_of_a_mask_is_an_object(tmp_path, values):
    numbers = mask_of(ONE) * values[0] + mask_of(OTHER) * values[1]
    grey(numbers, 1, np.min_scalar_type(values[1])).save(tmp_path / "image_1.png")
    assert_masks(objects_of(tmp_path), mask_of(ONE), mask_of(OTHER))


@pytest.mark.parametrize(
    ("image", "complaint"),
    [
        (Image.fromarray(data.coffee()).resize((WIDTH, HEIGHT)), "looks like a photo"),
        (grey(~mask_of(ONE)), "background is not black"),
        (grey(mask_of(ONE).T), "90 x 120 pixels but the photo has 120 x 90.*EXIF"),
    ],
)
def test_pictures_that_cannot_be_the_mask_are_refused(tmp_path, image, complaint):
    image.save(tmp_path / "image_1.png")
    with pytest.raises(ToonfitError, match=complaint):
        objects_of(tmp_path)


def test_classes_pair_with_models_by_name_or_by_choice(tmp_path):
    truth = open_truth(full_coco(tmp_path))
    assert truth.classes_for(["kite", "Sea gull", "cup"]) == {"Kite": "kite", "sea_gull": "Sea gull"}
    assert truth.classes_for(["drawings"], "kite") == {"Kite": "drawings"}
    with pytest.raises(ToonfitError, match="--category: Kite, sea_gull"):
        truth.classes_for(["drawings"])
    assert open_truth(write_coco(tmp_path, {})).classes_for(["drawings"]) == {"Kite": "drawings"}


@pytest.mark.parametrize(
    ("photos", "names", "pairs"),
    [
        (["a.jpg", "sub/a.jpg"], ["a.jpg"], {"a.jpg": 0}),
        (["a.jpg", "sub/a.jpg"], ["sub\\a", "./a"], {"a.jpg": 1, "sub/a.jpg": 0}),
        (["a.jpg", "a.png"], ["a.PNG"], {"a.png": 0}),
        (["sub/a.jpg", "b.v2.jpg"], ["a.jpg", "C:\\images\\b.v2"], {"sub/a.jpg": 0, "b.v2.jpg": 1}),
        (["a.jpg"], ["gulls/a", "kites/a"], {"a.jpg": 1}),
        (["left/a.jpg"], ["right/a.jpg"], {}),
        (["a.jpg"], ["20240131-a.jpg"], {}),
        ([unicodedata.normalize("NFD", "é.jpg")], ["é.jpg"], {unicodedata.normalize("NFD", "é.jpg"): 0}),
    ],
)
def test_names_pair_with_the_closest_spelling(photos, names, pairs):
    assert pair_names(photos, names, "truth", Path("/data/kites")) == pairs


@pytest.mark.parametrize(
    ("photos", "names"), [(["x/a.jpg", "y/a.jpg"], ["a.jpg"]), (["a.jpg", "a.png"], ["a"]), (["a.jpg"], ["x/a", "y/a"])]
)
def test_an_ambiguous_name_is_refused(photos, names):
    with pytest.raises(ToonfitError, match="may be"):
        pair_names(photos, names, "truth")


HASH = "0f" * 16


@pytest.mark.parametrize(
    "name",
    [
        f"my-bird-1-_JPG.rf.{HASH}.jpg",
        "images\\1\\3fa85f64-my_bird_1.JPG",
        "/data/upload/7/3fa85f64__my_bird_1.JPG",
        "/data/local-files/?d=kites/my%20bird%20%281%29.JPG",
        "https://example.org/set/my%20bird%20(1).JPG?token=a/b",
    ],
)
def test_names_from_roboflow_and_label_studio_pair_with_their_one_photo(name):
    photos = ["my bird (1).JPG", "my bird (11).JPG", "bird.jpg"]
    assert pair_names(photos, ["bird.jpg", name], "truth") == {"bird.jpg": 0, "my bird (1).JPG": 1}


def test_a_renamed_photo_with_several_matches_is_refused_and_its_own_copy_pairs():
    copies = [f"a_jpg.rf.{HASH}.jpg", f"a_jpg.rf.{HASH[::-1]}.jpg"]
    assert pair_names(copies, copies, "truth") == {copies[0]: 0, copies[1]: 1}
    with pytest.raises(ToonfitError, match="without augmentation"):
        pair_names(["a.jpg"], copies, "truth")
    with pytest.raises(ToonfitError, match="renamed it"):
        pair_names(["x/a.jpg", "y/a.jpg"], copies[:1], "truth")


@pytest.mark.parametrize(
    "annotation",
    [
        {"segmentation": np.ravel(rectangle(*ONE)).tolist(), "image_id": "7", "iscrowd": None},
        {"segmentation": rectangle(*ONE), "iscrowd": "0"},
        {"segmentation": [rectangle(*ONE), []]},
        {"segmentation": [coded(mask_of(ONE))]},
        {"segmentation": coded(mask_of(ONE)), "iscrowd": 1},
    ],
    ids=["flat", "pairs", "lists of pairs", "a list of run lengths", "nothing but crowds"],
)
def test_coco_dialects_give_the_same_object(tmp_path, annotation):
    objects = objects_of(write_coco(tmp_path, annotation))
    assert_masks(objects, mask_of(ONE))
    assert not objects[0].crowd


def test_cvats_painted_masks_are_objects_beside_its_polygons(tmp_path):
    cvat = {"attributes": {"occluded": False}}
    painted = {"segmentation": coded(mask_of(OTHER)), "iscrowd": 1}
    path = write_coco(tmp_path, {"segmentation": rectangle(*ONE)} | cvat, painted | cvat, painted)
    assert [one.crowd for one in objects_of(path)] == [False, False, True]
    (tmp_path / "person_keypoints_default.json").write_bytes(path.read_bytes())
    path.rename(tmp_path / "instances_default.json")
    assert len(objects_of(tmp_path)) == 3


def test_lvis_pairs_by_url_and_says_nothing_of_unchecked_classes(tmp_path):
    content = json.loads(write_coco(tmp_path, {"segmentation": rectangle(*ONE)}).read_text("utf-8-sig"))
    for absent, crowds in ([2], []), ([], ["sea_gull"]):
        content["images"] = [{"id": 7, "coco_url": "http://example.org/val/image_1.jpg", "neg_category_ids": absent}]
        (tmp_path / "truth.json").write_text(json.dumps(content))
        kite, *unchecked = objects_of(tmp_path)
        assert_masks([kite], mask_of(ONE))
        assert [one.label for one in unchecked if one.crowd] == crowds


def test_a_tools_own_json_gets_the_remedy(tmp_path):
    (tmp_path / "project.json").write_text('[{"id": 1, "annotations": [{"result": []}]}]')
    with pytest.raises(ToonfitError, match="export as COCO"):
        open_truth(tmp_path / "project.json")


@pytest.mark.parametrize("width", [1, 6])
@pytest.mark.parametrize(
    ("background", "inside", "band", "dtype"),
    [
        (0, 1, 255, "u1"),
        (0, 255, 128, "u1"),
        (0, 3, 65535, "u2"),
        (0, 1, -1, "i4"),
        (2, 1, 3, "u1"),
        ((0, 0, 0), (128, 0, 0), (224, 224, 192), "u1"),
        ((0, 0, 0), (0, 128, 0), (255, 255, 255), "u1"),
    ],
)
def test_a_band_round_an_object_is_ignored(tmp_path, background, inside, band, dtype, width):
    outer = mask_of(np.add(ONE, (-width, -width, width, width)))
    values = np.array([background, band, inside], dtype)[outer.astype(int) + mask_of(ONE)]
    Image.fromarray(values).save(tmp_path / "image_1.tif")
    objects = objects_of(tmp_path)
    assert_masks(objects, mask_of(ONE))
    assert (ignored_in(objects) == outer & ~mask_of(ONE)).all()


@pytest.mark.parametrize("blur", [0, 1])
@pytest.mark.parametrize(
    "colours",
    [
        [(0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255)],
        [(255, 255, 255, 0), (0, 0, 0, 102), (0, 200, 0, 102)],
        [(0, 0, 0, 0), (255, 0, 0, 60), (0, 0, 255, 255)],
        [(0, 0, 0, 255), (128, 0, 0, 255), (255, 255, 0, 255)],
    ],
    ids=["transparent", "translucent", "of two opacities", "opaque"],
)
def test_two_colours_are_two_objects(tmp_path, colours, blur):
    image = Image.fromarray(np.array(colours, np.uint8)[mask_of(ONE) + 2 * mask_of(OTHER)])
    (image.filter(ImageFilter.GaussianBlur(blur)) if blur else image.quantize(3)).save(tmp_path / "image_1.png")
    found = sorted((one.mask for one in objects_of(tmp_path)), key=np.count_nonzero)
    assert [np.sum(mask != mask_of(box)) <= 4 for mask, box in zip(found, (ONE, OTHER), strict=True)] == [True, True]


def test_a_cut_out_of_the_photo_is_one_object(tmp_path):
    cut_out = Image.fromarray(data.coffee()).resize((WIDTH, HEIGHT))
    cut_out.putalpha(grey(mask_of(ONE)))
    cut_out.save(tmp_path / "image_1.png")
    assert_masks(objects_of(tmp_path), mask_of(ONE))


VOC = """<?xml version="1.0" encoding="utf-8"?>
<annotation><filename>{}</filename><size><width>120</width><height>90</height></size>
<object><name>kite</name>
<part><name>tail</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>50</xmax><ymax>60.0</ymax></bndbox></object>
<object><name>kite</name><difficult>1</difficult>
<bndbox><xmin>71</xmin><ymin>11</ymin><xmax>90</xmax><ymax>30</ymax></bndbox></object></annotation>"""
BOXED = {
    "a.xml": VOC.format("renamed since.jpg"),
    "Annotations/a.xml": VOC.format("a.jpg"),
    "a.json": json.dumps(
        {"imagePath": "a.jpg", "shapes": [{"label": "kite", "shape_type": "rectangle", "points": [[50, 20], [10, 60]]}]}
    ),
    "coco.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 40], "segmentation": []}],
            "categories": [{"id": 1, "name": "kite"}],
        }
    ),
}


@pytest.mark.parametrize("name", BOXED)
def test_a_box_is_read_as_a_box_and_never_as_a_mask(tmp_path, name):
    (tmp_path / "Annotations").mkdir()
    (tmp_path / name).write_text(BOXED[name])
    Image.new("RGB", (120, 90), "grey").save(tmp_path / "a.jpg")
    truth = open_truth(tmp_path)
    objects = truth.pair(["a.jpg"])["a.jpg"].objects((120, 90), (45, 60))
    assert (truth.labels, boxes_of(objects), masks_of(objects)) == ({"kite"}, [(5, 10, 25, 30)], [])


def test_masks_come_before_the_boxes_that_lie_with_them(tmp_path):
    for folder in ("xmls", "masks"):
        (tmp_path / folder).mkdir()
    (tmp_path / "xmls" / "a.xml").write_text(VOC.format("a.jpg"))
    Image.fromarray(mask_of((10, 20, 50, 60))).save(tmp_path / "masks" / "a.png")
    assert len(masks_of(open_truth(tmp_path).pair(["a.jpg"])["a.jpg"].objects((120, 90)))) == 1


def test_a_spoiled_voc_file_is_read_or_named(tmp_path):
    (tmp_path / "a.xml").write_text(VOC.format("a.jpg"))
    assert refusals(tmp_path / "a.xml", lambda: open_truth(tmp_path).entries[0].objects((120, 90)))
