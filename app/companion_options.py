"""The options, and the way of answering, that the commands classify, search, regions and sketch share."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from toonfit.console import Notes, say

NETWORKS = ("dinov2-small", "dinov2-base", "vgg16-conv", "vgg16-fc6", "vgg16-fc7", "resnet18", "resnet50")
_CHOICES = f"{', '.join(NETWORKS)}, or a .json file that describes an ONNX file."

Network = Annotated[str | None, Option(metavar="NAME", help=f"{_CHOICES}  [default: dinov2-small]")]
TrainingNetwork = Annotated[
    str | None, Option(metavar="NAME", help=f"{_CHOICES}  [default: dinov2-base; vgg16-conv for the head]")
]
MovedNetwork = Annotated[
    str | None, Option(metavar="FILE", help="Where your ONNX file's description is now, if it has moved.")
]
Picture = Annotated[Path | None, Option(metavar="FILE", help="Draw the result in this PNG.")]
Top = Annotated[int, Option(min=1, metavar="K", help="How many to list for each query.")]


def answer(records: Sequence[Any] | None, lines: Iterable[str], notes: Notes) -> None:
    """Print dataclasses as JSON, one a line, or else the lines. Exit with status 3 if an input was skipped."""
    *body, last = lines if records is None else (json.dumps(asdict(record)) for record in records)
    for line in body:
        say(line)
    notes.finish(last)
