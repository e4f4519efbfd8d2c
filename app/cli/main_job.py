"""demo, run, learn, localize and inspect."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars, say, warn
from toonfit.cli.options import FeatureChoice
from toonfit.progress import Progress, counted

if TYPE_CHECKING:
    from toonfit.store.results import Results

MIN_SCORE = 0.5  # inference.instance.DEFAULT_MIN_SCORE, which --help must not import

Name = Annotated[str | None, Option("--name", metavar="NAME", help="The thing's label.  [default: the drawings' name]")]
Landmarks = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="Points named on examples: a table, TPS, COCO, dlib, DeepLabCut, LabelMe or StereoMorph."
    ),
]
Accepted = Annotated[
    Path | None, Option(metavar="FILE", help="Learn only from the photos listed here, one name a line.")
]
Outlines = Annotated[
    Path | None, Option(metavar="TRUTH", help="Outlines or boxes of some examples or photos, as evaluate reads them.")
]
Negatives = Annotated[list[Path] | None, Option(metavar="DIR", help="Photos of what it is not, such as look-alikes.")]
MaxInstances = Annotated[int | None, Option(min=1, metavar="N", help="Keep at most this many objects in a photo.")]
Fast = Annotated[bool, Option("--fast", help="One network, large objects only: quicker and rougher.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Localize on this dask.distributed cluster.")]


def register(app: typer.Typer) -> None:
    for command in (demo, run, learn, localize, inspect):
        app.command()(command)


def demo(
    output: options.OutputFolder = Path("toonfit-demo"),
    features: options.Features = FeatureChoice.deep,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
) -> None:
    """Do the whole job on bundled drawings and photos.

    \b
    Example:
      toonfit demo -o toonfit-demo
    """
    from toonfit.pipeline.demo import demo

    with _resumable() as (progress, notes):
        results = demo(output, features=features.kind, weights=weights, jobs=jobs, progress=progress, notify=notes)
    _close(results, notes)


def run(
    drawings: Annotated[
        Path,
        Argument(metavar="DRAWINGS", help="One drawing or photo, a folder of them, or one with a subfolder per class."),
    ],
    photos: options.Photos,
    output: options.OutputFolder,
    name: Name = None,
    landmarks: Landmarks = None,
    features: options.Features = FeatureChoice.deep,
    upright: options.Upright = False,
    no_mirror: options.NoMirror = False,
    accepted: Accepted = None,
    outlines: Outlines = None,
    negatives: Negatives = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Learn the folder's models again, from these photos and from your review.")
    ] = False,
    min_score: options.MinScore = MIN_SCORE,
    max_instances: MaxInstances = None,
    fast: Fast = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn from drawings and photos, then localize those photos.

    Open report.html in the output folder to see the results.
    Run again, it keeps the models, searches only new photos, and keeps what you did in review.

    \b
    Example:
      toonfit run drawings/cup photos -o out
    """
    from toonfit.pipeline.running import run

    with _resumable() as (progress, notes):
        results = run(
            drawings,
            photos,
            output,
            name=name,
            landmarks=landmarks,
            features=features.kind,
            upright=upright,
            mirror=not no_mirror,
            accepted=accepted,
            outlines=outlines,
            negatives=negatives or None,
            relearn=relearn,
            min_score=min_score,
            max_instances=max_instances,
            fast=fast,
            weights=weights,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            notify=notes,
        )
    _close(results, notes)


def learn(
    output: options.OutputFile,
    drawings: Annotated[
        Path | None,
        Argument(
            metavar="DRAWINGS", help="One example or a folder of them: drawings, cut-outs, crops or marked photos."
        ),
    ] = None,
    photos: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Unlabelled photos, some with the thing, to improve the model on."),
    ] = None,
    name: Name = None,
    landmarks: Landmarks = None,
    features: Annotated[
        FeatureChoice | None, Option(help="deep uses a network; classic needs no download.  [default: deep]")
    ] = None,
    upright: options.Upright = False,
    no_mirror: options.NoMirror = False,
    accepted: Accepted = None,
    outlines: Outlines = None,
    negatives: Negatives = None,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Start from this model, in place of DRAWINGS.")
    ] = None,
    strip_photos: Annotated[
        bool, Option("--strip-photos", help="Leave the copies of your photos out of the model, to share it.")
    ] = False,
    fast: Fast = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Learn a model from drawings and, if given, unlabelled photos.

    \b
    Example:
      toonfit learn drawings/cup --photos photos -o cup.toonfit
    """
    if (drawings is None) == (start is None):
        raise typer.BadParameter("give either DRAWINGS or --from MODEL.")
    from toonfit.pipeline.learning import learn

    notes = Notes()
    with progress_bars() as progress:
        model = learn(
            drawings,
            photos or None,
            output,
            name=name,
            landmarks=landmarks,
            features=features.kind if features else None,
            upright=upright,
            mirror=not no_mirror,
            accepted=accepted,
            outlines=outlines,
            negatives=negatives or None,
            start=start,
            strip_photos=strip_photos,
            fast=fast,
            weights=weights,
            seed=seed,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    drawn = [example.figure.drawn for example in model.examples if example.used]
    pictured = {example.figure.name for example in model.examples if example.used and not example.figure.drawn}
    sources = f"{counted(drawn.count(True), 'drawing')} and {counted(len(pictured), 'photo')}"
    if model.photos_removed:
        sources = f"{counted(len(drawn), 'drawing')} and photos that it does not hold"
    if against := sum(one.used for one in model.negatives):
        sources += f", with {counted(against, 'negative')}"
    notes.finish(f"Learned {model.label}, with {len(model.names)} landmarks, from {sources}. Wrote {output}")


def localize(
    photos: options.Photos,
    models: Annotated[list[Path], Option("-m", "--model", metavar="MODEL", help="A model; repeat it for several.")],
    output: options.OutputFolder,
    min_score: options.MinScore = MIN_SCORE,
    max_instances: MaxInstances = None,
    fast: Fast = False,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Outline the models' objects in photos, with landmarks.

    Run again, it continues where it stopped, searches only new or changed photos, and keeps earlier ones.

    \b
    Example:
      toonfit localize photos -m cup.toonfit -o out
    """
    from toonfit.pipeline.localizing import localize

    with _resumable() as (progress, notes):
        results = localize(
            photos,
            models,
            output,
            min_score=min_score,
            max_instances=max_instances,
            fast=fast,
            weights=weights,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            notify=notes,
        )
    _close(results, notes)


def inspect(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that learn wrote.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="PNG", help="The picture.  [default: MODEL.png; none with --json]"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Draw a model: its shape, drawings, landmarks and photos.

    \b
    Example:
      toonfit inspect cup.toonfit -o cup-model.png
    """
    import msgspec

    from toonfit.viz.inspection import TAKEN, inspect

    output = output or (None if as_json else Path(f"{model}.png"))
    summary = inspect(model, output)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(summary) + b"\n")
        return
    for drawing in summary.drawings:
        used = "used" if drawing.taken == "drawing" else f"used as {TAKEN[drawing.taken]}"
        say(f"{drawing.file}: {drawing.note or (used if drawing.used else 'left out')}")
    for photo in summary.photos:
        say(f"{photo.file}: chosen in phase II, with a score of {photo.score:.2f}")
    for negative in summary.negatives:
        said = "holds an object that is not" if negative.outline else "does not show"
        say(f"{negative.file}: {said} {summary.label}{'' if negative.used else ' (overridden in review)'}")
    say(f"{summary.label} has {len(summary.landmarks)} landmarks and {summary.features.kind} features. Drew {output}")


@contextmanager
def _resumable() -> Iterator[tuple[Progress, Notes]]:
    try:
        with progress_bars() as progress:
            yield progress, Notes()
    except KeyboardInterrupt:
        warn("Stopped. The same command continues from here.")
        raise


def _close(results: "Results", notes: Notes) -> None:
    from toonfit.store.replacement import PREVIOUS
    from toonfit.store.results import REPORT_FILE, RESULTS_FILE
    from toonfit.viz.report import RunSummary

    summary = str(RunSummary.of(results.heads()))
    if results.set_aside:
        summary += f" Moved {counted(results.set_aside, 'earlier result')} to {results.folder / PREVIOUS}."
    notes.finish(f"{summary} Wrote {results.folder / RESULTS_FILE} and {results.folder / REPORT_FILE}")
