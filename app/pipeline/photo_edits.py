"""One photo under review: what the page shows of it, and how a person's verdicts and edits are saved."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.pipeline.assistant import Assistant, can_click
from toonfit.pipeline.object_edits import SUREST_GUESS, Change, ObjectEditor, ObjectIndex, TakeCandidate
from toonfit.store.catalogue import Catalogue
from toonfit.store.correction_log import splice_between
from toonfit.store.corrections import Reviewed, Verdict
from toonfit.store.results import InstanceResult, PhotoResult
from toonfit.store.review_schema import Span
from toonfit.store.unlabelled import unlabelled_in


class StaleError(ToonfitError):
    """The page shows something that is no longer so."""


class Judge(Struct, tag="judge"):
    verdict: Literal["accepted", "rejected", "absent"] | None  # None leaves the photo to the model again


class JudgeObjects(Struct, tag="objects"):
    """Confirm a photo's objects, but for the wrong ones. With none left it is rejected, as only crops were seen."""

    wrong: set[ObjectIndex]
    taken: list[TakeCandidate] = []


class Shown(Struct):
    """The view that the page has."""

    image: str
    seen: str  # its `digest`, so that nobody accepts a result that they never saw


class PhotoEdit(Shown):
    edit: Judge | JudgeObjects | Change


class PhotoView(Struct):
    result: PhotoResult  # after review, with the landmarks that were marked hidden
    turned_down: list[InstanceResult]  # what a rejection is of, or what the model found where the thing is absent
    verdict: Verdict | None
    outdated: bool
    digest: str
    candidates: list[InstanceResult] = []  # the doubtful ones that no object covers, without landmarks
    edited: int | None = None  # the object that the latest edit made or changed
    replaces: Span | None = None  # with it, the result's objects are a change to this span of those seen


def view_of(catalogue: Catalogue, image: str, seen: PhotoView | None = None) -> PhotoView:
    """Give a photo as the page shows it. Of its objects, those that are as in the view `seen` are not sent again."""
    view = _view_without_candidates(catalogue, image)
    unreported = catalogue.result(image).unreported if view.verdict != "absent" else []
    candidates = unlabelled_in(Reviewed(replace(view.result, doubtful=unreported))).candidates
    view = replace(view, candidates=[replace(one, landmarks=[]) for one in candidates])
    span, changed = splice_between(seen.result.instances if seen else [], view.result.instances)
    return replace(view, result=replace(view.result, instances=changed), replaces=span)


def edit_photo(catalogue: Catalogue, request: PhotoEdit, assistant: Assistant | None = None) -> PhotoView:
    """Save an edit, and give the photo as it then is. Without an assistant, no landmarks are registered anew."""
    view, own, edit = _view_without_candidates(catalogue, request.image), catalogue.result(request.image), request.edit
    if view.digest != request.seen:
        raise StaleError(f"{request.image} has changed since this page showed it. Look at it again.")
    corrections, edited, rejected = catalogue.corrections, None, view.verdict == "rejected"
    standing = corrections.before_rejection(own) if rejected else Reviewed(view.result, view.verdict)
    saved = corrections.before_rejection(replace(own, instances=[])).result.instances
    shown = _with_guesses_marked(standing.result.instances, saved)
    confirmed: Verdict = "corrected" if standing.verdict == "corrected" else "accepted"
    models = catalogue.models
    editor = ObjectEditor(catalogue.results.photo_path(own.image), own, models, assistant, can_click(models))
    match edit:
        case Judge(None):
            if view.verdict or view.outdated:
                corrections.clear(own)
        case Judge("accepted"):
            corrections.record(own, confirmed, shown)
        case Judge(verdict) if verdict:
            corrections.record(own, verdict)
        case JudgeObjects(wrong, taken):
            kept = [one for index, one in enumerate(shown) if index not in wrong]
            for candidate in taken:
                kept = editor.apply(kept, candidate)[0]
            corrections.record(own, "rejected" if not kept else "corrected" if wrong or taken else confirmed, kept)
        case _ if not isinstance(edit, Judge):
            # A new object on a rejected photo takes the place of the rejected ones.
            instances, edited = editor.apply(view.result.instances if rejected and edit.is_new else shown, edit)
            corrections.record(own, "corrected", instances)
    catalogue.refresh(own.image)
    return replace(view_of(catalogue, own.image, view), edited=edited)


def undo_edit(catalogue: Catalogue, shown: Shown | None, *, redo: bool) -> tuple[str | None, PhotoView | None]:
    """Take back the latest correction, or `redo` it. Gives its photo's name, and its view if the run has it."""
    before = _view_without_candidates(catalogue, shown.image) if shown and shown.image in catalogue else None
    image = catalogue.undo(redo=redo)
    if image is None or image not in catalogue:
        return image, None
    return image, view_of(catalogue, image, before if before and shown == Shown(image, before.digest) else None)


def _view_without_candidates(catalogue: Catalogue, image: str) -> PhotoView:
    own, corrections = catalogue.result(image), catalogue.corrections
    reviewed = corrections.editable(own)
    sources = [catalogue.checksum(image), catalogue.results.manifest.checksums, corrections.revision(own)]
    digest = hashlib.sha256(msgspec.json.encode([*sources, reviewed.verdict])).hexdigest()[:16]
    turned_down = own.instances if reviewed.verdict == "absent" else []
    if reviewed.verdict == "rejected":
        turned_down = corrections.before_rejection(own).result.instances
    result = replace(reviewed.result, withheld=[], doubtful=[])
    return PhotoView(result, turned_down, reviewed.verdict, reviewed.outdated, digest)


def _with_guesses_marked(instances: list[InstanceResult], saved: list[InstanceResult]) -> list[InstanceResult]:
    """Lower the confidence of the model's surest landmarks, so that only those in `saved` count as placed."""
    if instances == saved:
        return instances
    theirs = {mark for one in saved for mark in one.landmarks if mark.confidence > SUREST_GUESS}

    def marked(one: InstanceResult) -> InstanceResult:
        marks = [
            mark if mark.confidence <= SUREST_GUESS or mark in theirs else replace(mark, confidence=SUREST_GUESS)
            for mark in one.landmarks
        ]
        return replace(one, landmarks=marks)

    return list(map(marked, instances))
