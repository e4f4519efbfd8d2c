"""toonfit evaluate."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from toonfit.cli import options
from toonfit.cli.console import progress_bars, say


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    results: options.ResultsFolder,
    truth: Annotated[
        Path,
        Option(
            "--truth",
            metavar="TRUTH",
            help="COCO JSON; a folder of masks, LabelMe files, VOC XML or Caltech-101 .mat outlines; "
            "or landmarks as TPS, a table, dlib XML, DeepLabCut CSV or StereoMorph files.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="The folder for tables and pictures.  [default: OUT/evaluation]"),
    ] = None,
    category: Annotated[
        str | None, Option(metavar="NAME", help="The class of the truth that the model stands for.")
    ] = None,
    unmentioned_absent: Annotated[
        bool, Option("--unmentioned-absent", help="Photos that the truth does not mention show nothing.")
    ] = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Score results against true outlines, boxes or landmarks.

    Gives precision, recall by size, count error, overlap, boundary distance, AP and recognition, with a
    precision-recall plot, a table of the photos and a gallery of the worst.
    For landmarks it gives each one's error, PCK, Procrustes repeatability and a picture of the error ellipses.

    \b
    Example:
      toonfit evaluate out --truth truth.json
      toonfit evaluate out --truth wings.tps
    """
    from toonfit.evaluation import scoring
    from toonfit.evaluation.detection_report import CURVE_PLOT
    from toonfit.evaluation.landmark_report import ELLIPSES_FILE, LANDMARKS_FILE
    from toonfit.evaluation.report import GALLERY_FILE, as_json, summary_of
    from toonfit.store.results import open_results

    output = output or open_results(results).folder / "evaluation"
    with progress_bars() as progress:
        scores = scoring.evaluate(
            results,
            truth,
            output,
            category=category,
            unmentioned_absent=unmentioned_absent,
            jobs=jobs,
            progress=progress,
        )
    if json:
        typer.echo(as_json(scores))
        return
    for line in summary_of(scores):
        say(line)
    if scores.detection:
        say(f"Plotted precision against recall in {output / CURVE_PLOT}.")
    if scores.landmarks:
        say(f"Wrote each landmark's figures to {output / LANDMARKS_FILE}, and drew them in {output / ELLIPSES_FILE}.")
    say(f"Wrote each photo's figures to {output / 'photos.csv'}. See the worst in {output / GALLERY_FILE}.")
