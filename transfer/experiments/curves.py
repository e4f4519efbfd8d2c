"""Learning curves: what was measured, and its mean and confidence band."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Measurement:
    """One model's figure on one class's test photos."""

    label: str  # the class
    line: str
    x: int
    draw: int
    value: float


@dataclass(frozen=True)
class Point:
    line: str
    x: int
    value: float  # of its curve's measure
    low: float
    high: float

    @property
    def overlap(self) -> float:
        """The value, on a curve of overlap."""
        return self.value


@dataclass(frozen=True)
class Curve:
    experiment: str
    features: str
    measurements: Sequence[Measurement]
    measure: Literal["overlap", "error"] = "overlap"  # mean IoU, or median landmark error as a share of length

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(one.label for one in self.measurements))

    @property
    def points(self) -> list[Point]:
        """The mean over classes, with Student's interval over the draws. A point that a class lacks is left out."""
        groups: dict[tuple[str, int], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for one in self.measurements:
            groups[one.line, one.x][one.draw].append(one.value)
        points, classes = [], len(self.labels)
        for (line, x), draws in groups.items():
            means = np.array([np.mean(values) for values in draws.values() if len(values) == classes])
            if len(means) > 1:
                mean = float(means.mean())
                reach = float(stdtrit(len(means) - 1, (1 + CONFIDENCE) / 2) * means.std(ddof=1) / np.sqrt(len(means)))
                points.append(Point(line, x, mean, max(mean - reach, 0), min(mean + reach, 1)))
        return points
