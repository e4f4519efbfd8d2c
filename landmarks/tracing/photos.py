"""Telling a photo from a drawing, and finding in it the object that a person pointed at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from toonfit.base.arrays import Mask, Pixels, Points
from toonfit.base.geometry import compose, fill, iou
from toonfit.base.morphology import close, depth, fill_holes, grow, pieces, shrink
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import NO_POINTS, EdgeTracer
from toonfit.landmarks.figure import Figure, Taken
from toonfit.landmarks.keypoints.frames import align_shapes, stacked
from toonfit.landmarks.shape.pose import span
from toonfit.landmarks.tracing.figures import figure_from_mask
from toonfit.landmarks.tracing.ink import read_ink
from toonfit.landmarks.tracing.snake import snake

# Grain is the range of grey levels within a few pixels, in the smoothest fifth of a region.
JUDGING_SIDE = 512
STROKE = 8  # pixels: thinner parts are lines, whose edges are no grain
GRAINY = 1.8  # paint and digital gradients have less, and nearly every photographed surface has more
CAMERA_GRAIN = 0.3  # a background with less was never photographed
BLACK = 40  # unless it is darker than this, as velvet or an open scanner is
OVER_PAPER = 1.5  # times grainier than its background: a photographed drawing is as smooth as its paper
TEXTURED = 5.0  # a background with more is no sheet of paper
BUSY_FRAME = 0.3  # the share of the frame that is no plain background
WHOLE_FRAME = 0.85  # of each side: "ink" that spans this much is a scene's walls

# Lengths are shares of the greatest distance between two points.
CONTEXT = 0.7  # round the points, in which the object's ends are sought
ON_IT = 0.03  # a point this near a mask is on it
MOST_POINTS_ON = 0.85  # of the points, that the object must hold: a tip may be too thin for a mask
LARGEST = 0.9  # the root of the area of the largest object that the points can mean. A larger one has them on a part
SURE = 0.7  # the tracer's predicted IoU for an object with a real border
HULL_MARGIN = 0.08
CONSISTENT = 0.55  # the IoU of two examples' masks, laid point on point, if they show the same object
COMPARED = 8  # examples, which bounds the time

PHOTO_SIDE = 704  # pixels of a figure, whose object is then about as long as the cascade sees it
WORKING_PIXELS = 1280 * 1280
SEGMENT_SIDE = (
    256  # pixels that the tracer is asked for, on the root of the crop's area: enough for a template's labels
)
GRABCUT_SIDE = 160  # pixels: GrabCut is slow, and no more right at full size
MIDDLE_MARGIN = 0.05  # of a crop: the border that is taken for background
LEAST_SHARE = 0.03  # of a box: a smaller mask is a failure


def is_photo(rgba: Pixels, marked: bool) -> bool:
    """Decide whether a picture is a photo, rather than a drawing or a cut-out. `marked` says that it has points.

    A photo has a busy frame, or an object that is grainier than its background. One on pure white serves as a cut-out,
    unless points say what the object is.
    """
    if rgba[..., 3].min() < 128:
        return False
    whole = Crop.whole(rgba)
    small = whole.cut(rgba, whole.grid(JUDGING_SIDE**2 * min(whole.size) // max(whole.size)))
    ink = read_ink(small).cover > 0.5
    solid = fill_holes(close(ink, 3))
    inner, outer = _grain(small, shrink(solid, STROKE)), _grain(small, ~grow(solid, 3))
    frame = _share_of_frame(ink)
    spans = bool((np.array(cv2.boundingRect(ink.astype(np.uint8))[2:]) > WHOLE_FRAME * np.array(ink.shape[::-1])).all())
    if inner < GRAINY:
        return bool(outer > CAMERA_GRAIN and frame > BUSY_FRAME)
    black = bool((~solid).any() and np.median(small[~solid][:, :3]) < BLACK)
    stands_out = inner > OVER_PAPER * outer and (marked or black or outer > CAMERA_GRAIN)
    textured = outer > TEXTURED and ink[solid].mean() > 0.5  # lines on rough paper are still a drawing
    return bool(frame > BUSY_FRAME or stands_out or textured or (marked and spans))


def is_grainy(figure: Figure) -> bool:
    """Tell a cut-out of a photo from a painted drawing."""
    return _grain(figure.image, shrink(figure.mask, STROKE)) >= GRAINY


def _share_of_frame(mask: Mask) -> float:
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())


def _grain(image: Pixels, region: Mask) -> float:
    grey = cv2.GaussianBlur(image[..., :3].mean(axis=2, dtype=np.float32), (0, 0), 1)
    ranges = np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5))), np.float32)
    return float(np.percentile(ranges[region], 20)) if region.any() else 0.0


def figure_from_points(name: str, image: Pixels, points: Points, tracer: EdgeTracer | None) -> Figure:
    """Cut out the object that the points lie on. Where no border holds them closely, it is their padded hull."""
    length = span(points)
    crop = Crop.around(np.vstack([points - CONTEXT * length, points + CONTEXT * length]), 0, image.shape)
    shape = crop.grid(WORKING_PIXELS)
    pixels, own = crop.cut(image, shape), crop.to_grid(points, shape)
    length = span(own)
    box = np.array([own.min(axis=0), own.max(axis=0)])
    padding = np.maximum(0.45 * length - np.ptp(own, axis=0), 2 * ON_IT * length) / 2  # points in a line have no width
    wide = box + np.array([-padding, padding])
    inside = own + (own.mean(axis=0) - own) * 0.15  # a point on the border is neither in nor out
    for mask in _segmented(pixels, tracer, [{"inside": inside}, {"box": wide, "inside": inside}, {"box": wide}], wide):
        if mask.sum() <= (LARGEST * length) ** 2 and _holds(mask, own):
            return _figure(name, pixels, mask, crop, "points", own)
    return _figure(name, pixels, _hull(own, shape), crop, "hull", own)


def figure_from_box(
    name: str, image: Pixels, box: Points | None, tracer: EdgeTracer | None, at: Points = NO_POINTS
) -> Figure:
    """Cut out the object in a box, given by two corners, or else the one `at` a point or in the picture's middle."""
    size = np.array(image.shape[1::-1])
    corners = middle_box(image) if box is None else box
    crop = Crop.around(corners, 0.3, image.shape)
    shape = crop.grid(WORKING_PIXELS)
    pixels = crop.cut(image, shape)
    mask = mask_in_box(
        pixels,
        crop.to_grid(corners, shape),
        tracer,
        None if box is not None else crop.to_grid(at if len(at) else size[None] / 2, shape),
    )
    return _figure(name, pixels, mask, crop, "middle" if box is None else "box")


def figure_from_outline(name: str, image: Pixels, outline: Sequence[Points]) -> Figure:
    """Cut out an object whose rings are given."""
    crop = Crop.around(np.vstack(outline), 0.5, image.shape)
    shape = crop.grid(WORKING_PIXELS)
    return _figure(name, crop.cut(image, shape), crop.fill(outline, shape), crop, "outline")


def middle_box(image: Pixels) -> Points:
    """The corners of all of a picture but its border."""
    return np.outer((MIDDLE_MARGIN, 1 - MIDDLE_MARGIN), image.shape[1::-1])


def mask_in_box(image: Pixels, box: Points, tracer: EdgeTracer | None, at: Points | None = None) -> Mask:
    """Segment the object in a box or, given points `at`, the one under them. Failing that, take the box's ellipse."""
    middle, size, centred = box.mean(axis=0), np.ptp(box, axis=0), at is not None
    prompts = [{"box": box}] if at is None else [{"inside": at}, {"box": box, "inside": at}]
    for mask in _segmented(image, tracer, prompts, box):
        if mask.sum() > LEAST_SHARE * size.prod() and not (centred and _share_of_frame(mask) > BUSY_FRAME):
            return mask
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return fill([middle + np.column_stack([np.cos(turn), np.sin(turn)]) * size / (3 if centred else 2)], image.shape)


def with_consistent_masks(figures: Sequence[Figure], points: Sequence[dict[str, Points]]) -> list[Figure]:
    """Take the hull on every figure that points outlined, if their masks are not all of the same object.

    On a fossil the tracer may take the head here and the slab there. `points` are in each figure's own pixels.
    """
    pointed = [index for index, figure in enumerate(figures) if figure.taken in ("points", "hull")]
    if not pointed or _are_consistent([figures[index] for index in pointed], [points[index] for index in pointed]):
        return list(figures)

    def as_hull(figure: Figure, own: dict[str, Points]) -> Figure:
        mask = _hull(np.array(list(own.values())), figure.mask.shape)
        return replace(figure, mask=mask, outline=snake(mask), taken="hull")

    return [as_hull(figure, points[index]) if index in pointed else figure for index, figure in enumerate(figures)]


def holds(figure: Figure, points: Points) -> bool:
    """Check that points, in a figure's own pixels, lie on its object."""
    return _holds(fill_holes(figure.mask), points)


def _holds(mask: Mask, points: Points) -> bool:
    within = np.clip(points, 0, np.array(mask.shape[::-1]) - 1)
    columns, rows = within.astype(int).T
    away = depth(~mask)[rows, columns] + np.linalg.norm(points - within, axis=1)
    return bool((away <= ON_IT * span(points)).mean() >= MOST_POINTS_ON)


def _are_consistent(figures: Sequence[Figure], points: Sequence[dict[str, Points]]) -> bool:
    if 2 * sum(figure.taken == "hull" for figure in figures) > len(figures):
        return False
    shapes, partners = stacked(points)
    _, poses, rigid = align_shapes(shapes, [False] * len(shapes), partners)
    agreements = [
        iou(fill([to.apply(start.undo(one.outline))], other.mask.shape), fill_holes(other.mask))
        for (one, start), (other, to) in combinations(zip(figures[:COMPARED], poses, strict=False), 2)
    ]
    return not (rigid and agreements) or bool(np.median(agreements) >= CONSISTENT)


def _segmented(
    image: Pixels, tracer: EdgeTracer | None, prompts: Sequence[dict[str, Points]], box: Points
) -> Iterator[Mask]:
    """Give the tracer's sure answers to the prompts, surest first, or else GrabCut's answer to the box."""
    if tracer is None:
        yield _largest(grab_cut(image, box))
        return
    whole = Crop.whole(image)
    small = whole.cut(image, whole.grid(SEGMENT_SIDE**2))
    encoded = tracer.encode(small, Crop.whole(small))
    scaled = ({kind: whole.to_grid(at, small.shape) for kind, at in prompt.items()} for prompt in prompts)
    logits, predicted = map(np.concatenate, zip(*(encoded.segment(**prompt) for prompt in scaled), strict=True))
    for index in np.argsort(-predicted)[: np.count_nonzero(predicted > SURE)]:
        if (logits[index] > 0).any():
            cleaned = encoded.improve(logits[index])[0]
            yield _largest(cv2.resize(cleaned, image.shape[1::-1], interpolation=cv2.INTER_CUBIC) > 0)


def grab_cut(image: Pixels, box: Points) -> Mask:
    """Segment with GrabCut (Rother et al., 2004), knowing only that the object lies within a box."""
    height, width = image.shape[:2]
    size = np.maximum(np.round(np.array([width, height]) * GRABCUT_SIDE / max(height, width)), 16).astype(int)
    small = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    start = np.clip(np.round(box[0] * size / (width, height)), 1, size - 4).astype(int)
    stop = np.clip(np.round(box[1] * size / (width, height)), start + 3, size - 1).astype(int)
    labels = np.zeros(size[::-1], np.uint8)
    cv2.setRNGSeed(0)  # of this thread only
    cv2.grabCut(
        small, labels, (*start, *(stop - start)), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_RECT
    )
    return np.asarray(cv2.resize((labels == cv2.GC_PR_FGD).astype(np.float32), (width, height)) > 0.5)


def _largest(mask: Mask) -> Mask:
    labels, areas = pieces(mask)
    largest: Mask = mask & (labels == areas.argmax())
    return largest


def _hull(points: Points, shape: tuple[int, ...]) -> Mask:
    hull = cv2.convexHull(np.clip(points, 0, np.array(shape[1::-1]) - 1).astype(np.int32))
    return grow(cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), hull, (1,)) > 0, HULL_MARGIN * span(points))


def _figure(name: str, pixels: Pixels, mask: Mask, crop: Crop, taken: Taken, points: Points | None = None) -> Figure:
    """Make a figure of a mask on a grid over a crop. It holds the points too, wherever they lie."""
    held = None if points is None else _hull(points, mask.shape)
    figure = figure_from_mask(name, pixels, mask, side=PHOTO_SIDE, also=held)
    return replace(figure, to_source=compose(crop.affine(mask.shape), figure.to_source), taken=taken)
