"""Reading the photos and truth of an experiment, with pool and test kept apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Mask, Pixels
from toonfit.base.errors import ToonfitError
from toonfit.base.mapping import MapFn
from toonfit.features.maps import Extractor
from toonfit.inference.scene import Scene
from toonfit.io.images import Picture
from toonfit.io.inputs import Named
from toonfit.io.listing import sample
from toonfit.io.paths import StrPath
from toonfit.io.truth import TrueObject, ignored_in, masks_of, open_truth
from toonfit.pipeline.pool import read_advised, read_pictures, read_pool
from toonfit.progress import Note, Notify, counted
from toonfit.store.advice import Advice
from toonfit.transfer.experiments.metrics import overlap
from toonfit.transfer.experiments.trials import Question
from toonfit.transfer.retrain import POOL_LIMIT

MAX_TEST_PHOTOS = 300  # each keeps up to 10 MB of views, and is searched once for every point
THUMBNAIL_SIDE = 24
SAME_PHOTO = 12  # grey levels: saving or resizing a photo moves no pixel of its thumbnail further


@dataclass(frozen=True)
class ExperimentReader:
    extractor: Extractor
    seed: int
    map_fn: MapFn
    notify: Notify

    def questions(self, test: Mapping[str, Picture], objects: Mapping[str, list[TrueObject]]) -> list[Question]:
        if left_out := [name for name in test if name not in objects]:
            count = counted(len(left_out), "test photo")
            self.notify(Note(f"Left out {count} without a true outline, such as {left_out[0]}."))
        return [
            Question(Scene(name, test[name].pixels, self.extractor), masks_of(own), ignored_in(own))
            for name, own in objects.items()
        ]

    def pool(
        self, photos: Named, test: Mapping[str, Picture], advice: Mapping[str, Advice] | None = None
    ) -> tuple[dict[str, Scene], dict[str, Mask]]:
        """A sample of the photos, or the advised ones with their outlines, less any that is a test photo."""
        if advice is None:
            names = sample(photos.names, POOL_LIMIT, self.seed)
            scenes, hints, _ = read_pool(photos, names, self.extractor, self.map_fn, self.notify)
        else:
            scenes, hints, _ = read_advised(photos, advice, self.extractor, self.seed, self.map_fn, self.notify)
        held_out = {f"the test photo {name}": picture.pixels for name, picture in test.items()}
        apart = without_twins({scene.name: scene.image for scene in scenes}, "pool", held_out, self.notify)
        kept = {scene.name: scene for scene in scenes if scene.name in apart}
        return kept, {name: hint.mask for name, hint in hints.items() if name in kept and hint.mask is not None}


def read_test_photos(photos: Named, map_fn: MapFn, notify: Notify) -> dict[str, Picture]:
    if len(photos.names) > MAX_TEST_PHOTOS:
        raise ToonfitError(f"There are {len(photos.names):,} test photos, over the limit of {MAX_TEST_PHOTOS}.")
    if not (pictures := read_pictures(photos, photos.names, map_fn, notify)):
        raise ToonfitError("None of the test photos can be read.")
    return pictures


def without_twins(images: Mapping[str, Pixels], role: str, others: Mapping[str, Pixels], notify: Notify) -> list[str]:
    """Name the images that are none of the `others`, even saved again, resized or mirrored. The rest get a note."""
    thumbnails = np.array([_thumbnail(image) for image in others.values()])
    either_way, kept = np.stack([thumbnails, thumbnails[:, :, ::-1]]), []
    for name, image in images.items():
        apart = np.abs(either_way - _thumbnail(image)).max(axis=(2, 3)).min(axis=0)
        if apart.min() > SAME_PHOTO:
            kept.append(name)
        else:
            notify(Note(f"Left {name} out of the {role}, since it is {list(others)[apart.argmin()]}."))
    return kept


def true_objects(
    path: StrPath, photos: Named, pictures: Mapping[str, Picture], label: str, category: str | None
) -> dict[str, list[TrueObject]]:
    """Read the true objects of each photo in which any has an outline."""
    truth = open_truth(path)
    classes, outlined = truth.classes_for([label], category), {}
    for name, entry in truth.pair(photos.names, photos.root).items():
        if picture := pictures.get(name):
            objects = entry.objects((picture.width, picture.height), picture.pixels.shape, classes)
            if masks_of(objects):
                outlined[name] = objects
    if not outlined:
        raise ToonfitError(f"{path} outlines {label} in none of the test photos.")
    return dict(sorted(outlined.items()))


def agreement(first: Mapping[str, Sequence[TrueObject]], second: Mapping[str, Sequence[TrueObject]]) -> float:
    """Score the second truth against the first by IoU, on the photos that both outline."""
    scores = [_best_overlaps(second[name], first[name]) for name in first if name in second]
    if not scores:
        raise ToonfitError("The two sets of truth outline no test photo in common.")
    return float(np.mean(scores))


def _best_overlaps(offered: Sequence[TrueObject], true: Sequence[TrueObject]) -> float:
    masks, ignored = masks_of(offered), ignored_in(true)
    return float(np.mean([max(overlap([one], [wanted], ignored) for one in masks) for wanted in masks_of(true)]))


def _thumbnail(image: Pixels) -> np.typing.NDArray[np.int16]:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA).astype(np.int16)
