"""What goes into an export, and what an export leaves alone."""

import json

import numpy as np
import pandas as pd
import pytest
from made_results import NAMES, instance, model, photo, refusals, write_results
from msgspec.structs import replace
from PIL import Image
from scenery import contents

from toonfit import ToonfitError, localize, open_results
from toonfit.exports import Format
from toonfit.exports.exporting import export
from toonfit.exports.naming import flat_stems, nested_names
from toonfit.io.truth import open_truth
from toonfit.store.corrections import Corrections

BOX, OTHER = (10, 20, 50, 60), (70, 10, 110, 80)
PHOTOS = {
    "sure": photo("sure.png", instance(BOX)),
    "mixed": photo("mixed.png", instance(BOX), instance(OTHER, score=0.6)),
    "weak": photo("weak.png", instance(BOX, score=0.6)),
    "none": photo("none.png"),
    "broken": photo("broken.png", error="damaged"),
}


@pytest.fixture
def out(tmp_path, monkeypatch):
    return write_results(tmp_path, monkeypatch, PHOTOS.values())


def labels_in(folder):
    return {path.stem: len(path.read_text().splitlines()) for path in folder.glob("labels/*/*.txt")}


def test_a_doubtful_photo_is_left_out_of_a_training_set_and_listed(out):
    assert labels_in(export(out, "yolo-detect").folder) == {"sure": 1, "mixed": 2, "weak": 1}
    folder = export(out, "yolo-detect", min_score=0.8).folder
    assert (labels_in(folder), len(list(folder.rglob("*.jpg")))) == ({"sure": 1}, 1)
    assert pd.read_csv(folder / "left-out.csv").image.tolist() == ["broken.png", "mixed.png", "none.png", "weak.png"]
    measured = pd.read_csv(export(out, "csv", min_score=0.8).folder / "measurements.csv")
    assert measured.image.tolist() == ["sure.png", "mixed.png"]


def test_a_training_set_takes_a_full_tray_with_two_doubts_but_not_a_scene_with_one(tmp_path, monkeypatch, command):
    seeds = [instance((x, y, x + 5, y + 5)) for x in range(0, 60, 6) for y in range(0, 60, 6)]
    doubts = [instance(OTHER, score=0.45), instance((70, 82, 90, 88), score=0.3)]
    photos = [
        photo("tray.png", *seeds, doubtful=doubts),
        photo("scene.png", instance(BOX), doubtful=doubts[:1]),
        photo("part.png", instance(BOX), doubtful=[instance((12, 22, 30, 40), score=0.45)]),
        photo("checked.png", instance(BOX), doubtful=doubts),
        replace(photo("limited.png", instance(BOX)), withheld=[instance(OTHER, score=0.8)]),
        photo("none.png"),
    ]
    out = write_results(tmp_path, monkeypatch, photos)
    Corrections(open_results(out)).record(photos[3], "accepted")
    status, said, _ = command("export", out, "--format", "yolo-detect")
    assert (status, labels_in(out / "exports/yolo-detect")) == (0, {"tray": 100, "part": 1, "checked": 1})
    assert "Left out 3 photos (2 that may hold unlabelled objects, 1 with nothing found)" in " ".join(said.split())
    for format in ("coco", "voc", "masks", "labelme"):
        assert export(out, format).partly_labelled == ["scene.png", "limited.png"]
    assert list(export(out, "csv").left_out) == ["none.png"]
    assert "tray.png" in export(out, "voc", max_unlabelled=0).left_out
    assert list(export(out, "voc", max_unlabelled=0.9).left_out) == ["none.png"]
    assert command("export", out, "--format", "yolo-detect", "--max-unlabelled", 1)[0] == 0
    assert len(labels_in(out / "exports/yolo-detect")) == len(photos)


def test_corrections_flow_into_the_export(out):
    corrections = Corrections(open_results(out))
    corrections.record(PHOTOS["sure"], "rejected")
    corrections.record(PHOTOS["mixed"], "corrected", [instance(OTHER, score=0.6)])
    corrections.record(PHOTOS["weak"], "accepted")
    corrections.record(PHOTOS["none"], "absent")
    done = export(out, "yolo-detect", min_score=0.8)
    assert labels_in(done.folder) == {"mixed": 1, "weak": 1, "none": 0}
    assert next(done.folder.rglob("mixed.txt")).read_text().startswith("0 0.750000 0.500000 ")
    assert done.left_out["sure.png"] == "rejected in review"


@pytest.mark.parametrize("format", Format)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_format_takes_an_absent_photo_and_an_outline_without_landmarks(out, format):
    corrections = Corrections(open_results(out))
    corrections.record(PHOTOS["sure"], "absent")
    corrections.record(PHOTOS["none"], "corrected", [replace(instance((-9, 5, 200, 50)), landmarks=[])])
    done = export(out, format)
    assert done.objects == 4
    texts = [data for path, data in contents(done.folder).items() if path.suffix not in (".png", ".jpg")]
    assert not any(b"nan" in text.lower() for text in texts)


def test_the_split_is_seeded_and_leaves_nothing_of_the_last_one(tmp_path, monkeypatch):
    out = write_results(tmp_path, monkeypatch, [photo(f"{number}.png", instance(BOX)) for number in range(20)])

    def held_out(**settings):
        folder = export(out, "yolo-detect", **settings).folder
        assert len(list(folder.rglob("*.jpg"))) == 20
        return {path.name for path in folder.glob("images/val/*")}

    first = held_out()
    assert len(first) == 4
    assert held_out(seed=1) != first == held_out()
    assert first < held_out(validation=0.5)


def test_copies_of_a_photo_are_never_on_both_sides_of_the_split(tmp_path, monkeypatch):
    photos = [replace(photo(f"{n}-{copy}.png", instance(BOX)), content=str(n)) for n in range(5) for copy in "abc"]
    folder = export(write_results(tmp_path, monkeypatch, photos), "yolo-detect", validation=0.4).folder
    train, val = ({path.name[0] for path in folder.glob(f"images/{split}/*")} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (3, 2, set())


def test_a_folder_that_toonfit_did_not_make_is_refused(out):
    before = contents(out.parent / "photos")
    with pytest.raises(ToonfitError, match="did not make"):
        export(out, "cutouts", out.parent / "photos")
    assert contents(out.parent / "photos") == before


def test_a_file_that_a_person_changed_or_added_is_never_replaced(out):
    folder = export(out, "labelme", min_score=0.8).folder
    (folder / "notes.txt").write_text("mine")
    export(out, "labelme", min_score=0.8)
    for name, complaint in {"weak.json": "did not make", "sure.json": "was changed"}.items():
        (folder / name).write_text("mine")
        before = contents(folder)
        with pytest.raises(ToonfitError, match=complaint):
            export(out, "labelme")
        assert contents(folder) == before
    assert (folder / "notes.txt").read_text() == "mine"


def test_an_export_that_fails_leaves_the_last_one_whole(out):
    before = contents(folder := export(out, "coco").folder)
    for path in (out.parent / "photos").iterdir():
        path.unlink()
    with pytest.raises(ToonfitError, match="None of the photos can be read"):
        export(out, "coco")
    assert contents(folder) == before


def test_photos_that_changed_since_the_run_are_named_and_left_out(tmp_path, monkeypatch, command):
    photos = [PHOTOS["sure"], PHOTOS["weak"], replace(PHOTOS["mixed"], stamp="1-2-3")]
    out = write_results(tmp_path, monkeypatch, photos)
    Image.new("RGB", (9, 9)).save(tmp_path / "photos" / "weak.png")
    status, said, warned = command("export", out, "--format", "coco", "-o", tmp_path / "coco")
    assert (status, "weak.png" in warned, "Left out 2 photos" in said) == (3, True, True)
    assert [one["photo"] for one in json.loads((tmp_path / "coco/annotations.json").read_text())["images"]] == [
        "sure.png"
    ]


def test_a_scale_for_each_photo(out, command):
    scales = out.parent / "scales.csv"
    scales.write_text("Image;Scale\nsure.png;0,5\nmixed;2\nphotos\\weak.png;1\nnone.png;\nother.png;3\n")
    assert command("export", out, "--format", "csv", "--scale", scales)[0] == 0
    assert pd.read_csv(out / "exports/csv/measurements.csv").area.tolist() == [400, 6400, 11200, 1600]
    assert refusals(scales, lambda: export(out, "tps", scale=scales), 100) > 40


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("tps --scale 0", "above 0"),
        ("tps --scale nan", "above 0"),
        ("tps --scale 5mm", "neither a number"),
        ("coco --scale 2", "Only tps and csv"),
        ("coco --min-score 0.2", "Localize again"),
        ("coco --min-score 0.99", "raise --max-unlabelled"),
        ("csv --min-score 0.99", "nothing to export"),
        ("tps --named-only", "no named landmarks"),
    ],
)
def test_a_request_that_cannot_be_met_gets_one_line(out, monkeypatch, command, arguments, complaint):
    write_results(out.parent, monkeypatch, PHOTOS.values(), [model("kite", NAMES[:4])])
    status, _, warned = command("export", out, "--format", *arguments.split())
    assert (status, complaint in warned, warned.count("\n")) == (1, True, 1)
    assert not (out / "exports").exists()


def test_corrections_outlast_a_real_run_and_reach_its_export(fish_model, fish_photos, tmp_path):
    results = localize(fish_photos, fish_model, tmp_path / "out", min_score=0, max_instances=1)
    first = next(iter(results))
    Corrections(results).record(first, "accepted")
    localize(fish_photos, fish_model, results.folder, min_score=0, max_instances=2)
    (fish_photos / "1.png").write_bytes((fish_photos / "2.png").read_bytes() * 2)
    done = export(results.folder, "csv")
    table = pd.read_csv(done.folder / "landmarks.csv").query("image == '0.png'")
    assert dict(zip(table.landmark, table.x, strict=True)) == {one.name: one.x for one in first.instances[0].landmarks}
    assert "has changed" in done.left_out["1.png"]


def test_names_stay_distinct_where_case_is_ignored():
    photos = [
        "a.jpg",
        "A.jpg",
        "a.png",
        "a.jpg.png",
        "a_jpg.tif",
        "x/a.jpg",
        "x_a.jpg",
        "a b.jpg",
        "a_b.jpg",
        "é" * 120,
    ]
    for names in flat_stems(photos), nested_names(photos, ".png"):
        assert len({name.casefold() for name in names.values()}) == len(photos)


@pytest.mark.parametrize(
    ("row", "status"), [("site1/sure.png", 1), ("site1/photos/sure.png", 1), ("site2/photos/sure", 0)]
)
def test_a_scale_for_another_folders_photo_is_not_used(tmp_path, monkeypatch, command, row, status):
    out = write_results(tmp_path / "site2", monkeypatch, [PHOTOS["sure"]])
    (tmp_path / "scales.csv").write_text(f"image,scale\n{row},2\n")
    done, _, warned = command("export", out, "--format", "csv", "--scale", tmp_path / "scales.csv")
    assert (done, f"row for {row} is not for" in warned, (out / "exports").exists()) == (
        status,
        bool(status),
        not status,
    )


def test_exporting_yolo_again_removes_the_trainers_label_cache(out, command):
    assert command("export", out, "--format", "yolo-segment")[0] == 0
    labels = out / "exports/yolo-segment/labels"
    for name in ("train.cache", "val.cache", "notes.md"):
        (labels / name).write_text("of the last labels")
    Corrections(open_results(out)).record(PHOTOS["sure"], "corrected", [instance(OTHER)])
    assert command("export", out, "--format", "yolo-segment")[0] == 0
    assert [path.name for path in labels.iterdir() if path.is_file()] == ["notes.md"]


def test_objects_keep_their_numbers_and_predicted_classes_in_every_table(tmp_path, monkeypatch, command):
    male = replace(instance(OTHER), category="male", category_score=0.75)
    out = write_results(tmp_path, monkeypatch, [photo("a.png", instance(BOX, score=0.6), male)])

    def exported(format, *options):
        assert command("export", out, "--format", format, *options)[0] == 0
        return out / "exports" / format

    for name in ("measurements.csv", "landmarks.csv"):
        table = pd.read_csv(exported("csv", "--min-score", 0.8) / name)[["object", "category", "category_score"]]
        assert table.drop_duplicates().to_numpy().tolist() == [[2, "male", 0.75]]
    assert "ID=a.2\nCOMMENT=category male" in (exported("tps", "--min-score", 0.8) / "kite.tps").read_text()
    annotations = json.loads((exported("coco") / "annotations.json").read_text())["annotations"]
    assert [one["attributes"] for one in annotations] == [
        {"object": 1},
        {"object": 2, "category": "male", "category_score": 0.75},
    ]
    assert pd.read_csv(exported("masks") / "objects.csv").set_index("value").category[2] == "male"
    for format, name in {"voc": "Annotations/a.xml", "labelme": "a.json", "svg": "a.svg"}.items():
        assert (exported(format) / name).read_text().count("male") == 1


@pytest.mark.parametrize("format", Format)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_named_only_takes_a_model_without_names_beside_one_with(tmp_path, monkeypatch, command, format):
    gull = instance(OTHER, label="gull", names=NAMES[:4])
    photos = [photo("a.png", instance(BOX), gull), photo("b.png", gull)]
    out = write_results(tmp_path, monkeypatch, photos, [model("kite"), model("gull", NAMES[:4])])
    status, said, warned = command("export", out, "--format", format, "--named-only")
    assert (status, "'gull' has no named landmarks" in warned) == (0, True)
    assert ("1 object in 1 photo" if format == "tps" else "3 objects in 2 photos") in said
    assert not any(b"contour " in data for data in contents(out / "exports").values())


def test_coco_and_voc_have_the_files_that_cvat_looks_for(out):
    coco, voc = export(out, "coco").folder, export(out, "voc").folder
    assert (coco / "annotations/instances_default.json").read_bytes() == (coco / "annotations.json").read_bytes()
    assert len(open_truth(coco).pair(["sure.png", "weak.png"])) == 2
    assert [line.split(":")[0] for line in (voc / "labelmap.txt").read_text().splitlines()] == ["background", "kite"]


def test_numpy_scalars_are_taken_and_wrong_types_are_our_error(out):
    assert export(out, "csv", scale=np.float32(0.5), min_score=np.float32(0.75), seed=np.int64(1)).objects == 2
    for wrong in (
        {"results": None},
        {"format": ["csv"]},
        {"output": 3},
        {"scale": [1]},
        {"min_score": "1"},
        {"seed": 0.5},
    ):
        with pytest.raises(ToonfitError):
            export(**{"results": out, "format": "csv"} | wrong)
