"""toonfit sketch."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars
from toonfit.progress import counted

if TYPE_CHECKING:
    from toonfit.sketch import LibraryUpdate


class RankingChoice(StrEnum):
    network = "network"
    marqs = "marqs"


Library = Annotated[Path, Argument(metavar="LIBRARY", help="The library's file.")]
Sketches = Annotated[list[Path], Argument(metavar="FILE", help="Quick, Draw! ndjson, SVG, images, or folders.")]

_HELP = """File albums under sketches, and find them by sketching.

\b
Example:
  toonfit sketch add my.library boat.png --album Sailing
  toonfit sketch query my.library scribble.png
"""


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help=_HELP)
    for command in (add, query, confirm, remove):
        group.command()(command)
    app.add_typer(group, name="sketch")


def add(
    library: Library,
    sketches: Sketches,
    album: Annotated[
        str | None, Option(metavar="NAME", help='The album.  [default: each line\'s "word", or the subfolder]')
    ] = None,
    attach: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder that belongs to the album. May be repeated.")
    ] = None,
    network: options.Network = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
) -> None:
    """Add example sketches to a library, which is made if it is new.

    \b
    Example:
      toonfit sketch add my.library boat.png --album "Sailing 2024" --attach photos/sailing
    """
    from toonfit import sketch

    notes = Notes()
    with progress_bars() as progress:
        added = sketch.add(
            library,
            sketches,
            album,
            files=attach or (),
            network=network,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    notes.finish(_summary(added, library))


def query(
    library: Library,
    sketches: Sketches,
    method: Annotated[RankingChoice, Option(help="marqs is the paper's four features alone.")] = RankingChoice.network,
    top: options.Top = 20,
    picture: options.Picture = None,
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Rank the albums for each sketch.

    \b
    Example:
      toonfit sketch query my.library scribble.png --top 4
    """
    from toonfit import sketch

    notes = Notes()
    answers = sketch.query(
        library,
        sketches,
        method="marqs" if method is RankingChoice.marqs else "network",
        top=top,
        picture=picture,
        network=network,
        weights=weights,
        jobs=jobs,
        notify=notes,
    )
    lines = []
    for number, answer in enumerate(answers, 1):
        lines.append(f"Sketch {number}")
        for one in answer.albums:
            lines += [f"  {one.score:.3f}  {one.album}", *(f"           {file}" for file in one.files)]
    notes.answer(answers if json else None, lines)


def confirm(
    library: Library,
    file: Annotated[Path, Argument(metavar="FILE", help="The sketch that was the query.")],
    album: Annotated[str, Option(metavar="NAME", help="The album that it was meant to find.")],
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
) -> None:
    """Say which album a query meant, so that it becomes an example.

    \b
    Example:
      toonfit sketch confirm my.library scribble.png --album "Sailing 2024"
    """
    from toonfit import sketch

    notes = Notes()
    notes.finish(
        _summary(sketch.confirm(library, file, album, network=network, weights=weights, notify=notes), library)
    )


def remove(
    library: Library,
    album: Annotated[str, Option(metavar="NAME", help="The album.")],
    example: Annotated[
        int | None, Option(metavar="N", help="Only this example: 1 is the first that was added, and -1 the latest.")
    ] = None,
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
) -> None:
    """Remove an album, or one of its examples. Attached files stay where they are.

    \b
    Example:
      toonfit sketch remove my.library --album "Sailing 2024" --example -1
    """
    from toonfit import sketch

    removed = sketch.remove(library, album, example=example, network=network, weights=weights)
    Notes().finish(_summary(removed, library, "Removed"))


def _summary(added: "LibraryUpdate", library: Path, verb: str = "Added") -> str:
    held = f"{counted(added.library.examples, 'example')} in {counted(len(added.library.albums), 'album')}"
    repeated = f", and left out {added.repeated:,} that it had already" if added.repeated else ""
    return f"{verb} {counted(added.examples, 'example')}{repeated}. {library} holds {held}."
