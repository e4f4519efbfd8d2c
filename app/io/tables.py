"""Reading the tables that users give us, and writing tables that spreadsheets open safely."""

import csv
import io
import locale
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import charset_normalizer

from toonfit.base.errors import ToonfitError
from toonfit.io.arguments import path_argument
from toonfit.io.files import atomic_write, check_output_file
from toonfit.io.paths import StrPath

MAX_TEXT_BYTES = 1 << 30
# What Excel saves: "CSV UTF-8", "Unicode Text", and plain CSV in Windows' code page. A table is too short to tell
# one code page from another, so only one is offered.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", locale.getencoding() if sys.platform == "win32" else "cp1252"]
_MOST_CHAOS = 0.5  # charset-normalizer's measure of garbled text; its default refuses short tables with symbols
_DELIMITERS = ",;\t"  # spreadsheets save with any of them, by locale
_TITLE_LINES = 20
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # ASCII as East Asian keyboards type it
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, to start a message with
    cells: Mapping[str, str]  # by lower-case column name
    decimal_comma: bool
    mixed_marks: bool = False  # the table's numbers hold both points and commas, so one may separate thousands

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise ToonfitError(f"{self.place}: the column {column} is empty.")
        return self.cells[column]

    def number(self, column: str) -> float:
        text = plain_text(self.text(column))
        if self.mixed_marks and _THOUSANDS.fullmatch(text):
            raise ToonfitError(
                f"{self.place}: {column} is {text!r}, which may be thousands. Use one decimal mark and no other."
            )
        try:
            number = float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ToonfitError(f"{self.place}: {column} is {text!r}, which is not a number such as 12.5.")
        return number


def plain_text(text: str) -> str:
    """Normalise what looks the same on any keyboard: accents, full-width letters and digits, and outer spaces."""
    return unicodedata.normalize("NFC", text).translate(_FULL_WIDTH).strip()


def read_text(path: StrPath) -> str:
    """Read a user's text file in any of Excel's encodings, with newlines as "\\n"."""
    path = path_argument(path, "A table")
    if not path.exists() or path.is_dir():
        raise ToonfitError(f"There is no file {path}.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ToonfitError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB.")
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=_garbling, default=None)
    if match is None or _garbling(match) > _MOST_CHAOS or "\0" in str(match):
        raise ToonfitError(
            f"{path} is not text in a known encoding. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8)."
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_table(path: StrPath, columns: Sequence[str]) -> list[Row]:
    """The rows of a CSV whose header has the lower-case `columns`, in any order or case, perhaps among others."""
    text = read_text(path)
    # A title may stand above the header, which is the first line to mention every column.
    top = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    start = next((n for n, line in enumerate(top) if set(columns) <= set(_cells(line))), 0)
    text = "\n" * start + text.split("\n", start)[-1]
    delimiter = max(_DELIMITERS, key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [_unguarded(cell.strip()) for cell in line]) for line in reader]
    except csv.Error as error:
        raise ToonfitError(f"{path}, line {reader.line_num}: check the quotes ({error}).") from None
    lines = [(number, cells) for number, cells in lines if any(cells)]
    header = [cell.lower() for cell in lines[0][1]] if lines else []
    for column in columns:
        if header.count(column) != 1:
            fault = "has the column {} twice" if column in header else "has no column {}"
            raise ToonfitError(f"{path} {fault.format(column)}. Its header must name: {', '.join(columns)}.")
    marks = {found[1] for _, cells in lines for cell in cells if (found := _DECIMAL.fullmatch(cell))}
    rows = []
    for number, cells in lines[1:]:
        if any(cells[len(header) :]):
            raise ToonfitError(f"{path}, line {number}: there are more cells than the header has columns.")
        rows.append(
            Row(f"{path}, line {number}", dict(zip(header, cells, strict=False)), delimiter != ",", len(marks) > 1)
        )
    return rows


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a UTF-8 CSV atomically. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    with atomic_write(check_output_file(path)) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_guarded, header))
        writer.writerows(map(_guarded, row) for row in rows)
        text.detach()


def _garbling(match: charset_normalizer.CharsetMatch) -> float:
    """What decodes as Unicode is Unicode, however odd its text."""
    return -1 if any(name.startswith("utf") for name in match.could_be_from_charset) else match.chaos


def _cells(line: str) -> list[str]:
    return [cell.strip(' "').lower() for cell in re.split(f"[{_DELIMITERS}]", line)]


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
