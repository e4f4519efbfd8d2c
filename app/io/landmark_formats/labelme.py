"""LabelMe's points. Where a label comes twice in a file, the group ids say which object each point is on."""

from collections import defaultdict
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.landmark_formats.records import MarkedObject, MarkedPicture, Position, named_points
from toonfit.io.truth.labelme import LabelMe


def read(text: str, path: Path, root: Path | None) -> list[MarkedPicture]:
    """Read one file. In a folder, given as `root`, its picture is taken to lie beside it."""
    try:
        file = msgspec.json.decode(text, type=LabelMe, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ToonfitError(f"{path} is not a LabelMe file or COCO keypoints: {error}") from None
    shapes = [shape for shape in file.shapes if shape.shape_type == "point"]
    if any(len(shape.points) != 1 or not shape.label.strip() for shape in shapes):
        raise ToonfitError(f"{path}: each point needs a label and one position.")
    several = len({shape.label.strip() for shape in shapes}) < len(shapes)
    groups: dict[int | None, list[tuple[str, Position]]] = defaultdict(list)
    for shape in shapes:
        groups[shape.group_id if several else shapes[0].group_id].append((shape.label, shape.points[0]))
    classes = file.labels()
    labels: dict[int | None, str] = {
        shape.group_id: shape.label.strip()
        for shape in file.shapes
        if shape.group_id is not None and shape.shape_type != "point" and shape.label.strip() in classes
    }
    try:
        objects = tuple(
            MarkedObject(named_points(points, str(path)), label=labels.get(group), place=str(path))
            for group, points in groups.items()
        )
    except ToonfitError as error:
        raise ToonfitError(f"{error} If there are several objects, give each one's points a Group ID.") from None
    name = file.entry(path, root).name if root else file.photo or file.image_path
    size = (file.image_width, file.image_height) if file.image_width and file.image_height else None
    return [MarkedPicture(name, objects, size=size)]
