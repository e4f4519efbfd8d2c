"""Drawings as they are found: in a frame or a window, with labels, or in hairlines on a large page."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import distance_transform_edt

from toonfit.base.geometry import fill, transform
from toonfit.io.images import read_drawing
from toonfit.landmarks.tracing.figures import trace_drawing

SIZE = (800, 640)
TURN = np.linspace(0, 2 * np.pi, 90, endpoint=False)
LEAF = (400, 330) + (170 + 35 * np.cos(5 * TURN) + 20 * np.sin(2 * TURN))[:, None] * np.c_[np.cos(TURN), np.sin(TURN)]
CALLOUTS = {"apex": ((570, 335), (690, 300)), "vein": ((400, 300), (500, 80)), "left lobe": ((280, 250), (140, 130))}


def leaf(background="white", paint=None, furnish=lambda pen: None):
    image = Image.new("RGBA", SIZE, background)
    pen = ImageDraw.Draw(image)
    furnish(pen)
    pen.polygon(LEAF.ravel().tolist(), paint, None if paint else "black", 3)
    return image


def jpeg(image):
    image.convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=80)
    return Image.open(saved)


def assert_follows(source, shape=LEAF, size=SIZE):
    """The outline overlaps the shape and nowhere strays from it. Gives the figure's note."""
    picture = read_drawing(source)
    figure = trace_drawing("leaf", picture.pixels, picture.scale)
    outline = transform(figure.to_source, figure.outline)
    zoom = SIZE[0] / size[0]
    true, found = (fill([ring * zoom], (round(size[1] * zoom), SIZE[0])) for ring in (shape, outline))
    assert (true & found).sum() / (true | found).sum() > 0.93
    assert distance_transform_edt(~true)[found].max() < 12
    return figure.note


def box(*insets, width=2, radius=0):
    return lambda pen: [pen.rounded_rectangle((n, n, 799 - n, 639 - n), radius, None, "black", width) for n in insets]


def window(pen):
    pen.rectangle((30, 20, 770, 620), "white", "gray")
    pen.rectangle((30, 20, 770, 70), "gainsboro")
    pen.rectangle((30, 70, 130, 620), (50, 50, 55))
    pen.text((300, 35), "leaf.png - Viewer", "black", font_size=18)
    for x in (50, 75, 100):
        pen.circle((x, 45), 7, "tomato")


def axes(pen):
    box(60)(pen)
    for x in range(100, 740, 100):
        pen.line((x, 579, x, 588), "black", 2)
        pen.text((x, 595), str(x), "black", font_size=14, anchor="mt")


def scanned(image):
    light = np.linspace(0.7, 1, SIZE[0])[:, None]
    pixels = np.array(image.convert("RGB")) * light + np.random.default_rng(0).normal(0, 3, (*SIZE[::-1], 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


FRAMED = {
    "boxed": lambda: leaf(furnish=box(10)),
    "boxed twice, as JPEG": lambda: jpeg(leaf(furnish=box(10, 22))),
    "boxed on transparent": lambda: leaf((0, 0, 0, 0), furnish=box(10)),
    "a broad rounded box": lambda: leaf(paint="green", furnish=box(20, width=12, radius=30)),
    "a border at the edge": lambda: leaf(paint="green", furnish=box(0, width=1)),
    "a dark border at the edge": lambda: leaf(furnish=box(0, width=25)),
    "a coloured panel": lambda: leaf(furnish=lambda pen: pen.rectangle((60, 40, 740, 600), "lightblue")),
    "axes": lambda: leaf(furnish=axes),
    "scanned askew": lambda: scanned(
        leaf(furnish=lambda pen: pen.polygon([30, 20, 780, 35, 768, 620, 18, 605], None, "black", 3))
    ),
    "a title bar": lambda: leaf(furnish=lambda pen: pen.rectangle((0, 0, 800, 90), "dimgray")),
    "a window": lambda: leaf((0, 0, 0, 0), furnish=window),
    "a window on a desktop": lambda: jpeg(leaf("steelblue", "green", window)),
}


@pytest.mark.parametrize("form", FRAMED)
def test_a_frame_is_not_the_object(form):
    assert "rectangle" not in assert_follows(FRAMED[form]())


def labelled(image, width=2, gap=6, letters=False, elbows=False):
    pen = ImageDraw.Draw(image)
    for number, (text, (target, end)) in enumerate(CALLOUTS.items()):
        side = 1 if end[0] > 400 else -1
        shoulder = (end[0] + side * 30 * elbows, end[1])
        pen.line([target, end, shoulder], "black", width)
        at = (shoulder[0] + side * gap, end[1])
        pen.text(at, "a12"[number] if letters else text, "black", font_size=20, anchor="lm" if side > 0 else "rm")
    pen.line((330, 570, 470, 570), "black", 4)
    pen.text((400, 578), "5 mm", "black", font_size=18, anchor="mt")
    pen.text((40, 30), "B", "black", font_size=40)
    return image


LABELLED = {
    "line art": lambda: labelled(leaf()),
    "paint": lambda: labelled(leaf(paint="green")),
    "transparent": lambda: labelled(leaf((0, 0, 0, 0), "green"), width=1),
    "JPEG": lambda: jpeg(labelled(leaf())),
    "touching their lines": lambda: labelled(leaf(), gap=-1),
    "single letters": lambda: labelled(leaf(), letters=True),
    "elbows": lambda: labelled(leaf(), elbows=True),
    "in a frame": lambda: labelled(leaf(furnish=box(8))),
    "scanned": lambda: scanned(labelled(leaf())),
}


@pytest.mark.parametrize("form", LABELLED)
def test_labels_leader_lines_and_a_scale_bar_are_not_the_object(form):
    assert "labels" in assert_follows(LABELLED[form]())


def test_an_antenna_stays_beside_labelled_lines():
    image = labelled(leaf(paint="green"))
    ImageDraw.Draw(image).line((280, 420, 130, 500), "black", 3)
    figure = trace_drawing("leaf", np.array(image))
    assert np.linalg.norm(transform(figure.to_source, figure.outline) - (130, 500), axis=1).min() < 6


def test_a_screen_with_a_picture_on_it_stays_part_of_its_laptop():
    image = leaf(paint="green", furnish=lambda pen: pen.rectangle((130, 60, 670, 570), "white", "black", 14))
    ImageDraw.Draw(image).polygon([130, 570, 670, 570, 780, 625, 20, 625], "gray")
    laptop = np.array([[130, 60], [670, 60], [670, 570], [780, 625], [20, 625], [130, 570]])
    assert assert_follows(image, laptop) == ""


@pytest.mark.parametrize(
    ("background", "colour", "zoom", "side"),
    [("white", "black", 8, 6400), ("white", "gray", 2, 6400), ((0, 0, 0, 0), "black", 4, 5000)],
)
def test_hairlines_on_a_large_page(background, colour, zoom, side):
    image = Image.new("RGBA", (side, side * 4 // 5), background)
    pen = ImageDraw.Draw(image)
    pen.polygon((LEAF * zoom).ravel().tolist(), None, colour, 1)
    pen.text((side - 500, 60), "Fig", "black", font_size=120)
    assert_follows(image, LEAF * zoom, image.size)


@pytest.mark.parametrize("extra", ["", '<rect x="700" y="20" width="20" height="20"/>'])
@pytest.mark.parametrize("page", ["none", "white"])
def test_hairlines_in_an_svg(tmp_path, page, extra):
    line = f'<polygon points="{" ".join(map(str, LEAF.ravel()))}" fill="none" stroke="black" stroke-width="0.05"/>'
    body = f'<rect width="800" height="640" fill="{page}"/>{line}{extra}'
    (tmp_path / "a.svg").write_text(f'<svg viewBox="0 0 800 640">{body}</svg>')
    assert_follows(tmp_path / "a.svg")


def test_a_doubtful_outline_names_the_file(tmp_path, command):
    page = Image.new("RGB", SIZE, "white")
    ImageDraw.Draw(page).rectangle((50, 50, 700, 500), None, "black", 3)
    page.save(tmp_path / "box.png")
    ImageOps.expand(leaf(paint="green").reduce(8), 400, "white").save(tmp_path / "dot.png")
    warned = command("learn", tmp_path, "--features", "classic", "-o", tmp_path / "a.toonfit")[2]
    assert "box.png: was traced as a plain rectangle" in warned and "dot.png: was traced as a speck" in warned
