"""The cartoons that ship with the package."""

from pathlib import Path

import pytest
from scipy.ndimage import binary_fill_holes

from toonfit.base.geometry import fill, transform
from toonfit.io.images import read_drawing
from toonfit.landmarks.tracing.figures import trace_drawing

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("path", sorted(DATA.glob("*/*/*.svg")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_cartoon_is_one_object_and_is_traced_whole(path):
    pixels = read_drawing(path, 512).pixels
    figure = trace_drawing(path.name, pixels)
    painted = binary_fill_holes(pixels[..., 3] > 127)
    traced = fill([transform(figure.to_source, figure.outline)], painted.shape)
    assert figure.note == ""
    assert (traced & painted).sum() > 0.99 * painted.sum()
    assert traced.sum() < 1.1 * painted.sum()
