"""COCO JSON as truth, in the dialects of the common tools: polygons, run-length masks, crowds and categories."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from toonfit.base.cropped_mask import CroppedMask
from toonfit.io.coordinates import Coordinate, Side
from toonfit.io.truth.objects import Corners, Entry, Raster, TrueObject

_Id = int | str
_NOTHING = msgspec.Raw(b"null")
_LONGEST_RUN_BITS = 60


class _Image(msgspec.Struct):
    id: _Id
    file_name: str | None = None
    width: Side | None = None
    height: Side | None = None
    photo: str | None = None  # in our own exports, the photo that the file is a copy of
    coco_url: str | None = None  # LVIS has no file_name
    path: str | None = None
    url: str | None = None
    neg_category_ids: list[_Id] | None = None  # LVIS: the classes known to be absent. Of others it says nothing

    @property
    def name(self) -> str:
        if not (name := self.photo or self.file_name or self.path or self.coco_url or self.url):
            raise ValueError(f"the image with the id {self.id!r} has no file_name")
        return name


class _Annotation(msgspec.Struct):
    image_id: _Id
    category_id: _Id | None = None
    iscrowd: bool | float | None = False
    # It stays as text until its photo is asked for: as Python floats it takes many times the file's size.
    segmentation: msgspec.Raw = _NOTHING
    bbox: msgspec.Raw = _NOTHING
    attributes: msgspec.Raw = _NOTHING
    segments_info: msgspec.Raw = _NOTHING

    @property
    def is_crowd(self) -> bool:
        """CVAT sets iscrowd on every painted mask, to say that it is run lengths. Its `occluded` gives it away."""
        return bool(self.iscrowd) and b'"occluded"' not in bytes(self.attributes)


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
        # A file of nothing but crowds would say nothing, so its tool must use the flag as CVAT does.
        has_crowds = not all(annotation.iscrowd for annotation in self.annotations)
        for annotation in self.annotations:
            if annotation.segments_info != _NOTHING:
                raise ValueError("it is COCO's panoptic format. Export instances, or give the folder of its masks")
            if categories and str(annotation.category_id) not in categories:
                raise ValueError(f"an annotation has the category_id {annotation.category_id!r}, which is not listed")
            by_image[str(annotation.image_id)].append(annotation)
        known = {str(image.id) for image in self.images}
        if len(known) < len(self.images):
            raise ValueError("two of its images have the same id")
        if strays := by_image.keys() - known:
            raise ValueError(f"an annotation has the image_id {min(strays)!r}, which is not listed")
        return [
            Entry(image.name, path, partial(_objects, image, by_image[str(image.id)], categories, has_crowds))
            for image in self.images
        ]

    def labels(self) -> set[str]:
        """The names of the categories in use. Some tools list a parent category that nothing belongs to."""
        used = {str(annotation.category_id) for annotation in self.annotations}
        return {category.name for category in self.categories if str(category.id) in used}


def _objects(
    image: _Image,
    annotations: Sequence[_Annotation],
    categories: dict[str, _Category],
    has_crowds: bool,
    raster: Raster,
) -> list[TrueObject]:
    raster.expect(image.width, image.height)
    objects = []
    for annotation in annotations:
        category = categories.get(str(annotation.category_id))
        label = category.name if category else None
        mask = _mask(annotation, raster)
        box = None if mask and mask.area else _box(annotation, raster)
        objects.append(TrueObject(label, mask, has_crowds and annotation.is_crowd, box=box))
    if image.neg_category_ids is not None:
        checked = {*map(str, image.neg_category_ids), *(str(annotation.category_id) for annotation in annotations)}
        objects += [TrueObject(one.name, None, crowd=True) for key, one in categories.items() if key not in checked]
    return objects


def _box(annotation: _Annotation, raster: Raster) -> Corners | None:
    numbers = msgspec.json.decode(annotation.bbox, type=list[Coordinate] | None, strict=False)
    if not numbers:
        return None
    if len(numbers) != 4:
        raise ValueError("a bbox is not x, y, width and height")
    x, y, width, height = numbers
    return raster.box([(x, y), (x + width, y + height)])


def _mask(annotation: _Annotation, raster: Raster) -> CroppedMask | None:
    """Standard COCO has a list of flat polygons. Other tools write one flat polygon, pairs, or several run lengths."""
    shape = msgspec.json.decode(annotation.segmentation)
    parts = [part for part in (shape if isinstance(shape, list) else [shape]) if part not in (None, [], {})]
    codes = [msgspec.convert(part, _RunLengths, strict=False) for part in parts if isinstance(part, dict)]
    masks = (_run_length_mask(code, raster) for code in codes)
    polygons = [
        np.array(msgspec.convert(np.ravel(part).tolist(), list[Coordinate], strict=False))
        for part in parts
        if not isinstance(part, dict)
    ]
    if polygons and all(len(polygon) <= 2 for polygon in polygons):  # the numbers or points of a single polygon
        polygons = [np.concatenate(polygons)]
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("a polygon has an odd number of coordinates")
    return CroppedMask.union([*masks, *map(raster.polygon, polygons)]) if parts else None


def _run_length_mask(code: _RunLengths, raster: Raster) -> CroppedMask:
    raster.expect(*code.size[::-1])
    runs = _uncompressed(code.counts) if isinstance(code.counts, str) else code.counts
    width, height = raster.size
    if min(runs, default=0) < 0 or sum(runs) != width * height:
        raise ValueError("a run-length mask does not add up to the photo's pixels")
    # Looked up rather than decoded, so that a huge photo costs no more than a small one.
    ends = np.cumsum(runs)
    first, last = (np.column_stack(np.divmod(at, height)) for at in (ends[:-1:2], ends[1::2] - 1))  # of each run
    wraps = (first[:, 0] != last[:, 0]).any()  # into the next column, and so from the bottom to the top
    bounds = np.vstack([first * (1, not wraps), np.maximum(last + 1, (0, height * wraps))])
    return raster.sampled(lambda rows, columns: ends.searchsorted(columns * height + rows, "right") % 2 == 1, bounds)


def _uncompressed(text: str) -> list[int]:
    """Decode compressed counts: signed, five bits a character, and from the fourth on relative to the last but one."""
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
