"""The ways to learn, and the files that they read."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from scenery import damaged, fish_drawing, fish_photo, write_fish_drawings

import toonfit
from toonfit import ToonfitError
from toonfit.base.geometry import fill
from toonfit.io.inputs import MAX_DRAWINGS, named
from toonfit.io.landmark_files import MAX_NAMED, read_marks
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.tables import read_table, write_table
from toonfit.pipeline import learner, pool
from toonfit.transfer.retrain import POOL_LIMIT

CLASSIC = "--features", "classic"
POINTS = {"slim.png": {"nose": (20, 80), "eye": (55.5, 68)}}
CSV = "drawing,name,x,y\nslim.png,nose,20,80\nslim.png,eye,55.5,68\n"


@pytest.fixture
def drawings(tmp_path):
    return write_fish_drawings(tmp_path / "cod")


@pytest.fixture
def phase_two(monkeypatch):
    """What phase II is given, in place of running it."""
    given = {}

    def spy(model, scenes, **options):
        given.update(options, model=model, names=[scene.name for scene in scenes])
        return model

    monkeypatch.setattr(learner, "retrain", spy)
    return given


def labelme(zoom=1, **changes):
    shapes = [
        {"label": name, "points": [[x * zoom, y * zoom]], "shape_type": "point"}
        for name, (x, y) in POINTS["slim.png"].items()
    ]
    file = {"shapes": shapes, "imagePath": "..\\cod\\slim.png", "imageWidth": 240 * zoom, "imageHeight": 160 * zoom}
    return json.dumps(file | changes)


def marks_in(drawings, name, text):
    (drawings.parent / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_marks(drawings.parent / name, named(drawings, find_drawings))


def test_inspect_gives_outlines_and_named_points_in_the_files_pixels(drawings, tmp_path, command):
    large = Image.fromarray(fish_drawing()).resize((2880, 1920))
    large.save(drawings / "slim.png")
    (tmp_path / "points.csv").write_text("drawing,name,x,y\nslim.png,eye,660,816\n")
    assert command("learn", drawings, *CLASSIC, "--landmarks", tmp_path / "points.csv", "-o", tmp_path / "m")[0] == 0
    summary = json.loads(command("inspect", tmp_path / "m", "--json")[1])
    assert summary["label"] == "cod" and [d["file"] for d in summary["drawings"] if d["used"]] == [
        "deep.png",
        "slim.png",
    ]
    found, drawn = fill(summary["drawings"][1]["outline"], (1920, 2880)), np.array(large)[..., 3] > 127
    assert (found & drawn).sum() / (found | drawn).sum() > 0.95
    eye = summary["landmarks"].index({"name": "eye", "on_contour": False, "named": True, "error": None})
    assert summary["drawings"][1]["landmarks"][eye] == pytest.approx([660, 816], abs=3)


def test_blank_and_unreadable_drawings_are_named_and_left_out(drawings, tmp_path, command):
    Image.new("RGB", (99, 99), "white").save(drawings / "white.png")
    (drawings / "broken.svg").write_text("<svg")
    status, output, error = command("learn", drawings, *CLASSIC, "--upright", "--no-mirror", "-o", tmp_path / "m")
    assert status == 3 and "2 drawings" in output
    assert "broken.svg" in error and "white.png" in error and "left out" in error
    summary = toonfit.inspect(tmp_path / "m")
    assert (summary.upright, summary.mirror) == (True, False)
    status, _, error = command("learn", drawings / "white.png", *CLASSIC, "-o", tmp_path / "none")
    assert status == 1 and "white.png" in error and error.count("\n") == 1


def test_too_many_drawings_are_refused_before_any_is_read():
    with pytest.raises(ToonfitError, match=f"limit of {MAX_DRAWINGS}"):
        toonfit.learn([np.zeros(0)] * (MAX_DRAWINGS + 1), features="classic")


def test_a_pool_without_the_thing_is_reported(fish_model, phase_two):
    notes = []
    toonfit.learn(start=fish_model, photos=[fish_photo(0)], notify=notes.append)
    assert "None of the 1 photos tried shows fish" in notes[0].text


def test_a_huge_pool_is_sampled_by_seed_and_keeps_the_advised(fish_model, tmp_path, phase_two):
    Image.new("RGB", (8, 8)).save(tmp_path / "0.png")
    for number in range(1, 1000):
        os.link(tmp_path / "0.png", tmp_path / f"{number}.png")
    samples = []
    for seed in (0, 0, 1):
        toonfit.learn(start=fish_model, photos=tmp_path, seed=seed)
        samples.append(phase_two["names"])
        assert len(samples[-1]) == POOL_LIMIT
    assert samples[0] == samples[1] != samples[2]
    toonfit.learn(start=fish_model, photos=tmp_path, accepted=["777.png"])
    assert phase_two["names"] == ["777.png"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "\ufeff1.png\r\n\r\n photos/3.png \r\n1.png"), ("a.csv", "score;Image\n0,9;1.png\n0,8;3.png\n")],
)
def test_accepted_photos_are_the_only_ones_chosen(fish_model, fish_photos, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    summary = toonfit.inspect(toonfit.learn(start=fish_model, photos=fish_photos, accepted=tmp_path / name))
    assert sorted(photo.file for photo in summary.photos) == ["1.png", "3.png"]


def test_an_accepted_photo_that_is_not_there_is_named(fish_photos):
    with pytest.raises(ToonfitError, match=r"'9\.png', which is not one of the photos"):
        pool.accepted_in(["1.png", "9.png"], named(fish_photos, find_photos))


def test_true_outlines_reach_phase_two_in_the_scenes_pixels(fish_model, fish_photos, tmp_path, phase_two):
    Image.fromarray(fish_photo(0)).resize((2048, 1024)).save(fish_photos / "0.png")
    truth = {
        "images": [{"id": 0, "file_name": "0.png"}, {"id": 1, "file_name": "1.png"}],
        "categories": [{"id": 1, "name": "fish"}, {"id": 2, "name": "weed"}],
        "annotations": [
            {"id": 1, "image_id": 0, "category_id": 1, "segmentation": [[200, 100, 600, 100, 600, 300, 200, 300]]},
            {"id": 2, "image_id": 1, "category_id": 2, "segmentation": [[0, 0, 50, 0, 50, 50]]},
        ],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    toonfit.learn(start=fish_model, photos=fish_photos, outlines=tmp_path / "truth.json")
    expected = np.zeros((512, 1024), bool)
    expected[50:150, 100:300] = True
    assert {name: hint.present for name, hint in phase_two["hints"].items()} == {"0.png": True, "1.png": False}
    assert (phase_two["hints"]["0.png"].mask == expected).all()


def test_run_gives_each_subfolder_its_model_and_points_and_skips_the_drawings(fish_photos, tmp_path):
    for label in ("cod", "carp"):
        write_fish_drawings(fish_photos / "drawings" / label)
    points = {"cod/slim.png": POINTS["slim.png"]}
    results = toonfit.run(fish_photos / "drawings", fish_photos, tmp_path / "out", landmarks=points, features="classic")
    assert {label: "nose" in model.names for label, model in results.models().items()} == {"carp": False, "cod": True}
    assert len(list(results)) == 4


def test_with_several_classes_true_outlines_teach_only_the_class_that_they_name(fish_photos, tmp_path, monkeypatch):
    for label in ("cod", "carp"):
        write_fish_drawings(tmp_path / "drawings" / label)
    shape = {"label": "Cod", "points": [[20, 10], [60, 10], [60, 30]]}
    (tmp_path / "0.json").write_text(json.dumps({"shapes": [shape], "imagePath": "0.png"}))
    Image.new("1", (300, 210)).save(tmp_path / "0.png")
    hinted = {}
    monkeypatch.setattr(
        learner, "retrain", lambda model, _, hints, **__: hinted.update({model.label: list(hints)}) or model
    )
    arguments = tmp_path / "drawings", fish_photos, tmp_path / "out"
    toonfit.run(*arguments, outlines=tmp_path / "0.json", features="classic")
    assert hinted == {"carp": [], "cod": ["0.png"]}
    with pytest.raises(ToonfitError, match="names no classes"):
        toonfit.run(*arguments, outlines=tmp_path / "0.png", features="classic")


def test_learn_asks_whether_subfolders_show_one_thing(tmp_path):
    for style in ("pen", "paint"):
        write_fish_drawings(tmp_path / style)
    with pytest.raises(ToonfitError, match="2 subfolders"):
        toonfit.learn(tmp_path, features="classic")
    assert len(toonfit.inspect(toonfit.learn(tmp_path, name="cod", features="classic")).drawings) == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CSV),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n\r\n") + ",,,\r\n"),
        ("a.csv", CSV.replace(",", ";").replace("55.5", "55,5")),
        ("a.tsv", CSV.replace(",", "\t")),
        ("a.csv", "Points on a cod,,,\n\n" + CSV),
        ("a.csv", 'Y, X, Name, Drawing, Remark\n80, 20, "nose", cod/slim.png, "a, b"\n68, 55.5, eye, cod/slim.png'),
        ("a.JSON", labelme()),
        ("a.json", labelme(zoom=4)),
    ],
)
def test_landmark_files_as_people_save_them(drawings, name, text):
    assert marks_in(drawings, name, text) == POINTS


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "", "has no column drawing"),
        ("a.csv", "drawing,name,x,y\n", "has no points"),
        ("a.csv", CSV.replace("55.5", "55,5"), "line 3: there are more cells"),
        ("a.csv", CSV.replace("55.5", "nan"), "line 3: x is 'nan'"),
        ("a.csv", CSV.replace("55.5", "555"), "is outside slim.png"),
        ("a.csv", CSV.replace("eye", "nose"), "marked twice"),
        ("a.csv", CSV.replace("slim", "thin"), "not one of the drawings"),
        ("a.csv", b"PK\3\4\0\0" + CSV.encode(), "not text"),
        ("a.csv", CSV + "".join(f"slim.png,{n},9,9\n" for n in range(MAX_NAMED)), "over the limit"),
        ("a.json", labelme(imageHeight=240), "other proportions"),
        ("a.json", "[]", "not a LabelMe file"),
    ],
)
def test_a_faulty_landmark_file_gets_its_cause(drawings, name, text, words):
    with pytest.raises(ToonfitError, match=words):
        marks_in(drawings, name, text)


@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.json", labelme())])
def test_a_damaged_landmark_file_gives_points_on_the_drawing_or_an_error(drawings, name, text):
    for data in damaged(text.encode(), 200):
        try:
            points = marks_in(drawings, name, data)
        except ToonfitError as error:
            assert name in str(error)
        else:
            assert all(-5 < x < 245 and -5 < y < 165 for marks in points.values() for x, y in marks.values())


def test_text_never_becomes_a_formula_and_reads_back(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "'=a", "'quoted'", "a,b"]
    write_table(tmp_path / "a.csv", ["name", "x"], [(name, -1.5) for name in names])
    assert not any(line[0] in "=+-@" for line in (tmp_path / "a.csv").read_text().splitlines())
    rows = read_table(tmp_path / "a.csv", ["name", "x"])
    assert [(row.text("name"), row.number("x")) for row in rows] == [(name, -1.5) for name in names]
