"""The one reader of photos and drawings: any file or array to upright 8-bit sRGB."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from toonfit.base.arrays import Pixels
from toonfit.base.errors import ToonfitError
from toonfit.io.decoders.colour import to_srgb
from toonfit.io.decoders.decoded import Decoded, Reserve, fitted, strips
from toonfit.io.decoders.raster import decode_array, decode_file, decode_image
from toonfit.io.paths import RAW_SUFFIXES, SVG_SUFFIXES, UNREAD_SUFFIXES, StrPath


class SupportsArray(Protocol):
    def __array__(self) -> NDArray[Any]: ...


InMemory: TypeAlias = NDArray[Any] | Image.Image | SupportsArray  # grey, RGB or RGBA
Source: TypeAlias = StrPath | InMemory

MAX_PIXELS = 250_000_000  # above the 200-megapixel phones, and 1 GB once decoded
HUGE_PIXELS = 40_000_000  # larger files are decoded one at a time, so that memory does not grow with --jobs
DRAWING_SIDE = 2048  # a drawing that fills a quarter of its page still has more pixels than its figure keeps
SVG_SIDE = 1024

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_CANON_RAW = b"CR\2"  # follows a TIFF's header
# For each EXIF orientation, the view of an upright array that has the stored rows and columns.
_AS_STORED: dict[object, Callable[[Pixels], Pixels]] = {
    2: np.fliplr,
    3: lambda upright: upright[::-1, ::-1],
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: upright[::-1, ::-1].swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}
_huge_lock = threading.RLock()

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


def is_in_memory(source: object) -> TypeGuard[InMemory]:
    """Whether this is a picture in memory: an array, a PIL image, or anything else that numpy takes as an array."""
    return isinstance(source, Image.Image) or (hasattr(source, "__array__") and not isinstance(source, str))


def is_source(source: object) -> TypeGuard[Source]:
    """Whether this is one picture or path, and not a collection of them."""
    return isinstance(source, str | os.PathLike) or is_in_memory(source)


def read_photo(source: Source, longest: int | None = None) -> Picture:
    """Read upright 8-bit sRGB, shrunk to at most `longest` pixels a side. What is transparent becomes white.

    Tones and colours do not depend on `longest`. At full size an 8-bit file needs 7 bytes of memory a pixel.
    """
    return _read(source, longest, alpha=False)


def read_drawing(source: Source, longest: int | None = DRAWING_SIDE) -> Picture:
    """Read upright 8-bit sRGB with alpha. An SVG or PDF is rendered at a size of ours, and has the size it states."""
    return _read(source, longest, alpha=True)


def _read(source: Source, longest: int | None, alpha: bool) -> Picture:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the array"
    if not is_source(source):
        raise UnreadableError(f"the {type(source).__name__}", "a picture is a path, an array or a PIL image")
    with _naming(name), ExitStack() as held:

        def reserve(pixels: int) -> None:
            if pixels > MAX_PIXELS:
                raise Image.DecompressionBombError
            if pixels > HUGE_PIXELS:
                held.enter_context(_huge_lock)

        if isinstance(source, str | os.PathLike):
            path = Path(source)
            decoded = _decode(path, held.enter_context(_opened(path)), longest, reserve)
        else:
            decoded = decode_image(source) if isinstance(source, Image.Image) else decode_array(np.asarray(source))
        return _picture(decoded, longest, alpha)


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


def _opened(path: Path) -> BinaryIO:
    if not path.is_file():  # opening a pipe would wait for ever
        path.stat()
        raise ValueError("it is not a file, or it is a folder that cannot be listed")
    return path.open("rb")


def _decode(path: Path, file: BinaryIO, longest: int | None, reserve: Reserve) -> Decoded:
    """Choose the decoder. The rarer ones are imported only when a file needs them."""
    start, suffix = file.read(16), path.suffix.lower()
    file.seek(0)
    if (pdf := start.startswith(b"%PDF")) or suffix in SVG_SUFFIXES:
        from toonfit.io.decoders.vector import render_vector

        side = DRAWING_SIDE if pdf else SVG_SIDE  # a figure seldom fills its page
        return render_vector(path, "pdf" if pdf else "svg", min(longest or side, side))
    if suffix not in RAW_SUFFIXES and not start.startswith(_TIFF_STARTS):
        try:
            return decode_file(file, longest, reserve)
        except UnidentifiedImageError:
            if suffix in UNREAD_SUFFIXES:
                raise ValueError(f"toonfit does not read {suffix[1:].upper()} files. Save it as PNG") from None
            raise
    if suffix not in RAW_SUFFIXES and not start.startswith(_CANON_RAW, 8):
        from toonfit.io.decoders.tiff import decode_tiff

        if decoded := decode_tiff(file, reserve):
            return decoded
    from toonfit.io.decoders.raw import decode_raw

    return decode_raw(file, reserve)


def _picture(decoded: Decoded, longest: int | None, alpha: bool) -> Picture:
    """Shrink, convert and turn. The last two go strip by strip into the result, with no copy of the whole."""
    image, profile = decoded.image, decoded.profile
    size = fitted(image.size, longest)
    if size != image.size or decoded.box not in (None, (0, 0, *size)):
        image, profile = (
            to_srgb(image, profile).resize(size, Image.Resampling.HAMMING, decoded.box, reducing_gap=2),
            None,
        )
    step = -1 if decoded.orientation in (5, 6, 7, 8) else 1
    pixels = np.empty((*size[::-step], 4 if alpha else 3), np.uint8)
    stored = _AS_STORED.get(decoded.orientation, np.asarray)(pixels)
    for rows in strips(*size):
        strip = to_srgb(image.crop((0, rows.start, size[0], rows.stop)), profile)
        if strip.mode == "RGBA" and not alpha:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip)
        strip.info.clear()
        stored[rows] = np.asarray(strip.convert("RGBA" if alpha else "RGB"))
    return Picture(pixels, *(decoded.full_size or decoded.image.size)[::step])
