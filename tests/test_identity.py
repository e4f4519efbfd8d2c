"""A photo's content id ignores its tags and follows its picture and orientation, in every format."""

import hashlib
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from scenery import damaged, fish_photo

from toonfit.io.identity import content_of, identify

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"]  # HEIC has the container of AVIF


def encoded(kind, seed=0, keyword="", orientation=1):
    exif, image, buffer = Image.Exif(), Image.fromarray(fish_photo(seed)[::3, ::3]), io.BytesIO()
    if keyword:
        exif[ExifTags.Base.ImageDescription] = keyword
    if orientation > 1:
        exif[ExifTags.Base.Orientation] = orientation
    image.save(buffer, kind, **({"exif": exif} if exif else {}))
    return buffer.getvalue()


@pytest.fixture
def id_of(tmp_path):
    def content(data):
        (tmp_path / "photo").write_bytes(data)
        return content_of(tmp_path / "photo")

    return content


@pytest.mark.parametrize("kind", FORMATS)
def test_tags_do_not_count_but_the_picture_and_its_orientation_do(id_of, kind):
    plain, tagged = encoded(kind), encoded(kind, keyword="Gadus morhua")
    assert plain != tagged and id_of(plain) == id_of(tagged)
    assert id_of(encoded(kind, orientation=3)) == id_of(encoded(kind, keyword="cod", orientation=3))
    others = encoded(kind, seed=1), encoded(kind, orientation=3), encoded(kind, orientation=2)
    assert len({id_of(data) for data in (plain, *others)}) == 4


@pytest.mark.parametrize("kind", [*FORMATS, "JPEG2000"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_has_an_id_too(id_of, kind):
    assert all(len(id_of(data)) == 32 for data in damaged(encoded(kind), 40))


def test_stored_ids_stay_valid():
    """The id is worked out here by another route: without its JFIF segment, this file is all picture data."""
    path = Path(__file__).parent / "stored/release-1/photos/0.jpg"
    data = path.read_bytes()
    assert content_of(path) == hashlib.sha256(data[data.index(b"\xff\xdb") : -2] + b"\1").hexdigest()[:32]


def test_arrays_differ_by_shape_and_unreadable_files_have_no_identity(tmp_path):
    assert content_of(np.zeros((2, 3), np.uint8)) != content_of(np.zeros((3, 2), np.uint8))
    assert identify(tmp_path / "missing") == identify(tmp_path) == ("", "")
