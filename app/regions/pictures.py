"""Drawing a photo's regions, and what the network makes of it."""

import math
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.recognition.boxes import crop
from toonfit.recognition.networks.encoders import Encoder
from toonfit.regions.photo import Regions
from toonfit.viz.overlay import Canvas, landmark_colours
from toonfit.viz.sheets import new_figure, save_figure

BOXES_DRAWN = 15  # more would hide the photo
MAPS_DRAWN = 64


def draw_boxes(canvas: Canvas, regions: Regions) -> bytes:
    for (x, y, width, height), colour in zip(regions.boxes, landmark_colours(BOXES_DRAWN), strict=False):
        canvas.rings([[(x, y), (x + width, y), (x + width, y + height), (x, y + height)]], colour)
    return canvas.jpeg()


def draw_filters(path: Path, encoder: Encoder) -> None:
    figure = new_figure(9, 9)
    axes = figure.add_subplot(title="The first layer's filters")
    axes.imshow(_mosaic(encoder.filters().transpose(0, 2, 3, 1)), interpolation="nearest")
    axes.set_axis_off()
    save_figure(figure, path)


def draw_layers(path: Path, pixels: Pixels, regions: Regions, encoder: Encoder) -> None:
    maps = encoder.maps(pixels)
    most_varied = maps[np.argsort(-maps.std(axis=(1, 2)))[:MAPS_DRAWN]]
    figure = new_figure(11, 9)
    axes = figure.subplot_mosaic("AABB;AABB;CDDD", gridspec_kw={"wspace": 0.4})
    for key, shown, title in (
        ("A", pixels, "Photo"),
        ("B", _mosaic(most_varied[..., None])[..., 0], "The last feature maps that vary most"),
        ("C", crop(pixels, regions.relative_boxes[0]), "First region"),
    ):
        axes[key].imshow(shown, interpolation="nearest" if key == "B" else None)
        axes[key].set_title(title)
        axes[key].set_axis_off()
    axes["D"].plot(regions.features[0], linewidth=0.5)
    axes["D"].set_title("Its feature vector")
    save_figure(figure, path)


def _mosaic(tiles: Floats) -> Floats:
    """(tiles, rows, columns, channels) side by side in a square, each stretched to run from 0 to 1."""
    low, span = tiles.min(axis=(1, 2, 3), keepdims=True), np.ptp(tiles, axis=(1, 2, 3), keepdims=True)
    across = math.ceil(math.sqrt(len(tiles)))
    padding = (0, -len(tiles) % across), (0, 1), (0, 1), (0, 0)
    padded = np.pad((tiles - low) / np.maximum(span, 1e-9), padding, constant_values=1)
    return np.vstack([np.hstack(list(row)) for row in padded.reshape(-1, across, *padded.shape[1:])])
