"""COCO: one file with masks, boxes and keypoints, beside upright copies of the photos."""

import shutil
from pathlib import Path

import msgspec
import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import distance_matrix

from toonfit.exports.category import Category
from toonfit.exports.dataset import Dataset, Specimen, with_folders
from toonfit.exports.naming import nested_names


def write(dataset: Dataset, folder: Path) -> None:
    names = nested_names(dataset.counts, ".jpg")
    copied = dataset.each(lambda photo: photo.copy_to(folder / "images" / names[photo.name]))
    images, written = [], 0
    with (folder / "annotations.json").open("wb") as file:
        file.write(b'{"annotations":[')  # one at a time, since they are nearly all of the file
        for image_id, (photo, _) in enumerate(copied, 1):
            width, height = photo.size
            images.append(
                {"id": image_id, "file_name": names[photo.name], "width": width, "height": height, "photo": photo.name}
            )
            for specimen in photo.specimens:
                file.write(b",\n" if written else b"\n")
                written += 1
                file.write(msgspec.json.encode({"id": written, "image_id": image_id, **_annotation(specimen)}))
        rest = {
            "images": images,
            "categories": [_category(category) for category in dataset.categories.values()],
            "info": {"description": "Exported by toonfit"},
            "licenses": [],
        }
        file.write(b"],\n" + msgspec.json.encode(rest).removeprefix(b"{") + b"\n")
    # Datumaro, and so CVAT, opens only this path. It looks for pictures in images/SUBSET if there is such a folder.
    subset = "default"
    while (folder / "images" / subset).exists():
        subset += "_"
    shutil.copyfile(folder / "annotations.json", with_folders(folder / "annotations" / f"instances_{subset}.json"))


def _annotation(specimen: Specimen) -> dict[str, object]:
    low, high = specimen.corners
    points = zip(specimen.keypoints.round(2).tolist(), specimen.visibility.tolist(), strict=True)
    return {
        "category_id": specimen.category.index + 1,
        "iscrowd": 0,
        "score": specimen.score,
        "area": round(specimen.area, 2),
        "bbox": np.round([*low, *(high - low)], 2).tolist(),
        # Polygons, since COCO keeps run lengths for crowds and many trainers take nothing else.
        "segmentation": [part.polygon().round(2).ravel().tolist() for part in specimen.parts],
        "keypoints": [number for point, visibility in points for number in (*point, visibility)],
        "num_keypoints": int(np.count_nonzero(specimen.visibility)),
        "attributes": specimen.attributes,
    }


def _category(category: Category) -> dict[str, object]:
    ring = category.ring
    if len(ring) > 2:
        links = ring, np.roll(ring, -1)
    elif category.names:
        links = minimum_spanning_tree(distance_matrix(category.mean, category.mean)).nonzero()
    else:
        links = ring, ring
    return {
        "id": category.index + 1,
        "name": category.label,
        "supercategory": category.label,
        "keypoints": category.names,
        "skeleton": (np.column_stack(links) + 1).tolist(),  # COCO counts keypoints from 1 here
    }
