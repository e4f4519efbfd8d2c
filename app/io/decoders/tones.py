"""Tone mapping: samples of any type and range to 8 bits.

The black and white levels come from a fixed subsample of the full picture, so they do not depend on the size read.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats, Pixels
from toonfit.io.decoders.decoded import strips

SAMPLE_SIDE = 512
OUTLIERS = 0.0005  # the share of pixels at either end that may be clusters of hot or dead pixels
NO_DATA = 1e30  # floats beyond this mark missing values
RINGING = 0.05  # values this far below 0, as a share of the top, come from resampling and are not signed data
HIGHLIGHTS = 0.05  # the share of a float photo that may be far brighter than its white of 1
DIM = 1 / 4  # a picture whose top is below this share of white is stretched,
LOW_CONTRAST = 1 / 8  # as is one whose range is below this share
CAMERA_BITS = 14  # sensors put up to this many bits in 16


def to_8_bits(
    samples: NDArray[Any], *, alpha: bool = False, calibrated: bool = False, no_data: float | None = None
) -> Pixels:
    """Map (height, width, channels) samples to 8 bits.

    With `alpha` the last channel is opacity, which has a range of its own. `calibrated` integers, such as inks or
    those that a colour profile describes, span their whole type.
    """
    if samples.dtype == np.uint8:
        return samples
    if calibrated and samples.dtype.kind == "u":
        black, white = 0.0, float(np.iinfo(samples.dtype).max)
    else:
        black, white = _levels(_subsample(samples[..., :-1] if alpha else samples, no_data))
    channels = samples.shape[2]
    offsets, gains = np.full(channels, black), np.full(channels, 255 / (white - black))
    if alpha:
        offsets[-1], gains[-1] = 0, 255 / _nominal_white(float(np.nanmax(samples[..., -1], initial=0)))
    mapped = np.empty(samples.shape, np.uint8)
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in strips(*samples.shape[1::-1]):
            mapped[rows] = np.fmin(np.fmax((samples[rows] - offsets) * gains + 0.5, 0), 255)  # NaN becomes black
    return mapped


def _subsample(samples: NDArray[Any], no_data: float | None) -> Floats:
    """A regular grid of the samples, in which missing ones are replaced by the median."""
    grid = samples[:: -(-samples.shape[0] // SAMPLE_SIDE), :: -(-samples.shape[1] // SAMPLE_SIDE)]
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.array(grid, np.float32, order="C")
    known = (np.abs(values) < NO_DATA) & (values != no_data)
    if not known.all():
        values[~known] = np.median(values[known]) if known.any() else 0
    return values


def _levels(values: Floats) -> tuple[float, float]:
    """Black and white: the nominal range if the values use a fair part of it, and otherwise their own."""
    low, high = _robust_range(values)
    white = _nominal_white(high)
    if white > 1 and values.shape[2] == 3 and np.quantile(values[values > 0], 1 - HIGHLIGHTS) < 1:
        return 0, 1
    fits = low >= -RINGING * high and high >= DIM * white and high - low >= LOW_CONTRAST * white
    return (0, white) if fits or low == high else (low, high)


def _robust_range(values: Floats) -> tuple[float, float]:
    """The least and greatest value, but for outliers: those further from the bulk than the bulk is wide."""
    smooth = cv2.medianBlur(values, 3)  # removes single pixels and columns
    low, high = np.quantile(smooth, (OUTLIERS, 1 - OUTLIERS))
    if high > low:  # or else the outliers are all that the picture shows
        values = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return float(values.min()), float(values.max())


def _nominal_white(top: float) -> int:
    """1 for values up to about 1, and otherwise the top of the fewest bits that hold them, from 8 up."""
    if top < 2:
        return 1
    bits = max(8, math.ceil(math.log2(top)))
    return (1 << (16 if CAMERA_BITS < bits < 16 else bits)) - 1
