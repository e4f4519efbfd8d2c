"""Rohlf's TPS format for geometric morphometrics. A file holds one model's specimens, since all need one count."""

import re
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TextIO

import numpy as np

from toonfit.exports.category import Category
from toonfit.exports.dataset import Dataset, Photo, Specimen, with_folders
from toonfit.exports.naming import flat_stems, label_stems
from toonfit.io.landmark_formats.tps import REFLECTED, SWAPPED
from toonfit.io.tables import write_table

_MISSING = -1  # as tpsDig writes it
# geomorph and Momocs search whole lines for these words in capitals, so a value that holds one goes in lower case.
_KEYWORDS = {"IMAGE": "LM|SCALE", "ID": "LM|SCALE|IMAGE", "COMMENT": "LM|IMAGE|CURVE"}


def write(dataset: Dataset, folder: Path) -> None:
    """Write each model's landmarks as photographed, and again unmirrored, since Procrustes programs do not reflect."""
    stems, labels = flat_stems(dataset.counts), label_stems(dataset.categories)
    listed = defaultdict(list)
    with ExitStack() as stack:

        @cache
        def opened(path: Path) -> TextIO:
            return stack.enter_context(with_folders(path).open("w", encoding="utf-8", newline="\r\n"))

        for photo in dataset.photos():
            for one in photo.specimens:
                name = f"{labels[one.category.label]}.tps"
                # A stem has no dot, so this is no other photo's ID.
                identity = _value("ID", stems[photo.name] + (f".{one.number}" if photo.objects > 1 else ""))
                scale = dataset.scales.get(photo.name)
                opened(folder / name).write(_record(photo, one, identity, scale, one.mirrored))
                opened(folder / "as-photographed" / name).write(_record(photo, one, identity, scale, False))
                listed[one.category.label].append((identity, photo.name, one.number, one.mirrored))
    for label, rows in listed.items():
        write_table(folder / f"{labels[label]}.specimens.csv", ("id", "image", "object", "mirrored"), rows)
        _write_key(dataset.categories[label], folder, labels[label])


def _write_key(category: Category, folder: Path, stem: str) -> None:
    """Write what each row of the TPS is, and the matrix that geomorph's gpagen takes as `curves`."""
    sliders = np.array(list(category.sliders()), np.int64).reshape(-1, 3) + 1
    kinds = dict.fromkeys(range(1, category.named + 1), "named") | dict.fromkeys(sliders[:, 1], "semilandmark")
    rows = ((number, name, kinds.get(number, "automatic")) for number, name in enumerate(category.names, 1))
    write_table(folder / f"{stem}.key.csv", ("number", "landmark", "kind"), rows)
    if len(sliders):
        write_table(folder / f"{stem}.sliders.csv", ("before", "slide", "after"), sliders.tolist())


def _record(photo: Photo, specimen: Specimen, identity: str, scale: float | None, turn_back: bool) -> str:
    written = specimen.swapped if turn_back else specimen
    (width, height), (x, y) = photo.size, written.landmarks.T
    points = np.column_stack([width - x if turn_back else x, height - y])  # y runs up
    points[written.visibility < 2] = _MISSING
    image = _value("IMAGE", photo.name)
    names = [f"IMAGE={image}", f"ID={identity}"]
    if "ID" in image:
        names.reverse()  # geomorph takes the ID from the first line with those letters
    lines = [f"LM={len(points)}", *(f"{x:.3f} {y:.3f}" for x, y in points.tolist()), *names]
    if scale is not None:
        lines.append(f"SCALE={np.format_float_positional(scale, trim='0')}")
    comments = [REFLECTED] if turn_back else []
    if written is not specimen:
        comments.append(SWAPPED)
    if specimen.predicted_class:
        comments.append(f"category {_value('COMMENT', specimen.predicted_class)}")
    if comments:
        lines.append(f"COMMENT={'; '.join(comments)}")
    return "\n".join(lines) + "\n"


def _value(key: str, text: str) -> str:
    text = re.sub(r"[=\x00-\x1f]", "_", text)  # readers take any line with a key and = for that key
    return text.lower() if re.search(_KEYWORDS[key], text) else text
