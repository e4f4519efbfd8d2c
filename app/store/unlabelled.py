"""Estimating how many of a photo's objects have no label, from the candidates that were not reported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toonfit.base.geometry import fill
from toonfit.store.corrections import Reviewed
from toonfit.store.result_records import InstanceResult

COVERED = 0.5  # of a candidate's area: with more inside labelled objects, it is a part or a repeat of them
_GRID = 24  # samples along each side of a candidate's box, which give that share to a few percent


@dataclass(frozen=True)
class Unlabelled:
    """The candidates that may be objects without a label. Each score is taken as an independent probability."""

    candidates: list[InstanceResult]  # best first
    labelled: int  # the photo's other objects

    @property
    def probability(self) -> float:
        """That the photo holds at least one unlabelled object."""
        return 1 - math.prod(1 - one.score for one in self.candidates)

    @property
    def expected(self) -> float:
        """The expected number of unlabelled objects."""
        return sum(one.score for one in self.candidates)

    @property
    def share(self) -> float:
        """The expected share of the photo's objects that are unlabelled. Two doubts on a full tray hardly count."""
        return self.expected / (self.expected + self.labelled) if self.expected else 0.0


def unlabelled_in(reviewed: Reviewed, min_score: float = 0) -> Unlabelled:
    """Find a photo's doubtful and withheld candidates, and its instances under `min_score`, that are still open.

    A person's verdict settles the candidates of the classes that it is on, and a label those that it covers.
    """
    labelled, cut = list[InstanceResult](), list[InstanceResult]()
    for one in reviewed.result.instances:
        (labelled if one.label in reviewed.judged or one.score >= min_score else cut).append(one)
    candidates = [one for one in (*cut, *reviewed.result.unreported) if one.label not in reviewed.judged]
    if candidates and labelled:
        boxes = np.array([one.box for one in labelled])
        low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]

        def neighbours(x: float, y: float, width: float, height: float) -> list[InstanceResult]:
            return [labelled[i] for i in np.flatnonzero(((low < (x + width, y + height)) & (high > (x, y))).all(1))]

        candidates = [one for one in candidates if not _is_covered(one, neighbours(*one.box))]
    return Unlabelled(sorted(candidates, key=lambda one: -one.score), len(labelled))


def _is_covered(candidate: InstanceResult, others: Sequence[InstanceResult]) -> bool:
    if not others:
        return False
    corner, zoom = candidate.box[:2], _GRID / np.maximum(candidate.box[2:], 1)
    own, *theirs = (
        fill([np.subtract(ring, corner) * zoom for ring in one.outline], (_GRID, _GRID)) for one in (candidate, *others)
    )
    return bool(np.count_nonzero(own & np.any(theirs, axis=0)) > COVERED * np.count_nonzero(own))
