"""Arguments and options that several commands share, so that they are named and explained alike."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


class FeatureChoice(StrEnum):
    deep = "deep"
    classic = "classic"

    @property
    def kind(self) -> Literal["deep", "classic"]:
        return "deep" if self is FeatureChoice.deep else "classic"


Photos = Annotated[list[Path], Argument(metavar="PHOTOS", help="Photos, or folders of them at any depth.")]
Drawings = Annotated[Path, Argument(metavar="DRAWINGS", help="One drawing, or a folder of drawings of one thing.")]
ResultsFolder = Annotated[Path, Argument(metavar="OUT", help="A folder that localize or run wrote.")]

OutputFolder = Annotated[
    Path, Option("-o", "--output", metavar="DIR", help="The folder to write: new, empty, or from an earlier run.")
]
OutputFile = Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")]
Features = Annotated[FeatureChoice, Option(help="deep uses a network; classic needs no download.")]
Weights = Annotated[
    Path | None,
    Option(metavar="DIR", help="Weights as DIR/NETWORK/model.safetensors, in place of a download."),
]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Cores to use.  [default: all]")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seed of the random choices.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
MinScore = Annotated[float, Option(min=0, max=1, metavar="S", help="Keep objects that score at least this.")]
Upright = Annotated[bool, Option("--upright", help="The thing stands in the photos as it does in the drawings.")]
NoMirror = Annotated[bool, Option("--no-mirror", help="The thing faces in the photos as it does in the drawings.")]

NETWORKS = ("dinov2-small", "dinov2-base", "vgg16-conv", "vgg16-fc6", "vgg16-fc7", "resnet18", "resnet50")
_CHOICES = f"{', '.join(NETWORKS)}, or a .json file that describes an ONNX file."

Network = Annotated[str | None, Option(metavar="NAME", help=f"{_CHOICES}  [default: dinov2-small]")]
TrainingNetwork = Annotated[
    str | None, Option(metavar="NAME", help=f"{_CHOICES}  [default: dinov2-base; vgg16-conv for the head]")
]
MovedNetwork = Annotated[
    str | None, Option(metavar="FILE", help="Where your ONNX file's description is now, if it has moved.")
]
Picture = Annotated[Path | None, Option(metavar="PNG", help="Draw the result in this file.")]
Top = Annotated[int, Option(min=1, metavar="K", help="How many to list for each query.")]
