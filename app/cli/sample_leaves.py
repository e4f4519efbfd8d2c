"""toonfit sample-leaves."""

from pathlib import Path

import typer

from toonfit.cli import options
from toonfit.cli.console import say


def register(app: typer.Typer) -> None:
    app.command()(sample_leaves)


def sample_leaves(output: options.OutputFolder = Path("leaves")) -> None:
    """Generate photos of leaves beside a ruler, five of them digitised, to try a shape analysis on.

    \b
    Example:
      toonfit sample-leaves -o leaves
    """
    from toonfit.pipeline.sample_leaves import EXAMPLES, PHOTOS, write_sample_leaves

    say(f"Wrote {EXAMPLES} digitised examples and {PHOTOS} photos to {write_sample_leaves(output)}.")
