"""What a person has changed in a model's drawings. The user's own files are never written."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import TypeAlias

import cv2
import numpy as np
from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import invert, transform
from toonfit.io.coordinates import Coordinate
from toonfit.io.inputs import MAX_DRAWINGS
from toonfit.landmarks.build import OUTLIER_NOTE
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import MAX_NAMED, Example, Model
from toonfit.landmarks.shape.inheritance import with_landmarks_of
from toonfit.landmarks.tracing.figures import trace_drawing
from toonfit.pipeline.learner import Learner, marks_in
from toonfit.recognition.sketches.strokes import normalised, rasterized
from toonfit.store.catalogue import UnknownError
from toonfit.store.provenance import Choices
from toonfit.store.results_schema import Point
from toonfit.store.review_schema import PadStrokes

LEFT_OUT = "left out in review"  # the note of such a drawing in a model
PAD_SIDE = 640  # pixels of the picture that is made of a pad's strokes
PAD_PEN = 0.008  # of that side
MAX_NAME = 60  # characters


class LeaveOut(Struct, tag="leave out"):
    drawing: str
    left_out: bool


class NamePoint(Struct, tag="point"):
    drawing: str
    name: str
    x: Coordinate  # in the picture that the page shows
    y: Coordinate


class RemovePoint(Struct, tag="remove point"):
    name: str
    drawing: str | None = None  # or else from all


class RenamePoint(Struct, tag="rename point"):
    name: str
    to: str


class Draw(Struct, tag="draw"):
    strokes: PadStrokes


DrawingChange: TypeAlias = LeaveOut | NamePoint | RemovePoint | RenamePoint | Draw


class DrawingEdit(Struct):
    label: str
    edit: DrawingChange


class DrawingView(Struct):
    """A drawing as the page shows it, in the pixels of the figure's own picture."""

    name: str
    width: int
    height: int
    outline: list[list[float]]
    landmarks: list[list[float]]  # empty until the model has learned from it
    points: dict[str, list[float]]
    left_out: bool
    note: str


def choices_in(model: Model) -> Choices:
    """Read from a model which drawings it leaves out, and where its points were marked."""
    marks = marks_in(model)
    points = {name: {on: own[name] for on, own in marks.items() if name in own} for name in model.named_order}
    return Choices({one.figure.name: one.figure.note == LEFT_OUT for one in model.drawings}, {}, points)


class Drawings:
    """One model's drawings: those that it was `given`, under a person's `edits`."""

    def __init__(self, model: Model, given: Choices, edits: Choices) -> None:
        self.model, self.edits = model, edits
        self._examples = {one.figure.name: one for one in model.drawings}
        self.names = list(dict.fromkeys([*(name for name in given.left_out if name in self._examples), *edits.pads]))
        merged = given | edits
        # A model may have a point that none of its drawings marks any more. It stays until it is removed.
        self._unmarked = [name for name, marks in given.points.items() if not marks and name not in edits.points]
        points = {
            name: {on: at for on, at in marks.items() if on in self.names} for name, marks in merged.points.items()
        }
        self.choices = Choices(
            {name: merged.left_out.get(name, False) for name in self.names},
            edits.pads,
            {name: points[name] for name in (*merged.order, *points) if points.get(name)},
        )

    def figure(self, name: str) -> Figure:
        if name not in self.names:
            raise UnknownError(f"{name} is not one of the drawings of {self.model.label}.")
        if name in self.edits.pads:
            return _traced(name, self.edits.pads[name])
        figure = self._examples[name].figure
        return replace(figure, note="") if figure.note == LEFT_OUT else figure

    def view(self, name: str) -> DrawingView:
        figure, example = self.figure(name), self._examples.get(name)
        height, width = figure.mask.shape
        learned = example and example.used and np.array_equal(example.figure.mask, figure.mask)
        landmarks = example.landmarks[~self.model.named].round(1).tolist() if example and learned else []
        points = {
            point: transform(invert(figure.to_source), np.array(marks[name])).round(1).tolist()
            for point, marks in self.choices.points.items()
            if name in marks
        }
        outline = figure.outline.round(1).tolist()
        note = figure.note + (". Name a point on it, and it is used." if figure.note == OUTLIER_NOTE else "")
        return DrawingView(name, width, height, outline, landmarks, points, self.choices.left_out[name], note)

    def edited(self, edit: DrawingChange) -> Choices:
        """Add one edit to the person's, refusing any that would leave nothing to learn from."""
        match edit:
            case LeaveOut():
                self.figure(edit.drawing)
                if all((self.choices.left_out | {edit.drawing: edit.left_out}).values()):
                    raise ToonfitError("A model needs at least one drawing. Draw another before you leave this out.")
                return self.edits | Choices(left_out={edit.drawing: edit.left_out})
            case NamePoint():
                return self.edits | Choices(points=self._with_point(edit))
            case RemovePoint():
                marks = self.choices.points.get(edit.name, {}) if edit.drawing else {}
                return self.edits | Choices(points={edit.name: {on: marks[on] for on in marks if on != edit.drawing}})
            case RenamePoint():
                name = self._checked_name(edit.to)
                if edit.name not in self.choices.points:
                    raise ToonfitError(f"No point is named {edit.name!r}.")
                if name in self.choices.points:
                    raise ToonfitError(f"Another point is named {name!r} already.")
                order = [name if own == edit.name else own for own in self.choices.points]
                return self.edits | Choices(points={edit.name: {}, name: self.choices.points[edit.name]}, order=order)
            case Draw():
                if len(self.names) >= MAX_DRAWINGS:
                    raise ToonfitError(f"A model takes at most {MAX_DRAWINGS} drawings.")
                name = next(name for number in count(1) if (name := f"pad {number}") not in self.names)
                _traced(name, edit.strokes)
                return self.edits | Choices(pads={name: edit.strokes})

    def stranded_points(self) -> list[str]:
        """The new points that are marked only on drawings that are left out, and so cannot be learned."""
        left_out, points = self.choices.left_out, self.choices.points
        return [name for name in points if name not in self.model.names and all(left_out[on] for on in points[name])]

    def rebuilt(self, learner: Learner) -> Model:
        """Run phase I on the choices. The model keeps the drawings that are left out, so that they can come back."""
        figures = list(learner.map_fn(self.figure, self.names))
        used = [figure for figure in figures if not self.choices.left_out[figure.name]]
        if not used:
            raise ToonfitError(f"Every drawing of {self.model.label} is left out. Take one back in.")
        points = {
            figure.name: {name: at[figure.name] for name, at in self.choices.points.items() if figure.name in at}
            for figure in used
        }
        model = learner.rebuilt(self.model, used, points, [*self.choices.points, *self._unmarked])
        aside = (self._left_out(figure, model) for figure in figures if self.choices.left_out[figure.name])
        return replace(model, examples=(*model.drawings, *aside, *model.photos))

    def _left_out(self, figure: Figure, model: Model) -> Example:
        known = self._examples.get(figure.name)
        if not (known and np.array_equal(known.figure.mask, figure.mask) and model.numbering == self.model.numbering):
            known = Example(figure, np.zeros((0, 2)), mirrored=False)
        return replace(with_landmarks_of(known, self.model, model), figure=replace(figure, note=LEFT_OUT), used=False)

    def _checked_name(self, typed: str) -> str:
        name = point_name(typed)
        numbered = (own for own, named in zip(self.model.names, self.model.named, strict=True) if not named)
        if name[-1].isdigit() and _stem(name) in map(_stem, numbered):
            raise ToonfitError(f"The model numbers its own landmarks like {name!r}. Choose another name.")
        return name

    def _with_point(self, edit: NamePoint) -> dict[str, dict[str, Point]]:
        figure, name = self.figure(edit.drawing), self._checked_name(edit.name)
        if len(self.choices.points.keys() | {name}) > MAX_NAMED:
            raise ToonfitError(f"A model takes at most {MAX_NAMED} named points.")
        if not (0 <= edit.x <= figure.mask.shape[1] and 0 <= edit.y <= figure.mask.shape[0]):
            raise ToonfitError(f"That point is outside {edit.drawing}.")
        x, y = transform(figure.to_source, np.array([edit.x, edit.y])).tolist()
        marks = self.choices.points.get(name, {})
        if name not in self.edits.points:  # version 1, whose drawings have no content id, stored guesses as marks
            marks = {on: at for on, at in marks.items() if self.figure(on).content}
        return {name: marks | {edit.drawing: (x, y)}}


def point_name(typed: str) -> str:
    """Tidy the spaces of a name that a person typed, and check its length."""
    if not 0 < len(name := " ".join(typed.split())) <= MAX_NAME:
        raise ToonfitError(f"A point's name has 1 to {MAX_NAME} characters.")
    return name


def difference(before: Choices, after: Choices) -> str:
    """Say in a few words what one edit of the drawings did."""
    if pads := after.pads.keys() - before.pads.keys():
        return f"drawing {min(pads)}"
    if flipped := [name for name, out in after.left_out.items() if out != before.left_out.get(name, False)]:
        return f"leaving out {flipped[0]}" if after.left_out[flipped[0]] else f"taking {flipped[0]} back in"
    gone, new = before.points.keys() - after.points.keys(), after.points.keys() - before.points.keys()
    if gone or new:
        verb = "renaming" if gone and new else "removing" if gone else "naming"
        return f"{verb} the point {min(gone or new)}"
    moved = (name for name, marks in after.points.items() if marks != before.points[name])
    return next((f"the change to the point {name}" for name in moved), "an edit that changed nothing")


def _stem(name: str) -> str:
    return re.sub(r"\d+$", "", name)


def _traced(name: str, strokes: PadStrokes) -> Figure:
    return _traced_once(name, tuple(map(tuple, strokes)))


@lru_cache(MAX_DRAWINGS)  # every edit shows all the drawings again
def _traced_once(name: str, strokes: tuple[tuple[Point, ...], ...]) -> Figure:
    arrays = [np.array(stroke, float) for stroke in strokes]
    if not np.ptp(np.vstack(arrays), axis=0).all():
        raise ToonfitError("The pad holds no shape. Draw the thing's outline.")
    grey = rasterized(normalised(arrays), PAD_SIDE, PAD_PEN)
    figure = trace_drawing(name, np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGBA), np.uint8))
    return replace(figure, insisted=True)  # a bare sketch looks unlike other drawings, but it was drawn for this model
