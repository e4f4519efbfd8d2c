"""Tell a drawing's ink from its background: transparency, a flat colour, or paper in uneven light."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels
from toonfit.base.morphology import extent, grow, pieces, shrink

PAPER_SIDE = 160  # light changes slowly, so the paper is studied on a thumbnail of this size
SMOOTH = 7  # levels between neighbouring thumbnail pixels that shading explains; more is an edge
FLAT = 3  # levels by which a background that was never photographed varies
SHADE = 0.1  # how far paper that lines enclose may differ from the paper outside them
TINTED = 50  # levels between the channels of a background that nobody would take for white
FAINTEST = 9  # levels of contrast in the palest ink
FAINTEST_ALPHA = 3  # of a hairline on a transparent page
GRAIN = 4.5  # ink stands out by this many times the paper's median noise
HALOS = ((5, 0.4), (17, 0.1))  # blur, then JPEG ringing: their width in pixels, and their share of the ink's contrast
RULES = 12  # this many marks on a page's edge are a printed pattern
OVER_RULING = 1.3  # how much stronger than that pattern ink must be
CHALK = 225  # ink lighter than this would vanish on white, and is shown as black
NEARLY_ALL = 0.95
STICKER = 0.75  # the least share of a sticker's length that its picture takes
SHEET_AREA = 0.25  # the least share of a photo that a sheet of paper on a table takes
SHEET_EDGE = 30  # levels by which that sheet is lighter than the table


@dataclass(frozen=True)
class Ink:
    image: Pixels  # RGB, as if drawn on white paper in even light
    cover: Floats  # from 0 to 1; ink is above one half
    see_through: bool  # the background differs from white paint, so a hole can be told from a white detail


def read_ink(rgba: Pixels) -> Ink:
    """Separate the foreground of an RGBA drawing or sketch from its background."""
    rgb, alpha = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8), rgba[..., 3]
    strongest = max(int(alpha.max()), 1)
    ink = _on_paper(rgb) if alpha.min() > strongest / 2 else _cut_out(rgb, _opacity(alpha))
    drawn = ink.image[::2, ::2][ink.cover[::2, ::2] > 0.9]
    if len(drawn) and (drawn.min(axis=1) > CHALK).mean() > NEARLY_ALL:
        return replace(ink, image=_over_white(np.zeros_like(rgb), ink.cover))
    return ink


def _opacity(alpha: Pixels) -> Floats:
    """Scale alpha to its greatest value. Faint hairlines become opaque if they are by far the largest mark."""
    cover: Floats = alpha / np.float32(max(int(alpha.max()), 1))
    faint = (alpha >= FAINTEST_ALPHA) & ~grow(cover > 0.5, 2)
    hairlines = faint & ~grow(shrink(faint, 2), 4)  # a soft shadow is broad
    if _longest_piece(hairlines) <= 2 * _longest_piece(cover > 0.5):
        return cover
    return np.maximum(cover, grow(hairlines, 1), dtype=np.float32)  # widened, or reducing would break them


def _longest_piece(mask: Mask) -> int:
    return int(cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, 2:4].max(initial=0))


def _cut_out(rgb: Pixels, cover: Floats) -> Ink:
    """Read a drawing that has transparency: what is opaque is ink."""
    image, opaque = _over_white(rgb, cover), cover > 0.5
    # A sticker's white border, or a white page with a transparent margin, is paper and not the object.
    if opaque.any() and (image[_rim(opaque)].min(axis=1) >= 255 - FLAT).mean() > NEARLY_ALL:
        ink = _on_paper(image)
        width, height = cv2.boundingRect(opaque.astype(np.uint8))[2:]
        is_page = opaque.sum() > NEARLY_ALL * width * height
        if extent(ink.cover > 0.5) > (0 if is_page else STICKER * max(width, height)):
            return ink
    return Ink(image, cover, see_through=True)


def _over_white(rgb: Pixels, cover: Floats) -> Pixels:
    return np.asarray(cv2.blendLinear(rgb, np.full_like(rgb, 255), cover, 1 - cover), np.uint8)


def _on_paper(rgb: Pixels) -> Ink:
    """Read an opaque drawing: estimate the background, and threshold the contrast with it."""
    size, small = rgb.shape[1::-1], _thumbnail(rgb)
    sheet = _sheet(small)
    paper, bare, even = _paper(small, sheet)
    page = cv2.resize(np.maximum(paper, 1).round().astype(np.uint8), size)
    # A flat background is swapped for white. Light on paper tints the ink too, so it is divided out.
    image = rgb if even else cv2.divide(rgb, page, scale=255)
    difference = cv2.absdiff(rgb, page) if even else cv2.absdiff(cv2.GaussianBlur(rgb, (3, 3), 0), page)
    red, green, blue = cv2.split(difference)
    contrast = np.maximum(np.maximum(red, green), blue)
    contrast *= cv2.resize(sheet.astype(np.uint8), size)

    samples = cv2.resize(contrast, bare.shape[::-1], interpolation=cv2.INTER_NEAREST)[bare]
    faintest = max(FAINTEST, GRAIN * float(np.median(samples)))
    threshold = np.full(contrast.shape, _above_ruling(contrast, sheet, faintest), np.float32)
    for width, share in HALOS:
        np.maximum(threshold, cv2.dilate(contrast, np.ones((width, width))) * np.float32(share), out=threshold)
    cover = np.minimum(contrast / (2 * threshold), 1)
    colour = np.median(paper[bare], axis=0)
    if even and colour.min() < 255 - FLAT:
        weight = np.clip(contrast / np.float32(FAINTEST) - 1, 0, 1) * np.clip(2 * cover, 0, 1)
        image = _over_white(rgb, weight)
    return Ink(np.asarray(image, np.uint8), cover, see_through=even and bool(np.ptp(colour) > TINTED))


def _above_ruling(contrast: Pixels, sheet: Mask, faintest: float) -> float:
    """Raise the contrast threshold above ruling or chequers, which are known by crossing the page's edge many times."""
    rim = cv2.resize(_rim(sheet).astype(np.uint8), contrast.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    pattern = rim & (contrast > faintest)
    if (pieces(pattern)[1] > 1).sum() < RULES:
        return faintest
    above = max(faintest, OVER_RULING * float(np.quantile(contrast[pattern], 0.95)))
    return above if OVER_RULING * above < contrast.max() else faintest


def _paper(small: Pixels, sheet: Mask) -> tuple[Floats, Mask, bool]:
    """Estimate the background: its colour at every pixel, where it is uncovered, and whether it is one flat colour."""
    rim = _rim(sheet)
    steps = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((2, 2))).max(axis=2)
    count, regions = cv2.connectedComponents((sheet & (steps <= SMOOTH)).astype(np.uint8), connectivity=4)

    # An object that touches the frame can take most of the rim, but seldom its corners.
    rows, columns = np.nonzero(rim)
    offsets = np.abs(np.stack([rows - rows.mean(), columns - columns.mean()]))
    votes = (offsets / np.maximum(offsets.max(axis=1, keepdims=True), 1)).prod(axis=0) ** 8 + 1e-3
    votes *= 1 + 4 * (small[rim].min(axis=1) >= 255 - FAINTEST)  # in doubt, white is the background
    by_colour = np.unique(small[rim] // 16, axis=0, return_inverse=True)[1].ravel()
    colour = np.median(small[rim][by_colour == np.bincount(by_colour, votes).argmax()], axis=0)
    difference = np.abs(small - colour).max(axis=2)
    seeds = rim & (difference <= 16)
    touched = np.bincount(regions[seeds], minlength=count) > 0
    touched[0] = False
    bare = touched[regions] | seeds
    if np.quantile(difference[bare], 0.8) <= FLAT:
        return np.broadcast_to(colour, small.shape), bare, True

    paper = _spread(small, bare)
    bare |= (regions > 0) & (np.abs(small - paper) < SHADE * paper).all(axis=2)
    return _spread(small, bare), bare, False


def _spread(small: Pixels, known: Mask) -> Floats:
    """Inpaint the unknown pixels from the known ones, by normalised convolution at several scales."""
    weighted = np.dstack([small, np.ones_like(known)]).astype(np.float32) * known[..., None]
    total = weighted.mean(axis=(0, 1)) * 1e-9
    for width, weight in ((3, 1), (9, 1e-1), (27, 1e-3), (81, 1e-5)):
        total = total + weight * np.maximum(cv2.blur(weighted, (width, width)), 0)
    colours: Floats = total[..., :3] / total[..., 3:]
    return colours


def _sheet(small: Pixels) -> Mask:
    """Find a light quadrilateral sheet on a darker table, and give its inside; or else the whole picture."""
    whole = np.ones(small.shape[:2], bool)
    grey = small.min(axis=2)
    _, light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    contours, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return whole
    border = max(contours, key=cv2.contourArea)
    corners = cv2.approxPolyDP(border, 0.01 * cv2.arcLength(border, True), True)
    if len(corners) != 4 or not cv2.isContourConvex(corners) or cv2.contourArea(corners) < SHEET_AREA * grey.size:
        return whole
    page = cv2.fillConvexPoly(np.zeros_like(grey), corners, (1,)) > 0
    inside, table = shrink(page, 3), grow(page, 3) & ~page
    if not inside.any() or not table.any() or np.median(grey[_rim(inside)]) - np.median(grey[table]) < SHEET_EDGE:
        return whole
    # With nothing drawn on it, the light shape is itself the drawing.
    return inside if np.ptp(grey[inside]) > SHEET_EDGE else whole


def _rim(mask: Mask) -> Mask:
    return mask & ~shrink(np.pad(mask, 1), 1)[1:-1, 1:-1]


def _thumbnail(rgb: Pixels) -> Pixels:
    zoom = min(1, PAPER_SIDE / max(rgb.shape[:2]))
    size = [max(1, round(side * zoom)) for side in rgb.shape[1::-1]]
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
