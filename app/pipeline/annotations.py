"""What the options --landmarks, --outlines and --accepted say of the examples and of the photos."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from toonfit.base.arrays import Mask, Points
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import rings_of
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.features.maps import FeatureKind
from toonfit.inference.scene import SCENE_SIDE
from toonfit.io.identity import content_of
from toonfit.io.images import Picture, read_photo
from toonfit.io.inputs import Named
from toonfit.io.pairing import pair_names
from toonfit.io.paths import StrPath
from toonfit.io.truth import Corners, Entry, TrueObject, Truth, boxes_of, masks_of, open_truth
from toonfit.landmarks.shape.named_points import Marks
from toonfit.landmarks.tracing.photos import mask_in_box
from toonfit.pipeline.examples import Annotations, tracer_for
from toonfit.pipeline.objects import Outlines
from toonfit.pipeline.pool import MAX_ADVISED, accepted_in, sample_advised
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify
from toonfit.store.advice import Advice, Outline

MOST_TRACED = 2 * MAX_ADVISED  # boxes of one class that the edge tracer outlines, shared evenly among the photos
PIXEL_STEP = 0.75  # pixels: just over how far the steps of a mask's border lie from a straight line


@dataclass(frozen=True)
class Teaching:
    """What a person gave for learning, besides the pictures."""

    points: Marks
    outlines: StrPath | None
    accepted: StrPath | Sequence[str] | None
    kind: FeatureKind
    resources: Resources

    def read(
        self, label: str, examples: Named, photos: Named, among: Collection[str] = ()
    ) -> tuple[Annotations, dict[str, Advice]]:
        """Read what is said of one class's examples, and as much advice on the photos as phase II takes.

        `among` holds the labels of all the classes that are learned together.
        """
        seed, notify = self.resources.seed, self.resources.notify
        marked = Annotations(self.points)
        advice = {} if self.accepted is None else accepted_in(self.accepted, photos)
        if self.outlines is not None and (truth := _ClassTruth.open(self.outlines, label, among, notify)):
            marked = truth.on_examples(examples, photos, self.points)
            if truth.paired(photos) or not (marked.outlines or marked.boxes or len(among) > 1):
                advice |= truth.on_photos(photos, seed, partial(tracer_for, self.kind, self.resources))
        return marked, {name: advice[name] for name in sample_advised(advice, seed, notify)}


def outlined_in(outlines: StrPath, label: str, photos: Named, seed: int, notify: Notify) -> dict[str, Advice]:
    """Read the true outlines in each photo that the truth mentions, or that the object is absent."""
    truth = _ClassTruth.open(outlines, label, (), notify)
    return truth.on_photos(photos, seed, None) if truth else {}


@dataclass(frozen=True)
class _ClassTruth:
    """A file of outlines or boxes, and those of its categories that one label stands for."""

    truth: Truth
    classes: list[str]
    notify: Notify

    @classmethod
    def open(cls, path: StrPath, label: str, among: Collection[str], notify: Notify) -> "_ClassTruth | None":
        """Several labels pair with the truth's categories only by name."""
        truth, labels = open_truth(path), among or [label]
        if len(labels) > 1 and not truth.labels:
            raise ToonfitError(f"{path} names no classes, so it cannot say which of {', '.join(labels)} it outlines.")
        try:
            classes = [name for name, own in truth.classes_for(labels).items() if own == label]
        except ToonfitError:
            remedy = "Choose one with --name" if len(labels) == 1 else "Name the drawings' subfolders after them"
            listed = ", ".join(sorted(truth.labels))
            raise ToonfitError(f"{path} has no category {' or '.join(labels)}. {remedy}: {listed}.") from None
        if truth.labels and not classes:
            notify(Note(f"{path} has no category {label}, so that is learned without outlines."))
            return None
        return cls(truth, classes, notify)

    def paired(self, pictures: Named) -> dict[str, int]:
        return pair_names(pictures.names, [entry.name for entry in self.truth.entries], self.truth.path, pictures.root)

    def on_examples(self, examples: Named, photos: Named, points: Marks) -> Annotations:
        """Take each example's object: the one under most of its points, or else the largest."""
        rivals = {index: name for name, index in self.paired(photos).items()}
        entries = {
            name: self.truth.entries[index]
            for name, index in self.paired(examples).items()
            # A drawing may have a photo's stem.
            if index not in rivals or content_of(photos.source(rivals[index])) == content_of(examples.source(name))
        }
        outlines, boxes = {}, {}
        for name, picture, objects, _ in self._read(examples, entries):
            at = np.array(list(points.get(name, {}).values())).reshape(-1, 2) / picture.scale
            if masks := masks_of(objects):
                mask = max(masks, key=lambda mask: (_held(mask, at), np.count_nonzero(mask)))
                outlines[name] = [ring * picture.scale for ring in rings_of(mask)]
            elif corners := np.reshape(boxes_of(objects), (-1, 2, 2)).tolist():
                box = max(
                    map(np.array, corners),
                    key=lambda box: (((at >= box[0]) & (at <= box[1])).all(axis=1).sum(), _area(box)),
                )
                boxes[name] = box * picture.scale
        return Annotations(points, outlines, boxes)

    def on_photos(self, photos: Named, seed: int, tracer: Callable[[], EdgeTracer | None] | None) -> dict[str, Advice]:
        """Take each photo's outlines and, given a `tracer`, what lies in its boxes. Other classes are mistakes."""
        entries, advice = self.truth.pair(photos.names, photos.root), {}
        sampled = {name: entries[name] for name in sample_advised(entries, seed, self.notify)}
        for name, picture, objects, foreign in self._read(photos, sampled):
            masks, boxes = masks_of(objects), np.reshape(boxes_of(objects), (-1, 2, 2))
            if tracer:
                largest = sorted(boxes, key=_area, reverse=True)[: MOST_TRACED // len(sampled)]
                masks += [mask_in_box(picture.pixels, box, tracer()) for box in largest]
            masks.sort(key=np.count_nonzero, reverse=True)
            true = [_scaled(rings_of(mask), picture) for mask in masks[:1]]
            true += [_scaled(_simplified(mask), picture) for mask in masks[1:]]
            wrong = [*map(_simplified, masks_of(foreign)), *map(_rectangle, boxes_of(foreign))]
            mistakes = Outlines(true).apart([_scaled(outline, picture) for outline in wrong])
            if true:
                advice[name] = Advice(True, true[0], others=true[1:], mistakes=mistakes)
            elif not any(one.crowd for one in objects):
                advice[name] = Advice(bool(objects), mistakes=mistakes)
        return advice

    def _read(
        self, pictures: Named, entries: Mapping[str, Entry]
    ) -> Iterator[tuple[str, Picture, list[TrueObject], list[TrueObject]]]:
        """Give each picture with its objects of this class, and those of the others."""
        for name, entry in entries.items():
            try:
                picture = read_photo(pictures.source(name), SCENE_SIDE)
            except ToonfitError as error:
                self.notify(Note(str(error), unreadable=True))
                continue
            objects = entry.objects((picture.width, picture.height), picture.pixels.shape)
            own = (None, *self.classes)
            yield (
                name,
                picture,
                [one for one in objects if one.label in own],
                [one for one in objects if one.label not in own],
            )


def _scaled(rings: Sequence[Points], picture: Picture) -> Outline:
    return [(ring * picture.scale).round(2).tolist() for ring in rings]


def _simplified(mask: Mask) -> list[Points]:
    """A mask's rings without their steps, which would make most of the provenance file."""
    rings = rings_of(mask)
    return [np.array(shapely.LinearRing(ring).simplify(PIXEL_STEP).coords)[:-1] for ring in rings]


def _rectangle(box: Corners) -> list[Points]:
    return [np.array(shapely.box(*box).exterior.coords)[:-1]]


def _held(mask: Mask, points: Points) -> int:
    columns, rows = np.clip(points, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
    return int(mask[rows, columns].sum())


def _area(box: Points) -> float:
    return float(np.ptp(box, axis=0).prod())
