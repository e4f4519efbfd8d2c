"""Reading true outlines: COCO JSON, LabelMe files, a folder of masks, Caltech-101's .mat files, or VOC's boxes.

Opening lists the photos. A photo's masks are made only when they are asked for, at the size that is asked for:

    truth = open_truth("test.json")
    for photo, entry in truth.pair(photos.names, photos.root).items():
        objects = entry.objects((picture.width, picture.height), picture.pixels.shape)
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.listing import find_photos
from toonfit.io.pairing import pair_names
from toonfit.io.paths import PHOTO_SUFFIXES, RAW_SUFFIXES, StrPath
from toonfit.io.truth import caltech, masks, voc
from toonfit.io.truth.coco import Coco
from toonfit.io.truth.labelme import LabelMe
from toonfit.io.truth.objects import Corners, Entry, TrueObject, blaming, boxes_of, decode, ignored_in, masks_of

__all__ = [
    "Corners",
    "Entry",
    "TrueObject",
    "Truth",
    "boxes_of",
    "ignored_in",
    "masks_of",
    "open_truth",
    "pair_classes",
]

_MASK_SUFFIXES = PHOTO_SUFFIXES - RAW_SUFFIXES
_OTHER_COCO_TASKS = ("captions", "labels", "panoptic", "person_keypoints", "stuff")


@dataclass(frozen=True)
class Truth:
    path: Path
    entries: list[Entry]  # one for each photo that it mentions
    labels: frozenset[str]  # its classes; none for masks and .mat files

    def pair(self, photos: Iterable[str], root: Path | None = None) -> dict[str, Entry]:
        """The entry of each photo that has one. Of the others the truth says nothing, not that they are empty."""
        indices = pair_names(photos, [entry.name for entry in self.entries], self.path, root)
        if not indices:
            raise ToonfitError(
                f"{self.path} mentions none of the photos. The first it names is {self.entries[0].name!r}."
            )
        return {photo: self.entries[index] for photo, index in indices.items()}

    def classes_for(self, labels: Collection[str], category: str | None = None) -> dict[str, str]:
        return pair_classes(self.labels, labels, category, self.path)


def pair_classes(
    classes: Collection[str], labels: Collection[str], category: str | None, source: object
) -> dict[str, str]:
    """For each class of the truth that one of the models' `labels` stands for, that label.

    Names pair whatever their case. One model and one class pair whatever their names, as does `category`.
    """
    listed = ", ".join(sorted(classes)) or "none"
    if category is not None:
        if len(labels) > 1:
            raise ToonfitError("A category can be chosen only for one model. Several pair with theirs by name.")
        chosen = {name: label for name in classes for label in labels if _plain(name) == _plain(category)}
        if not chosen:
            raise ToonfitError(f"{source} has no category {category!r}. It has: {listed}.")
        return chosen
    if len(labels) == len(classes) == 1:
        return dict(zip(classes, labels, strict=True))
    paired = {name: label for name in classes for label in labels if _plain(name) == _plain(label)}
    if classes and not paired:
        raise ToonfitError(
            f"{source} has no category called {' or '.join(labels)}. Choose one with --category: {listed}."
        )
    return paired


class _Keys(msgspec.Struct):
    shapes: msgspec.Raw = msgspec.Raw()
    annotations: msgspec.Raw = msgspec.Raw()


def open_truth(path: StrPath) -> Truth:
    """Open a file, or a folder at any depth. In a folder, JSON comes first, then .mat files, masks and VOC's XML."""
    path = path_argument(path, "The truth")
    listing = find_photos(
        path, suffixes=_MASK_SUFFIXES | {".json", ".mat", ".xml"}, noun="masks, .mat, JSON or XML files"
    )
    files = [file.path for file in listing]
    entries: list[Entry] = []
    labels: set[str] = set()
    for file in (
        file
        for file in files
        if file.suffix.lower() == ".json" and not (path.is_dir() and _repeats_another(file, listing.root))
    ):
        with blaming(file):
            keys = _keys(file)
            if len(keys.annotations):
                coco = decode(file, Coco)
                entries += coco.entries(file)
                labels |= coco.labels()
            elif len(keys.shapes):
                labelme = decode(file, LabelMe)
                entries.append(labelme.entry(file, listing.root))
                labels |= labelme.labels()
    entries = entries or [caltech.entry(file, listing.root) for file in files if file.suffix.lower() == ".mat"]
    pictures = [file for file in files if file.suffix.lower() in _MASK_SUFFIXES]
    if not entries and not masks.named_as_masks(pictures):
        entries, labels = voc.entries([file for file in files if file.suffix.lower() == ".xml"], listing.root, pictures)
    entries = entries or masks.entries(pictures, listing.root)
    if not entries:
        raise ToonfitError(
            f"{path} is not COCO JSON with images, LabelMe files, masks, VOC XML or Caltech-101 .mat outlines. "
            "In your annotation tool, export as COCO."
        )
    return Truth(path, entries, frozenset(labels))


def _keys(file: Path) -> _Keys:
    try:
        return decode(file, _Keys)
    except msgspec.ValidationError:  # JSON of another shape, such as Label Studio's own list
        return _Keys()


def _repeats_another(file: Path, root: Path) -> bool:
    """Whether a data set's file lists the same photos as its main one: annotations.json, or else instances_*.json."""
    folder = file.parent
    if folder != root and folder.name == "annotations" and folder.with_suffix(".json").is_file():
        return True
    task, _, subset = file.name.rpartition("_")
    return task in _OTHER_COCO_TASKS and file.with_name(f"instances_{subset}").is_file()


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())
