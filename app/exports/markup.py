"""Writing XML that holds any name as text."""

import re
from pathlib import Path
from xml.etree import ElementTree

from toonfit.exports.dataset import with_folders

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML has no way to write these


def add(parent: ElementTree.Element, tag: str, text: object = None, **attributes: object) -> ElementTree.Element:
    child = ElementTree.SubElement(
        parent, tag, {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    )
    child.text = None if text is None else str(text)
    return child


def write_xml(path: Path, root: ElementTree.Element) -> None:
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    with_folders(path).write_text(_FORBIDDEN.sub("\ufffd", text) + "\n", "utf-8")
