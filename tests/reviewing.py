"""Results folders to review, and ways to use the review page and its endpoints."""

import json
import os
import re
import shutil
import time
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import expect
from scenery import fish_drawing, fish_photo, write_fish_photos

import toonfit
from toonfit.store.corrections import Corrections
from toonfit.store.result_lines import encode_result
from toonfit.store.results import RESULTS_FILE

ODD_NAME = "sub/<img src=x> & 100% #é?.png"
SHIFTS = {"0.png": (30, 5), "1.png": (10, 30), "2.png": (45, 20)}  # of the fish, from where it is in its drawing
POINTS = {"tail": (220, 32), "nose": (20, 80), "eye": (55, 68)}
expect.set_options(timeout=60_000)  # so that a busy machine fails nothing


def run_folder(root, model):
    """root/out, of five photos in root/photos that each have one object."""
    photos = write_fish_photos(root / "photos", 4)
    (photos / "sub").mkdir()
    Image.fromarray(fish_photo(9)).save(photos / ODD_NAME)
    return toonfit.localize(photos, model, root / "out", min_score=0, max_instances=1).folder


def write_specimens(folder):
    """Photos of 300 by 210 pixels, with the drawn fish at SHIFTS."""
    fish, random = Image.fromarray(fish_drawing()), np.random.default_rng(0)
    folder.mkdir()
    for name, shift in SHIFTS.items():
        water = Image.fromarray(random.normal((40, 90, 130), 6, (210, 300, 3)).clip(0, 255).astype(np.uint8))
        water.paste(fish, shift, fish)
        water.save(folder / name)
    return folder


def check_tps(tps):
    """It has the POINTS of each of those photos, and four pixels to a unit."""
    for (image, shift), record in zip(SHIFTS.items(), tps.split("LM=3\n")[1:], strict=True):
        points = np.loadtxt(record.splitlines()[:3]) * (1, -1) + (0, 210)
        assert points == pytest.approx(np.add(list(POINTS.values()), shift), abs=5)
        assert f"IMAGE={image}" in record
        assert float(re.search("SCALE=(.*)", record)[1]) == pytest.approx(0.25, rel=0.01)


def copy_of(out, root):
    shutil.copytree(out.parent, root, dirs_exist_ok=True)
    return root / "out"


def reviewed(out):
    return {one.result.image: one for one in Corrections(toonfit.open_results(out))}


def multiplied(out, count, doubtful, stretched):
    """Replace the results by many jittered copies of one. Only two of their photos exist."""
    first, random = next(iter(toonfit.open_results(out))), np.random.default_rng(0)
    [one] = first.instances
    points = np.array([(mark.x, mark.y) for mark in one.landmarks])
    with (out / RESULTS_FILE).open("wb") as file:
        for name in sorted(f"{number}.png" for number in range(count)):
            moved = (points + random.normal(0, 1, points.shape)) * (1, 3 if name == stretched else 1)
            places = zip(one.landmarks, moved.round(2).tolist(), strict=True)
            marks = [replace(mark, x=x, y=y, confidence=0.8) for mark, (x, y) in places]
            copy = replace(one, landmarks=marks, score=0.1 if name == doubtful else random.uniform(0.5, 1))
            file.write(encode_result(replace(first, image=name, instances=[copy], stamp="", content=name)))
    for name in (doubtful, stretched):
        os.link(out.parent / "photos" / first.image, out.parent / "photos" / name)


class Client:
    """Sends requests as they are written, with no tidying of the path."""

    def __init__(self, address):
        self.port, self.root = urlsplit(address).port, urlsplit(address).path

    def send(self, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        headers = {"Content-Type": "application/json"} | (headers or {})
        path = path if path.startswith("/") else self.root + path
        connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        status, content = response.status, response.read()
        connection.close()
        return status, content

    def __call__(self, path, body=None, *, status=200, **query):
        got, content = self.send(f"api/{path}?{urlencode(query)}", body)
        assert got == status, content
        return json.loads(content)

    def edit(self, image, kind, *, status=200, **edit):
        seen = self("photo", image=image)["digest"]
        return self("photo", {"image": image, "seen": seen, "edit": {"type": kind, **edit}}, status=status)

    def edit_drawings(self, kind, *, status=200, **edit):
        return self("drawings", {"label": "fish", "edit": {"type": kind, **edit}}, status=status)

    def relearn(self):
        status = self("relearn", {})
        while status["state"] == "running":
            time.sleep(0.05)
            status = self("relearn")
        return status


class Page:
    """The page in a browser. Leaving it fails on any script error, or any request that went elsewhere."""

    def __init__(self, browser, address, **device):
        self.tab, self.faults = browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | device), []
        self.tab.set_default_timeout(120_000)
        self.tab.on("pageerror", lambda error: self.faults.append(error.stack))
        self.tab.on("console", lambda line: "Security Policy" in line.text and self.faults.append(line.text))
        self.tab.on(
            "request", lambda sent: sent.url.startswith(address.partition("?")[0]) or self.faults.append(sent.url)
        )
        self.tab.goto(address)
        self.settle()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tab.close()
        assert self.faults == []

    def __call__(self, selector):
        return self.tab.locator(selector)

    @property
    def photo(self):
        return self("#photo-name").text_content()

    def settle(self):
        self.tab.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        self.tab.wait_for_selector("body[aria-busy=false]")

    def reload(self):
        self.tab.reload()
        self.settle()

    def queue(self):
        return self(".entry b").all_text_contents()

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)
        self.settle()

    def find(self, name):
        self("#filter").select_option("all")
        self("#find").fill(name)
        self.press("Enter")
        assert self.photo == name

    def click(self, x, y):
        self.tab.mouse.click(*self.on_photo([(x, y)])[0])
        self.settle()

    def drag(self, points, midway=lambda: None):
        self.tab.mouse.move(*points[0])
        self.tab.mouse.down()
        self.tab.mouse.move(*points[1])
        midway()
        for point in points[2:]:
            self.tab.mouse.move(*point)
        self.tab.mouse.up()
        self.settle()

    def on_photo(self, points):
        return self.on_picture("#photo-stage", points, 300)

    def on_picture(self, stage, points, width):
        return self._on(f"{stage} > img", points, width)

    def on_pad(self, pad, points):
        return self._on(pad, points, 800)

    def _on(self, selector, points, width):
        box = self(selector).bounding_box()
        return (np.array(points) * box["width"] / width + (box["x"], box["y"])).tolist()
