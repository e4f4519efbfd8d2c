"""COCO keypoints: each annotation has x, y and a visibility for every name that its category lists."""

from collections import defaultdict
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.io.coordinates import Coordinate
from toonfit.io.landmark_formats.records import MarkedObject, MarkedPicture, Position, marked, named_points
from toonfit.io.truth.coco import Coco


class _KeypointAnnotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str | None = None
    keypoints: list[Coordinate | list[Coordinate | None] | None] | None = None  # flat, or in threes


class _KeypointCategory(msgspec.Struct):
    id: int | str
    name: str
    keypoints: list[str | int] | None = None


class _Keypoints(msgspec.Struct):
    annotations: list[_KeypointAnnotation]
    categories: list[_KeypointCategory] = []


def read(text: str, path: Path) -> list[MarkedPicture]:
    """Read each annotation with keypoints as an object."""
    if '"keypoints"' not in text:  # a large file of outlines or captions need not be decoded
        return []
    try:
        coco = msgspec.json.decode(text, type=Coco, strict=False)
        file = msgspec.json.decode(text, type=_Keypoints, strict=False)
        names = [entry.name for entry in coco.entries(path)]
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise ToonfitError(f"Cannot read {path} as COCO keypoints: {error}") from None
    categories = {str(category.id): category for category in file.categories}
    by_image = defaultdict(list)
    for annotation in file.annotations:
        if annotation.keypoints:
            by_image[str(annotation.image_id)].append(annotation)
    pictures = []
    for image, name in zip(coco.images, names, strict=True):
        size = (image.width, image.height) if image.width and image.height else None
        objects = (
            _object(one, categories.get(str(one.category_id)), size, f"{path}, for {name}")
            for one in by_image[str(image.id)]
        )
        pictures.append(MarkedPicture(name, marked(objects), size=size))
    return pictures


def _object(
    annotation: _KeypointAnnotation, category: _KeypointCategory | None, size: tuple[int, int] | None, place: str
) -> MarkedObject:
    numbers = [n for part in annotation.keypoints or () for n in (part if isinstance(part, list) else [part])]
    listed = category.keypoints if category else None
    names = [str(name) for name in listed] if listed else [f"L{n + 1}" for n in range(len(numbers) // 3)]
    if len(numbers) != 3 * len(names):
        raise ToonfitError(
            f"{place}: {len(names)} keypoints need {3 * len(names)} numbers (x, y, visibility), not {len(numbers)}."
        )

    def position(x: float | None, y: float | None, visibility: float | None) -> Position | None:
        if x is None or y is None or not visibility or visibility < 0:
            return None
        beyond_frame = min(x, y) < 0 or (size is not None and (x > size[0] or y > size[1]))
        return None if visibility < 2 and beyond_frame else (x, y)

    points = map(position, numbers[::3], numbers[1::3], numbers[2::3])
    label = category.name if category else None
    return MarkedObject(named_points(zip(names, points, strict=True), place), label=label, place=place)
