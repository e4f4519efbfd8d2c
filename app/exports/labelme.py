"""LabelMe: a file beside an upright copy of each photo. Once corrected, the folder serves as truth."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from toonfit.base.arrays import Points
from toonfit.exports.dataset import Dataset, Photo, Specimen
from toonfit.exports.naming import flat_stems

_FORMAT_VERSION = "5.5.0"


def write(dataset: Dataset, folder: Path) -> None:
    stems = flat_stems(dataset.counts)

    def write_photo(photo: Photo) -> None:
        stem = stems[photo.name]
        photo.copy_to(folder / f"{stem}.jpg")
        record: dict[str, object] = {
            "version": _FORMAT_VERSION,
            "flags": {},
            "shapes": [shape for specimen in photo.specimens for shape in _shapes(specimen)],
            "imagePath": f"{stem}.jpg",
            "imageData": None,
            "imageWidth": photo.size[0],
            "imageHeight": photo.size[1],
            "photo": photo.name,
        }
        (folder / f"{stem}.json").write_bytes(msgspec.json.encode(record))

    dataset.write_each(write_photo)


def _shapes(specimen: Specimen) -> Iterator[dict[str, object]]:
    def shape(label: str, kind: str, points: Points) -> dict[str, object]:
        where = points.round(2).tolist()
        return {"label": label, "points": where, "group_id": specimen.number, "shape_type": kind, "flags": {}}

    for part in specimen.parts:
        yield shape(specimen.category.label, "polygon", part.polygon()) | {
            "description": specimen.predicted_class or ""
        }
    for name, point, visibility in zip(specimen.category.names, specimen.landmarks, specimen.visibility, strict=True):
        if visibility:
            yield shape(name, "point", point[None])
