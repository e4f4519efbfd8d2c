"""Ultralytics YOLO: a data set that is ready to train on, for detection, segmentation or pose."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import yaml

from toonfit.exports.category import Category
from toonfit.exports.dataset import Dataset, Photo, Specimen, with_folders
from toonfit.exports.naming import flat_stems
from toonfit.exports.polygons import joined

_Size = tuple[int, int]


def write_detect(dataset: Dataset, folder: Path) -> None:
    _write(dataset, folder, _box, {})


def write_segment(dataset: Dataset, folder: Path) -> None:
    _write(dataset, folder, _polygon, {})


def write_pose(dataset: Dataset, folder: Path) -> None:
    categories = list(dataset.categories.values())
    slots = _Slots.of(categories)
    settings = {"kpt_shape": [slots.count, 3], "kpt_names": {one.index: slots.names(one) for one in categories}}
    # Without flip_idx, Ultralytics does not mirror.
    _write(dataset, folder, slots.line, settings | ({"flip_idx": slots.flips} if slots.flips else {}))


def remove_label_caches(folder: Path) -> None:
    """Delete Ultralytics' caches. It checks them against file sizes only, so it would train on the old labels."""
    for cache in folder.glob("labels/*.cache"):
        cache.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Slots:
    """Where each class's landmarks lie in the one list of keypoints that all classes share."""

    count: int
    starts: list[int]
    flips: list[int] | None

    @classmethod
    def of(cls, categories: Sequence[Category]) -> "_Slots":
        sizes = [len(category.names) for category in categories]
        orders = [category.flip_order for category in categories if category.flip_order is not None]
        if len(orders) < len(categories):
            return cls(max(sizes), [0] * len(sizes), None)
        longest = max(orders, key=len)
        if all(order == longest[: len(order)] for order in orders):
            return cls(max(sizes), [0] * len(sizes), longest)
        # There is one flip_idx for all, so classes that mirror differently cannot share slots.
        starts = list(accumulate(sizes[:-1], initial=0))
        return cls(sum(sizes), starts, [start + i for start, order in zip(starts, orders, strict=True) for i in order])

    def names(self, category: Category) -> list[str]:
        own = dict(enumerate(category.names, self.starts[category.index]))
        return [own.get(slot, f"unused {slot}") for slot in range(self.count)]

    def line(self, specimen: Specimen, size: _Size) -> str:
        points = zip((specimen.keypoints / size).tolist(), specimen.visibility.tolist(), strict=True)
        own = dict(
            enumerate((f"{_text(point)} {seen}" for point, seen in points), self.starts[specimen.category.index])
        )
        return " ".join([_box(specimen, size), *(own.get(slot, "0 0 0") for slot in range(self.count))])


def _write(dataset: Dataset, folder: Path, line: Callable[[Specimen, _Size], str], settings: dict[str, object]) -> None:
    stems, held_out = flat_stems(dataset.counts), dataset.held_out()

    def write_photo(photo: Photo) -> str:
        split, stem = "val" if photo.name in held_out else "train", stems[photo.name]
        photo.copy_to(folder / "images" / split / f"{stem}.jpg")
        lines = (f"{specimen.category.index} {line(specimen, photo.size)}\n" for specimen in photo.specimens)
        with_folders(folder / "labels" / split / f"{stem}.txt").write_text("".join(lines), "utf-8")
        return split

    splits = sorted({split for _, split in dataset.each(write_photo)}) or ["train"]
    # Ultralytics needs both keys. With no `path`, it looks beside this file, so the folder can move.
    places = {"train": f"images/{splits[0]}", "val": f"images/{splits[-1]}"}
    names = {category.index: category.label for category in dataset.categories.values()}
    text = yaml.safe_dump(
        places | {"names": names} | settings, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    (folder / "data.yaml").write_text(text, "utf-8")


def _box(specimen: Specimen, size: _Size) -> str:
    low, high = specimen.corners / size
    return _text([*(low + high) / 2, *(high - low)])


def _polygon(specimen: Specimen, size: _Size) -> str:
    """Join an object's parts into the one polygon that YOLO allows."""
    return _text(np.ravel(joined([part.polygon() for part in specimen.parts]) / size).tolist())


def _text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.6f}" for number in numbers)
