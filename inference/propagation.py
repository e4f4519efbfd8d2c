"""Max-product loopy belief propagation over landmarks and their candidate positions, in the log domain.

Around a loop, plain max-product counts the same evidence again and again, and locks in its first assignment. Messages
are therefore reweighted (Wainwright, Jaakkola and Willsky, 2005) by a trust that is 1 on trees and falls as loops
are added.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel
from toonfit.inference.lanes import LANES, larger, largest, load, repeat, store

SWEEPS = 20
PATIENCE = 4  # sweeps without a better assignment before giving up on convergence
TOLERANCE = 1e-3  # messages that move less than this have converged
TRUST_POWER = 0.5  # 1 is the theory's cautious value, 0 is plain max-product; between, scores rise soonest
IMPOSSIBLE = -1e30  # stands in for log 0, since differences of infinities are undefined


@dataclass(frozen=True)
class Field:
    """A Markov random field of L landmarks, each with K candidate positions, joined by E springs.

    The log potential of edge e = (i, j) is `-min(stiffness[e] * |p[j] - p[i] - offsets[e]|^2, cap)`.

    Parameters
    ----------
    candidates : (L, K, 2) array
        The x and y of each landmark's candidate positions.
    unary : (L, K) array
        Their log potentials; -inf rules a candidate out.
    edges : (E, 2) array of int
        The pairs of landmarks that springs join.
    offsets : (E, 2) array
        Each spring's offset at rest, from its first landmark to its second.
    stiffness : (E,) array
        Each spring's cost per squared unit of strain; not negative.
    cap : float
        The most that one spring can cost.

    Raises
    ------
    ValueError
        If the shapes disagree, or an edge does not join two different landmarks.

    Examples
    --------
    The second landmark prefers x = 9, but a spring holds it 4 to the right of the first.

    >>> field = Field(
    ...     candidates=np.array([[[0.0, 0], [1, 0]], [[4, 0], [9, 0]]]),
    ...     unary=np.array([[1.0, 0], [0, 2]]),
    ...     edges=np.array([[0, 1]]),
    ...     offsets=np.array([[4.0, 0]]),
    ...     stiffness=np.array([1.0]),
    ...     cap=10.0,
    ... )
    >>> propagate(field).states.tolist()
    [0, 0]
    """

    candidates: Floats
    unary: Floats
    edges: Ints
    offsets: Floats
    stiffness: Floats
    cap: float

    def __post_init__(self) -> None:
        # The kernels do not check their indices.
        count = len(self.edges)
        if self.unary.ndim != 2 or self.unary.size == 0 or self.candidates.shape != (*self.unary.shape, 2):
            raise ValueError("a field needs candidates of shape (L, K, 2) and unary potentials of shape (L, K)")
        if (self.edges.shape, self.offsets.shape, self.stiffness.shape) != ((count, 2), (count, 2), (count,)):
            raise ValueError("a field needs edges and offsets of shape (E, 2) and stiffness of shape (E,)")
        first, second = self.edges.T
        if count and (self.edges.min() < 0 or self.edges.max() >= len(self.unary) or (first == second).any()):
            raise ValueError("each edge must join two different landmarks of the field")


@dataclass(frozen=True)
class Solution:
    """The best assignment that was seen. Where the edges form no loop, it and the beliefs are exact."""

    states: Ints  # (L,) each landmark's candidate
    score: float  # the sum of all log potentials
    beliefs: Floats  # (L, K) log max-marginals, 0 at each landmark's best
    trace: Floats  # the score of the assignment after each sweep


class _Links(NamedTuple):
    """Every edge once from each of its ends. The links that leave landmark i are `start[i]` to `start[i + 1]`."""

    start: Ints
    target: Ints
    reverse: Ints  # the link that runs the other way
    offsets: Floats
    stiffness: Floats
    cap: np.float32


def propagate(field: Field, sweeps: int = SWEEPS) -> Solution:
    """Find the most likely candidate of every landmark, in at most `sweeps` passes over the edges each way."""
    count, choices = field.unary.shape
    links = _link(field)
    # Rows are padded with impossible candidates to whole groups of lanes.
    width = -(-choices // LANES) * LANES
    positions, unary = np.zeros((2, count, width), np.float32), np.full((count, width), 2 * IMPOSSIBLE, np.float32)
    positions[:, :, :choices] = field.candidates.transpose(2, 0, 1)
    unary[:, :choices] = np.maximum(field.unary, IMPOSSIBLE)
    order, rank = np.empty(count, np.intp), np.full(count, -1, np.intp)
    tree_edges = count - _order_breadth_first(links, order, rank)
    has_loops = len(field.edges) > tree_edges
    trust = (tree_edges / len(field.edges)) ** TRUST_POWER if has_loops else 1.0

    inbox = np.zeros((len(links.target), width), np.float32)  # what each link's target tells its source
    beliefs, scratch = unary.copy(), np.empty(width, np.float32)
    assignments, trace = [], []
    for sweep in range(max(sweeps, 1) if has_loops else 1):
        change = _sweep(links, positions, order, rank, trust, inbox, beliefs, scratch)
        assignments.append(np.zeros(count, np.intp))
        trace.append(_decode(links, positions, unary, order, rank, inbox, assignments[-1], scratch))
        if change < TOLERANCE or sweep - trace.index(max(trace)) >= PATIENCE:
            break
    states, beliefs = assignments[trace.index(max(trace))], beliefs[:, :choices]
    return Solution(states, score_of(field, states), beliefs - beliefs.max(axis=1, keepdims=True), np.array(trace))


def score_of(field: Field, states: Ints) -> float:
    """The sum of all log potentials when landmark i takes candidate `states[i]`."""
    landmarks = np.arange(len(states))
    points = field.candidates[landmarks, states].astype(np.float64)
    strain = points[field.edges[:, 1]] - points[field.edges[:, 0]] - field.offsets
    springs = np.minimum(field.stiffness * (strain[:, 0] ** 2 + strain[:, 1] ** 2), field.cap)
    return float(field.unary[landmarks, states].sum(dtype=np.float64) - springs.sum())


def _link(field: Field) -> _Links:
    """Build the adjacency lists, with a link for each direction of each edge."""
    ends = field.edges.astype(np.intp).ravel()  # link 2e runs along edge e, and link 2e + 1 back
    grouped = np.argsort(ends, kind="stable")
    index = np.empty_like(grouped)
    index[grouped] = np.arange(len(grouped))
    return _Links(
        start=np.searchsorted(ends[grouped], np.arange(len(field.unary) + 1)),
        target=ends[grouped ^ 1],
        reverse=index[grouped ^ 1],
        offsets=np.hstack([field.offsets, -field.offsets], dtype=np.float32).reshape(-1, 2).take(grouped, axis=0),
        stiffness=field.stiffness.astype(np.float32)[grouped // 2],
        cap=np.float32(field.cap),
    )


@kernel
def _order_breadth_first(links: _Links, order: Ints, rank: Ints) -> int:
    """Order the landmarks so that one sweep solves a tree. Returns the number of connected components."""
    components = visited = found = 0
    for root in range(len(order)):
        if rank[root] < 0:
            order[found], rank[root] = root, found
            found += 1
            components += 1
        while visited < found:
            for link in range(links.start[order[visited]], links.start[order[visited] + 1]):
                other = links.target[link]
                if rank[other] < 0:
                    order[found], rank[other] = other, found
                    found += 1
            visited += 1
    return components


@kernel
def _sweep(
    links: _Links,
    positions: Floats,
    order: Ints,
    rank: Ints,
    trust: float,
    inbox: Floats,
    beliefs: Floats,
    scratch: Floats,
) -> float:
    """Send every message once: towards the roots, then away. Returns the largest change of a message."""
    count, groups = len(beliefs), len(scratch) // LANES
    start, target, reverse, offsets, stiffness, cap = links
    change = repeat(0)
    for step in range(-count, count):
        inwards = step < 0
        source = order[-1 - step if inwards else step]
        for link in range(start[source], start[source + 1]):
            other = target[link]
            if (rank[other] < rank[source]) != inwards:
                continue
            peaks = repeat(-np.inf)
            for group in range(groups):
                support = repeat(trust) * load(beliefs, source * groups + group) - load(inbox, link * groups + group)
                store(scratch, group, support)
                peaks = larger(peaks, support)
            best, spring = repeat(largest(peaks)), repeat(stiffness[link])
            for group in range(groups):
                there, back = other * groups + group, reverse[link] * groups + group
                x = load(positions, there) - repeat(offsets[link, 0])
                y = load(positions, count * groups + there) - repeat(offsets[link, 1])
                message = repeat(-np.inf)
                for state in range(len(scratch)):
                    dx, dy = x - repeat(positions[0, source, state]), y - repeat(positions[1, source, state])
                    message = larger(message, repeat(scratch[state]) - spring * (dx * dx + dy * dy))
                message = larger(message - best, repeat(-cap))  # the best candidate, with a broken spring
                move = message - load(inbox, back)
                store(inbox, back, message)
                store(beliefs, there, load(beliefs, there) + move)
                change = larger(change, move * move)
    return float(largest(change) ** 0.5)


@kernel
def _decode(
    links: _Links,
    positions: Floats,
    unary: Floats,
    order: Ints,
    rank: Ints,
    inbox: Floats,
    states: Ints,
    scratch: Floats,
) -> float:
    """Choose the states in turn, each given those before it, then once more given all others. Returns their score."""
    count, groups = len(unary), len(scratch) // LANES
    start, target, _, offsets, stiffness, cap = links
    for step in range(2 * count):
        source = order[step if step < count else step - count]
        for group in range(groups):
            here = source * groups + group
            total = load(unary, here)
            for link in range(start[source], start[source + 1]):
                other = target[link]
                if rank[other] > step:
                    total = total + load(inbox, link * groups + group)
                    continue
                dx = load(positions, here) - repeat(positions[0, other, states[other]] - offsets[link, 0])
                dy = load(positions, count * groups + here) - repeat(
                    positions[1, other, states[other]] - offsets[link, 1]
                )
                total = total + larger(repeat(-stiffness[link]) * (dx * dx + dy * dy), repeat(-cap))
            store(scratch, group, total)
        best, highest = 0, scratch[0]
        for state in range(len(scratch)):
            if scratch[state] > highest:
                best, highest = state, scratch[state]
        states[source] = best

    score = 0.0
    for source in range(count):
        score += unary[source, states[source]]
        for link in range(start[source], start[source + 1]):
            other = target[link]
            dx = positions[0, other, states[other]] - positions[0, source, states[source]] - offsets[link, 0]
            dy = positions[1, other, states[other]] - positions[1, source, states[source]] - offsets[link, 1]
            cost = stiffness[link] * (dx * dx + dy * dy)
            score -= (cost if cost < cap else cap) / 2  # each edge is two links
    return score
