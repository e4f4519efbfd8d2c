"""Correspondence between the outlines of photos, anchored by the points that a person marked on them."""

from collections.abc import Mapping, Sequence

import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import unit
from toonfit.landmarks.keypoints.frames import align_shapes, in_frame, known, stacked
from toonfit.landmarks.shape.correspondence import (
    RING_POINTS,
    OutlineSet,
    SetMember,
    Trace,
    interpolate_cyclic,
    match,
    match_warped,
    singleton_set,
)
from toonfit.landmarks.shape.pose import normalised, squared_distances

REACH = 0.25  # of the object's length: points this near each other are displaced alike
LOOSENESS = 0.05  # the variance of one point's own displacement, against that


def correspond_by_points(traces: Sequence[Trace], marks: Sequence[Mapping[str, Points]]) -> OutlineSet | None:
    """Match every outline to the most typical one, after aligning them by their named points.

    None where the points cannot align them: too few are marked, or the object is articulated.
    """
    marked = [index for index, own in enumerate(marks) if len(own) >= 3]
    if len(marked) < 2:
        return None
    points, partners = stacked([marks[index] for index in marked])
    mean, poses, rigid = align_shapes(points, [False] * len(points), partners)
    if not rigid:
        return None
    shapes = [in_frame(own, pose, partners) for own, pose in zip(points, poses, strict=True)]
    rings = [pose.undo(traces[index].points) for index, pose in zip(marked, poses, strict=True)]
    rings = [ring + _displacement(shape, mean, ring) for ring, shape in zip(rings, shapes, strict=True)]
    sizes = np.array([np.r_[ring.min(axis=0), ring.max(axis=0)] for ring in rings])
    typical = int(np.argmin(np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1)))

    def oriented(index: int, mirrored: bool) -> OutlineSet:
        return singleton_set(index, traces[index]).mirrored() if mirrored else singleton_set(index, traces[index])

    reference = oriented(marked[typical], poses[typical].mirrored)
    target = rings[typical][:: -1 if poses[typical].mirrored else 1]
    centre, size = target.mean(axis=0), np.sqrt(target.var(axis=0).sum())
    members, aligned = [], []
    for index in range(len(traces)):
        if index in marked:
            pose, ring = poses[marked.index(index)], rings[marked.index(index)]
            mirrored, warped = pose.mirrored, (ring[:: -1 if pose.mirrored else 1] - centre) / size
            positions = match_warped(
                Trace((target - centre) / size, reference.mean.embeddings),
                Trace(warped, oriented(index, mirrored).mean.embeddings),
            )
            aligned.append(interpolate_cyclic(warped, positions))
        else:
            found = match(reference, oriented(index, False), mirrors=True)
            mirrored, positions = found.mirrored, found.positions
        members.append(SetMember(index, mirrored, RING_POINTS - 1 - positions if mirrored else positions))
    return OutlineSet(Trace(normalised(np.mean(aligned, axis=0)), unit(reference.mean.embeddings)), tuple(members))


def _displacement(source: Points, target: Points, points: Points) -> Points:
    """Interpolate the moves from `source` to `target` by a Gaussian process. Unlike a spline, it copes with a line."""
    knots = source[known(source)]

    def kernel(at: Points) -> Points:
        return np.asarray(np.exp(-squared_distances(at, knots) / (2 * REACH**2)), float)

    moves: Points = kernel(points) @ np.linalg.solve(
        kernel(knots) + LOOSENESS * np.eye(len(knots)), target[known(source)] - knots
    )
    return moves
