"""Photos and drawings as people really save them."""

import base64
import http.server
import io
import os
import struct
import sys
import threading
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scenery import damaged, fish_photo, python

from toonfit import ToonfitError
from toonfit.io.files import owned_folder
from toonfit.io.images import read_drawing, read_photo
from toonfit.io.listing import find_photos

RGB = np.array(Image.fromarray(fish_photo(0)).reduce(2))
PHOTO = Image.fromarray(RGB)
GREY = np.array(PHOTO.convert("L"))


def difference(one, other):
    return np.abs(one.astype(float) - other).mean()


@pytest.mark.parametrize(
    ("name", "mode", "kind"),
    [
        ("a.JPG", "RGB", "JPEG"),
        ("cmyk.jpg", "CMYK", "JPEG"),
        ("really a png.jpg", "RGB", "PNG"),
        ("palette.png", "P", "PNG"),
        ("雄鶏 é.webp", "RGB", "WEBP"),
        ("a.avif", "RGB", "AVIF"),
        ("a.tif", "RGB", "TIFF"),
        ("cmyk.tif", "CMYK", "TIFF"),
        ("lab.tif", "LAB", "TIFF"),
        ("a.bmp", "RGB", "BMP"),
        ("no extension", "RGB", "JPEG"),
    ],
)
def test_every_form_gives_the_same_photo(tmp_path, name, mode, kind):
    (PHOTO.quantize() if mode == "P" else PHOTO.convert(mode)).save(tmp_path / name, kind, quality=95)
    (photo,) = find_photos(tmp_path)
    assert photo.name == name
    assert difference(read_photo(photo.path).pixels, RGB) < 4


@pytest.mark.parametrize("plain", [RGB, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize(("kind", "gain"), [("u2", 257), (">u2", 257), ("u2", 16), ("f4", 1 / 255), ("f8", 1)])
def test_deep_tiffs_and_arrays_keep_their_tones(tmp_path, plain, kind, gain):
    deep = (plain.astype(float) * gain).astype(kind)
    tifffile.imwrite(tmp_path / "a.tif", deep, photometric="rgb" if plain.ndim == 3 else "minisblack")
    for source in (tmp_path / "a.tif", deep):
        assert difference(read_photo(source).pixels, np.atleast_3d(plain)) < 1


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_upright_with_their_full_size(tmp_path, suffix, orientation):
    stored = PHOTO.copy()
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    stored.save(tmp_path / f"a{suffix}", exif=stored.getexif().tobytes())
    picture = read_photo(tmp_path / f"a{suffix}", 30)
    assert (picture.width, picture.height) == upright.size
    assert difference(picture.pixels, np.array(upright.reduce(5))) < 6


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_a_deep_colour_tiff_is_turned_upright_in_either_layout(tmp_path, layout):
    stored = np.rot90(RGB).astype("u2") * 257
    stored = stored if layout == "contig" else stored.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=layout, extratags=[(274, "H", 1, 6)])
    assert difference(read_photo(tmp_path / "a.tif").pixels, RGB) < 1


def test_transparent_parts_are_white_whatever_colour_hides_there(tmp_path):
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "alpha.png")
    Image.new("P", (8, 8), 0).save(tmp_path / "palette.png", transparency=0)
    for photo in find_photos(tmp_path):
        assert (read_photo(photo.path).pixels == 255).all()
        assert not read_drawing(photo.path).pixels[..., 3].any()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_photo_is_read_or_named(tmp_path, kind):
    PHOTO.reduce(4).save(whole := io.BytesIO(), kind)
    refused = 0
    for data in damaged(whole.getvalue(), 60):
        (tmp_path / "bad.jpg").write_bytes(data)
        try:
            assert read_photo(tmp_path / "bad.jpg", 64).pixels.shape[2] == 3
        except ToonfitError as error:
            assert "bad.jpg" in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 4)), np.zeros((3, 40, 40)), np.full((4, 4), "a")])
def test_an_array_that_is_no_picture_is_refused(array):
    with pytest.raises(ToonfitError, match="a picture is numbers of shape"):
        read_photo(array)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_100_megapixels_work_and_more_than_the_limit_is_refused_within_4_gb(tmp_path, fish_file):
    photos = tmp_path / "photos"
    photos.mkdir()
    large = Image.new("RGB", (12000, 8400), "teal")
    large.save(photos / "large.jpg")
    large.save(photos / "large.png", compress_level=1)
    Image.new("RGB", (1, 1)).save(tiny := io.BytesIO(), "PNG")
    for side in (16_000, 60_000):
        header = b"IHDR" + struct.pack(">II", side, side) + tiny.getvalue()[24:29]
        claim = tiny.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + tiny.getvalue()[33:]
        (photos / f"{side}.png").write_bytes(claim)
    capped = "import resource, toonfit.cli; resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2); toonfit.cli.main()"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}  # it reserves address space for each core
    done = python(capped, "localize", photos, "-m", fish_file, "--jobs", 2, "-o", tmp_path / "out", env=environment)
    assert done.returncode == 3
    assert done.stderr.count("over the limit of 250 megapixels") == done.stderr.count("\n") == 2, done.stderr
    assert (tmp_path / "out/results.jsonl").read_text().count('"width":12000,"height":8400') == 2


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


def svg(folder, body, size='width="200" height="100"'):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    (folder / "drawing.svg").write_text(f"<svg {names} {size}>{body}</svg>")
    return read_drawing(folder / "drawing.svg")


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ('width="200" height="100"', (200, 100)),
        ('viewBox="0,0,200,100"', (200, 100)),
        ('width="100%" height="100%" viewBox="0 0 200 100"', (200, 100)),
        ('width="50.8mm" height="1in" viewBox="0 0 200 100"', (192, 96)),
        ('width="2e6" viewBox="0 0 200 100"', (2_000_000, 1_000_000)),
    ],
)
def test_an_svg_has_the_size_that_it_states(tmp_path, size, expected):
    drawing = svg(tmp_path, '<rect width="100" height="100"/>', size)
    assert (drawing.width, drawing.height) == expected
    assert drawing.pixels.shape == (512, 1024, 4)
    assert drawing.pixels[:, :510, 3].all() and not drawing.pixels[:, 514:, 3].any()


def test_an_svg_without_size_or_namespace_or_with_entities_is_drawn(tmp_path):
    markup = '<!DOCTYPE svg [<!ENTITY ink "red">]><svg><circle cx="50" cy="50" r="50" fill="&ink;"/></svg>'
    (tmp_path / "bare.svg").write_text(markup)
    drawing = read_drawing(tmp_path / "bare.svg")
    assert np.mean(drawing.pixels[..., 3] > 0) == pytest.approx(np.pi / 4, abs=0.02)


def test_an_svg_shows_what_it_embeds_and_loads_nothing_else(tmp_path, monkeypatch):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    def shown(link):
        plain = f'<image href="{link}" width="50" height="50"/><image xlink:href="{link}" width="50" height="50"/>'
        filtered = f'<filter id="f"><feImage href="{link}"/></filter><rect width="9" height="9" filter="url(#f)"/>'
        return svg(tmp_path, plain + filtered).pixels[..., 3].any()

    def embedded(kind, data):
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

    monkeypatch.chdir(tmp_path)
    other = tmp_path / "other.png"
    for path in (other, tmp_path / "#other.png"):
        PHOTO.save(path)
    inner = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><image href="{other}"/></svg>'.encode()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        links = [other, other.name, "#other.png", other.as_uri(), f"http://127.0.0.1:{server.server_port}/a.png"]
        leaks = [link for link in [*links, embedded("svg+xml", inner), embedded("png", inner)] if shown(link)]
        server.shutdown()
    assert not leaks and not asked
    assert shown(embedded("png", other.read_bytes()))


def test_an_svg_cannot_include_a_file_as_an_entity(tmp_path):
    (tmp_path / "part.xml").write_text('<rect width="9" height="9"/>')
    markup = f'<!DOCTYPE svg [<!ENTITY part SYSTEM "{tmp_path}/part.xml">]><svg viewBox="0 0 9 9">&part;</svg>'
    (tmp_path / "a.svg").write_text(markup)
    with pytest.raises(ToonfitError, match=r"a\.svg"):
        read_drawing(tmp_path / "a.svg")
