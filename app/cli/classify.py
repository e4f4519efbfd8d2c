"""toonfit classify."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from toonfit.cli import options
from toonfit.cli.console import Notes, progress_bars, say
from toonfit.progress import counted


class ClassifierChoice(StrEnum):
    svm = "svm"
    head = "head"

    @property
    def method(self) -> Literal["svm", "head"]:
        return "svm" if self is ClassifierChoice.svm else "head"


Examples = Annotated[
    list[Path], Argument(metavar="DIR", help="Folders with a subfolder for each class, or localize's results.")
]
Labels = Annotated[
    Path | None,
    Option(metavar="PATH", help="In place of subfolders: a CSV of image and label, or a folder of VOC XML."),
]
Model = Annotated[Path, Option("-m", "--model", metavar="MODEL", help="A classifier that train wrote.")]
Method = Annotated[ClassifierChoice, Option(help="A linear SVM, or a new fully connected head.")]
Augment = Annotated[bool, Option("--augment", help="Add crops, rotations and a power transform: 8 times the work.")]

_HELP = """Classify pictures, or the instances that localize found.

\b
Example:
  toonfit classify train drawings -o things.classifier
  toonfit classify predict photos -m things.classifier
"""


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help=_HELP)
    for command in (train, predict, evaluate, styles):
        group.command()(command)
    app.add_typer(group, name="classify")


def train(
    examples: Examples,
    output: options.OutputFile,
    labels: Labels = None,
    classifier: Method = ClassifierChoice.svm,
    network: options.TrainingNetwork = None,
    augment: Augment = False,
    no_shape: Annotated[bool, Option("--no-shape", help="Of found instances, learn appearance alone.")] = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Learn classes from labelled pictures.

    \b
    Example:
      toonfit classify train drawings -o things.classifier
    """
    from toonfit import classify

    notes = Notes()
    with progress_bars() as progress:
        model = classify.train(
            examples,
            output,
            labels=labels,
            classifier=classifier.method,
            network=network,
            augment=augment,
            shape=not no_shape,
            seed=seed,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    kind = " A picture may have any number of them." if model.multilabel else ""
    learned = f"Learned {counted(len(model.labels), 'label')} from {counted(model.examples, 'example')}."
    notes.finish(f"{learned}{kind} Wrote {output}.")


def predict(
    photos: Annotated[list[Path], Argument(metavar="PHOTOS", help="Photos, folders, or localize's results.")],
    model: Model,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The CSV to write.  [default: print the labels]")
    ] = None,
    picture: options.Picture = None,
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
) -> None:
    """Label pictures. In a folder of results, label each instance and record that there.

    \b
    Example:
      toonfit classify predict photos -m things.classifier -o labels.csv
    """
    from toonfit import classify

    notes = Notes()
    with progress_bars() as progress:
        predictions = classify.predict(
            photos,
            model,
            output,
            picture=picture,
            network=network,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    for one in [] if output else predictions:
        verdict = ", ".join(f"{label} {score:.2f}" for label, score in zip(one.labels, one.scores, strict=True))
        say(f"{one.image}{f', instance {one.instance}' if one.instance else ''}: {verdict or 'no label'}")
    noun = "instance" if predictions and predictions[0].instance else "picture"
    notes.finish(f"Labelled {counted(len(predictions), noun)}." + (f" Wrote {output}." if output else ""))


def evaluate(
    examples: Examples,
    model: Model,
    labels: Labels = None,
    picture: options.Picture = None,
    network: options.MovedNetwork = None,
    weights: options.Weights = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Score a classifier on labelled pictures.

    \b
    Example:
      toonfit classify evaluate test -m things.classifier --picture confusion.png
    """
    from toonfit import classify

    notes = Notes()
    with progress_bars() as progress:
        scores = classify.evaluate(
            examples,
            model,
            labels=labels,
            picture=picture,
            network=network,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    lines = [f"{precision:.3f}  {label}" for label, precision in scores.average_precision.items()]
    overall = f"Accuracy {scores.accuracy:.3f}, mean average precision {scores.mean_average_precision:.3f}"
    notes.answer(
        [scores] if json else None,
        ["Average precision:", *lines, f"{overall}, on {counted(scores.examples, 'example')}."],
    )


def styles(
    folders: Annotated[
        list[Path], Argument(metavar="DIR", help="A folder for each style, with a subfolder for each class.")
    ],
    picture: options.Picture = None,
    classifier: Method = ClassifierChoice.svm,
    network: options.TrainingNetwork = None,
    augment: Augment = False,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Train on each style of picture and test on every other.

    \b
    Example:
      toonfit classify styles photo cartoon sketch --picture matrix.png
    """
    from toonfit import classify

    notes = Notes()
    with progress_bars() as progress:
        matrix = classify.styles(
            folders,
            picture=picture,
            classifier=classifier.method,
            network=network,
            augment=augment,
            seed=seed,
            weights=weights,
            jobs=jobs,
            progress=progress,
            notify=notes,
        )
    rows = {"trained on": matrix.styles} | {name: [f"{x:.3f}" for x in row] for name, row in matrix.accuracy.items()}
    width = max(map(len, rows)) + 2
    lines = ["".join(cell.ljust(width) for cell in (name, *row)).rstrip() for name, row in rows.items()]
    notes.answer([matrix] if json else None, lines)
