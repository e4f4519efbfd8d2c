"""Scoring found landmarks against a person's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Mask
from toonfit.base.errors import ToonfitError
from toonfit.evaluation.records import LandmarkError, LandmarkScores, ObjectErrors
from toonfit.io.landmark_formats import MarkedObject, MarkedPicture, Position
from toonfit.io.landmark_formats.semilandmarks import curves_among, curves_to_resample, with_semilandmarks
from toonfit.store.results import InstanceResult, Results
from toonfit.transfer.experiments import landmark_errors

NamedPoints = Mapping[str, Position | None]

_NUMBERED = re.compile(r"(?:LM?)?\d+")  # names that say no more than a point's position in the order


class Comparison(NamedTuple):
    """One true object's points and the found ones, as (landmarks, 2) with NaN for none."""

    image: str
    number: int  # among the photo's true objects, from 1
    length: float
    true: Floats
    found: Floats


@dataclass(frozen=True)
class LandmarkScorer:
    """Compares the landmarks of one model with those of a truth."""

    names: Mapping[str, str]  # the model's name for each of the truth's that is scored
    unscored: list[str]  # the truth's other names
    curves: Mapping[str, int]  # the number of points that the model has on each curve
    resampled: list[str]  # the curves on which the truth has another number

    @classmethod
    def of(cls, truth: Sequence[MarkedObject], names: Sequence[str], named: Sequence[str]) -> "LandmarkScorer":
        """Pair the truth's names with a model's `names`, whatever their case.

        If none pair and one side merely numbers its points, they pair in order with the model's `named` ones.
        """
        curves = {curve: len(points) for curve, points in curves_among(named).items()}
        curves = {curve: count for curve, count in curves.items() if any(curve in one.curves for one in truth)}
        resampled = curves_to_resample(truth, curves)
        each = [with_semilandmarks(one, curves, resampled) for one in truth]
        listed = list(dict.fromkeys(name for points in each for name in points))
        spellings = {name.casefold(): name for name in names if name not in listed} | {name: name for name in names}
        paired = {name: own for name in listed if (own := spellings.get(name) or spellings.get(name.casefold()))}
        numbered = any(all(map(_NUMBERED.fullmatch, side)) for side in (listed, named))
        if not paired and numbered and len(listed) == len(named):
            paired = dict(zip(listed, named, strict=True))
        marked = {name for points in each for name, point in points.items() if point is not None}
        strange = dict.fromkeys(curve for one in truth for curve in one.curves if curve not in curves)
        return cls(
            {name: own for name, own in paired.items() if name in marked},
            [*(name for name in listed if name in marked and name not in paired), *strange],
            curves,
            resampled,
        )

    def compare(self, image: str, truth: Sequence[MarkedObject], found: Sequence[NamedPoints]) -> list[Comparison]:
        """Pair a photo's true objects with its instances. One without a length or a scored point is left out."""
        kept = []
        for number, one in enumerate(truth, 1):
            points = with_semilandmarks(one, self.curves, self.resampled)
            true, length = _array(points, self.names), landmark_errors.length_of(_array(points, points))
            if length and np.isfinite(true).any():
                kept.append((number, length, true))
        if not kept:
            return []
        offered = np.reshape([_array(one, self.names.values()) for one in found], (len(found), len(self.names), 2))
        _, lengths, wanted = zip(*kept, strict=True)
        matched = landmark_errors.match_by_position(offered, np.array(wanted), lengths)
        return [Comparison(image, *one, own) for one, own in zip(kept, matched, strict=True)]

    def scores(self, compared: Sequence[Comparison]) -> LandmarkScores:
        """Sum up one comparison or more."""
        found, true, lengths = stacked(compared)
        errors = landmark_errors.relative_errors(found, true, lengths)
        pixels = errors * lengths[:, None]
        missed = np.isfinite(errors) & np.isnan(found[..., 0])
        objects = [
            ObjectErrors(one.image, one.number, one.length, bool(np.isfinite(one.found).any()), _listed(row))
            for one, row in zip(compared, pixels, strict=True)
        ]
        each = [
            _summary(name, errors[:, index], pixels[:, index], missed[:, index])
            for index, name in enumerate(self.names.values())
        ]
        by_order = {name: own for name, own in self.names.items() if name.casefold() != own.casefold()}
        repeatability, specimens = landmark_errors.repeatability(found, true)
        overall = _summary("all", errors, pixels, missed)
        return LandmarkScores(overall, each, objects, repeatability, specimens, by_order, self.unscored)


def compare_results(
    run: Results, marks: Mapping[str, MarkedPicture], classes: Mapping[str, str]
) -> dict[str, tuple[LandmarkScorer, list[Comparison]]]:
    """Compare each model's landmarks with the true ones of its class. Models that share none with them are left out."""

    def meant_for(label: str, objects: Iterable[MarkedObject]) -> list[MarkedObject]:
        return [one for one in objects if one.label is None or not classes or classes.get(one.label) == label]

    every = [one for record in marks.values() for one in record.objects]
    scorers = {
        label: LandmarkScorer.of(meant_for(label, every), model.names, model.named_order)
        for label, model in run.models().items()
        if not classes or label in classes.values()
    }
    if not (scorers := {label: scorer for label, scorer in scorers.items() if scorer.names}):
        named = ", ".join(name for model in run.models().values() for name in model.named_order)
        raise ToonfitError(
            f"The truth's landmarks, such as {next(iter(every[0].points or every[0].curves))!r}, are not the model's. "
            + (f"It names: {named}." if named else "Learn it with --landmarks.")
        )
    compared: dict[str, list[Comparison]] = {label: [] for label in scorers}
    for result in run:
        if result.image in marks and result.error is None:
            truth = marks[result.image].in_pixels(result.width, result.height)
            for label, scorer in scorers.items():
                found = [points_of(one) for one in result.instances if one.label == label]
                compared[label] += scorer.compare(result.image, meant_for(label, truth), found)
    if not any(compared.values()):
        raise ToonfitError("No readable photo has an object with two true points, which its length needs.")
    return {label: (scorers[label], own) for label, own in compared.items() if own}


def errors_by_photo(scores: Iterable[LandmarkScores]) -> dict[str, float]:
    """Give each photo's mean error, as a share of length."""
    errors: dict[str, list[float]] = defaultdict(list)
    for one in (one for own in scores for one in own.objects):
        errors[one.image] += [pixels / one.length for pixels in one.pixels if pixels is not None]
    return {image: float(np.mean(own)) for image, own in errors.items()}


def points_of(instance: InstanceResult) -> NamedPoints:
    return {point.name: (point.x, point.y) for point in instance.landmarks}


def stacked(compared: Sequence[Comparison]) -> tuple[Floats, Floats, Floats]:
    """Give the found points, the true points and the lengths."""
    found, true, lengths = zip(*((one.found, one.true, one.length) for one in compared), strict=True)
    return np.array(found), np.array(true), np.array(lengths)


def _array(points: NamedPoints, names: Iterable[str]) -> Floats:
    return np.array([points.get(name) or (np.nan, np.nan) for name in names], float).reshape(-1, 2)


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _summary(name: str, errors: Floats, pixels: Floats, missed: Mask) -> LandmarkError:
    marked = np.isfinite(errors)
    if not marked.any():
        return LandmarkError(name, 0, 0, None, None, None, None, {})
    averages = (float(average(one[marked])) for one in (errors, pixels) for average in (np.median, np.mean))
    pck = {limit: float(np.mean(errors[marked] <= limit)) for limit in landmark_errors.PCK_THRESHOLDS}
    median, mean, median_pixels, mean_pixels = averages
    return LandmarkError(name, int(marked.sum()), int(missed.sum()), median, mean, median_pixels, mean_pixels, pck)
