"""One photo under review: what the page shows of it, and what each of a person's edits does to it."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

import cv2
import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from toonfit.base.arrays import Mask, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import fill, iou, rings_of
from toonfit.inference.snapping import snap_to_nearest
from toonfit.io.coordinates import Coordinate
from toonfit.store.catalogue import Catalogue
from toonfit.store.corrections import PLACED, Verdict, box_of
from toonfit.store.results import SAME_OBJECT, InstanceResult, LandmarkResult, PhotoResult
from toonfit.store.results_schema import Ring

SUREST_GUESS = 0.99  # the most confidence of a model's landmark in a correction, which tells it from a placed one
LASSO_SIDE = 2048  # cells across the outlines that are joined or cut: twice what the model sees of a photo
LASSO_TOLERANCE = 1.0  # cells by which dropping a point may move the result; less would keep the cells' steps
OVERLAP_SIDE = 192  # enough for two digits of overlap

ObjectIndex: TypeAlias = Annotated[int, Meta(ge=0)]  # of an object among the photo's


class StaleError(ToonfitError):
    """The page shows something that is no longer so."""


class Judge(Struct, tag="judge"):
    verdict: Literal["accepted", "rejected", "absent"] | None  # None leaves the photo to the model again


class MoveLandmark(Struct, tag="landmark"):
    object: ObjectIndex
    name: str
    x: Coordinate
    y: Coordinate


class SetOutline(Struct, tag="outline"):
    object: ObjectIndex
    outline: Annotated[list[Ring], Meta(min_length=1)]


class Lasso(Struct, tag="lasso"):
    object: ObjectIndex
    ring: Ring
    add: bool  # or else cut


class AddObject(Struct, tag="add"):
    label: str
    outline: Annotated[list[Ring], Meta(min_length=1)]


class RemoveObject(Struct, tag="remove"):
    object: ObjectIndex


Change: TypeAlias = MoveLandmark | SetOutline | Lasso | AddObject | RemoveObject


class PhotoEdit(Struct):
    image: str
    seen: str  # the view's `digest`, so that nobody accepts a result that they never saw
    edit: Judge | Change


class PhotoView(Struct):
    result: PhotoResult  # after review
    found: list[InstanceResult]  # by the model
    verdict: Verdict | None
    outdated: bool
    digest: str


def view_of(catalogue: Catalogue, image: str) -> PhotoView:
    own = catalogue.result(image)
    reviewed = catalogue.corrections.apply(own)
    content = msgspec.json.encode([own, reviewed.result, reviewed.verdict])
    digest = hashlib.sha256(content).hexdigest()[:16]
    return PhotoView(reviewed.result, own.instances, reviewed.verdict, reviewed.outdated, digest)


def edit_photo(catalogue: Catalogue, request: PhotoEdit) -> PhotoView:
    """Save an edit, and give the photo as it then is."""
    view, own, edit = view_of(catalogue, request.image), catalogue.result(request.image), request.edit
    if view.digest != request.seen:
        raise StaleError(f"{request.image} has changed since this page showed it. Look at it again.")
    saved = catalogue.corrections.saved(own.image, own.content)
    placed = {mark for one in saved.result.instances for mark in one.landmarks}
    rejected = view.verdict == "rejected" and edit == Judge("accepted")  # the page shows the model's objects, dashed
    shown = [_with_guesses_marked(one, placed) for one in (own if rejected else view.result).instances]
    if not isinstance(edit, Judge):
        catalogue.corrections.record(own, "corrected", _changed(shown, edit, (own.width, own.height)))
    elif edit.verdict is None:
        if view.verdict or view.outdated:
            catalogue.corrections.clear(own)
    elif edit.verdict != "accepted":
        catalogue.corrections.record(own, edit.verdict)
    else:
        catalogue.corrections.record(own, "corrected" if view.verdict == "corrected" else "accepted", shown)
    catalogue.refresh(own.image)
    return view_of(catalogue, own.image)


def overlap(one: Sequence[Sequence[Ring]], other: Sequence[Sequence[Ring]]) -> float:
    """Intersection over union of two sets of outlines, 1 if both are empty."""
    if not (one and other):
        return float(not one and not other)
    masks, _, _ = _rastered([*one, *other], OVERLAP_SIDE)
    first, second = np.any(masks[: len(one)], axis=0), np.any(masks[len(one) :], axis=0)
    return iou(first, second)


def _with_guesses_marked(instance: InstanceResult, theirs: set[LandmarkResult]) -> InstanceResult:
    marks = [
        mark if mark in theirs else replace(mark, confidence=min(mark.confidence, SUREST_GUESS))
        for mark in instance.landmarks
    ]
    return replace(instance, landmarks=marks)


def _changed(instances: list[InstanceResult], edit: Change, size: tuple[int, int]) -> list[InstanceResult]:
    if isinstance(edit, AddObject):
        outline = _within(edit.outline, size)
        return [*instances, InstanceResult(edit.label, 1.0, False, box_of(outline), outline, [])]
    if edit.object >= len(instances):
        raise ToonfitError("The photo has no such object.")
    one = instances[edit.object]
    match edit:
        case MoveLandmark():
            changed = [_with_landmark(one, edit)]
        case SetOutline():
            outline = _within(edit.outline, size)
            changed = [_with_outline(one, outline, overlap([one.outline], [outline]) > SAME_OBJECT)]
        case Lasso():
            outline = _lassoed(one.outline, edit.ring, edit.add, size)
            changed = [_with_outline(one, outline, True)] if outline else []
        case RemoveObject():
            changed = []
    return [*instances[: edit.object], *changed, *instances[edit.object + 1 :]]


def _with_landmark(instance: InstanceResult, move: MoveLandmark) -> InstanceResult:
    if move.name not in {mark.name for mark in instance.landmarks}:
        raise ToonfitError(f"The object has no landmark {move.name!r}.")
    position = {"x": round(move.x, 2), "y": round(move.y, 2), "confidence": PLACED}
    marks = [replace(mark, **position) if mark.name == move.name else mark for mark in instance.landmarks]
    return replace(instance, landmarks=marks)


def _with_outline(instance: InstanceResult, outline: list[Ring], same_object: bool) -> InstanceResult:
    """Replace the outline. The model's contour landmarks snap to it, or are all dropped if it is another object."""
    rings = [np.array(ring, float) for ring in outline]

    marks = [mark for mark in instance.landmarks if same_object or mark.confidence == PLACED]
    nearest = snap_to_nearest(np.reshape([(mark.x, mark.y) for mark in marks], (-1, 2)), rings).round(2).tolist()
    marks = [
        replace(mark, x=x, y=y) if mark.on_contour and mark.confidence < PLACED else mark
        for mark, (x, y) in zip(marks, nearest, strict=True)
    ]
    return replace(instance, outline=outline, landmarks=marks)


def _lassoed(outline: Sequence[Ring], ring: Ring, add: bool, size: tuple[int, int]) -> list[Ring]:
    (thing, loop), corner, zoom = _rastered([outline, [_clipped(ring, size)]], LASSO_SIDE)
    traced = (ring.astype(np.float32) for ring in rings_of(thing | loop if add else thing & ~loop))
    simple = (cv2.approxPolyDP(ring, LASSO_TOLERANCE, closed=True)[:, 0] for ring in traced)
    return [_clipped((ring / zoom + corner).tolist(), size) for ring in simple if len(ring) >= 3]


def _within(outline: Sequence[Ring], size: tuple[int, int]) -> list[Ring]:
    rings = [_clipped(ring, size) for ring in outline]
    [mask], _, zoom = _rastered([rings], OVERLAP_SIDE)
    if np.count_nonzero(mask) < zoom**2:
        raise ToonfitError("That outline encloses nothing of the photo. Draw a loop round the object.")
    return rings


def _clipped(ring: Ring, size: tuple[int, int]) -> Ring:
    return [(x, y) for x, y in np.clip(np.array(ring, float), 0, size).round(2).tolist()]


def _rastered(outlines: Sequence[Sequence[Ring]], side: int) -> tuple[list[Mask], Points, float]:
    """Rasterise outlines over their joint box. Returns the masks, the box's corner and the cells to a pixel."""
    arrays = [[np.array(ring, float) for ring in outline] for outline in outlines]
    points = np.vstack([ring for rings in arrays for ring in rings])
    corner, extent = points.min(axis=0), np.ptp(points, axis=0)
    zoom = side / max(float(extent.max()), 1)
    shape = int(extent[1] * zoom) + 1, int(extent[0] * zoom) + 1
    return [fill([(ring - corner) * zoom for ring in rings], shape) for rings in arrays], corner, zoom
