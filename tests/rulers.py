"""Drawn rulers, and photos of them at a known scale."""

import cv2
import numpy as np
from skimage import data

# A scale is its spacing in mm, and the length in mm of every nth tick.
MM = 1, {1: 3, 5: 4.5, 10: 6}
HALF_MM = 0.5, {1: 2, 2: 3, 10: 4.5, 20: 6}
ONLY_CM_LONGER = 1, {1: 3, 10: 6}
PLAIN = 1, {1: 4}
SIXTEENTHS = 25.4 / 16, {1: 2.5, 2: 3.5, 4: 4.5, 8: 5.5, 16: 7}
THIRTY_SECONDS = 25.4 / 32, {1: 2, 2: 2.8, 4: 3.6, 8: 4.5, 16: 5.5, 32: 7}
TENTHS = 2.54, {1: 3, 5: 4.5, 10: 6}
FINE = 20  # pixels to a mm, as drawn


def ruler(top, bottom=None, length=90):
    face = np.full((24 * FINE, (length + 6) * FINE), 225, np.uint8)
    for edge, scale in ((face, top), (face[::-1], bottom)):
        step, lengths = scale or (2 * length, {1: 0})
        for tick in range(int(length / step) + 1):
            x, size = round((3 + tick * step) * FINE), max(mm for every, mm in lengths.items() if tick % every == 0)
            edge[: round(size * FINE), x - 2 : x + 2] = 30
    for number in range(length // 10):
        cv2.putText(face, str(number), ((2 + 10 * number) * FINE, 11 * FINE), 0, 2.5, 30, 6)
    return face


def photographed(face, per_mm, angle=0, blur=0.5, tilt=0, seed=0):
    """The ruler on a real photo, with uneven light, blur, noise and JPEG's faults."""
    side = round(face.shape[1] / FINE * per_mm * 1.1)
    smooth = cv2.GaussianBlur(face, None, 0.3 * FINE / per_mm)
    turn = cv2.getRotationMatrix2D((0, 0), angle, per_mm / FINE)[:, :2]
    centred = np.array([[1, 0, -face.shape[1] / 2], [0, 1, -face.shape[0] / 2], [0, 0, 1]])
    view = np.array([[*turn[0], 0], [*turn[1], 0], [tilt / face.shape[1], 0, 1]])
    placed = np.array([[1, 0, side / 2], [0, 1, side / 2], [0, 0, 1]]) @ view @ centred
    scene = cv2.resize(data.chelsea()[..., 0], (side, side))
    cv2.warpPerspective(smooth, placed, (side, side), scene, borderMode=cv2.BORDER_TRANSPARENT)
    lit = cv2.GaussianBlur(scene, None, blur) * np.linspace(0.75, 1.05, side)
    noisy = (lit + np.random.default_rng(seed).normal(0, 3, lit.shape)).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)
