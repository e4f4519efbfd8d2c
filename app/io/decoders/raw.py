"""Developing camera RAW files with LibRaw, from the sensor's data and never from the preview."""

from typing import BinaryIO

import rawpy
from PIL import Image

from toonfit.io.decoders.decoded import Decoded, Reserve


def decode_raw(file: BinaryIO, reserve: Reserve) -> Decoded:
    """Develop to upright sRGB with the camera's white balance.

    Always at full size, since LibRaw's half size is exposed differently.
    """
    file.seek(0)
    try:
        with rawpy.imread(file) as raw:
            reserve(2 * raw.sizes.raw_width * raw.sizes.raw_height)  # LibRaw holds four 16-bit values a pixel
            pixels = raw.postprocess(use_camera_wb=True, demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG)
    except rawpy.LibRawError:
        raise ValueError("it is a damaged or unknown kind of camera RAW. Export it as TIFF or JPEG") from None
    return Decoded(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
