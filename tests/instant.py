"""A search that takes no time, for tests of what is stored rather than of what is found."""

from pathlib import Path

import numpy as np
from made_results import HEIGHT, WIDTH, rectangle
from PIL import Image

from toonfit import InstanceResult, LandmarkResult, PhotoResult
from toonfit.io.images import read_photo
from toonfit.pipeline import learner, locator
from toonfit.store.corrections import box_of

SCORES = (0.9, 0.6)


def write_photo(path: Path, number: int) -> Path:
    """A JPEG whose grey level, and so whose result, tells its number, from 0 to 39."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (WIDTH, HEIGHT), 6 * number).save(path, "JPEG", quality=100)
    return path


def number_of(result: PhotoResult) -> int:
    """Of the photo that a result was computed from."""
    return int(result.instances[0].box[0])


def search_instantly(monkeypatch):
    """Find two objects in every photo, and skip phase II. Returns the list to which searched names are added."""
    searched = []

    def search(name, source, models, extractor, settings, weights):
        searched.append(name)
        picture, [model] = read_photo(source), models
        left, instances = round(float(np.mean(picture.pixels)) / 6, 0), []
        for top, score in zip((5.0, 50.0), SCORES, strict=True):
            outline = [rectangle(left, top, left + 40, top + 30)]
            flags = zip(model.names, model.on_contour.tolist(), strict=True)
            marks = [LandmarkResult(name, left + i / 4, top + i % 30, 0.8, on) for i, (name, on) in enumerate(flags)]
            instances.append(InstanceResult(model.label, score, False, box_of(outline), outline, marks))
        kept = [one for one in instances if one.score >= settings.min_score][: settings.max_instances]
        return PhotoResult(name, picture.width, picture.height, SCORES[0], None, kept), picture

    monkeypatch.setattr(locator, "search_photo", search)
    monkeypatch.setattr(learner, "retrain", lambda model, *_, **__: model)
    return searched


def stop_after(count):
    """A `progress` that presses Ctrl-C once so many photos have results."""

    def progress(stage, done, total):
        if stage == "Localizing" and done >= count:
            raise KeyboardInterrupt

    return progress
