"""The review page in headless Chromium: its five parts, used with the keyboard and the mouse."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from reviewing import Client, Page, copy_of, multiplied, reviewed, run_folder
from scenery import contents

import toonfit
from toonfit import search, sketch
from toonfit.base.geometry import fill
from toonfit.exports.exporting import export
from toonfit.review.server import serving

SHAPE = 210, 300
FISH = [(60, 300), (200, 160), (330, 150), (420, 60), (450, 170), (560, 280), (740, 130), (690, 300), (740, 470)]
FISH += [(560, 330), (420, 430), (200, 430), (60, 300)]
HOUSE = [(250, 520), (250, 260), (400, 80), (550, 260), (550, 520), (250, 520)]
STAR = [(400, 60), (540, 520), (160, 230), (640, 230), (260, 520), (400, 60)]


@pytest.fixture(scope="module")
def original(tmp_path_factory, fish_model):
    return run_folder(tmp_path_factory.mktemp("review"), fish_model)


@pytest.fixture
def out(original, tmp_path):
    return copy_of(original, tmp_path)


@pytest.fixture
def page(browser, out):
    with serving(out) as address, Page(browser, address) as page:
        yield page


def area(out, image, inside=None):
    [one] = reviewed(out)[image].result.instances
    mask = fill(map(np.array, one.outline), SHAPE)
    return int((mask if inside is None else mask & fill([np.array(inside)], SHAPE)).sum())


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def test_photos_are_judged_from_the_keyboard_and_undone(page, out):
    order = page.queue()
    assert len(order) == 5
    assert page.photo == order[0]
    for key in "arx":
        page.press(key)
    assert [reviewed(out)[name].verdict for name in order] == ["accepted", "rejected", "absent", None, None]
    expect(page("#tally")).to_have_text("3 of 5 photos reviewed.")

    page.press("u")
    assert (page.photo, reviewed(out)[order[2]].verdict) == (order[2], None)
    page.press("k")
    expect(page(".ghost")).to_have_count(1)
    page.press("a")
    assert reviewed(out)[order[1]].result.instances

    page.reload()
    assert page.queue() == order[2:]
    page.press("Control+z")
    assert (page.photo, reviewed(out)[order[1]].verdict) == (order[1], "rejected")


def test_a_dragged_landmark_lands_where_it_was_dropped_at_any_zoom(page, out, tmp_path):
    page.find("1.png")
    page.press("+", "+")
    assert page("#photo-stage > img").bounding_box()["width"] > 2 * page("#photo-stage").bounding_box()["width"] * 0.8
    [one] = reviewed(out)["1.png"].result.instances
    mark = min(one.landmarks, key=lambda mark: np.hypot(mark.x - 150, mark.y - 105))
    page.drag(page.on_photo([(mark.x, mark.y), (140, 110)]))

    [moved] = [other for other in reviewed(out)["1.png"].result.instances[0].landmarks if other.confidence == 1]
    assert (moved.x, moved.y) == pytest.approx((140, 110), abs=0.3)
    page.press("Shift+ArrowRight", "Shift+ArrowRight")
    [nudged] = [other for other in reviewed(out)["1.png"].result.instances[0].landmarks if other.confidence == 1]
    pixel = 300 / page("#photo-stage > img").bounding_box()["width"]
    assert (nudged.name, nudged.x, nudged.y) == (moved.name, pytest.approx(moved.x + 8 * pixel, abs=0.05), moved.y)

    export(out, "labelme", tmp_path / "labelme")
    shapes = json.loads((tmp_path / "labelme" / "1.json").read_text())["shapes"]
    assert [shape["points"] for shape in shapes if shape["label"] == moved.name] == [[[nudged.x, nudged.y]]]


def test_an_outline_is_redrawn_added_to_cut_and_dragged(page, out):
    page.find("1.png")
    page.press("o")
    for corner in page.on_photo(box(200, 120, 280, 180)):
        page.tab.mouse.click(*corner)
    page.press("Enter")
    assert area(out, "1.png") == area(out, "1.png", box(200, 120, 280, 180)) == 80 * 60

    page.press("b")
    page.drag(page.on_photo(box(160, 140, 220, 160)))
    assert area(out, "1.png") == 80 * 60 + 40 * 20
    page.press("e")
    page.drag(page.on_photo(box(240, 140, 260, 160)))
    assert (area(out, "1.png"), area(out, "1.png", box(240, 140, 260, 160))) == (80 * 60 + 20 * 20, 0)
    page.press("v")
    page.drag(page.on_photo([(240, 118), (240, 98)]))  # beside the landmarks, which lie on it
    assert reviewed(out)["1.png"].result.instances[0].box == pytest.approx((160, 100, 120, 80), abs=0.6)

    page.press("n")
    page.drag(page.on_photo(box(10, 10, 40, 30)))
    assert reviewed(out)["1.png"].result.instances[1].box == pytest.approx((10, 10, 30, 20), abs=0.4)
    page.press("Delete")
    page.press("Delete")
    assert reviewed(out)["1.png"].verdict == "absent"
    page.press(*"uuuuuuu")
    assert reviewed(out)["1.png"].verdict is None


def test_edited_drawings_are_relearned_and_a_named_point_reaches_the_photos(page, out):
    photos = contents(out.parent / "photos")
    page.find("2.png")
    page.press("a", "1")
    expect(page("#drawing-list .outline")).to_have_count(2)
    eye = page.tab.evaluate("fetch('api/drawings?label=fish').then((answer) => answer.json())")["drawings"][0]
    figure = toonfit.open_results(out).models()["fish"].examples[0].figure
    dark = np.argwhere(figure.image.max(axis=2) < 40).mean(axis=0)[::-1]
    page.tab.mouse.click(*page.on_picture("#drawing-stage", [dark], eye["width"])[0])
    page.tab.keyboard.type("<b>eye")
    page.press("Enter", "j", "x", "n")
    page.drag(page.on_pad("#drawing-pad", FISH))
    page.press("Enter")
    expect(page("#drawing-list figcaption")).to_have_text(["1", "2", "pad 1"])
    expect(page("#points")).to_contain_text("<b>eye")

    page.press("3")
    expect(page("#pending")).to_contain_text("photos, and your changes to the drawings of fish")
    page.press("l")
    expect(page("#working")).to_be_visible()
    expect(page("#notes")).to_contain_text("New landmarks: <b>eye.", timeout=600_000)
    expect(page("#pending")).to_have_text("The model has learned all that you have said.")

    examples = toonfit.open_results(out).models()["fish"].examples
    assert {one.figure.name: one.used for one in examples if not one.chosen} == {"1": True, "2": False, "pad 1": True}
    assert reviewed(out)["2.png"].verdict == "accepted"
    errors = []
    for name in ("0.png", "1.png", "2.png", "3.png"):
        true = np.argwhere(np.array(Image.open(out.parent / "photos" / name)).max(axis=2) == 0).mean(axis=0)[::-1]
        [mark] = [mark for mark in reviewed(out)[name].result.instances[0].landmarks if mark.name == "<b>eye"]
        errors.append(np.hypot(mark.x - true[0], mark.y - true[1]))
    assert np.median(errors) < 15  # of a fish 200 pixels long
    page.press("2")
    page.find("1.png")
    expect(page("#photo-stage text")).to_have_text("<b>eye")
    assert contents(out.parent / "photos") == photos

    page.press("3")
    page("#go-back").click()  # the question is dismissed
    page.settle()
    assert "<b>eye" in toonfit.open_results(out).models()["fish"].names
    page.tab.once("dialog", lambda question: question.accept())
    page("#go-back").click()
    expect(page("#toast")).to_contain_text("previous model and its results are back")
    expect(page("#pending")).to_contain_text("Not learned yet")
    assert "<b>eye" not in toonfit.open_results(out).models()["fish"].names


def test_ten_thousand_photos_in_the_queue_and_in_the_scatter_plot(browser, out):
    multiplied(out, 10_000, doubtful="7777.png", stretched="4242.png")
    with serving(out) as address, Page(browser, address) as page:
        assert page.photo == "7777.png"
        expect(page("#tally")).to_have_text("0 of 10,000 photos reviewed.")
        page("#photo-list").evaluate("(list) => list.scrollTo(0, list.scrollHeight)")
        expect(page(".entry[title='7777.png']")).to_have_count(0)
        assert 0 < page(".entry").count() < 30

        page.press("4")
        expect(page("#shape-cards h3")).to_have_text(["Mean shape", "Mode 1", "Mode 2", "Mode 3", "Mode 4"])
        expect(page("#shape-cards")).to_contain_text("of 10,000 objects")
        page.press("j")
        expect(page("#peek")).to_contain_text("4242.png")
        ring = page("#ring").bounding_box()
        page.tab.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
        expect(page("#photo-name")).to_have_text("4242.png")
        expect(page("#photo-stage")).to_be_visible()


def test_sketch_search_ranks_albums_and_photos_and_learns_from_a_confirmed_one(browser, out, tmp_path):
    library, index = tmp_path / "sketches.toonfit", tmp_path / "photos.index"
    for name, corners in (("fish", FISH), ("house", HOUSE)):
        sketch.add(library, [np.array(corners)], name)
    search.index([out.parent / "photos" / name for name in ("0.png", "1.png")], index)

    def draw(corners):
        page.drag(page.on_pad("#sketch-pad", corners))
        expect(page("#matches")).to_have_attribute("aria-busy", "false")

    with serving(out, library=library, index=index) as address, Page(browser, address) as page:
        page.press("5")
        draw(np.array(HOUSE) * (0.8, 0.7))
        expect(page("#albums button")).to_contain_text(["house", "fish"])
        page.press("c")
        draw(STAR)
        runner_up = page("#albums button").last.get_attribute("title")
        page.press("j", "j", "Enter")
        expect(page("#match-examples figure")).to_have_count(1)
        assert sketch.load(library).examples == 2  # opening changes nothing
        page.press("a")
        assert sketch.load(library).examples == 3
        draw(STAR)
        expect(page("#albums button").first).to_have_attribute("title", runner_up)

        expect(page("#indexed button")).to_have_count(2)
        meant = page("#indexed button").last.get_attribute("title")
        page("#indexed button").last.click()
        page.settle()
        page.press("a")
        draw(STAR)
        expect(page("#confirmed button")).to_have_attribute("title", meant)
        expect(page("#confirmed img")).to_have_js_property("naturalWidth", 300)
        Client(address)("indexed.jpg", name=out.parent / "photos" / "2.png", status=404)

        page.tab.on("dialog", lambda question: question.accept())
        for group in ("#confirmed", "#albums"):
            page(f"{group} button").first.click()
            page("#match-examples button").last.click()
            page.settle()
            expect(page("#matches")).to_have_attribute("aria-busy", "false")
        expect(page("#confirmed")).to_have_count(0)
        assert sketch.load(library).examples == 2
        page("#albums button").first.click()
        page("#remove-album").click()
        expect(page("#albums button")).to_have_count(1)


def test_a_change_that_was_not_saved_is_told_and_not_shown(browser, out):
    with serving(out) as address:
        page = Page(browser, address)
        first = page.photo
    page.press("a")
    expect(page("#toast")).to_contain_text("has stopped")
    expect(page("#saving")).to_have_text("Not saved")
    assert (page.photo, page("#verdict").text_content()) == (first, "")
