"""Draw the README's picture: python docs/figures/demo.py"""

import tempfile
from importlib.resources import files
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import toonfit
from toonfit.pipeline.sample_leaves import write_sample_leaves


def mark(axes, model, points, rings, size):
    """Draw an outline, with the named points if the model has any, and otherwise all its landmarks."""
    for ring in rings:
        axes.fill(*np.transpose(ring), fill=False, color="white", linewidth=1)
    shown = model.named if model.named.any() else model.on_contour
    axes.scatter(*points[shown].T, c=range(shown.sum()), cmap="hsv", s=size, linewidths=0, zorder=3)


def show(left, right, title, model, photo, size):
    """Draw a model's first examples in the axes on the left, and what it finds in a photo on the right."""
    for axes, example in zip(left, model.drawings, strict=False):
        axes.imshow(example.figure.image)
        mark(axes, model, example.landmarks, (), size / 3)
    right.imshow(photo)
    right.set_title(title, fontsize=11)
    for found in toonfit.localize_photo(photo, model).instances:
        mark(right, model, np.array([(point.x, point.y) for point in found.landmarks]), found.outline, size)


layout = [[name for kind in "abc" for name in (f"{kind}{row}", kind)] for row in range(3)]
figure, panels = plt.subplot_mosaic(
    layout, figsize=(13, 2.7), width_ratios=[1, 3.6, 0.7, 2.8, 0.7, 3.1], layout="constrained"
)
motorcycle, other_view, _ = data.stereo_motorcycle()
coins = np.dstack([data.coins()] * 3)
with tempfile.TemporaryDirectory() as scratch:
    leaves = write_sample_leaves(Path(scratch, "leaves"))
    drawn = toonfit.learn(files("toonfit.data") / "demo/motorcycle", [motorcycle, other_view])
    leaf = toonfit.learn(leaves / "examples", landmarks=leaves / "examples.tps")
    cases = {
        "a": ("From drawings to a photo", drawn, motorcycle, 12),
        "b": ("From digitised specimens to the rest", leaf, plt.imread(min((leaves / "photos").iterdir())), 45),
        "c": ("From one crop to a tray", toonfit.learn(coins[92:158, 12:78], name="coin"), coins, 3),
    }
for kind, case in cases.items():
    rows = (1, 0, 2) if kind == "c" else range(3)
    show([panels[f"{kind}{row}"] for row in rows], panels[kind], *case)
for axes in panels.values():
    axes.axis("off")
figure.savefig(Path(__file__).with_suffix(".jpg"), dpi=110)
