"""Time toonfit's whole commands against the peer's yardstick (see peer.py), in one run.

    python benchmarks/speed.py PHOTOS --drawings DRAWINGS --pool POOL --peer PYTHON [--pgmax PYTHON]

PHOTOS is a folder of JPEG photos. DRAWINGS and POOL are what the timed model learns from. Each PYTHON is that of an
environment with the other side's packages. Run it on an idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from itertools import count
from pathlib import Path
from unittest.mock import patch

from fields import save_field
from PIL import Image

import toonfit
from toonfit.inference import registration

HERE = Path(__file__).parent
TOONFIT = Path(sys.executable).with_name("toonfit")
HUGE = 24e6
HUGE_PHOTOS = 12
FIELDS = 12


def seconds(*command: object, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def copies(photos: list[Path], folder: Path, pixels: float | None) -> Path:
    folder.mkdir()
    for number, path in enumerate(photos):
        photo = Image.open(path).convert("RGB")
        zoom = (pixels / photo.width / photo.height) ** 0.5 if pixels else 1
        resized = photo.resize((round(photo.width * zoom), round(photo.height * zoom)))
        # Repeats must differ, since toonfit knows a photo by its content.
        resized.save(folder / f"{number}.jpg", quality=92 - photos[:number].count(path))
    return folder


def real_fields(photos: list[Path], model: Path, folder: Path) -> list[Path]:
    """The last MRF that is solved for each photo."""
    paths = [folder / f"{number}.npz" for number in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        with patch.object(registration, "propagate", wraps=registration.propagate) as watched:
            toonfit.localize_photo(photo, model, fast=True)
        save_field(path, watched.call_args.args[0])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    for option in ("--drawings", "--pool", "--peer"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--pgmax", type=Path)
    given = parser.parse_args()
    photos, pool = sorted(given.photos.rglob("*.jpg")), sorted(given.pool.glob("*.jpg"))
    yardstick = float(output_of(given.peer, HERE / "peer.py"))
    print(
        f"Y = {yardstick:.2f} s, {len(photos)} photos\n\n| Work | Seconds | Ratio | Target |\n| --- | --- | --- | --- |"
    )

    def row(work: str, taken: float, target: str, against: float | None = None) -> None:
        ratio = f"Y/{yardstick / taken:.0f}" if taken < yardstick / 4 else f"{taken / yardstick:.2f} Y"
        print(
            f"| {work} | {taken:.3f} | {f'{taken / against:.2f} times' if against else ratio} | {target} |", flush=True
        )

    with tempfile.TemporaryDirectory() as temporary:
        scratch, names = Path(temporary), count()
        model, classic = scratch / "deep.toonfit", scratch / "classic.toonfit"

        def localize(inputs: Path, *models: Path, fast: bool = True) -> float:
            options = [word for one in models for word in ("-m", one)] + ["--fast"] * fast
            return seconds(TOONFIT, "localize", inputs, *options, "-o", scratch / str(next(names)))

        learn = TOONFIT, "learn", given.drawings, "--photos", given.pool
        seconds(*learn, "--features", "classic", "-o", classic)
        seconds(*learn, "-o", model)
        others = []
        for folder in sorted(Path(str(files("toonfit.data") / "cartoons")).iterdir()):
            if folder.name != given.drawings.name and len(others) < 4:
                others.append(scratch / f"{folder.name}.toonfit")
                toonfit.learn(folder, given.photos, others[-1])

        some = photos[:: max(len(photos) // HUGE_PHOTOS, 1)]
        small, huge = copies(some, scratch / "small", None), copies(some, scratch / "huge", HUGE)
        showing = copies((pool * len(photos))[: len(photos)], scratch / "showing", None)
        localize(pool[0], model, fast=False)  # compiles, and builds the edge network
        row("`localize`, a photo", localize(given.photos, model, fast=False) / len(photos), "")
        row("The same when all show the thing", localize(given.pool, model, fast=False) / len(pool), "")
        row("The same at 24 megapixels", localize(huge, model, fast=False) / len(some), "")
        one = localize(given.photos, model) / len(photos)
        row("`localize --fast`, a photo", one, "Y/100")
        row("The same when all show the thing", localize(showing, model) / len(photos), "")
        row("The same with five models", localize(given.photos, model, *others) / len(photos), "2 times", one)
        row("The same with `classic`", localize(given.photos, classic) / len(photos), "Y/200")
        each = localize(small, model) / len(some)
        row("The same at 24 megapixels", localize(huge, model) / len(some), "3 times", each)
        row(f"`learn`, {len(pool)} photos", seconds(*learn, "-o", model), "1 Y")
        row("`--fast`, one photo, from process start", min(localize(pool[0], model) for _ in range(3)), "Y/7")
        row("`toonfit --help`", min(seconds(TOONFIT, "--help") for _ in range(3)), "Y/30")
        row("`import toonfit`", min(seconds(sys.executable, "-c", "import toonfit") for _ in range(3)), "Y/30")
        hub = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        first = "run", given.drawings, given.pool, "-o", scratch / "first"
        row("The first `run`, compiling", seconds(TOONFIT, *first, XDG_CACHE_HOME=temporary, HF_HOME=hub), "4 Y")
        if given.pgmax:
            print(f"\n{output_of(given.pgmax, HERE / 'propagation.py', *real_fields(pool[:FIELDS], model, scratch))}")


if __name__ == "__main__":
    main()
