"""Turn a drawing, or a photo with a known mask, into a Figure."""

import cv2
import numpy as np

from toonfit.features.arrays import Mask, Pixels
from toonfit.features.errors import ToonfitError
from toonfit.features.geometry import compose, fill, resample, rings_of, scaling
from toonfit.landmarks.figure import FIGURE_SIDE, Figure

DRAWING_MARGIN = 0.12
PHOTO_MARGIN = 0.25


def trace_drawing(name: str, rgba: Pixels, scale: tuple[float, float] = (1, 1)) -> Figure:
    """Find the object in a drawing. `scale` is the file's pixels per pixel of `rgba`, in x and y."""
    alpha = rgba[..., 3:] / np.float32(255)
    image = (rgba[..., :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
    ink = alpha[..., 0] > 0.5
    if ink.all():
        paper = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), axis=0)
        ink = np.abs(image - paper).max(axis=2) > 25
    if not ink.any():
        raise ToonfitError(f"{name}: the drawing is blank")
    seam = max(ink.shape) // 100 + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * seam + 1,) * 2)
    closed = cv2.morphologyEx(np.pad(ink, 2 * seam).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    mask = fill(rings_of(closed[2 * seam : -2 * seam, 2 * seam : -2 * seam] > 0)[:1], ink.shape)
    image[~mask] = 255
    return _figure(name, image, mask, scale, DRAWING_MARGIN, True)


def figure_from_mask(name: str, image: Pixels, mask: Mask, scale: tuple[float, float] = (1, 1)) -> Figure:
    """Cut a photo to the object in `mask` and some of its surroundings."""
    if not mask.any():
        raise ToonfitError(f"{name}: the outline is empty")
    return _figure(name, image, mask, scale, PHOTO_MARGIN, False)


def _figure(name: str, image: Pixels, mask: Mask, scale: tuple[float, float], margin: float, drawn: bool) -> Figure:
    x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
    pad = round(margin * max(w, h))
    x0, y0, x1, y1 = x - pad, y - pad, x + w + pad, y + h + pad
    if drawn:
        image = np.pad(image, ((pad, pad), (pad, pad), (0, 0)), constant_values=255)[y : y1 + pad, x : x1 + pad]
        mask = np.pad(mask, pad)[y : y1 + pad, x : x1 + pad]
    else:
        x0, y0 = max(x0, 0), max(y0, 0)
        image, mask = image[y0:y1, x0:x1], mask[y0:y1, x0:x1]
    h, w = mask.shape
    size = (max(1, round(w * FIGURE_SIDE / max(w, h))), max(1, round(h * FIGURE_SIDE / max(w, h))))
    how = cv2.INTER_AREA if size[0] < w else cv2.INTER_LINEAR
    image = cv2.resize(image, size, interpolation=how)
    mask = cv2.resize(mask.astype(np.float32), size, interpolation=how) >= 0.5
    back = np.array([[w / size[0], 0, x0], [0, h / size[1], y0]])
    return Figure(name, image, mask, resample(rings_of(mask)[0], 600), compose(scaling(*scale), back), drawn)
