"""Learning and scoring one point of a learning curve.

A trial's result depends on the material and the trial alone: not on which others are run, nor in what order.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from toonfit.base.arrays import Mask, Pixels
from toonfit.base.geometry import fill
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.inference.scene import Scene
from toonfit.inference.search import find_instances
from toonfit.landmarks.build import build_model
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Freedom, Model
from toonfit.landmarks.tracing.figures import figure_from_mask
from toonfit.landmarks.tracing.photos import mask_in_box, middle_box
from toonfit.transfer.experiments.metrics import overlap
from toonfit.transfer.retrain import Hint, Plan, retrain

Selection: TypeAlias = Literal["auto", "picked", "hand"]


@dataclass(frozen=True)
class Material:
    """All that models are learned from. The test photos and their truth are no part of it."""

    label: str
    extractor: Extractor
    drawings: Mapping[str, Figure]
    pool: Mapping[str, Scene]  # unlabelled, and all that AUTO is given
    marked: Mapping[str, Scene] = field(default_factory=dict)  # the photos that the next two name
    outlines: Mapping[str, Mask] = field(default_factory=dict)
    accepted: Sequence[str] = ()
    wrong: Mapping[str, Scene] = field(default_factory=dict)  # photos of other objects, named unlike the pool's
    other: Model | None = None  # of another class
    freedom: Freedom = field(default_factory=Freedom)


@dataclass(frozen=True)
class Start:
    """The model that phase II starts from, and the drawings or photos that it is built of."""

    source: Literal["drawings", "outlines", "guesses", "other"]
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trial:
    start: Start
    offered: tuple[str, ...] = ()  # the photos that phase II chooses from; with none, it is not run
    selection: Selection = "auto"
    plan: Plan = field(default_factory=Plan)


@dataclass(frozen=True)
class Question:
    """A test photo, and the true objects in it."""

    scene: Scene
    objects: Sequence[Mask]
    ignored: Mask | None = None  # a band round them that counts neither for nor against a result


def run_trials(
    trials: Sequence[Trial], material: Material, test: Sequence[Question], min_score: float, map_fn: MapFn = map
) -> Iterator[float]:
    """Each trial's mean overlap on the test photos."""
    learner = _Learner(material, {trial.start for trial in trials}, map_fn)
    learner.precompute_views([question.scene for question in test], map_fn)

    def score(model: Model) -> float:
        return float(np.mean([_overlap(model, one.scene, one.objects, min_score, one.ignored) for one in test]))

    score_of_start = cache(lambda start: score(learner.starts[start]))

    def attempt(trial: Trial) -> float:
        model = learner.learn(trial)
        return score_of_start(trial.start) if model is learner.starts[trial.start] else score(model)

    yield from map_fn(attempt, trials)


class _Learner:
    def __init__(self, material: Material, starts: set[Start], map_fn: MapFn) -> None:
        self._material = material
        self._scenes = {**material.wrong, **material.marked, **material.pool}
        self._guess = cache(lambda name: guess_outline(material.pool[name].image))
        self._registered = cache(self._register)
        self._drawn = Start("drawings", tuple(sorted(material.drawings)))
        others = list(starts - {self._drawn})
        self.starts = {self._drawn: self._build(self._drawn, map_fn)}
        self.starts.update(zip(others, map_fn(self._build, others), strict=True))

    def precompute_views(self, test: Sequence[Scene], map_fn: MapFn) -> None:
        """Compute the views that trials will share: those wanted by two models that have seen no truth."""
        material, drawn = self._material, self.starts[self._drawn]
        scenes = [*material.pool.values(), *test]
        list(map_fn(lambda scene: find_instances(scene, [drawn], min_score=0), scenes))
        trained = retrain(drawn, list(material.pool.values()), map_fn=map_fn)
        list(map_fn(lambda scene: find_instances(scene, [trained], min_score=0), scenes))

    def learn(self, trial: Trial) -> Model:
        """Run the trial's phase II on its starting model."""
        material, model, names = self._material, self.starts[trial.start], list(trial.offered)
        if not names:
            return model
        if trial.selection == "auto":
            return retrain(model, [self._scenes[name].fork() for name in names], plan=trial.plan)
        if len(names) > trial.plan.photos:  # PICKED by truth
            best = sorted(names, key=lambda name: -self._registered(trial.start, name))
            names = sorted(best[: trial.plan.photos])
        hints = {name: Hint(mask=material.outlines[name] if trial.selection == "hand" else None) for name in names}
        return retrain(model, [self._scenes[name].fork() for name in names], hints=hints, plan=trial.plan)

    def _register(self, start: Start, name: str) -> float:
        return _overlap(self.starts[start], self._scenes[name], [self._material.outlines[name]], 0)

    def _build(self, start: Start, map_fn: MapFn = map) -> Model:
        material = self._material
        if start.source == "other" and material.other is not None:
            return material.other
        figures = list(self._figures(start))
        return build_model(material.label, figures, material.extractor, freedom=material.freedom, map_fn=map_fn)

    def _figures(self, start: Start) -> Iterable[Figure]:
        material = self._material
        if start.source == "drawings":
            return (material.drawings[name] for name in start.names)
        if start.source == "outlines":
            return (figure_from_mask(n, material.marked[n].image, material.outlines[n]) for n in start.names)
        return (figure_from_mask(n, material.pool[n].image, self._guess(n)) for n in start.names)


def guess_outline(image: Pixels) -> Mask:
    """Segment a photo by GrabCut, with its border as background. If that fails, give a central ellipse."""
    return mask_in_box(image, middle_box(image), None, middle_box(image).mean(axis=0, keepdims=True))


def _overlap(
    model: Model, scene: Scene, objects: Sequence[Mask], min_score: float, ignored: Mask | None = None
) -> float:
    found = find_instances(scene.fork(), [model], min_score=min_score).instances
    return overlap([fill(instance.outline, scene.image.shape) for instance in found], objects, ignored)
