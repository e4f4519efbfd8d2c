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
from toonfit.classify.samples import Sample, instance_samples
from toonfit.io.arguments import path_argument, path_list
from toonfit.io.images import Source
from toonfit.io.inputs import as_list
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath, absolute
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


def gather(examples: Examples, labels: StrPath | None, notify: Notify, multilabel: bool = False) -> list[Sample]:
    """List the labelled samples of `examples`. `multilabel` lets a table's empty label mean none."""
    if isinstance(examples, Mapping):
        if labels is not None:
            raise ToonfitError("Give the labels either as the keys of the examples or as a file, not both.")
        return [
            Sample(f"{label} {number}", source, (str(label),))
            for label, sources in examples.items()
            for number, source in enumerate(as_list(sources), 1)
        ]
    folders = path_list(examples, "examples")
    if labels is not None:
        samples = [sample for folder in folders for sample in _samples_in(folder, notify)]
        return _from_table(samples, path_argument(labels, "labels"), notify, multilabel)
    return [sample for folder in folders for sample in _from_subfolders(folder, notify)]


def _samples_in(folder: StrPath, notify: Notify) -> list[Sample]:
    if not is_results(folder):
        return [Sample(name, path) for name, path in find_drawings(folder, notify=notify)]
    results = open_results(folder)
    samples = list(instance_samples(results, Corrections(results), notify))
    if not samples:
        raise ToonfitError(f"{folder} holds no found instance to use.")
    return samples


def _from_subfolders(folder: StrPath, notify: Notify) -> list[Sample]:
    """Label samples by their subfolder. If none is in one, the class is the folder itself, or an instance's model."""
    samples = _samples_in(folder, notify)
    nested = [
        replace(one, labels=(_normalized_label(one.name.partition("/")[0]),)) for one in samples if "/" in one.name
    ]
    if not nested:
        if not Path(folder).is_dir():
            raise ToonfitError(f"{folder} is a file. Give a folder with a subfolder for each class, or --labels.")
        label = _normalized_label(absolute(folder).name)
        return [replace(one, labels=one.labels or (label,)) for one in samples]
    if loose := [one.name for one in samples if "/" not in one.name]:
        notify(Note(f"Left out {counted(len(loose), 'picture')} in no subfolder of {folder}, such as {loose[0]}."))
    return nested


def _from_table(samples: list[Sample], path: Path, notify: Notify, multilabel: bool) -> list[Sample]:
    table = _read_voc(path) if path.is_dir() or path.suffix.lower() == ".xml" else _read_csv(path, multilabel)
    names, spellings = list(table), dict[str, str]()
    for label in (label for entry in table.values() for some in entry.values() for label in some):
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            notify(Note(f"{path} has both {first!r} and {label!r}, which count as two labels."))
    paths = [Path(str(sample.source)).as_posix() for sample in samples]
    paired = pair_names(dict.fromkeys(paths), names, path)
    labelled = []
    for sample, sample_path in zip(samples, paths, strict=True):
        entry = table[names[paired[sample_path]]] if sample_path in paired else {}
        if sample.found:
            given = entry.get(sample.found.number, entry.get(None))
        else:
            given = [label for some in entry.values() for label in some] if entry else None
        if given is not None:
            labelled.append(replace(sample, labels=tuple(dict.fromkeys(given))))
    if not labelled:
        raise ToonfitError(f"{path} names none of the pictures, such as {samples[0].name}.")
    if unnamed := len(samples) - len(labelled):
        notify(Note(f"Left out {counted(unnamed, 'example')} that {path} does not name."))
    if absent := sorted(set(range(len(names))) - set(paired.values())):
        notify(Note(f"Found nothing to use for {counted(len(absent), 'name')} in {path}, such as {names[absent[0]]}."))
    return labelled


def _read_csv(path: Path, multilabel: bool) -> _Table:
    table: _Table = defaultdict(lambda: defaultdict(list))
    rows = read_table(path, ("image",))
    by_name = any("label" in row.cells for row in rows)
    last_rows = {}
    for row in rows:
        number = int(row.number("instance")) if row.cells.get("instance") else None
        given = _BETWEEN_LABELS.split(row.cells.get("label", "")) if by_name else _ticked(row)
        table[row.text("image")][number] += _normalized_labels(given)
        last_rows[row.text("image"), number] = row
    if by_name and not multilabel:
        _refuse_blanks([(row, table[image][number]) for (image, number), row in last_rows.items()])
    return table


def _refuse_blanks(entries: Sequence[tuple[Row, list[str]]]) -> None:
    """Refuse an empty label among classes that exclude each other: it may be forgotten, or mean "none of them"."""
    blank = [row for row, labels in entries if not labels]
    classes = {label for _, labels in entries for label in labels}
    if blank and len(classes) > 1 and all(len(set(labels)) <= 1 for _, labels in entries):
        more = f", like {counted(len(blank) - 1, 'other row')}" if blank[1:] else ""
        raise ToonfitError(
            f"{blank[0].place}: {blank[0].text('image')} has no label{more}. Fill it in or delete the row. "
            "If a picture may have none of the labels, give each label a column of 0 and 1."
        )


def _ticked(row: Row) -> Iterator[str]:
    """Yield the labels that a row has, in a table with a column for each label."""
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
    """Read VOC XML. A file is paired by its own name, as in VOC: the name inside it is often out of date."""
    table: _Table = {}
    for name, file in find_photos(path, suffixes={".xml"}, noun="VOC XML files"):
        try:
            root = parse(file).getroot()
        except (ParseError, ValueError, LookupError) as error:
            raise ToonfitError(f"{file} is not readable XML: {error}") from None
        if root.tag != "annotation":
            raise ToonfitError(f"{file} is not a VOC annotation.")
        table[name.rpartition(".")[0]] = {
            None: list(_normalized_labels(one.text or "" for one in root.iterfind("object/name")))
        }
    return table


def _normalized_labels(labels: Iterable[str]) -> Iterator[str]:
    return filter(None, map(_normalized_label, labels))


def _normalized_label(label: str) -> str:
    """Normalise spaces and accents, which macOS spells in another way in folder names than tables do."""
    return unicodedata.normalize("NFC", " ".join(label.split()))
