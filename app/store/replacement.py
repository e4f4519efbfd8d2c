"""Putting new results in the place of a folder's own, which are kept. Files are only ever renamed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from toonfit.io.files import owned_folder
from toonfit.store.results import (
    MANIFEST_FILE,
    PROVENANCE_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    RESULTS_KIND,
    THUMBNAILS,
    read_manifest,
    write_manifest,
)

PREVIOUS = "previous"  # the results that were last replaced
_PREVIOUS_KIND = "previous results"
_STAGING = ".staging"
_ARRIVING = ".arriving"  # whole results that are to take the folder's place


@contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """A place for a results folder within `folder`, which the caller holds. What is left there is deleted."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    try:
        yield folder / _STAGING
    finally:
        shutil.rmtree(folder / _STAGING, ignore_errors=True)


def take_place(folder: Path, newcomer: Path) -> None:
    """Make `newcomer`'s results those of `folder`, which the caller holds, and its own the previous ones."""
    with owned_folder(folder / PREVIOUS, _PREVIOUS_KIND):  # refuses a folder of that name that the user made
        pass
    here = read_manifest(folder)
    manifest = msgspec.structs.replace(
        read_manifest(newcomer), photos=here.photos, photos_from_here=here.photos_from_here
    )
    write_manifest(newcomer, manifest)
    shutil.rmtree(folder / _ARRIVING, ignore_errors=True)
    _move(newcomer, folder / _ARRIVING)
    _move(folder / PREVIOUS, folder / _ARRIVING / PREVIOUS, results_first=True)  # to be deleted with it
    _finish(folder)


def recover(folder: Path) -> None:
    """Finish a swap that a crash cut short. Its folder has no results until the last step."""
    if not (folder / RESULTS_FILE).exists() and (folder / _ARRIVING / RESULTS_FILE).exists():
        with owned_folder(folder, RESULTS_KIND):
            _finish(folder)


def _finish(folder: Path) -> None:
    if not (folder / PREVIOUS / MANIFEST_FILE).exists():
        _move(folder, folder / PREVIOUS, results_first=True)
    _move(folder / _ARRIVING, folder)
    shutil.rmtree(folder / _ARRIVING)


def _move(source: Path, target: Path, *, results_first: bool = False) -> None:
    """Results leave first or arrive last, so they never lie beside other models. Repeating it finishes it."""
    names = [RESULTS_FILE]
    if (source / MANIFEST_FILE).exists():
        others = [*(copy.file for copy in read_manifest(source).models), THUMBNAILS, REPORT_FILE, PROVENANCE_FILE]
        names = [RESULTS_FILE, *others, MANIFEST_FILE] if results_first else [*others, MANIFEST_FILE, RESULTS_FILE]
    for name in names:
        if (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)
