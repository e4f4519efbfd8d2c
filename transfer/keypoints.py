"""Giving a model its keypoint stage: from the marked examples, and then from its own best placements in photos."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from toonfit.base.arrays import Floats, Ints, Points
from toonfit.base.geometry import transform
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.inference.keypoints import Placement, place_keypoints
from toonfit.inference.scene import Scene
from toonfit.landmarks.figure import sketchiness
from toonfit.landmarks.keypoints.cascade import DEPTH, solve_cascade
from toonfit.landmarks.keypoints.frames import (
    KeypointSample,
    align_shapes,
    in_frame,
    jitter,
    known,
    pose_by_box,
    pose_by_points,
)
from toonfit.landmarks.keypoints.model import KeypointModel
from toonfit.landmarks.keypoints.sides import mirror_partners
from toonfit.landmarks.keypoints.training import (
    KeypointEquations,
    learn_springs,
    sample_equations,
    solve_templates,
    springs_by_pose,
)
from toonfit.landmarks.model import Example, Model
from toonfit.landmarks.shape.pose import Pose, span
from toonfit.landmarks.shape.prior import farthest_points
from toonfit.landmarks.tracing.photos import is_grainy
from toonfit.transfer.hints import Hint

ANCHORS = 4  # numbered landmarks that join fewer than three named points, so that they have a pose
VIEWS = (12, 20)  # over all the samples, for the templates and for the cascade
FEWEST_CORRECTED = 5  # photos from review that can teach the stage alone
FOLDS = 5
MOST_HELD_OUT = 40  # examples whose error is measured: more tell nothing new
FEWEST_HELD_OUT = 3
TRUST_PRIOR = 3  # examples' worth of belief that the cascade's whole step is right
DRAWN_TRUST = 0.5  # the share of the step that is taken if lines taught it, which are not quite a photo's edges
OUTLYING = 0.05  # of the length: an error that says nothing of the cascade, which cannot reach so far
SELF_TRAINING_ROUNDS = 2
GUESSES_WEIGHT = 1.0  # of all the model's own placements together, in marked examples


def with_keypoints(
    model: Model, extractor: Extractor, unlabelled: Sequence[KeypointSample] = (), map_fn: MapFn = map
) -> Model:
    """Learn the keypoint stage of a model that has named points.

    `unlabelled` are photos with the whole model's guesses at all its landmarks. The stage places its points on them
    and learns from that as well, which is what carries a drawing's keypoints over to photos.
    """
    examples = _teachers(model) if model.named_order else []
    indices = _keypoint_indices(model, {name for one in examples for name in one.marked})
    samples = [sample for one in examples if known((sample := _sample_of(one, model, indices)).points).sum() >= 3]
    if not (samples and model.named[indices].any()):
        return replace(model, keypoints=None)
    trainer = _Trainer(samples, indices, mirror_partners([model.names[i] for i in indices]), extractor, map_fn)
    keypoints = trainer.validated()
    guesses = [replace(one, points=one.points[indices]) for one in unlabelled]
    for _ in range(SELF_TRAINING_ROUNDS if guesses and keypoints.aligned else 0):
        keypoints = trainer.self_trained(keypoints, guesses)
    return replace(model, keypoints=keypoints)


def guesses_in(chosen: Sequence[Example], scenes: Sequence[Scene], hints: Mapping[str, Hint]) -> list[KeypointSample]:
    """Give the photos that phase II chose, at their scenes' resolution. Any with a person's points is no guess."""
    images = {scene.name: scene.image for scene in scenes}
    return [
        KeypointSample(
            images[one.figure.name],
            transform(one.figure.to_source, one.landmarks),
            transform(one.figure.to_source, one.figure.outline),
            one.mirrored,
        )
        for one in chosen
        if not hints.get(one.figure.name, Hint()).landmarks
    ]


def _teachers(model: Model) -> list[Example]:
    """Choose the marked examples that show a point's surroundings as the photos do.

    Photos, cut-outs and line drawings do. Painted cartoons do not, and the whole model places their points better.
    """
    drawn = [one.figure for one in model.drawings if one.used and one.figure.drawn]
    lifelike = bool(drawn) and (sketchiness(drawn) > 0 or 2 * sum(map(is_grainy, drawn)) > len(drawn))
    given = [one for one in model.drawings if one.used and one.marked and (lifelike or not one.figure.drawn)]
    corrected = [one for one in model.photos if one.used and one.marked]
    return given + corrected if given or len(corrected) >= FEWEST_CORRECTED else []


def _keypoint_indices(model: Model, marked: set[str]) -> Ints:
    named = [model.names.index(name) for name in model.named_order if name in marked]
    free = np.flatnonzero(~model.named)
    anchors = farthest_points(model.shape.mean[free], ANCHORS, np.zeros((1, 2))) if len(named) < 3 else []
    return np.array([*named, *free[anchors]], np.int64)


def _sample_of(example: Example, model: Model, indices: Ints) -> KeypointSample:
    """A named point that nobody marked on the example is missing from its sample."""
    figure, points = example.figure, example.landmarks.astype(float)
    points[model.named & ~np.isin(model.names, example.marked)] = np.nan
    extent = np.vstack([figure.outline, points[model.named & known(points)]])
    return KeypointSample(
        figure.image, points[indices], extent, example.mirrored, cover=figure.mask if figure.drawn else None
    )


class _Trainer:
    """Holds the marked samples' equations, by cross-validation fold."""

    def __init__(
        self, samples: Sequence[KeypointSample], indices: Ints, partners: Ints, extractor: Extractor, map_fn: MapFn
    ) -> None:
        self._samples, self._indices, self._partners, self._extractor, self._map_fn = (
            samples,
            indices,
            partners,
            extractor,
            map_fn,
        )
        self._mean, self._poses, self._aligned = align_shapes(
            [one.points for one in samples], [one.mirrored for one in samples], partners
        )
        if not self._aligned:
            self._poses = [pose_by_box(sample.outline) for sample in samples]
        self._signed = all(sample.cover is None for sample in samples)
        self._folds: dict[int, KeypointEquations] = {}
        for index, equations in enumerate(self._equations(samples, self._poses)):
            earlier = self._folds.get(index % FOLDS)
            self._folds[index % FOLDS] = earlier + equations if earlier else equations
        self._shapes = [in_frame(one.points, pose, partners) for one, pose in zip(samples, self._poses, strict=True)]

    def validated(self) -> KeypointModel:
        """Learn from the marked samples, and measure the error on those that are held out in turn."""
        whole = self._solved(list(self._folds.values()), self._shapes)
        held = [index for index, one in enumerate(self._samples) if one.cover is None][:MOST_HELD_OUT]
        if len(held) < FEWEST_HELD_OUT:
            return whole

        def without(fold: int) -> KeypointModel:
            shapes = [shape for index, shape in enumerate(self._shapes) if index % FOLDS != fold]
            return self._solved([own for other, own in self._folds.items() if other != fold], shapes)

        models = dict(zip(self._folds, self._map_fn(without, self._folds), strict=True))

        def place(index: int) -> Placement:
            sample, pose = self._samples[index], self._poses[index]
            start = pose.apply(transform(jitter(np.random.default_rng(index)), self._mean) / 2 + self._mean / 2)
            return place_keypoints(
                sample.image, models[index % FOLDS], self._extractor, start, pose.mirrored, sample.outline
            )

        placed, truth = list(self._map_fn(place, held)), np.array([self._samples[index].points for index in held])
        lengths = np.array([span(points[known(points)]) for points in truth])[:, None, None]
        wanted = (truth - [one.unrefined for one in placed]) / lengths
        steps = np.array([one.points - one.unrefined for one in placed]) / lengths
        trust = _trust(wanted, steps)
        errors = np.linalg.norm(wanted - steps * trust[:, None], axis=2)
        return replace(whole, trust=trust, errors=np.nan_to_num(errors, nan=-1))

    def self_trained(self, model: KeypointModel, guesses: Sequence[KeypointSample]) -> KeypointModel:
        """Place the points on unlabelled photos, and learn from those as well as from the marked samples."""

        def place(one: KeypointSample) -> Placement:
            return place_keypoints(one.image, model, self._extractor, one.points, one.mirrored, one.outline)

        placed = list(self._map_fn(place, guesses))
        weight = GUESSES_WEIGHT / len(guesses)
        samples = [replace(one, points=own.points, weight=weight) for one, own in zip(guesses, placed, strict=True)]
        poses = [pose_by_points(self._mean, one.points, one.mirrored, self._partners) for one in samples]
        equations = reduce(add, self._equations(samples, poses))
        return replace(
            self._solved([*self._folds.values(), equations], self._shapes), trust=model.trust, errors=model.errors
        )

    def _equations(self, samples: Sequence[KeypointSample], poses: Sequence[Pose]) -> Iterator[KeypointEquations]:
        template_views, cascade_views = (max(round(total / len(samples)), 1) for total in VIEWS)
        views = max(template_views, 1 if self._aligned else 2), cascade_views
        mean = self._mean if self._aligned else None

        def equations(pair: tuple[KeypointSample, Pose]) -> KeypointEquations:
            return sample_equations(*pair, mean, self._partners, views, self._extractor, self._signed)

        return self._map_fn(equations, zip(samples, poses, strict=True))

    def _solved(self, parts: Sequence[KeypointEquations], shapes: Sequence[Points]) -> KeypointModel:
        equations, count = reduce(add, parts), len(self._indices)
        mirrored = [shape[self._partners] * (-1, 1) for shape in shapes]
        return KeypointModel(
            indices=self._indices,
            partners=self._partners,
            aligned=self._aligned,
            springs=(learn_springs(shapes),) if self._aligned else springs_by_pose([*shapes, *mirrored]),
            templates=solve_templates(equations),
            cascade=solve_cascade(equations.cascade) if self._aligned else np.zeros((0, count, DEPTH, 2), np.float32),
            signed=self._signed,
            trust=np.full(count, 1.0 if self._signed else DRAWN_TRUST),
            errors=np.zeros((0, count)),
        )


def _trust(wanted: Floats, steps: Floats) -> Floats:
    """Fit, for each point, the share of the cascade's steps that comes nearest to the wanted ones."""
    usable = np.nan_to_num(np.linalg.norm(wanted, axis=2), nan=np.inf) < OUTLYING
    power = (steps**2).sum(axis=2) * usable
    prior = TRUST_PRIOR * power.sum(axis=0) / np.maximum(usable.sum(axis=0), 1) + 1e-12
    agreement = (np.nan_to_num(wanted * steps).sum(axis=2) * usable).sum(axis=0)
    trust: Floats = np.clip((agreement + prior) / (power.sum(axis=0) + prior), 0, 1)
    return trust
