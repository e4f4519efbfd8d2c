"""Writing a results folder so that a run can stop at any moment, and loses nothing that was computed.

A folder's first run appends to results.jsonl. A later one appends to a log of its own, and the folder's results stand
until the new ones are whole. Any stored line with the same search key and photo content is reused.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from toonfit.io.files import atomic_write, write_bytes
from toonfit.io.identity import Identity
from toonfit.io.paths import path_of
from toonfit.io.staging import Lock, Staging, staging_in
from toonfit.landmarks.model import Model
from toonfit.store.categories import Categories
from toonfit.store.inventory import Inventory
from toonfit.store.model_file import MODEL_FILE
from toonfit.store.provenance import Provenance, write_provenance
from toonfit.store.replacement import DROPPED, PREVIOUS, check_previous, make_previous, replacement, results_in
from toonfit.store.result_index import LinePosition, append_line, open_for_appending, read_lines, whole_lines
from toonfit.store.result_lines import Decoder, decode_head, decode_result, encode_result
from toonfit.store.results import (
    RESULTS_FILE,
    THUMBNAILS,
    Manifest,
    ModelCopy,
    PhotoResult,
    Results,
    Settings,
    thumbnail_of,
    write_manifest,
)
from toonfit.store.results_schema import MANIFEST_VERSION

UNFINISHED = ".unfinished"  # a folder for each search key, with the work of a run that has not finished

_Line = tuple[LinePosition, str, Identity]  # where it is, and its photo's name and identity


class Recording:
    """One run's results, in a folder that the caller holds. With `anew`, none of the folder's own are reused."""

    def __init__(self, inventory: Inventory, models: Sequence[Model], settings: Settings, anew: bool = False) -> None:
        self._inventory, self._folder = inventory, inventory.folder
        self._model_files = [MODEL_FILE.encode(model) for model in models]
        self._identities = dict(inventory.identities)
        earlier, previous = inventory.earlier, results_in(self._folder / PREVIOUS)
        reusable = [one for one in ([] if anew else [earlier, previous]) if one]
        self.manifest = self._new_manifest(models, settings, reusable)
        key = self.manifest.search_key
        sources = [one.folder / RESULTS_FILE for one in reusable if one.manifest.search_key == key]
        self._file, self._work = self._folder / RESULTS_FILE, self._folder / UNFINISHED / key
        self._dropped = self._folder / DROPPED / f"{key}.jsonl"
        has_lines = self._file.exists() and self._file.stat().st_size > 0
        self.replaces_all = has_lines and self._file not in sources

        self._by_content: dict[str, LinePosition] = {}
        self._by_name: dict[str, LinePosition] = {}
        for file in (self._dropped, *reversed(sources), self._work / RESULTS_FILE):
            lines = self._index(file)
            if file == self._file:
                self._own = lines
        if self._file not in sources:
            self._own = []
        for name, identity in self._identities.items():
            if name not in self._by_name and identity.content in self._by_content:
                self._by_name[name] = self._by_content[identity.content]
        self.names = [n for n in inventory.photos.names if n in self._by_name or n not in inventory.unreachable]
        self.reused = len(self._by_name)

        resumes = earlier and not earlier.manifest.complete and self._stands_as_it_is()
        self._in_place = (not has_lines or bool(resumes)) and self.manifest.searched == settings
        self._log = self._file if self._in_place else self._work / RESULTS_FILE
        self._thumbnails = self._work if self.replaces_all else self._folder
        if has_lines and not self._in_place:
            check_previous(self._folder)

    def start(self, provenance: Provenance) -> None:
        """Get ready for results. A first run's folder can be opened from here on."""
        if self._in_place:
            self._write_documents(self._folder, provenance, complete=False)
        open_for_appending(self._log)

    def pending(self, first: Sequence[str] = ()) -> Iterator[tuple[str, Path, Identity | None]]:
        """The name, file and known identity of each photo that has no result yet, starting with `first`."""
        root, rank = self._inventory.photos.root, {name: at for at, name in enumerate(first)}
        names = sorted(self.names, key=lambda name: rank.get(name, len(rank)))
        return ((n, path_of(root, n), self._identities.get(n)) for n in names if n not in self._by_name)

    def add(self, result: PhotoResult, thumbnail: bytes) -> None:
        """Store the result of a search."""
        self.add_thumbnail(result, thumbnail)
        position = self._by_name[result.image] = append_line(self._log, result)
        self._identities[result.image] = result.identity
        if self._in_place:
            self._own.append((position, result.image, result.identity))

    def lacking_thumbnails(self) -> Iterator[PhotoResult]:
        """The reused or filtered results whose overlays are still to be drawn."""
        heads = (one for one in self._results(self.names, decode_head) if not one.error)
        lacking = [one.image for one in heads if not (self._thumbnails / thumbnail_of(one)).exists()]
        return self._results([name for name in lacking if name not in self._inventory.unreachable])

    def add_thumbnail(self, result: PhotoResult, thumbnail: bytes) -> None:
        if thumbnail:
            write_bytes(self._thumbnails / thumbnail_of(result), thumbnail, durable=False)

    def finish(self, provenance_of: Callable[[Results], Provenance], lock: Lock) -> Results:
        """Put the finished results in place, while holding the readers' `lock`."""
        manifest, root = replace(self.manifest, complete=True), self._inventory.photos.root
        stands = self._stands_as_it_is() and [line[1] for line in self._own if line] == self.names
        if stands:
            open_for_appending(self._file)
            with self._file.open("ab") as file:
                os.fsync(file.fileno())
        with staging_in(self._folder) as staging:
            if not stands:
                categories = Categories(Results(self._folder, manifest, root))
                _write_lines(staging.new / RESULTS_FILE, map(categories.apply, self._results(self.names)))
            finished = Results(self._folder if stands else staging.new, manifest, root)
            self._write_documents(staging.new, provenance_of(finished), complete=True)
            arriving = {path: self._folder / path.relative_to(staging.new) for path in _files_in(staging.new)}
            set_aside = self._stage_dropped(staging, arriving)
            if self.replaces_all:
                set_aside = sum(1 for _ in whole_lines(self._file, decode_head))
                arriving[self._work / THUMBNAILS] = self._folder / THUMBNAILS
            staging.swap(*(replacement(staging, arriving) if self.replaces_all else [arriving]), lock=lock)
        results = Results(self._folder, manifest, root, set_aside)
        self._tidy(results, prune_thumbnails=not stands)
        return results

    def _new_manifest(self, models: Sequence[Model], settings: Settings, reusable: Iterable[Results]) -> Manifest:
        """Keep the search settings of stored results if filtering them gives what is asked for."""
        copies = _copies(models, self._model_files)
        manifest = Manifest(MANIFEST_VERSION, version("toonfit"), "", "", settings, settings, copies)
        manifest = manifest.placed(self._folder, self._inventory.photos.root)
        for stored in (one.manifest for one in reusable):
            filtering = replace(manifest, searched=stored.searched)
            if stored.searched.covers(settings) and filtering.search_key == stored.search_key:
                return filtering
        return manifest

    def _index(self, file: Path) -> list[_Line | None]:
        """Note a file's reusable lines, and list all of them, with None for each that is damaged or an error."""
        lines: list[_Line | None] = []
        root = self._inventory.photos.root
        for position, result in whole_lines(file):
            if result is None or result.error or not result.content:
                lines.append(None)
                continue
            name, identity = result.image, result.identity
            lines.append((position, name, identity))
            self._by_content[identity.content] = position
            if file.parent == self._work and name not in self._identities and identity.is_fresh(path_of(root, name)):
                self._identities[name] = identity
            if name in self._identities and self._identities[name].content == identity.content:
                self._by_name[name] = position
        return lines

    def _stands_as_it_is(self) -> bool:
        """Whether each line of the folder's results.jsonl is one of this run's, with nothing to change in it."""
        earlier = self._inventory.earlier
        alike = not self.replaces_all and (not earlier or earlier.manifest.settings == self.manifest.settings)
        return alike and all(
            line and self._by_name.get(line[1]) == line[0] and self._identities[line[1]] == line[2]
            for line in self._own
        )

    def _results(self, names: Sequence[str], decode: Decoder = decode_result) -> Iterator[PhotoResult]:
        """Read some of the run's results, under their present names and settings."""
        stored = read_lines(map(self._by_name.__getitem__, names), decode)
        for name, result in zip(names, stored, strict=True):
            yield _filtered(replace(result, image=name, stamp=self._identities[name].stamp), self.manifest)

    def _write_documents(self, target: Path, provenance: Provenance, *, complete: bool) -> None:
        for copy, content in zip(self.manifest.models, self._model_files, strict=True):
            present = self._folder / copy.file
            if self.replaces_all or not present.is_file() or present.read_bytes() != content:
                write_bytes(target / copy.file, content)
        if provenance != Provenance():
            write_provenance(target, self.manifest, provenance)
        write_manifest(target, replace(self.manifest, complete=complete))

    def _stage_dropped(self, staging: Staging, arriving: dict[Path, Path]) -> int:
        """Keep every indexed line that this run does not use. Returns how many of them the folder held."""
        used = {self._identities[name].content for name in self.names}
        unused = [position for content, position in self._by_content.items() if content not in used]
        if unused:
            make_previous(self._folder)
            _write_lines(staging.new / "dropped", read_lines(unused))
            arriving[staging.new / "dropped"] = self._dropped
        else:
            arriving[self._dropped] = staging.trash / "dropped"
        return sum(line is not None and line[2].content not in used for line in self._own)

    def _tidy(self, results: Results, *, prune_thumbnails: bool) -> None:
        """Delete what can no longer be used. A crash here only leaves litter."""
        shutil.rmtree(self._work.parent if self.replaces_all else self._work, ignore_errors=True)
        if self._work.parent.is_dir() and not any(self._work.parent.iterdir()):
            self._work.parent.rmdir()
        keys = {one.manifest.search_key for one in (results, results_in(self._folder / PREVIOUS)) if one}
        stale = [path for path in (self._folder / DROPPED).glob("*.jsonl") if path.stem not in keys]
        if prune_thumbnails:
            wanted = set(map(thumbnail_of, results.heads()))
            drawn = (self._folder / THUMBNAILS).glob("*/*.jpg")
            stale += [path for path in drawn if path.relative_to(self._folder).as_posix() not in wanted]
        for path in stale:
            path.unlink()


def checksums_of(models: Iterable[Model]) -> list[str]:
    return [hashlib.sha256(MODEL_FILE.encode(model)).hexdigest() for model in models]


def _filtered(result: PhotoResult, manifest: Manifest) -> PhotoResult:
    """Withhold the instances that the settings exclude and the search did not."""
    found, settings = [*result.instances, *result.withheld], manifest.settings
    if settings == manifest.searched:
        return replace(result, instances=found, withheld=[])
    found.sort(key=lambda one: -one.score)
    shown = [one for one in found if one.score >= settings.min_score][: settings.max_instances]
    return replace(result, instances=shown, withheld=found[len(shown) :])


def _write_lines(path: Path, results: Iterable[PhotoResult]) -> None:
    with atomic_write(path) as file:
        file.writelines(map(encode_result, results))


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _copies(models: Sequence[Model], contents: Sequence[bytes]) -> list[ModelCopy]:
    """Give each model a file name of its own, whatever its label."""
    copies: list[ModelCopy] = []
    for model, content in zip(models, contents, strict=True):
        stem = re.sub(r"[^\w-]+", "_", model.label)[:50]
        while any(copy.file.casefold() == f"models/{stem}.toonfit".casefold() for copy in copies):
            stem += "_"
        copies.append(ModelCopy(model.label, f"models/{stem}.toonfit", hashlib.sha256(content).hexdigest()))
    return copies
