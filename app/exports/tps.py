"""Rohlf's TPS format for geometric morphometrics. A file holds one model's specimens, since all need one count."""

import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TextIO

import numpy as np

from toonfit.exports.dataset import Dataset, Photo, Specimen, with_folders
from toonfit.exports.naming import flat_stems, label_stems

_MISSING = -1  # as tpsDig writes it


def write(dataset: Dataset, folder: Path) -> None:
    """Write each model's landmarks as photographed, and again unmirrored, since Procrustes programs do not reflect."""
    stems, labels = flat_stems(dataset.counts), label_stems(dataset.categories)
    with ExitStack() as stack:

        @cache
        def opened(path: Path) -> TextIO:
            return stack.enter_context(with_folders(path).open("w", encoding="utf-8", newline="\r\n"))

        for photo in dataset.photos():
            for specimen in photo.specimens:
                name = f"{labels[specimen.category.label]}.tps"
                # A stem has no dot, so this is no other photo's ID.
                identity = stems[photo.name] + (f".{specimen.number}" if photo.objects > 1 else "")
                scale = dataset.scales.get(photo.name)
                opened(folder / name).write(_record(photo, specimen, identity, scale, specimen.mirrored))
                opened(folder / "as-photographed" / name).write(_record(photo, specimen, identity, scale, False))


def _record(photo: Photo, specimen: Specimen, identity: str, scale: float | None, turn_back: bool) -> str:
    (width, height), (x, y) = photo.size, specimen.landmarks.T
    points = np.column_stack([width - x if turn_back else x, height - y])  # y runs up
    points[specimen.visibility < 2] = _MISSING
    lines = [
        f"LM={len(points)}",
        *(f"{x:.3f} {y:.3f}" for x, y in points),
        f"IMAGE={_value(photo.name)}",
        f"ID={identity}",
    ]
    if scale is not None:
        lines.append(f"SCALE={np.format_float_positional(scale, trim='0')}")
    comments = ["reflected left to right"] if turn_back else []
    if specimen.predicted_class:
        comments.append(f"category {_value(specimen.predicted_class)}")
    if comments:
        lines.append(f"COMMENT={'; '.join(comments)}")
    return "\n".join(lines) + "\n"


def _value(text: str) -> str:
    return re.sub(r"[=\x00-\x1f]", "_", text)  # readers take any line with a key and = for that key
