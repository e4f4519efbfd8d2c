"""A ruler is read right or refused. The rulers are drawn, so their scale is known exactly."""

import cv2
import numpy as np
import pytest
from skimage import data

from toonfit import ToonfitError
from toonfit.exports.ruler import RulerError, TickSpacing, read_ruler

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


def read(pixels, spacing):
    return read_ruler(pixels, TickSpacing.parse(spacing))


@pytest.mark.parametrize(
    ("scales", "spacing", "unit", "per_mm", "angle"),
    [
        ((MM,), "1mm", 1, 3.3, 0),
        ((MM,), "0,1 cm", 10, 13, 45),
        ((MM, SIXTEENTHS), "1mm", 1, 5, 90),
        ((MM, SIXTEENTHS), "1/16in", 25.4, 5, 17),
        ((MM, THIRTY_SECONDS), "1mm", 1, 6, 200),
        ((MM, TENTHS), "1mm", 1, 4.2, 120),
        ((MM, TENTHS), "0.1in", 25.4, 4.2, 120),
        ((HALF_MM, MM), "0.5mm", 1, 8, 70),
        ((HALF_MM, MM), "1mm", 1, 8, 70),
        ((SIXTEENTHS,), "1/16in", 25.4, 4, 333),
        ((ONLY_CM_LONGER,), "1mm", 1, 7, 3),
        ((PLAIN,), "1mm", 1, 8, 30),
    ],
)
def test_a_ruler_is_read_at_any_angle_and_size(scales, spacing, unit, per_mm, angle):
    assert read(photographed(ruler(*scales), per_mm, angle), spacing) == pytest.approx(1 / per_mm / unit, rel=0.002)


def test_light_ticks_on_a_dark_ruler():
    assert read(photographed(255 - ruler(MM, SIXTEENTHS), 5, 25), "1mm") == pytest.approx(0.2, rel=0.002)


@pytest.mark.parametrize(
    ("scales", "spacing", "view"),
    [
        ((SIXTEENTHS,), "1mm", {"per_mm": 5}),
        ((MM,), "1/16in", {"per_mm": 5}),
        ((HALF_MM,), "1mm", {"per_mm": 8}),
        ((THIRTY_SECONDS,), "1/16in", {"per_mm": 6}),
        ((MM, SIXTEENTHS), "1cm", {"per_mm": 5}),
        ((MM, SIXTEENTHS), "1mm", {"per_mm": 1.7}),
        ((MM,), "1mm", {"per_mm": 4, "blur": 2.5}),
        ((ONLY_CM_LONGER,), "1mm", {"per_mm": 1.8}),
        ((THIRTY_SECONDS,), "1/32in", {"per_mm": 2.4}),
        ((MM,), "1mm", {"per_mm": 5, "tilt": 0.04}),
    ],
)
def test_another_scale_or_a_blurred_or_tilted_one_is_refused(scales, spacing, view):
    with pytest.raises(RulerError):
        read(photographed(ruler(*scales, length=130), angle=10, **view), spacing)


def test_two_rulers_that_disagree_are_refused():
    near, far = photographed(ruler(MM), 5), photographed(ruler(MM), 4, 90)
    near[: len(far), :100] = far[:, 161:261]
    with pytest.raises(RulerError, match="may both be 1 mm"):
        read(near, "1mm")


def test_other_patterns_are_no_ruler():
    y, x = np.indices((400, 400))
    grid, blocks = (x % 9 == 0) | (y % 9 == 0), (x // 10 % 2 == 0) & (abs(y - 200) < 15)
    for grey in (255 * ~grid, 255 * ~blocks, data.brick(), data.text(), data.page(), np.zeros((5, 5))):
        with pytest.raises(RulerError):
            read(np.dstack([grey] * 3).astype(np.uint8), "1mm")


@pytest.mark.parametrize("seed", range(12))
def test_a_reading_is_never_wrong(seed):
    random = np.random.default_rng(seed)
    tops, bottoms = [MM, HALF_MM, ONLY_CM_LONGER, PLAIN], [None, SIXTEENTHS, THIRTY_SECONDS]
    top, per_mm = tops[seed % 4], np.exp(random.uniform(np.log(1.5), np.log(8)))
    face = ruler(top, bottoms[seed % 3], int(random.integers(30, 130)))
    pixels = photographed(face, per_mm, random.uniform(0, 360), random.uniform(0.3, 1.5), seed=seed)
    try:
        assert read(pixels, f"{top[0]}mm") == pytest.approx(1 / per_mm, rel=0.005)
    except RulerError:
        assert top[0] * per_mm < 6 or top is PLAIN  # a sharp, graduated ruler is not refused


@pytest.mark.parametrize("text", ["1", "mm", "0mm", "1/0in", "-1mm", "1 furlong", 1])
def test_a_spacing_needs_a_size_and_a_unit(text):
    with pytest.raises(ToonfitError, match="as in 1mm"):
        TickSpacing.parse(text)
