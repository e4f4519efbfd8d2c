"""The full-size upright photos as PNG, transparent but for the objects."""

from pathlib import Path

import numpy as np
from PIL import Image

from toonfit.exports.dataset import Dataset, Photo, with_folders
from toonfit.exports.masks import numbered
from toonfit.exports.naming import nested_names


def write(dataset: Dataset, folder: Path) -> None:
    names = nested_names(dataset.counts, ".png")

    def write_photo(photo: Photo) -> None:
        rgba = np.pad(photo.pixels(), ((0, 0), (0, 0), (0, 1)), constant_values=255)
        rgba *= (numbered(photo) > 0)[..., None]  # the colours too, or the background would still be in the file
        Image.fromarray(rgba).save(with_folders(folder / names[photo.name]))

    dataset.write_each(write_photo)
