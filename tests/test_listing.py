"""Which files of a folder are taken, and what they are called."""

import ntpath
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scenery import fish_photo

from toonfit import ToonfitError
from toonfit.io import paths
from toonfit.io.files import owned_folder
from toonfit.io.images import read_photo
from toonfit.io.inputs import named
from toonfit.io.listing import find_drawings, find_photos

RGB = np.array(Image.fromarray(fish_photo(0)).reduce(2))
PHOTO = Image.fromarray(RGB)


def test_listing_takes_photos_at_any_depth_and_nothing_else(tmp_path):
    wanted = ["a.jpg", "a.png", "deep/er/a.jpg"]
    with owned_folder(tmp_path / "earlier", "results"):
        pass
    for name in [*wanted, "._a.jpg", "notes.txt", "README", ".git/b.jpg", "__MACOSX/c.jpg", "earlier/d.jpg", "x/e.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    assert find_photos(tmp_path, exclude=[tmp_path / "x"]).names == wanted
    assert find_photos(tmp_path, exclude=[tmp_path / "x", tmp_path / "a.jpg"]).names == wanted[1:]


def test_several_inputs_are_named_from_their_common_parent_once_each(fish_photos):
    (other := fish_photos.parent / "other.png").touch()
    listed = find_photos([other, fish_photos, fish_photos / "1.png", fish_photos / ".." / "other.png"])
    assert listed.names == ["other.png", "photos/0.png", "photos/1.png", "photos/2.png", "photos/3.png"]
    assert find_photos(other).names == ["other.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such files")
def test_a_latin_1_name_is_read_and_a_pipe_is_not_waited_for(tmp_path):
    PHOTO.save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    os.mkfifo(tmp_path / "pipe.png")
    photo, pipe = find_photos(tmp_path)
    assert photo.name == "caf\\xe9.png"
    assert (read_photo(photo.path).pixels == RGB).all()
    with pytest.raises(ToonfitError, match="not a file"):
        read_photo(pipe.path)


def test_one_line_counts_the_pictures_that_are_skipped(tmp_path):
    for name in ("a.jpg", "a.CR2", "b.nef", "c.psd", "d.PSD", "e.pdf", "f.svgz", "g.mov", "notes.txt"):
        (tmp_path / name).touch()
    notes = []
    assert find_photos(tmp_path, notify=notes.append).names == ["a.jpg", "b.nef"]
    assert find_drawings(tmp_path, notify=notes.append).names == ["a.jpg", "b.nef", "e.pdf", "f.svgz"]
    assert "(1 MOV, 1 PDF, 2 PSD, 1 SVGZ)" in notes[0].text and "1 camera RAW" in notes[0].text
    assert "(1 MOV, 2 PSD)" in notes[1].text and len(notes) == 2
    assert find_photos([tmp_path / "a.CR2", tmp_path / "a.jpg"]).names == ["a.jpg"]
    with pytest.raises(ToonfitError, match="does not read PSD"):
        read_photo(tmp_path / "c.psd")


def test_a_folder_of_unread_kinds_says_so(tmp_path):
    (tmp_path / "a.eps").touch()
    with pytest.raises(ToonfitError, match=r"no drawings.*1 EPS"):
        find_drawings(tmp_path)


@pytest.mark.parametrize("wrong", [None, 3, b"photos", [None], [[1, 2], [3, 4]], {1: RGB}, "a\0b", "x" * 5000])
def test_what_is_no_picture_or_path_is_our_error(wrong):
    for use in (find_photos, read_photo, lambda given: named(given, find_photos)):
        with pytest.raises(ToonfitError):
            use(wrong)


def test_windows_paths_on_one_drive_and_on_two(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))
    assert paths.relative_path(r"C:\work\photos", r"c:\work\out") == "../photos"
    assert paths.relative_path(r"D:\photos", r"C:\out") == "D:/photos"
    assert paths.relative_path(r"\\server\share\photos", r"C:\out") == "//server/share/photos"
    assert paths.common_folder([r"D:\trip\a", r"D:\trip\b"]) == r"D:\trip"
    with pytest.raises(ToonfitError, match="different drives, C: and D:"):
        paths.common_folder([r"C:\a", r"D:\a"])
