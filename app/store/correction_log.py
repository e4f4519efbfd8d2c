"""Corrections in their journal. A line holds only the objects that differ from the photo's correction before it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from toonfit.store.journal import Journal, Position
from toonfit.store.result_lines import instance_from, stored_instance
from toonfit.store.results import InstanceResult
from toonfit.store.review_schema import Span, StoredCorrection, Verdict

HIDDEN = -1.0  # the confidence of a landmark that cannot be seen. Only the editor meets it: for others it is missing
KEPT = 4  # corrections in memory, so that neither an edit nor an undo reads a whole tray again


class Correction(NamedTuple):
    verdict: Verdict
    width: int
    height: int
    instances: list[InstanceResult]
    dismissed: list[InstanceResult]
    layouts: dict[str, str]  # the landmark numbering of each model that was judged


_BLANK = Correction("absent", 0, 0, [], [], {})


class CorrectionLog:
    def __init__(self, journal: Journal[StoredCorrection]) -> None:
        self._journal = journal
        self._recent = deque[tuple[Position, Correction]](maxlen=KEPT)

    def get(self, key: str) -> Correction | None:
        return next(self.history(key), None)

    def history(self, key: str) -> Iterator[Correction]:
        """A photo's corrections since it was last cleared, the latest first."""
        positions = self._journal.positions(key)
        return (self._resolved(positions[first:]) for first in range(len(positions)))

    def put(self, name: str, correction: Correction, key: str) -> None:
        """Write a correction durably. The boxes of the objects that changed are taken from their outlines."""
        with self._journal.writing():  # no other line may come between this one and the one that it builds on
            earlier = self.get(key) or _BLANK
            span, changed = splice_between(earlier.instances, correction.instances)
            dismissed_span, dismissed = splice_between(earlier.dismissed, correction.dismissed)
            hidden = [
                (at, mark.name) for at, one in enumerate(changed) for mark in one.landmarks if mark.confidence == HIDDEN
            ]
            line = StoredCorrection(
                correction.verdict,
                correction.width,
                correction.height,
                [stored_instance(replace(one, box=box_of(one.outline))) for one in _flagged(changed, hidden, 0)],
                correction.layouts,
                hidden=hidden,
                dismissed=list(map(stored_instance, dismissed)),
                instances_span=span,
                dismissed_span=dismissed_span,
            )
            self._journal.put(name, line, key)

    def _resolved(self, positions: Sequence[Position]) -> Correction:
        """Read back to a whole correction, or to one in memory, and apply the later lines to it."""
        recent, lines, correction = dict(self._recent), [], _BLANK
        for position in positions:
            if position in recent:
                correction = recent[position]
                break
            lines.append((position, line := self._journal.read(position)))
            if not (line.instances_span or line.dismissed_span):
                break
        for position, line in reversed(lines):
            changed = _flagged(list(map(instance_from, line.instances)), line.hidden, HIDDEN)
            with self._journal.blaming(position.offset):
                instances = _spliced(correction.instances, line.instances_span, changed)
                dismissed = _spliced(correction.dismissed, line.dismissed_span, map(instance_from, line.dismissed))
            correction = Correction(line.verdict, line.width, line.height, instances, dismissed, line.layouts)
        if lines:
            self._recent.append((positions[0], correction))
        return correction


def splice_between(old: list[InstanceResult], new: list[InstanceResult]) -> tuple[Span | None, list[InstanceResult]]:
    """The shortest span of `old` to replace so that it becomes `new`, and what to put there. None stands for all."""
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[~at] != new[~at]), shorter - head)
    return (head, len(old) - tail) if head or tail else None, new[head : len(new) - tail]


def _spliced(old: list[InstanceResult], span: Span | None, changed: Iterable[InstanceResult]) -> list[InstanceResult]:
    if span and not (old and 0 <= span[0] <= span[1] <= len(old)):
        raise ValueError("it changes objects that are not there")
    start, stop = span or (0, len(old))
    return [*old[:start], *changed, *old[stop:]]


def box_of(outline: Sequence[Sequence[tuple[float, float]]]) -> tuple[float, float, float, float]:
    """The bounding box of some rings, as x, y, width and height."""
    points = np.concatenate(outline)
    x, y, width, height = np.round([*points.min(axis=0), *np.ptp(points, axis=0)], 2).astype(float).tolist()
    return x, y, width, height


def _flagged(instances: list[InstanceResult], marks: list[tuple[int, str]], confidence: float) -> list[InstanceResult]:
    """Set the confidence of some landmarks, each given by its instance's index and its name."""
    wanted, touched = set(marks), {index for index, _ in marks}

    def flagged(index: int, one: InstanceResult) -> InstanceResult:
        own = (replace(mark, confidence=confidence) if (index, mark.name) in wanted else mark for mark in one.landmarks)
        return replace(one, landmarks=list(own))

    return [flagged(index, one) if index in touched else one for index, one in enumerate(instances)]
