"""Conversion to sRGB, through the picture's ICC profile if it has one."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

SAME_LEVELS = 2  # the many profiles that describe sRGB differ from each other by rounding
_MODES = {"GRAY": "L", "RGB": "RGB", "CMYK": "CMYK"}


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert an 8-bit image of any mode to RGB, or to RGBA if it has transparency."""
    mode = "RGBA" if image.has_transparency_data else "RGB"
    plain = image if image.mode == mode else image.convert(mode)
    transform = _transform(profile) if profile else None
    if transform is None or transform.input_mode != _colour_model(image):
        return plain
    converted = transform.apply(image if image.mode == transform.input_mode else plain.convert(transform.input_mode))
    if mode == "RGBA":
        converted.putalpha(plain.getchannel("A"))
    return converted


def changes_colours(profile: bytes | None) -> bool:
    """Whether this is a usable profile of another colour space than sRGB."""
    return bool(profile) and _transform(profile) is not None


def _colour_model(image: Image.Image) -> str:
    if image.mode in ("CMYK", "LAB"):
        return image.mode
    return "L" if image.mode in ("1", "L", "LA") else "RGB"


@lru_cache(maxsize=16)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a damaged profile, which viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODES[source.profile.xcolor_space.strip()]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, KeyError, TypeError, ValueError, ImageCms.PyCMSError):
        return None
    cube = (np.indices((16, 16, 16)).T.reshape(64, 64, 3) * 17).astype(np.uint8)
    probe = Image.fromarray(cube).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > SAME_LEVELS else None
