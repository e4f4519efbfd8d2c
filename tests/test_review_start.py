"""From a folder of photos to a TPS download in the browser, with no file written by hand."""

import re
import threading
from io import BytesIO

import numpy as np
import pytest
from made_results import rectangle
from PIL import Image
from playwright.sync_api import expect
from reviewing import POINTS, SHIFTS, Client, Page, check_tps, write_specimens
from scenery import contents, fish_drawing

import toonfit
from toonfit.base.geometry import resample, rings_of
from toonfit.pipeline.polygons import overlap
from toonfit.review.server import serving
from toonfit.store.recording import Recording


@pytest.fixture
def photos(tmp_path):
    return write_specimens(tmp_path / "photos")


@pytest.mark.parametrize("touch", [False, True], ids=["mouse", "touch"])
def test_from_photos_alone_to_a_tps_in_real_units(browser, photos, tmp_path, monkeypatch, touch):
    def slowly(recording, result, thumbnail):
        if result.image == "2.png":
            seen.wait(timeout=600)
        add(recording, result, thumbnail)

    def push(selector):
        control = page(f"{selector}:visible")
        control.tap() if touch else control.click()
        page.settle()

    def point_at(stage, points):
        for point in page.on_picture(stage, points, 300):
            page.tab.touchscreen.tap(*point) if touch else page.tab.mouse.click(*point)
        page.settle()

    seen, add, before, out = threading.Event(), Recording.add, contents(photos), tmp_path / "out"
    monkeypatch.setattr(Recording, "add", slowly)
    drawing = BytesIO()
    Image.fromarray(fish_drawing(70)).save(drawing, "PNG")
    [ring] = rings_of(fish_drawing()[..., 3] > 0)
    with serving(out, photos=photos, features="classic") as address, Page(browser, address, has_touch=touch) as page:
        for image in ("0.png", "1.png"):
            push(f".entry[title='{image}']")
            corners = resample(ring + SHIFTS[image], 30)
            point_at("#start-stage", [*corners, corners[0]])
            push("[data-tool=name]")
            for name, point in POINTS.items():
                point_at("#start-stage", [np.add(point, SHIFTS[image])])
                if image == "0.png":
                    page.tab.keyboard.type(name)
                expect(page("#start-naming input")).to_have_value(name)
                page.press("Enter")
        files = {"sketch.png": drawing.getvalue(), "torn.png": b"no picture"}
        page("#drawing-files").set_input_files(
            [{"name": n, "mimeType": "image/png", "buffer": files[n]} for n in files]
        )
        expect(page("#toast")).to_contain_text("Cannot read torn.png")
        page("#class-name").fill("fish")
        page.reload()
        expect(page("#start-tally")).to_have_text("2 examples among 3 photos.")
        expect(page("#dropped .chip")).to_contain_text(["sketch.png"])

        page("#start [data-key=l]").tap() if touch else page("#start [data-key=l]").click()  # the page then reloads
        try:
            expect(page("#unfinished")).to_contain_text(re.compile("[12] photos? so far"), timeout=600_000)
        finally:
            seen.set()
        expect(page("#tally")).to_have_text("0 of 3 photos reviewed.")
        expect(page("#unfinished")).to_be_empty()
        page.settle()
        push("[data-tool=ruler]")
        point_at("#photo-stage", [(20, 195), (220, 195)])
        page.tab.keyboard.type("50")
        page.press("Enter")
        push("nav a[href='#export']")
        push("[data-key=e]")
        with page.tab.expect_download() as download:
            push("#downloads a[download='fish.tps']")
        tps = download.value.path().read_text()
        page("#unit").select_option("own")
        page.press("e")
        expect(page("#toast")).to_contain_text("Your measuring gives no scale for 2 of the photos")
        Client(address)("export/file", name="../../manifest.json", status=404)

    check_tps(tps)
    used = {one.figure.name for one in toonfit.open_results(out).models()["fish"].drawings if one.used}
    assert used == {"drawings/sketch.png", "photos/0.png", "photos/1.png"}
    assert contents(photos) == before
    with serving(out, photos=photos) as address:
        assert Client(address)("start") is None  # the same command now opens the results


def test_a_tap_outlines_a_new_projects_example(browser, photos, tmp_path):
    phone = {"viewport": {"width": 375, "height": 740}, "has_touch": True}
    with serving(tmp_path / "out", photos=photos) as address, Page(browser, address, **phone) as page:
        page.tab.touchscreen.tap(*page.on_picture("#start-stage", [np.add((95, 90), SHIFTS["0.png"])], 300)[0])
        expect(page("#start-list .chip").first).to_have_text("example")
        [example] = Client(address)("start/photo", image="0.png")["instances"]
    [ring] = rings_of(fish_drawing()[..., 3] > 0)
    assert overlap([example["outline"]], [[(ring + SHIFTS["0.png"]).tolist()]]) > 0.7  # perhaps without its fins


def test_a_project_keeps_its_examples_and_refuses_what_it_cannot_use(command, photos, tmp_path):
    def edit(image, kind, status=200, **change):
        return api("start/photo", {"image": image, "edit": {"type": kind, **change}}, status=status)

    assert "did not make" in command("review", photos, "-o", photos, "--no-browser")[2]
    with serving(tmp_path / "out", photos=photos, features="classic") as address:
        api = Client(address)
        for image in ("0.png", "1.png"):
            edit(image, "add", label="", outline=[rectangle(10, 10, 90, 90)])
        for image, name in [("0.png", "b"), ("1.png", "a"), ("0.png", "c"), ("0.png", "b")]:
            edit(image, "landmark", object=0, name=name, x=20, y=20)
        [redrawn] = edit("0.png", "add", label="", outline=[rectangle(10, 10, 50, 50)])["instances"]
        assert (redrawn["box"], len(redrawn["landmarks"])) == ([10, 10, 40, 40], 2)
        assert "beside" in edit("0.png", "landmark", 400, object=0, name="a", x=999, y=9)["error"]
        assert "Classic" in edit("0.png", "click", 400, label="", point=[20, 20])["error"]
        assert "plain file name" in api("start/drawing/remove", "../../../photos/0.png", status=400)["error"]
        api("start/photo.jpg", image="../out/examples.jsonl", status=404)
        edit("1.png", "remove", object=0)
    with serving(tmp_path / "out", photos=photos, features="classic") as address:
        api = Client(address)
        assert api("start")["points"] == ["b", "c"]
        api("start/undo", {})
        assert api("start")["points"] == ["b", "a", "c"]
        (photos / "2.png").replace(photos / "0.png")
        assert api("start")["examples"] == ["1.png"]
