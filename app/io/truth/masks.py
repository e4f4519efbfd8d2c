"""Pictures as truth: black or transparent is background, each other flat colour is an object, a band is ignored."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.ndimage import distance_transform_edt, find_objects

from toonfit.base.arrays import Ints, Mask
from toonfit.base.cropped_mask import CroppedMask
from toonfit.base.morphology import depth, grow
from toonfit.io.truth.objects import Entry, Raster, TrueObject

MOST_OBJECTS = 5000  # more than a tray holds, and fewer than the colours of a photo
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_SUFFIX = re.compile(r"[_.-]mask$", re.IGNORECASE)
_VOC_VOID = (224, 224, 192)  # the band that Pascal VOC draws round its objects
_MOST_GREY = 0.2  # of a blurred or compressed mask's pixels lie far from both black and white; a photo has more
_CLEAR = 8  # an alpha below this is transparent
_DISTINCT = 40  # levels between two flat colours of a smoothed mask; closer ones are compression noise
_LEAST_FLAT = 0.01  # of the foreground, for a colour of a smoothed mask to be an object
# The share of the objects' borders that a band must line. Reducing a mask leaves gaps in a thin band.
_CONVENTIONAL_BAND = 0.25  # where its value is the usual one for "ignore"
_OTHER_BAND = 0.8


def entries(paths: Sequence[Path], root: Path) -> list[Entry]:
    """a.png, a.jpg.png and a_mask.png all belong to a.jpg. Beside files of the last kind, the others are photos."""
    return [
        Entry(_SUFFIX.sub("", path.relative_to(root).with_suffix("").as_posix()), path, partial(_objects, path))
        for path in named_as_masks(paths) or paths
    ]


def named_as_masks(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if _SUFFIX.search(path.stem)]


def _objects(path: Path, raster: Raster) -> list[TrueObject]:
    values, alpha = _read(path, raster)
    void = (values == _VOC_VOID).all(axis=2) if values.shape[2] == 3 else values[..., 0] < 0
    values[void] = 0
    labels = _label_map(values, None if alpha is None else alpha * ~void)
    found = np.unique(labels)
    if found.tolist() == [1, 2, 3] and _lining(labels, 3, labels == 1) > _CONVENTIONAL_BAND:
        labels, found = np.array([0, 255, 0, 128])[labels], np.array([0, 128, 255])  # Oxford-IIIT Pet's trimap
    if len(found) > 1 and all(edge.all() for edge in (labels[0], labels[-1], labels[:, 0], labels[:, -1])):
        raise ValueError("its background is not black. A mask is white or coloured objects on black")
    if len(found) > MOST_OBJECTS:
        raise ValueError(f"it has over {MOST_OBJECTS} colours, and each would be an object")
    band = _band(labels, found[found > 0].tolist())
    ignore = void if band is None else void | (labels == band)
    ignored, windows = ignore if ignore.any() else None, find_objects(np.searchsorted(found, labels) + 1)
    return [
        TrueObject(
            None, CroppedMask(labels[rows, columns] == label, columns.start, rows.start, labels.shape), False, ignored
        )
        for label, (rows, columns) in zip(found, windows, strict=True)
        if label not in (0, band)
    ]


def _read(path: Path, raster: Raster) -> tuple[Ints, Ints | None]:
    """Stored values, (rows, columns, 1 if grey or else 3), and alpha if some of the picture is transparent.

    The photo reader would rescale deep values and blend neighbouring ones.
    """
    try:
        with path.open("rb") as stream, Image.open(stream, formats=_FORMATS) as file:
            ImageOps.exif_transpose(file, in_place=True)
            size = file.size
            image = file.resize(raster.shape[::-1], Image.Resampling.NEAREST)
    except Exception as error:  # decoders raise nearly every kind on damaged bytes
        raise ValueError("it is damaged or not a picture") from error
    raster.expect(*size)
    if image.mode.startswith("I"):
        return np.array(image, np.int64)[..., None], None
    if image.mode == "F":
        values = np.nan_to_num(np.asarray(image)).clip(-1, 65535)
        return (values * (255 if values.max() <= 1 else 1)).astype(np.int64)[..., None], None
    rgba = np.asarray(image.convert("RGBA"))
    colours, alpha = rgba[..., :3], rgba[..., 3]
    levels = colours[..., :1] if (colours == colours[..., :1]).all() else colours
    return levels.astype(np.int64), alpha.astype(np.int64) * (alpha >= _CLEAR) if alpha.min() < _CLEAR else None


def _label_map(values: Ints, alpha: Ints | None) -> Ints:
    """0 for background and a number for each flat colour. In an opaque grey mask it is the grey level."""
    layers = values if alpha is None else np.dstack([values, alpha]) * (alpha > 0)[..., None]
    codes: Ints = layers @ 256 ** np.arange(layers.shape[2])
    strength = values.max(axis=2) if alpha is None else alpha
    if not _is_soft(codes, strength if alpha is None else None):
        return codes
    level = strength / strength.max()
    seeds = np.isin(codes, flat := _flat_colours(codes, layers))
    if alpha is None and np.mean((np.abs(level - 0.5) < 0.4) & ~seeds) > _MOST_GREY:
        raise ValueError("it looks like a photo, not a mask")
    if len(flat) < 2 or seeds.sum() < (level > 0.5).sum() / 2:  # one colour, or a cut-out of the photo
        return np.asarray(level > 0.5, np.int64)
    nearest = tuple(distance_transform_edt(~seeds, return_distances=False, return_indices=True))
    return np.asarray(np.where(2 * strength > strength[nearest], codes[nearest], 0))


def _even(codes: Ints) -> Mask:
    """The pixels that equal their neighbours below and to the right."""
    padded = np.pad(codes, ((0, 1), (0, 1)), mode="edge")
    even: Mask = (codes == padded[1:, :-1]) & (codes == padded[:-1, 1:])
    return even


def _is_soft(codes: Ints, brightness: Ints | None) -> bool:
    """Whether the rarer values are smoothing and noise, which form no flat regions, and not further objects."""
    if brightness is not None and brightness.max() < 128:
        return len(np.unique(codes)) > 128  # small numbers count objects, unless there are more colours than numbers
    _, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    is_flat = np.bincount(index.ravel(), _even(codes).ravel()) >= counts / 2
    # Smoothing makes many values that form no region. A thin band or a thin object is only one.
    return bool((~is_flat).sum() > max(is_flat.sum(), 2))


def _flat_colours(codes: Ints, layers: Ints) -> list[int]:
    """The codes that fill regions, commonest first, less those close to the background or to a commoner one."""
    kept, colours = [], [np.zeros(layers.shape[2], np.int64)]
    inner = _even(codes) & (codes > 0)
    found, first, counts = np.unique(codes[inner], return_index=True, return_counts=True)
    for index in np.argsort(-counts)[: np.count_nonzero(counts > _LEAST_FLAT * np.count_nonzero(codes))]:
        colour = layers[inner][first[index]]
        is_region = 2 * counts[index] > np.count_nonzero(codes == found[index])
        if is_region and np.abs(colours - colour).max(axis=1).min() > _DISTINCT:
            kept.append(int(found[index]))
            colours.append(colour)
    return kept


def _band(labels: Ints, found: list[int]) -> int | None:
    """The label that is an "ignore" band between the objects and the background, if one is."""
    if len(found) < 2:
        return None
    *lower, top = found
    if top in (255, 65535):
        # Label maps count objects from 1 and keep their top value for "void"; a trimap's grey is "unknown".
        usual = top if lower[-1] < top / 4 else lower[0] if len(lower) == 1 else None
        if usual and _lining(labels, usual, (labels > 0) & (labels != usual)) > _CONVENTIONAL_BAND:
            return usual
    rim = labels[grow(labels == 0, 1) & (labels > 0)]
    if not len(rim):
        return None
    values, counts = np.unique(rim, return_counts=True)
    band = int(values[counts.argmax()])
    others = (labels > 0) & (labels != band)
    is_thin = depth(labels == band).max() < depth(others).max() / 2
    return band if is_thin and _lining(labels, band, others) > _OTHER_BAND else None


def _lining(labels: Ints, band: int, objects: Mask) -> float:
    """The share of the pixels just outside the objects that have the label `band`."""
    outside = labels[grow(objects, 1) & ~objects]
    return float(np.mean(outside == band)) if len(outside) else 0
