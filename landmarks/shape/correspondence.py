"""Merging outlines pairwise, in a pyramid, into one corresponded set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from toonfit.base.arrays import Floats, Points
from toonfit.base.geometry import directions, resample, turning, unit
from toonfit.features.views import sample
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.shape.ordering import assign_in_order
from toonfit.landmarks.shape.pose import Pose, fit_pose, normalised, squared_distances, thin_plate_warp

RING_POINTS = 192  # enough to follow a leg or a beak
LONGEST_STEP = 40  # how many of one ring's points may fall between two of the other's: a whole deep bay
PARTNERS = 8  # that each outline is tried with, so that time is linear in drawings
ANGLES = 24
POSES_TRIED = 3
APPEARANCE_WEIGHT = 2.0  # of dissimilar features, against a squared distance in radii
DIRECTION_WEIGHT = 0.15
CORNER_WEIGHT = 0.6  # of the reward for laying a tip on a tip, or a notch on a notch
CORNER_SHARES = (0.02, 0.05)  # of the ring: sharp corners and blunt ones
STRETCH_WEIGHT = 0.05
TURN_WEIGHT = 0.06  # drawings are mostly upright, so a near-symmetric one is not laid on its head
BENDING = (10.0, 2.0)  # smoothing of the warps between matches: stiff first


@dataclass(frozen=True)
class Trace:
    """One outline: RING_POINTS points clockwise, and the features at each."""

    points: Points
    embeddings: Floats


@dataclass(frozen=True)
class SetMember:
    """One outline's correspondence to the mean of a merged set."""

    index: int
    mirrored: bool
    positions: Floats  # for each of the set's points, the fractional index into the outline's own


@dataclass(frozen=True)
class OutlineSet:
    """Corresponded outlines and their mean."""

    mean: Trace
    members: tuple[SetMember, ...]

    def mirrored(self) -> "OutlineSet":
        mean = Trace(self.mean.points[::-1] * (-1, 1), self.mean.embeddings[::-1])
        return OutlineSet(mean, tuple(SetMember(m.index, not m.mirrored, m.positions[::-1]) for m in self.members))


@dataclass(frozen=True)
class RingMatch:
    cost: float
    mirrored: bool
    positions: Floats  # on the second ring, for each point of the first


def interpolate_cyclic(values: Floats, positions: Floats) -> Floats:
    """Interpolate the rows of a cyclic table."""
    whole, part = np.floor(positions).astype(int), positions[:, None] % 1
    between: Floats = values[whole % len(values)] * (1 - part) + values[(whole + 1) % len(values)] * part
    return between


def trace_of(figure: Figure, augmented: AugmentedViews) -> Trace:
    """Resample a figure's outline, and sample the features along it, averaged over its close-ups."""
    ring = resample(figure.outline, RING_POINTS)
    embeddings = [sample(view.features.cells, view.window.from_image(ring)) for view in augmented.fine]
    return Trace(ring, np.mean(embeddings, axis=0))


def singleton_set(index: int, trace: Trace) -> OutlineSet:
    """Make a set of one outline, normalised in position, scale and mean embedding."""
    mean = Trace(normalised(trace.points), unit(trace.embeddings - trace.embeddings.mean(axis=0)))
    return OutlineSet(mean, (SetMember(index, False, np.arange(RING_POINTS, dtype=float)),))


def merge_all(groups: Sequence[OutlineSet], mirrors: bool) -> OutlineSet:
    """Correspond all the outlines by merging the most similar pairs of sets, level by level."""
    while len(groups) > 1:
        pairs = [(a, b) for a, b in combinations(range(len(groups)), 2) if b - a <= PARTNERS]
        costs = {(a, b): mismatch(groups[a], groups[b], mirrors) for a, b in pairs}
        merged, free = list[OutlineSet](), set(range(len(groups)))
        for first, second in sorted(costs, key=costs.__getitem__):
            if {first, second} <= free and len(merged) < max(len(groups) // 3, 1):
                free -= {first, second}
                merged.append(merge(groups[first], groups[second], mirrors))
        groups = [*merged, *(groups[index] for index in sorted(free))]
    return groups[0]


def merge(first: OutlineSet, second: OutlineSet, mirrors: bool) -> OutlineSet:
    """Match two sets' mean outlines and average them, weighted by the number of members."""
    found = match(first, second, mirrors)
    second = second.mirrored() if found.mirrored else second
    share = len(second.members) / (len(first.members) + len(second.members))
    # Walk both rings together, spacing the points by their mean length, so that a part of either is kept.
    here, there = np.arange(RING_POINTS + 1.0), np.append(found.positions, found.positions[0] + RING_POINTS)
    walked = here * (1 - share) + there * share
    even = np.linspace(walked[0], walked[-1], RING_POINTS, endpoint=False)
    here, there = np.interp(even, walked, here), np.interp(even, walked, there)
    ours, theirs = interpolate_cyclic(first.mean.points, here), interpolate_cyclic(second.mean.points, there)
    points = ours * (1 - share) + fit_pose(theirs, ours, False).apply(theirs) * share
    embeddings = (
        interpolate_cyclic(first.mean.embeddings, here) * (1 - share)
        + interpolate_cyclic(second.mean.embeddings, there) * share
    )
    members = [_resampled(member, here) for member in first.members] + [
        _resampled(member, there) for member in second.members
    ]
    return OutlineSet(Trace(normalised(points), unit(embeddings)), tuple(members))


def _resampled(member: SetMember, positions: Floats) -> SetMember:
    """Re-express a member's correspondence at new positions along its set's old mean."""
    turn = -RING_POINTS if member.mirrored else RING_POINTS
    laps, within = np.divmod(positions, RING_POINTS)
    closed = np.append(member.positions, member.positions[0] + turn)
    return replace(member, positions=np.interp(within, np.arange(RING_POINTS + 1), closed) + laps * turn)


def match(first: OutlineSet, second: OutlineSet, mirrors: bool) -> RingMatch:
    """Match two mean outlines by cyclic dynamic time warping.

    The best few rotations and mirrorings are tried, and the winner is refined with thin-plate splines.
    """
    matches = []
    for _, mirrored, angle in _poses(first, second, mirrors)[:POSES_TRIED]:
        other = (second.mirrored() if mirrored else second).mean
        dissimilarity, points = _dissimilarity(first.mean.embeddings, other.embeddings), _turned(other.points, angle)
        positions, cost = _in_order(_costs(first.mean.points, points, dissimilarity))
        matches.append((cost / RING_POINTS + _turn_cost(angle), mirrored, positions, points, dissimilarity))
    cost, mirrored, positions, points, dissimilarity = min(matches, key=lambda found: found[0])
    corners = CORNER_WEIGHT * np.sum(
        [_shared_turn(first.mean.points, points, share) for share in CORNER_SHARES], axis=0
    )
    for smoothing in BENDING:
        warped = thin_plate_warp(interpolate_cyclic(points, positions)[::4], first.mean.points[::4], points, smoothing)
        positions, _ = _in_order(_costs(first.mean.points, warped, dissimilarity), corners)
    return RingMatch(cost, mirrored, positions)


def match_warped(first: Trace, second: Trace) -> Floats:
    """Match two outlines that already lie on each other. Returns a position on the second for each point."""
    return _in_order(_costs(first.points, second.points, _dissimilarity(first.embeddings, second.embeddings)))[0]


def mismatch(first: OutlineSet, second: OutlineSet, mirrors: bool = True) -> float:
    """Estimate the best match's cost quickly, by a chamfer distance."""
    return _poses(first, second, mirrors)[0][0]


def _poses(first: OutlineSet, second: OutlineSet, mirrors: bool) -> list[tuple[float, bool, float]]:
    """List the cost, mirroring and angle of each local minimum of the chamfer distance, best first."""
    poses, angles = [], np.linspace(0, 2 * np.pi, ANGLES, endpoint=False)
    for mirrored in (False, True)[: 1 + mirrors]:
        other = (second.mirrored() if mirrored else second).mean
        dissimilarity = _dissimilarity(first.mean.embeddings[::4], other.embeddings[::4])
        tables = np.array(
            [_costs(first.mean.points[::4], _turned(other.points[::4], a), dissimilarity) for a in angles]
        )
        costs = (tables.min(axis=1) + tables.min(axis=2)).mean(axis=1) / 2 + [_turn_cost(a) for a in angles]
        dips = (costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1))
        poses += [(float(cost), mirrored, float(angle)) for cost, angle in zip(costs[dips], angles[dips], strict=True)]
    return sorted(poses)


def _turn_cost(angle: float) -> float:
    return TURN_WEIGHT * float(1 - np.cos(angle))


def _turned(points: Points, angle: float) -> Points:
    return Pose(np.exp(1j * angle), 0, False).apply(points)


def _dissimilarity(these: Floats, those: Floats) -> Floats:
    return APPEARANCE_WEIGHT * (1 - these @ those.T)


def _shared_turn(these: Points, those: Points, share: float) -> Floats:
    """Reward each pair of points that turn the same way by the square of the lesser turning angle.

    A product of the two angles would pile points on each tip.
    """
    ours, theirs = turning(these, share)[:, None], turning(those, share)
    shared: Floats = np.minimum(ours**2, theirs**2) * (ours * theirs > 0)
    return shared


def _costs(these: Points, those: Points, dissimilarity: Floats) -> Floats:
    """The cost of matching each pair of points, from position, tangent direction and appearance."""
    reach = max(len(these) // 96, 1)
    along = directions(these, reach) @ directions(those, reach).T
    return squared_distances(these, those) + DIRECTION_WEIGHT * (1 - along) + dissimilarity


def _in_order(costs: Floats, reward: Floats | float = 0) -> tuple[Floats, float]:
    """Solve the order-preserving assignment. Returns smoothed fractional positions, and the cost."""
    # A step pays for the positions that it passes, so that skipping an unmatched part is not free.
    passed = np.cumsum([np.roll(costs.min(axis=0), back) for back in range(LONGEST_STEP)], axis=0).T
    step_cost = np.column_stack([np.zeros(RING_POINTS), passed])
    positions, cost = assign_in_order(costs - reward, np.ones(RING_POINTS), STRETCH_WEIGHT, step_cost)
    lapped = np.concatenate([positions[-1:] - RING_POINTS, positions, positions[:1] + RING_POINTS])
    return np.convolve(lapped, (0.25, 0.5, 0.25), "valid"), cost / 2
