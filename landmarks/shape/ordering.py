"""Placing a ring of points on another ring, in order, by dynamic programming."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel

STARTS = 3  # places tried for the surest point; more did not change the result


def place_in_order(cost: Floats, expected: Floats, stiffness: float, step_cost: Floats) -> tuple[Ints, float]:
    """Give each of n points one of m places on a ring, going round it exactly once.

    `cost[i, p]` is for point i at place p. From point i to the next, a step of `expected[i]` places is free, and
    `stiffness` weighs the departure from it. `step_cost[p, s]` is for arriving at p by a step of s places, and its
    width bounds the step. Returns the places, which never fall and may run past m, and their total cost.
    """
    count, places = cost.shape
    steps = np.arange(step_cost.shape[1])
    stretch = stiffness * (steps - expected[:, None]) ** 2 / ((steps + expected[:, None] + 2) * places / count)
    anchor = int(np.argmin(cost.min(axis=1)))
    from_anchor = [np.roll(table, -anchor, axis=0).astype(np.float32) for table in (cost, stretch)]
    results = []
    for start in np.argsort(cost[anchor])[: 4 * STARTS : 4]:
        arrival = np.roll(step_cost, -start, axis=0).astype(np.float32)
        arrival = np.ascontiguousarray(np.vstack([arrival, arrival[:1]]).T)
        path, total = _walk(np.roll(from_anchor[0], -start, axis=1), from_anchor[1], arrival)
        results.append((np.roll(path + start, anchor) + places * (np.arange(count) >= anchor), float(total)))
    return min(results, key=lambda result: result[1])


@kernel
def _walk(cost: Floats, stretch: Floats, arrival: Floats) -> tuple[Ints, float]:
    """The cheapest path that starts at place 0 and comes back to it as place m."""
    count, places = cost.shape
    best = np.full((count + 1, places + 1), np.float32(np.inf))
    best[0, 0] = 0
    for point in range(count):
        before, after = best[point], best[point + 1]
        for place in range(places + 1):
            before[place] += cost[point, place % places]
        for step in range(len(arrival)):
            extra, arriving, reached = stretch[point, step], arrival[step, step:], after[step:]
            for place in range(len(reached)):
                total = before[place] + arriving[place] + extra
                reached[place] = total if total < reached[place] else reached[place]
    path, place = np.zeros(count, np.int64), places
    for point in range(count - 1, -1, -1):
        least, origin = np.inf, place
        for step in range(min(len(arrival), place + 1)):
            total = best[point, place - step] + arrival[step, place] + stretch[point, step]
            if total < least:
                least, origin = total, place - step
        path[point] = place = origin
    return path, float(best[count, places])
