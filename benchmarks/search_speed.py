"""Time the whole command `toonfit search query` on indexes of 1,000 and 100,000 synthetic photos.

    python benchmarks/search_speed.py FOLDER

The indexes (1.3 GB) are kept in FOLDER for the next run. Each also holds one real photo, which a crop of it must find.
A query that was asked before comes from the feature cache, so it loads no network and shows the index's cost most.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from toonfit import search
from toonfit.io.identity import Identity
from toonfit.parallel import one_core_each
from toonfit.search.index_file import IndexedPhoto, open_store

SIZES = (1_000, 100_000)
SHAPE = (1000, 14, 768)  # photos in one write, windows, depth
REPEATS = 5


def build(path: Path, size: int) -> None:
    search.index({"real": skimage.data.coffee()}, path)
    random = np.random.default_rng(0)
    vectors = random.standard_normal(SHAPE, np.float32)
    with open_store(path) as store, one_core_each:
        for start in range(len(store) - 1, size, len(vectors)):
            batch = vectors * random.choice(np.float32([-1, 1]), SHAPE[2])
            store.put(
                [
                    (IndexedPhoto(f"{number}", Identity(f"{number}", ""), 640, 480), one, one[:, :384])
                    for number, one in enumerate(batch, start)
                ]
            )


def seconds(index: Path, query: Path, fresh: bool) -> float:
    if fresh:
        crop = skimage.data.coffee()[100:, 150:500] // 2 * 2
        Image.fromarray(crop + np.random.default_rng().integers(2, size=crop.shape, dtype=np.uint8)).save(query)
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-m", "toonfit", "search", "query", index, query, "--json"])
    taken = time.perf_counter() - began
    if json.loads(printed)["matches"][0]["image"] != "real":
        raise SystemExit(f"The crop did not find its photo in {index}.")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for size in SIZES:
        build(folder / f"{size}.index", size)
    print("| Query | 1,000 photos, s | 100,000 photos, s | Ratio |\n| --- | --- | --- | --- |")
    for name, fresh in (("New", True), ("Asked before", False)):
        runs = [
            [seconds(folder / f"{size}.index", folder / "query.png", fresh) for size in SIZES] for _ in range(REPEATS)
        ]
        small, large = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.2f} |")


if __name__ == "__main__":
    main()
