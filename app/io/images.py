"""The one reader of photos and drawings."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from toonfit.base.arrays import Pixels
from toonfit.base.errors import ToonfitError
from toonfit.io.paths import SVG_SUFFIXES, StrPath

Source: TypeAlias = StrPath | NDArray[Any]  # a file, or a grey, RGB or RGBA array

MAX_PIXELS = 250_000_000  # above the 200-megapixel phones, and 1 GB once decoded
HUGE_PIXELS = 40_000_000  # larger files are decoded one at a time, so that memory does not grow with --jobs
DRAWING_SIDE = 2048  # a drawing that fills a quarter of its page still has more pixels than its figure keeps
SVG_SIDE = 1024

# Pillow's other formats include some that it hands to outside programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_huge_turn = threading.Lock()

pi_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would warn of photos that ours allows
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # upright, and perhaps smaller than the file
    width: int  # of the full-size upright file
    height: int

    @property
    def scale(self) -> tuple[float, float]:
        """The file's pixels to one of `pixels`, in x and in y."""
        return self.width / self.pixels.shape[1], self.height / self.pixels.shape[0]


class UnreadableError(ToonfitError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.reason}"


def read_photo(source: Source, longest: int | None = None) -> Picture:
    """Read upright 8-bit RGB, shrunk to at most `longest` pixels a side. What is transparent becomes white."""
    image, size = _read(source, longest)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return Picture(np.array(image), *size)


def read_drawing(source: Source, longest: int | None = DRAWING_SIDE) -> Picture:
    """Read upright 8-bit RGBA. An SVG is rendered at a size of ours, and its size is the one that it states."""
    image, size = _read(source, longest)
    return Picture(np.array(image.convert("RGBA")), *size)


def _read(source: Source, longest: int | None) -> tuple[Image.Image, tuple[int, int]]:
    if isinstance(source, np.ndarray):
        with _naming("the array"):
            return _finish(_from_array(source), longest)
    path = Path(source)
    with _naming(os.fspath(source)):
        if not path.is_file():  # opening a pipe would wait for ever
            path.stat()
            raise ValueError("it is not a file, or it is a folder that cannot be listed")
        if path.suffix.lower() in SVG_SUFFIXES:
            from toonfit.io.svg import render_svg

            return render_svg(path.read_bytes(), min(longest or SVG_SIDE, SVG_SIDE))
        return _read_deep_tiff(path, longest) or _read_raster(path, longest)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableError(name, "it is empty, damaged or not a picture") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableError(name, f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # decoders raise nearly every kind on damaged bytes
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise UnreadableError(name, reason) from error


def _room_for(pixels: int) -> AbstractContextManager[object]:
    if pixels > MAX_PIXELS:
        raise Image.DecompressionBombError
    return _huge_turn if pixels > HUGE_PIXELS else nullcontext()


def _read_raster(path: Path, longest: int | None) -> tuple[Image.Image, tuple[int, int]]:
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    with Image.open(path, formats=formats) as image, _room_for(image.width * image.height):
        size = image.size
        # A JPEG decodes at a half, a quarter or an eighth of its size for a fraction of the work.
        draft = image.draft(None, _fitted(size, longest)) if image.format in ("JPEG", "MPO") else None
        image.load()
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        small, loaded_size = _finish(image, longest, draft[1] if draft else None)
    return _upright(small, size if draft else loaded_size, orientation)


def _upright(image: Image.Image, size: tuple[int, int], orientation: object) -> tuple[Image.Image, tuple[int, int]]:
    image.info.clear()
    image.getexif()[ExifTags.Base.Orientation] = orientation or 1
    ImageOps.exif_transpose(image, in_place=True)
    return image, size[::-1] if orientation in (5, 6, 7, 8) else size


def _read_deep_tiff(path: Path, longest: int | None) -> tuple[Image.Image, tuple[int, int]] | None:
    """Pillow cannot open colour TIFFs of floats, and keeps only the top 8 bits of 16-bit ones."""
    with path.open("rb") as file:
        if file.read(4) not in _TIFF_STARTS:
            return None
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        colour = page.photometric == tifffile.PHOTOMETRIC.RGB
        if page.bitspersample <= (8 if colour else 32):
            return None
        with _room_for(page.imagewidth * page.imagelength * max(1, page.bitspersample // 16)):
            # OpenCV garbles separate planes, and tifffile alone has no LZW.
            if colour and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE:
                array, orientation = np.dstack(list(page.asarray()[2::-1])), page.tags.valueof("Orientation")
            else:
                decoded = cv2.imdecode(np.memmap(path, mode="r"), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
                if decoded is None:
                    raise UnidentifiedImageError
                array, orientation = decoded, None
            size = array.shape[1], array.shape[0]
            small = cv2.resize(array, _fitted(size, longest), interpolation=cv2.INTER_AREA)
    return _upright(_from_array(small[..., ::-1] if colour else small).convert("RGB"), size, orientation)


def _fitted(size: tuple[int, int], longest: int | None) -> tuple[int, int]:
    zoom = min(1, longest / max(size)) if longest else 1
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))


def _finish(
    image: Image.Image, longest: int | None, box: tuple[float, float, float, float] | None = None
) -> tuple[Image.Image, tuple[int, int]]:
    """A shrunken RGB or RGBA copy, and the size before."""
    size, deep = image.size, image.mode.startswith(("I", "F"))
    mode = "F" if deep else "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image = image.resize(_fitted(size, longest), Image.Resampling.HAMMING, box, reducing_gap=2)
    return _from_array(np.asarray(image)).convert("RGB") if deep else image, size


def _from_array(array: NDArray[Any]) -> Image.Image:
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size or array.dtype.kind not in "biuf":
        raise ValueError(f"a picture is numbers of shape (height, width), (..., 3) or (..., 4), not {array.shape}")
    return Image.fromarray(array if array.dtype == np.uint8 else _to_bytes(array))


def _to_bytes(array: NDArray[Any]) -> Pixels:
    """White is 1, or the top of the fewest bits that hold the values: cameras put 12 bits in 16."""
    values = np.nan_to_num(array.astype(np.float32), nan=0, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < -0.05 * high:  # signed data has no natural black; a little below 0 is only ringing
        values, white = values - low, high - low or 1
    else:
        white = 1 if high < 2 else 2 ** int(high).bit_length() - 1
    scaled: Pixels = np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8)
    return scaled
