"""toonfit regions."""

from typing import Annotated

import typer
from typer import Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars
from toonfit.progress import counted


def register(app: typer.Typer) -> None:
    app.command()(regions)


def regions(
    photos: options.Photos,
    output: options.OutputFolder,
    count: Annotated[int, Option(min=1, metavar="N", help="Regions to keep in each photo.")] = 150,
    draw_network: Annotated[
        bool, Option("--draw-network", help="Also draw the filters, the feature maps and a region's vector.")
    ] = False,
    network: options.Network = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
) -> None:
    """Propose regions, write their boxes and features, and mine those that recur.

    \b
    Example:
      toonfit regions photos -o regions --network vgg16-fc7
    """
    from toonfit.regions import write

    notes = Notes()
    with progress_bars() as progress:
        done = write(
            photos,
            output,
            count=count,
            draw_network=draw_network,
            network=network,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    groups = counted(len(done.recurring), "recurring group")
    notes.finish(
        f"Wrote {counted(done.regions, 'region')} of {counted(done.photos, 'photo')} to {output}, with {groups}."
    )
