"""Landmark errors in words and tables, and as ellipses on the mean shape."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from toonfit.base.arrays import Floats
from toonfit.evaluation.landmarks import Comparison, stacked
from toonfit.evaluation.records import LandmarkScores
from toonfit.io.tables import write_table
from toonfit.progress import counted
from toonfit.transfer.experiments.landmark_errors import FEWEST_SPECIMENS, PCK_THRESHOLDS, errors_on_mean_shape

LANDMARKS_FILE, POINTS_FILE, ELLIPSES_FILE = "landmarks.csv", "points.csv", "ellipses.png"
COVERAGE = 0.95  # of a Gaussian, by its ellipse
_MAGNIFICATIONS = (1, 2, 5, 10, 20)
_WIDEST = 0.06  # of the length: errors are magnified until most ellipses reach this far, and no further
_NAMES_SHOWN = 5


def landmark_summary(label: str, scores: LandmarkScores) -> Iterator[str]:
    """Describe one model's landmark figures."""
    overall, missed = scores.overall, sum(not one.found for one in scores.objects)
    yield (
        f"Landmark error of {label}: median {overall.median:.2%} of the length ({overall.median_pixels:.1f} pixels), "
        f"mean {overall.mean:.2%}, on {counted(len(scores.objects), 'object')}, {missed:,} missed."
    )
    yield "PCK: " + ", ".join(f"{share:.3f} within {limit:.0%}" for limit, share in overall.pck.items()) + "."
    worst = max(scores.each, key=lambda one: one.median or 0)
    yield f"The worst landmark is {worst.name}, with a median of {worst.median or 0:.2%}."
    if scores.repeatability is None:
        yield f"Procrustes repeatability: needs {FEWEST_SPECIMENS} unlike specimens with every point marked."
    else:
        yield f"Procrustes repeatability: {scores.repeatability:.3f} on {counted(scores.specimens, 'specimen')}."
    if scores.paired_by_order:
        pairs = [f"{name} as {own}" for name, own in scores.paired_by_order.items()]
        yield f"The names differ, so the points were paired in order: {_some(pairs)}."
    if scores.unscored:
        yield f"Left out true points that {label} does not have: {_some(scores.unscored)}."


def write_landmark_report(
    folder: Path, scores: Mapping[str, LandmarkScores], compared: Mapping[str, Sequence[Comparison]]
) -> None:
    """Write a table of the landmarks, a table of every point, and the picture of the ellipses."""
    header = ["label", "landmark", "points", "missed", "median", "mean", "median_pixels", "mean_pixels"]
    rows = (
        [
            label,
            one.name,
            one.points,
            one.missed,
            *_rounded(one.median, one.mean, one.median_pixels, one.mean_pixels, *map(one.pck.get, PCK_THRESHOLDS)),
        ]
        for label, own in scores.items()
        for one in own.each
    )
    write_table(folder / LANDMARKS_FILE, header + [f"pck_{limit:g}" for limit in PCK_THRESHOLDS], rows)
    header = ["image", "object", "label", "landmark", "true_x", "true_y", "x", "y", "error_pixels", "error"]
    rows = (
        [one.image, one.number, label, landmark.name, *_rounded(*true, *found, pixels, pixels / one.length)]
        for label, own in scores.items()
        for one, errors in zip(compared[label], own.objects, strict=True)
        for landmark, true, found, pixels in zip(own.each, one.true, one.found, errors.pixels, strict=True)
        if pixels is not None
    )
    write_table(folder / POINTS_FILE, header, rows)
    ellipses_figure(scores, compared).savefig(folder / ELLIPSES_FILE, dpi=130)


def ellipses_figure(scores: Mapping[str, LandmarkScores], compared: Mapping[str, Sequence[Comparison]]) -> Figure:
    """Draw each model's mean true shape, with every error as a dot and their Gaussian as an ellipse."""
    figure = Figure((8, 6 * len(scores)), layout="constrained")
    for axes, (label, own) in zip(figure.subplots(len(scores), squeeze=False)[:, 0], scores.items(), strict=True):
        mean, errors = errors_on_mean_shape(*stacked(compared[label]))
        clouds = [cloud[np.isfinite(cloud).all(axis=1)] for cloud in errors.swapaxes(0, 1)]
        reach = np.median([np.linalg.norm(cloud, axis=1).max(initial=0) for cloud in clouds])
        zoom = max((times for times in _MAGNIFICATIONS if times * reach <= _WIDEST), default=1)
        for index, (landmark, centre, cloud) in enumerate(zip(own.each, mean, clouds, strict=True)):
            if np.isfinite(centre).all():
                dots, colour = centre + zoom * cloud, f"C{index % 10}"  # matplotlib's cycle of ten
                axes.plot(*dots.T, ".", color=colour, markersize=5, alpha=0.6, markeredgewidth=0)
                axes.plot(*centre, "+", color=colour, markersize=9, markeredgewidth=1.5)
                axes.annotate(landmark.name, centre, (6, 6), textcoords="offset points", fontsize=8, parse_math=False)
                if len(dots) >= FEWEST_SPECIMENS:
                    axes.add_patch(_ellipse(dots, colour))
                    axes.plot(*np.transpose([centre, dots.mean(axis=0)]), color=colour, linewidth=0.7)  # the bias
        found = f"{sum(one.found for one in own.objects):,} found of {counted(len(own.objects), 'object')}"
        magnified = f", magnified {zoom} times" if zoom > 1 else ""
        key = (
            f"+ is the mean true shape. Dots are errors{magnified}; an ellipse holds {COVERAGE:.0%} of their Gaussian."
        )
        axes.set_title(f"Landmark errors of {label}: {found}\n{key}", fontsize=10, parse_math=False)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel="share of length")
        axes.margins(0.06)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _ellipse(dots: Floats, colour: str) -> Ellipse:
    variances, directions = np.linalg.eigh(np.cov(dots.T))
    minor, major = 2 * np.sqrt(-2 * np.log(1 - COVERAGE) * variances.clip(0))  # chi-squared, two degrees of freedom
    angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    return Ellipse(tuple(dots.mean(axis=0)), major, minor, angle=angle, fill=False, color=colour, zorder=3)


def _rounded(*values: float | None) -> list[object]:
    return [None if value is None or np.isnan(value) else round(float(value), 5) for value in values]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
