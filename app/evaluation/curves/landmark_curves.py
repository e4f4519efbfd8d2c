"""Learning curves of landmark error: how many specimens to digitise, and what unlabelled photos add."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.evaluation.curves.inputs import read_test_photos, without_twins
from toonfit.evaluation.landmarks import LandmarkScorer, NamedPoints, points_of
from toonfit.io.images import Picture
from toonfit.io.inputs import Named
from toonfit.io.landmark_files import Marks, read_marks
from toonfit.io.landmark_formats import MarkedObject, open_landmarks
from toonfit.io.landmark_formats.semilandmarks import with_semilandmarks
from toonfit.io.listing import sample
from toonfit.io.paths import StrPath
from toonfit.io.truth import pair_classes
from toonfit.landmarks.model import Model
from toonfit.parallel import workers
from toonfit.pipeline.localizing import localize_photo
from toonfit.pipeline.pool import read_pictures
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, counted, tracked
from toonfit.transfer.experiments.curves import Measurement
from toonfit.transfer.experiments.designs import DRAWN_MOST, first_in_draw
from toonfit.transfer.retrain import POOL_LIMIT

LANDMARKED_POINTS = (1, 2, 3, 5, 10, 20, 50)  # error falls roughly with the logarithm of the number
UNLABELLED_POINTS = (0, 2, 5, 10, 20)
SECOND_PERSON = "second truth"


class LandmarkTrial(NamedTuple):
    examples: tuple[str, ...]
    photos: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    """Examples, pool and test photos, no two of which are the same picture."""

    label: str
    examples: Named
    marks: Marks  # of the landmarked examples
    pool: Named
    test: Named
    truth: Mapping[str, list[MarkedObject]]
    second_truth: Mapping[str, list[MarkedObject]]

    def scorer(self) -> LandmarkScorer:
        """Score every point that any example has, so that a model of fewer examples gains nothing by lacking one."""
        names = list(dict.fromkeys(n for own in sorted(self.marks.values(), key=len, reverse=True) for n in own))
        scorer = LandmarkScorer.of([one for objects in self.truth.values() for one in objects], names, names)
        if not scorer.names:
            raise ToonfitError(f"The truth has none of the examples' landmarks, such as {names[0]!r}.")
        return scorer


def read_study(
    label: str,
    examples: Named,
    landmarks: StrPath | Marks,
    pool: Named,
    test: Named,
    truths: tuple[StrPath, StrPath | None],
    category: str | None,
    resources: Resources,
) -> Study:
    """Read the points, and leave out examples that are test photos and pool photos that are either."""
    notify, marks = resources.notify, read_marks(landmarks, examples, resources.notify, label)
    with workers(resources.jobs) as map_fn:
        tested = read_test_photos(test, map_fn, notify)
        shown = read_pictures(examples, examples.names, map_fn, notify)
        offered = read_pictures(pool, sample(pool.names, POOL_LIMIT, resources.seed), map_fn, notify)
    held_out = {f"the test photo {name}": picture.pixels for name, picture in tested.items()}
    kept = without_twins({name: one.pixels for name, one in shown.items()}, "examples", held_out, notify)
    held_out |= {f"the example {name}": shown[name].pixels for name in kept}
    unlabelled = without_twins({name: one.pixels for name, one in offered.items()}, "pool", held_out, notify)
    if not (marks := {name: points for name, points in marks.items() if name in kept}):
        raise ToonfitError("Every landmarked example is a test photo. Keep the two apart.")
    truth, second = (_true_points(path, test, tested, label, category) if path else {} for path in truths)
    if left_out := [name for name in tested if name not in truth]:
        notify(Note(f"Left out {counted(len(left_out), 'test photo')} without true landmarks, such as {left_out[0]}."))
    return Study(label, replace(examples, names=kept), marks, replace(pool, names=unlabelled), test, truth, second)


def measure_landmarks(
    study: Study,
    experiments: Sequence[str],
    points: Sequence[int] | None,
    draws: int,
    learn: Callable[..., Model],
    min_score: float,
    resources: Resources,
) -> dict[str, list[Measurement]]:
    """Learn each trial's model with `learn`, and measure its median error on the test photos."""
    scorer = study.scorer()
    designs = {
        name: [
            (line, x, draw, trial)
            for draw in range(1, draws + 1)
            for line, x, trial in _design(name, study, points, resources.seed, draw)
        ]
        for name in experiments
    }

    def median_error(found: Mapping[str, Sequence[NamedPoints]]) -> float:
        compared = [one for name, own in found.items() for one in scorer.compare(name, study.truth[name], own)]
        if not compared:
            raise ToonfitError("No test photo can be scored: it needs two true points, in each truth that is given.")
        return scorer.scores(compared).overall.median or 0

    def attempt(trial: LandmarkTrial) -> float:
        model = learn(
            {name: study.examples.source(name) for name in trial.examples},
            {name: study.pool.source(name) for name in trial.photos} or None,
            landmarks={name: study.marks[name] for name in trial.examples if name in study.marks},
        )

        def search(name: str) -> list[NamedPoints]:
            result = localize_photo(
                study.test.source(name), model, min_score=min_score, weights=resources.weights, jobs=1
            )
            return [points_of(one) for one in result.instances]

        with workers(resources.jobs) as map_fn:
            return median_error(dict(zip(study.truth, map_fn(search, study.truth), strict=True)))

    second = {
        name: [_renamed(one, scorer) for one in objects]
        for name, objects in study.second_truth.items()
        if name in study.truth
    }
    level = median_error(second) if study.second_truth else None
    trials = list(dict.fromkeys(trial for design in designs.values() for *_, trial in design))
    scores = tracked(map(attempt, trials), resources.progress, f"Trials on {study.label}", len(trials))
    errors, measured = dict(zip(trials, scores, strict=True)), {}
    for name, design in designs.items():
        measured[name] = [Measurement(study.label, line, x, draw, errors[trial]) for line, x, draw, trial in design]
        if level is not None:
            positions = dict.fromkeys((x, draw) for _, x, draw, _ in design)
            measured[name] += [Measurement(study.label, SECOND_PERSON, x, draw, level) for x, draw in positions]
    return measured


def _design(
    experiment: str, study: Study, points: Sequence[int] | None, seed: int, draw: int
) -> Iterator[tuple[str, int, LandmarkTrial]]:
    """Yield a line's name, a position on the x axis and the trial there. Examples without points are in every one."""
    pool, everything = study.pool.names, tuple(study.examples.names)
    if experiment == "unlabelled":
        for count in _counts(points, UNLABELLED_POINTS, len(pool), "unlabelled photos (--photos)"):
            yield "all examples", count, LandmarkTrial(everything, first_in_draw(pool, count, seed, draw))
        return
    if not (counts := [n for n in _counts(points, LANDMARKED_POINTS, len(study.marks), "landmarked examples") if n]):
        raise ToonfitError("The experiment landmarked needs a point above 0.")
    for count in counts:
        chosen = first_in_draw(study.marks, count, seed, draw)
        examples = tuple(name for name in everything if name in chosen or name not in study.marks)
        yield "examples alone", count, LandmarkTrial(examples)
        if photos := first_in_draw(pool, DRAWN_MOST, seed, draw):
            yield f"with {counted(len(photos), 'unlabelled photo')}", count, LandmarkTrial(examples, photos)


def _counts(asked: Sequence[int] | None, usual: Sequence[int], available: int, what: str) -> Sequence[int]:
    """Cut the usual points to what is available, and refuse points that were asked for and exceed it."""
    if available < (most := max(*(asked or [0]), 1)):
        raise ToonfitError(f"There are {available} {what} to learn from, too few for a point at {most}.")
    return asked or sorted({min(count, available) for count in usual})


def _true_points(
    path: StrPath, photos: Named, pictures: Mapping[str, Picture], label: str, category: str | None
) -> dict[str, list[MarkedObject]]:
    """Read the landmarked objects of the class on each photo that has any."""
    file = open_landmarks(path)
    classes, found = pair_classes(file.labels, [label], category, path), {}
    for name, record in file.pair(photos.names, photos.root).items():
        objects = record.in_pixels(pictures[name].width, pictures[name].height) if name in pictures else []
        if objects := [one for one in objects if one.label is None or one.label in classes]:
            found[name] = objects
    if not found:
        raise ToonfitError(f"{path} has landmarks on none of the test photos.")
    return found


def _renamed(one: MarkedObject, scorer: LandmarkScorer) -> NamedPoints:
    """Give a second person's points as if the model had found them."""
    points = with_semilandmarks(one, scorer.curves, scorer.resampled)
    return {scorer.names.get(name, name): point for name, point in points.items()}
