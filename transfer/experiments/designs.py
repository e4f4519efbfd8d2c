"""The experiments: which trial stands behind each point of each line."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from toonfit.transfer.experiments.trials import Material, Selection, Start, Trial
from toonfit.transfer.retrain import Plan

DRAWN_SHARE = 0.8  # of the pool, so that draws differ
DRAWN_MOST = 20  # twice the photos that phase II keeps: enough to choose from, and every one costs a search a round
GUESSES = 5  # unlabelled photos that stand in for the drawings
MOST_EXAMPLES = 5  # drawings or outlines, where the two are compared
SELECTIONS: tuple[Selection, ...] = ("auto", "picked", "hand")

Design: TypeAlias = Iterator[tuple[str, int, Trial]]  # a line's name, a position on the x axis, and the trial there


def first_in_draw(names: Iterable[str], count: int, seed: int, draw: int) -> tuple[str, ...]:
    """Take the first `count` names in a draw's order, which does not depend on the other names.

    They are sorted, so that trials on the same set are equal.
    """
    order = sorted(names, key=lambda name: hashlib.sha256(f"{seed} {draw} {name!a}".encode()).digest())
    return tuple(sorted(order[:count]))


@dataclass(frozen=True)
class Grid:
    """Where the lines are measured."""

    photos: Sequence[int]
    rounds: Sequence[int]
    wrong_percents: Sequence[int]
    selections: Sequence[Selection]


@dataclass(frozen=True)
class Replicate:
    """One seeded order of the drawings and photos. All lines take theirs from its front, so that they are paired."""

    material: Material
    grid: Grid
    seed: int
    number: int

    def first(self, names: Iterable[str], count: int) -> tuple[str, ...]:
        return first_in_draw(names, count, self.seed, self.number)

    def size(self, photos: int) -> int:
        """How many photos are offered, for phase II to keep `photos` of them."""
        pool = len(self.material.pool)
        return min(max(min(round(DRAWN_SHARE * pool), DRAWN_MOST), photos), pool)

    def drawings(self, count: int | None = None) -> Start:
        return Start("drawings", self.first(self.material.drawings, count or len(self.material.drawings)))

    def outlines(self, count: int) -> Start:
        return Start("outlines", self.first(self.material.outlines, count))

    def trial(self, start: Start, selection: Selection, photos: int, **plan: int) -> Trial:
        """Specify the trial that learns from `photos` photos chosen by this selection method."""
        material = self.material
        planned = replace(Plan(photos=photos, automatic=selection == "auto"), **plan)  # type: ignore[arg-type]
        if not photos or not planned.rounds:
            return Trial(start)
        if selection == "auto":
            offered = self.first(material.pool, self.size(photos))
        elif selection == "hand":
            offered = self.first(material.outlines, photos)
        elif material.accepted:
            offered = self.first(material.accepted, photos)
        else:
            offered = self.first(material.outlines, self.size(photos))
        return Trial(start, offered, selection, planned)

    def lines(self, name: str, start: Start, **plan: int) -> Design:
        """Yield one line for each selection method, over the numbers of photos."""
        for selection in self.grid.selections:
            for photos in self.grid.photos:
                yield f"{name}, {selection.upper()}", photos, self.trial(start, selection, photos, **plan)


def _transfer(draw: Replicate) -> Design:
    """Compare starting from drawings with starting from photos alone.

    Without drawings, the start gets just the labels that phase II gets: true outlines, or none.
    """
    yield from draw.lines("from drawings", draw.drawings())
    guesses = Start("guesses", draw.first(draw.material.pool, GUESSES))
    for selection in draw.grid.selections:
        for photos in draw.grid.photos:
            start = draw.outlines(photos) if selection == "hand" else guesses
            if start.names:
                yield f"photos alone, {selection.upper()}", photos, draw.trial(start, selection, photos)


def _appearance(draw: Replicate) -> Design:
    yield from draw.lines("shape only", draw.drawings(), templates=False, appearance=False)
    yield from draw.lines("with templates", draw.drawings(), appearance=False)
    yield from draw.lines("with templates and appearance", draw.drawings())


def _selection(draw: Replicate) -> Design:
    for selection in SELECTIONS:
        for photos in draw.grid.photos:
            yield selection.upper(), photos, draw.trial(draw.drawings(), selection, photos)


def _source(draw: Replicate) -> Design:
    counts = [count for count in draw.grid.photos if 1 <= count <= MOST_EXAMPLES]
    yield from (("drawings", n, Trial(draw.drawings(n))) for n in counts if n <= len(draw.material.drawings))
    yield from (("true outlines", n, Trial(draw.outlines(n))) for n in counts)


def _class_to_class(draw: Replicate) -> Design:
    yield from draw.lines("from drawings", draw.drawings())
    yield from draw.lines("from another class", Start("other"))


def _rounds(draw: Replicate) -> Design:
    photos = max(draw.grid.photos)
    for selection in draw.grid.selections:
        for rounds in draw.grid.rounds:
            yield selection.upper(), rounds, draw.trial(draw.drawings(), selection, photos, rounds=rounds)


def _wrong_photos(draw: Replicate) -> Design:
    """Replace a growing share of the pool with photos of other classes.

    The second line separates their harm from that of having fewer right ones.
    """
    photos = max(draw.grid.photos)
    size, clean = draw.size(photos), draw.trial(draw.drawings(), "auto", photos)
    for percent in draw.grid.wrong_percents:
        count = round(size * percent / 100)
        right, wrong = draw.first(draw.material.pool, size - count), draw.first(draw.material.wrong, count)
        yield "AUTO", percent, replace(clean, offered=right + wrong)
        yield "AUTO, wrong photos taken out", percent, replace(clean, offered=right)
        yield "no phase II", percent, Trial(clean.start)


@dataclass(frozen=True)
class Chart:
    title: str
    axis: str


@dataclass(frozen=True)
class Experiment(Chart):
    design: Callable[[Replicate], Design]


_PHOTOS = "photos in phase II"
EXPERIMENTS = {
    "transfer": Experiment("Transfer", _PHOTOS, _transfer),
    "appearance": Experiment("What phase II relearns", _PHOTOS, _appearance),
    "selection": Experiment("Selection", _PHOTOS, _selection),
    "source": Experiment("Source of shape", "drawings or true outlines", _source),
    "class-to-class": Experiment("Class to class", _PHOTOS, _class_to_class),
    "rounds": Experiment("Self-training", "rounds of phase II", _rounds),
    "wrong-photos": Experiment("Self-training among wrong photos", "wrong photos in the pool, %", _wrong_photos),
}
LANDMARK_EXPERIMENTS = {
    "landmarked": Chart("Landmark error", "landmarked examples"),
    "unlabelled": Chart("Landmark error", "unlabelled photos"),
}
