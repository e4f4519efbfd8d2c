"""PNG files for people to look at: sheets of captioned thumbnails, and charts."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.io.files import MADE_BY, check_output_file, write_bytes
from toonfit.io.images import Source, UnreadableError, read_photo
from toonfit.io.paths import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TILE_SIDE = 200
MOST_ROWS, MOST_COLUMNS = 12, 8  # what a person takes in; the tables hold the rest
MOST_NUMBERED = 25  # rows of a matrix whose cells still have room for a figure


class Tile(NamedTuple):
    pixels: Pixels
    caption: str


def check_picture(path: StrPath | None) -> None:
    """Refuse a picture's name before the work that it is to show."""
    if path is not None and check_output_file(path).suffix.lower() != ".png":
        raise ToonfitError(f"The picture is a PNG, so its name must end in .png, unlike {path}.")


def thumbnail(source: Source) -> Pixels:
    """Grey, if the photo has gone since it was listed."""
    try:
        return read_photo(source, TILE_SIDE).pixels
    except UnreadableError:
        return np.full((TILE_SIDE, TILE_SIDE, 3), 200, np.uint8)


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100)


def save_figure(figure: "Figure", path: StrPath) -> None:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name may be in a script that the font lacks
        figure.savefig(content, format="png", bbox_inches="tight", metadata={"Software": MADE_BY})
    write_bytes(check_output_file(path), content.getvalue())


def write_sheet(path: StrPath, rows: Sequence[Sequence[Tile]]) -> None:
    height, width = max(len(rows), 1), max([1, *map(len, rows)])
    figure = new_figure(2 * width, 2.4 * height)
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            axes = figure.add_subplot(height, width, row * width + column + 1)
            axes.imshow(tile.pixels, cmap="gray", vmin=0, vmax=255)
            lines = (line if len(line) <= 24 else f"…{line[-23:]}" for line in tile.caption.splitlines()[:2])
            axes.set_title("\n".join(lines), fontsize=8, parse_math=False)
            axes.set_axis_off()
    save_figure(figure, path)


def write_matrix(path: StrPath, shares: Floats, rows: Sequence[str], columns: Sequence[str], y: str, x: str) -> None:
    """Draw a table of values from 0 to 1, with the names of its rows and columns and of its two axes."""
    figure = new_figure(min(2 + 0.7 * len(columns), 24), min(1.5 + 0.5 * len(rows), 24))
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(rows) <= 4 * MOST_NUMBERED:
        axes.set_yticks(range(len(rows)), map(_short, rows), parse_math=False)
        axes.set_xticks(range(len(columns)), map(_short, columns), parse_math=False, rotation=40, ha="right")
    if len(rows) <= MOST_NUMBERED:
        for (row, column), share in np.ndenumerate(shares):
            if np.isfinite(share):
                colour = "white" if share > 0.6 else "black"
                axes.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour)
    save_figure(figure, path)


def _short(name: str) -> str:
    return textwrap.wrap(name, 30)[0] if name.strip() else name
