"""Finding the rows of evenly spaced ticks in a photo, at any angle and size.

Peaks in the spectra of small tiles propose a spacing and a direction. Each proposal is followed along its row by
complex demodulation, whose phase gives every tick's position. The ticks' lengths then show how the row is graduated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from toonfit.base.arrays import Floats, Pixels

MIN_TICKS = 10
_TILE = 48
_WARP_LIMIT = 32767  # OpenCV cannot resample a picture with a side this long
_PERIODS = 2.6, 7.0  # pixels, sought at each level of the pyramid: over an octave, from just above aliasing
_PROPOSALS = 24  # followed at each level
_ROUGH = 0.12  # how far a proposal's spacing may be off: about one bin of a tile's spectrum
_MIN_AMPLITUDE = 0.4  # grey levels, averaged over a tile
_ALONG, _ACROSS = 8, 6  # a strip's samples to a spacing
_HALF_WIDTH = 16  # of a strip, in spacings: room for the longest ticks
_REACHES = 12, 40, 150, 1000, 1000  # spacings to each side, growing as the direction gets more exact
_FAINT = 0.4  # of a typical tick's contrast: below this there is no tick
_LONGER = 1.1  # a major tick is at least this many times as long as the others
_GROUPS = 2, 4, 5, 8, 10  # the ways in which rulers group ticks


@dataclass(frozen=True)
class TickRow:
    centre: complex  # x + iy, in pixels
    step: complex  # from one tick to the next
    count: int  # 0 for a proposal
    width: float = 0  # of the band that all its ticks cross, in spacings
    majors: tuple[int, ...] = ()  # (5, 10) if every fifth tick is longer, and every tenth longer still
    taper: float = 0  # how much the spacing changes from end to end, as a share of it
    crisp: bool = False  # thin lines with clean gaps: neither bars, nor the major ticks of a blurred scale

    @property
    def spacing(self) -> float:
        return abs(self.step)

    @property
    def length(self) -> float:
        return self.count * self.spacing

    def is_parallel_to(self, step: complex) -> bool:
        return bool(abs(np.sin(np.angle(step / self.step))) < 0.15)

    def is_beside(self, point: complex) -> bool:
        offset = (point - self.centre) / self.step
        return abs(offset.real) < self.count / 2 + 2 and abs(offset.imag) < _HALF_WIDTH


def find_tick_rows(pixels: Pixels) -> list[TickRow]:
    """Find each row of at least `MIN_TICKS` ticks, finest first. A row's major ticks do not count as another row."""
    levels = [np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)]
    while min(levels[-1].shape) >= 2 * _TILE or max(levels[-1].shape) >= _WARP_LIMIT:
        levels.append(np.asarray(cv2.pyrDown(levels[-1]), np.uint8))
    first = sum(max(grey.shape) >= _WARP_LIMIT for grey in levels[:-1])
    rows: list[TickRow] = []
    for level, grey in enumerate(levels[first:], first):
        tried: list[TickRow] = []
        for seed in _proposals(grey, 2**level):
            if len(tried) == _PROPOSALS:
                break
            if any(_repeats(seed, row) for row in tried) or any(_is_part_of(seed, row) for row in rows):
                continue
            sharper = max(level - 1, first)  # the pyramid has dimmed the ticks at this level
            followed = _follow(levels[sharper], 2**sharper, seed)
            tried.append(followed or seed)
            if followed and (row := _measure(levels[sharper], 2**sharper, followed)):
                rows.append(row)
    kept: list[TickRow] = []
    for row in sorted(rows, key=lambda row: row.spacing):
        # Some rulers have finer ticks along only a part of their length.
        if not any(_is_part_of(row, finer) and row.length < 1.2 * finer.length for finer in kept):
            kept.append(row)
    return kept


def _repeats(seed: TickRow, row: TickRow) -> bool:
    return abs(seed.spacing / row.spacing - 1) < _ROUGH and row.is_parallel_to(seed.step) and row.is_beside(seed.centre)


def _is_part_of(part: TickRow, row: TickRow) -> bool:
    """Whether `part` is the same row of ticks, or its major ticks."""
    ratio, tolerance = part.spacing / row.spacing, 0.01 if part.count else _ROUGH
    multiple = any(abs(ratio / every - 1) < tolerance for every in (1, *row.majors))
    return multiple and row.is_parallel_to(part.step) and row.is_beside(part.centre)


def _proposals(grey: Pixels, zoom: int) -> Iterator[TickRow]:
    """Propose a row for each tile whose spectrum has a peak, strongest first."""
    if min(grey.shape) < _TILE:
        return
    frequencies = (fft.rfftfreq(_TILE) + 1j * fft.fftfreq(_TILE)[:, None]).ravel()
    sought = np.flatnonzero((abs(frequencies) < 1 / _PERIODS[0]) & (abs(frequencies) > 1 / _PERIODS[1]))
    # An edge has power all along its direction, and ticks only at their own frequency.
    below, above = (abs(frequencies[sought, None] * share - frequencies).argmin(axis=1) for share in (0.7, 1.3))
    window = np.outer(np.hanning(_TILE), np.hanning(_TILE)).astype(np.float32)
    window /= window.sum()
    stride, peaks, strengths = _TILE // 2, [], []
    for tiles in sliding_window_view(grey, (_TILE, _TILE))[::stride, ::stride]:
        spectra = abs(fft.rfft2(tiles * window)).reshape(len(tiles), -1)
        excess = spectra[:, sought] - np.maximum(spectra[:, below], spectra[:, above])
        peaks.append(frequencies[sought[excess.argmax(axis=1)]])
        strengths.append(excess.max(axis=1))
    strength = np.array(strengths)
    for index in np.argsort(-strength, axis=None)[: np.count_nonzero(strength > _MIN_AMPLITUDE)]:
        y, x = divmod(int(index), strength.shape[1])
        yield TickRow(complex(x + 1, y + 1) * stride * zoom, complex(zoom / peaks[y][x].conjugate()), 0)


def _strip(grey: Pixels, zoom: int, row: TickRow, reach: int) -> Floats:
    """Resample the photo so that the row runs from left to right through the middle, for `reach` spacings each way."""
    along, across = row.step / zoom / _ALONG, 1j * row.step / zoom / _ACROSS
    corner = row.centre / zoom - along * reach * _ALONG - across * _HALF_WIDTH * _ACROSS
    affine = np.array([np.real([along, across, corner]), np.imag([along, across, corner])])
    size = 2 * reach * _ALONG + 1, 2 * _HALF_WIDTH * _ACROSS + 1
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, affine, size, flags=flags, borderMode=cv2.BORDER_REPLICATE).astype(np.float64)


def _demodulated(strip: Floats) -> Floats:
    """The complex amplitude of the ticks' frequency round each tick of a strip, one column to a spacing."""
    carrier = np.exp(-2j * np.pi * np.arange(_ALONG) / _ALONG)
    cycles = strip[:, :-1].reshape(len(strip), -1, _ALONG) @ carrier
    smooth: Floats = ndimage.gaussian_filter(cycles, (1, 1.5))
    return smooth


def _follow(grey: Pixels, zoom: int, row: TickRow) -> TickRow | None:
    """Grow a proposal to its whole row."""
    middle = _HALF_WIDTH * _ACROSS
    for wanted in _REACHES:
        reach = min(wanted, int(np.hypot(*grey.shape) * zoom / row.spacing), max(4 * row.count, _REACHES[0]))
        waves = _demodulated(_strip(grey, zoom, row, reach))
        amplitude = abs(waves)
        near = _ACROSS if row.count else 4 * _ACROSS
        typical = np.median(amplitude[middle - near : middle + near, max(reach - 5, 0) : reach + 5], axis=1)
        line = middle - near + int(typical.argmax())
        labels, _ = ndimage.label(amplitude > 0.6 * typical.max())
        inside = labels[line, max(reach - 5, 0) : reach + 5]
        band = (labels == inside.max()) & (labels > 0)
        widths = band.sum(axis=0)
        if np.count_nonzero(widths) < MIN_TICKS:
            return None
        width = np.median(widths[widths > 0])
        columns = np.flatnonzero(widths)
        regular = columns[abs(widths[columns] - width) <= 0.25 * width + 1]  # no digit or major tick widens it there
        if len(regular) < MIN_TICKS / 2:
            return None
        tilt, height = np.polyfit(regular, (np.arange(len(band)) @ band)[regular] / widths[regular], 1)
        phase = np.unwrap(np.angle((waves * band).sum(axis=0)[columns]))
        _, drift, bend = np.polynomial.polynomial.polyfit((columns - columns.mean())[1:-1], phase[1:-1] / 2 / np.pi, 2)
        offset = complex(columns.mean() + 0.5 - reach, (height + tilt * columns.mean() - middle) / _ACROSS)
        step = row.step * complex(1, tilt / _ACROSS) / (1 + drift)
        row = TickRow(row.centre + offset * row.step, step, len(columns), taper=abs(2 * bend * len(columns)))
    return replace(row, width=float(width / _ACROSS))


def _measure(grey: Pixels, zoom: int, row: TickRow) -> TickRow | None:
    """Check that each tick of a row is there, and find how they are graduated."""
    strip = _strip(grey, zoom, row, row.count // 2)
    middle, half = _HALF_WIDTH * _ACROSS, max(int(row.width * _ACROSS / 4), 1)
    core = slice(max(middle - half, 0), middle + half + 1)
    around = strip[max(middle - 8 * half, 0) : middle + 8 * half]
    if np.mean((around - ndimage.uniform_filter1d(around, 4 * _ALONG)) ** 3) < 0:
        strip = -strip  # ink is rarer than paper; from here on it is the higher value
    phase = np.unwrap(np.angle(_demodulated(strip[core]).sum(axis=0)))
    ticks = np.rint((np.arange(len(phase)) - phase / 2 / np.pi) * _ALONG).astype(int)
    ticks = ticks[(ticks >= _ALONG // 2) & (ticks < strip.shape[1] - _ALONG // 2)]
    aside = np.arange(_ALONG // 4, _ALONG // 2 + 1)[:, None]
    gaps = np.maximum(strip[:, ticks - aside].min(axis=1), strip[:, ticks + aside].min(axis=1))
    contrast = strip[:, ticks] - gaps
    depths = contrast[core].mean(axis=0)
    if len(ticks) < MIN_TICKS - 2 or np.quantile(depths, 0.15) <= _FAINT * np.quantile(depths, 0.75):
        return None  # a harmonic of the true spacing, or some other texture
    depth = float(np.median(depths))
    inked = ndimage.uniform_filter1d(contrast, 3, axis=0) > _FAINT * depth
    up, down = (np.cumprod(side, axis=0).sum(axis=0) for side in (inked[middle::-1], inked[middle + 1 :]))
    if np.median(np.maximum(up, down)) >= middle:
        return None  # lines without an end: a grid or a fabric
    ends = middle - int(np.median(up)) - _ACROSS // 2, middle + int(np.median(down)) + _ACROSS // 2
    shades = np.median(gaps, axis=1)
    between = np.quantile(shades[max(middle - 2 * half, 0) : middle + 2 * half + 1], 0.75)
    clean = abs(between - shades[np.clip(ends, 0, len(shades) - 1)]).min() < 0.1 * depth
    shoulders = np.median(strip[core][:, [ticks - _ALONG // 4, ticks + _ALONG // 4]].mean(axis=1) - gaps[core])
    return replace(row, majors=_majors(up + down), crisp=bool(clean and shoulders < 0.3 * depth))


def _majors(lengths: Floats) -> tuple[int, ...]:
    """Find which ticks are longer than the rest, then which of those, and so on."""
    for group in (group for group in _GROUPS if len(lengths) >= 2 * group):
        low, high = np.array([np.quantile(lengths[start::group], (0.3, 0.6)) for start in range(group)]).T
        start = int(low.argmax())
        if low[start] > _LONGER * np.delete(high, start).max() + 0.5:
            return (group, *(group * every for every in _majors(lengths[start::group])))
    return ()
