"""Photos as people really save them."""

import io
import os
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from scenery import damaged, fish_photo, python
from scipy.ndimage import gaussian_filter

from toonfit import ToonfitError
from toonfit.io.images import read_drawing, read_photo
from toonfit.io.inputs import named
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


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGBA", "CMYK", "I;16", "F"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_tiff_of_any_mode_is_upright_at_full_size(tmp_path, mode, orientation):
    stored = Image.fromarray(GREY).convert(mode) if mode in ("I;16", "F") else PHOTO.convert(mode)
    stored.save(tmp_path / "a.tif", tiffinfo={0x0112: orientation})
    plain = stored.convert("RGB")
    plain.getexif()[0x0112] = orientation
    assert (read_photo(tmp_path / "a.tif").pixels == ImageOps.exif_transpose(plain)).all()


DEEP = RGB.astype("u2") * 257
TIFFS = {
    "float16": ((RGB / 255).astype("f2"), {}),
    "12 bits in LZW planes": (DEEP.transpose(2, 0, 1) >> 4, {"planarconfig": "separate", "compression": "lzw"}),
    "tiled with a float predictor": (RGB.astype("f4"), {"tile": (32, 32), "compression": "zstd", "predictor": True}),
    "32-bit": (DEEP.astype("u4") * 65537, {"bigtiff": True}),
    "JPEG": (RGB, {"compression": "jpeg", "compressionargs": {"level": 100}, "subsampling": (1, 1)}),
    "CMYK": (np.dstack([~DEEP, 0 * GREY]), {"photometric": "separated"}),
    "a spare sample": (np.dstack([DEEP, 0 * GREY]), {"extrasamples": ["unspecified"]}),
    "white is zero": (~(GREY.astype("u2") * 257), {"photometric": "miniswhite"}),
    "8-bit white is zero": (~GREY, {"photometric": "miniswhite"}),
    "palette": (
        GREY.astype("u2"),
        {"photometric": "palette", "colormap": np.tile(np.arange(65536) * 257, (3, 1)).astype("u2")},
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiffs_of_any_sample_type_layout_and_compression(tmp_path, kind):
    samples, options = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, **{"photometric": "rgb"} | options)
    assert difference(read_photo(tmp_path / "a.tif").pixels, RGB if samples.ndim == 3 else GREY[..., None]) < 1


def test_a_16_bit_lab_tiff_is_its_8_bit_twin(tmp_path):
    PHOTO.convert("LAB").save(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "b.tif", tifffile.imread(tmp_path / "a.tif").astype("u2") << 8, photometric="cielab")
    assert (read_photo(tmp_path / "b.tif").pixels == read_photo(tmp_path / "a.tif").pixels).all()


@pytest.mark.parametrize("suffix", [".png", ".jp2", ".ppm"])
def test_12_bits_in_16_are_as_bright_in_any_format(tmp_path, suffix):
    encode = {
        ".png": imagecodecs.png_encode,
        ".jp2": lambda samples: imagecodecs.jpeg2k_encode(samples, reversible=True),
        ".ppm": lambda samples: b"P6 %d %d 65535\n" % PHOTO.size + samples.astype(">u2").tobytes(),
    }
    (tmp_path / f"a{suffix}").write_bytes(encode[suffix](DEEP >> 4))
    assert difference(read_photo(tmp_path / f"a{suffix}").pixels, RGB) < 1


def test_deep_alpha_has_a_range_of_its_own(tmp_path):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:20], alpha[20:40] = 0, 102
    deep = np.dstack([DEEP, alpha.astype("u2") * 257])
    tifffile.imwrite(tmp_path / "straight.tif", deep, extrasamples=["unassalpha"])
    premultiplied = np.dstack([DEEP * (alpha[..., None] / 255), deep[..., 3]]).astype("u2")
    tifffile.imwrite(tmp_path / "premultiplied.tif", premultiplied, extrasamples=["assocalpha"])
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    for source in (*tmp_path.iterdir(), np.dstack([RGB, alpha / 255])):
        assert (read_drawing(source).pixels[..., 3] == alpha).all()
        assert difference(read_photo(source).pixels, read_photo(np.dstack([RGB, alpha])).pixels) < 1


@pytest.mark.parametrize(
    ("kind", "low", "high", "outlier"),
    [
        ("u2", 100, 1000, 65535),
        ("u2", 30000, 31000, 0),
        ("i2", -900, 900, -32768),
        ("f4", 0, 0.002, 1e6),
        ("f4", 290, 310, np.nan),
        ("f8", 0, 1, -np.inf),
    ],
)
@pytest.mark.parametrize("where", [np.s_[7, 9], np.s_[:, 9], np.s_[7:10, 9:12]], ids=["pixel", "column", "cluster"])
@pytest.mark.filterwarnings("error")
def test_any_range_is_visible_whatever_its_outliers_and_the_size_read(tmp_path, kind, low, high, outlier, where):
    samples = (low + (GREY - GREY.min()) / np.ptp(GREY) * (high - low)).astype(kind)
    clean = read_photo(samples).pixels
    samples[where] = outlier
    tifffile.imwrite(tmp_path / "a.tif", samples)
    whole = read_photo(tmp_path / "a.tif").pixels
    assert np.ptp(clean) > 200 and np.corrcoef(clean[..., 0].ravel(), GREY.ravel())[0, 1] > 0.999
    assert (whole[:, 12:] == clean[:, 12:]).all()
    assert (read_photo(tmp_path / "a.tif", 40).pixels == read_photo(whole, 40).pixels).all()


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "metadata": {"axes": "ZCYX"}}, {"ome": True, "metadata": {"axes": "CZYX"}}, {"metadata": None}],
    ids=["ImageJ", "OME", "plain pages"],
)
def test_channels_stored_as_pages_are_one_picture(tmp_path, options):
    channels = DEEP.transpose(2, 0, 1)
    stack = (
        np.stack([channels, 0 * channels], options["metadata"]["axes"].index("Z")) if options["metadata"] else channels
    )
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", **options)
    assert difference(read_photo(tmp_path / "a.tif").pixels, RGB) < 1


@pytest.mark.parametrize(
    ("axes", "options"), [("ZYX", {"imagej": True}), ("ZYXS", {"imagej": True}), ("CZYX", {"ome": True})]
)
def test_a_z_stack_is_sharp_wherever_one_of_its_planes_is(tmp_path, axes, options):
    sharp = np.random.default_rng(0).integers(0, 256, (24, 80, 3), np.uint8).repeat(2, 0).repeat(2, 1)
    planes = np.stack([gaussian_filter(sharp, (4, 4, 0))] * 3)
    planes[1, :, :80], planes[2, :, 80:] = sharp[:, :80], sharp[:, 80:]
    stack = {"ZYX": planes[..., 0], "ZYXS": planes, "CZYX": np.moveaxis(planes, -1, 0)}[axes]
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric=photometric, metadata={"axes": axes}, **options)
    right = read_photo(tmp_path / "a.tif").pixels == (sharp[..., :1] if axes == "ZYX" else sharp)
    assert right[:, :72].all() and right[:, 88:].all()


def test_channels_keep_the_colours_that_imagej_saved(tmp_path):
    tables = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in np.eye(3)[::-1]]
    metadata = {"axes": "CYX", "mode": "composite", "LUTs": tables}
    tifffile.imwrite(tmp_path / "a.tif", RGB.transpose(2, 0, 1)[::-1], imagej=True, metadata=metadata)
    assert (read_photo(tmp_path / "a.tif").pixels == RGB).all()


def test_a_preview_before_the_picture_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB[::5, ::5], subfiletype=1, metadata=None)
        file.write(RGB, metadata=None)
    assert (read_photo(tmp_path / "a.tif").pixels == RGB).all()


@pytest.mark.parametrize("name", ["a.DNG", "renamed.tif"])
def test_camera_raw_is_developed_from_the_sensor_or_named(tmp_path, name):
    linear = (np.array(PHOTO.resize((300, 210))) / 255) ** 2.2 * 65535
    mosaic = np.take_along_axis(linear, np.tile([[0, 1], [1, 2]], (105, 150))[..., None], 2)[..., 0].astype("u2")
    with tifffile.TiffWriter(tmp_path / name) as file:
        version = [(50706, "B", 4, (1, 4, 0, 0), True), (274, "H", 1, 6, True)]
        file.write(0 * RGB[::5, ::5], subfiletype=1, subifds=1, metadata=None, extratags=version)
        pattern = [(33421, "H", 2, (2, 2), True), (33422, "B", 4, (0, 1, 1, 2), True)]
        file.write(mosaic, photometric="cfa", metadata=None, extratags=pattern)
    picture = read_photo(tmp_path / name, 150)
    assert (picture.width, picture.height) == (210, 300)
    for found, true in zip(picture.pixels.T, np.rot90(RGB, -1).T, strict=True):
        assert np.corrcoef(found.ravel(), true.ravel())[0, 1] > 0.9
    (tmp_path / "b.nef").write_bytes((tmp_path / name).read_bytes()[:200])
    with pytest.raises(ToonfitError, match=r"b\.nef.*camera RAW"):
        read_photo(tmp_path / "b.nef")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "deep.tif"])
def test_a_colour_profile_is_applied_at_any_size(tmp_path, name):
    adobe, srgb = imagecodecs.cms_profile("adobergb"), imagecodecs.cms_profile("srgb")
    wide = imagecodecs.cms_transform(RGB, srgb, adobe, colorspace="rgb", outcolorspace="rgb")
    assert difference(wide, RGB) > 6
    if name == "deep.tif":
        tifffile.imwrite(tmp_path / name, wide.astype("u2") * 257, iccprofile=adobe)
    else:
        Image.fromarray(wide).save(tmp_path / name, icc_profile=adobe, quality=100, subsampling=0, lossless=True)
    assert difference(read_photo(tmp_path / name).pixels, RGB) < 2
    assert difference(read_photo(tmp_path / name, 30).pixels, read_photo(RGB, 30).pixels) < 2


def test_an_srgb_or_damaged_profile_changes_nothing(tmp_path):
    for profile in (ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"not a profile"):
        PHOTO.save(tmp_path / "a.png", icc_profile=profile)
        assert (read_photo(tmp_path / "a.png").pixels == RGB).all()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    PHOTO.save(path := tmp_path / "a.jpg", **options)
    data, whole, small = path.read_bytes(), read_photo(path).pixels, read_photo(path, 30).pixels
    path.write_bytes(data[:-2])
    assert (read_photo(path).pixels == whole).all() and (read_photo(path, 30).pixels == small).all()
    for end in (len(data) // 2, len(data) - 60, max(data.find(b"\xff\xd2"), 700)):
        path.write_bytes(data[:end])
        with pytest.raises(ToonfitError, match=r"a\.jpg"):
            read_photo(path, 30)


def test_pil_images_and_whatever_numpy_takes_are_pictures(tmp_path):
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return RGB

    exif = Image.Exif()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as turned:
        for source in (PHOTO, turned, Tensor(), RGB.astype(int)):
            assert (read_photo(source).pixels == RGB).all()
            assert named(source, find_photos).names == ["1"]
        assert turned.size == PHOTO.size[::-1]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_turned_photo_at_full_size_needs_under_10_bytes_a_pixel(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (5000, 4000), "teal").save(tmp_path / f"a{suffix}", exif=exif, compress_level=1)
    code = (
        "import re, sys, tifffile; from toonfit.io.images import read_photo\n"
        "peak = lambda: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) * 1024\n"
        "before = peak(); print(read_photo(sys.argv[1]).width, peak() - before)"
    )
    width, used = map(int, python(code, tmp_path / f"a{suffix}").stdout.split())
    assert width == 4000 and used < 10 * 20e6
