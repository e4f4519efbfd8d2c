"""dlib's XML, as imglab and ml-morph write it: images hold boxes, and boxes hold named parts."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from toonfit.base.errors import ToonfitError
from toonfit.io.landmark_formats.records import (
    PIXEL_CENTRE,
    MarkedObject,
    MarkedPicture,
    marked,
    named_points,
    position_of,
)

SIGNATURE = re.compile(r"<dataset[\s>]")


def read(text: str, path: Path) -> list[MarkedPicture]:
    """Read each box as an object, unless it is flagged as one to ignore."""
    try:
        root = fromstring(text.lstrip())
    except (ParseError, ValueError) as error:
        raise ToonfitError(f"{path} is not dlib's XML: {error}") from None
    pictures = []
    for image in root.iter("image"):
        if not (name := image.get("file")):
            raise ToonfitError(f"{path}: an image has no file.")
        boxes = (box for box in image.iter("box") if box.get("ignore", "0") == "0")
        width, height = (int(side) if side.isdecimal() else 0 for side in map(image.get, ("width", "height"), ("", "")))
        objects = marked(_object(box, f"{path}, for {name}") for box in boxes)
        pictures.append(MarkedPicture(name, objects, size=(width, height) if width and height else None))
    return pictures


def _object(box: Element, place: str) -> MarkedObject:
    parts = (
        (part.get("name", ""), position_of(part.get("x", ""), part.get("y", ""), place, PIXEL_CENTRE))
        for part in box.iter("part")
    )
    points = named_points(parts, place)
    if all(name.isdecimal() for name in points):  # dlib saves them in alphabetical order: 1, 10, 2
        points = {name: points[name] for name in sorted(points, key=float)}
    return MarkedObject(points, label=(box.findtext("label") or "").strip() or None, place=place)
