"""A generalised Hough transform: the landmarks vote for the position, scale, angle and mirroring to start from."""

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.compiled import kernel
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import Pose
from toonfit.landmarks.shape.prior import farthest_points

ANY_ANGLE = np.linspace(-np.pi, np.pi, 16, endpoint=False)
UPRIGHT = np.radians([-22.5, 0, 22.5])
VOTERS = 40
SMALLEST_RADIUS = 1.3  # cells; below it the landmarks cannot be told apart
SCALE_STEP = 1.28
TOLERANCE_CELLS = 0.5  # a voter may stand this far from its position, plus
TOLERANCE_RADII = 0.25  # this share of the radius,
TOLERANCE_COST = 0.35  # at this share of its response
USUAL_RADIUS = 6  # cells, in a close-up


def scale_prior(model: Model, radius: float) -> float:
    """The factor on the score of a pose of this radius, in cells. Weak features fit small shapes by chance."""
    return float((radius / USUAL_RADIUS) ** model.settings.size_power)


def vote(responses: Floats, model: Model, angles: Floats) -> list[tuple[float, Pose]]:
    """Find the best position and scale for each angle and mirroring. Returns each one's mean response and pose."""
    (rows, columns, _), mean = responses.shape, model.shape.mean
    voters = farthest_points(mean, VOTERS, np.zeros((1, 2)))
    maps = np.ascontiguousarray(np.maximum(responses[..., voters], 0).transpose(2, 0, 1), np.float32)
    turns = [
        Pose(np.exp(1j * angle), 0, mirrored) for mirrored in (False, True)[: 1 + model.mirrors] for angle in angles
    ]
    turned = np.array([turn.apply(mean[voters]) for turn in turns])
    largest = max(0.45 * max(rows, columns), SMALLEST_RADIUS * SCALE_STEP)
    scales = largest / SCALE_STEP ** np.arange(np.log(largest / SMALLEST_RADIUS) / np.log(SCALE_STEP))
    strengths, cells = np.zeros((len(scales), len(turns)), np.float32), np.zeros((len(scales), len(turns)), np.int64)
    for level, scale in enumerate(scales):
        reach = TOLERANCE_CELLS + TOLERANCE_RADII * scale
        decay = np.exp(-TOLERANCE_COST * (np.arange(int(1.8 * reach) + 1) / reach) ** 2).astype(np.float32)
        _tally(maps, decay, np.rint(turned * scale).astype(np.int64), strengths[level], cells[level])
    strengths *= np.array([[scale_prior(model, scale)] for scale in scales], np.float32)
    strengths *= np.array([model.mirror_prior if turn.mirrored else 1 for turn in turns], np.float32)
    poses = []
    for index, (turn, level) in enumerate(zip(turns, strengths.argmax(axis=0), strict=True)):
        row, column = divmod(cells[level, index], columns)
        poses.append(Pose(turn.factor * scales[level], complex(column + 0.5, row + 0.5), turn.mirrored))
    return list(zip((strengths.max(axis=0) / len(voters)).tolist(), poses, strict=True))


@kernel
def _tally(maps: Floats, decay: Floats, offsets: Ints, strengths: Floats, cells: Ints) -> None:
    """Accumulate the votes for each turn's (voters, 2) offsets, and record its best cell and the sum there."""
    voters, rows, columns = maps.shape
    # Rows are laid end to end with room between them, so that a shift is one long vectorised loop.
    width = 2 * columns + 2 * len(decay)
    size, start = rows * width, (rows + len(decay) + 1) * width
    totals = np.zeros((len(offsets), size), np.float32)
    plain, wide = np.zeros(2 * start + size, np.float32), np.zeros(2 * start + size, np.float32)
    for voter in range(voters):
        for row in range(rows):
            for column in range(columns):
                plain[start + row * width + column] = maps[voter, row, column]
        across = _dilated(plain, decay, start - len(decay), size + 2 * len(decay), 1, np.zeros_like(plain))
        wide[:] = 0
        _dilated(across, decay, start - len(decay), size + 2 * len(decay), width, wide)
        for turn in range(len(offsets)):
            x, y = offsets[turn, voter, 0], offsets[turn, voter, 1]
            if abs(x) < columns and abs(y) < rows:
                total, shifted = totals[turn], wide[start + y * width + x :]
                for cell in range(size):
                    total[cell] += shifted[cell]
    for turn in range(len(offsets)):
        for row in range(rows):
            for column in range(columns):
                if totals[turn, row * width + column] > strengths[turn]:
                    strengths[turn], cells[turn] = totals[turn, row * width + column], row * columns + column


@kernel
def _dilated(source: Floats, decay: Floats, start: int, size: int, stride: int, result: Floats) -> Floats:
    """Dilate along one axis into `result`: the maximum of the shifted copies, each weighted by `decay`."""
    target = result[start : start + size]
    for step in range(1 - len(decay), len(decay)):
        shifted, factor = source[start + step * stride :], decay[abs(step)]
        for cell in range(size):
            value = shifted[cell] * factor
            target[cell] = value if value > target[cell] else target[cell]
    return result
