"""Pascal VOC: boxes in the challenge's own folders."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from toonfit.exports.dataset import Dataset, Photo, with_folders
from toonfit.exports.markup import add, write_xml
from toonfit.exports.naming import flat_stems


def write(dataset: Dataset, folder: Path) -> None:
    stems, held_out = flat_stems(dataset.counts), dataset.held_out()

    def write_photo(photo: Photo) -> None:
        stem = stems[photo.name]
        photo.copy_to(folder / "JPEGImages" / f"{stem}.jpg")
        write_xml(folder / "Annotations" / f"{stem}.xml", _annotation(photo, f"{stem}.jpg"))

    dataset.write_each(write_photo)
    written = dataset.counts.keys()
    for split, names in {"train": written - held_out, "val": written & held_out, "trainval": set(written)}.items():
        text = "".join(f"{stems[name]}\n" for name in sorted(names))
        with_folders(folder / "ImageSets" / "Main" / f"{split}.txt").write_text(text, "utf-8")
    _write_label_map(dataset.categories, folder)


def _write_label_map(labels: Iterable[str], folder: Path) -> None:
    """List the classes for Datumaro and CVAT, which otherwise know only the challenge's twenty."""
    names = list(dict.fromkeys(["background", *labels]))
    if any(re.search(r"^#|[:\n\r]", name) for name in names):  # labelmap.txt has no way to quote these
        (folder / "dataset_meta.json").write_text(json.dumps({"labels": names}), "utf-8")
    else:
        (folder / "labelmap.txt").write_text("".join(f"{name}:::\n" for name in names), "utf-8")


def _annotation(photo: Photo, file_name: str) -> Element:
    root = Element("annotation")
    add(root, "folder", "JPEGImages")
    add(root, "filename", file_name)
    size = add(root, "size")
    for tag, value in zip(("width", "height", "depth"), (*photo.size, 3), strict=True):
        add(size, tag, value)
    add(root, "segmented", 0)
    for specimen in photo.specimens:
        # VOC counts pixels from 1, and a box includes both its first and its last.
        low, high = specimen.corners.round().astype(int)
        first, last = np.minimum(low + 1, photo.size), np.clip(high, low + 1, photo.size)
        element = add(root, "object")
        add(element, "name", specimen.category.label)
        add(element, "pose", "Unspecified")
        add(element, "truncated", int((first == 1).any() or (last == photo.size).any()))
        add(element, "difficult", 0)
        box = add(element, "bndbox")
        for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), (*first, *last), strict=True):
            add(box, tag, value)
        if specimen.predicted_class:
            attributes = add(element, "attributes")  # CVAT's extension of the format
            for name, given in specimen.attributes.items():
                attribute = add(attributes, "attribute")
                add(attribute, "name", name)
                add(attribute, "value", given)
    return root
