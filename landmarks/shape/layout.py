"""Laying one set of landmarks over all the drawings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import arc_lengths, resample, unit
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.keypoints.sides import mirror_partners, side_partners
from toonfit.landmarks.model import MAX_LANDMARKS, MAX_NAMED, Example
from toonfit.landmarks.shape import selection
from toonfit.landmarks.shape.anchoring import correspond_by_points
from toonfit.landmarks.shape.correspondence import (
    OutlineSet,
    Trace,
    interpolate_cyclic,
    merge_all,
    singleton_set,
    trace_of,
)
from toonfit.landmarks.shape.named_points import Marks, marks_on
from toonfit.landmarks.shape.pose import Pose, fit_pose, radius, squared_distances, thin_plate_warp

ON_THE_OUTLINE = 0.06  # radii: a point marked this near the outline was meant to be on it
ON_THE_EDGE = 0.008  # the same on a photo, where a point is placed with care and just inside means inside
AIMED = 0.95  # the cosine of the angle, 18 degrees, within which a stretch of outline aims at a point
DENSE_POINTS = 1536  # round an outline, so that they are about a figure's pixel apart
NEARLY_EVERY = 0.8
WARP_SMOOTHING = 30.0  # stiff, so that one badly matched bay does not drag the inside along


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    on_contour: Mask
    named: Mask
    flip_order: Ints
    symmetric: bool
    mean: Points
    examples: list[Example]


def lay_out(figures: Sequence[Figure], augmented: Sequence[AugmentedViews], points: Marks) -> Layout:
    """Correspond the figures and choose their landmarks: those on the contour first, then the inner ones.

    The user's named points are among the one or the other.
    """
    traces = list(map(trace_of, figures, augmented))
    symmetric = selection.is_symmetric(figures)
    marks = [marks_on(figure, points) for figure in figures]
    anchored = None if all(figure.drawn for figure in figures) else correspond_by_points(traces, marks)
    group = _upright(anchored or merge_all([singleton_set(*pair) for pair in enumerate(traces)], not symmetric), traces)
    members = sorted(group.members, key=lambda member: member.index)
    rings = [interpolate_cyclic(trace.points, member.positions) for trace, member in zip(traces, members, strict=True)]
    mean = group.mean.points
    reflection = selection.reflection_of(mean) if symmetric else None

    on_ring, within = _sort_marks(marks, rings, mean, _marked_on_outline(figures, marks, symmetric))
    aligned = np.array([fit_pose(mean, r, m.mirrored).undo(r) for r, m in zip(rings, members, strict=True)])
    kept = selection.select_on_contour(aligned, selection.pair_up(mean, reflection), list(on_ring))
    taken = np.vstack([mean[kept], *within.values()])
    inside = selection.select_inside(selection.positions_within(mean), taken, reflection, MAX_LANDMARKS - len(taken))
    reference = np.vstack([taken, inside])
    given = [*(on_ring.get(index) for index in kept), *within, *[None] * len(inside)]
    on_contour = np.arange(len(reference)) < len(kept)
    names = _names(given, on_contour)

    examples = []
    for figure, ring, member, own in zip(figures, rings, members, marks, strict=True):
        landmarks = np.vstack(
            [ring[kept], thin_plate_warp(mean[::2], ring[::2], reference[len(kept) :], WARP_SMOOTHING)]
        )
        if member.mirrored:
            landmarks = landmarks[side_partners(names, on_contour)]
        for name, point in own.items():
            landmarks[names.index(name)] = point
        examples.append(Example(figure, landmarks, member.mirrored))

    named = np.array([name is not None for name in given])
    flip_order = flip_order_of(reference, names, on_contour, named, reflection)
    return Layout(names, on_contour, named, flip_order, symmetric, reference, examples)


def flip_order_of(mean: Points, names: Sequence[str], on_contour: Mask, named: Mask, reflection: Floats | None) -> Ints:
    """Pair each landmark with its mirror image, contour with contour and inner with inner.

    Points whose names say left and right pair by those.
    """
    flip_order = mirror_partners(names)
    unpaired = flip_order == np.arange(len(names))
    for kind in (on_contour & unpaired, ~on_contour & unpaired):
        flip_order[kind] = flip_order[kind][selection.pair_up(mean[kind], reflection, named[kind])]
    return flip_order


def is_on_outline(point: Points, figure: Figure, reach: float = ON_THE_OUTLINE) -> bool:
    """Whether a marked point is within `reach` radii of a figure's outline, or is the tip of a spike of it.

    Tracing blunts a spike, the more the thinner it is. Its two flanks still aim at the true tip.
    """
    size, ring = radius(figure.outline), resample(figure.outline, DENSE_POINTS)
    gaps = squared_distances(point[None], ring)[0]
    if gaps.min() < (reach * size) ** 2:
        return True
    if not (figure.drawn or figure.taken == "outline"):  # a guessed outline may lack a whole limb
        return False
    flank = max(round(ON_THE_OUTLINE * size / arc_lengths(ring)[-1] * len(ring)), 1)
    near, far = (ring[(gaps.argmin() + np.array([-steps, steps])) % len(ring)] for steps in (flank, 2 * flank))
    return bool(((unit(near - far) * unit(point - near)).sum(axis=1) > AIMED).all())


def check_named(count: int) -> None:
    if count > MAX_NAMED:
        raise ToonfitError(f"There are {count} named landmarks, and the limit is {MAX_NAMED}.")


def _upright(group: OutlineSet, traces: Sequence[Trace]) -> OutlineSet:
    """Mirror the mean shape to face as the first drawing does, and rotate it to the drawings' median angle."""
    if min(group.members, key=lambda member: member.index).mirrored:
        group = group.mirrored()
    poses = [
        fit_pose(group.mean.points, interpolate_cyclic(traces[m.index].points, m.positions), m.mirrored)
        for m in group.members
    ]
    turns = np.exp([1j * (-pose.angle if pose.mirrored else pose.angle) for pose in poses])
    typical = turns[np.argmin(np.abs(turns[:, None] - turns).sum(axis=1))]
    return replace(group, mean=replace(group.mean, points=Pose(typical, 0, False).apply(group.mean.points)))


def _marked_on_outline(figures: Sequence[Figure], marks: Sequence[dict[str, Points]], symmetric: bool) -> set[str]:
    """Find the named points that a person put on the outline, on nearly every figure that has them.

    Left and right points swap in a mirror, so they keep an order round it only where no pose is mirrored.
    """
    near: dict[str, list[bool]] = {}
    for figure, own in zip(figures, marks, strict=True):
        for name, point in own.items():
            near.setdefault(name, []).append(
                is_on_outline(point, figure, ON_THE_OUTLINE if figure.drawn else ON_THE_EDGE)
            )
    unpaired = (mirror_partners(list(near)) == np.arange(len(near))) | symmetric
    return {name for name in compress(near, unpaired) if np.mean(near[name]) >= NEARLY_EVERY}


def _sort_marks(
    marks: Sequence[dict[str, Points]], rings: Sequence[Points], mean: Points, on_outline: set[str]
) -> tuple[dict[int, str], dict[str, Points]]:
    """Split the named points: those on the outline by their index round it, the others by mean-shape position."""
    on_ring: dict[int, str] = {}
    within: dict[str, Points] = {}
    for own, ring in zip(marks, rings, strict=True):
        for name, point in own.items():
            if name in within or name in on_ring.values():
                continue
            gaps = squared_distances(point[None], ring)[0]
            if name in on_outline and gaps.argmin() not in on_ring:
                on_ring[int(gaps.argmin())] = name
            else:
                within[name] = thin_plate_warp(ring[::2], mean[::2], point[None], WARP_SMOOTHING)[0]
    check_named(len(on_ring) + len(within))
    return on_ring, within


def _names(given: Sequence[str | None], on_contour: Mask) -> tuple[str, ...]:
    """Number the landmarks that the user did not name, with numbers that the user's names leave free."""
    numbers = range(1, 2 * MAX_LANDMARKS)
    free = {
        kind: iter([n for number in numbers if (n := f"{kind}_{number}") not in given]) for kind in ("contour", "inner")
    }
    return tuple(name or next(free["contour" if on else "inner"]) for name, on in zip(given, on_contour, strict=True))
