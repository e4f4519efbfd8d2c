"""A toothed, legged creature whose outline is known exactly, as a cut-out and in photos of any size."""

import cv2
import numpy as np
import shapely
import skimage.data
from PIL import Image
from shapely import affinity

SUPERSAMPLING = 4


def beetle(legs=0.012):
    """A polygon about 1 long, with teeth along its back, legs and antennae of this width, and a hole."""
    turn = np.linspace(0, 2 * np.pi, 721)[:-1]
    teeth = 1 + 0.07 * np.abs(turn * 30 / (2 * np.pi) % 1 - 0.5) * 2 * (np.sin(turn) < -0.2)
    body = shapely.Polygon(np.column_stack([0.33 * np.cos(turn), 0.19 * np.sin(turn)]) * teeth[:, None])
    limbs = [[(x, 0.1), (x + 0.05, 0.25), (x + 0.01, 0.33)] for x in (-0.2, -0.03, 0.14)]
    limbs += [[(0.4, -0.03), (0.47, -0.14), (0.56, -0.19)]]
    parts = [body, shapely.Point(0.37, 0).buffer(0.09), *(shapely.LineString(limb).buffer(legs / 2) for limb in limbs)]
    return shapely.union_all(parts) - shapely.Point(-0.16, 0).buffer(0.045)


def placed(shape, size, share=0.8, angle=0):
    """The shape turned, and scaled to this share of a picture's width, in its middle."""
    width, height = size
    shape = affinity.scale(affinity.rotate(shape, angle), share * width, share * width)
    left, top, right, bottom = shape.bounds
    return affinity.translate(shape, (width - left - right) / 2, (height - top - bottom) / 2)


def cover_of(shape, size):
    """Each pixel's share of the shape, from 0 to 255. Pixels near the border are supersampled by shapely."""
    cover, near = np.zeros((2, size[1], size[0]), np.uint8)
    rings = [np.round(np.array(ring.coords) - 0.5).astype(np.int32) for ring in shapely.get_rings(shape)]
    cv2.fillPoly(cover, rings, 255)
    cv2.polylines(near, rings, True, 1, 4)
    y, x = np.nonzero(near)
    steps = (np.arange(SUPERSAMPLING) + 0.5) / SUPERSAMPLING
    shapely.prepare(shape)
    cover[y, x] = np.round(255 * np.mean([shapely.contains_xy(shape, x + u, y + v) for u in steps for v in steps], 0))
    return cover


def _texture(picture, size, dark, light):
    palette = np.linspace(dark, light, 256).astype(np.uint8)
    return Image.fromarray(palette[picture]).resize(size, Image.Resampling.BICUBIC)


def cut_out(shape, size):
    image = _texture(skimage.data.grass(), size, (70, 25, 10), (200, 110, 40))
    image.putalpha(Image.fromarray(cover_of(shape, size)))
    return image


def photo_of(shape, size):
    ground, thing = _texture(skimage.data.gravel(), size, (110, 130, 130), (205, 215, 205)), cut_out(shape, size)
    ground.paste(thing, mask=thing)
    return ground


def errors(outline, shape):
    """An outline's relative error in area, and its mean distance from the shape's border and back, in pixels."""
    found = shapely.Polygon()
    for ring in outline:
        found ^= shapely.make_valid(shapely.Polygon(ring), method="structure")
    distances = [
        shapely.distance(shapely.line_interpolate_point(one, np.linspace(0, 1, 1000), normalized=True), other).mean()
        for one, other in ((found.boundary, shape.boundary), (shape.boundary, found.boundary))
    ]
    return found.area / shape.area - 1, float(np.mean(distances))
