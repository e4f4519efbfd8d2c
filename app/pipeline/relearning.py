"""Relearning a results folder, from the API or the page. Its models and results stay until the new ones are whole."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.files import owned_folder
from toonfit.io.listing import PhotoList
from toonfit.io.paths import StrPath
from toonfit.pipeline.changes import compare
from toonfit.pipeline.feedback import Feedback, Resources
from toonfit.pipeline.localizing import localize
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.store.advice import Advice
from toonfit.store.catalogue import Catalogue
from toonfit.store.provenance import Provenance, Review, read_provenance, tell, write_provenance
from toonfit.store.replacement import PREVIOUS, recover, staging_in, take_place
from toonfit.store.results import RESULTS_FILE, RESULTS_KIND, Results, open_results

MOST_NOTES = 20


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

    `advice`, by label and then by photo, adds to that and is remembered. The earlier results move to previous/.
    """
    recover(Path(output))
    folder = open_results(output).folder
    relearn_folder(folder, advice or {}, Resources(weights, seed, jobs), progress, notify, nullcontext())
    return open_results(folder)


def can_go_back(results: Results) -> bool:
    return bool(read_provenance(results).review) and (results.folder / PREVIOUS / RESULTS_FILE).exists()


def relearn_folder(
    folder: Path,
    advice: Mapping[str, Mapping[str, Advice]],
    resources: Resources,
    progress: Progress,
    notify: Notify,
    readers_held: AbstractContextManager[object],
) -> None:
    notes: dict[str, None] = {}

    def noting(note: Note) -> None:
        notes[note.text] = None
        notify(note)

    with owned_folder(folder, RESULTS_KIND), staging_in(folder) as staging:
        before = Catalogue(folder)
        photos, settings = _photos_of(before), before.results.manifest.settings
        feedback = Feedback(before.results, before.models, _advised(before, advice, photos, noting))
        models, provenance = feedback.learn(photos, resources, progress, noting)
        after = localize(
            photos,
            models,
            staging,
            min_score=settings.min_score,
            max_instances=settings.max_instances,
            fast=settings.fast,
            weights=resources.weights,
            jobs=resources.jobs,
            progress=progress,
            notify=noting,
        )
        progress("Comparing", 0, 0)
        review = replace(provenance.review or Review(), changes=compare(before, after, list(notes)[:MOST_NOTES]))
        write_provenance(staging, after.manifest, replace(provenance, review=review))
        with readers_held:
            take_place(folder, staging)


def _advised(
    catalogue: Catalogue, advice: Mapping[str, Mapping[str, Advice]], photos: PhotoList, notify: Notify
) -> Provenance:
    """The folder's provenance, with a caller's advice added."""
    provenance = read_provenance(catalogue.results)
    review = provenance.review or Review()
    told = dict(review.told)
    for label, own in advice.items():
        if label not in catalogue.models:
            raise ToonfitError(f"{catalogue.results.folder} has no model named {label}.")
        for image, one in own.items():
            catalogue.result(image)  # refuses a name that the run did not list
            if unknown := one.landmarks.keys() - catalogue.models[label].names:
                raise ToonfitError(f"The model {label} has no landmark {min(unknown)!r}.")
            if image in catalogue.verdicts:
                notify(Note(f"{image} has a verdict from the review page, which counts in place of the advice."))
        told[label] = told.get(label, {}) | tell(own, photos)
    return replace(provenance, review=replace(review, told=told))


def _photos_of(catalogue: Catalogue) -> PhotoList:
    results = catalogue.results
    if not results.manifest.complete:
        raise ToonfitError(f"The run that writes {results.folder} has not finished. Finish it before relearning.")
    photos = PhotoList(results.root.resolve(), catalogue.names)
    if not any(path.is_file() for _, path in photos):
        raise ToonfitError(f"The photos are no longer in {results.root}.")
    return photos
