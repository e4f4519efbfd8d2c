"""Order-preserving assignment of a ring of points to another ring, by dynamic programming."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel

STARTS = 3  # positions tried for the surest point; more did not change the result


def assign_in_order(cost: Floats, expected: Floats, stiffness: float, step_cost: Floats) -> tuple[Ints, float]:
    """Assign each of n points one of m positions on a ring, in cyclic order and going round exactly once.

    `cost[i, p]` is for point i at position p. From point i to the next, a step of `expected[i]` positions is free, and
    `stiffness` weighs the departure from it. `step_cost[p, s]` is for arriving at p by a step of s, and its width
    bounds the step. Returns the positions, which never fall and may run past m, and their total cost.
    """
    count, positions = cost.shape
    steps = np.arange(step_cost.shape[1])
    stretch = stiffness * (steps - expected[:, None]) ** 2 / ((steps + expected[:, None] + 2) * positions / count)
    anchor = int(np.argmin(cost.min(axis=1)))
    from_anchor = [np.roll(table, -anchor, axis=0).astype(np.float32) for table in (cost, stretch)]
    results = []
    for start in np.argsort(cost[anchor])[: 4 * STARTS : 4]:
        arrival = np.roll(step_cost, -start, axis=0).astype(np.float32)
        arrival = np.ascontiguousarray(np.vstack([arrival, arrival[:1]]).T)
        path, total = _walk(np.roll(from_anchor[0], -start, axis=1), from_anchor[1], arrival)
        results.append((np.roll(path + start, anchor) + positions * (np.arange(count) >= anchor), float(total)))
    return min(results, key=lambda result: result[1])


@kernel
def _walk(cost: Floats, stretch: Floats, arrival: Floats) -> tuple[Ints, float]:
    """Find by Viterbi's algorithm the cheapest path that starts at position 0 and returns to it as position m."""
    count, positions = cost.shape
    best = np.full((count + 1, positions + 1), np.float32(np.inf))
    best[0, 0] = 0
    for point in range(count):
        before, after = best[point], best[point + 1]
        for position in range(positions + 1):
            before[position] += cost[point, position % positions]
        for step in range(len(arrival)):
            extra, arriving, reached = stretch[point, step], arrival[step, step:], after[step:]
            for position in range(len(reached)):
                total = before[position] + arriving[position] + extra
                reached[position] = total if total < reached[position] else reached[position]
    path, position = np.zeros(count, np.int64), positions
    for point in range(count - 1, -1, -1):
        least, origin = np.inf, position
        for step in range(min(len(arrival), position + 1)):
            total = best[point, position - step] + arrival[step, position] + stretch[point, step]
            if total < least:
                least, origin = total, position - step
        path[point] = position = origin
    return path, float(best[count, positions])
