"""Draw the README's picture from the demo's results: python docs/figures/demo.py toonfit-demo"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import toonfit


def show(axes, image, landmarks, on_contour, rings=()):
    axes.imshow(image)
    for ring in rings:
        axes.fill(*np.transpose(ring), fill=False, color="white", linewidth=1.2)
    axes.scatter(*landmarks[on_contour].T, c=range(on_contour.sum()), cmap="hsv", s=10 if rings else 3, zorder=3)
    axes.scatter(*landmarks[~on_contour].T, c="white", edgecolors="black", linewidths=0.3, s=5 if rings else 2)
    axes.axis("off")


results = toonfit.open_results(sys.argv[1])
models, photos = results.models(), {photo.image: photo for photo in results}
layout = [[f"motorcycle {row}", "motorcycle_left.png", f"cup {row}", "coffee.png"] for row in range(3)]
figure, panels = plt.subplot_mosaic(layout, figsize=(12, 3.2), width_ratios=[1, 3, 0.9, 3], layout="constrained")
for name in layout[0][1::2]:
    (found,) = photos[name].instances
    model, points = models[found.label], np.array([(point.x, point.y) for point in found.landmarks])
    show(panels[name], plt.imread(results.photo_path(name)), points, model.on_contour, found.outline)
    for row, example in enumerate(model.examples[:3]):
        show(panels[f"{found.label} {row}"], example.figure.image, example.landmarks, model.on_contour)
figure.savefig(Path(__file__).with_suffix(".jpg"), dpi=120)
