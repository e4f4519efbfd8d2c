"""Laying an earlier model's landmarks on a changed set of drawings, so that each keeps its meaning."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import invert, resample, transform
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import MAX_LANDMARKS, Example, Model
from toonfit.landmarks.shape import selection
from toonfit.landmarks.shape.correspondence import RING_POINTS, interpolate_cyclic, merge_all, singleton_set, trace_of
from toonfit.landmarks.shape.layout import (
    DENSE_POINTS,
    WARP_SMOOTHING,
    Layout,
    check_named,
    flip_order_of,
    is_on_outline,
)
from toonfit.landmarks.shape.named_points import Marks, marks_on
from toonfit.landmarks.shape.pose import fit_pose, radius, squared_distances, thin_plate_warp

SUBSTEPS = 8  # positions tried between two points of a ring, so that neighbouring landmarks stay apart
SAME_MARK = 0.01  # pixels: a mark that went through a file's coordinates and back


def inherit_layout(
    like: Model,
    figures: Sequence[Figure],
    augmented: Sequence[AugmentedViews],
    points: Marks,
    wanted: Sequence[str],
    augment: Callable[[Figure], AugmentedViews],
) -> tuple[Layout, list[str]] | None:
    """Keep the numbered landmarks of `like`, and give the layout the `wanted` named points.

    Returns the layout and the named points that were placed anew, or None if too little of the contour would be left.
    A wanted point that no figure marks stays where `like` has it.
    """
    marks = [marks_on(figure, points) for figure in figures]
    known = [same_drawing(like, figure) for figure in figures]
    placed = _on_every_figure(like, figures, augmented, known, augment)
    anew = [name for name in wanted if _needs_placing(name, like, known, marks)]
    flags = zip(like.names, like.named, strict=True)
    kept = [i for i, (name, named) in enumerate(flags) if name not in anew and (not named or name in wanted)]
    check_named(len(anew) + int(like.named[kept].sum()))
    spare = [index for index in kept if not like.named[index] and not like.on_contour[index]]
    crowded_out = spare[::-1][: max(len(kept) + len(anew) - MAX_LANDMARKS, 0)]
    kept = [index for index in kept if index not in crowded_out]

    # A row for each landmark: whether it is inner, its rank, its name, and its position in the mean and each figure.
    shapes = np.array([like.shape.mean, *(one.landmarks for one in placed)])
    rows = [(not like.on_contour[index], float(index), like.names[index], shapes[:, index]) for index in kept]
    rows += [_new_row(name, like, placed, marks) for name in anew]
    rows.sort(key=lambda row: row[:2])
    names, on_contour = tuple(row[2] for row in rows), np.array([not row[0] for row in rows])
    if on_contour.sum() < 3:
        return None
    mean, *landmarks = np.stack([row[3] for row in rows], axis=1)
    named = np.isin(names, list(wanted))
    if names == like.names:
        flip_order = like.flip_order
    else:
        reflection = selection.reflection_of(like.shape.mean[like.on_contour]) if like.symmetric else None
        flip_order = flip_order_of(mean, names, on_contour, named, reflection)
    examples = [replace(one, landmarks=own) for one, own in zip(placed, landmarks, strict=True)]
    return Layout(names, on_contour, named, flip_order, like.symmetric, mean, examples), anew


def same_drawing(model: Model, figure: Figure) -> Example | None:
    """The figure with the landmarks that the model has on the same drawing, under whatever name."""
    for one in model.drawings:
        if one.has_landmarks and np.array_equal(one.figure.mask, figure.mask):
            return Example(figure, one.landmarks, one.mirrored)
        if one.has_landmarks and figure.content and one.figure.content == figure.content:  # traced by another release
            in_file = transform(one.figure.to_source, one.landmarks)
            return Example(figure, transform(invert(figure.to_source), in_file), one.mirrored)
    return None


def with_landmarks_of(example: Example, old: Model, new: Model) -> Example:
    """Give an example of `old` the landmarks of `new`, which inherited its layout. New ones are warped into place."""
    if not example.has_landmarks:
        return replace(example, landmarks=np.zeros((0, 2)), marked=())
    shared = [index for index, name in enumerate(new.names) if name in old.names]
    known = example.landmarks[[old.names.index(new.names[index]) for index in shared]]
    landmarks = thin_plate_warp(new.shape.mean[shared], known, new.shape.mean, WARP_SMOOTHING)
    landmarks[shared] = known
    return replace(example, landmarks=landmarks, marked=tuple(name for name in example.marked if name in new.names))


def _on_every_figure(
    like: Model,
    figures: Sequence[Figure],
    augmented: Sequence[AugmentedViews],
    known: Sequence[Example | None],
    augment: Callable[[Figure], AugmentedViews],
) -> list[Example]:
    """Carry the landmarks to each new figure from the most similar known one, along corresponded outlines."""
    anchors = {index: one for index, one in enumerate(known) if one}
    if len(anchors) == len(figures):
        return list(anchors.values())
    traces = list(map(trace_of, figures, augmented))
    if not anchors:
        anchor = anchors[len(figures)] = next(one for one in like.drawings if one.used)
        traces.append(trace_of(anchor.figure, augment(anchor.figure)))
    group = merge_all([singleton_set(*pair) for pair in enumerate(traces)], not like.symmetric)
    members = sorted(group.members, key=lambda member: member.index)
    rings = [interpolate_cyclic(trace.points, member.positions) for trace, member in zip(traces, members, strict=True)]
    fine = np.arange(RING_POINTS * SUBSTEPS) / SUBSTEPS

    def carried(target: int) -> Example:
        ring, flipped = rings[target], {i: members[i].mirrored != members[target].mirrored for i in anchors}
        source = min(anchors, key=lambda i: radius(fit_pose(rings[i], ring, flipped[i]).apply(rings[i]) - ring))
        anchor = anchors[source]
        landmarks = thin_plate_warp(rings[source][::2], ring[::2], anchor.landmarks, WARP_SMOOTHING)
        gaps = squared_distances(anchor.landmarks[like.on_contour], interpolate_cyclic(rings[source], fine))
        landmarks[like.on_contour] = interpolate_cyclic(ring, fine[gaps.argmin(axis=1)])
        return Example(figures[target], landmarks, anchor.mirrored != flipped[source])

    return [anchors.get(index) or carried(index) for index in range(len(figures))]


def _needs_placing(name: str, like: Model, known: Sequence[Example | None], marks: Sequence[dict[str, Points]]) -> bool:
    """Whether a named point is new or was moved, or has a new figure to be found on."""
    if not any(name in own for own in marks):
        return False
    if name not in like.named_order:
        return True
    index = like.names.index(name)
    return any(
        one is None or (name in own and np.abs(one.landmarks[index] - own[name]).max() > SAME_MARK)
        for one, own in zip(known, marks, strict=True)
    )


def _new_row(
    name: str, like: Model, placed: Sequence[Example], marks: Sequence[dict[str, Points]]
) -> tuple[bool, float, str, Points]:
    """Warp a named point from the first figure that marks it to the mean shape and the other figures."""
    source, point = next((one, own[name]) for one, own in zip(placed, marks, strict=True) if name in own)
    inner = not is_on_outline(point, source.figure)

    def warped(landmarks: Points) -> Points:
        return thin_plate_warp(source.landmarks, landmarks, point[None], WARP_SMOOTHING)

    def on(example: Example) -> Points:
        guess, outline = warped(example.landmarks), _dense_outline(example)
        position: Points = guess[0] if inner else outline[squared_distances(guess, outline).argmin()]
        return position

    positions = [own[name] if name in own else on(one) for one, own in zip(placed, marks, strict=True)]
    contour = source.landmarks[like.on_contour]
    along = np.arange(len(contour) * SUBSTEPS**2) / SUBSTEPS**2
    rank = along[squared_distances(point[None], interpolate_cyclic(contour, along)).argmin()]
    return inner, 0.0 if inner else float(rank), name, np.array([warped(like.shape.mean)[0], *positions])


def _dense_outline(example: Example) -> Points:
    return resample(example.figure.outline, DENSE_POINTS)
