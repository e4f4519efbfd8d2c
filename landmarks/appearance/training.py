"""Turning examples into the training statistics that templates are solved from."""

from collections.abc import Sequence
from dataclasses import dataclass

from toonfit.base.arrays import Floats, Ints, Mask, Points
from toonfit.base.mapping import MapFn
from toonfit.features.views import View
from toonfit.landmarks.appearance.augmentation import AugmentedViews
from toonfit.landmarks.appearance.templates import NormalEquations, normal_equations, targets_of
from toonfit.landmarks.model import Example


@dataclass(frozen=True)
class TrainingSample:
    """A mask and landmarks, and views of the image that they lie in."""

    mask: Mask
    landmarks: Points
    views: AugmentedViews
    weight: float = 1.0


@dataclass(frozen=True)
class TrainingStatistics:
    """The normal equations of the coarse templates and of the fine ones, each with a total weight of 1."""

    coarse: NormalEquations
    fine: NormalEquations


def training_sample(example: Example, views: AugmentedViews) -> TrainingSample:
    return TrainingSample(example.figure.mask, example.landmarks, views)


def training_statistics(samples: Sequence[TrainingSample], flip_order: Ints, map_fn: MapFn = map) -> TrainingStatistics:
    """Accumulate the samples' normal equations: close-ups for the fine templates, and all views for the coarse."""

    def targets(sample: TrainingSample, view: View) -> Floats:
        flipped = view.window.mirrored
        return targets_of(view, sample.mask, sample.landmarks[flip_order] if flipped else sample.landmarks)

    def equations(fine: bool) -> NormalEquations:
        pairs = [(sample, view) for sample in samples for view in (sample.views.fine if fine else sample.views.coarse)]
        views, weights = [view for _, view in pairs], [sample.weight for sample, _ in pairs]
        # Context has a direction, so it is of use only where the object is upright.
        return normal_equations(views, [targets(*pair) for pair in pairs], weights, context=fine).with_weight(1)

    fine, coarse = map_fn(equations, [True, False])
    return TrainingStatistics((fine.without_context() + coarse).with_weight(1), fine)
