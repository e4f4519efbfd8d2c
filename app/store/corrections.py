"""A person's verdicts on photos. They are stored by content beside the results, outlast them, and override them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.files import digest_of
from toonfit.io.identity import identify
from toonfit.landmarks.model import Model
from toonfit.store.categories import Categories
from toonfit.store.checksums import read_checksums
from toonfit.store.correction_log import HIDDEN as HIDDEN
from toonfit.store.correction_log import Correction, CorrectionLog
from toonfit.store.correction_log import box_of as box_of
from toonfit.store.journal import Journal
from toonfit.store.result_records import same_object, same_objects
from toonfit.store.results import InstanceResult, PhotoResult, Results
from toonfit.store.results import was_replaced as was_replaced
from toonfit.store.review_schema import StoredCorrection, StoredFingerprint
from toonfit.store.review_schema import Verdict as Verdict

CORRECTIONS_FILE = "corrections.jsonl"
PLACED = 1.0  # the confidence of a landmark that a person placed


class Reviewed(NamedTuple):
    """A photo's result after review. An instance of a person's may lack landmarks, so look them up by name."""

    result: PhotoResult
    verdict: Verdict | None = None
    judged: frozenset[str] = frozenset()  # the labels that the verdict is on: not those of models added since
    outdated: bool = False  # it has a correction that does not apply, as the photo or the model is another now
    dismissed: Sequence[InstanceResult] = ()  # what was deleted, relabelled or rejected, under its old label

    def numbered(self) -> Iterator[tuple[int, InstanceResult]]:
        """Each object with its number. Every table, export and file name numbers objects this way."""
        return enumerate(self.result.instances, 1)


class Corrections:
    """The corrections of a results folder, for its own models or others. A change is on disk when its call returns.

    The journal's key for a photo is its content id, or its name on the lines that version 1 wrote.
    """

    def __init__(self, results: Results, models: Mapping[str, Model] | None = None) -> None:
        self.results, self._models = results, models
        self._journal = Journal(results.folder / CORRECTIONS_FILE, StoredCorrection)
        self._log = CorrectionLog(self._journal)

    @cached_property
    def models(self) -> Mapping[str, Model]:
        return self.results.models() if self._models is None else self._models

    def __bool__(self) -> bool:
        return bool(self._journal.standing())

    def __iter__(self) -> Iterator[Reviewed]:
        """Every photo's result, with the corrections applied."""
        return map(self.apply, self.results)

    def record(self, seen: PhotoResult, verdict: Verdict, instances: Sequence[InstanceResult] | None = None) -> None:
        """Save a verdict on the result that a person saw. "corrected" takes the `instances` as they left them."""
        if seen.error is not None:
            raise ToonfitError(f"{seen.image} was unreadable, so there is nothing to correct.")
        if was_replaced(seen, self.results):
            raise ToonfitError(f"{seen.image} has changed since it was localized. Localize it again first.")
        kept = list(seen.instances if instances is None else instances) if verdict in ("accepted", "corrected") else []
        if not kept and verdict in ("accepted", "corrected"):
            verdict = "absent"
        for instance in kept:
            self._check(instance)
        layouts = {label: model.numbering for label, model in self.models.items()}
        dismissed = [replace(one, landmarks=[]) for one in self._dismissed(seen, kept)]
        correction = Correction(verdict, seen.width, seen.height, kept, dismissed, layouts)
        self._log.put(seen.image, correction, self._content_of(seen))

    def clear(self, seen: PhotoResult) -> None:
        """Leave the photo to the model again."""
        self._journal.put(seen.image, None, self._content_of(seen))

    def undo(self) -> tuple[str, str] | None:
        """Take back the latest change, also one of an earlier day. Returns its photo's name at the time, and key."""
        return self._journal.undo()

    def redo(self) -> tuple[str, str] | None:
        """Make again the change that was last taken back. Returns the same as `undo`."""
        return self._journal.redo()

    def apply(self, result: PhotoResult) -> Reviewed:
        """Lay the photo's correction, if any, and the predicted classes over the model's result."""
        return _without_hidden(self.editable(result))

    def editable(self, result: PhotoResult) -> Reviewed:
        """As `apply`, but keep the landmarks that were marked hidden, with the confidence HIDDEN."""
        reviewed = self._corrected(result)
        return reviewed._replace(result=self._categories.apply(reviewed.result))

    def before_rejection(self, result: PhotoResult) -> Reviewed:
        """The objects that a rejection is of: the person's own if they had any, or else the model's."""
        earlier = next((one for one in self._log.history(self.key_of(result)) if one.verdict != "rejected"), None)
        return self._laid_over(result, earlier) if earlier and earlier.instances else Reviewed(result)

    def saved(self, image: str, content: str) -> Reviewed:
        """What a person saved of a photo, with nothing filled in from a model's result."""
        blank = PhotoResult(image, 0, 0, 0, None, [], content=content)
        correction = self._log.get(self.key_of(blank))
        sized = replace(blank, width=correction.width, height=correction.height) if correction else blank
        return _without_hidden(self._corrected(sized))

    def key_of(self, result: PhotoResult) -> str:
        """The journal's key for a photo, or "" if nothing was ever said of it."""
        content, last = result.content, self._journal.last_key(result.image)
        if last and not content:  # a result of version 1
            content = identify(self.results.photo_path(result.image)).content or last
        if self._journal.has_steps(content):
            return content
        named = self._journal.get(result.image) if last else None
        if named and named.photo and self._has_fingerprint(result.image, content, named.photo):
            return result.image
        return self._keys_of_version_1.get(content, "")

    def revision(self, result: PhotoResult) -> int:
        """A number that differs for each of a photo's corrections, and is 0 without one."""
        return next((position.offset for position in self._journal.positions(self.key_of(result))), 0)

    def contents(self) -> set[str]:
        """The content ids of the photos that have, or ever had, a correction."""
        return {*self._journal.ever(), *self._keys_of_version_1}

    def fingerprints(self) -> dict[str, StoredFingerprint]:
        """The whole-file fingerprints of the corrections that version 1 saved, by the photo's name at the time."""
        names = (key for key in self._journal.standing() if self._journal.last_key(key))
        return {name: one.photo for name in names if (one := self._journal.get(name)) and one.photo}

    def displaced_landmarks(self) -> int:
        """Count the numbered landmarks that a person placed under a numbering that the models do not have."""
        return sum(
            mark.confidence == PLACED and mark.name not in self.models[one.label].named_order
            for correction in filter(None, map(self._log.get, self._journal.standing()))
            for one in correction.instances
            if one.label in self.models and correction.layouts.get(one.label) != self.models[one.label].numbering
            for mark in one.landmarks
        )

    @cached_property
    def _categories(self) -> Categories:
        return Categories(self.results)

    @cached_property
    def _checksums(self) -> dict[str, str]:
        return read_checksums(self.results.folder)

    @cached_property
    def _keys_of_version_1(self) -> dict[str, str]:
        known = self.fingerprints() if self._checksums else {}
        return {self._checksums[one.sha256]: name for name, one in known.items() if one.sha256 in self._checksums}

    @cached_property
    def _present(self) -> set[str]:
        return {result.content for result in self.results}

    def _content_of(self, seen: PhotoResult) -> str:
        content = seen.content or identify(self.results.photo_path(seen.image)).content
        if not content:
            raise ToonfitError(f"Cannot read {self.results.photo_path(seen.image)}, so nothing was saved.")
        return content

    def _dismissed(self, seen: PhotoResult, kept: Sequence[InstanceResult]) -> list[InstanceResult]:
        """The objects that a person was shown and has not kept. They are saved, since later results may lack them."""
        before, unchanged = self._corrected(seen), {(one.label, one.box) for one in kept}
        shown = {(one.label, one.box): one for one in (*before.dismissed, *(before.result.instances or seen.instances))}
        for label in {one.label for one in kept}:
            gone = [key for key in shown if key[0] == label and key not in unchanged]
            heirs = same_objects([box for _, box in gone], [one for one in kept if one.label == label])
            unchanged.update(compress(gone, heirs))
        return [one for key, one in shown.items() if key not in unchanged]

    def _corrected(self, result: PhotoResult) -> Reviewed:
        key = self.key_of(result)
        correction = self._log.get(key)
        if correction is None:
            last = "" if key else self._journal.last_key(result.image)
            stranded = self._journal.get(last) and last not in self._keys_of_version_1.values()
            return Reviewed(result, outdated=bool(stranded) and last not in self._present)
        return self._laid_over(result, correction)

    def _laid_over(self, result: PhotoResult, correction: Correction) -> Reviewed:
        labels = self._current_labels(correction)
        resized = (correction.width, correction.height) != (result.width, result.height)
        if not labels or resized or was_replaced(result, self.results):
            return Reviewed(result, outdated=True)
        theirs = [
            self._renewed(replace(one, label=label), correction.layouts[one.label], result.instances)
            for one in correction.instances
            if (label := labels.get(one.label))
        ]
        judged = frozenset(labels.values())
        unjudged = [one for one in result.instances if one.label not in judged]
        gone = [replace(one, label=labels[one.label]) for one in correction.dismissed if one.label in labels]
        return Reviewed(replace(result, instances=theirs + unjudged), correction.verdict, judged, dismissed=gone)

    def _current_labels(self, correction: Correction) -> dict[str, str]:
        """Map the labels that were judged to today's. A renamed model is known by its landmarks' numbering."""
        labels = {}
        for label, numbering in correction.layouts.items():
            heirs = [
                new for new, one in self.models.items() if one.numbering == numbering and new not in correction.layouts
            ]
            if label in self.models or len(heirs) == 1:
                labels[label] = label if label in self.models else heirs[0]
        return labels

    def _has_fingerprint(self, image: str, content: str, known: StoredFingerprint) -> bool:
        if known.sha256 in self._checksums:
            return self._checksums[known.sha256] == content
        path = self.results.photo_path(image)
        try:
            status = path.stat()
            return (status.st_size, status.st_mtime_ns) == (known.size, known.time) or digest_of(path) == known.sha256
        except OSError:
            return True  # the results stand alone, and a photo out of reach has not changed

    def _check(self, instance: InstanceResult) -> None:
        if instance.label not in self.models:
            raise ToonfitError(f"No model of this run is called {instance.label!r}.")
        names = [landmark.name for landmark in instance.landmarks]
        if len(set(names)) < len(names) or not set(names) <= set(self.models[instance.label].names):
            raise ToonfitError(f"The landmarks are not those of the model {instance.label!r}.")
        if not instance.outline or min(map(len, instance.outline)) < 3:
            raise ToonfitError("An outline needs at least three points.")

    def _renewed(self, theirs: InstanceResult, numbering: str, found: Sequence[InstanceResult]) -> InstanceResult:
        """Give a person's instance today's landmarks. Those that they never saw come from the model's result."""
        model = self.models[theirs.label]
        same_numbering = numbering == model.numbering
        if same_numbering and tuple(mark.name for mark in theirs.landmarks) == tuple(model.names):
            return theirs  # which spares a tray of objects the search for each one's donor
        donor = same_object(theirs.box, [one for one in found if one.label == theirs.label])
        lasting = {name for name, named in zip(model.names, model.named, strict=True) if named or same_numbering}
        known = {mark.name: mark for mark in (donor.landmarks if donor else ())}
        kept = {mark.name: mark for mark in theirs.landmarks if mark.name in lasting}
        mirrored = donor.mirrored if donor and not (same_numbering and kept) else theirs.mirrored
        known |= kept
        return replace(theirs, mirrored=mirrored, landmarks=[known[name] for name in model.names if name in known])


def _without_hidden(reviewed: Reviewed) -> Reviewed:
    if not reviewed.verdict:
        return reviewed
    instances = [
        replace(one, landmarks=[mark for mark in one.landmarks if mark.confidence != HIDDEN])
        for one in reviewed.result.instances
    ]
    return reviewed._replace(result=replace(reviewed.result, instances=instances))


def layout_of(model: Model) -> str:
    """An id that two models share only if they have the same landmarks in the same order."""
    return model.layout
