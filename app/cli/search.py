"""toonfit search."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars
from toonfit.progress import counted

_HELP = """Find photos by a photo, a crop or a drawing.

\b
Example:
  toonfit search index photos -o photos.index
  toonfit search query photos.index crop.png
"""


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help=_HELP)
    for command in (index, query):
        group.command()(command)
    app.add_typer(group, name="search")


def index(
    photos: options.Photos,
    output: options.OutputFile,
    network: options.Network = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
) -> None:
    """Make an index of photos, or add the new and changed ones to it.

    \b
    Example:
      toonfit search index photos -o photos.index
    """
    from toonfit import search

    notes = Notes()
    with progress_bars() as progress:
        done = search.index(
            photos, output, network=network, weights=weights, jobs=jobs, progress=progress, notify=notes
        )
    reused = f" ({done.reused:,} known from before)" if done.reused else ""
    removed = f" and took out {done.removed:,} that are gone" if done.removed else ""
    kept = " Any that come back will not be computed again." if done.removed else ""
    notes.finish(f"Indexed {counted(done.added, 'photo')}{reused}{removed}. {output} holds {done.total:,}.{kept}")


def query(
    index: Annotated[Path, Argument(metavar="INDEX", help="The file that search index wrote.")],
    queries: Annotated[list[Path], Argument(metavar="QUERY", help="Photos, crops or drawings.")],
    top: options.Top = 10,
    picture: options.Picture = None,
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """List the indexed photos that are most like each query.

    \b
    Example:
      toonfit search query photos.index crop.png --top 5 --picture matches.png
    """
    from toonfit import search

    notes = Notes()
    answers = search.query(
        index, queries, top=top, picture=picture, network=network, weights=weights, jobs=jobs, notify=notes
    )
    lines = (
        line
        for one in answers
        for line in (one.query, *(f"  {match.score:.3f}  {match.image}" for match in one.matches))
    )
    notes.answer(answers if json else None, lines)
