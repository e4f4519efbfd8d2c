"""PNG masks of the full-size upright photos, in which 0 is background and each object has its own number."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from toonfit.base.arrays import Ints
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import fill
from toonfit.exports.dataset import Dataset, Photo, with_folders
from toonfit.exports.naming import nested_names
from toonfit.io.images import MAX_PIXELS
from toonfit.io.tables import write_table

# Black, then white so that a single object gives the usual mask, then colours that are all bright and all different.
_PALETTE = [0, 0, 0, 255, 255, 255, *(v for n in range(254) for v in np.roll([255, n * 97 % 254, n * 53 % 200], n))]


def write(dataset: Dataset, folder: Path) -> None:
    names = nested_names(dataset.counts, ".png")

    def write_photo(photo: Photo) -> None:
        image = Image.fromarray(numbered(photo))
        if image.mode == "L":
            image.putpalette(_PALETTE)
        image.save(with_folders(folder / names[photo.name]))

    def rows() -> Iterator[list[object]]:
        for photo, _ in dataset.each(write_photo):
            for one in photo.specimens:
                about = one.number, one.category.label, one.score, *dataset.class_cells(one)
                yield [photo.name, names[photo.name], *about]

    write_table(folder / "objects.csv", ("image", "mask", "value", "label", "score", *dataset.class_columns), rows())


def numbered(photo: Photo) -> Ints:
    """Rasterise a label map of object numbers. Where two objects overlap, the earlier one has the pixel."""
    if photo.size[0] * photo.size[1] > MAX_PIXELS:
        raise ToonfitError(f"{photo.name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    numbers: Ints = np.zeros(photo.size[::-1], np.min_scalar_type(photo.objects))
    for specimen in reversed(photo.specimens):
        low, high = specimen.corners.astype(int)
        window = numbers[low[1] : high[1] + 1, low[0] : high[0] + 1]
        window[fill([ring - low for ring in specimen.rings], window.shape)] = specimen.number
    return numbers
