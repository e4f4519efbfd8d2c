"""toonfit export."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars, warn
from toonfit.exports import DEFAULT_MAX_UNLABELLED, DEFAULT_VALIDATION, Format
from toonfit.progress import Note, counted


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    results: options.ResultsFolder,
    format: Annotated[Format, Option(metavar="FORMAT", case_sensitive=False, help=f"One of: {', '.join(Format)}.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="The folder to write.  [default: OUT/exports/FORMAT]")
    ] = None,
    min_score: Annotated[
        float | None, Option(min=0, max=1, metavar="S", help="Keep objects that score at least this, or were reviewed.")
    ] = None,
    max_unlabelled: Annotated[
        float,
        Option(
            min=0,
            max=1,
            metavar="SHARE",
            help="For training sets: leave out a photo if over this share of its objects may have no label. "
            "1 also admits photos in which nothing was found.",
        ),
    ] = DEFAULT_MAX_UNLABELLED,
    named_only: Annotated[bool, Option("--named-only", help="Keep only the landmarks that you named.")] = False,
    curve: Annotated[
        list[str] | None,
        Option(
            metavar="FROM:TO:N",
            help="For tps and csv: add N semilandmarks along the outline between two named points. "
            "FROM:VIA:TO:N chooses the way round. Repeat it for more curves.",
        ),
    ] = None,
    scale: Annotated[
        str | None,
        Option(metavar="N|FILE", help="For tps and csv: a pixel's length in real units, or a TPS or table of them."),
    ] = None,
    scale_points: Annotated[
        str | None,
        Option(metavar="A:B:LENGTH", help="Or two named points, or two positions x,y, and the length between them."),
    ] = None,
    ruler: Annotated[
        str | None,
        Option(
            metavar="SPACING", help="Or read each photo's ruler, whose smallest ticks are 1mm or 1/16in apart, say."
        ),
    ] = None,
    validation: Annotated[
        float, Option(min=0, max=0.9, metavar="SHARE", help="For yolo and voc: the share of photos to hold out.")
    ] = DEFAULT_VALIDATION,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Write results, with your corrections, for another tool.

    \b
    Examples:
      toonfit export out --format yolo-pose --min-score 0.8 -o dataset
      toonfit export out --format tps --named-only --scale 0.05
      toonfit export out --format csv --named-only --curve L1:L4:10 --ruler 1mm
    """
    from toonfit.exports import exporting

    with progress_bars() as progress:
        done = exporting.export(
            results,
            format,
            output,
            min_score=min_score,
            max_unlabelled=max_unlabelled,
            named_only=named_only,
            curves=curve or (),
            scale=_number_or_file(scale),
            scale_points=scale_points,
            ruler=ruler,
            validation=validation,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    for image in done.outdated:
        warn(f"Did not use the correction of {image}: the photo or the model has changed since.")
    for label in done.unnamed:
        outcome = "are left out" if format == Format.tps else "have none"
        warn(f"The model {label!r} has no named landmarks, so its objects {outcome}.")
    if not done.complete:
        warn("The run that wrote these results did not finish, so photos may be missing.")
    message = f"Wrote {counted(done.objects, 'object')} in {counted(done.photos, 'photo')} to {done.folder}."
    if done.scales and (ruler or scale_points):
        message += f" Their scales run from {min(done.scales.values()):.4g} to {max(done.scales.values()):.4g} a pixel."
    if done.left_out:
        groups = {"that may hold unlabelled objects": done.partly_labelled, "with nothing found": done.empty}
        why = ", ".join(f"{len(photos):,} {reason}" for reason, photos in groups.items() if photos)
        message += f" Left out {counted(len(done.left_out), 'photo')}{f' ({why})' if why else ''}"
        message += f": see {done.folder / exporting.LEFT_OUT_FILE}."
    if done.partly_labelled:
        message += f" {exporting.PARTLY_LABELLED_ADVICE}"
    notes = Notes()
    for problem in done.unreadable + done.unscaled:
        notes(Note(problem, unreadable=True))
    notes.finish(message)


def _number_or_file(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return None if text is None else float(text)
    return text
