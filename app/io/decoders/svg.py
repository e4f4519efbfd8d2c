"""Rendering an SVG drawing, with nothing loaded from the network or from other files."""

import gzip
import io
import os
import re
import struct
from typing import BinaryIO
from xml.etree.ElementTree import Element, tostring

import resvg_py
from defusedxml.ElementTree import fromstring

from toonfit.io.decoders.css import simplify_css

MAX_SVG_BYTES = 50 << 20
_GZIP = b"\x1f\x8b"
_SVG = "http://www.w3.org/2000/svg"
_PIXELS_IN = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96, "em": 16}
_EMBEDDED = re.compile(r"data:image/(png|jpe?g|gif|webp)[;,]")


def render_svg(file: BinaryIO, side: int) -> tuple[bytes, tuple[int, int]]:
    """Render SVG or SVGZ to a PNG whose longer side is `side`. Also gives the size that the file states."""
    data = file.read(MAX_SVG_BYTES + 1)
    if data.startswith(_GZIP):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SVG_BYTES + 1)
    if len(data) > MAX_SVG_BYTES:
        raise ValueError(f"it is over the limit of {MAX_SVG_BYTES >> 20} MB for an SVG")
    root = fromstring(data, forbid_entities=False)  # Illustrator writes entities; expat bounds their growth
    if root.tag == "svg":  # markup copied out of a web page has no namespace
        root.set("xmlns", _SVG)
    elif root.tag != f"{{{_SVG}}}svg":
        raise ValueError("it is not an SVG")
    for element in root.iter():
        _cut_outside_links(element)
        # Browsers ignore this test, and so never show draw.io's "Text is not SVG". resvg cannot draw HTML.
        if not element.tag.endswith("foreignObject"):
            element.attrib.pop("requiredFeatures", None)
    simplify_css(root)
    if size := _stated_size(root):
        root.attrib.setdefault("viewBox", f"0 0 {size[0]} {size[1]}")
        for key, length in zip(("width", "height"), size, strict=True):
            root.set(key, str(max(1, round(length * side / max(size)))))
    png = resvg_py.svg_to_bytes(
        tostring(root, encoding="unicode"),
        width=None if size else side,
        height=None if size else side,
        dpi=96,
        resources_dir=os.devnull,
        skip_system_fonts=root.find(".//{*}text") is None,
    )
    width, height = size or struct.unpack(">II", png[16:24])  # the PNG's own
    return png, (max(1, round(width)), max(1, round(height)))


def _cut_outside_links(element: Element) -> None:
    for key, link in list(element.items()):
        if key.rpartition("}")[2] == "href" and not link.startswith("#") and not _EMBEDDED.match(link):
            del element.attrib[key]


def _stated_size(root: Element) -> tuple[float, float] | None:
    width, height = (_length(root.get(key, "")) for key in ("width", "height"))
    if width and height:
        return width, height
    box = [float(number) for number in root.get("viewBox", "").replace(",", " ").split()][2:]
    if len(box) != 2 or min(box) <= 0:
        return None
    zoom = width / box[0] or height / box[1] or 1
    return box[0] * zoom, box[1] * zoom


def _length(text: str) -> float:
    """In CSS pixels, or 0 for a length that depends on the page around it."""
    found = re.fullmatch(r"\s*([\d.]+(?:e[+-]?\d+)?)([a-z]*)\s*", text)
    return float(found[1]) * _PIXELS_IN.get(found[2], 0) if found else 0
