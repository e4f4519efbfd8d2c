"""The main path in a stock Firefox. Playwright needs a build of its own, so Mozilla's Marionette drives it."""

import shutil
import socket

import numpy as np
import pytest
from reviewing import POINTS, SHIFTS, check_tps, reviewed, write_specimens
from scenery import fish_drawing

from toonfit.base.geometry import resample, rings_of
from toonfit.review.server import serving

marionette_driver = pytest.importorskip("marionette_driver")
ENTER = "\ue006"


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def run(self, script, *arguments):
        return self.driver.execute_script(f"return {script}", arguments, sandbox=None)

    def until(self, condition):
        ignored = marionette_driver.errors.JavascriptException  # the page is being loaded again
        marionette_driver.Wait(self.driver, 600, ignored_exceptions=ignored).until(lambda _: condition())

    def wait_for(self, selector, text=""):
        self.until(
            lambda: self.run("document.querySelector(arguments[0])?.textContent.includes(arguments[1])", selector, text)
        )

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        self.wait_for("body[aria-busy=false]")

    def push(self, selector):
        self.driver.find_element("css selector", selector).click()
        self.settle()

    def type(self, text):
        self.driver.actions.sequence("key", "keyboard").send_keys(text).perform()
        self.settle()

    def drag(self, stage, *points):
        """Through points of a photo that is 300 pixels wide. With one, it is a click."""
        box = self.run("document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", f"{stage} > img")
        first, *others = np.rint(np.array(points) * box["width"] / 300 + (box["x"], box["y"])).astype(int).tolist()
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*first).pointer_down()
        for point in others:
            mouse.pointer_move(*point)
        mouse.pointer_up().perform()
        self.settle()


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    prefs["browser.download.alwaysOpenPanel"] = False
    driver = marionette_driver.marionette.Marionette(
        bin=path, port=port, headless=True, prefs=prefs, workspace=str(tmp_path), gecko_log=str(tmp_path / "gecko.log")
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=900)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_from_photos_alone_to_a_tps_and_the_report(firefox, tmp_path):
    photos, out, tps = write_specimens(tmp_path / "photos"), tmp_path / "out", tmp_path / "fish.tps"
    [ring] = rings_of(fish_drawing()[..., 3] > 0)
    with serving(out, photos=photos, features="classic") as address:
        firefox.driver.navigate(address)
        firefox.settle()
        for image in ("0.png", "1.png"):
            firefox.push(f".entry[title='{image}']")
            firefox.drag("#start-stage", *resample(ring + SHIFTS[image], 30))
            firefox.type("p")
            for name, point in POINTS.items():
                firefox.drag("#start-stage", np.add(point, SHIFTS[image]))
                firefox.type((name if image == "0.png" else "") + ENTER)
        firefox.push("#class-name")
        firefox.type(f"fish{ENTER}")
        firefox.driver.find_element("css selector", "#start [data-key=l]").click()  # the page then reloads
        firefox.wait_for("#tally:has(+ #unfinished:empty)", "0 of 3 photos reviewed.")
        firefox.settle()

        firefox.push(".entry[title='2.png']")
        firefox.type("p")
        firefox.drag("#photo-stage", np.add(POINTS["tail"], SHIFTS["2.png"]))
        firefox.type("t")
        for end in [(20, 195), (220, 195)]:
            firefox.drag("#photo-stage", end)
        firefox.type(f"50{ENTER}")
        firefox.type("7")
        firefox.type("e")
        firefox.push("#downloads a[download='fish.tps']")
        firefox.until(lambda: tps.exists() and tps.stat().st_size)
    check_tps(tps.read_text())
    assert reviewed(out)["2.png"].verdict == "corrected"

    firefox.driver.navigate((out / "report.html").as_uri() + "#photo=2.png")
    firefox.wait_for("#photo text:not(.numbered)")
    assert firefox.run("document.querySelector('#photo circle').getBoundingClientRect().width") == pytest.approx(
        9, abs=3
    )
