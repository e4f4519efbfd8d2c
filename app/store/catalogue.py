"""A results folder as the page sees it: every photo's offset in the file, certainty and verdict."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from toonfit.base.errors import ToonfitError
from toonfit.io.files import stamp_of
from toonfit.store.corrections import CORRECTIONS_FILE, Corrections, Reviewed, Verdict
from toonfit.store.result_lines import encode_result
from toonfit.store.results import MANIFEST_FILE, RESULTS_FILE, PhotoResult, open_results
from toonfit.store.unlabelled import unlabelled_in

MAX_LISTED = 50_000  # unreviewed photos sent to the page: 3 MB, and weeks of reviewing
KEPT_RESULTS = 2  # in memory: an edit asks for its photo's several times, and a tray's is megabytes long


class UnknownError(ToonfitError):
    """The run has nothing of that name."""


class PhotoRow(NamedTuple):
    image: str
    certainty: float | None  # None if the photo is unreadable
    objects: int  # that the model found
    verdict: Verdict | None
    doubtful: int  # candidates that may be further objects


class Catalogue:
    """Holds a few numbers for each photo, and reads its result from the disk when asked."""

    def __init__(self, folder: Path) -> None:
        self.results = open_results(folder)
        self.corrections = Corrections(self.results)
        self.models = self.corrections.models
        self.verdicts: dict[str, Verdict] = {}
        self.sizes: set[tuple[int, int]] = set()  # of the readable photos
        self._offsets: dict[str, int] = {}
        self._sharing: dict[str, list[str]] = {}  # the photos of each content id, or key of the corrections
        self._read = lru_cache(KEPT_RESULTS)(self.results.at)
        self._hash = lru_cache(KEPT_RESULTS)(lambda image: hashlib.sha256(encode_result(self.result(image))))
        rows, min_score = [], self.results.manifest.settings.min_score
        for offset, result in self.results.with_offsets():
            self._offsets[result.image] = offset
            if not result.error:
                self.sizes.add((result.width, result.height))
            missed = unlabelled_in(Reviewed(result))
            sure = certainty(result, min_score, missed.probability)
            row = PhotoRow(result.image, sure, len(result.instances), None, len(missed.candidates))
            rows.append(((sure is None, sure or 0, -missed.expected), row))
            key = self.corrections.key_of(result)
            for shared in {key, result.content} - {""}:
                self._sharing.setdefault(shared, []).append(result.image)
            if key:
                self._read_verdict(result)
        self._rows = [row for _, row in sorted(rows, key=lambda ranked: ranked[0])]

    @property
    def names(self) -> list[str]:
        return sorted(self._offsets)

    def __contains__(self, image: str) -> bool:
        return image in self._offsets

    def __len__(self) -> int:
        return len(self._offsets)

    def result(self, image: str) -> PhotoResult:
        """The model's own result."""
        result = self._read(self._offsets[self._listed(image)])
        if result.image != image:
            raise ToonfitError(f"Another run is rewriting {self.results.folder}. Try again in a moment.")
        return result

    def path(self, image: str) -> Path:
        """The photo's file."""
        return self.results.photo_path(self._listed(image))

    def checksum(self, image: str) -> str:
        """Of the model's own result."""
        return self._hash(image).hexdigest()

    def showing(self, content: str) -> list[str]:
        """The photos that have a content id."""
        return self._sharing.get(content, [])

    def refresh(self, image: str) -> None:
        """Read again the verdict of a photo, and of its copies."""
        for name in {image, *self._sharing.get(self.result(image).content, ())}:
            self._read_verdict(self.result(name))

    def undo(self, *, redo: bool = False) -> str | None:
        """Take back the latest correction, or `redo` it. Returns its photo's name, or its last one if it is gone."""
        if (step := self.corrections.redo() if redo else self.corrections.undo()) is None:
            return None
        name, key = step
        sharing = self._sharing.get(key, [name])
        name = name if name in sharing else sharing[0]
        if name in self:
            self.refresh(name)
        return name

    def _listed(self, image: str) -> str:
        if image not in self:
            raise UnknownError(f"{image} is not one of this run's photos.")
        return image

    def _read_verdict(self, result: PhotoResult) -> None:
        if verdict := self.corrections.editable(result).verdict:
            self.verdicts[result.image] = verdict
        else:
            self.verdicts.pop(result.image, None)

    def showing_objects(self) -> list[str]:
        """The photos in which the model or a person has outlined something."""
        return [row.image for row in self._rows if row.objects or row.image in self.verdicts]

    def rows(self) -> Iterator[PhotoRow]:
        """The least certain first: every reviewed photo, and at most MAX_LISTED others."""
        others = 0
        for row in self._rows:
            if verdict := self.verdicts.get(row.image):
                yield row._replace(verdict=verdict)
            elif (others := others + 1) <= MAX_LISTED:
                yield row


class CatalogueCache:
    """Holds the catalogue of a folder, and reads it again when another program has changed the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        self._stamps = self._read_stamps()
        self._catalogue: Catalogue | None = None

    def catalogue(self, *, latest: bool = False) -> Catalogue:
        """Give the catalogue. Of a run under way, it has the `latest` photos only if that is asked for."""
        with self.lock:
            stamps = self._read_stamps()
            if not self.folder.is_dir():
                raise ToonfitError(f"{self.folder} was moved or deleted. Put it back, or review it at its new place.")
            if self._catalogue and not (self._catalogue.results.manifest.complete or latest):
                self._stamps[RESULTS_FILE] = stamps[RESULTS_FILE]  # a run under way only appends to it
            if self._catalogue is None or stamps != self._stamps:
                self._catalogue, self._stamps = Catalogue(self.folder), stamps
            return self._catalogue

    def last_read(self) -> Catalogue:
        """Give the catalogue without waiting for an edit that is being saved. It may be out of date."""
        return self._catalogue or self.catalogue()

    @contextmanager
    def correcting(self) -> Iterator[Catalogue]:
        """Lock the catalogue for an edit. The caller refreshes what it corrects, which saves reading all again."""
        with self.lock:
            yield self.catalogue()
            self._stamps[CORRECTIONS_FILE] = stamp_of(self.folder / CORRECTIONS_FILE)

    def _read_stamps(self) -> dict[str, str]:
        return {name: stamp_of(self.folder / name) for name in (MANIFEST_FILE, RESULTS_FILE, CORRECTIONS_FILE)}


def certainty(result: PhotoResult, min_score: float, missed: float = 0) -> float | None:
    """Rate a result from 0 to 1: its weakest object's margin over the threshold, times its mean confidence.

    `missed` is the probability that the photo holds an unlabelled object. Its margin under even odds is a ceiling.
    """
    if result.error is not None:
        return None
    each = [
        ((one.score - min_score) / (1 - min_score) if min_score < 1 else 1)
        * fmean([mark.confidence for mark in one.landmarks] or [1])
        for one in result.instances
    ]
    empty = 1 - result.score / min_score if min_score else 0
    return round(max(0, min(min(each, default=empty), 1 - 2 * missed)), 4)
