"""Max-product loopy belief propagation over landmarks and their candidate positions, in the log domain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toonfit.features.arrays import Floats, Ints
from toonfit.features.compiled import kernel

SWEEPS = 20
PATIENCE = 3  # sweeps without a better assignment before giving up on convergence
TOLERANCE = 1e-3  # messages that move less than this have converged
DAMPING = 0.5  # the share of the old message that is kept, so that loops do not lock in their first guess
IMPOSSIBLE = -1e30  # stands in for log 0, since differences of infinities are undefined


@dataclass(frozen=True)
class Field:
    """A Markov random field of L landmarks, each with K candidate positions, joined by E springs.

    The log potential of edge e = (i, j) is `-min(stiffness[e] * |p[j] - p[i] - offsets[e]|^2, cap)`.
    """

    candidates: Floats  # (L, K, 2) x and y
    unary: Floats  # (L, K) log potentials; -inf rules a candidate out
    edges: Ints  # (E, 2)
    offsets: Floats  # (E, 2)
    stiffness: Floats  # (E,) not negative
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
    positions = np.ascontiguousarray(field.candidates.transpose(0, 2, 1), np.float32)
    unary = np.ascontiguousarray(np.maximum(field.unary, IMPOSSIBLE), np.float32)
    order, rank = np.empty(count, np.intp), np.full(count, -1, np.intp)
    components = _order_breadth_first(links, order, rank)
    has_loops = len(field.edges) > count - components
    damping = np.float32(DAMPING if has_loops else 0)

    inbox = np.zeros((len(links.target), choices), np.float32)  # what each link's target tells its source
    beliefs, scratch = unary.copy(), np.empty((2, choices), np.float32)
    assignments, trace = [], []
    for sweep in range(max(sweeps, 1) if has_loops else 1):
        change = _sweep(links, positions, order, rank, damping, inbox, beliefs, scratch)
        assignments.append(np.zeros(count, np.intp))
        trace.append(_decode(links, positions, unary, order, rank, inbox, assignments[-1], scratch))
        if change < TOLERANCE or sweep - trace.index(max(trace)) >= PATIENCE:
            break
    states = assignments[trace.index(max(trace))]
    return Solution(states, score_of(field, states), beliefs - beliefs.max(axis=1, keepdims=True), np.array(trace))


def score_of(field: Field, states: Ints) -> float:
    """The sum of all log potentials when landmark i takes candidate `states[i]`."""
    landmarks = np.arange(len(states))
    points = field.candidates[landmarks, states].astype(np.float64)
    strain = points[field.edges[:, 1]] - points[field.edges[:, 0]] - field.offsets
    springs = np.minimum(field.stiffness * (strain[:, 0] ** 2 + strain[:, 1] ** 2), field.cap)
    return float(field.unary[landmarks, states].sum(dtype=np.float64) - springs.sum())


def _link(field: Field) -> _Links:
    ends = field.edges.astype(np.intp).ravel()  # link 2e runs along edge e, and link 2e + 1 back
    grouped = np.argsort(ends, kind="stable")
    place = np.empty_like(grouped)
    place[grouped] = np.arange(len(grouped))
    return _Links(
        start=np.searchsorted(ends[grouped], np.arange(len(field.unary) + 1)),
        target=ends[grouped ^ 1],
        reverse=place[grouped ^ 1],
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
    damping: np.float32,
    inbox: Floats,
    beliefs: Floats,
    scratch: Floats,
) -> float:
    """Send every message once: towards the roots, then away. Returns the largest change of a message."""
    count, choices = beliefs.shape
    start, target, reverse, offsets, stiffness, cap = links
    change = np.float32(0)
    for step in range(-count, count):
        inwards = step < 0
        source = order[-1 - step if inwards else step]
        for link in range(start[source], start[source + 1]):
            other = target[link]
            if (rank[other] < rank[source]) != inwards:
                continue
            best = np.float32(-np.inf)
            for state in range(choices):
                scratch[0, state] = beliefs[source, state] - inbox[link, state]
                scratch[1, state] = -cap
                best = scratch[0, state] if scratch[0, state] > best else best
            spring = stiffness[link]
            for state in range(choices):
                support = scratch[0, state] - best
                if support <= -cap:  # the best candidate with a broken spring beats it everywhere
                    continue
                x = positions[source, 0, state] + offsets[link, 0]
                y = positions[source, 1, state] + offsets[link, 1]
                for choice in range(choices):
                    dx, dy = positions[other, 0, choice] - x, positions[other, 1, choice] - y
                    value = support - spring * (dx * dx + dy * dy)
                    scratch[1, choice] = value if value > scratch[1, choice] else scratch[1, choice]
            back = reverse[link]
            for choice in range(choices):
                move = (np.float32(1) - damping) * (scratch[1, choice] - inbox[back, choice])
                inbox[back, choice] += move
                beliefs[other, choice] += move
                change = abs(move) if abs(move) > change else change
    return float(change)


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
    count, choices = unary.shape
    start, target, _, offsets, stiffness, cap = links
    score = 0.0
    for step in range(2 * count):
        source = order[step % count]
        for state in range(choices):
            scratch[0, state] = unary[source, state]
            scratch[1, state] = unary[source, state]
        for link in range(start[source], start[source + 1]):
            other = target[link]
            if rank[other] > step:
                for state in range(choices):
                    scratch[0, state] += inbox[link, state]
                continue
            x = positions[other, 0, states[other]] - offsets[link, 0]
            y = positions[other, 1, states[other]] - offsets[link, 1]
            spring = stiffness[link]
            settled = np.float32(rank[other] < rank[source])  # so that the score counts each edge once
            for state in range(choices):
                dx, dy = positions[source, 0, state] - x, positions[source, 1, state] - y
                cost = spring * (dx * dx + dy * dy)
                cost = cost if cost < cap else cap
                scratch[0, state] -= cost
                scratch[1, state] -= settled * cost
        best = 0
        for state in range(choices):
            if scratch[0, state] > scratch[0, best]:
                best = state
        states[source] = best
        if step >= count:
            score += scratch[1, best]
    return score
