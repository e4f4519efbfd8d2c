"""Cast shadows come off small light objects, and their own dark parts stay."""

import numpy as np
import pytest
import shapely
from shapely import affinity

from toonfit.base.geometry import fill, iou
from toonfit.inference.shadows import without_shadows

GROUND, SIZE = np.array([130, 140, 110]), (120, 400)
BODIES = [shapely.Point(x, 60).buffer(20) for x in (60, 200, 340)]


def mask_of(*shapes):
    return fill([np.array(shape.exterior.coords) for shape in shapes], SIZE)


@pytest.mark.parametrize(
    ("offsets", "colour", "comes_off"),
    [
        ([(12, 6)] * 3, 0.4 * GROUND, True),
        ([(12, 6), (-12, 6), (0, -13)], 0.4 * GROUND, False),
        ([(12, 6)] * 3, (110, 10, 10), False),
    ],
    ids=["one sun", "parts that turn", "another colour"],
)
def test_only_darker_ground_on_one_side_is_a_shadow(offsets, colour, comes_off):
    wholes = [body | affinity.translate(body, *offset) for body, offset in zip(BODIES, offsets, strict=True)]
    photo = np.full((*SIZE, 3), GROUND, np.uint8)
    photo[mask_of(*wholes)], photo[mask_of(*BODIES)] = colour, 235
    outlines = without_shadows(photo, [[np.array(whole.exterior.coords)] for whole in wholes])
    for outline, true in zip(outlines, BODIES if comes_off else wholes, strict=True):
        assert iou(fill(outline, SIZE), mask_of(true)) > 0.93
