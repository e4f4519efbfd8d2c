"""How fit the default YOLO export is to train on: the share of the true objects in its photos that have a right label.

    python benchmarks/training_labels.py OUT TRUTH.json [OUT TRUTH.json ...] [--min-area 1024]

It reads the exported files alone, and scores them with pycocotools. A label is right if it has its object's class and
a mask IoU over 0.5. Crowds, and objects under the least area, are neither asked for nor blamed.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from pycocotools import mask as rle
from scipy.optimize import linear_sum_assignment

import toonfit
from toonfit.exports import DEFAULT_MAX_UNLABELLED

RIGHT = 0.5


def encoded(shape: Any, width: int, height: int) -> Any:
    if isinstance(shape, list):
        return rle.merge(rle.frPyObjects(shape, height, width))
    return rle.frPyObjects(shape, height, width) if isinstance(shape["counts"], list) else shape


def is_asked(annotation: dict[str, Any], min_area: float) -> bool:
    return not annotation.get("iscrowd") and annotation["area"] >= min_area


def compare(labels: list[Any], true: list[dict[str, Any]], size: tuple[int, int], min_area: float) -> dict[str, int]:
    """Count one class's true objects in a photo, those with a right label, and the wrong labels."""
    asked, table = np.array([is_asked(one, min_area) for one in true], bool), np.zeros((len(labels), len(true)))
    if table.size:
        masks = [encoded(one["segmentation"], *size) for one in true]
        table = rle.iou(labels, masks, [one.get("iscrowd", 0) for one in true])
    fits = table[:, asked] > RIGHT
    rows, columns = linear_sum_assignment(fits, maximize=True)
    right = np.isin(range(len(labels)), rows[fits[rows, columns]])
    excused = (table[:, ~asked] > RIGHT).any(axis=1) | np.array([rle.area(one) < min_area for one in labels], bool)
    return {"objects": int(asked.sum()), "right": int(right.sum()), "wrong": int((~right & ~excused).sum())}


def score_export(folder: Path | None, truth: Path, min_area: float) -> Counter[str]:
    """Score a YOLO segmentation data set, or none, against COCO truth."""
    coco, annotations = json.loads(truth.read_text("utf-8")), defaultdict(list)
    for one in coco["annotations"]:
        annotations[one["image_id"], one["category_id"]].append(one)
    images = {Path(image["file_name"]).stem: image for image in coco["images"]}
    counts = Counter(all_photos=len(images), all_objects=sum(is_asked(one, min_area) for one in coco["annotations"]))
    if folder is None:
        return counts
    names = yaml.safe_load((folder / "data.yaml").read_text("utf-8"))["names"]
    for file in folder.glob("labels/*/*.txt"):
        image, rows = images[file.stem], [line.split() for line in file.read_text("utf-8").splitlines()]
        size = image["width"], image["height"]
        counts["photos"] += 1
        for category in coco["categories"]:
            own = (row[1:] for row in rows if len(coco["categories"]) == 1 or names[int(row[0])] == category["name"])
            labels = [encoded([(np.array(row, float).reshape(-1, 2) * size).ravel().tolist()], *size) for row in own]
            counts.update(compare(labels, annotations[image["id"], category["id"]], size, min_area))
    return counts


def describe(name: object, counts: Counter[str]) -> str:
    share = f"{counts['right'] / counts['objects']:.1%}" if counts["objects"] else "no share"
    return (
        f"{name}: {share} right, {counts['right']:,} of the {counts['objects']:,} true objects in the "
        f"{counts['photos']:,} exported photos; {counts['wrong']:,} wrong labels. "
        f"The truth has {counts['all_objects']:,} objects in {counts['all_photos']:,} photos."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="OUT TRUTH")
    parser.add_argument("--min-area", type=float, default=0, help="in pixels; COCO's small objects are under 1024")
    parser.add_argument("--max-unlabelled", type=float, default=DEFAULT_MAX_UNLABELLED, help="as for toonfit export")
    options = parser.parse_args()
    if len(options.pairs) % 2:
        parser.error("give a truth file after each results folder")
    total = Counter[str]()
    for out, truth in zip(options.pairs[::2], options.pairs[1::2], strict=True):
        with TemporaryDirectory() as scratch:
            try:
                folder = toonfit.export(out, "yolo-segment", scratch, max_unlabelled=options.max_unlabelled).folder
            except toonfit.ToonfitError as error:
                if "nothing to export" not in str(error):
                    raise
                folder = None
            counts = score_export(folder, truth, options.min_area)
        print(describe(out, counts))
        total += counts
    if len(options.pairs) > 2:
        print(describe("All", total))


if __name__ == "__main__":
    main()
