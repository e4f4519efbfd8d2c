"""What a morphometric analysis needs from an export: order, sides, semilandmarks, scales, PCA, and files R reads."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from made_results import HEIGHT, WIDTH, instance, model, photo, write_results
from msgspec.structs import replace
from PIL import Image
from rulers import MM, SIXTEENTHS, photographed, ruler
from scipy.linalg import svd
from scipy.spatial import procrustes
from tps_readers import read_as_geomorph, read_as_momocs

from toonfit import ToonfitError
from toonfit.base.geometry import rings_of
from toonfit.exports.exporting import export
from toonfit.io.landmark_formats import open_landmarks
from toonfit.store.corrections import box_of
from toonfit.store.results import InstanceResult, LandmarkResult

CENTRE, RADIUS = 60 + 45j, 40
# A disc's points by their angle, in degrees clockwise on screen and so in the model's order. "eye" is inside it.
ANGLES = {
    "contour 0": 0,
    "base": 90,
    "contour 1": 130,
    "left lobe": 200,
    "tip": 270,
    "contour 2": 300,
    "right lobe": 320,
}
ORDER = ["tip", "eye", "base", "right lobe", "left lobe"]


def on_disc(degrees):
    points = CENTRE + RADIUS * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], axis=-1)


def disc_model(order=ORDER):
    made = model("leaf", (*ANGLES, "eye"))
    made.on_contour, made.named_order, made.has_border = np.arange(8) < 7, tuple(order), True
    made.named = np.isin(made.names, order)
    made.shape.mean = np.vstack([on_disc(list(ANGLES.values())), (60, 40)])
    return made


def disc(mirrored=False, turn=0, sides=True, **changes):
    """As results hold it: on a mirrored specimen, the point named left is still on its left."""
    angles = {name: turn + (180 - angle if mirrored else angle) for name, angle in ANGLES.items()}
    if mirrored and sides:
        angles["left lobe"], angles["right lobe"] = angles["right lobe"], angles["left lobe"]
    table = {name: (*on_disc(angle).tolist(), 0.9) for name, angle in angles.items()} | {"eye": (60, 40, 0.9)} | changes
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    rings = [ring.tolist() for ring in rings_of(abs(x + 1j * y - CENTRE) < RADIUS)]
    marks = [LandmarkResult(name, *row, name != "eye") for name, row in table.items()]
    return InstanceResult("leaf", 0.9, mirrored, box_of(rings), rings, marks)


@pytest.fixture
def discs(tmp_path, monkeypatch):
    def write(*instances, order=ORDER):
        photos = [photo(f"{number}.png", one) for number, one in enumerate(instances)]
        return write_results(tmp_path, monkeypatch, photos, [disc_model(order)])

    return write


def points_in(path):
    return [points * (1, -1) + (0, HEIGHT) for _, points in read_as_geomorph(path).values()]


@pytest.mark.parametrize("scale", [None, 0.5])
def test_geomorph_and_momocs_read_any_name(tmp_path, monkeypatch, scale):
    stems = ["HYBRID_01", "SCALE_04", "SALMON_03", "IMAGE_2", "CURVES_POINTS", "ID", "lm=3", "comment=x", "ID/a", "Ok"]
    one = replace(instance((10, 20, 50, 60)), category="SALMON IMAGE CURVE POINTS=3", category_score=1.0)
    out = write_results(tmp_path, monkeypatch, [photo(f"{stem}.jpg", one) for stem in stems])
    folder = export(out, "tps", scale=scale, named_only=True).folder
    expected = np.array([(14, HEIGHT - 36), (46, HEIGHT - 44), (22, HEIGHT - 28)])
    geomorph, momocs = read_as_geomorph(folder / "kite.tps"), read_as_momocs(folder / "kite.tps")
    ids = ["HYBRID_01", "scale_04", "salmon_03", "image_2", "CURVES_POINTS", "ID", "lm_3", "comment_x", "a", "Ok"]
    assert list(geomorph) == ids
    assert [image for image, _ in geomorph.values()] == [f"{name}.jpg" for name in momocs]
    assert [name.lower() for name in momocs] == [stem.lower().replace("=", "_") for stem in stems]
    assert all(points == pytest.approx(expected * (scale or 1)) for _, points in geomorph.values())
    assert all((points == expected).all() and scales == [scale] * bool(scale) for points, scales in momocs.values())
    listed = pd.read_csv(folder / "kite.specimens.csv")
    assert (listed.id.tolist(), listed.image.tolist()) == (ids, [f"{stem}.jpg" for stem in stems])
    assert len(open_landmarks(folder / "kite.tps").pair(listed.image[:6])) == 6


def test_named_points_come_first_in_the_users_order_in_every_export(discs):
    out, names = discs(disc()), [*ORDER, "contour 0", "contour 1", "contour 2"]
    places = np.array([(60, 40) if name == "eye" else on_disc(ANGLES[name]) for name in names])
    folders = {format: export(out, format).folder for format in ("tps", "csv", "coco", "yolo-pose", "labelme", "svg")}
    assert pd.read_csv(folders["tps"] / "leaf.key.csv").to_numpy().tolist() == [
        [number, name, "named" if name in ORDER else "automatic"] for number, name in enumerate(names, 1)
    ]
    assert points_in(folders["tps"] / "leaf.tps")[0] == pytest.approx(places, abs=0.001)
    assert pd.read_csv(folders["csv"] / "landmarks.csv").landmark.tolist() == names
    assert [one["label"] for one in json.loads((folders["labelme"] / "0.json").read_text())["shapes"][1:]] == names
    assert re.findall("<title>(.*?)<", (folders["svg"] / "0.svg").read_text())[2:] == names
    coco = json.loads((folders["coco"] / "annotations.json").read_text())
    assert coco["categories"][0]["keypoints"] == names
    assert np.reshape(coco["annotations"][0]["keypoints"], (-1, 3))[:, :2] == pytest.approx(places, abs=0.01)
    assert [names[start - 1] for start, _ in coco["categories"][0]["skeleton"]] == list(ANGLES)
    settings = yaml.safe_load((folders["yolo-pose"] / "data.yaml").read_text())
    assert (settings["kpt_names"][0], settings["flip_idx"]) == (names, [0, 1, 2, 4, 3, 5, 6, 7])


def test_names_overrule_a_symmetry_that_pairs_left_with_another_point(tmp_path, monkeypatch):
    leaf = disc_model()
    leaf.flip_order = np.array([2, 1, 0, 5, 4, 3, 6, 7])
    out = write_results(tmp_path, monkeypatch, [photo("a.png", disc())], [leaf])
    assert yaml.safe_load((export(out, "yolo-pose").folder / "data.yaml").read_text())["flip_idx"] == [
        *(0, 1, 2, 4, 3),
        *(6, 5, 7),
    ]


def test_a_mirrored_specimen_is_turned_back_with_its_sides_and_curves_swapped(discs):
    out, curves = discs(disc(), disc(mirrored=True)), ["left lobe:tip:3", "base:right lobe:4"]
    folder = export(out, "tps", curves=curves).folder
    plain, turned_back = points_in(folder / "leaf.tps")
    assert turned_back == pytest.approx(plain, abs=0.1)
    as_photographed = points_in(folder / "as-photographed" / "leaf.tps")[1]
    assert as_photographed[[4, 8, 9, 10, 0]] == pytest.approx(on_disc(np.linspace(220, 270, 5)), abs=0.5)
    sizes = pd.read_csv(export(out, "csv", curves=curves).folder / "measurements.csv")
    assert sizes.procrustes_distance.max() < 0.001


def test_sides_that_were_named_by_the_mirrored_pose_are_not_swapped_again(discs):
    folder = export(discs(disc(), disc(mirrored=True, sides=False)), "tps", curves="left lobe:tip:3").folder
    plain, turned_back = points_in(folder / "leaf.tps")
    assert turned_back == pytest.approx(plain, abs=0.1)
    assert "swapped" not in (folder / "leaf.tps").read_text()


@pytest.mark.parametrize(
    ("order", "curve", "start", "end"),
    [
        (ORDER, "tip:right lobe:5", 270, 320),
        (ORDER, "right lobe:tip:5", 320, 270),
        (ORDER, "base:right lobe:tip:5", 90, -90),
        (ORDER, "tip:tip:5", 270, 630),
        (["tip", "base", "left lobe"], "base:tip:5", 90, -90),  # the way that passes no named point
        (["tip", "base"], "base:tip:5", 90, 270),  # two equal ways: clockwise
        (["tip", "base"], "tip:base:5", 270, 450),
        (["tip", "left lobe"], "tip:left lobe:5", 270, 200),  # the shorter way
    ],
)
def test_semilandmarks_lie_evenly_on_the_same_arc_in_any_pose(discs, order, curve, start, end):
    sides = "right lobe" in order
    out = discs(disc(), disc(turn=155), disc(mirrored=True, sides=sides), order=order)
    folder = export(out, "tps", named_only=True, curves=curve).folder
    degrees = np.linspace(start, end, 7)[1:-1]
    for points, turn in zip(points_in(folder / "leaf.tps"), (0, 155, 0), strict=True):
        assert points[len(order) :] == pytest.approx(on_disc(degrees + turn), abs=0.7)
    first, *_, last, _ = curve.split(":")
    path = [order.index(first) + 1, *range(len(order) + 1, len(order) + 6), order.index(last) + 1]
    sliders = pd.read_csv(folder / "leaf.sliders.csv")
    assert (list(sliders), sliders.to_numpy().tolist()) == (
        ["before", "slide", "after"],
        [path[at : at + 3] for at in range(5)],
    )


def test_a_curve_is_missing_if_an_end_is_unsure_or_off_the_outline_or_the_frame_cuts_it(discs):
    cut = disc()
    cut = replace(cut, outline=[[(x + 30 * (x > 95), y) for x, y in cut.outline[0]]])
    out = discs(disc(base=(60, 85, 0.1)), disc(base=(60, 50, 0.9)), cut)
    for points in points_in(export(out, "tps", named_only=True, curves="base:right lobe:9").folder / "leaf.tps"):
        assert np.isnan(points[:, 0]).tolist()[3:] == [False] * 2 + [True] * 9


@pytest.mark.parametrize("x", [59, 61])
def test_a_curve_from_the_foot_of_a_stalk_does_not_go_round_it(discs, x):
    blade = on_disc(np.linspace(91.5, 448.5, 200)).tolist()
    leaf = disc(base=(x, 85, 0.9))
    out = discs(replace(leaf, outline=[[*blade, (61, 85), (61, 87), (85, 87), (85, 89), (59, 89), (59, 85)]]))
    for curve, start, end in (("base:left lobe:5", 91, 200), ("right lobe:base:5", 320, 449), ("base:base:5", 91, 449)):
        points = points_in(export(out, "tps", named_only=True, curves=curve).folder / "leaf.tps")[0]
        assert points[5:] == pytest.approx(on_disc(np.linspace(start, end, 7)[1:-1]), abs=1.5)


def test_the_curves_of_a_tps_slide_between_their_ends(tmp_path, monkeypatch):
    names = ("L1", "C1.1", "C1.2", "C1.3", "C1.4")
    one = instance((10, 20, 50, 60), names=names)
    folder = export(write_results(tmp_path, monkeypatch, [photo("a.png", one)], [model("kite", names)]), "tps").folder
    assert pd.read_csv(folder / "kite.sliders.csv").to_numpy().tolist() == [[2, 3, 4], [3, 4, 5]]
    assert pd.read_csv(folder / "kite.key.csv").kind.tolist() == ["named"] * 2 + ["semilandmark"] * 2 + ["named"]


def test_pc_scores_and_procrustes_distances(discs):
    random = np.random.default_rng(0)
    moves = [
        {name: (*(on_disc(ANGLES[name]) + random.normal(0, 1, 2)).tolist(), 0.9) for name in ("tip", "base")}
        for _ in range(9)
    ]
    lacking = replace(disc(), landmarks=[])
    folder = export(discs(*(disc(**move) for move in moves), lacking), "csv").folder
    sizes, marks = pd.read_csv(folder / "measurements.csv"), pd.read_csv(folder / "landmarks.csv").dropna(subset="x")
    assert sizes.filter(regex="^pc|distance").iloc[-1].isna().all()
    aligned = marks[["procrustes_x", "procrustes_y"]].to_numpy().reshape(9, -1)
    left, values, _ = svd(aligned - aligned.mean(axis=0), full_matrices=False)
    assert abs(sizes[["pc1", "pc2", "pc3"]][:9].to_numpy()) == pytest.approx(abs(left * values)[:, :3], abs=1e-5)
    assert pd.read_csv(folder / "components.csv").share[:3].tolist() == pytest.approx(
        (values**2 / (values**2).sum())[:3], abs=1e-4
    )
    mean = aligned.mean(axis=0).reshape(-1, 2)
    distances = [procrustes(mean, points)[2] ** 0.5 for points in marks[["x", "y"]].to_numpy().reshape(9, -1, 2)]
    assert sizes.procrustes_distance[:9].tolist() == pytest.approx(distances, rel=0.001)


def test_scales_from_a_tps_or_from_two_points_and_a_length(discs, tmp_path):
    out = discs(disc(), disc(tip=(60, 45, 0.9)), disc(tip=(60, 5, 0.1)))
    tps, table = tmp_path / "scales.TPS", tmp_path / "bars.csv"
    tps.write_text("LM=0\nIMAGE=C:\\scans\\0.PNG\nSCALE=0.25\n")
    with pytest.raises(ToonfitError, match=r"no scale for 2 of the photos.*--scale 0\.25"):
        export(out, "csv", scale=tps)
    tps.write_text("".join(f"LM=0\nIMAGE={number}.png\nSCALE={number + 1}\n" for number in range(3)))
    assert export(out, "csv", scale=tps).scales == {"0.png": 1, "1.png": 2, "2.png": 3}
    assert set(export(out, "csv", scale_points="0,0:30,40:10").scales.values()) == {0.2}
    done = export(out, "csv", scale_points="base:tip:20")
    assert (done.scales, list(done.left_out)) == (pytest.approx({"0.png": 0.25, "1.png": 0.5}), ["2.png"])
    table.write_text("image,x1,y1,x2,y2,length\n2.png,10,10,16,18,5\n")
    folder = export(out, "csv", scale=table, scale_points="base:tip:20").folder
    assert pd.read_csv(folder / "measurements.csv").scale.tolist() == pytest.approx([0.25, 0.5, 0.5])


def test_a_photo_whose_ruler_cannot_be_read_is_named_and_left_out(tmp_path, monkeypatch, command):
    (tmp_path / "photos").mkdir()
    for name, scale in {"mm.png": MM, "inch.png": SIXTEENTHS}.items():
        Image.fromarray(pixels := photographed(ruler(scale), 4, 30)).save(tmp_path / "photos" / name)
    photos = [
        replace(photo(name, instance((10, 20, 50, 60))), width=len(pixels), height=len(pixels))
        for name in ("inch.png", "mm.png")
    ]
    out = write_results(tmp_path, monkeypatch, photos)
    status, said, warned = command("export", out, "--format", "csv", "--ruler", "1mm")
    assert (status, "inch.png has no scale" in warned, "Left out 1 photo" in said) == (3, True, True)
    assert pd.read_csv(out / "exports/csv/measurements.csv").area.tolist() == pytest.approx([100], rel=0.005)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("tps --curve base:tip", "FROM:TO:COUNT"),
        ("tps --curve base:tip:0", "FROM:TO:COUNT"),
        ("tps --curve base:tip:tip:3", "another point"),
        ("tps --curve base:top:3", "leaf has tip, eye"),
        ("tps --curve base:eye:3", "'eye' is not on"),
        ("tps --curve base:tip:3 --curve base:tip:4", "same arc"),
        ("coco --curve base:tip:3", "Only tps and csv"),
        ("tps --scale-points base:tip", "two points and a length"),
        ("tps --scale-points base:top:3", "neither two landmarks"),
        ("tps --scale-points base:tip:0", "above 0"),
        ("tps --scale 1 --ruler 1mm", "Give one of"),
        ("tps --ruler 1", "as in 1mm"),
        ("tps --ruler 1mm", "0.png has no scale: found no ruler"),
    ],
)
def test_a_request_that_cannot_be_met_gets_one_line(discs, command, arguments, complaint):
    out = discs(disc())
    status, _, warned = command("export", out, "--format", *arguments.split())
    assert (status, complaint in warned, warned.count("\n"), (out / "exports").exists()) == (1, True, 1, False)
