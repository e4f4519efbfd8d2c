"""LabelMe files as truth. Shapes with one label and group are one object."""

import io
from collections import defaultdict
from functools import partial
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np
from PIL import Image

from toonfit.base.arrays import Ints, Mask
from toonfit.base.cropped_mask import CroppedMask
from toonfit.io.coordinates import Coordinate, Side
from toonfit.io.tables import plain_text
from toonfit.io.truth.objects import Entry, Raster, TrueObject, decode

_CROWD = "__ignore__"  # LabelMe's own convention
_NO_AREA = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None  # old files have only polygons, and do not say so
    group_id: int | None = None
    mask: bytes | None = None  # a PNG that fills the box between the two points

    def __post_init__(self) -> None:
        self.shape_type = self.shape_type and plain_text(self.shape_type).lower()


class LabelMe(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: Side | None = None
    image_height: Side | None = None
    photo: str | None = None  # in our own exports, the photo that the image is a copy of; LabelMe keeps the key

    def entry(self, path: Path, root: Path) -> Entry:
        image = PureWindowsPath(self.image_path)  # which takes either slash
        beside = (path.parent.relative_to(root) / image.name).as_posix()
        return Entry(self.photo or beside, path, partial(_objects, path))

    def labels(self) -> set[str]:
        return {shape.label.strip() for shape in self.shapes if shape.shape_type not in _NO_AREA} - {_CROWD}


def _objects(path: Path, raster: Raster) -> list[TrueObject]:
    file = decode(path, LabelMe)
    raster.expect(file.image_width, file.image_height)
    groups: dict[tuple[str, int | None, int], list[_Shape]] = defaultdict(list)
    for index, shape in enumerate(file.shapes):
        if shape.shape_type not in _NO_AREA:
            groups[shape.label.strip(), shape.group_id, index if shape.group_id is None else 0].append(shape)
    objects = []
    for (label, _, _), shapes in groups.items():
        parts = [mask for shape in shapes if (mask := _mask(shape, raster)) is not None]
        whole = CroppedMask.union(parts) if parts else None
        corners = [point for shape in shapes if shape.shape_type == "rectangle" for point in shape.points]
        box = raster.box(corners) if corners and whole is None else None
        objects.append(TrueObject(None if label == _CROWD else label, whole, label == _CROWD, box=box))
    has_points = any(shape.shape_type == "point" for shape in file.shapes)
    return objects or [TrueObject(None, None)] * has_points  # landmarks alone also say that the thing is there


def _mask(shape: _Shape, raster: Raster) -> CroppedMask | None:
    if shape.shape_type in (None, "polygon"):
        return raster.polygon(shape.points)
    if shape.shape_type not in ("circle", "mask"):
        return None  # a box says that the thing is there, but not what its outline is
    if len(shape.points) != 2:
        raise ValueError(f"a {shape.shape_type} needs two points")
    (x, y), (other_x, other_y) = shape.points
    if shape.shape_type == "circle":
        radius = np.hypot(other_x - x, other_y - y)
        bounds = [(x - radius - 1, y - radius - 1), (x + radius + 1, y + radius + 1)]
        return raster.sampled(lambda rows, columns: np.hypot(columns + 0.5 - x, rows + 0.5 - y) <= radius, bounds)
    with Image.open(io.BytesIO(shape.mask or b""), formats=["PNG"]) as image:
        patch = np.pad(np.asarray(image.convert("L")) > 0, 1)
    (height, width), left, top = patch.shape, int(x) - 1, int(y) - 1

    def in_patch(rows: Ints, columns: Ints) -> Mask:
        return np.asarray(patch[(rows - top).clip(0, height - 1), (columns - left).clip(0, width - 1)])

    return raster.sampled(in_patch, [(left, top), (left + width, top + height)])
