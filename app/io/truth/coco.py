"""COCO JSON as truth: polygons, run-length masks, crowds and categories."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from toonfit.base.arrays import Mask
from toonfit.io.coordinates import Coordinate, Side
from toonfit.io.truth.objects import Entry, Raster, TrueObject

_Id = int | str
_NOTHING = msgspec.Raw(b"null")
_LONGEST_RUN_BITS = 60


class _Image(msgspec.Struct):
    id: _Id
    file_name: str
    width: Side | None = None
    height: Side | None = None
    photo: str | None = None  # in our own exports, the photo that the file is a copy of


class _Annotation(msgspec.Struct):
    image_id: _Id
    category_id: _Id | None = None
    iscrowd: bool | float | None = False
    # It stays as text until its photo is asked for: as Python floats it takes many times the file's size.
    segmentation: msgspec.Raw = _NOTHING


class _Category(msgspec.Struct):
    id: _Id
    name: str


class _RunLengths(msgspec.Struct):
    size: tuple[Side, Side]
    counts: str | list[int]


class Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []

    def entries(self, path: Path) -> list[Entry]:
        categories = {str(category.id): category for category in self.categories}
        by_image = defaultdict(list)
        for annotation in self.annotations:
            if categories and str(annotation.category_id) not in categories:
                raise ValueError(f"an annotation has the category_id {annotation.category_id!r}, which is not listed")
            by_image[str(annotation.image_id)].append(annotation)
        known = {str(image.id) for image in self.images}
        if len(known) < len(self.images):
            raise ValueError("two of its images have the same id")
        if strays := by_image.keys() - known:
            raise ValueError(f"an annotation has the image_id {min(strays)!r}, which is not listed")
        return [
            Entry(image.photo or image.file_name, path, partial(_objects, image, by_image[str(image.id)], categories))
            for image in self.images
        ]

    def labels(self) -> set[str]:
        """Those in use. Some tools list a parent category that nothing belongs to."""
        used = {str(annotation.category_id) for annotation in self.annotations}
        return {category.name for category in self.categories if str(category.id) in used}


def _objects(
    image: _Image, annotations: Sequence[_Annotation], categories: dict[str, _Category], raster: Raster
) -> list[TrueObject]:
    raster.expect(image.width, image.height)
    objects = []
    for annotation in annotations:
        category = categories.get(str(annotation.category_id))
        label = category.name if category else None
        objects.append(TrueObject(label, _mask(annotation, raster), bool(annotation.iscrowd)))
    return objects


def _mask(annotation: _Annotation, raster: Raster) -> Mask | None:
    shape = msgspec.json.decode(annotation.segmentation, type=list[list[Coordinate]] | _RunLengths | None, strict=False)
    if isinstance(shape, _RunLengths):
        raster.expect(*shape.size[::-1])
        runs = _uncompressed(shape.counts) if isinstance(shape.counts, str) else shape.counts
        width, height = raster.size
        if min(runs, default=0) < 0 or sum(runs) != width * height:
            raise ValueError("a run-length mask does not add up to the photo's pixels")
        # Looked up rather than decoded, so that a huge photo costs no more than a small one.
        rows, columns = raster.samples()
        inside: Mask = np.searchsorted(np.cumsum(runs), columns * height + rows, side="right") % 2 == 1
        return inside
    if not shape or not any(shape):
        return None
    mask = np.zeros(raster.shape, bool)
    for polygon in shape:
        if len(polygon) % 2:
            raise ValueError("a polygon has an odd number of coordinates")
        mask |= raster.polygon(polygon)
    return mask


def _uncompressed(text: str) -> list[int]:
    """COCO's signed numbers of five bits a character. From the fourth on, each is relative to the last but one."""
    runs: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or bits > _LONGEST_RUN_BITS:
            raise ValueError("a run-length mask is damaged")
        value, bits = value | (code & 31) << bits, bits + 5
        if not code & 32:
            signed = value - (1 << bits if code & 16 else 0)
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
