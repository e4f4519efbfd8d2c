"""Which photos a results folder is to cover: those given now, and those from earlier inputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.io.identity import Identity, identify
from toonfit.io.listing import PhotoList
from toonfit.io.paths import StrPath, absolute, as_text, common_folder, path_of
from toonfit.progress import Progress, tracked
from toonfit.store.checksums import link_checksums
from toonfit.store.corrections import Corrections
from toonfit.store.provenance import read_provenance
from toonfit.store.replacement import PREVIOUS, results_in
from toonfit.store.result_index import whole_lines
from toonfit.store.result_lines import decode_head
from toonfit.store.results import RESULTS_FILE, Results


@dataclass(frozen=True)
class Inventory:
    folder: Path
    earlier: Results | None  # what the folder holds now
    photos: PhotoList
    identities: dict[str, Identity]  # by name; a photo that is surely new is left to whoever searches it
    unreachable: set[str]  # photos from earlier inputs that cannot be read now: they keep their identities


def take_inventory(
    folder: Path,
    listed: PhotoList,
    inputs: Sequence[StrPath],
    map_fn: MapFn,
    progress: Progress,
    *,
    identify_all: bool = False,
) -> Inventory:
    """Merge the photos `listed` from `inputs` with those of a folder that the caller holds.

    An earlier photo is dropped only if it is gone from a folder among the inputs, or has moved into them.
    """
    earlier = results_in(folder)
    if earlier is None:
        return Inventory(folder, None, listed, {}, set())
    root, old_prefix, new_prefix = _common_root(earlier.root, listed.root)
    known = {old_prefix + one.image: one.identity for _, one in whole_lines(folder / RESULTS_FILE, decode_head) if one}
    given = [new_prefix + name for name in listed.names]
    walked = tuple(new_prefix + _prefix(absolute(path), listed.root) for path in inputs if Path(path).is_dir())
    outside = [name for name in known.keys() - given if not name.startswith(walked)]

    names = [*given, *outside]
    identities = {name: known[name] for name in names if name in known and known[name].is_fresh(path_of(root, name))}
    # Unless some stored result is still to be claimed, the other photos are new, and hashing them can wait.
    if identify_all or len(identities) < len(known) or (folder / PREVIOUS).exists():
        unknown = [name for name in names if name not in identities]
        found = map_fn(lambda name: identify(path_of(root, name), known.get(name)), unknown)
        identities.update(zip(unknown, tracked(found, progress, "Checking photos", len(unknown)), strict=True))

    gone = [name for name in outside if not identities[name].content]
    arrived = {identities[name].content for name in given} if gone else set()
    staying = {name for name in gone if known[name].content and known[name].content not in arrived}
    if not earlier.root.is_dir() and any(known[name].content in arrived for name in gone):
        staying = set()  # the whole folder was moved, so what did not come along was deleted
    identities |= {name: known[name] for name in staying}
    kept = (set(outside) - set(gone)) | staying
    photos = PhotoList(root, sorted([*given, *kept])) if kept else listed
    prefix = "" if kept else new_prefix
    identities = {name: identities[prefix + name] for name in photos.names if prefix + name in identities}
    inventory = Inventory(folder, earlier, photos, identities, staying)
    _link_version_1(inventory, earlier)
    return inventory


def _common_root(old: Path, new: Path) -> tuple[Path, str, str]:
    """The folder that holds both, and each one's prefix within it. Links are followed unless one is in the other."""
    if not (old.is_relative_to(new) or new.is_relative_to(old)):
        if old.resolve().is_relative_to(new.resolve()):
            return new, _prefix(old.resolve(), new.resolve()), ""
        old, new = old.resolve(), new.resolve()
    root = Path(common_folder([old, new]))
    return root, _prefix(old, root), _prefix(new, root)


def _prefix(folder: Path, root: Path) -> str:
    return "" if folder == root else as_text(folder.relative_to(root).as_posix()) + "/"


def _link_version_1(inventory: Inventory, earlier: Results) -> None:
    """Find the photos of version 1's corrections and advice, while their files are still as they were."""
    with suppress(ToonfitError):  # a damaged file is reported to whoever uses it, and costs no search
        fingerprints = Corrections(earlier).fingerprints()
        advised = [one for one in read_provenance(earlier).annotations() if one.checksum]
        wanted = {one.sha256 for one in fingerprints.values()} | {one.checksum for one in advised}
        names = [*fingerprints, *(one.image for one in advised)]
        sizes = {f"{one.size:x}" for one in fingerprints.values()}
        link_checksums(inventory.folder, wanted, _candidates(inventory, earlier, names, sizes))


def _candidates(inventory: Inventory, earlier: Results, names: Iterable[str], sizes: set[str]) -> Iterator[Path]:
    """The files that had those names, and then any with the same size or file name, in case they have moved."""
    paths = list(map(earlier.photo_path, names))
    yield from paths
    file_names = {path.name for path in paths}
    for name, identity in inventory.identities.items():
        if identity.stamp.partition("-")[0] in sizes or name.rpartition("/")[2] in file_names:
            yield path_of(inventory.photos.root, name)
