"""Decoding arrays, PIL images and the formats that Pillow opens."""

import io
import zlib
from typing import Any, BinaryIO

import cv2
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from toonfit.io.decoders.colour import changes_colours
from toonfit.io.decoders.decoded import Decoded, Reserve, fitted, strips
from toonfit.io.decoders.tones import to_8_bits

# Pillow's other formats include some that it hands to outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")
_JPEG = ("JPEG", "MPO")
_END_OF_IMAGE = b"\xff\xd9"
# Arbitrary coded data between all eight restart markers. A decoder that still lacks pixels takes them from this.
_FILLER = b"".join(bytes(range(1, 255)) + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)) + bytes(range(1, 255))

pi_heif.register_heif_opener()


def decode_array(array: NDArray[Any], orientation: object = None, profile: bytes | None = None) -> Decoded:
    """Tone-map grey, RGB or RGBA samples of any numeric type."""
    if (
        array.ndim < 2
        or array.shape[2:] not in ((), (1,), (3,), (4,))
        or not array.size
        or array.dtype.kind not in "biuf"
    ):
        raise ValueError(
            "a picture is numbers of shape (height, width), (..., 3) or (..., 4), "
            f"not {array.dtype.name} of shape {array.shape}"
        )
    return Decoded(_as_image(_tone_mapped(array, profile)), orientation, profile)


def decode_image(image: Image.Image) -> Decoded:
    """Take a PIL image with its orientation tag and colour profile, leaving it unchanged."""
    image.load()
    orientation, profile = image.getexif().get(ExifTags.Base.Orientation), image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")) or not all(image.size):
        return decode_array(np.asarray(image), orientation, profile)
    return Decoded(image, orientation, profile)


def decode_file(file: BinaryIO, longest: int | None, reserve: Reserve, frame: int = 0) -> Decoded:
    """Decode one frame. It takes an open file, since Pillow memory-maps a turned TIFF's path at the wrong size."""
    Image.init()
    image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    if frame:
        image.seek(frame)
    reserve(image.width * image.height)
    if image.format in _JPEG:
        return _decode_jpeg(image, file, longest)
    return _decode_deep(image, file) if _is_deep(image, file) else decode_image(image)


def _decode_jpeg(image: ImageFile.ImageFile, file: BinaryIO, longest: int | None) -> Decoded:
    size = image.size
    # A JPEG decodes at a half, a quarter or an eighth of its size for a fraction of the work.
    draft = image.draft(None, fitted(size, longest))
    try:
        image.load()
    except OSError:
        file.seek(0)
        data = file.read()
        image.close()
        if _checksum(data + _END_OF_IMAGE) != _checksum(data + _FILLER + _END_OF_IMAGE):
            raise
        image = Image.open(io.BytesIO(data + _END_OF_IMAGE), formats=["JPEG"])  # only the end marker was missing
        image.draft(None, fitted(size, longest))
    whole = decode_image(image)
    return Decoded(image, whole.orientation, whole.profile, size, draft[1] if draft else None)


def _checksum(jpeg: bytes) -> list[int]:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        boxes = ((0, rows.start, image.width, rows.stop) for rows in strips(*image.size))
        return [zlib.crc32(image.crop(box).tobytes()) for box in boxes]


def _is_deep(image: ImageFile.ImageFile, file: BinaryIO) -> bool:
    """Whether the header states over 8 bits a sample, of which Pillow would keep only the top 8 in colour."""
    if image.format == "PPM":
        return image.mode == "RGB" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535)
    if image.format not in ("PNG", "JPEG2000"):
        return False
    file.seek(0)
    header = file.read(256)
    if image.format == "PNG":
        return header[24] == 16
    return b"ihdr" in header and header[header.index(b"ihdr") + 14] & 0x7F >= 8


def _decode_deep(image: ImageFile.ImageFile, file: BinaryIO) -> Decoded:
    orientation, profile = image.getexif().get(ExifTags.Base.Orientation), image.info.get("icc_profile")
    image.im = Image.new("1", (0, 0)).im  # finding a PNG's tags loads its pixels, which are not needed
    return Decoded(_as_image(_tone_mapped(_deep_samples(image.format, file), profile)), orientation, profile)


def _deep_samples(format: str | None, file: BinaryIO) -> NDArray[Any]:
    import imagecodecs

    file.seek(0)
    if format != "PPM":
        return imagecodecs.png_decode(file.read()) if format == "PNG" else imagecodecs.jpeg2k_decode(file.read())
    samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("it is damaged")
    return samples[..., ::-1]


def _tone_mapped(samples: NDArray[Any], profile: bytes | None) -> NDArray[Any]:
    samples = np.atleast_3d(samples)
    return to_8_bits(samples, alpha=samples.shape[2] in (2, 4), calibrated=changes_colours(profile))


def _as_image(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
