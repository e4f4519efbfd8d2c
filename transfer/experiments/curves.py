"""Learning curves: what was measured, and its mean and confidence band."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Measurement:
    """The mean overlap of one model on one class's test photos."""

    label: str  # the class
    line: str
    x: int
    draw: int
    overlap: float


@dataclass(frozen=True)
class Point:
    line: str
    x: int
    overlap: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    experiment: str
    features: str
    measurements: Sequence[Measurement]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(one.label for one in self.measurements))

    @property
    def points(self) -> list[Point]:
        """The mean over classes, with Student's interval over the draws. A point that a class lacks is left out."""
        groups: dict[tuple[str, int], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for one in self.measurements:
            groups[one.line, one.x][one.draw].append(one.overlap)
        points, classes = [], len(self.labels)
        for (line, x), draws in groups.items():
            means = np.array([np.mean(overlaps) for overlaps in draws.values() if len(overlaps) == classes])
            if len(means) > 1:
                mean = float(means.mean())
                reach = float(stdtrit(len(means) - 1, (1 + CONFIDENCE) / 2) * means.std(ddof=1) / np.sqrt(len(means)))
                points.append(Point(line, x, mean, max(mean - reach, 0), min(mean + reach, 1)))
        return points
