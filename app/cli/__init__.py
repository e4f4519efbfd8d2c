"""The command line. Each module in `commands` adds its own commands, and imports its work only when it runs."""

import logging
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from toonfit.base.errors import ToonfitError
from toonfit.cli import classify, curve, evaluate, export, main_job, regions, review, sample_leaves, search, sketch
from toonfit.cli.console import warn


def main(arguments: list[str] | None = None) -> None:
    # Decoders also complain in their own words of files that we read anyway, or name in a line of ours.
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        build_app()(arguments, prog_name="toonfit")
    except ToonfitError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        _fail("Out of memory. Try a lower --jobs.")


def build_app() -> typer.Typer:
    # Plain help starts several times sooner than rich's.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_toonfit)
    for module in (main_job, review, export, evaluate, curve, regions, classify, search, sketch, sample_leaves):
        module.register(app)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"toonfit {version('toonfit')}")
        raise typer.Exit


def _toonfit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Show it a few drawings of a thing. It outlines that thing in your photos, with the same landmarks on each.

    \b
    Examples:
      toonfit demo
      toonfit run drawings/cup photos -o out

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some inputs were unreadable.
    """


def _fail(message: str) -> NoReturn:
    warn(f"Error: {message}")
    sys.exit(1)
