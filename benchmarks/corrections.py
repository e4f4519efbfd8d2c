"""What a few corrections in the review page are worth.

    python benchmarks/corrections.py DRAWINGS CLASS

CLASS is a folder with photos in pool/ and test/, and their COCO truth in pool.json and test.json. This runs on the
pool, redraws its least certain photos from the pool's truth and relearns, both through the page's own endpoints,
and scores the model on the test photos before and after.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import toonfit
from toonfit.base.geometry import rings_of
from toonfit.evaluation.scoring import evaluate
from toonfit.io.truth import open_truth
from toonfit.pipeline.polygons import overlap
from toonfit.review.server import serving


def call(address: str, path: str, body: object = None) -> dict:
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"{address}api/{path}", data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response)


def correct(address: str, image: str, outlines: list, label: str) -> None:
    """Do as a person would: keep the model's first object and redraw it, remove its others, and add the missed."""
    view = call(address, f"photo?{urlencode({'image': image})}")
    found = view["result"]["instances"]
    alike = overlap([one["outline"] for one in found], outlines)
    print(f"  correcting {image}, whose overlap was {alike:.3f}")
    kept = min(len(found), len(outlines), 1)
    edits = [{"type": "outline", "object": 0, "outline": outline} for outline in outlines[:kept]]
    edits += [{"type": "remove", "object": kept}] * (len(found) - kept)
    edits += [{"type": "add", "label": label, "outline": outline} for outline in outlines[kept:]]
    for edit in edits or [{"type": "judge", "verdict": "absent"}]:
        view = call(address, "photo", {"image": image, "seen": view["digest"], "edit": edit})


def relearn(address: str) -> None:
    status = call(address, "relearn", {})
    while status["state"] == "running":
        time.sleep(0.5)
        status = call(address, "relearn")
    if status["state"] != "done":
        raise SystemExit(f"Relearning failed: {status['error']}")


def overlap_on_test(out: Path, case: Path, output: Path, jobs: int | None) -> float:
    toonfit.localize(case / "test", list(toonfit.open_results(out).models().values()), output, jobs=jobs)
    return evaluate(output, case / "test.json", jobs=jobs).overlap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drawings", type=Path, metavar="DRAWINGS")
    parser.add_argument("case", type=Path, metavar="CLASS")
    parser.add_argument("--photos", type=int, default=5, help="how many to correct")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("-o", "--output", type=Path, help="a new folder in which to keep the results")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.output or Path(scratch)
        results = toonfit.run(given.drawings, given.case / "pool", folder / "pool", jobs=given.jobs)
        before = overlap_on_test(results.folder, given.case, folder / "before", given.jobs)
        sizes = {result.image: (result.width, result.height) for result in results}
        truth = open_truth(given.case / "pool.json").pair(list(sizes), results.root)
        with serving(results.folder, jobs=given.jobs) as address:
            queue = call(address, "photos")
            for image, *_ in queue["rows"][: given.photos]:
                masks = [one.mask for one in truth[image].objects(sizes[image]) if one.mask is not None]
                outlines = [[ring.tolist() for ring in rings_of(mask)] for mask in masks]
                correct(address, image, outlines, queue["labels"][0])
            relearn(address)
        after = overlap_on_test(results.folder, given.case, folder / "after", given.jobs)
    print(f"{given.case.name}: test overlap {before:.3f} before, {after:.3f} after ({after - before:+.3f})")


if __name__ == "__main__":
    main()
