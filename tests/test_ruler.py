"""A ruler is read right or refused. The rulers are drawn, so their scale is known exactly."""

import numpy as np
import pytest
from rulers import HALF_MM, MM, ONLY_CM_LONGER, PLAIN, SIXTEENTHS, TENTHS, THIRTY_SECONDS, photographed, ruler
from skimage import data

from toonfit import ToonfitError
from toonfit.exports.ruler import RulerError, TickSpacing, read_ruler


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
        ((MM,), "1cm", {"per_mm": 5}),
        ((HALF_MM,), "1mm", {"per_mm": 8}),
        ((THIRTY_SECONDS,), "1/16in", {"per_mm": 6}),
        ((MM, SIXTEENTHS), "1cm", {"per_mm": 5}),
        ((MM, SIXTEENTHS), "1mm", {"per_mm": 1.7}),
        ((MM,), "1mm", {"per_mm": 4, "blur": 2.5}),
        ((MM, TENTHS), "1mm", {"per_mm": 2.4, "blur": 1.3}),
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
