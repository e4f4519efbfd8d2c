"""What an evaluation measures."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toonfit.base.arrays import Floats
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
    landmark_error: float | None = None  # the mean, as a share of length; None where the truth has no landmarks
    missed: int | None = None  # true objects that no instance matches; None where the truth has only points
    false: int | None = None  # instances that match no true object and lie in no crowd


@dataclass(frozen=True)
class SizeRecall:
    objects: int
    recall: float


@dataclass(frozen=True)
class PrecisionRecall:
    """The precision and recall at each score threshold, from the highest. Doubtful candidates give the low end."""

    thresholds: Floats
    precisions: Floats
    recalls: Floats


@dataclass(frozen=True)
class Detection:
    """How well objects were found and counted. An instance is right if its IoU with a true object is at least 0.5."""

    objects: int  # in the truth
    instances: int  # found, less those in crowds
    right: int
    precision: float | None  # None if nothing was found
    recall: float
    recall_by_size: Mapping[str, SizeRecall]  # "small", "medium" and "large" as in COCO, where the truth has any
    count_error: float  # the mean over photos of the absolute error, summed over classes
    count_bias: float  # the mean over photos of instances less objects
    by_box: bool  # boxes were compared where the truth has no outlines
    curve: PrecisionRecall


@dataclass(frozen=True)
class MaskAP:
    """COCO's average precision, as a mean over classes."""

    mean: float  # over overlaps from 0.5 to 0.95
    at_50: float
    at_75: float


@dataclass(frozen=True)
class LandmarkError:
    """The error of one landmark, or of all. A point that was not found counts as one length off."""

    name: str
    points: int  # in the truth
    missed: int
    median: float | None  # as a share of length: the greatest distance between two of the object's true points
    mean: float | None
    median_pixels: float | None
    mean_pixels: float | None
    pck: Mapping[float, float]  # the share of the points that are within each share of the length


@dataclass(frozen=True)
class ObjectErrors:
    """The landmark errors of one true object."""

    image: str
    number: int  # among the photo's true objects of its class, from 1
    length: float  # in pixels
    found: bool
    pixels: list[float | None]  # for each landmark; None where the truth lacks it


@dataclass(frozen=True)
class LandmarkScores:
    """The landmark figures of one model."""

    overall: LandmarkError
    each: list[LandmarkError]  # in the truth's order
    objects: list[ObjectErrors]
    repeatability: float | None  # the intraclass correlation of the found and the true Procrustes shapes
    specimens: int  # the objects with every point marked, on which repeatability rests
    paired_by_order: Mapping[str, str]  # the model's name for each of the truth's, where they differ
    unscored: list[str]  # the truth's points and curves that the model lacks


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
    landmarks: Mapping[str, LandmarkScores] = field(default_factory=dict)  # by the model's label
    landmarks_left_out: str | None = None  # why the points beside the truth's outlines were not scored
    detection: Detection | None = None  # of all classes together
    detection_by_class: Mapping[str, Detection] = field(default_factory=dict)  # by the model's label
    box_ap: MaskAP | None = None  # where the truth has boxes in place of outlines
