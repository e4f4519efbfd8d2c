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
from toonfit.inference.clear_edges import cut_finer, is_clear
from toonfit.inference.instance import Instance
from toonfit.inference.thin_parts import with_thin_parts

MARGIN = 0.12  # round an instance, as a share of its size
WIDER_MARGIN = 0.3  # for a second pass, where the object ran off the first
TILE_PIXELS = 20_000  # of a photo, for each tile that a pass may cost: a small photo gains nothing from more
CLEAR_TILES = 4  # enough where colours will settle the edge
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
    groups = share_passes(crops)
    each = spread(lambda group: _trace_group(image, instances, *group, foreground, tracer), groups) if tracer else ()
    traced = {index: rings for own in each for index, rings in own.items()}

    def outline(index: int) -> Sequence[Points]:
        crop, rings = crops[index], instances[index].outline
        if index in traced:
            return traced[index] or rings
        return _outline_from(image, crop, signed_distance(crop.fill(rings, crop.grid(ROUGH_CELLS)))) or rings

    return list(map(outline, range(len(instances))))


def _trace_group(
    image: Pixels,
    instances: Sequence[Instance],
    crop: Crop,
    members: Sequence[int],
    foreground: Foreground,
    tracer: EdgeTracer,
) -> dict[int, list[Points]]:
    """Trace the instances that share a crop, by their indices. Any where the tracer sees another object is left out."""
    most = float(np.clip(image.shape[0] * image.shape[1] / TILE_PIXELS, *TILES))
    costly = len(members) == 1 and min(tiles_for(crop), most) > 2 * CLEAR_TILES
    clear = costly and is_clear(image, crop, instances[members[0]].outline)
    encode = partial(tracer.encode, image, most=CLEAR_TILES if clear else most)
    encoded, traced = encode(crop), {}
    for index in members:
        instance, others = instances[index], [*instances[:index], *instances[index + 1 :]]
        segment = partial(_segment, instance=instance, others=others, foreground=partial(foreground, instance))
        if (logits := segment(encoded)) is None:
            continue
        box, own = encoded.box_of(logits > 0), crop
        wider = Crop.around(box, WIDER_MARGIN, image.shape)
        cut_off = np.isclose(box, [crop.start, crop.stop]) & (
            [crop.start, crop.stop] != np.array([wider.start, wider.stop])
        )
        if cut_off.any() and (again := segment(encode(wider))) is not None:
            own, logits = wider, again
        traced[index] = _outline_from(image, own, logits, clear)
    return traced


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


def _outline_from(image: Pixels, crop: Crop, logits: Floats, clear: bool = False) -> list[Points]:
    outline = refine_outline(image, crop, cut_finer(image, crop, logits) if clear else logits)
    fuller = with_thin_parts(image, outline, crop.size[1] / len(logits)) if outline else None
    return refine_outline(image, *fuller) if fuller else outline
