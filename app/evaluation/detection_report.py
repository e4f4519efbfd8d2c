"""Precision, recall and count error in words, and the precision-recall curve as a table and a plot."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from toonfit.evaluation.records import Detection, Evaluation
from toonfit.io.tables import write_table
from toonfit.progress import counted

CURVE_TABLE, CURVE_PLOT = "precision-recall.csv", "precision-recall.png"
_MOST_LINES = 10  # classes that are drawn, which is as many as matplotlib has colours
_MARKED_SCORES = (0.3, 0.7, 0.9)


def detection_summary(overall: Detection, by_class: Mapping[str, Detection]) -> Iterator[str]:
    """Describe the figures of all classes together, and of each if there are several."""
    yield f"{_rates(overall).capitalize()}, {_criterion(overall)}."
    if len(by_class) > 1:
        yield from (f"  {label}: {_rates(own)}." for label, own in by_class.items())
    sizes = (f"{name} {own.recall:.3f} of {own.objects:,}" for name, own in overall.recall_by_size.items())
    yield f"Recall by size: {', '.join(sizes)}."
    yield f"Count error: {overall.count_error:.2f} objects a photo, with a bias of {overall.count_bias:+.2f}."


def write_precision_recall(folder: Path, overall: Detection, evaluation: Evaluation, min_score: float) -> None:
    """Write the curve of all classes together, and of each if there are several."""
    classes = evaluation.detection_by_class if len(evaluation.detection_by_class) > 1 else {}
    rows = (
        [label, *point]
        for label, own in [("", overall), *classes.items()]
        for point in np.column_stack([own.curve.thresholds, own.curve.precisions, own.curve.recalls]).round(4).tolist()
    )
    write_table(folder / CURVE_TABLE, ["label", "threshold", "precision", "recall"], rows)
    _plot(overall, classes, min_score).savefig(folder / CURVE_PLOT, dpi=130)


def _plot(overall: Detection, classes: Mapping[str, Detection], min_score: float) -> Figure:
    figure = Figure((7.2 if classes else 5.8, 5.2), layout="constrained")
    axes, lines, names = figure.subplots(), [], []
    commonest = sorted(classes.items(), key=lambda pair: -pair[1].objects)[:_MOST_LINES]
    drawn = [(label, own, f"C{index}", 1.1) for index, (label, own) in enumerate(commonest)]
    for label, own, colour, width in [*drawn, ("all", overall, "black", 2)]:
        recalls, precisions = own.curve.recalls, own.curve.precisions
        kept = np.count_nonzero(own.curve.thresholds >= min_score)
        lines += axes.plot(recalls[:kept], precisions[:kept], color=colour, linewidth=width)
        names.append(f"{label} ({own.objects:,})")
        axes.plot(recalls[max(kept - 1, 0) :], precisions[max(kept - 1, 0) :], ":", color=colour, linewidth=width)
        axes.plot(own.recall, own.precision or 0, "o", color=colour, markersize=4 + 2 * width, clip_on=False, zorder=4)
    curve, marked = overall.curve, [(overall.recall, overall.precision or 0)]
    for score in _MARKED_SCORES:
        if count := np.count_nonzero(curve.thresholds >= score):
            point = curve.recalls[count - 1], curve.precisions[count - 1]
            if np.abs(np.subtract(marked, point)).max(axis=1).min() > 0.04:  # or else the numbers would overlap
                marked.append(point)
                axes.plot(*point, "o", color="black", markerfacecolor="white", markersize=5)
                axes.annotate(
                    f"{score:g}",
                    point,
                    (-4, -12),
                    textcoords="offset points",
                    fontsize=8,
                    ha="right",
                    path_effects=[withStroke(linewidth=3, foreground="white")],
                )
    title = f"{counted(overall.objects, 'true object')}, matched {_criterion(overall)}"
    key = "Full dot: this run. Hollow: other score thresholds."
    key += f" Dotted: candidates under {min_score:g}." if (curve.thresholds < min_score).any() else ""
    axes.set_title(f"{title}\n{key}", fontsize=9)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if classes:
        for text in figure.legend(lines, names, loc="outside right center", frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def _rates(own: Detection) -> str:
    precision = "nothing found" if own.precision is None else f"precision {own.precision:.3f}"
    counts = f"{own.right:,} right, {own.instances - own.right:,} false, {own.objects - own.right:,} missed"
    return f"{precision}, recall {own.recall:.3f} ({counts})"


def _criterion(own: Detection) -> str:
    return "at an IoU of 0.5" + (" (of boxes, where the truth has no outline)" if own.by_box else "")
