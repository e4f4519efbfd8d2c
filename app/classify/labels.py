"""Gathering labelled examples: from subfolders, a CSV, VOC XML, or a folder of results."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import ParseError

from defusedxml.ElementTree import parse

from toonfit.base.errors import ToonfitError
from toonfit.classify.subjects import Sample, found_in
from toonfit.io.images import Source
from toonfit.io.inputs import as_list
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.tables import Row, read_table
from toonfit.progress import Note, Notify, counted
from toonfit.store.corrections import Corrections
from toonfit.store.results import MANIFEST_FILE, RESULTS_FILE, open_results

Examples: TypeAlias = StrPath | Sequence[StrPath] | Mapping[str, Source | Sequence[Source]]

# For each picture's name, the labels of each instance by its number; None stands for the whole picture.
_Table: TypeAlias = dict[str, dict[int | None, list[str]]]
_TICKS = dict.fromkeys(("1", "1.0", "true", "yes", "x"), True) | dict.fromkeys(
    ("0", "0.0", "-1", "false", "no", ""), False
)
_BETWEEN_LABELS = re.compile(r"[;|]")


def is_results(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and all(Path(path, n).is_file() for n in (RESULTS_FILE, MANIFEST_FILE))


def gather(examples: Examples, labels: StrPath | None, notify: Notify) -> list[Sample]:
    if isinstance(examples, Mapping):
        if labels:
            raise ToonfitError("Give the labels either as the keys of the examples or as a file, not both.")
        return [
            Sample(f"{label} {number}", source, (label,))
            for label, sources in examples.items()
            for number, source in enumerate(as_list(sources), 1)
        ]
    folders = [examples] if isinstance(examples, str | os.PathLike) else list(examples)
    if labels:
        subjects = [subject for folder in folders for subject in _subjects_in(folder, notify)]
        return _from_table(subjects, Path(labels), notify)
    return [subject for folder in folders for subject in _from_subfolders(folder, notify)]


def _subjects_in(folder: StrPath, notify: Notify) -> list[Sample]:
    if not is_results(folder):
        return [Sample(name, path) for name, path in find_drawings(folder)]
    results = open_results(folder)
    photos = (reviewed.result for reviewed in Corrections(results) if reviewed.verdict != "rejected")
    subjects = list(found_in(results, photos, notify))
    if not subjects:
        raise ToonfitError(f"{folder} holds no found instance to use.")
    return subjects


def _from_subfolders(folder: StrPath, notify: Notify) -> list[Sample]:
    """If no picture is in a subfolder, the class is the folder itself, or an instance's model."""
    subjects = _subjects_in(folder, notify)
    nested = [replace(one, labels=(_tidy(one.name.partition("/")[0]),)) for one in subjects if "/" in one.name]
    if not nested:
        if not Path(folder).is_dir():
            raise ToonfitError(f"{folder} is a file. Give a folder with a subfolder for each class, or --labels.")
        return [replace(one, labels=one.labels or (_tidy(Path(os.path.abspath(folder)).name),)) for one in subjects]  # noqa: PTH100
    if loose := [one.name for one in subjects if "/" not in one.name]:
        notify(Note(f"Left out {counted(len(loose), 'picture')} in no subfolder of {folder}, such as {loose[0]}."))
    return nested


def _from_table(subjects: list[Sample], path: Path, notify: Notify) -> list[Sample]:
    table = _read_voc(path) if path.is_dir() or path.suffix.lower() == ".xml" else _read_csv(path)
    names, spellings = list(table), dict[str, str]()
    for label in (label for entry in table.values() for some in entry.values() for label in some):
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            notify(Note(f"{path} has both {first!r} and {label!r}, which count as two labels."))
    places = [Path(str(subject.source)).as_posix() for subject in subjects]
    paired = pair_names(dict.fromkeys(places), names, path)
    labelled = []
    for subject, place in zip(subjects, places, strict=True):
        entry = table[names[paired[place]]] if place in paired else {}
        if subject.found:
            given = entry.get(subject.found.number, entry.get(None))
        else:
            given = [label for some in entry.values() for label in some] if entry else None
        if given is not None:
            labelled.append(replace(subject, labels=tuple(dict.fromkeys(given))))
    if not labelled:
        raise ToonfitError(f"{path} names none of the pictures, such as {subjects[0].name}.")
    if unnamed := len(subjects) - len(labelled):
        notify(Note(f"Left out {counted(unnamed, 'example')} that {path} does not name."))
    if absent := sorted(set(range(len(names))) - set(paired.values())):
        notify(Note(f"Found nothing to use for {counted(len(absent), 'name')} in {path}, such as {names[absent[0]]}."))
    return labelled


def _read_csv(path: Path) -> _Table:
    table: _Table = defaultdict(lambda: defaultdict(list))
    rows = read_table(path, ("image",))
    by_name = any("label" in row.cells for row in rows)
    for row in rows:
        number = int(row.number("instance")) if row.cells.get("instance") else None
        given = _BETWEEN_LABELS.split(row.cells.get("label", "")) if by_name else _ticked(row)
        table[row.text("image")][number] += _tidied(given)
    return table


def _ticked(row: Row) -> Iterator[str]:
    """In a table with a column for each label, those that the row has."""
    for column, cell in row.cells.items():
        if column in ("image", "instance", ""):
            continue
        if cell.lower() not in _TICKS:
            raise ToonfitError(
                f"{row.place}: {column} is {cell!r}. Give the labels in a column named label, "
                "or give each label a column of 0 and 1."
            )
        if _TICKS[cell.lower()]:
            yield column


def _read_voc(path: Path) -> _Table:
    """A file is paired by its own name, as in VOC: the name inside it is often out of date."""
    table: _Table = {}
    for name, file in find_photos(path, suffixes={".xml"}, noun="VOC XML files"):
        try:
            root = parse(file).getroot()
        except (ParseError, ValueError, LookupError) as error:
            raise ToonfitError(f"{file} is not readable XML: {error}") from None
        if root.tag != "annotation":
            raise ToonfitError(f"{file} is not a VOC annotation.")
        table[name.rpartition(".")[0]] = {None: list(_tidied(one.text or "" for one in root.iterfind("object/name")))}
    return table


def _tidied(labels: Iterable[str]) -> Iterator[str]:
    return filter(None, map(_tidy, labels))


def _tidy(label: str) -> str:
    """macOS spells accents in folder names in another way than tables do."""
    return unicodedata.normalize("NFC", " ".join(label.split()))
