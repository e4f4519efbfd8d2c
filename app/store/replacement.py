"""Putting finished results in the place of a folder's own, which move to previous/."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from toonfit.base.errors import ToonfitError
from toonfit.io.files import NewerFileError, check_output_folder, owned_folder
from toonfit.io.staging import Lock, Staging, held_folder, staging_in
from toonfit.store.provenance import read_provenance, write_provenance
from toonfit.store.results import (
    MANIFEST_FILE,
    PROVENANCE_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    RESULTS_KIND,
    THUMBNAILS,
    Results,
    open_results,
    write_manifest,
)

PREVIOUS = "previous"  # the results that were last replaced, as a results folder of their own
DROPPED = f"{PREVIOUS}/dropped"  # the lines of photos that are gone or changed: a file for each search key
_PREVIOUS_KIND = "previous results"


def results_in(folder: Path) -> Results | None:
    """Open a folder's results, or give None if it has none or its manifest is damaged."""
    try:
        return open_results(folder)
    except NewerFileError:
        raise
    except ToonfitError:
        return None


def check_previous(folder: Path) -> None:
    """Refuse a previous/ that the user made."""
    check_output_folder(folder / PREVIOUS, _PREVIOUS_KIND)


def make_previous(folder: Path) -> None:
    with owned_folder(folder / PREVIOUS, _PREVIOUS_KIND):
        pass


def replacement(staging: Staging, arriving: dict[Path, Path]) -> list[dict[Path, Path]]:
    """Plan the swap in which previous/ is emptied, the folder's results move there, and `arriving` files follow."""
    folder, previous = staging.folder, staging.folder / PREVIOUS
    make_previous(folder)
    if current := results_in(folder):
        write_manifest(staging.new / PREVIOUS, current.manifest.placed(previous, current.root))
    rebased = {staging.new / PREVIOUS / MANIFEST_FILE: previous / MANIFEST_FILE}
    return [moves(previous, staging.trash), moves(folder, previous), rebased | arriving]


def moves(source: Path, target: Path) -> dict[Path, Path]:
    """The renames that take a folder's results, and nothing that a person said, to another folder."""
    names = [RESULTS_FILE, MANIFEST_FILE, PROVENANCE_FILE, REPORT_FILE, THUMBNAILS]
    with suppress(ToonfitError):
        names += [copy.file for copy in open_results(source).manifest.models]
    return {source / name: target / name for name in names}


def can_go_back(results: Results) -> bool:
    """Whether previous/ holds the results from before the latest relearning."""
    review = read_provenance(results).review
    return bool(review and review.changes) and (results.folder / PREVIOUS / RESULTS_FILE).exists()


def go_back(path: Path, lock: Lock) -> None:
    """Exchange the relearned results for those from before, while holding the readers' `lock`."""
    with held_folder(path, RESULTS_KIND) as folder, staging_in(folder) as staging:
        current = open_results(folder)
        if not can_go_back(current):
            raise ToonfitError("There is no earlier model to go back to.")
        earlier, waiting = open_results(folder / PREVIOUS), staging.new / "waiting"
        root = current.root if earlier.manifest.version == 1 else earlier.root  # version 1 left its path unchanged
        provenance = read_provenance(earlier)
        review = provenance.review and replace(provenance.review, changes=None)  # there is one step back
        write_manifest(staging.new, earlier.manifest.placed(folder, root))
        write_provenance(staging.new, earlier.manifest, replace(provenance, review=review))
        leaving = moves(earlier.folder, waiting)
        returning = {source: folder / source.relative_to(waiting) for source in leaving.values()}
        rewritten = {staging.new / name: folder / name for name in (MANIFEST_FILE, PROVENANCE_FILE)}
        staging.swap(leaving, *replacement(staging, returning), rewritten, lock=lock)
