"""Relearning a results folder, from the API or the page. Its models and results stay until the new ones are whole."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.listing import PhotoList
from toonfit.io.paths import StrPath
from toonfit.io.staging import Lock, held_folder
from toonfit.pipeline.changes import change_between, compare
from toonfit.pipeline.feedback import Feedback
from toonfit.pipeline.learner import open_learner
from toonfit.pipeline.localizing import inventory_of, write_results
from toonfit.pipeline.locator import Locator, Outcome
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.store.advice import Advice
from toonfit.store.catalogue import Catalogue
from toonfit.store.inventory import Inventory
from toonfit.store.provenance import ChangedPhoto, Provenance, Review, annotate, read_provenance
from toonfit.store.results import RESULTS_KIND, Results, open_results

MOST_NOTES = 20  # kept for the page to show
EARLY = 12  # photos whose new results are shown before all are done: a screenful


class EarlyResult(NamedTuple):
    image: str
    change: ChangedPhoto | None
    thumbnail: bytes


def relearn(
    output: StrPath,
    advice: Mapping[str, Mapping[str, Advice]] | None = None,
    *,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Relearn a results folder's models from all that was said in review, and localize its photos again.

    What the models were taught before still counts, and their landmarks keep their meaning. The earlier models and
    results move to ``previous/``.

    Parameters
    ----------
    output : path
        A finished results folder.
    advice : dict, optional
        An `Advice` by label and then by photo. It is remembered for later relearning, but does not reach exports, and
        a verdict from the review page takes precedence.
    weights : path, optional
        A folder with the networks' weights, in place of a download.
    seed : int
        Decides which photos are sampled.
    jobs : int, optional
        Cores to use; all by default.
    progress : callable
        Called as ``progress(stage, done, total)``.
    notify : callable
        Called with each `Note`.

    Returns
    -------
    Results
        The new results.

    Raises
    ------
    ToonfitError
        If the folder is unfinished or in use, its photos are gone, or the advice names an unknown model, photo or
        landmark.

    Examples
    --------
    >>> import toonfit
    >>> folder = toonfit.localize("photos/coffee.png", "cup.toonfit", "taught").folder
    >>> results = toonfit.relearn(folder, {"cup": {"coffee.png": toonfit.Advice()}})
    >>> [photo.file for photo in toonfit.inspect(results.models()["cup"]).photos]
    ['coffee.png']
    """
    resources = Resources(weights, seed, jobs, None, progress, notify)
    return relearn_folder(open_results(output).folder, advice or {}, resources, None)


def relearn_folder(
    folder: Path,
    advice: Mapping[str, Mapping[str, Advice]],
    resources: Resources,
    lock: Lock,
    early: Callable[[EarlyResult], None] | None = None,
) -> Results:
    """Relearn, and swap the results while holding the readers' `lock`.

    The least certain unreviewed photos are searched first, and `early` gets each of their results as it comes.
    """
    notes: dict[str, None] = {}
    notify = resources.notify

    def noting(note: Note) -> None:
        notes[note.text] = None
        notify(note)

    def compared(after: Results) -> Provenance:
        resources.progress("Comparing", 0, 0)
        changes = compare(before, after, models, list(notes)[:MOST_NOTES])
        return replace(provenance, review=replace(provenance.review or Review(), changes=changes))

    def arrived(outcome: Outcome) -> None:
        new, thumbnail = outcome
        if early and thumbnail and new.image in first:
            early(EarlyResult(new.image, change_between(before.result(new.image), new), thumbnail))

    resources = dataclasses.replace(resources, notify=noting)
    with held_folder(folder, RESULTS_KIND):
        before = Catalogue(folder)
        first = [row.image for row in sorted(before.rows(), key=lambda row: bool(row.verdict))[:EARLY]]
        resources = dataclasses.replace(resources, fast=before.results.manifest.settings.fast)
        inventory = _own_photos(before.results, resources)
        feedback = Feedback(before.results, before.models, _advised(before, advice, inventory.photos, noting))
        with open_learner(next(iter(before.models.values())).features.kind, resources) as learner:
            models, provenance = feedback.learn(inventory, learner)
        locator = Locator.of(models, before.results.manifest.settings, resources.weights)
        return write_results(
            inventory, locator, provenance, resources, compared=compared, lock=lock, first=first, arrived=arrived
        )


def _advised(
    catalogue: Catalogue, advice: Mapping[str, Mapping[str, Advice]], photos: PhotoList, notify: Notify
) -> Provenance:
    """Validate a caller's advice, and add it to the folder's provenance."""
    provenance = read_provenance(catalogue.results)
    by_label = dict(provenance.advice)
    if not isinstance(advice, Mapping) or not all(isinstance(own, Mapping) for own in advice.values()):
        raise ToonfitError("The advice is malformed: it is a dict by label of dicts by photo.")
    for label, own in advice.items():
        if label not in catalogue.models:
            raise ToonfitError(f"{catalogue.results.folder} has no model named {label}.")
        for image in own:
            catalogue.result(image)  # refuses a name that the run did not list
            if image in catalogue.verdicts:
                notify(Note(f"{image} has a verdict from the review page, which counts in place of the advice."))
        new = annotate(own, photos)
        marks = (placed for one in new for placed in (one.advice.landmarks, *one.advice.other_landmarks))
        if unknown := {name for placed in marks for name in placed} - set(catalogue.models[label].names):
            raise ToonfitError(f"The model {label} has no landmark {min(unknown)!r}.")
        contents = {one.content for one in new}
        by_label[label] = [*(one for one in by_label.get(label, ()) if one.content not in contents), *new]
    return replace(provenance, advice=by_label)


def _own_photos(results: Results, resources: Resources) -> Inventory:
    if not results.manifest.complete:
        raise ToonfitError(f"The run that writes {results.folder} has not finished. Finish it before relearning.")
    inventory = inventory_of(results.folder, PhotoList(results.root, []), [], resources, identify_all=True)
    if len(inventory.unreachable) == len(inventory.photos):
        raise ToonfitError(f"The photos are no longer in {results.root}.")
    return inventory
