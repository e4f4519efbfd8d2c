"""Outlines of drawings whose true shapes are known, in the forms in which people bring them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import binary_erosion

from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import fill, rings_of, signed_area, transform
from toonfit.landmarks.figure import FIGURE_SIDE
from toonfit.landmarks.tracing.figures import figure_from_mask, trace_drawing
from toonfit.landmarks.tracing.snake import snake

SIZE = (500, 400)
# A beast whose feet nearly touch, so that the space between its legs is a wide bay with a narrow mouth.
BEAST = [
    *[(60, 120), (330, 120), (350, 50), (450, 60), (450, 130), (390, 140), (370, 230), (360, 350), (235, 350)],
    *[(235, 320), (310, 315), (310, 220), (130, 220), (130, 315), (205, 320), (205, 350), (70, 350)],
]
BETWEEN_LEGS = (220, 270)
BROWN, SKY = (150, 90, 40), (126, 200, 227)


def page(colour=(0, 0, 0, 0), size=SIZE):
    image = Image.new("RGBA", size, colour)
    return image, ImageDraw.Draw(image)


def beast(background=(0, 0, 0, 0), colour=BROWN):
    image, pen = page(background)
    pen.polygon(BEAST, fill=colour)
    return image


def opaque(image):
    return np.array(image.getchannel("A")) > 127


def line_art(background="white", colour="black", gap=0, start=0):
    """The beast's outline, lifting the pen for `gap` pixels in every 130."""
    image, pen = page(background)
    corners = np.array([*BEAST, BEAST[0]], float)
    lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
    for at in np.arange(lengths[-1]):
        if (at + start) % 130 >= gap:
            pen.circle([np.interp(at, lengths, axis) for axis in corners.T], 1.5, fill=colour)
    return image


def jpeg(image):
    saved = io.BytesIO()
    image.convert("RGB").save(saved, "JPEG", quality=75)
    return Image.open(saved)


def photographed(image):
    pixels = np.array(image.convert("RGB"), float)
    x, y = np.meshgrid(np.linspace(0, 1, image.width), np.linspace(0, 1, image.height))
    light = (0.6 + 0.35 * x) * (1 - 0.25 * np.exp(-((x - 0.7) ** 2 + (y - 0.9) ** 2) / 0.08))
    noisy = pixels * light[..., None] * (1, 0.95, 0.85) + np.random.default_rng(0).normal(0, 4, pixels.shape)
    return jpeg(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))


def on_table():
    table, pen = page((90, 60, 35))
    pen.polygon([(25, 20), (480, 12), (488, 385), (15, 378)], fill="white")
    table.alpha_composite(line_art((0, 0, 0, 0)))
    return photographed(table)


def ruled():
    paper, pen = page("white")
    for y in range(15, 400, 28):
        pen.line([(0, y), (500, y + 6)], fill=(185, 205, 235), width=2)
    paper.alpha_composite(line_art((0, 0, 0, 0), "navy", gap=12))
    return photographed(paper)


def on_chequers():
    y, x = np.indices(SIZE[::-1]) // 16
    chequers = Image.fromarray(np.where((x + y) % 2, 255, 215).astype(np.uint8))
    return Image.alpha_composite(chequers.convert("RGBA"), beast())


def on_card():
    card, pen = page()
    pen.rectangle((10, 10, 490, 390), fill="white")
    card.alpha_composite(beast())
    return card


def trace(image):
    return trace_drawing("beast.png", np.array(image.convert("RGBA")))


def in_file(figure, size=SIZE):
    return fill([transform(figure.to_source, ring) for ring in rings_of(figure.mask)], size[::-1])


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


FORMS = {
    "transparent": beast,
    "translucent": lambda: beast(colour=(*BROWN, 90)),
    "white on transparent": lambda: beast(colour="white"),
    "on white": lambda: jpeg(beast("white")),
    "pale on white": lambda: beast("white", (238, 238, 238)),
    "on colour": lambda: jpeg(beast(SKY)),
    "on a white card": on_card,
    "line art": line_art,
    "transparent line art": lambda: line_art((0, 0, 0, 0)),
    "line art with gaps wider than the bay's mouth": lambda: line_art(gap=34, start=60),
    "chalk": lambda: line_art((20, 40, 30), "white", gap=12),
    "pencil in uneven light": lambda: photographed(line_art(colour="gray", gap=12)),
    "paint in uneven light": lambda: photographed(beast("white")),
    "on ruled paper": ruled,
    "on a screenshot's chequers": on_chequers,
    "a sheet on a table": on_table,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_shape_on_white(form):
    figure = trace(FORMS[form]())
    found = in_file(figure)
    assert overlap(found, opaque(beast())) > 0.92
    assert not found[BETWEEN_LEGS[::-1]]
    assert (figure.image[binary_erosion(~figure.mask, iterations=3)] == 255).all()
    assert figure.image[figure.mask].min() < 240
    assert figure.note == ""


def test_the_outline_is_a_clockwise_ring_round_the_mask():
    figure = trace(beast())
    assert signed_area(figure.outline) == pytest.approx(figure.mask.sum(), rel=0.005)
    assert max(figure.mask.shape) == FIGURE_SIDE
    assert figure.image.shape == (*figure.mask.shape, 3)
    outline = transform(figure.to_source, figure.outline)
    assert max(np.linalg.norm(outline - corner, axis=1).min() for corner in BEAST) < 3


def test_photographed_paper_turns_white_inside_the_lines_too():
    figure = trace(photographed(line_art()))
    assert np.quantile(figure.image[binary_erosion(figure.mask, iterations=8)], 0.05) > 225


@pytest.mark.parametrize("seed", range(16))
def test_gaps_anywhere_in_a_turned_line_are_bridged(seed):
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 360)
    drawing = line_art(gap=random.uniform(8, 24), start=random.uniform(0, 130))
    truth = beast().rotate(angle, expand=True)
    figure = trace(drawing.rotate(angle, Image.BILINEAR, expand=True, fillcolor="white"))
    assert overlap(in_file(figure, truth.size), opaque(truth)) > 0.9


@pytest.mark.parametrize(
    "place",
    [
        lambda image: image.crop(image.getbbox()),
        lambda image: ImageOps.expand(image, (2500, 10, 10, 1800)),
        lambda image: image.reduce(6),
    ],
    ids=["touching the frame", "in the corner of a large page", "tiny"],
)
def test_any_place_and_size(place):
    placed = place(beast())
    figure = trace(Image.alpha_composite(Image.new("RGBA", placed.size, "white"), placed))
    assert overlap(in_file(figure, placed.size), opaque(placed)) > 0.93
    assert max(figure.mask.shape) == FIGURE_SIDE


def test_an_object_that_takes_most_of_the_frames_edge_is_not_the_background():
    image, pen = page("white", (120, 400))
    shape = [(45, 0), (75, 0), (75, 100), (120, 140), (120, 400), (0, 400), (0, 140), (45, 100)]
    pen.polygon(shape, fill="darkgreen")
    assert overlap(in_file(trace(image), image.size), np.array(image)[..., 0] == 0) > 0.97


def test_coordinates_are_those_of_the_full_size_file():
    figure = trace_drawing("beast.png", np.array(beast()), scale=(4, 3))
    outline = transform(figure.to_source, figure.outline)
    assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx([240, 150, 1804, 1053], abs=5)


@pytest.mark.parametrize("width", [3, 16])
def test_a_head_cut_off_by_a_white_line_stays(width):
    image = beast("white", "black")
    ImageDraw.Draw(image).line([(315, 105), (405, 160)], fill="white", width=width)
    figure = trace(image)
    assert overlap(in_file(figure), opaque(beast())) > 0.97
    assert figure.note == ""


@pytest.mark.parametrize(
    ("background", "colour", "is_hole"),
    [((0, 0, 0, 0), BROWN, True), ((0, 0, 0, 0), "black", True), (SKY, BROWN, True), ("white", BROWN, False)],
)
def test_a_handle_is_a_hole_unless_it_could_be_white_paint(background, colour, is_hole):
    image, pen = page(background)
    pen.ellipse((270, 120, 430, 280), outline=colour, width=25)
    pen.rectangle((80, 70, 310, 340), fill=colour)
    pen.ellipse((150, 150, 230, 230), fill=colour if colour == "black" else "white")
    found = in_file(trace(image))
    assert found[190, 190]
    assert found[200, 360] != is_hole


def test_a_label_cut_out_of_a_silhouette_is_object():
    image, pen = page()
    pen.ellipse((100, 50, 400, 350), fill="black")
    pen.rectangle((190, 150, 310, 250), fill=(0, 0, 0, 0))
    assert in_file(trace(image))[200, 250]


@pytest.mark.parametrize("drawing", [lambda: beast("white"), lambda: line_art(gap=12)], ids=["paint", "line art"])
def test_of_two_objects_the_larger_is_kept_and_noted(drawing):
    image, _ = page("white", (950, 400))
    image.paste(drawing())
    image.paste(drawing().resize((375, 300)), (560, 50))
    figure = trace(image)
    assert overlap(in_file(figure), opaque(beast())) > 0.92
    assert "2 separate objects" in figure.note


@pytest.mark.parametrize("drawing", [lambda: beast("white"), line_art], ids=["paint", "line art"])
def test_specks_and_a_signature_are_ignored(drawing):
    image = drawing()
    pen = ImageDraw.Draw(image)
    pen.text((410, 370), "A. Painter", fill="black", font_size=18)
    for spot in [(8, 8), (200, 60), (480, 250)]:
        pen.circle(spot, 2, fill="black")
    figure = trace(image)
    assert overlap(in_file(figure), opaque(beast())) > 0.92
    assert transform(figure.to_source, figure.outline)[:, 1].max() < 356
    assert figure.note == ""


@pytest.mark.parametrize(
    "blank",
    [page()[0], page("white")[0], page(SKY)[0], photographed(page("white")[0]), page("black", (1, 1))[0]],
    ids=["transparent", "white", "colour", "photographed", "one pixel"],
)
def test_a_blank_drawing_is_named(blank):
    with pytest.raises(ToonfitError, match=r"beast\.png.*blank"):
        trace(blank)


@pytest.mark.parametrize("seed", range(24))
def test_any_scribble_gives_a_figure_or_a_clear_error(seed):
    random = np.random.default_rng(seed)
    size = tuple(int(side) for side in random.choice([1, 3, 20, 150, 600], 2))
    image, pen = page(tuple(random.choice([0, 255], 4)), size)
    for _ in range(random.choice([1, 2, 10, 300])):
        start = random.uniform(0, size)
        pen.line([*start, *(start + random.normal(0, 30, 2))], fill="red", width=int(random.integers(1, 4)))
    try:
        figure = trace(image)
    except ToonfitError as error:
        assert "blank" in str(error)
    else:
        assert figure.mask.any()
        assert signed_area(figure.outline) > 0


def test_the_snake_finds_a_circle_between_the_pixels():
    y, x = np.indices((200, 200)) + 0.5
    outline = snake(np.hypot(x - 90.3, y - 101.6) < 60)
    assert np.abs(np.linalg.norm(outline - (90.3, 101.6), axis=1) - 60).max() < 0.5


def test_a_photo_keeps_its_surroundings():
    photo, truth = np.array(beast(SKY).convert("RGB")), opaque(beast())
    figure = figure_from_mask("beast.jpg", photo, truth)
    assert not figure.drawn
    assert tuple(figure.image[0, 0]) == SKY
    assert tuple(np.median(figure.image[figure.mask], axis=0)) == BROWN
    assert overlap(in_file(figure), truth) > 0.98
    with pytest.raises(ToonfitError, match=r"beast\.jpg"):
        figure_from_mask("beast.jpg", photo, np.zeros_like(truth))
