"""review."""

import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from toonfit.base.errors import ToonfitError
from toonfit.cli import options
from toonfit.cli.console import say


def register(app: typer.Typer) -> None:
    app.command()(review)


def review(
    folder: Annotated[
        Path, Argument(metavar="OUT|PHOTOS", help="A folder that localize or run wrote, or with -o a folder of photos.")
    ],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="OUT", help="Start a project from the photos, in this folder.")
    ] = None,
    features: options.Features = options.FeatureChoice.deep,
    library: Annotated[
        Path | None, Option("--library", metavar="LIBRARY", help="A sketch library to search from the pad.")
    ] = None,
    index: Annotated[
        Path | None, Option("--index", metavar="INDEX", help="A search index to search from the pad.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", show_default="any free one", help="The port.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Check and correct results in the browser, or do the whole job there, from photos alone.

    \b
    Examples:
      toonfit review out
      toonfit review photos -o out
    """
    if not (find_spec("flask") and find_spec("waitress")):
        raise ToonfitError('The review page needs the review extra. In the toonfit folder: pip install ".[review]"')
    import webbrowser

    from toonfit.review.server import serving

    results, photos = (folder, None) if output is None else (output, folder)
    page = serving(
        results,
        photos=photos,
        features="classic" if features is options.FeatureChoice.classic else "deep",
        library=library,
        index=index,
        port=port,
        weights=weights,
        seed=seed,
        jobs=jobs,
    )
    with page as address, suppress(KeyboardInterrupt):
        say(f"Reviewing {results} at {address}")
        say("Each change is saved as you make it. Press Ctrl+C to stop.")
        if not no_browser:
            webbrowser.open(address)
        while True:
            time.sleep(60)
