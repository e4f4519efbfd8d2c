"""Sub-pixel contours of an 8-bit soft mask, in time and memory that suit a camera-sized picture."""

import numpy as np

from toonfit.base.arrays import Floats, Mask, Pixels, Points
from toonfit.base.compiled import kernel

HALF = 127.5  # the level of the contour


def contours_of(alpha: Pixels) -> list[Points]:
    """Trace the rings where a (height, width) soft mask crosses one half, by marching squares.

    Outer rings run clockwise on screen and holes the other way. A region that reaches the frame is closed along it.
    """
    visited = np.zeros(alpha.shape, bool)
    return [np.asarray(ring, np.float64) for ring in _trace(alpha, visited)]


@kernel
def _inside(alpha: Pixels, x: int, y: int) -> bool:
    return bool(0 <= x < alpha.shape[1] and 0 <= y < alpha.shape[0] and alpha[y, x] > HALF)


@kernel
def _trace(alpha: Pixels, visited: Mask) -> list[Floats]:
    """Walk the cracks between inside and outside pixels. `visited` marks the pixels whose left crack is done."""
    rings = []
    height, width = alpha.shape
    for top in range(height):
        for left in range(width):
            if alpha[top, left] < HALF or (left and alpha[top, left - 1] > HALF) or visited[top, left]:
                continue
            x, y, out_x, out_y, points = left, top, -1, 0, [(0.0, 0.0)][:0]
            while not (out_x == -1 and visited[y, x]):
                visited[y, x] |= out_x == -1
                share = 0.5
                if 0 <= x + out_x < width and 0 <= y + out_y < height:
                    share = (alpha[y, x] - HALF) / (float(alpha[y, x]) - alpha[y + out_y, x + out_x])
                points.append((x + 0.5 + share * out_x, y + 0.5 + share * out_y))
                on_x, on_y = -out_y, out_x
                if _inside(alpha, x + on_x + out_x, y + on_y + out_y):  # so a diagonal line stays in one piece
                    x, y, out_x, out_y = x + on_x + out_x, y + on_y + out_y, -on_x, -on_y
                elif _inside(alpha, x + on_x, y + on_y):
                    x, y = x + on_x, y + on_y
                else:
                    out_x, out_y = on_x, on_y
            rings.append(np.array(points))
    return rings
