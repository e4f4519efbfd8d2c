"""Time toonfit's whole commands against the peer's yardstick (see peer.py), in one run, on an idle Linux machine.

    python benchmarks/speed.py DATA --peer PYTHON [ROW ...]

PYTHON is that of an environment with the peer's packages. DATA holds drawings/CLASS/, paper/airplane/{pool,test}/,
specimens/snail/{teach,test}/ with teach.json, many/seed/{examples,test}/ with test.json, and wild/test/ with
test.json. Each timed command starts with the networks built and the kernels compiled, and with nothing else cached.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from fields import save_field
from PIL import Image

import toonfit
from toonfit.base.cache import cache_directory
from toonfit.inference import registration
from toonfit.store.corrections import Corrections

HERE = Path(__file__).parent
TOONFIT = Path(sys.executable).with_name("toonfit")
SMALL_PHOTOS = 90  # starting the process counts too, and is shared among them
LARGE_PHOTOS, LARGE_PIXELS = 20, 18e6
SEEDS = 300
CORRECTIONS = 5
FIELDS = 12
# What the page's Relearn button calls, in a process that ends at the first new result.
RELEARN = """
import os, pathlib, sys
from toonfit.pipeline.relearning import relearn_folder
from toonfit.pipeline.resources import Resources
relearn_folder(pathlib.Path(sys.argv[1]), {}, Resources(), None, lambda _: os._exit(0))
sys.exit("No result came early.")
"""


def output_of(*command: object, **environment: str) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


class Timing(NamedTuple):
    seconds: float
    detail: str
    done: bool = True  # False if under half of the objects were found, since it is quick to find nothing


class Work:
    """Prepares each row's inputs when it is asked for, and times it."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self._data, self._scratch, self._cache = data, scratch, scratch / "cache" / "toonfit"
        self._planes, self._snails = data / "paper/airplane", data / "specimens/snail"
        self._cache.mkdir(parents=True)
        for network in cache_directory().glob("*.onnx"):
            (self._cache / network.name).symlink_to(network)
        (cache_directory() / "kernels").mkdir(exist_ok=True)
        (self._cache / "kernels").symlink_to(cache_directory() / "kernels")

    def small(self, *options: str) -> Timing:
        seconds, out = self._timed("localize", self._small_photos, "-m", self._plane_model, *options)
        found = sum(bool(photo.instances) for photo in toonfit.open_results(out))
        return Timing(seconds / SMALL_PHOTOS, f"a photo; found in {found} of {SMALL_PHOTOS}", 2 * found >= SMALL_PHOTOS)

    def fast(self) -> Timing:
        return self.small("--fast")

    def specimen(self) -> Timing:
        photos = self._copies(sorted((self._snails / "test").iterdir())[:LARGE_PHOTOS], LARGE_PIXELS)
        seconds, out = self._timed("localize", photos, "-m", self._snail_model[1])
        found = sum(bool(photo.instances) for photo in toonfit.open_results(out))
        return Timing(seconds / LARGE_PHOTOS, f"a photo; found in {found} of {LARGE_PHOTOS}", 2 * found >= LARGE_PHOTOS)

    def tray(self) -> Timing:
        """The fullest trays are put side by side, as many as come nearest to `SEEDS`."""
        case, photo, left = self._data / "many/seed", self._new().with_suffix(".jpg"), 0
        coco = json.loads((case / "test.json").read_text())
        files = {image["id"]: case / "test" / image["file_name"] for image in coco["images"]}
        counts = Counter(files[one["image_id"]] for one in coco["annotations"]).most_common()
        chosen = min(
            (dict(counts[: n + 1]) for n in range(len(counts))), key=lambda own: abs(sum(own.values()) - SEEDS)
        )
        trays = [Image.open(file) for file in chosen]
        joined = Image.new("RGB", (sum(tray.width for tray in trays), min(tray.height for tray in trays)))
        for tray in trays:
            joined.paste(tray, (left, 0))
            left += tray.width
        joined.save(photo, quality=92)
        seconds, out = self._timed(
            "localize", photo, "-m", self._made("learn", case / "examples", "--photos", case / "test")
        )
        [result], true = toonfit.open_results(out), sum(chosen.values())
        found = len(result.instances)
        return Timing(
            seconds * SEEDS / true, f"scaled from one photo of {true} seeds; found {found}", 2 * found >= true
        )

    def wild(self) -> Timing:
        drawings, photos = self._new(), self._data / "wild/test"
        for category in json.loads(photos.with_suffix(".json").read_text())["categories"]:
            shutil.copytree(self._data / "drawings" / category["name"], drawings / category["name"])
        one = min(drawings.iterdir())
        self._made("run", one, *sorted(photos.iterdir())[:2])  # compiles, which would cost the whole run again
        seconds, out = self._timed("run", drawings, photos)
        results = toonfit.open_results(out)
        return Timing(seconds, f"{len(results.models())} classes and {len(list(results))} scenes")

    def learn(self) -> Timing:
        return Timing(self._snail_model[0], f"{len(list((self._snails / 'teach').iterdir()))} landmarked photos")

    def relearn(self) -> Timing:
        """The cache stays as the first run left it, as it does for a person who reviews."""
        self._forget()
        out = self._made("run", self._data / "drawings/airplane", self._planes / "pool", self._planes / "test")
        results = toonfit.open_results(out)
        photos = sorted((photo for photo in results if photo.instances), key=lambda photo: photo.score)[:CORRECTIONS]
        for photo in photos:
            Corrections(results).record(photo, "corrected", photo.instances[:1])
        return Timing(
            self._seconds(sys.executable, "-c", RELEARN, out), f"{len(photos)} corrections, from process start"
        )

    def start(self) -> Timing:
        line = "localize", min(self._small_photos.iterdir()), "-m", self._plane_model
        return Timing(self._timed(*line)[0], "one small photo, from process start")

    def fields(self) -> list[Path]:
        """The last MRF that is solved for each of some photos."""
        paths = []
        for photo in sorted((self._planes / "pool").iterdir())[:FIELDS]:
            with patch.object(registration, "propagate", wraps=registration.propagate) as watched:
                toonfit.localize_photo(photo, self._plane_model, fast=True, jobs=1)
            paths.append(self._new().with_suffix(".npz"))
            save_field(paths[-1], watched.call_args.args[0])
        return paths

    @cached_property
    def _plane_model(self) -> Path:
        return self._made("learn", self._data / "drawings/airplane", "--photos", self._planes / "pool")

    @cached_property
    def _snail_model(self) -> tuple[float, Path]:
        return self._timed("learn", self._snails / "teach", "--landmarks", self._snails / "teach.json")

    @cached_property
    def _small_photos(self) -> Path:
        return self._copies((sorted((self._planes / "test").iterdir()) * SMALL_PHOTOS)[:SMALL_PHOTOS], None)

    def _copies(self, photos: list[Path], pixels: float | None) -> Path:
        (folder := self._new()).mkdir()
        for number, path in enumerate(photos):
            photo = Image.open(path).convert("RGB")
            zoom = (pixels / photo.width / photo.height) ** 0.5 if pixels else 1
            resized = photo.resize((round(photo.width * zoom), round(photo.height * zoom)))
            # Repeats must differ, since toonfit knows a photo by its content.
            resized.save(folder / f"{number}.jpg", quality=92 - photos[:number].count(path))
        return folder

    def _timed(self, *line: object) -> tuple[float, Path]:
        """Time a command and give its output. If it had to build a network or compile a kernel, time it again."""
        for _ in range(2):
            self._forget()
            built, output = self._built(), self._new()
            seconds = self._seconds(TOONFIT, *line, "-o", output)
            if self._built() == built:
                break
        return seconds, output

    def _made(self, *line: object) -> Path:
        self._seconds(TOONFIT, *line, "-o", output := self._new())
        return output

    def _seconds(self, *command: object) -> float:
        hub, start = os.environ.get("HF_HOME", str(cache_directory().parent / "huggingface")), time.perf_counter()
        output_of(*command, XDG_CACHE_HOME=str(self._cache.parent), HF_HOME=hub)
        return time.perf_counter() - start

    def _built(self) -> set[object]:
        kernels = ((path, path.stat().st_mtime_ns) for path in (self._cache / "kernels").rglob("*.nbc"))
        return {*self._cache.glob("*.onnx"), *kernels}

    def _forget(self) -> None:
        for path in self._cache.iterdir():
            if path.name != "kernels" and path.suffix != ".onnx":
                (shutil.rmtree if path.is_dir() else os.unlink)(path)

    def _new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch), "new")


# Each row's work, and its target in Y on a processor with VNNI.
ROWS: dict[str, tuple[str, Callable[[Work], Timing], float | None]] = {
    "small": ("Small photos that all show the thing", Work.small, 1 / 60),
    "fast": ("The same with `--fast`", Work.fast, 1 / 130),
    "specimen": ("A specimen at 18 megapixels", Work.specimen, 1 / 24),
    "tray": (f"A tray of {SEEDS} seeds", Work.tray, 1),
    "wild": ("`run` on everyday scenes", Work.wild, 12),
    "learn": ("`learn` from landmarked photos", Work.learn, 1.5),
    "relearn": ("Relearning, until the first new result", Work.relearn, 1 / 2),
    "start": ("`localize`", Work.start, None),
}


def in_yardsticks(ratio: float) -> str:
    return f"Y/{1 / ratio:.3g}" if ratio < 1 else f"{ratio:.3g} Y"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; all by default")
    peer = parser.add_mutually_exclusive_group(required=True)
    peer.add_argument("--peer", type=Path, metavar="PYTHON")
    peer.add_argument("--yardstick", type=float, metavar="SECONDS", help="Y from an earlier run, while tuning")
    parser.add_argument("--pgmax", type=Path, metavar="PYTHON", help="also compare belief propagation with PGMax")
    given = parser.parse_intermixed_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    yardstick = given.yardstick or float(output_of(given.peer, HERE / "peer.py"))
    slower = 1 if "vnni" in Path("/proc/cpuinfo").read_text() else 2
    print(f"Y = {yardstick:.2f} s, {'with VNNI' if slower == 1 else 'without VNNI, which doubles the targets'}\n")
    print("| Work | Seconds | Ratio | Target | Met |\n| --- | --- | --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        work = Work(given.data.absolute(), Path(scratch))
        for title, measure, target in (ROWS[name] for name in given.rows or ROWS):
            seconds, detail, done = measure(work)
            ratio = seconds / yardstick
            verdict = (
                f"{in_yardsticks(slower * target)} | {'yes' if done and ratio <= slower * target else 'no'}"
                if target
                else "|"
            )
            print(f"| {title} ({detail}) | {seconds:.3f} | {in_yardsticks(ratio)} | {verdict} |", flush=True)
        if given.pgmax:
            print(f"\n{output_of(given.pgmax, HERE / 'propagation.py', *work.fields())}")


if __name__ == "__main__":
    main()
