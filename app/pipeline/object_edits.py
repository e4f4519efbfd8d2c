"""What each of a person's edits does to the objects of a photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
import shapely
from msgspec import UNSET, Meta, Struct
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.base.polygons import Area, area_of
from toonfit.io.coordinates import Coordinate
from toonfit.landmarks.model import Model
from toonfit.pipeline.assistant import NO_CLICKS, Assistant
from toonfit.pipeline.polygons import SLIVER, drawn_area, outline_of, overlap
from toonfit.store.corrections import HIDDEN, PLACED, box_of
from toonfit.store.results import InstanceResult, LandmarkResult, PhotoResult
from toonfit.store.results_schema import Box, Point, Ring

SUREST_GUESS = 0.99  # the most confidence of a model's landmark in a correction, which tells it from a placed one
SAME_POSE = 0.8  # the IoU with its earlier outline under which an object's landmarks are registered anew

ObjectIndex: TypeAlias = Annotated[int, Meta(ge=0)]  # of an object among the photo's
Outline: TypeAlias = Annotated[list[Ring], Meta(min_length=1)]


class _OfObject(Struct):
    is_new: ClassVar[bool] = False
    object: ObjectIndex


class _NewObject(Struct):
    is_new: ClassVar[bool] = True
    label: str


class MoveLandmark(_OfObject, tag="landmark"):
    name: str
    x: Coordinate
    y: Coordinate
    hidden: bool = False


class SetOutline(_OfObject, tag="outline"):
    outline: Outline


class Lasso(_OfObject, tag="lasso"):
    """A loop that misses its object acts on the one that it lies on."""

    ring: Ring
    add: bool  # or else cut


class MendOutline(_OfObject, tag="mend"):
    point: Point  # of a part to cut, if it is inside the outline, or else of one to add


class Relabel(_OfObject, tag="label"):
    label: str


class RemoveObject(_OfObject, tag="remove"):
    pass


class AddObject(_NewObject, tag="add"):
    outline: Outline


class ClickObject(_NewObject, tag="click"):
    point: Point
    corner: Point | None = None  # with it, the two span a box round the object


class TakeCandidate(_NewObject, tag="take"):
    box: Box  # of one of the photo's doubtful candidates


Addition: TypeAlias = AddObject | ClickObject | TakeCandidate
Change: TypeAlias = MoveLandmark | SetOutline | Lasso | MendOutline | Relabel | RemoveObject | Addition


@dataclass(frozen=True)
class ObjectEditor:
    path: Path
    photo: PhotoResult
    models: Mapping[str, Model]
    assistant: Assistant | None
    clicks: bool  # whether the edge tracer may be used

    def apply(self, instances: list[InstanceResult], edit: Change) -> tuple[list[InstanceResult], int | None]:
        """Give the objects after an edit, and the index of the one that it made or changed, unless that is gone."""
        if isinstance(edit, Addition):
            return [*instances, self._new(edit)], len(instances)
        if edit.object >= len(instances):
            raise ToonfitError("The photo has no such object.")
        index, one = edit.object, instances[edit.object]
        match edit:
            case MoveLandmark():
                changed: InstanceResult | None = self._with_landmark(one, edit)
            case SetOutline():
                changed = self._with_area(one, self._drawn(edit.outline))
            case Lasso():
                loop = self._drawn([edit.ring])
                index = _object_under(loop, instances, index)
                changed = self._with_part(instances[index], loop, edit.add)
            case MendOutline():
                area = area_of(one.outline)
                part = self._clicking().part_at(self.path, edit.point, area)
                changed = self._with_part(one, part, not area.contains(shapely.Point(edit.point)))
            case Relabel():
                blank = replace(one, label=edit.label, landmarks=[], category=UNSET, category_score=UNSET)
                changed = one if edit.label == one.label else self._registered(blank)
            case RemoveObject():
                changed = None
        return [*instances[:index], *filter(None, [changed]), *instances[index + 1 :]], index if changed else None

    def _new(self, edit: Addition) -> InstanceResult:
        if isinstance(edit, AddObject):
            outline = outline_of(self._drawn(edit.outline))
        elif isinstance(edit, TakeCandidate):
            outline = self._traced(edit)
        else:
            outline = outline_of(self._clicking().object_at(self.path, edit.point, edit.corner))
        return self._registered(InstanceResult(edit.label, 1.0, False, box_of(outline), outline, []))

    def _traced(self, edit: TakeCandidate) -> list[Ring]:
        rough = next((one for one in self.photo.unreported if (one.label, one.box) == (edit.label, edit.box)), None)
        if rough is None:
            raise ToonfitError("The photo has no such candidate.")
        if not (self.assistant and self.clicks and self._model(edit.label).has_border and self.path.exists()):
            return rough.outline
        return outline_of(self.assistant.object_like(self.path, rough.outline)) or rough.outline

    def _drawn(self, outline: Sequence[Ring]) -> Area:
        return drawn_area(outline, (self.photo.width, self.photo.height))

    def _clicking(self) -> Assistant:
        if not (self.assistant and self.clicks):
            raise ToonfitError(NO_CLICKS)
        return self.assistant

    def _model(self, label: str) -> Model:
        if label not in self.models:
            raise ToonfitError(f"No model of this run is called {label!r}.")
        return self.models[label]

    def _with_landmark(self, instance: InstanceResult, move: MoveLandmark) -> InstanceResult:
        model = self._model(instance.label)
        if move.name not in model.names:
            raise ToonfitError(f"The object has no landmark {move.name!r}.")
        on_contour = bool(model.on_contour[model.names.index(move.name)])
        new = LandmarkResult(
            move.name, round(move.x, 2), round(move.y, 2), HIDDEN if move.hidden else PLACED, on_contour
        )
        marks = {mark.name: mark for mark in (*instance.landmarks, new)}
        return replace(instance, landmarks=[marks[name] for name in model.names if name in marks])

    def _with_part(self, instance: InstanceResult, part: Area, add: bool) -> InstanceResult | None:
        before = area_of(instance.outline)
        after = before.union(part) if add else before.difference(part)
        if abs(after.area - before.area) < SLIVER:
            reason = "is inside the outline, so it adds" if add else "is on no object, so it cuts"
            raise ToonfitError(f"That loop {reason} nothing.")
        return self._with_area(instance, after)

    def _with_area(self, instance: InstanceResult, area: Area) -> InstanceResult | None:
        if not (outline := outline_of(area)):
            return None
        changed = replace(instance, outline=outline, box=box_of(outline))
        if instance.landmarks and overlap([instance.outline], [outline]) >= SAME_POSE:
            return _snapped(changed)
        return self._registered(changed)

    def _registered(self, instance: InstanceResult) -> InstanceResult:
        """Register the model's landmarks to the outline. Those that a person placed or marked hidden stay."""
        model = self._model(instance.label)
        if self.assistant and self.path.exists():
            guesses, mirrored = self.assistant.register(self.path, model, instance.outline)
            theirs = {mark.name: mark for mark in instance.landmarks if mark.confidence in (PLACED, HIDDEN)}
            marks = [
                theirs.get(one.name, replace(one, confidence=min(one.confidence, SUREST_GUESS))) for one in guesses
            ]
            instance = replace(instance, landmarks=marks, mirrored=mirrored)
        return _snapped(instance)


def _object_under(loop: Area, instances: Sequence[InstanceResult], chosen: int) -> int:
    """The chosen object, unless the loop misses it and lies on another."""
    corners = np.array([one.box for one in instances])
    near = np.flatnonzero(shapely.intersects(shapely.box(*corners.T[:2], *(corners.T[:2] + corners.T[2:])), loop))
    shared = {index: area_of(instances[index].outline).intersection(loop).area for index in near.tolist()}
    return chosen if shared.get(chosen) or not any(shared.values()) else max(shared, key=shared.__getitem__)


def _snapped(instance: InstanceResult) -> InstanceResult:
    """Move the model's contour landmarks onto the outline."""
    rings = [np.array(ring, float) for ring in instance.outline]
    border = shapely.MultiLineString([np.vstack([ring, ring[:1]]) for ring in rings])
    points = shapely.points(np.reshape([(mark.x, mark.y) for mark in instance.landmarks], (-1, 2)))
    nearest = shapely.get_coordinates(shapely.shortest_line(points, border))[1::2].round(2).tolist()
    marks = [
        replace(mark, x=x, y=y) if mark.on_contour and mark.confidence not in (PLACED, HIDDEN) else mark
        for mark, (x, y) in zip(instance.landmarks, nearest, strict=True)
    ]
    return replace(instance, landmarks=marks)
