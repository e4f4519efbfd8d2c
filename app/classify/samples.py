"""Samples to classify, each a picture or an instance found in one, and their feature vectors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.io.images import Source, UnreadableError, read_photo
from toonfit.io.inputs import without_notes
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, Progress, tracked
from toonfit.recognition.augmentation import augmented_views, signed_power
from toonfit.recognition.boxes import crop
from toonfit.recognition.networks.encoders import Encoder
from toonfit.recognition.shapes import ShapeSpace
from toonfit.store.corrections import Reviewed, layout_of, was_replaced
from toonfit.store.results import InstanceResult, PhotoResult, Results

MARGIN = 0.1  # of an instance's box, on each side
OVERSAMPLING = 2  # pixels read for each that the network takes, so that an augmented crop is still sharp
LONGEST_SIDE = 4096


@dataclass(frozen=True)
class FoundInstance:
    number: int  # among its photo's instances, from 1
    box: tuple[float, float, float, float]  # left, top, right and bottom with the margin, as shares of the photo
    layout: str | None  # of its model's landmarks, if it has them all
    landmarks: Points
    mirrored: bool


@dataclass(frozen=True)
class Sample:
    name: str  # the picture's
    source: Source
    labels: tuple[str, ...] = ()
    found: FoundInstance | None = None


def instance_samples(results: Results, photos: Iterable[Reviewed], notify: Notify) -> Iterator[Sample]:
    """Make a sample of each instance after review, labelled as its model is. Rejected photos have none."""
    layouts = {label: (layout_of(model), len(model.names)) for label, model in results.models().items()}
    for reviewed in photos:
        photo = reviewed.result
        if reviewed.verdict == "rejected":
            continue
        if photo.instances and was_replaced(photo, results):
            notify(Note(f"{photo.image} has changed since it was localized. Localize it again.", unreadable=True))
            continue
        for number, instance in reviewed.numbered():
            layout, count = layouts.get(instance.label, (None, 0))
            points = np.array([(mark.x, mark.y) for mark in instance.landmarks])
            found = FoundInstance(
                number, _box(instance, photo), layout if len(points) == count else None, points, instance.mirrored
            )
            yield Sample(photo.image, results.photo_path(photo.image), (instance.label,), found)


def embed_samples(
    samples: Sequence[Sample], encoder: Encoder, augmented: bool, jobs: int | None, progress: Progress, notify: Notify
) -> Iterator[tuple[Sample, Floats]]:
    """Yield each readable sample with its (views, depth) embeddings. A photo is read once for all its instances."""

    def vectors(pixels: Pixels) -> Floats:
        if augmented:
            return signed_power(np.array([encoder(view) for view in augmented_views(pixels)]))
        return encoder(pixels)[None]

    def embed(group: list[Sample]) -> list[tuple[Sample, Floats]] | Note:
        try:
            crops = crops_of(group, OVERSAMPLING * encoder.side)
        except UnreadableError as error:
            return Note(str(error), unreadable=True)
        return list(zip(group, map(vectors, crops), strict=True))

    groups = [list(group) for _, group in groupby(samples, lambda one: str(one.source) if one.found else id(one))]
    with workers(jobs) as map_fn:
        for group in without_notes(tracked(map_fn(embed, groups), progress, "Describing", len(groups)), notify):
            yield from group


def crops_of(samples: Sequence[Sample], side: int) -> list[Pixels]:
    """Crop samples that share a picture, each with a longer side of about `side` or more."""
    boxes = [sample.found.box if sample.found else (0, 0, 1, 1) for sample in samples]
    smallest = min(max(right - left, bottom - top, 1e-6) for left, top, right, bottom in boxes)
    picture = read_photo(samples[0].source, max(side, min(round(side / smallest), LONGEST_SIDE)))
    return [crop(picture.pixels, box) for box in boxes]


def with_shape_features(views: Floats, sample: Sample, spaces: Sequence[ShapeSpace]) -> Floats:
    """Append the shape's features. Where there are no such landmarks they are 0, which is the mean shape."""
    found = sample.found
    parts = [
        space.feature(found.landmarks, found.mirrored)
        if found and found.layout == space.layout
        else np.zeros(space.mean.size)
        for space in spaces
    ]
    return np.hstack([views, *(np.tile(part, (len(views), 1)) for part in parts)], dtype=np.float32)


def _box(instance: InstanceResult, photo: PhotoResult) -> tuple[float, float, float, float]:
    corner, size = np.reshape(instance.box, (2, 2)) / (photo.width, photo.height)
    left, top, right, bottom = np.clip([*corner - MARGIN * size, *corner + (1 + MARGIN) * size], 0, 1).tolist()
    return left, top, right, bottom
