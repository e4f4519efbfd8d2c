"""Reading landmarks: TPS, COCO keypoints, LabelMe, dlib XML, DeepLabCut, StereoMorph and our own table.

The format is told by content. Coordinates become ours once the picture's size is known:

    file = open_landmarks("wings.tps")
    for photo, record in file.pair(photos.names, photos.root).items():
        objects = record.in_pixels(picture.width, picture.height)
"""

import re
from collections.abc import Mapping
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.landmark_formats import coco, deeplabcut, dlib, labelme, stereomorph, table, tps
from toonfit.io.landmark_formats.records import LandmarkFile, MarkedObject, MarkedPicture, Position
from toonfit.io.listing import find_photos
from toonfit.io.paths import StrPath
from toonfit.io.tables import read_text
from toonfit.landmarks.shape.named_points import Marks

__all__ = ["LandmarkFile", "MarkedObject", "MarkedPicture", "Position", "holds_only_landmarks", "open_landmarks"]

FORMATS = "TPS, COCO keypoints, LabelMe, dlib XML, DeepLabCut CSV or StereoMorph"
_SUFFIXES = {".tps", ".json", ".xml", ".csv", ".txt"}
_HEAD = 1 << 16  # characters in which a format shows itself
_COCO = re.compile(r'"annotations"\s*:')
_LABELME = re.compile(r'"shapes"\s*:')


def open_landmarks(source: StrPath | Marks) -> LandmarkFile:
    """Read a file, a folder of files at any depth, or ``{picture: {name: (x, y)}}``. It may have no points."""
    if isinstance(source, Mapping):
        return LandmarkFile(table.MAPPING, tuple(table.from_mapping(source)), whole_study=False)
    path, whole_study = path_argument(source, "The landmarks"), True
    if path.is_dir():
        pictures = _read_folder(path)
    elif (known := _read_file(text := read_text(path), path, None)) is not None:
        pictures = known
    elif path.suffix.lower() in (".tps", ".xml"):
        raise ToonfitError(f"{path} has no LM= line of a TPS, and no <dataset> of dlib. Landmarks may be {FORMATS}.")
    else:
        columns = table.columns_in(text[:_HEAD])
        pictures, whole_study = table.read(path, *columns), "image" in columns
    file = LandmarkFile(str(source), tuple(pictures), whole_study)
    tps.check_counts([one for picture in pictures if picture.y_up for one in picture.objects])
    return file


def holds_only_landmarks(path: Path) -> bool:
    """Whether this is a file or folder in a format that has no outlines: any but COCO and LabelMe."""
    if not path.is_dir():
        is_xml = path.suffix.lower() == ".xml"
        return _has_signature(path) if is_xml else path.suffix.lower() in (".tps", ".csv", ".tsv", ".txt")
    try:
        paths = [file.path for file in find_photos(path, suffixes=_SUFFIXES)]
    except ToonfitError:  # it has no such files
        return False
    return not any(one.suffix.lower() == ".json" for one in paths) and any(map(_has_signature, paths))


def _has_signature(path: Path) -> bool:
    try:
        head = read_text(path)[:_HEAD]
    except ToonfitError:
        return False
    return any(module.SIGNATURE.search(head) for module in (stereomorph, dlib, tps, deeplabcut))


def _read_file(text: str, path: Path, root: Path | None) -> list[MarkedPicture] | None:
    """Read another tool's file, or give None if it is no such file."""
    head = text[:_HEAD]
    if path.suffix.lower() == ".json" or head.lstrip().startswith("{"):
        is_labelme = _LABELME.search(text)
        if not is_labelme and _COCO.search(text):
            return coco.read(text, path)
        return labelme.read(text, path, root) if is_labelme or root is None else None
    if stereomorph.SIGNATURE.search(head):
        return stereomorph.read(text, path, path.relative_to(root or path.parent).with_suffix("").as_posix())
    for module in (dlib, tps, deeplabcut):
        if module.SIGNATURE.search(head):
            pictures: list[MarkedPicture] = module.read(text, path)
            return pictures
    return None


def _read_folder(folder: Path) -> list[MarkedPicture]:
    """Read the files of other tools, and pass over the rest, such as a list of landmarks' names."""
    listing = find_photos(folder, suffixes=_SUFFIXES, noun=f"landmark files ({FORMATS})")
    pictures: dict[str, MarkedPicture] = {}
    for _, path in listing:
        # DeepLabCut keeps its own guesses beside the user's labels.
        if path.suffix.lower() not in _SUFFIXES or path.name.startswith("machinelabels"):
            continue
        for picture in _read_file(read_text(path), path, listing.root) or ():
            earlier = pictures.setdefault(picture.name, picture)
            if not earlier.objects:
                pictures[picture.name] = picture
            elif picture.objects and picture.objects != earlier.objects:
                raise ToonfitError(
                    f"{picture.name} has points both in {earlier.objects[0].place} and in {path}. Give one of the two."
                )
    return list(pictures.values())
