"""Learning curves as tables and plots."""

import io
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toonfit.io.files import owned_folder, write_bytes
from toonfit.io.tables import write_table
from toonfit.transfer.experiments.curves import CONFIDENCE, Curve, Point
from toonfit.transfer.experiments.designs import EXPERIMENTS, LANDMARK_EXPERIMENTS

CURVES_KIND = "curves"
DRAWS_HEADER = ("class", "line", "x", "draw")  # and then the measure
_CHARTS = EXPERIMENTS | LANDMARK_EXPERIMENTS
_MEASURES = {"overlap": ("mean overlap", ".3f", 4), "error": ("median error / length", ".2%", 6)}  # format, decimals
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for colour blindness
_MARKERS = "os^Dv"


def publish_curves(output: Path, curves: Sequence[Curve]) -> None:
    """Write curves to a folder. Other experiments' files stay, so that one folder can gather several runs."""
    with owned_folder(output, CURVES_KIND) as folder:
        for curve in curves:
            write_curve(folder, curve)


def write_curve(folder: Path, curve: Curve) -> None:
    stem = f"{curve.experiment}-{curve.features}"
    decimals = _MEASURES[curve.measure][2]
    points = [(p.line, p.x, *(round(value, decimals) for value in (p.value, p.low, p.high))) for p in curve.points]
    write_table(folder / f"{stem}.csv", ["line", "x", curve.measure, "low", "high"], points)
    with rc_context({"svg.hashsalt": "toonfit", "svg.fonttype": "none"}):  # the same curve gives the same small file
        figure = _plot(curve)
        for kind, metadata in (("png", {}), ("svg", {"Date": None})):
            picture = io.BytesIO()
            figure.savefig(picture, format=kind, dpi=130, metadata=metadata)
            write_bytes(folder / f"{stem}.{kind}", picture.getvalue())
    rows = [(one.label, one.line, one.x, one.draw, round(one.value, 6)) for one in curve.measurements]
    write_table(folder / f"{stem}-draws.csv", [*DRAWS_HEADER, curve.measure], rows)


def summary_of(curve: Curve) -> list[str]:
    lines = _lines(curve)
    width = max(map(len, lines))
    return [f"{curve.experiment}: {curve.measure} by {_CHARTS[curve.experiment].axis}"] + [
        f"  {name:<{width}}  "
        + "  ".join(f"{point.x}: {point.value:{_MEASURES[curve.measure][1]}}" for point in points)
        for name, points in lines.items()
    ]


def _lines(curve: Curve) -> dict[str, list[Point]]:
    lines: dict[str, list[Point]] = {}
    for point in curve.points:
        lines.setdefault(point.line, []).append(point)
    return {name: sorted(points, key=lambda point: point.x) for name, points in lines.items()}


def _plot(curve: Curve) -> Figure:
    experiment, labels = _CHARTS[curve.experiment], curve.labels
    figure = Figure((6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    for (name, points), colour, marker in zip(_lines(curve).items(), cycle(_COLOURS), cycle(_MARKERS)):
        x, values = [point.x for point in points], [point.value for point in points]
        if len(points) > 1 and len({(point.low, point.high) for point in points}) == 1 == len(set(values)):
            marker = ""  # a level line is a reference
        axes.plot(x, values, color=colour, marker=marker, linestyle="-" if marker else "--", markersize=4, label=name)
        axes.fill_between(x, [p.low for p in points], [p.high for p in points], color=colour, alpha=0.15, linewidth=0)
    classes = labels[0] if len(labels) == 1 else f"mean of {len(labels)} classes"
    draws = len({one.draw for one in curve.measurements})
    axes.set_title(f"{experiment.title}: {classes}, {curve.features} features", fontsize=11, parse_math=False)
    axes.set(xlabel=experiment.axis, ylabel=f"{_MEASURES[curve.measure][0]}, {CONFIDENCE:.0%} band over {draws} draws")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if curve.measure == "error":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
