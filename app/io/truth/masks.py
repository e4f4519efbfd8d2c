"""Pictures as truth: black or transparent is background, and each other flat colour is one object."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from toonfit.base.arrays import Ints, Mask, Pixels
from toonfit.io.truth.objects import Entry, Raster, TrueObject

MOST_OBJECTS = 1000
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_SUFFIX = re.compile(r"[_.-]mask$", re.IGNORECASE)
_VOC_VOID = (224, 224, 192)  # the band that Pascal VOC draws round its objects
_MOST_GREY = 0.2  # of a blurred or compressed mask's pixels lie far from both black and white; a photo has more


def entries(paths: Sequence[Path], root: Path) -> list[Entry]:
    """a.png, a.jpg.png and a_mask.png all belong to a.jpg. Beside files of the last kind, the others are photos."""
    marked = [path for path in paths if _SUFFIX.search(path.stem)]
    return [
        Entry(_SUFFIX.sub("", path.relative_to(root).with_suffix("").as_posix()), path, partial(_objects, path))
        for path in marked or paths
    ]


def _objects(path: Path, raster: Raster) -> list[TrueObject]:
    values = _read(path, raster)
    flat = values.reshape(*values.shape[:2], -1).astype(np.int64)
    codes = flat @ 256 ** np.arange(flat.shape[2])
    brightness = flat.max(axis=2)
    if _is_soft(codes, brightness):
        level = brightness / brightness.max()
        if np.mean(np.abs(level - 0.5) < 0.4) > _MOST_GREY:
            raise ValueError("it looks like a photo, not a mask")
        codes = (level > 0.5).astype(np.int64)
    found = np.unique(codes)
    if len(found) > 1 and all(edge.all() for edge in (codes[0], codes[-1], codes[:, 0], codes[:, -1])):
        raise ValueError("its background is not black. A mask is white or coloured objects on black")
    if len(found) > MOST_OBJECTS:
        raise ValueError(f"it has over {MOST_OBJECTS} colours, and each would be an object")
    return [TrueObject(None, codes == code) for code in found if code]


def _read(path: Path, raster: Raster) -> Ints:
    """Grey levels or RGB as stored. The photo reader would rescale deep values and blend neighbouring ones."""
    try:
        with Image.open(path, formats=_FORMATS) as file:
            ImageOps.exif_transpose(file, in_place=True)
            size = file.size
            image = file.resize(raster.shape[::-1], Image.Resampling.NEAREST)
    except Exception as error:  # decoders raise nearly every kind on damaged bytes
        raise ValueError("it is damaged or not a picture") from error
    raster.expect(*size)
    if image.mode.startswith("I"):
        return np.asarray(np.maximum(np.asarray(image), 0))
    if image.mode == "F":
        return np.asarray(np.nan_to_num(np.asarray(image)).clip(0, MOST_OBJECTS) * 255, np.int64)
    rgba: Pixels = np.array(image.convert("RGBA"))
    if rgba[..., 3].min() < 128:
        return rgba[..., 3] // 128
    rgba[(rgba[..., :3] == _VOC_VOID).all(axis=2)] = 0
    return rgba[..., :3]


def _is_soft(codes: Ints, brightness: Ints) -> bool:
    """Whether the in-between values are smoothing and noise, which form no flat regions, and not further objects."""
    if brightness.max() < 128:
        return len(np.unique(codes)) > 128  # small numbers count objects, unless there are more colours than numbers
    inner = codes[:-1, :-1]
    between: Mask = (inner > 0) & (brightness[:-1, :-1] < brightness.max())
    even = (inner == codes[1:, :-1]) & (inner == codes[:-1, 1:])
    return bool(between.any() and even[between].mean() < 0.5)
