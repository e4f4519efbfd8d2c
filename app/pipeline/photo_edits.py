"""One photo under review: what the page shows of it, and how a person's verdicts and edits are saved."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.pipeline.assistant import Assistant, can_click
from toonfit.pipeline.object_edits import SUREST_GUESS, Change, ObjectEditor, ObjectIndex
from toonfit.store.catalogue import Catalogue
from toonfit.store.corrections import Reviewed, Verdict
from toonfit.store.results import InstanceResult, LandmarkResult, PhotoResult


class StaleError(ToonfitError):
    """The page shows something that is no longer so."""


class Judge(Struct, tag="judge"):
    verdict: Literal["accepted", "rejected", "absent"] | None  # None leaves the photo to the model again


class JudgeObjects(Struct, tag="objects"):
    """Confirm a photo's objects, but for the wrong ones. With none left it is rejected, as only crops were seen."""

    wrong: set[ObjectIndex]


class PhotoEdit(Struct):
    image: str
    seen: str  # the view's `digest`, so that nobody accepts a result that they never saw
    edit: Judge | JudgeObjects | Change


class PhotoView(Struct):
    result: PhotoResult  # after review, with the landmarks that were marked hidden
    turned_down: list[InstanceResult]  # what a rejection is of, or what the model found where the thing is absent
    verdict: Verdict | None
    outdated: bool
    digest: str
    edited: int | None = None  # the object that the latest edit made or changed


def view_of(catalogue: Catalogue, image: str) -> PhotoView:
    own = catalogue.result(image)
    reviewed = catalogue.corrections.editable(own)
    content = msgspec.json.encode([own, reviewed.result, reviewed.verdict])
    digest = hashlib.sha256(content).hexdigest()[:16]
    turned_down = own.instances if reviewed.verdict == "absent" else []
    if reviewed.verdict == "rejected":
        turned_down = catalogue.corrections.before_rejection(own).result.instances
    return PhotoView(replace(reviewed.result, withheld=[]), turned_down, reviewed.verdict, reviewed.outdated, digest)


def edit_photo(catalogue: Catalogue, request: PhotoEdit, assistant: Assistant | None = None) -> PhotoView:
    """Save an edit, and give the photo as it then is. Without an assistant, no landmarks are registered anew."""
    view, own, edit = view_of(catalogue, request.image), catalogue.result(request.image), request.edit
    if view.digest != request.seen:
        raise StaleError(f"{request.image} has changed since this page showed it. Look at it again.")
    corrections, edited, rejected = catalogue.corrections, None, view.verdict == "rejected"
    standing = corrections.before_rejection(own) if rejected else Reviewed(view.result, view.verdict)
    saved = corrections.before_rejection(replace(own, instances=[])).result.instances
    theirs = {mark for one in saved for mark in one.landmarks if mark.confidence > SUREST_GUESS}
    shown = [_with_guesses_marked(one, theirs) for one in standing.result.instances]
    confirmed: Verdict = "corrected" if standing.verdict == "corrected" else "accepted"
    match edit:
        case Judge(None):
            if view.verdict or view.outdated:
                corrections.clear(own)
        case Judge("accepted"):
            corrections.record(own, confirmed, shown)
        case Judge(verdict) if verdict:
            corrections.record(own, verdict)
        case JudgeObjects(wrong):
            kept = [one for index, one in enumerate(shown) if index not in wrong]
            corrections.record(own, "rejected" if not kept else "corrected" if wrong else confirmed, kept)
        case _ if not isinstance(edit, Judge):
            path, models = catalogue.results.photo_path(own.image), catalogue.models
            editor = ObjectEditor(path, own, models, assistant, can_click(models))
            # A new object on a rejected photo takes the place of the rejected ones.
            instances, edited = editor.apply(view.result.instances if rejected and edit.is_new else shown, edit)
            corrections.record(own, "corrected", instances)
    catalogue.refresh(own.image)
    return replace(view_of(catalogue, own.image), edited=edited)


def _with_guesses_marked(instance: InstanceResult, theirs: set[LandmarkResult]) -> InstanceResult:
    marks = [
        mark if mark.confidence <= SUREST_GUESS or mark in theirs else replace(mark, confidence=SUREST_GUESS)
        for mark in instance.landmarks
    ]
    return replace(instance, landmarks=marks)
