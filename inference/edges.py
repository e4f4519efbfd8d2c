"""The last step of an outline: the registered instance prompts the edge tracer, and chooses among its answers."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.geometry import iou
from toonfit.base.mapping import spread
from toonfit.base.morphology import depth, fill_holes, pieces, signed_distance
from toonfit.features.crops import Crop
from toonfit.features.edge_tracer import TILES, EdgeTracer, EncodedCrop, tiles_for
from toonfit.inference.band import refine_outline
from toonfit.inference.instance import Instance
from toonfit.inference.thin_parts import colour_confusion, with_thin_parts

MARGIN = 0.12  # round an instance, as a share of its size
WIDER_MARGIN = 0.3  # for a second pass, where the object ran off the first
TILE_PIXELS = 20_000  # of a photo, for each tile that a pass may cost: a small photo gains nothing from more
CLEAR_EDGE, CLEAR_TILES = 0.0, 4  # an edge with less confusion of colours needs no more tiles
PROMPT_SLOPE = 150.0  # the prompt's logit at a depth of the root of the mask's area: as sharp as the tracer's own masks
PROMPT_LIMIT = 10.0
PROMPT_ROUNDS = 2  # the second starts from the tracer's own answer, which clears the steps of the first prompt
LEAST_AGREEMENT = 0.5  # the IoU with the registered mask under which an answer is of something else
PROMPT_POINTS = 4  # one on a part would be taken to mean that part
EXTENSION = 0.05  # of the mask's area: an answer that adds less only moves its edge
KEPT_SHARE = 0.9  # of the mask, that an answer which extends it must hold
SURE = 0.8  # the tracer's predicted IoU that it needs
ROUGH_CELLS = 150 * 150  # a close-up's mask is good to about one of these

Foreground = Callable[[Instance, Points], Floats]  # the foreground template of its model, at points of the photo


def trace_edges(
    image: Pixels, instances: Sequence[Instance], foreground: Foreground, tracer: EdgeTracer | None
) -> list[Sequence[Points]]:
    """Outline instances again on the photo's own pixels. Returns each one's rings, the largest first.

    Without a tracer, the registered masks are only refined in a band round their borders.
    """
    crops = [Crop.around(np.vstack(instance.outline), MARGIN, image.shape) for instance in instances]
    masks = _segment_all(image, instances, crops, foreground, tracer) if tracer else {}

    def outline(index: int) -> Sequence[Points]:
        crop, rings = crops[index], instances[index].outline
        mask = masks.get(index) or (crop, signed_distance(crop.fill(rings, crop.grid(ROUGH_CELLS))))
        return _outline_from(image, *mask) or rings

    return list(spread(outline, range(len(instances))))


def _segment_all(
    image: Pixels,
    instances: Sequence[Instance],
    crops: Sequence[Crop],
    foreground: Foreground,
    tracer: EdgeTracer,
) -> dict[int, tuple[Crop, Floats]]:
    """Get the tracer's logits and their crop for each instance, by its index, unless it sees another object there."""

    def one_pass(group: tuple[Crop, list[int]]) -> dict[int, tuple[Crop, Floats]]:
        (crop, members), masks = group, {}
        most = _tiles_worth(image, crop, [instances[index] for index in members])
        encoded = tracer.encode(image, crop, most)
        for index in members:
            instance, others = instances[index], [*instances[:index], *instances[index + 1 :]]
            segment = partial(_segment, instance=instance, others=others, foreground=partial(foreground, instance))
            if (logits := segment(encoded)) is None:
                continue
            masks[index] = crop, logits
            box = encoded.box_of(logits > 0)
            wider = Crop.around(box, WIDER_MARGIN, image.shape)
            cut_off = np.isclose(box, [crop.start, crop.stop]) & (
                [crop.start, crop.stop] != np.array([wider.start, wider.stop])
            )
            if cut_off.any() and (logits := segment(tracer.encode(image, wider, most))) is not None:
                masks[index] = wider, logits
        return masks

    return {index: mask for masks in spread(one_pass, share_passes(crops)) for index, mask in masks.items()}


def _tiles_worth(image: Pixels, crop: Crop, instances: Sequence[Instance]) -> float:
    """The most tiles to spend on a crop: few in a small photo, and where colours alone will settle the edge."""
    if len(instances) == 1 and colour_confusion(image, crop, instances[0].outline) < CLEAR_EDGE:
        return CLEAR_TILES
    return float(np.clip(image.shape[0] * image.shape[1] / TILE_PIXELS, *TILES))


def share_passes(crops: Sequence[Crop]) -> list[tuple[Crop, list[int]]]:
    """Group crops whose common box costs no more to encode than they do apart, at the same zoom."""
    groups: list[tuple[Crop, list[int]]] = []
    for index, crop in enumerate(crops):
        for position, (shared, members) in enumerate(groups):
            if tiles_for(shared | crop) <= min(tiles_for(shared) + tiles_for(crop), TILES[1]):
                groups[position] = shared | crop, [*members, index]
                break
        else:
            groups.append((crop, [index]))
    return groups


def _segment(
    encoded: EncodedCrop, instance: Instance, others: Sequence[Instance], foreground: Callable[[Points], Floats]
) -> Floats | None:
    """Prompt with the registered mask and then with the best answer. None if no answer is of this object."""
    crop, shape = encoded.crop, encoded.shape
    registered = crop.fill(instance.outline, shape)
    if not registered.any():
        return None
    registered = _extended(encoded, registered, others, foreground)
    solid = fill_holes(registered)
    logits = np.clip(
        signed_distance(registered) * PROMPT_SLOPE / np.sqrt(registered.sum()), -PROMPT_LIMIT, PROMPT_LIMIT
    )
    for _ in range(PROMPT_ROUNDS):
        answers = encoded.improve(logits)
        agreements = [iou(fill_holes(answer > 0), solid) for answer in answers]
        if max(agreements) < LEAST_AGREEMENT:
            return None
        logits = answers[np.argmax(agreements)]
    labels, areas = pieces(logits > 0)
    touching = np.bincount(labels[registered], minlength=len(areas)) > 0
    return np.where(touching[labels] | (labels == 0), logits, -PROMPT_LIMIT).astype(np.float32)


def _extended(
    encoded: EncodedCrop, registered: Mask, others: Sequence[Instance], foreground: Callable[[Points], Floats]
) -> Mask:
    """Add what no example showed, such as the far end of an object seen from a corner.

    Points alone let the tracer say where the object ends. What it adds must look like the class, and be no other's.
    """
    crop, shape = encoded.crop, encoded.shape
    answers, predicted = encoded.segment(inside=crop.to_photo(_spread_inside(registered), shape))
    whole = (answers[:, registered] > 0).mean(axis=1) > KEPT_SHARE
    if not (whole & (predicted > SURE)).any():
        return registered
    added = (answers[np.argmax(predicted * whole)] > 0) & ~registered
    for other in others:
        added &= ~crop.fill(other.outline, shape)
    labels, areas = pieces(added)
    responses = foreground(crop.to_photo(np.argwhere(added)[:, ::-1] + 0.5, shape))
    extended: Mask = (
        registered
        | ((areas > EXTENSION * registered.sum()) & (np.bincount(labels[added], responses, len(areas)) > 0))[labels]
    )
    return extended


def _spread_inside(mask: Mask) -> Points:
    """Choose points that lie deep in a mask and far from each other."""
    cells, deep = np.argwhere(mask)[:, ::-1] + 0.5, depth(np.pad(mask, 1))[1:-1, 1:-1][mask]
    chosen, away = [], np.full(len(cells), float(max(mask.shape)))
    for _ in range(PROMPT_POINTS):
        chosen.append(cells[np.argmax(deep * away)])
        away = np.minimum(away, np.linalg.norm(cells - chosen[-1], axis=1))
    return np.array(chosen)


def _outline_from(image: Pixels, crop: Crop, logits: Floats) -> list[Points]:
    outline = refine_outline(image, crop, logits)
    fuller = with_thin_parts(image, outline, crop.size[1] / len(logits)) if outline else None
    return refine_outline(image, *fuller) if fuller else outline
