"""A learning curve on which phase II matters: telling a drawn class from its relatives.

    python benchmarks/phase_two.py DRAWINGS OWN OTHER [OTHER ...] -o docs/figures/relatives-deep

OWN is a folder of photos of the drawn class, and each OTHER one of a relative. Half of each is the pool, and the other
half the test. This plots the balanced accuracy of found against not found, against the pool photos that `learn` gets.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import toonfit

POINTS = (0, 6, 30)


def halves(folders: list[Path]) -> tuple[list[Path], list[Path]]:
    """Split the folders' photos into a pool and a test, each of which takes the folders in turn."""
    rows = list(zip(*(sorted(folder.iterdir()) for folder in folders), strict=False))
    return [photo for row in rows[::2] for photo in row], [photo for row in rows[1::2] for photo in row]


def balanced_accuracy(model: toonfit.Model, test: list[Path], own: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        results = toonfit.localize(test, model, Path(folder) / "out")
        pairs = [(bool(one.instances), results.photo_path(one.image).parent.samefile(own)) for one in results]
    found, wanted = np.array(pairs).T
    return float(found[wanted].mean() + (~found[~wanted]).mean()) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drawings", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    given = parser.parse_args()
    (pool, test), drawn = halves(given.folders), toonfit.learn(given.drawings)
    models = (toonfit.learn(start=drawn, photos=pool[:count]) if count else drawn for count in POINTS)
    accuracies = [round(balanced_accuracy(model, test, given.folders[0]), 3) for model in models]
    with given.output.with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows([("photos", "balanced_accuracy"), *zip(POINTS, accuracies, strict=True)])
    figure = Figure((5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(POINTS, accuracies, marker="o")
    axes.set(title=f"{drawn.label} among its relatives", xlabel="Unlabelled photos", ylabel="Balanced accuracy")
    axes.set(xticks=POINTS, ylim=(0.4, 1.02))
    axes.grid(alpha=0.3)
    figure.savefig(given.output.with_suffix(".png"), dpi=120)


if __name__ == "__main__":
    main()
