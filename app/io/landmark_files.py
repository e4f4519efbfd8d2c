"""The named points of the examples: a landmark file, paired with the pictures and cut to one object on each."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.io.images import read_drawing
from toonfit.io.inputs import Named
from toonfit.io.landmark_formats import LandmarkFile, MarkedObject, MarkedPicture, open_landmarks
from toonfit.io.landmark_formats.semilandmarks import curve_counts, curves_to_resample, with_semilandmarks
from toonfit.io.paths import StrPath
from toonfit.landmarks.model import MAX_NAMED
from toonfit.landmarks.shape.named_points import Marks as Marks
from toonfit.progress import Note, Notify, counted, log_note


def read_marks(source: StrPath | Marks, drawings: Named, notify: Notify = log_note, label: str | None = None) -> Marks:
    """Read points, pair them with the examples and check that they lie on them.

    Pictures come in the file's order and names in the user's, with the curves' points last and missing ones left out.
    Where the file has several classes, `label` or else the examples' folder says which is meant.
    """
    file = open_landmarks(source)
    chosen, crowded = {}, []
    classes = {name.casefold() for name in file.labels}
    for name, record in _paired(file, drawings, notify).items():
        picture = read_drawing(drawings.source(name), 64)
        hints = label, name.rpartition("/")[0].partition("/")[0], drawings.root and drawings.root.name
        wanted = next((hint.casefold() for hint in hints if hint and hint.casefold() in classes), None)
        if objects := _of_class(record.in_pixels(picture.width, picture.height), wanted, name):
            chosen[name] = max(objects, key=lambda one: float(np.hypot(*np.ptp(one.positions, axis=0))))
            crowded += [name] * (len(objects) > 1)
    if not chosen:
        raise ToonfitError(f"{file.origin} has no points of this class on any of the examples.")
    if crowded:
        several = f"several objects on {counted(len(crowded), 'example')}, such as {crowded[0]}"
        notify(Note(f"{file.origin} marks {several}. The largest on each was taken."))
    _check_spellings(chosen)
    counts, resampled = _curve_counts(chosen.values(), file.origin, notify)
    each = {name: with_semilandmarks(one, counts, resampled) for name, one in chosen.items()}
    marks = {name: {key: point for key, point in own.items() if point is not None} for name, own in each.items()}
    listed, present = dict.fromkeys(chain.from_iterable(each.values())), set(chain.from_iterable(marks.values()))
    if absent := [key for key in listed if key not in present]:
        notify(Note(f"The model will lack the points that are missing on every example: {', '.join(absent)}."))
    return marks


def _paired(file: LandmarkFile, drawings: Named, notify: Notify) -> dict[str, MarkedPicture]:
    """Give the records of the examples that have points, and tell of the pictures that are left over."""
    if not (digitised := [picture for picture in file.pictures if picture.objects]):
        raise ToonfitError(f"{file.origin} has no points.")
    paired = {name: record for name, record in file.pair(drawings.names, drawings.root).items() if record.objects}
    used = set(map(id, paired.values()))
    others = [picture for picture in digitised if id(picture) not in used]
    if others and not (file.whole_study and paired):
        raise ToonfitError(f"{others[0].objects[0].place}: {others[0].name!r} is not one of the drawings or examples.")
    if others:
        more = f"{counted(len(others), 'picture')} besides the examples, such as {others[0].name}"
        bare = [name for name in drawings.names if name not in paired]
        lacking = f" It has none for {counted(len(bare), 'example')}, such as {bare[0]}." if bare else ""
        notify(Note(f"{file.origin} has points for {more}. They were not used.{lacking}"))
    return paired


def _of_class(objects: list[MarkedObject], wanted: str | None, picture: str) -> list[MarkedObject]:
    if wanted is not None:
        return [one for one in objects if one.label is None or one.label.casefold() == wanted]
    if len(labels := sorted({one.label for one in objects if one.label})) > 1:
        raise ToonfitError(
            f"{objects[0].place}: {picture} has points on several classes. Choose one with --name: {', '.join(labels)}."
        )
    return objects


def _curve_counts(objects: Collection[MarkedObject], origin: str, notify: Notify) -> tuple[dict[str, int], list[str]]:
    """Fit the curves into what the landmarks leave of the limit. Returns their counts, and which to resample."""
    fixed = len({name for one in objects for name, point in one.points.items() if point is not None})
    counts = curve_counts(objects, MAX_NAMED - fixed)
    if (total := fixed + sum(counts.values())) > MAX_NAMED:
        curves = f", with {counted(len(counts), 'curve')} cut to the fewest" if counts else ""
        raise ToonfitError(f"{origin} names {total:,} points{curves}, over the limit of {MAX_NAMED}.")
    if resampled := curves_to_resample(objects, counts):
        changes = ", ".join(f"{name} to {counts[name]}" for name in resampled)
        reason = f"Each needs one count on all examples, and a model has at most {MAX_NAMED} named points."
        notify(Note(f"Curves were resampled to evenly spaced points: {changes}. {reason}"))
    return counts, resampled


def _check_spellings(objects: Mapping[str, MarkedObject]) -> None:
    """Refuse names that differ only in case or a full stop, unless one picture has both: then they are two points."""
    pictures: dict[str, set[str]] = defaultdict(set)
    for picture, one in objects.items():
        for name in one.points:
            pictures[name].add(picture)
    spellings: dict[str, str] = {}
    for one in objects.values():
        for name in one.points:
            first = spellings.setdefault(name.casefold().rstrip("."), name)
            if not pictures[first] & pictures[name]:
                raise ToonfitError(
                    f"{one.place_of(name)}: {name!r} is spelled {first!r} on another picture. Use one spelling."
                )
