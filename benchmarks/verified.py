"""What a few verified objects and mistakes are worth on everyday scenes.

    python benchmarks/verified.py OUT TRUTH

OUT is a folder that `run` wrote, which is left as it is, and TRUTH the COCO file of its photos. In a copy of OUT, this
outlines three true objects of each class, drawn at random, and deletes the class's three most confident finds that are
of something else. Nothing more is said of those photos. It then relearns, and gives the panoptic quality of each class
on the other photos, before and after.
"""

import argparse
import json
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from pycocotools import mask as rle

import toonfit
from toonfit import InstanceResult, PhotoResult, Results
from toonfit.base.geometry import fill, rings_of
from toonfit.store.corrections import Corrections, box_of

TINY = 32 * 32  # pixels: COCO's small objects are neither asked for nor blamed
ELSEWHERE = 0.1  # a find with less of itself on its class is of something else, and not just badly outlined

Truth = dict[str, dict[str, list[dict]]]  # COCO annotations by class and photo, each with its run-length `code`


def read_truth(path: Path) -> Truth:
    coco = json.loads(path.read_text())
    images, names = {one["id"]: one for one in coco["images"]}, {one["id"]: one["name"] for one in coco["categories"]}
    truth: Truth = {name: defaultdict(list) for name in names.values()}
    for one in coco["annotations"]:
        image, code = images[one["image_id"]], one["segmentation"]
        if isinstance(code, list):
            code = rle.merge(rle.frPyObjects(code, image["height"], image["width"]))
        elif isinstance(code["counts"], list):
            code = rle.frPyObjects(code, image["height"], image["width"])
        asked = not one["iscrowd"] and one["area"] >= TINY
        truth[names[one["category_id"]]][image["file_name"]].append(one | {"code": code, "asked": asked})
    return truth


def code_of(found: InstanceResult, photo: PhotoResult) -> dict:
    return rle.encode(np.asfortranarray(fill(found.outline, (photo.height, photo.width)), np.uint8))


def quality(photos: Iterable[PhotoResult], label: str, truth: Truth) -> float:
    """Panoptic quality over all the photos, so that a false find on any of them counts. NaN if there is nothing."""
    gained = counted = 0.0
    for photo in photos:
        true = truth[label][photo.image]
        found = [code_of(one, photo) for one in photo.instances if one.label == label]
        asked, table = np.array([one["asked"] for one in true], bool), np.zeros((len(found), len(true)))
        if table.size:
            table = rle.iou(found, [one["code"] for one in true], [one["iscrowd"] for one in true])
        best, hits = table[:, asked].max(axis=0, initial=0), (table[:, asked] > 0.5).any(axis=1)
        excused = (table[:, ~asked] > 0.5).any(axis=1) | np.array([rle.area(one) < TINY for one in found], bool)
        gained += best[best > 0.5].sum()
        counted += (asked.sum() + (hits | ~excused).sum()) / 2
    return gained / counted if counted else np.nan


def is_mistake(found: InstanceResult, photo: PhotoResult, truth: Truth) -> bool:
    true = [one["code"] for one in truth[found.label][photo.image]]
    if not true:
        return True
    code, whole = code_of(found, photo), rle.merge(true)
    shared = rle.area(rle.merge([code, whole], intersect=True))
    return shared < ELSEWHERE * min(rle.area(code), *map(rle.area, true))


def verify(results: Results, truth: Truth, count: int, seed: int) -> set[str]:
    """Save the corrections, and name their photos."""
    photos, chance = {photo.image: photo for photo in results}, random.Random(seed)
    right, wrong = defaultdict(list), defaultdict(list)
    for label in results.models():
        objects = [(image, one) for image in photos for one in truth[label][image] if one["asked"]]
        objects = chance.sample(objects, min(count, len(objects)))
        for image, one in objects:
            outline = [ring.tolist() for ring in rings_of(rle.decode(one["code"]) > 0)]
            right[image].append(InstanceResult(label, 1.0, False, box_of(outline), outline, []))
        found = [(photo, one) for photo in photos.values() for one in photo.instances if one.label == label]
        mistakes = sorted((pair for pair in found if is_mistake(pair[1], pair[0], truth)), key=lambda p: -p[1].score)
        for photo, one in mistakes[:count]:
            wrong[photo.image].append(one)
        print(f"{label}: verified {len(objects)}, and deleted {min(count, len(mistakes))} of {len(mistakes)} mistakes")
    corrections, touched = Corrections(results), right.keys() | wrong.keys()
    for image in sorted(touched):
        seen = replace(photos[image], instances=wrong[image])  # so that the other finds are neither kept nor deleted
        corrections.record(seen, "corrected" if right[image] else "rejected", right[image])
    return touched


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, metavar="OUT")
    parser.add_argument("truth", type=Path, metavar="TRUTH")
    parser.add_argument("--count", type=int, default=3, help="of objects, and of mistakes, for each class")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("-o", "--output", type=Path, help="a new folder in which to keep the relearned copy")
    given = parser.parse_args()
    before, truth = toonfit.open_results(given.results), read_truth(given.truth)
    if Corrections(before):
        parser.error(f"{given.results} has been reviewed already")

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(given.results, given.output or Path(scratch, "out"))
        touched = verify(toonfit.open_results(copy), truth, given.count, given.seed)
        after = toonfit.relearn(copy, jobs=given.jobs)
        others = [[photo for photo in results if photo.image not in touched] for results in (before, after)]
    scores = {label: [quality(photos, label, truth) for photos in others] for label in before.models()}
    scores["mean"] = np.nanmean(list(scores.values()), axis=0).tolist()
    print(f"\nOn the other {len(others[0])} photos:\n\n| Class | Before | After | Gain |\n| --- | --- | --- | --- |")
    for label, (old, new) in scores.items():
        print(f"| {label} | {old:.3f} | {new:.3f} | {new - old:+.3f} |")


if __name__ == "__main__":
    main()
