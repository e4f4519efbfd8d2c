"""The viewer of report.html and worst.html, opened as files in headless Chromium."""

import json
import shutil

import pytest
from instant import search_instantly, write_photo
from made_results import rectangle
from playwright.sync_api import expect
from reviewing import Client

import toonfit
from toonfit.review.server import serving
from toonfit.viz import report

NAMES = ["keep #1 100%.jpg", "keep é.jpg", "other.jpg"]


@pytest.fixture
def out(tmp_path, fish_model, monkeypatch):
    search_instantly(monkeypatch)
    for number, name in enumerate(NAMES):
        write_photo(tmp_path / "photos" / name, number + 10)
    return toonfit.localize(tmp_path / "photos", fish_model, tmp_path / "out").folder


@pytest.fixture
def tab(browser):
    tab, faults = browser.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    yield tab
    tab.close()
    assert faults == []


def test_the_viewer_zooms_and_steps_on_the_originals_and_the_address_keeps_the_state(tab, out, fish_model):
    tab.goto((out / "report.html").as_uri())
    tab.select_option("#order", "name")
    tab.fill("#filter", "keep")
    tab.click("#cards a")
    expect(tab.locator("#photo image")).to_have_attribute("href", (out.parent / "photos" / NAMES[0]).as_uri())
    assert tab.locator("#photo path").first.get_attribute("d") == "M10,5,50,5,50,35,10,35Z"
    name = tab.locator("#photo text").first
    expect(name).to_be_hidden()
    tab.check("#all-names")
    expect(name).to_have_text(fish_model.names[0])
    sizes = [tab.locator("#photo image").bounding_box()["width"], name.bounding_box()["width"]]
    tab.keyboard.press("+")
    zoomed = [tab.locator("#photo image").bounding_box()["width"], name.bounding_box()["width"]]
    assert zoomed == pytest.approx([1.5 * sizes[0], sizes[1]], rel=0.05)

    tab.keyboard.press("ArrowRight")
    tab.reload()
    expect(tab.locator("#shown b")).to_have_text(NAMES[1])
    expect(tab.locator("#later")).to_be_disabled()
    tab.go_back()
    expect(tab.locator("#viewer")).to_be_hidden()
    assert tab.locator("figcaption span").all_text_contents() == NAMES[:2]
    assert (tab.input_value("#order"), tab.input_value("#filter")) == ("name", "keep")


def test_it_shows_what_review_said_and_falls_back_on_the_thumbnail(tab, out):
    with serving(out) as address:
        Client(address).edit(NAMES[1], "judge", verdict="rejected")
        Client(address).edit(NAMES[2], "outline", object=0, outline=[rectangle(12, 5, 53, 35)])
    tab.goto((out / "report.html").as_uri() + "#order=name&photo=other.jpg")
    captions = ["2 fish", "2 fish; rejected in review", "2 fish; corrected in review"]
    expect(tab.locator("figcaption small")).to_have_text(captions)
    assert "53,35" in tab.locator("#photo path").first.get_attribute("d")
    shutil.rmtree(out.parent / "photos")
    tab.click("#earlier")
    expect(tab.locator("#shown")).to_contain_text("This is the thumbnail")
    assert "/thumbnails/" in tab.locator("#photo image").get_attribute("href")


def test_the_worst_photos_open_on_the_originals_with_the_truth(tab, out, command):
    polygon = {"image_id": 1, "segmentation": [[20, 10, 60, 10, 60, 40, 20, 40]]}
    truth = {"images": [{"id": 1, "file_name": NAMES[2]}], "annotations": [polygon]}
    (out.parent / "truth.json").write_text(json.dumps(truth))
    assert command("evaluate", out, "--truth", out.parent / "truth.json", "-o", out.parent / "scores")[0] == 0
    tab.goto((out.parent / "scores" / "worst.html").as_uri())
    tab.click("#cards a")
    expect(tab.locator("#photo image")).to_have_attribute("href", (out.parent / "photos" / NAMES[2]).as_uri())
    box = tab.locator("#photo path.true").evaluate(
        "(path) => ['x', 'y', 'width', 'height'].map((n) => path.getBBox()[n])"
    )
    assert box == [20, 10, 40, 30]


def test_a_small_objects_landmarks_appear_on_zooming_in_and_only_in_view(tab, out, fish_model):
    tab.set_viewport_size({"width": 130, "height": 900})
    tab.goto((out / "report.html").as_uri() + "#photo=other.jpg")
    expect(tab.locator("#photo path")).to_have_count(2)
    expect(tab.locator("#photo circle")).to_have_count(0)
    tab.keyboard.press("+")
    expect(tab.locator("#photo circle")).to_have_count(2 * len(fish_model.names))
    for _ in range(5):
        tab.keyboard.press("+")
    expect(tab.locator("#photo circle")).to_have_count(0)


def test_past_its_budget_the_report_holds_no_further_outlines(out, monkeypatch):
    monkeypatch.setattr(report, "MAX_POINTS", 1)
    report.write_report(toonfit.open_results(out))
    assert (out / "report.html").read_text().count("../photos/") == 1
