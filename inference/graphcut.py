"""An exact minimum cut of the pixel grid, by Boykov and Kolmogorov's two search trees (PAMI, 2004)."""

from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Ints, Mask
from toonfit.base.compiled import kernel

# A pixel's parent in its tree is a direction (left, right, up, down, so that `^ 1` reverses it) or one of these.
TERMINAL = 4
ORPHAN = 5
# The trees. A pixel in neither has 0.
OBJECT = 1
BACKGROUND = -1
UNREACHABLE = 1 << 30


class _Grid(NamedTuple):
    """The flow network and its search trees, over flat pixels. A spare row above and below spares bounds checks."""

    steps: Ints  # from a pixel to its neighbour in each direction
    excess: Floats  # capacity left from the source if positive, to the sink if negative
    capacity: Floats  # (pixels, 4) left towards each neighbour
    tree: Ints
    parent: Ints
    depth: Ints  # the distance to the terminal...
    stamp: Ints  # ...as of this augmentation
    active: Ints  # a circular queue of the pixels from which a tree may grow
    queued: Mask
    orphans: Ints  # a circular queue of the pixels that lost their parent


def cut(foreground: Floats, across: Floats, down: Floats) -> Mask:
    """The mask that maximises the logits inside it less the costs along its boundary; of equals, the smallest.

    `foreground` (H, W) is each pixel's logit of being object, and may be infinite. `across` (H, W - 1) and
    `down` (H - 1, W) are the finite, non-negative costs of separating a pixel from the next.
    """
    height, width = foreground.shape
    if across.shape != (height, width - 1) or down.shape != (height - 1, width):
        raise ValueError(f"costs of shapes {across.shape} and {down.shape} do not fit {height} by {width} pixels")
    if np.isnan(foreground).any() or not all(((costs >= 0) & (costs < np.inf)).all() for costs in (across, down)):
        raise ValueError("logits must be numbers, and costs finite and not negative")
    excess = np.zeros((height + 2, width), np.float32)
    excess[1:-1] = foreground
    capacity = np.zeros((height + 2, width, 4), np.float32)
    capacity[1:-1, 1:, 0] = capacity[1:-1, :-1, 1] = across
    capacity[2:-1, :, 2] = capacity[1:-2, :, 3] = down
    tree, parent = np.zeros((2, excess.size), np.int8)
    depth, stamp, active, orphans = np.zeros((4, excess.size), np.int32)
    steps, queued = np.array([-1, 1, -width, width]), np.zeros(excess.size, np.bool_)
    grid = _Grid(steps, excess.ravel(), capacity.reshape(-1, 4), tree, parent, depth, stamp, active, queued, orphans)
    _maximize_flow(grid, _plant_trees(grid))
    mask: Mask = tree.reshape(-1, width)[1:-1] == OBJECT
    return mask


@kernel
def _plant_trees(grid: _Grid) -> int:
    """Settle the pixels that no neighbours could outvote, and queue the rest. Returns the length of the queue."""
    steps, excess, capacity, tree, parent, _, _, active, queued, _ = grid
    for pixel in range(steps[3], len(excess) - steps[3]):
        if abs(excess[pixel]) > capacity[pixel, 0] + capacity[pixel, 1] + capacity[pixel, 2] + capacity[pixel, 3]:
            # Its side is known, so its edges become evidence about its neighbours.
            sign = np.float32(1 if excess[pixel] > 0 else -1)
            for direction in range(4):
                other = pixel + steps[direction]
                excess[other] += sign * capacity[pixel, direction]
                capacity[pixel, direction] = capacity[other, direction ^ 1] = 0
    length = 0
    for pixel in range(steps[3], len(excess) - steps[3]):
        if excess[pixel] != 0:
            tree[pixel] = OBJECT if excess[pixel] > 0 else BACKGROUND
            parent[pixel] = TERMINAL
            for direction in range(4):
                if capacity[pixel, direction] > 0 and excess[pixel + steps[direction]] * tree[pixel] <= 0:
                    active[length], queued[pixel] = pixel, True
                    length += 1
                    break
    return length


@kernel
def _maximize_flow(grid: _Grid, tail: int) -> None:
    """Grow the trees until they touch, push flow along that path, mend the trees, and repeat."""
    steps, _, capacity, tree, parent, depth, stamp, active, queued, _ = grid
    head = time = 0
    while head < tail:
        pixel = active[head % len(active)]
        side = tree[pixel]
        bridge = -1
        for direction in range(4 if side else 0):
            other = pixel + steps[direction]
            if (capacity[pixel, direction] if side == OBJECT else capacity[other, direction ^ 1]) <= 0:
                continue
            if tree[other] == -side:
                bridge = direction
                break
            if tree[other] == 0 or (stamp[other] <= stamp[pixel] and depth[other] > depth[pixel]):
                if tree[other] == 0 and not queued[other]:
                    active[tail % len(active)], queued[other] = other, True
                    tail += 1
                tree[other], parent[other] = side, direction ^ 1
                stamp[other], depth[other] = stamp[pixel], depth[pixel] + 1
        if bridge < 0:
            queued[pixel] = False
            head += 1
            continue
        if side == BACKGROUND:
            pixel, bridge = pixel + steps[bridge], bridge ^ 1
        time += 1
        tail = _adopt(grid, _augment(grid, pixel, bridge), time, tail)


@kernel
def _augment(grid: _Grid, last: int, bridge: int) -> int:
    """Saturate the path that leaves the object's tree at `last` towards `bridge`. Returns the number of orphans."""
    steps, excess, capacity, _, parent, _, _, _, _, orphans = grid
    first = last + steps[bridge]
    flow = capacity[last, bridge]
    for side in range(BACKGROUND, OBJECT + 1, 2):
        pixel = last if side == OBJECT else first
        while parent[pixel] != TERMINAL:
            direction = parent[pixel]
            above = pixel + steps[direction]
            room = capacity[above, direction ^ 1] if side == OBJECT else capacity[pixel, direction]
            flow = room if room < flow else flow
            pixel = above
        flow = abs(excess[pixel]) if abs(excess[pixel]) < flow else flow

    capacity[last, bridge] -= flow
    capacity[first, bridge ^ 1] += flow
    count = 0
    for side in range(BACKGROUND, OBJECT + 1, 2):
        pixel = last if side == OBJECT else first
        downwards = flow if side == OBJECT else -flow
        while parent[pixel] != TERMINAL:
            direction = parent[pixel]
            above = pixel + steps[direction]
            capacity[above, direction ^ 1] -= downwards
            capacity[pixel, direction] += downwards
            if (capacity[above, direction ^ 1] if side == OBJECT else capacity[pixel, direction]) <= 0:
                orphans[count], parent[pixel] = pixel, ORPHAN
                count += 1
            pixel = above
        excess[pixel] -= downwards
        if excess[pixel] == 0:
            orphans[count], parent[pixel] = pixel, ORPHAN
            count += 1
    return count


@kernel
def _adopt(grid: _Grid, count: int, time: int, tail: int) -> int:
    """Give each orphan the parent nearest to its terminal, or free it. Returns the new tail of the active queue."""
    steps, _, capacity, tree, parent, depth, stamp, active, queued, orphans = grid
    done = 0
    while done < count:
        pixel = orphans[done % len(orphans)]
        done += 1
        side = tree[pixel]
        nearest, donors = UNREACHABLE, 0
        for direction in range(4):
            other = pixel + steps[direction]
            room = capacity[other, direction ^ 1] if side == OBJECT else capacity[pixel, direction]
            if tree[other] != side or room <= 0:
                continue
            donors |= 1 << direction
            ancestor, distance = other, 0
            while stamp[ancestor] != time and parent[ancestor] < TERMINAL:
                ancestor += steps[parent[ancestor]]
                distance += 1
            if parent[ancestor] == ORPHAN:
                continue
            distance += 0 if parent[ancestor] == TERMINAL else depth[ancestor]
            if distance < nearest:
                nearest, adopter = distance, direction
            while other != ancestor:  # remember the distances, to cut later walks short
                stamp[other], depth[other] = time, distance
                other += steps[parent[other]]
                distance -= 1
            stamp[ancestor], depth[ancestor] = time, distance
        if nearest < UNREACHABLE:
            parent[pixel], stamp[pixel], depth[pixel] = adopter, time, nearest + 1
            continue
        tree[pixel] = 0
        for direction in range(4):
            other = pixel + steps[direction]
            if donors >> direction & 1 and not queued[other]:
                active[tail % len(active)], queued[other] = other, True
                tail += 1
            if tree[other] == side and parent[other] == direction ^ 1:
                orphans[count % len(orphans)], parent[other] = other, ORPHAN
                count += 1
    return tail
