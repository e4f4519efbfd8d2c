"""The tutorial's pictures agree with the landmarks and scales that come with them."""

import numpy as np
import pytest
from PIL import Image

from toonfit.exports.ruler import TickSpacing, read_ruler
from toonfit.io.landmark_formats import open_landmarks


def test_the_landmarks_lie_on_the_leaves_and_the_rulers_give_the_scales(tmp_path, command):
    assert command("sample-leaves", "-o", tmp_path / "leaves")[0] == 0
    for folder, table, count in (("examples", "examples.tps", 5), ("photos", "truth.tps", 12)):
        pictures = open_landmarks(tmp_path / "leaves" / table).pictures
        assert len(pictures) == count
        for picture in pictures:
            image = Image.open(tmp_path / "leaves" / folder / picture.name)
            x, y = np.array(picture.in_pixels(*image.size)[0].positions, int).T
            red, _, blue = np.asarray(image, int)[y, x].T
            assert (blue < 180).all()  # not on the paper
            assert (red[6:] > 115).all()  # on a vein
            assert read_ruler(np.asarray(image), TickSpacing.parse("1mm")) == pytest.approx(picture.scale, rel=0.002)
