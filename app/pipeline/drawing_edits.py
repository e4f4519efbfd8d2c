"""What a person has changed in a model's drawings. The user's own files are never written."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import invert, transform
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.io.coordinates import Coordinate
from toonfit.io.inputs import MAX_DRAWINGS
from toonfit.landmarks.build import build_model
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import MAX_NAMED, Example, Model
from toonfit.landmarks.tracing.figures import trace_drawing
from toonfit.recognition.sketches.strokes import normalised, rasterized
from toonfit.store.catalogue import UnknownError
from toonfit.store.journal import Journal
from toonfit.store.provenance import Choices, PadStrokes, Point

EDITS_FILE = "drawing-edits.jsonl"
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


class Draw(Struct, tag="draw"):
    strokes: PadStrokes


class DrawingEdit(Struct):
    label: str
    edit: LeaveOut | NamePoint | RemovePoint | Draw


class DrawingView(Struct):
    """In the pixels of the figure's own picture."""

    name: str
    width: int
    height: int
    outline: list[list[float]]
    landmarks: list[list[float]]  # empty until the model has learned from it
    points: dict[str, list[float]]
    left_out: bool
    note: str


def open_edits(folder: Path) -> Journal[Choices]:
    """Each model's edits, by label. They are laid over the choices that it was first learned with."""
    return Journal(folder / EDITS_FILE, Choices)


def choices_in(model: Model) -> Choices:
    """A model does not know on which drawing a point was named, so it counts as named on all."""
    drawings = [example for example in model.examples if not example.chosen]
    points = {
        model.names[place]: {
            one.figure.name: tuple(transform(one.figure.to_source, one.landmarks[place]).tolist())
            for one in drawings
            if one.used
        }
        for place in np.flatnonzero(model.named)
    }
    return Choices({one.figure.name: one.figure.note == LEFT_OUT for one in drawings}, {}, points)


class Drawings:
    """One model's drawings: those that it was `given`, under a person's `edits`."""

    def __init__(self, model: Model, given: Choices, edits: Choices) -> None:
        self.model, self.edits = model, edits
        self._examples = {one.figure.name: one for one in model.examples if not one.chosen}
        self.names = list(dict.fromkeys([*(name for name in given.left_out if name in self._examples), *edits.pads]))
        merged = given | edits
        points = {
            name: {on: at for on, at in places.items() if on in self.names} for name, places in merged.points.items()
        }
        self.choices = Choices(
            {name: merged.left_out.get(name, False) for name in self.names},
            edits.pads,
            {name: places for name, places in points.items() if places},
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
            point: transform(invert(figure.to_source), np.array(places[name])).round(1).tolist()
            for point, places in self.choices.points.items()
            if name in places
        }
        outline = figure.outline.round(1).tolist()
        return DrawingView(name, width, height, outline, landmarks, points, self.choices.left_out[name], figure.note)

    def edited(self, edit: LeaveOut | NamePoint | RemovePoint | Draw) -> Choices:
        """The person's edits with one more, if it leaves something that can be learned."""
        match edit:
            case LeaveOut():
                self.figure(edit.drawing)
                if all((self.choices.left_out | {edit.drawing: edit.left_out}).values()):
                    raise ToonfitError("A model needs at least one drawing. Draw another before you leave this out.")
                return self.edits | Choices(left_out={edit.drawing: edit.left_out})
            case NamePoint():
                return self.edits | Choices(points=self._with_point(edit))
            case RemovePoint():
                return self.edits | Choices(points={edit.name: {}})
            case Draw():
                if len(self.names) >= MAX_DRAWINGS:
                    raise ToonfitError(f"A model takes at most {MAX_DRAWINGS} drawings.")
                name = next(name for number in count(1) if (name := f"pad {number}") not in self.names)
                _traced(name, edit.strokes)
                return self.edits | Choices(pads={name: edit.strokes})

    def stranded_points(self) -> list[str]:
        """Those named only on drawings that are left out."""
        left_out = self.choices.left_out
        return [name for name, places in self.choices.points.items() if all(map(left_out.__getitem__, places))]

    def rebuilt(self, extractor: Extractor, map_fn: MapFn) -> Model:
        """Phase I again. The model keeps the drawings that are left out, so that they can be taken back."""
        figures = list(map_fn(self.figure, self.names))
        used = [figure for figure in figures if not self.choices.left_out[figure.name]]
        if not used:
            raise ToonfitError(f"Every drawing of {self.model.label} is left out. Take one back in.")
        points = {
            figure.name: {name: at[figure.name] for name, at in self.choices.points.items() if figure.name in at}
            for figure in used
        }
        model = build_model(self.model.label, used, extractor, points=points, freedom=self.model.freedom, map_fn=map_fn)
        aside = (
            Example(replace(figure, note=LEFT_OUT), np.zeros((0, 2)), mirrored=False, used=False, score=0)
            for figure in figures
            if self.choices.left_out[figure.name]
        )
        return replace(model, examples=(*model.examples, *aside))

    def _with_point(self, edit: NamePoint) -> dict[str, dict[str, Point]]:
        figure, name = self.figure(edit.drawing), " ".join(edit.name.split())
        numbered = (own for own, named in zip(self.model.names, self.model.named, strict=True) if not named)
        if not 0 < len(name) <= MAX_NAME:
            raise ToonfitError(f"A point's name has 1 to {MAX_NAME} characters.")
        if name[-1].isdigit() and _stem(name) in map(_stem, numbered):
            raise ToonfitError(f"The model numbers its own landmarks like {name!r}. Choose another name.")
        if len(self.choices.points.keys() | {name}) > MAX_NAMED:
            raise ToonfitError(f"A model takes at most {MAX_NAMED} named points.")
        if not (0 <= edit.x <= figure.mask.shape[1] and 0 <= edit.y <= figure.mask.shape[0]):
            raise ToonfitError(f"That point is outside {edit.drawing}.")
        x, y = transform(figure.to_source, np.array([edit.x, edit.y])).tolist()
        return {name: self.choices.points.get(name, {}) | {edit.drawing: (x, y)}}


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
    return trace_drawing(name, np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGBA), np.uint8))
