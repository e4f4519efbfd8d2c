"""toonfit curve and toonfit reproduce."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars, say
from toonfit.cli.options import FeatureChoice

if TYPE_CHECKING:
    from toonfit.transfer.experiments.curves import Curve


class ExperimentChoice(StrEnum):
    transfer = "transfer"
    appearance = "appearance"
    selection = "selection"
    source = "source"
    class_to_class = "class-to-class"
    self_training = "self-training"
    rounds = "rounds"
    wrong_photos = "wrong-photos"
    landmarked = "landmarked"
    unlabelled = "unlabelled"
    all = "all"


class Selection(StrEnum):
    auto = "auto"
    picked = "picked"
    hand = "hand"


Experiments = Annotated[
    list[ExperimentChoice] | None,
    Option("-e", "--experiment", metavar="NAME", help=f"One of {', '.join(ExperimentChoice)}. May be repeated."),
]
Selections = Annotated[
    list[Selection] | None,
    Option(
        metavar="NAME",
        case_sensitive=False,
        help="Learn from the photos that score best (auto), that a person chose (picked) or outlined (hand). "
        "May be repeated.  [default: auto]",
    ),
]
Points = Annotated[str | None, Option(metavar="LIST", help="Numbers of photos, such as 0-10.  [default: 0-3,5,7,10]")]
Rounds = Annotated[str | None, Option(metavar="LIST", help="Numbers of rounds, for rounds.  [default: 0-5]")]
WrongPercents = Annotated[
    str | None, Option(metavar="LIST", help="Shares of the pool, for wrong-photos.  [default: 0,25,50,75]")
]
Draws = Annotated[int, Option(min=2, metavar="N", help="Seeded draws from the pool.")]
Start = Annotated[
    Path | None, Option("--from", metavar="PATH", help="Another class's model or drawings, for class-to-class.")
]


def register(app: typer.Typer) -> None:
    app.command()(curve)
    app.command()(reproduce)


def curve(
    drawings: options.Drawings,
    test: Annotated[Path, Option(metavar="DIR", help="Other photos, to score on.")],
    truth: Annotated[
        Path, Option("--truth", metavar="TRUTH", help="The test photos' outlines or landmarks, as evaluate reads them.")
    ],
    output: options.OutputFolder,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="The pool: photos to learn from. With --landmarks it may be left out.")
    ] = None,
    landmarks: Annotated[
        Path | None,
        Option(metavar="FILE", help="The examples' named points. Plots landmark error in place of overlap."),
    ] = None,
    experiment: Experiments = None,
    selection: Selections = None,
    outlines: Annotated[
        Path | None, Option(metavar="TRUTH", help="The pool's true outlines, for HAND, PICKED and source.")
    ] = None,
    accepted: Annotated[
        Path | None, Option(metavar="FILE", help="PICKED takes the photos listed here, instead of choosing by truth.")
    ] = None,
    second_truth: Annotated[
        Path | None, Option(metavar="TRUTH", help="Other truth of the test photos, for a line of their agreement.")
    ] = None,
    start: Start = None,
    wrong_photos: Annotated[
        Path | None, Option(metavar="DIR", help="Photos of other things, for wrong-photos.")
    ] = None,
    points: Points = None,
    rounds: Rounds = None,
    wrong_percents: WrongPercents = None,
    draws: Draws = 5,
    category: Annotated[str | None, Option(metavar="NAME", help="The class of the truth that is drawn.")] = None,
    min_score: options.MinScore = 0,
    features: options.Features = FeatureChoice.deep,
    upright: options.Upright = False,
    no_mirror: options.NoMirror = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Plot learning curves: how much drawings, photos and labels are worth.

    Writes each experiment as CSV, PNG and SVG. The default experiment is transfer, or with --landmarks
    landmarked, which shows how many specimens are worth digitising.

    \b
    Example:
      toonfit curve drawings/cup --photos pool --test test --truth test.json -o curves
      toonfit curve examples --landmarks wings.tps --test test --truth wings.tps -o curves
    """
    grid, notes = _grid(points=points, rounds=rounds, wrong_percents=wrong_percents), Notes()
    from toonfit.evaluation.curves.measuring import curve

    with progress_bars() as progress:
        curves = curve(
            drawings,
            photos,
            test,
            truth,
            output,
            experiments=experiment or None,
            landmarks=landmarks,
            selection=selection or "auto",
            outlines=outlines,
            accepted=accepted,
            second_truth=second_truth,
            start=start,
            wrong_photos=wrong_photos,
            draws=draws,
            category=category,
            min_score=min_score,
            features=features.kind,
            upright=upright,
            mirror=not no_mirror,
            weights=weights,
            seed=seed,
            jobs=jobs,
            progress=progress,
            notify=notes,
            **grid,
        )
    _close(curves.values(), output, notes)


def reproduce(
    caltech: Annotated[
        Path, Argument(metavar="CALTECH", help="The folder with Caltech-101's 101_ObjectCategories and Annotations.")
    ],
    output: options.OutputFolder,
    experiment: Experiments = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="A class to run. May be repeated.  [default: all that are drawn]"),
    ] = None,
    drawings: Annotated[
        Path | None, Option(metavar="DIR", help="A subfolder of drawings for each class.  [default: toonfit's own]")
    ] = None,
    selection: Selections = None,
    start: Start = None,
    points: Points = None,
    rounds: Rounds = None,
    wrong_percents: WrongPercents = None,
    draws: Draws = 5,
    features: options.Features = FeatureChoice.deep,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Run the learning curves on Caltech-101 with toonfit's cartoons.

    Plots the mean over the classes. The default is every experiment.

    \b
    Example:
      toonfit reproduce caltech-101 -o curves
    """
    grid, notes = _grid(points=points, rounds=rounds, wrong_percents=wrong_percents), Notes()
    from toonfit.evaluation.curves.reproduction import reproduce

    with progress_bars() as progress:
        curves = reproduce(
            caltech,
            output,
            drawings=drawings,
            classes=classes or (),
            experiments=experiment or "all",
            selection=selection or "auto",
            start=start,
            draws=draws,
            features=features.kind,
            weights=weights,
            seed=seed,
            jobs=jobs,
            progress=progress,
            notify=notes,
            **grid,
        )
    _close(curves.values(), output, notes)


def numbers_in(text: str) -> list[int]:
    """Read a list such as 0-3,5,10."""
    numbers: list[int] = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:-\s*([0-9]{1,3})\s*)?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise typer.BadParameter(f"{text!r} is not a list of whole numbers such as 0-3,5,10.")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return numbers


def _grid(**lists: str | None) -> dict[str, Any]:
    return {name: numbers_in(text) for name, text in lists.items() if text is not None}


def _close(curves: Iterable["Curve"], output: Path, notes: Notes) -> None:
    from toonfit.evaluation.curves.report import summary_of

    for curve in curves:
        for line in summary_of(curve):
            say(line)
    notes.finish(f"Wrote the tables and plots to {output}.")
