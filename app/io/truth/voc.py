"""Pascal VOC's XML as truth, as labelImg writes it too: boxes, in one file for each photo and named like it."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from toonfit.io.tables import read_text
from toonfit.io.truth.objects import Entry, Raster, TrueObject, blaming


def entries(paths: Sequence[Path], root: Path, pictures: Sequence[Path]) -> tuple[list[Entry], set[str]]:
    """List the photos and the classes. Give none if `pictures` lie among the files and are masks, not their photos."""
    found, labels = [], set[str]()
    names, stems = {path.name for path in pictures}, {path.with_suffix("") for path in pictures}
    are_photos = not pictures
    for path in paths:
        if "<annotation" not in read_text(path):
            continue
        with blaming(path):
            annotation = _parse(path)
        if annotation.tag == "annotation":
            parts = [part for part in path.relative_to(root).with_suffix("").parts if part != "Annotations"]
            found.append(Entry("/".join(parts), path, partial(_objects, path)))
            labels |= {label for one in annotation.findall("object") if (label := _label(one))}
            named = PureWindowsPath(annotation.findtext("filename", "").strip()).name
            are_photos = are_photos or named in names or path.with_suffix("") in stems
    return (found, labels) if are_photos else ([], set())


def _parse(path: Path) -> Element:
    try:
        root: Element = fromstring(read_text(path).lstrip())
    except ParseError as error:
        raise ValueError(f"it is not XML: {error}") from None
    return root


def _objects(path: Path, raster: Raster) -> list[TrueObject]:
    annotation = _parse(path)
    raster.expect(*(round(_number(annotation, f"size/{side}", "0")) for side in ("width", "height")))
    objects = []
    for one in annotation.findall("object"):
        left, top, right, bottom = (_number(one, f"bndbox/{side}", "") for side in ("xmin", "ymin", "xmax", "ymax"))
        # VOC counts pixels from 1, and a box includes its first. A difficult object is neither sought nor blamed.
        box = raster.box([(left - 1, top - 1), (right, bottom)])
        objects.append(TrueObject(_label(one), None, one.findtext("difficult", "").strip() == "1", box=box))
    return objects


def _label(one: Element) -> str | None:
    return one.findtext("name", "").strip() or None


def _number(element: Element, tag: str, default: str) -> float:
    text = element.findtext(tag, "").strip() or default
    if not text or not math.isfinite(number := float(text)):
        raise ValueError(f"it has no number for {tag}")
    return number
