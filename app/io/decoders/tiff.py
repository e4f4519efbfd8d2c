"""Decoding TIFF of any sample type, layout and compression, and merging microscope channels and planes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFrame, TiffPage

from toonfit.base.arrays import Pixels
from toonfit.io.decoders.colour import changes_colours
from toonfit.io.decoders.decoded import Decoded, Reserve, strips
from toonfit.io.decoders.focus import focus_stacked
from toonfit.io.decoders.raster import decode_file
from toonfit.io.decoders.tones import to_8_bits

MOST_UNNAMED_CHANNELS = 4  # more deep grey pages that do not say what they are, are a stack or a film
MOST_CHANNELS = 64
MOST_PLANES = 64  # of a Z-stack, evenly spaced: more are closer than the depth of field
_FIRST_PAGES = 8  # previews come before the picture, but never more than a few
_READ_BYTES = 1 << 24  # of compressed data in memory at a time
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_SENSOR = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_MODES: Mapping[Any, str] = (
    dict.fromkeys(_GREY, "L") | dict.fromkeys(_LAB, "LAB") | {PHOTOMETRIC.RGB: "RGB", PHOTOMETRIC.SEPARATED: "CMYK"}
)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
# ImageJ's: red, green, blue, grey, cyan, magenta, yellow.
_CHANNEL_COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))


def decode_tiff(file: BinaryIO, reserve: Reserve) -> Decoded | None:
    """Decode the first picture that is not a preview. Gives None for camera RAW, much of which is TIFF inside."""
    with TiffFile(file, _multifile=False) as tiff:
        pages = [page.aspage() for page in islice(tiff.pages, _FIRST_PAGES)]
        if not pages:
            raise ValueError("it is damaged: it has no page")
        below = [page.aspage() for page in islice(pages[0].pages or (), _FIRST_PAGES)]
        if tiff.is_dng or any(page.photometric in _SENSOR for page in pages + below):
            return None
        page = next((page for page in pages + below if not page.is_reduced), pages[0])
        channels = _channel_pages(tiff, page)
        if len(channels) == 1 and _is_for_pillow(page) and page in pages:
            file.seek(0)
            return decode_file(file, None, reserve, pages.index(page))
        if max(len(channels), page.samplesperpixel) > MOST_CHANNELS:
            raise ValueError(f"it is over the limit of {MOST_CHANNELS} channels")
        words = max(1, page.bitspersample // 16) * -(-page.samplesperpixel // 4)
        words *= 4 if len(channels[0]) > 1 else 1  # focus stacking keeps maps of sharpness
        reserve(page.imagewidth * page.imagelength * page.imagedepth * words)
        profile = page.tags.valueof("InterColorProfile")
        if len(channels) > 1:
            image = _composite((_fused(planes, page) for planes in channels), _lookup_tables(tiff))
        else:
            image = _image(page, _fused(channels[0], page), profile)
        return Decoded(image, page.tags.valueof("Orientation"), profile)


def _is_for_pillow(page: TiffPage) -> bool:
    """Pillow knows the colours of 8-bit palette, Lab, YCbCr and JPEG pages, and unpacks those of fewer bits."""
    plain = page.photometric in (*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED) and page.compression not in _JPEG
    return page.bitspersample < 8 or (page.bitspersample == 8 and not plain)


def _channel_pages(tiff: TiffFile, page: TiffPage) -> list[list[TiffPage | TiffFrame]]:
    """For each channel of the first time point, the pages that hold its focal planes; or else the page alone."""
    if not tiff.pages.is_multipage:
        return [[page]]
    series, inner = tiff.series[0], len(page.shape)
    axes, counts = series.axes[:-inner], series.shape[:-inner]
    if series.shape[-inner:] != page.shape or len(series) != np.prod(counts):
        return [[page]]
    if axes in ("Q", "I") and counts[0] <= MOST_UNNAMED_CHANNELS and page.bitspersample > 8:
        axes = "C"

    def offsets(axis: str) -> range:
        at = axes.find(axis)
        step = int(np.prod(counts[at + 1 :]))
        return range(0, counts[at] * step, step) if at >= 0 else range(1)

    planes = offsets("Z")[:: -(-len(offsets("Z")) // MOST_PLANES)]
    channels = offsets("C") if page.photometric == PHOTOMETRIC.MINISBLACK and inner == 2 else range(1)
    if len(planes) == len(channels) == 1:
        return [[page]]
    found = ([series[channel + plane] for plane in planes] for channel in channels)
    here = ([one for one in own if one is not None] for own in found)  # None is a page in another file
    return [own for own in here if own]


def _fused(planes: Sequence[TiffPage | TiffFrame], like: TiffPage) -> NDArray[Any]:
    samples = (_samples(plane, like) for plane in planes)
    return focus_stacked(samples) if len(planes) > 1 else next(samples)


def _samples(page: TiffPage | TiffFrame, like: TiffPage) -> NDArray[Any]:
    """(height, width, samples), whether the file interleaves them or stores planes."""
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=_READ_BYTES).reshape(like.shaped)[:, 0]
    if planes.dtype.kind == "c":
        raise ValueError("its samples are complex numbers")
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def _image(page: TiffPage, samples: NDArray[Any], profile: bytes | None) -> Image.Image:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return Image.fromarray((page.colormap.T >> 8).astype(np.uint8)[samples[..., 0]])
    mode = "RGB" if page.compression in _JPEG and page.samplesperpixel == 3 else _MODES.get(page.photometric)
    if mode is None or (mode == "LAB" and page.bitspersample != 16):
        kind = getattr(page.photometric, "name", page.photometric)
        raise ValueError(f"its colours are {page.bitspersample}-bit {kind}. Save it as RGB")
    count = len(mode)
    extra = page.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * (mode == "RGB" and page.samplesperpixel == 4)
    alpha = bool(extra) and extra[0] in _ALPHA and mode != "LAB"
    if mode == "L" and page.samplesperpixel > 1 + alpha:
        return _composite(np.moveaxis(samples, -1, 0)[..., None], [])
    pixels = _pixels(page, samples[..., : count + alpha], alpha, mode == "CMYK" or changes_colours(profile))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] ^= 255
    size = pixels.shape[1::-1]
    if not alpha:
        return Image.frombuffer(mode, size, np.ascontiguousarray(pixels), "raw", mode, 0, 1)
    if mode == "CMYK":
        image = Image.frombytes(mode, size, pixels[..., :4].tobytes()).convert("RGB")
        image.putalpha(Image.fromarray(pixels[..., 4]))
        return image
    stored = mode + ("a" if extra[0] == EXTRASAMPLE.ASSOCALPHA else "A")  # premultiplied, or straight
    return Image.frombytes(stored, size, np.ascontiguousarray(pixels).data).convert(mode + "A")


def _pixels(page: TiffPage, samples: NDArray[Any], alpha: bool, calibrated: bool) -> Pixels:
    if page.photometric in _LAB:
        signed = np.array([0, 128, 128], np.uint8) * np.uint8(page.photometric == PHOTOMETRIC.ICCLAB)
        return np.asarray((samples >> 8).astype(np.uint8) ^ signed)
    no_data = page.nodata if "GDAL_NODATA" in page.tags else None
    return to_8_bits(samples, alpha=alpha, calibrated=calibrated and page.bitspersample % 8 == 0, no_data=no_data)


def _lookup_tables(tiff: TiffFile) -> list[Pixels]:
    """The (256, 3) colours that ImageJ saved for each channel."""
    tables = (tiff.imagej_metadata or {}).get("LUTs", [])
    return [table.T for table in tables if np.shape(table) == (3, 256)]


def _composite(channels: Iterable[NDArray[Any]], tables: Sequence[Pixels]) -> Image.Image:
    """Tone-map each channel by itself, colour it and add them up, as ImageJ shows a composite."""
    total: Pixels | None = None
    for channel, table in zip(channels, _with_defaults(tables), strict=False):
        levels = to_8_bits(channel)[..., 0]
        total = np.zeros((*levels.shape, 3), np.uint8) if total is None else total
        for rows in strips(*levels.shape[::-1]):
            total[rows] += np.minimum(table[levels[rows]], 255 - total[rows])
    assert total is not None
    return Image.fromarray(total)


def _with_defaults(tables: Sequence[Pixels]) -> Iterator[Pixels]:
    yield from tables
    for colour in islice(cycle(_CHANNEL_COLOURS), len(tables), None):
        yield np.outer(np.arange(256), colour).astype(np.uint8)
