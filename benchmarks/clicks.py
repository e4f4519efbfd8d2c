"""Time the review page's editor through its server, against the peer's yardstick (see peer.py).

    python benchmarks/clicks.py --peer PYTHON

It clicks on a grid over the demo's coffee photo, as it is and enlarged to 24 megapixels, and then edits a photo with
a thousand objects. PYTHON is that of an environment with the peer's packages. Run it on an idle machine.
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from statistics import median
from urllib.error import HTTPError

from corrections import call
from msgspec.structs import replace
from PIL import Image

import toonfit
from toonfit.pipeline.demo import copy_samples
from toonfit.review.server import serving
from toonfit.store.corrections import box_of
from toonfit.store.result_lines import encode_result

CAMERA = 6000, 4000
GRID = (0.25, 0.5, 0.75)  # shares of the photo's sides
TRAY = 40, 25  # columns and rows
TARGET = 50  # clicks' outlines to a yardstick

timings: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(work: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[work].append(time.perf_counter() - start)


def edited(address: str, view: dict, **edit: object) -> dict:
    return call(address, "photo", {"image": view["result"]["image"], "seen": view["digest"], "edit": edit})


def click_on(address: str, image: str, kind: str) -> None:
    with timed(f"{kind}: opening, until a click is quick"):
        view = call(address, f"photo?image={image}")
        size = view["result"]["width"], view["result"]["height"]
        call(address, "photo/opened", image)
        call(address, "photo/preview", {"image": image, "point": (1, 1), "corner": size})
    for across, down in product(GRID, GRID):
        point = across * size[0], down * size[1]
        try:
            with timed(f"{kind}: a click's outline"):
                call(address, "photo/preview", {"image": image, "point": point})
            with timed(f"{kind}: then saving it, at full size and with landmarks"):
                view = edited(address, view, type="click", label="cup", point=point)
        except HTTPError as refusal:
            print(f"{kind}, at {point}: {refusal.read().decode()}")


def as_tray(photo: toonfit.PhotoResult) -> toonfit.PhotoResult:
    """Tile a photo with small copies of its best object."""
    one, (columns, rows) = photo.instances[0], TRAY

    def copy(column: int, row: int) -> toonfit.InstanceResult:
        def moved(x: float, y: float) -> tuple[float, float]:
            return round((x + column * photo.width) / columns, 1), round((y + row * photo.height) / rows, 1)

        outline = [[moved(*point) for point in one.outline[0]]]
        marks = [replace(mark, **dict(zip("xy", moved(mark.x, mark.y), strict=True))) for mark in one.landmarks]
        return replace(one, outline=outline, box=box_of(outline), landmarks=marks)

    return replace(photo, instances=[copy(*cell) for cell in product(range(columns), range(rows))], doubtful=[])


def edit_tray(address: str, image: str) -> None:
    with timed("A thousand objects: opening"):
        view = call(address, f"photo?image={image}")
    name = view["result"]["instances"][0]["landmarks"][0]["name"]
    for index in range(0, 900, 100):
        with timed(f"A thousand objects: {'a later' if index else 'the first'} edit"):
            view = edited(address, view, type="landmark", object=index, name=name, x=9, y=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--peer", type=Path)
    source.add_argument("--yardstick", type=float, help="its seconds, if they were just measured")
    given = parser.parse_args()
    yardstick = given.yardstick or float(subprocess.check_output([given.peer, Path(__file__).with_name("peer.py")]))

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        drawings, photos = copy_samples(scratch)
        Image.open(photos / "coffee.png").convert("RGB").resize(CAMERA).save(photos / "camera.jpg", quality=92)
        model, pair = toonfit.learn(drawings / "cup"), [photos / "coffee.png", photos / "camera.jpg"]
        with serving(toonfit.localize(pair, model, scratch / "out", fast=True).folder) as address:
            click_on(address, "coffee.png", "600 x 400")
            click_on(address, "camera.jpg", "24 megapixels")
        [photo] = tray = toonfit.localize(pair[1], model, scratch / "tray", min_score=0, fast=True)
        (tray.folder / "results.jsonl").write_bytes(encode_result(as_tray(photo)))
        with serving(tray.folder) as address:
            edit_tray(address, "camera.jpg")

    print(f"Y = {yardstick:.2f} s. The target for a click's outline is Y/{TARGET}, {yardstick / TARGET:.3f} s.\n")
    print("| Work | Median seconds | Slowest | Slowest's ratio |\n| --- | --- | --- | --- |")
    for work, seconds in timings.items():
        print(f"| {work} | {median(seconds):.3f} | {max(seconds):.3f} | Y/{yardstick / max(seconds):.0f} |")


if __name__ == "__main__":
    main()
