"""Write the stored samples that test_stored_results.py opens, with whichever toonfit runs this script.

Run it for each release that raises a format's version, and keep the earlier folders as they are:

    PYTHONPATH=tests python tests/stored/make_results.py tests/stored/release-N
"""

import shutil
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import msgspec
from PIL import Image
from scenery import fish_photo, write_fish_drawings

import toonfit
from toonfit.review.server import serving

OUTLINE = [[(30, 60), (250, 60), (250, 170), (30, 170)]]


def review(address):
    def call(path, body=None):
        data = None if body is None else msgspec.json.encode(body)
        with urlopen(Request(f"{address}api/{path}", data, {"Content-Type": "application/json"})) as response:
            return msgspec.json.decode(response.read())

    def edit(image, **edit):
        call("photo", {"image": image, "seen": call(f"photo?image={image}")["digest"], "edit": edit})

    for change in (
        {"type": "point", "drawing": "slim.png", "name": "eye", "x": 50, "y": 50},
        {"type": "leave out", "drawing": "deep.png", "left_out": True},
    ):
        call("drawings", {"label": "fish", "edit": change})
    edit("0.jpg", type="outline", object=0, outline=OUTLINE)
    edit("1.jpg", type="judge", verdict="rejected")
    toonfit.relearn(Path(root, "out"), {"fish": {"3.jpg": toonfit.Advice(present=False)}})
    edit("2.jpg", type="landmark", object=0, name="inner_1", x=111, y=99)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    with TemporaryDirectory() as root:
        Path(root, "photos").mkdir()
        for number in range(4):
            Image.fromarray(fish_photo(number)).save(Path(root, f"photos/{number}.jpg"))
        drawings, options = write_fish_drawings(Path(root, "fish")), {"min_score": 0, "max_instances": 1}
        toonfit.run(
            drawings, Path(root, "photos"), Path(root, "out"), features="classic", accepted=["2.jpg"], **options
        )
        with serving(Path(root, "out")) as address:
            review(address)
        manifest = Path(root, "out/manifest.json")
        manifest.write_text(manifest.read_text().replace(root, "/project"))
        unwanted = shutil.ignore_patterns("*.lock", "thumbnails", "report.html", "previous")
        shutil.copytree(root, target, ignore=unwanted)
    drawing = min((files("toonfit.data") / "demo/cup").iterdir(), key=str)
    toonfit.learn(drawing, output=target / "cup.toonfit", name="cup", jobs=1)
