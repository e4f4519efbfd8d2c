"""Writing results in the formats of other tools, one module to a format. `exporting.export` is the way in."""

from enum import StrEnum


class Format(StrEnum):
    coco = "coco"
    yolo_detect = "yolo-detect"
    yolo_segment = "yolo-segment"
    yolo_pose = "yolo-pose"
    voc = "voc"
    labelme = "labelme"
    tps = "tps"
    csv = "csv"
    masks = "masks"
    cutouts = "cutouts"
    svg = "svg"


DEFAULT_VALIDATION = 0.2
DEFAULT_MAX_UNLABELLED = 0.1  # so that nine in ten of the objects in a training set are expected to have a label
