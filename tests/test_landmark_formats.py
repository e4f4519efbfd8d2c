"""Landmark files of other tools. Each sample holds the same points, written out by that tool's conventions."""

import json

import numpy as np
import pytest
from made_results import refusals

from toonfit import ToonfitError
from toonfit.io.inputs import Named
from toonfit.io.landmark_files import MAX_NAMED, read_marks
from toonfit.io.landmark_formats import open_landmarks
from toonfit.io.landmark_formats.semilandmarks import curves_among

# On pictures of 120 x 90. The second point of b.png is missing, and c.png is not among the examples.
POINTS = {"b.png": [(10.5, 20.5), None, (30.5, 70.5)], "a.png": [(15.5, 25.5), (100.5, 40.5), (35.5, 80.5)]}
STUDY = POINTS | {"c.png": [(11, 11), (22, 22), (33, 11)]}
NAMES = ("snout", "tail tip", "fin")

TPS = """LM=3
10.50000 69.50000
-1.00000 -1.00000
30.50000 19.50000
IMAGE=C:\\study\\B.JPG
ID=0
SCALE=0.025000
LM=3
15.50000 64.50000
100.50000 49.50000
35.50000 9.50000
IMAGE=a.png
ID=1
LM=3
11 79
22 68
33 79
IMAGE=c.png
LM=0
IMAGE=d.png
SCALE=2
"""
DLIB = """<?xml version='1.0' encoding='ISO-8859-1'?>
<?xml-stylesheet type='text/xsl' href='image_metadata_stylesheet.xsl'?>
<dataset><name>imglab dataset</name><images>
<image file='train/b.png'><box top='1' left='1' width='99' height='80'>
<part name='1' x='10' y='20'/><part name='10' x='30' y='70'/></box>
<box top='0' left='0' width='119' height='89' ignore='1'>
<part name='1' x='0' y='0'/><part name='2' x='119' y='89'/></box>
</image>
<image file='train/a.png' width='120' height='90'><box top='1' left='1' width='110' height='85'>
<part name='1' x='15' y='25'/><part name='10' x='35' y='80'/><part name='2' x='100' y='40'/></box></image>
<image file='train/c.png'><box top='1' left='1' width='9' height='9'><part name='1' x='11' y='11'/></box></image>
</images></dataset>
"""
DEEPLABCUT = """scorer,me,me,me,me,me,me
bodyparts,snout,snout,tail tip,tail tip,fin,fin
coords,x,y,x,y,x,y
labeled-data\\v\\b.png,10.0,20.0,,,30.0,70.0
labeled-data\\v\\a.png,15.0,25.0,100.0,40.0,35.0,80.0
labeled-data\\v\\c.png,11.0,11.0,22.0,22.0,33.0,11.0
"""
ANIMALS = """scorer,,,me,me,me,me,me,me,me,me,me,me,me,me,me,me,me,me
individuals,,,one,one,one,one,one,one,two,two,two,two,two,two,single,single,single,single
bodyparts,,,snout,snout,tail tip,tail tip,fin,fin,snout,snout,tail tip,tail tip,fin,fin,near,near,far,far
coords,,,x,y,x,y,x,y,x,y,x,y,x,y,x,y,x,y
labeled-data,v,b.png,,,,,,,10.0,20.0,,,30.0,70.0,0,0,119,89
labeled-data,v,a.png,15.0,25.0,100.0,40.0,35.0,80.0,5,5,9,9,5,9,0,0,119,89
labeled-data,v,c.png,11.0,11.0,22.0,22.0,33.0,11.0,,,,,,,,,,
"""


def coco(*more):
    annotations = [
        {"image_id": name, "category_id": 1, "keypoints": [n for p in points for n in ((*p, 2) if p else (0, 0, 0))]}
        for name, points in STUDY.items()
    ]
    images = [{"id": name, "file_name": name, "width": 120, "height": 90} for name in STUDY]
    categories = [{"id": 1, "name": "Cod", "keypoints": NAMES}, {"id": 2, "name": "net", "keypoints": ["p", "q"]}]
    return json.dumps({"images": images, "annotations": [*annotations, *more], "categories": categories}, indent=1)


def labelme(image, *groups):
    shapes = [
        {"label": name, "points": [point], "shape_type": "point", "group_id": group}
        for group, points in enumerate(groups)
        for name, point in zip(NAMES, points, strict=True)
        if point
    ]
    return json.dumps({"shapes": shapes, "imagePath": image, "imageWidth": 120, "imageHeight": 90}, indent=1)


def stereomorph(points, curve=()):
    rows = "".join(
        f"\t\t{name}\t{x}\t{y}\n" for name, (x, y) in zip(NAMES, (p or ("NA", "NA") for p in points), strict=True)
    )
    along = "".join(f"\t\t\t{x}\t{y}\n" for x, y in curve)
    matrix = "type=matrix rownames={} colnames=FALSE nrow={} ncol=2 as.numeric=TRUE "
    back = f"\t\t<back {matrix.format('FALSE', len(curve))}>\n{along}\t\t</back>\n"
    curves = f"\t<curves.pixel type=list>\n{back}\t</curves.pixel>\n"
    return (
        "<shapes type=list>\n\t<scaling.units type=vector names=FALSE length=1 as.numeric=FALSE >mm</scaling.units>\n"
        "\t<scaling type=vector names=FALSE length=1 as.numeric=TRUE >0.025</scaling>\n"
        f"\t<landmarks.pixel {matrix.format('TRUE', 3)}>\n{rows}\t</landmarks.pixel>\n"
        f"\t<landmarks.scaled {matrix.format('TRUE', 1)}>\n\t\tsnout\t1\t-1\n\t</landmarks.scaled>\n"
        f"{curves if curve else ''}</shapes>\n"
    )


TABLE = "image,name,x,y\n" + "".join(
    f"{image},{name},{x},{y}\n"
    for image, points in STUDY.items()
    for name, (x, y) in zip(NAMES, (point or ("NA", "NA") for point in points), strict=True)
)
NUMBERS = ("L1", "L2", "L3")
SAMPLES = {
    "a.tps": (TPS, NUMBERS),
    "european.TPS": (TPS.replace(".5", ",5").replace(".0", ",0").replace("\n", "\r\n"), NUMBERS),
    "typed.txt": (TPS.lower().replace("-1.00000", "NA").replace("=", " = ").replace("0 ", "0,\t"), NUMBERS),
    "outlines.tps": (TPS.replace("ID=1", "OUTLINES=1\nPOINTS=2\n1 2\n3 4\nCOMMENT=LM=2 is unsure"), NUMBERS),
    "a.xml": (DLIB, ("1", "2", "10")),
    "one.csv": (DEEPLABCUT, NAMES),
    "excel.csv": (DEEPLABCUT.replace(",", ";").replace(".0", ",0"), NAMES),
    "several.csv": (ANIMALS, NAMES),
    "a.json": (coco(), NAMES),
    "table.csv": (TABLE, NAMES),
}


def read(path, text=None, **options):
    """The points in order, and the notes."""
    if text is not None:
        path.write_bytes(text.encode())
    notes = []
    marks = read_marks(path, Named(["a.png", "b.png"], lambda _: np.zeros((90, 120))), notes.append, **options)
    return [(image, list(points.items())) for image, points in marks.items()], " ".join(note.text for note in notes)


def expected(names):
    return [(image, [pair for pair in zip(names, own, strict=True) if pair[1]]) for image, own in POINTS.items()]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_points_in_the_users_order(tmp_path, name):
    text, names = SAMPLES[name]
    marks, notes = read(tmp_path / name, text)
    assert marks == expected(names)
    assert "1 picture besides the examples" in notes
    assert ("The largest" in notes) == (name == "several.csv")


@pytest.mark.parametrize("suffix", [".json", ".txt"])
def test_a_folder_with_a_file_for_each_picture(tmp_path, suffix):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    for image, points in STUDY.items():
        text = (
            labelme(f"..\\old\\{image}", [(5, 5), (9, 9), None], points) if suffix == ".json" else stereomorph(points)
        )
        (tmp_path / image).with_suffix(suffix).write_text(text)
    assert read(tmp_path)[0] == expected(NAMES)[::-1]


def test_two_peoples_files_in_one_folder_are_not_mixed(tmp_path):
    (tmp_path / "CollectedData_me.csv").write_text(DEEPLABCUT)
    (tmp_path / "machinelabels-iter0.csv").write_text(DEEPLABCUT.replace("15.0", "16.0"))
    assert read(tmp_path)[0] == expected(NAMES)
    (tmp_path / "CollectedData_you.csv").write_text(DEEPLABCUT.replace("15.0", "16.0"))
    with pytest.raises(ToonfitError, match="has points both in"):
        read(tmp_path)


def test_scales_are_read_also_of_pictures_without_points(tmp_path):
    (tmp_path / "a.tps").write_text(TPS)
    (tmp_path / "e.txt").write_text(stereomorph(POINTS["a.png"]))
    paired = open_landmarks(tmp_path).pair(["a.png", "b.png", "d.png", "e.png"])
    assert {name: one.scale for name, one in paired.items()} == {
        "a.png": None,
        "b.png": 0.025,
        "d.png": 2,
        "e.png": 0.025,
    }


def test_a_point_is_not_lost_to_the_spelling_of_its_type(tmp_path):
    text = labelme("a.png", POINTS["a.png"]).replace('"point"', '"Point "', 1)
    assert read(tmp_path / "a.json", text)[0] == expected(NAMES)[1:]


def test_a_point_that_no_example_has_is_named(tmp_path):
    assert "missing on every example: L2." in read(tmp_path / "a.tps", TPS.replace("100.50000 49.50000", "-1 -1"))[1]


def test_a_key_names_the_points_of_a_tps(tmp_path):
    (tmp_path / "a.key.csv").write_text("number,landmark\n3,fin\n1,snout\n2,tail tip\n")
    assert read(tmp_path / "a.tps", TPS)[0] == expected(NAMES)
    (tmp_path / "a.key.csv").write_text("number,landmark\n1,snout\n")
    with pytest.raises(ToonfitError, match="the key beside it has 1"):
        read(tmp_path / "a.tps")


def test_the_name_chooses_among_classes(tmp_path):
    text = coco({"image_id": "a.png", "category_id": 2, "keypoints": [0, 0, 2, 120, 90, 1]})
    assert read(tmp_path / "a.json", text, label="cod")[0] == expected(NAMES)
    assert read(tmp_path / "a.json", label="net")[0] == [("a.png", [("p", (0, 0)), ("q", (120, 90))])]
    with pytest.raises(ToonfitError, match="Choose one with --name: Cod, net"):
        read(tmp_path / "a.json")


def with_curves(*curves):
    records = (
        f"LM=1\n50 50\nCURVES=1\nPOINTS={len(xs)}\n" + "".join(f"{x} 80\n" for x in xs) + f"IMAGE={name}\n"
        for name, xs in zip("ab", curves, strict=True)
    )
    return "".join(records)


def test_curves_keep_their_points_unless_their_counts_differ(tmp_path):
    marks, notes = read(tmp_path / "a.tps", with_curves([10, 11, 30], [10, 28, 30]))
    assert (marks[0][1], notes) == ([("L1", (50, 40)), ("C1.1", (10, 10)), ("C1.2", (11, 10)), ("C1.3", (30, 10))], "")
    marks, notes = read(tmp_path / "a.tps", with_curves([10, 11, 30], [10, 11, 12, 50]))
    assert [[x for _, (x, _) in points] for _, points in marks] == [[50, 10, 20, 30], [50, 10, 30, 50]]
    assert "C1 to 3" in notes


def test_a_dense_curve_is_spaced_evenly_within_the_limit(tmp_path):
    corner = [(10, y) for y in range(10, 70)] + [(x, 70) for x in range(10, 71)]
    marks, notes = read(tmp_path / "a.txt", stereomorph(POINTS["a.png"], corner))
    points = dict(marks[0][1])
    x, y = np.transpose([points[name] for name in curves_among(points)["back"]])
    assert (len(points), "resampled" in notes) == (MAX_NAMED, True)
    assert x + y == pytest.approx(np.linspace(20, 140, MAX_NAMED - 3))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.tps", TPS.replace("22 68\n", ""), "line 14: LM=3 needs 6 coordinates, but 4 follow"),
        ("a.tps", TPS.replace("LM=3\n11 79\n", "LM=2\n"), "has 2 landmarks, and the first has 3"),
        ("a.tps", TPS.replace("LM=3", "LM3=3"), "three-dimensional"),
        ("a.tps", TPS.replace("IMAGE=c.png\n", ""), "no IMAGE= or ID="),
        ("a.tps", TPS.replace("LM=0\n", ""), "IMAGE= twice"),
        ("a.tps", "IMAGE=b.png\n" + TPS, "comes before LM="),
        ("a.tps", TPS.replace("SCALE=2", "SCALE=-2"), "above 0"),
        ("a.tps", TPS.replace("100.5", "200.5"), "is outside a.png"),
        ("a.tps", "LM=3\n0.3 1.6\n1.5 1.2\n0.8 0.2\nID=a", "before scaling"),
        ("a.tps", "LM=1\n5 5\nIMAGE=other.png", "not one of the"),
        ("a.tps", with_curves([1, 2], [1, 2]).replace("CURVES=1", "CURVES=2"), "but 1 follow"),
        ("a.tps", TPS.replace("ID=1", "COMMENT=reflected left to right; left and right points swapped"), "as-photo"),
        ("a.tps", "1 2\n3 4", "no LM= line"),
        ("a.xml", DLIB[:-30], "not dlib's XML"),
        ("a.xml", '<!DOCTYPE d [<!ENTITY e "e">]><dataset>&e;</dataset>', "not dlib's XML"),
        ("a.csv", DEEPLABCUT.replace("25.0", ""), "line 5, snout: the column y is empty"),
        ("a.csv", DEEPLABCUT.replace("fin", "snout"), "two x columns"),
        ("a.json", coco({"image_id": "a.png", "category_id": 1, "keypoints": [1, 2, 2]}), "need 9 numbers"),
        ("a.json", coco().replace('"height": 90', '"height": 160'), "other proportions"),
        ("a.json", labelme("a.png", *POINTS.values()).replace('"group_id": 1', '"group_id": 0'), "Group ID"),
        ("a.csv", TABLE.replace("snout", "snout.", 1), "Use one spelling"),
        ("a.txt", stereomorph(POINTS["a.png"])[:-30], "cut short"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_file_gets_its_cause(tmp_path, name, text, words):
    with pytest.raises(ToonfitError, match=words):
        read(tmp_path / name, text)


@pytest.mark.parametrize("name", ["a.tps", "a.xml", "several.csv", "a.json", "a.txt"])
def test_a_spoiled_file_is_read_or_named(tmp_path, name):
    text = SAMPLES[name][0] if name in SAMPLES else stereomorph(POINTS["a.png"], [(1, 2), (3, 4), (9, 9)])
    (tmp_path / name).write_text(text)
    assert refusals(tmp_path / name, lambda: read(tmp_path / name))


def test_a_specimen_in_the_corner_of_a_tray_is_not_taken_for_scaled_points(tmp_path):
    corner, middle = (f"LM=3\n{x} {x}\n{x + 20} {x}\n{x} {x + 20}\nIMAGE=a.png\n" for x in (5, 2000))
    (tmp_path / "tray.tps").write_text(corner + middle)
    assert len(open_landmarks(tmp_path / "tray.tps").pictures[0].in_pixels(6000, 4000)) == 2
    (tmp_path / "scaled.tps").write_text(corner)
    with pytest.raises(ToonfitError, match="very corner"):
        open_landmarks(tmp_path / "scaled.tps").pictures[0].in_pixels(6000, 4000)
