"""What is in a model, as data and as a picture."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from toonfit.base.arrays import Affine, Pixels, Points
from toonfit.base.geometry import transform
from toonfit.features.maps import FeatureSpec
from toonfit.io.paths import StrPath
from toonfit.landmarks.model import Example, Model, NegativeExample
from toonfit.store.model_file import ModelSource, as_model
from toonfit.viz.overlay import landmark_colours
from toonfit.viz.sheets import check_picture, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 5
MOST_PANELS = 40  # of drawings, and of photos: more would make the picture too long to look at
DEVIATIONS = 2  # how far each way of varying is shown
TAKEN = {
    "drawing": "a drawing or cut-out",
    "outline": "a photo, by its outline",
    "box": "a photo, by its box",
    "points": "a photo, by its points",
    "hull": "a photo: the region of its points",
    "middle": "a photo: the object in its middle",
}


class ExampleSummary(Struct, frozen=True):
    """A drawing or a chosen photo, in the pixels of its file."""

    file: str
    used: bool
    note: str
    mirrored: bool
    score: float
    outline: list[list[list[float]]]  # rings
    landmarks: list[list[float]]
    taken: str  # "drawing", or how the object was found in a photo: see `TAKEN`


class NegativeSummary(Struct, frozen=True):
    """A photo without the object or, with an outline in its file's pixels, one thing that is not the object."""

    file: str
    used: bool
    outline: list[list[list[float]]]  # rings


class LandmarkSummary(Struct, frozen=True):
    name: str
    on_contour: bool
    named: bool  # by the user
    error: float | None  # the cross-validated median, as a share of the length, given several landmarked photos


class ModelSummary(Struct, frozen=True):
    """What `inspect` tells of a model."""

    label: str
    features: FeatureSpec
    upright: bool
    mirror: bool
    symmetric: bool
    landmarks: list[LandmarkSummary]
    drawings: list[ExampleSummary]  # the examples, photos among them
    photos: list[ExampleSummary]  # those that phase II chose
    negatives: list[NegativeSummary]


def inspect(model: ModelSource, output: StrPath | None = None) -> ModelSummary:
    """Describe a model's landmarks and examples, and draw them if asked.

    Parameters
    ----------
    model : Model or path
        The model, or its file.
    output : path, optional
        A PNG to draw the mean shape, its modes, the drawings, the photos and the negatives in.

    Returns
    -------
    ModelSummary
        What ``toonfit inspect --json`` prints. Coordinates are in the pixels of each example's file.

    Raises
    ------
    ToonfitError
        If the model cannot be loaded, or `output` is a picture that toonfit did not make.

    Examples
    --------
    >>> import toonfit
    >>> summary = toonfit.inspect("cup.toonfit")
    >>> summary.label, summary.features.kind
    ('cup', 'classic')
    """
    model = as_model(model)
    if output is not None:
        _draw(model, output)
    errors = model.held_out_errors()
    medians = [round(float(np.median(errors[name])), 5) if name in errors else None for name in model.names]
    flags = zip(model.names, model.on_contour.tolist(), model.named.tolist(), medians, strict=True)
    return ModelSummary(
        model.label,
        model.features,
        not model.freedom.turns,
        model.freedom.mirrors,
        bool(model.symmetric),
        [LandmarkSummary(*landmark) for landmark in flags],
        [_summary(example) for example in model.drawings],
        [_summary(example) for example in model.photos],
        [
            NegativeSummary(one.name, one.used, [_in_source(one.to_source, ring) for ring in one.outline])
            for one in model.negatives
        ],
    )


def _in_source(to_source: Affine, points: Points) -> list[list[float]]:
    rounded: list[list[float]] = transform(to_source, points).astype(float).round(2).tolist()
    return rounded


def _summary(example: Example) -> ExampleSummary:
    figure = example.figure
    outline, landmarks = (_in_source(figure.to_source, points) for points in (figure.outline, example.landmarks))
    used, mirrored, score = bool(example.used), bool(example.mirrored), round(float(example.score), 4)
    taken = "drawing" if figure.drawn else figure.taken or "chosen"
    return ExampleSummary(figure.name, used, figure.note, mirrored, score, [outline], landmarks, taken)


def _draw(model: Model, output: StrPath) -> None:
    check_picture(output)
    parts: dict[str, Sequence[Example | NegativeExample]] = {
        "Examples": model.drawings,
        "Photos that phase II chose": model.photos,
        "What it is not": model.negatives,
    }
    parts = {title: examples for title, examples in parts.items() if examples}
    rows = [1, *(math.ceil(min(len(examples), MOST_PANELS) / COLUMNS) for examples in parts.values())]
    page = new_figure(3 * COLUMNS, 3 * sum(rows))
    page.set_layout_engine("constrained")
    top, *sections = page.subfigures(len(rows), squeeze=False, height_ratios=rows).flat
    top.suptitle(f"{model.label}: the mean shape and how it varies", fontweight="bold", parse_math=False)
    _draw_shape(list(top.subplots(1, COLUMNS)), model)
    for section, count, (title, examples) in zip(sections, rows[1:], parts.items(), strict=True):
        shown = f" (the first {MOST_PANELS} of {len(examples)})" if len(examples) > MOST_PANELS else ""
        section.suptitle(title + shown, fontweight="bold")
        for axes, example in zip(section.subplots(count, COLUMNS, squeeze=False).flat, examples, strict=False):
            if isinstance(example, Example):
                _draw_example(axes, example, model)
            else:
                _draw_negative(axes, example)
    for axes in page.axes:
        axes.set_axis_off()
    save_figure(page, output)


def _draw_shape(panels: Sequence["Axes"], model: Model) -> None:
    mean = model.shape.mean
    for axes in panels:
        axes.set_aspect("equal")
        axes.invert_yaxis()
    panels[0].plot(*mean[model.shape.edges].T, color="0.88", linewidth=0.5)
    _draw_ring(panels[0], mean[model.on_contour], "black")
    _draw_landmarks(panels[0], mean, model)
    panels[0].set_title(f"{len(mean)} landmarks and their links", fontsize=10)
    for number, (axes, mode) in enumerate(zip(panels[1:], model.shape.modes, strict=False), 1):
        for step, colour in ((0, "0.75"), (-DEVIATIONS, "tab:blue"), (DEVIATIONS, "tab:orange")):
            _draw_ring(axes, (mean + step * mode)[model.on_contour], colour)
        axes.set_title(f"Mode {number}, ±{DEVIATIONS} standard deviations", fontsize=10)


def _draw_example(axes: "Axes", example: Example, model: Model) -> None:
    figure = example.figure
    _draw_ring(axes, figure.outline, "gold" if example.used else "red")
    if example.used:
        _draw_landmarks(axes, example.landmarks, model)
    remark = " (left out)" if not example.used else " (mirrored)" if example.mirrored else ""
    how = f"\n{TAKEN[figure.taken]}" if figure.taken else ""
    _draw_picture(axes, figure.image, figure.name, remark + how)


def _draw_negative(axes: "Axes", negative: NegativeExample) -> None:
    for ring in negative.outline:
        _draw_ring(axes, ring, "red")
    _draw_picture(axes, negative.image, negative.name, "" if negative.used else " (left out)")


def _draw_picture(axes: "Axes", image: Pixels, name: str, remark: str) -> None:
    height, width = image.shape[:2]
    axes.imshow(image, extent=(0, width, height, 0))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_title((name if len(name) <= 26 else f"…{name[-25:]}") + remark, fontsize=10, parse_math=False)


def _draw_ring(axes: "Axes", ring: Points, colour: str) -> None:
    axes.plot(*np.vstack([ring, ring[:1]]).T, color=colour, linewidth=1.5)


def _draw_landmarks(axes: "Axes", points: Points, model: Model) -> None:
    colours = np.divide(landmark_colours(len(points)), 255)
    axes.scatter(
        points[:, 0], points[:, 1], np.where(model.named, 45, 14), colours, edgecolors="0.1", linewidths=0.4, zorder=3
    )
    for index in np.flatnonzero(model.named):
        label = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        axes.text(points[index, 0], points[index, 1], f"  {model.names[index]}", size=8, bbox=label, parse_math=False)
