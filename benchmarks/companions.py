"""Measure the accuracy figures and draw the charts of classify, search, regions and sketch.

    python benchmarks/companions.py DATA styles scenes flowers labels sketches recall crops drawings

DATA holds pacs/STYLE/CLASS, flowers/CLASS, scenes/CLASS, voc/{images,annotations}, strokes/WORD.ndjson, holidays,
drawings/CLASS and paper/CLASS/test. Vectors are cached, so a second run is quick.
"""

import argparse
import json
import shutil
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np

from toonfit import classify, search, sketch
from toonfit.base.geometry import box_iou
from toonfit.io.images import read_photo
from toonfit.parallel import workers
from toonfit.recognition.boxes import crop
from toonfit.regions.photo import DEFAULT_COUNT, PHOTO_SIDE, RegionProposer
from toonfit.viz.sheets import new_figure, save_figure

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
EXAMPLES = (1, 2, 5)  # in each album
SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "small": {"network": "dinov2-small"},
    "vgg16-fc6": {"network": "vgg16-fc6"},
    "head": {"classifier": "head"},
    "default-augmented": {"augment": True},
    "small-augmented": {"network": "dinov2-small", "augment": True},
    "vgg16-fc6-augmented": {"network": "vgg16-fc6", "augment": True},
}


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def styles(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    for name in settings:
        matrix = classify.styles(sorted(data.glob("pacs/*/")), picture=FIGURES / f"styles-{name}.png", **SETTINGS[name])
        row(name, *matrix.styles)
        for trained, accuracies in matrix.accuracy.items():
            row(trained, *accuracies)


def fewshot(dataset: str, data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """Accuracy from five of each class's twenty photos: the mean, and then each of the four disjoint choices."""
    classes = {folder.name: sorted(folder.iterdir()) for folder in sorted((data / dataset).iterdir())}
    for name in settings:
        accuracies = []
        for start in range(0, 20, 5):
            model = classify.train({c: files[start : start + 5] for c, files in classes.items()}, **SETTINGS[name])
            rest = {c: files[:start] + files[start + 5 :] for c, files in classes.items()}
            accuracies.append(classify.evaluate(rest, model).accuracy)
        row(name, np.mean(accuracies), *accuracies)


def labels(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """Mean average precision from every other VOC photo, tested on the rest, as a mean of both ways round."""
    for number, photo in enumerate(sorted(data.glob("voc/images/*"))):
        for file in (photo, data / "voc" / "annotations" / f"{photo.stem}.xml"):
            (scratch / f"{number % 2}").mkdir(exist_ok=True)
            shutil.copy(file, scratch / f"{number % 2}")
    for name in settings:
        precisions = []
        for known, unseen in ((scratch / "0", scratch / "1"), (scratch / "1", scratch / "0")):
            model = classify.train(known, labels=known, **SETTINGS[name])
            precisions.append(classify.evaluate(unseen, model, labels=unseen).mean_average_precision)
        row(name, float(np.mean(precisions)))


def sketches(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """The first sketches of each word are its examples, and those after the fifth are the queries."""
    words = {f.stem: [json.loads(line)["drawing"] for line in f.open()] for f in sorted(data.glob("strokes/*"))}
    truth, upright = zip(*((word, one) for word, drawings in words.items() for one in drawings[5:]), strict=True)
    random = np.random.default_rng(0)

    def turned(drawing: list[Any]) -> list[Any]:
        factor = random.uniform(0.5, 2) * np.exp(2j * np.pi * random.random())
        strokes = [(np.array(x) + 1j * np.array(y)) * factor for x, y, *_ in drawing]
        return [np.stack([strokes[i].real, strokes[i].imag], axis=1) for i in random.permutation(len(strokes))]

    forms, lines = {"upright": list(upright), "turned": list(map(turned, upright))}, dict[str, list[float]]()
    row("Method", "Queries", "Examples", "Mean rank", "Top 1", "Top 4")
    for before, count in pairwise([0, *EXAMPLES]):
        for word, drawings in words.items():
            sketch.add(scratch / "library", drawings[before:count], word)
        for method in ("network", "marqs"):
            for form, queries in forms.items():
                answers = zip(sketch.query(scratch / "library", queries, method=method), truth, strict=True)
                ranks = np.array([[one.album for one in answer.albums].index(word) + 1 for answer, word in answers])
                lines.setdefault(f"{method}, {form}", []).append(np.mean(ranks == 1))
                row(method, form, count, ranks.mean(), np.mean(ranks == 1), np.mean(ranks <= 4))
    figure = new_figure(6, 3.5)
    axes = figure.add_subplot(xlabel="Examples in each album", ylabel="Top 1", ylim=(0, 1), xticks=EXAMPLES)
    for name, shares in lines.items():
        axes.plot(EXAMPLES, shares, "o--" if "turned" in name else "o-", label=name)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    save_figure(figure, FIGURES / "sketches.png")


def recall(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """The share of all VOC objects, also the difficult ones, that a proposal overlaps by 0.5 or more."""
    proposer = RegionProposer(DEFAULT_COUNT, None, None)

    def measure(photo: Path) -> tuple[Any, int]:
        picture = read_photo(photo, PHOTO_SIDE)
        boxes = ElementTree.parse(data / "voc" / "annotations" / f"{photo.stem}.xml").iterfind("object/bndbox")
        true = np.array([[float(box.findtext(key, "")) for key in ("xmin", "ymin", "xmax", "ymax")] for box in boxes])
        proposed = proposer.boxes(picture.pixels)
        hits = box_iou((true - (1, 1, 0, 0)) / ((picture.width, picture.height) * 2), proposed.boxes) >= 0.5
        return np.where(hits.any(axis=1), hits.argmax(axis=1), np.inf), proposed.considered

    with workers() as map_fn:
        ranks, considered = zip(*map_fn(measure, sorted(data.glob("voc/images/*"))), strict=True)
    row("Objects", sum(map(len, ranks)), "considered in a photo", round(np.mean(considered)))
    for count in (10, 50, 100, DEFAULT_COUNT):
        row(count, np.mean(np.concatenate(ranks) < count))


def crops(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """How often a random crop of every fifth Holidays photo ranks that photo first, and first or its own scene."""
    photos, random = sorted(data.resolve().glob("holidays/*")), np.random.default_rng(0)
    search.index(photos, scratch / "index")
    for side in (0.7, 0.5, 0.35):
        corners = random.uniform(0, 1 - side, (len(photos[::5]), 2))
        pairs = zip(photos[::5], corners, strict=True)
        answers = search.query(scratch / "index", [crop(read_photo(p).pixels, [*c, *c + side]) for p, c in pairs])
        names = [(photo.name, Path(a.matches[0].image).name) for photo, a in zip(photos[::5], answers, strict=True)]
        row(side, np.mean([own == first for own, first in names]), np.mean([a[:4] == b[:4] for a, b in names]))


def drawings(data: Path, scratch: Path, settings: Iterable[str]) -> None:
    """The share of the top five photos that are of the query's class, for clip art and for pen sketches."""
    search.index(sorted(data.glob("paper/*/test")), scratch / "index")
    for kind in ("drawings", "sketches"):
        queries = [file for folder in data.glob("paper/*/") for file in sorted(data.glob(f"{kind}/{folder.name}/*"))]
        answers = zip(queries, search.query(scratch / "index", queries, top=5), strict=True)
        right = [Path(one.image).parts[-3] == file.parent.name for file, answer in answers for one in answer.matches]
        row(kind, len(queries), np.mean(right))


def main() -> None:
    measures = {one.__name__: one for one in (styles, labels, sketches, recall, crops, drawings)}
    measures |= {dataset: partial(fewshot, dataset) for dataset in ("scenes", "flowers")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["default", "vgg16-fc6"], help="of classify")
    given = parser.parse_args()
    for name in given.measures:
        print(f"\n{name}")
        with TemporaryDirectory() as scratch:
            measures[name](given.data, Path(scratch), given.settings)


if __name__ == "__main__":
    main()
