"""What an evaluation measures."""

from collections.abc import Mapping
from dataclasses import dataclass

from toonfit.transfer.experiments.metrics import Recognition


@dataclass(frozen=True)
class PhotoScore:
    """The scores of one photo. Its overlap is the mean IoU over its true objects."""

    image: str
    score: float
    objects: int  # in the truth
    instances: int  # found
    present: bool | None  # None where the truth marks only a crowd, or the photo was unreadable
    overlap: float | None  # None where the truth has no outline
    boundary_distance: float | None  # in pixels; None where no object was found
    error: str | None  # why the photo was unreadable, which leaves it out of every figure


@dataclass(frozen=True)
class MaskAP:
    """COCO's average precision, as a mean over classes."""

    mean: float  # over overlaps from 0.5 to 0.95
    at_50: float
    at_75: float


@dataclass(frozen=True)
class Evaluation:
    """The scores of a results folder. A figure is None where the truth cannot give it."""

    overlap: float | None
    boundary_distance: float | None
    mask_ap: MaskAP | None
    recognition: Recognition | None
    photos: list[PhotoScore]
    classes: Mapping[str, str]  # the model's label that each class of the truth was scored as
    unmentioned: list[str]  # photos that were left out, since the truth says nothing of them
    without_results: list[str]  # what the truth names, but the results do not
    complete: bool  # False if the run that wrote the results did not finish
