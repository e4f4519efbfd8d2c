"""Find the inside of line art whose strokes do not meet.

A contour is laid round all the strokes and deflates through the triangles between them. It pays for every stretch
that crosses bare paper, for every stroke that it strands outside, and a little for every stroke that it buries inside.
So it enters the space between two legs however narrow, but not a gap in a line, which would strand the whole line.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array, csr_array, vstack
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree
from skimage.morphology import skeletonize

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.base.morphology import close, fill_holes, shrink

STRANDED = 0.62  # a stranded stroke's cost against bare paper: an arc is closed once it is more than a half circle
BURIED = 0.25  # the cost of a stroke with the inside on both sides: low, as it may be a detail
SLIP = 50  # pixels: a shorter gap is likely a slip of the pen, and costs less than its length
TIP = 4  # pixels from a stroke's end within which a bridge may start
DIRECTIONS = 6  # bridges tried from each end to the side of another stroke
MOST_ENDS = 120  # hatching and stipple are merged until no more ends are left, which bounds the search
LEAST_SAVING = 0.01  # above rounding error, so that the search ends
NEIGHBOURS = 1.5  # pixels this close are one stroke


@dataclass(frozen=True)
class _Cells:
    """The pieces into which strokes and possible bridges cut the page. Cell 0 is the outside."""

    triangles: Points  # (t, 3, 2)
    of_triangle: Ints
    strokes: Floats  # (n, n) symmetric: the length of stroke between two cells
    bridges: Floats  # (n, n) symmetric: the cost of the bridges between them


def enclose(ink: Mask) -> Mask:
    """Fill line art, bridging the gaps in its strokes."""
    points, ends = _centre_lines(ink)
    radius = 1
    while len(ends) > MOST_ENDS:
        radius *= 2
        ink = fill_holes(close(ink, radius) | ~shrink(~ink, radius / 2))
        points, ends = _centre_lines(ink & ~shrink(ink, 2))
    if len(ends) == 0 or np.linalg.matrix_rank(points - points[0]) < 2:
        return fill_holes(ink)

    cells = _cut(points, ends)
    region = ink.astype(np.uint8)
    for triangle in cells.triangles[~_deflate(cells)[cells.of_triangle]].astype(np.int32):
        cv2.fillConvexPoly(region, triangle, (1,))
    return fill_holes(region > 0)


def _centre_lines(ink: Mask) -> tuple[Points, Points]:
    """Skeletonise the strokes. Gives the skeleton's pixels, and its end points that are not enclosed."""
    lines = skeletonize(ink)
    neighbours = cv2.boxFilter(lines.astype(np.uint8), -1, (3, 3), normalize=False)
    ends = lines & (neighbours <= 2) & ~shrink(fill_holes(lines), 1)
    return np.argwhere(lines)[:, ::-1].astype(float), np.argwhere(ends)[:, ::-1].astype(float)


def _cut(points: Points, ends: Points) -> _Cells:
    """Triangulate the skeleton, and merge the triangles that no stroke or possible bridge separates."""
    mesh = Delaunay(points)
    # Each side once, between two triangles. Triangles count from 1 here, so that the outside is 0.
    left, corner = np.nonzero(mesh.neighbors < np.arange(len(mesh.simplices))[:, None])
    right = mesh.neighbors[left, corner]
    tips = np.stack([mesh.simplices[left, (corner + step) % 3] for step in (1, 2)])
    sides = np.stack([left, right]) + 1
    lengths = np.linalg.norm(points[tips[0]] - points[tips[1]], axis=1)
    stroke = lengths < NEIGHBOURS
    bridge = _bridges(points, ends, tips, lengths)

    free = sides[:, ~stroke & ~bridge]
    links = coo_array((np.ones(free.shape[1]), free), shape=(len(mesh.simplices) + 1,) * 2)
    count, cell = connected_components(links, directed=False)

    def between(chosen: Mask, amounts: Floats) -> Floats:
        table = np.zeros((count, count))
        np.add.at(table, tuple(cell[sides[:, chosen]]), amounts[chosen])
        return table + table.T

    costs = lengths * np.minimum(lengths / SLIP, 1)
    return _Cells(points[mesh.simplices], cell[1:], between(stroke, lengths), between(bridge, costs))


def _bridges(points: Points, ends: Points, tips: Ints, lengths: Floats) -> Mask:
    """Choose the edges that may close a gap: the shortest from each end to each other end, and in each direction."""
    distance, nearest = KDTree(ends).query(points)
    end_at = np.where(distance <= TIP, nearest, -1)
    order = np.argsort(lengths, kind="stable")
    side = np.repeat(order[lengths[order] >= NEIGHBOURS], 2)
    way = np.arange(len(side)) % 2
    start, stop = tips[way, side], tips[1 - way, side]
    dx, dy = (points[stop] - points[start]).T
    direction = (np.arctan2(dy, dx) / (2 * np.pi) * DIRECTIONS // 1 % DIRECTIONS).astype(int)
    target = np.where(end_at[stop] >= 0, DIRECTIONS + end_at[stop], direction)
    usable = (end_at[start] >= 0) & (end_at[start] != end_at[stop])
    _, first = np.unique((end_at[start] * (DIRECTIONS + len(ends)) + target)[usable], return_index=True)
    return np.isin(np.arange(len(lengths)), side[usable][first])


def _deflate(cells: _Cells) -> Mask:
    """Label cells as outside by greedy descent on the cost, flipping at each step the group that saves most."""
    groups = csr_array(_groups(cells.bridges), dtype=float)
    # With x = 1 for a cell outside, the cost is x @ cost @ x and a constant.
    own = cells.bridges.sum(axis=1) - BURIED * cells.strokes.sum(axis=1)
    cost = csr_array(np.diag(own) - cells.bridges + (STRANDED + BURIED) / 2 * cells.strokes)
    outside: Mask = np.arange(len(own)) == 0
    while True:
        changes = vstack([groups.multiply(~outside), -groups.multiply(outside)], format="csr")
        extra = changes @ (2 * (cost @ outside)) + (changes @ cost).multiply(changes).sum(axis=1)
        if extra.min(initial=0) > -LEAST_SAVING:
            return outside
        outside ^= changes[[extra.argmin()]].toarray()[0] != 0


def _groups(bridges: Floats) -> Mask:
    """List the candidate moves: each reachable cell, and each cluster of single linkage, longest bridge first."""
    _, part = connected_components(bridges > 0, directed=False)
    reached = np.flatnonzero(part == part[0])[1:]
    group = np.arange(len(bridges))
    groups = [group == cell for cell in reached]
    pairs = np.argwhere(np.triu(bridges, 1))
    for a, b in pairs[np.argsort(-bridges[tuple(pairs.T)], kind="stable")]:
        if a > 0 and part[a] == part[0] and group[a] != group[b]:
            group[group == group[b]] = group[a]
            groups.append(group == group[a])
    return np.array(groups, bool).reshape(-1, len(bridges))
