"""The first step of phase II: finding the pool's objects and labelling them, for all the classes at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, repeat

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.mapping import MapFn
from toonfit.base.polygons import AreaIndex
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.features.nouns import NounClassifier
from toonfit.inference.detection import INSIDE
from toonfit.inference.pyramid import SMALLEST_CELLS, steps_for, tiles_of
from toonfit.inference.scene import Scene
from toonfit.inference.segment import Segment
from toonfit.inference.segmenting import propose_segments
from toonfit.landmarks.appearance.exemplars import SAME_KIND, fit_detector, gram_of, plain_detector
from toonfit.landmarks.model import Exemplars, Model
from toonfit.transfer.exemplars import cells_of, example_segments, size_range
from toonfit.transfer.labelling import labels_by_examples, labels_by_nouns, profile_of
from toonfit.transfer.seeding import Seeder
from toonfit.transfer.sightings import Namer, Sighting

PROFILED = 6  # drawings that say which nouns a class is
BACKGROUND_PHOTOS = 16  # whose cells stand for all the pool's
BATCHES = (2, 2, 4, 8, 16)  # photos at a time, and so on as the last: one tray may be enough
ENOUGH_PHOTOS, ENOUGH_OBJECTS = 24, 150  # that show a class, after which no more are sought for it
MOST_SIGHTINGS = 2000  # which bounds the time, and the memory at about 0.5 GB
MOST_EXEMPLARS = 300  # for a class, and as many against it
CLEARLY_NAMED = 0.7  # the probability of a noun. Drawings of unfamiliar things get less
NOT_OF_CLASS = 0.05  # a photo whose objects' labels are all lower is background to the templates


@dataclass(frozen=True)
class Survey:
    """What the pool holds of one class."""

    objects: list[Sighting]  # those of the class, the best to learn from first
    without: list[Scene]  # photos that hold only other things
    exemplars: Exemplars
    guides: bool  # whether it knows better than the MRF alone which objects to learn from


@dataclass(eq=False)
class _Class:
    model: Model
    examples: list[Segment]  # in photos, on a person's word
    profile: Floats | None  # its weight for each noun, if it was drawn
    detector: Floats = field(default_factory=lambda: np.zeros(0))
    sizes: tuple[float, float] = (0.0, 0.0)
    labels: Floats = field(default_factory=lambda: np.zeros(0))  # of each sighting
    is_named: bool = False  # its drawings agree on one noun
    seeds: list[Sighting] = field(default_factory=list)


def survey_pool(
    models: Sequence[Model],
    verified: Sequence[Sequence[Segment]],
    pool: Sequence[Scene],
    more: Iterable[Sequence[Scene]],
    tracer: EdgeTracer,
    open_nouns: Callable[[], NounClassifier],
    map_fn: MapFn = map,
) -> list[Survey | None]:
    """Survey the pool for each model, starting from the objects that a person `verified` for it.

    Batches of `more` photos are searched while a class is rare. A class that is nowhere recognised gets None.
    """
    surveyor = _Surveyor(pool, tracer, Namer(open_nouns, map_fn), map_fn)
    classes = [surveyor.describe(*pair) for pair in zip(models, verified, strict=True)]
    surveyor.seed([one for one in classes if one.profile is not None])
    sought = [one for one in classes if len(one.detector)]
    searched: list[Scene] = []
    batches = chain(_in_batches(pool), more)
    while any(map(surveyor.is_short, sought)) and (batch := next(batches, None)) is not None:
        new = surveyor.search(sought, batch)
        searched += [scene for scene in batch if scene in pool or scene in new]
    # The objects found may show views that the first few did not.
    surveyor.search(sought, searched, again=True)
    return [surveyor.result(one, searched) for one in classes]


def _in_batches(scenes: Sequence[Scene]) -> Iterator[Sequence[Scene]]:
    sizes = chain(BATCHES, repeat(BATCHES[-1]))
    while scenes:
        size = next(sizes)
        yield scenes[:size]
        scenes = scenes[size:]


class _Surveyor:
    def __init__(self, pool: Sequence[Scene], tracer: EdgeTracer, namer: Namer, map_fn: MapFn) -> None:
        self._pool, self._tracer, self._namer, self._map_fn = pool, tracer, namer, map_fn
        self._sightings: list[Sighting] = []
        grams = map_fn(lambda scene: gram_of(scene.overview().features.semantic), pool[:BACKGROUND_PHOTOS])
        self._background: Floats = np.sum(list(grams), axis=0)

    def describe(self, model: Model, verified: Sequence[Segment]) -> _Class:
        """Start a class from its examples in photos, and from its drawings' nouns if most of its examples are drawn."""
        examples = [*example_segments(model, self._pool[0].extractor, self._map_fn), *verified]
        given = [one.figure for one in model.drawings if one.used]
        drawn = [figure.image for figure in given if figure.drawn]
        if 2 * len(drawn) <= len(given):
            return _Class(model, examples, None, plain_detector(model.presence.coarse_prototype), size_range(examples))
        nouns = [
            *self._map_fn(self._namer.open(), drawn[:PROFILED]),
            *self._map_fn(self._namer.nouns_of, verified[:PROFILED]),
        ]
        return _Class(model, examples, profile_of(nouns), is_named=np.mean(nouns, axis=0).max() > CLEARLY_NAMED)

    def seed(self, classes: Sequence[_Class]) -> None:
        """Give each drawn class a detector. One that the nouns do not know goes by its examples in photos, if any."""
        profiles = [one.profile for one in classes if one.profile is not None]
        seeder = Seeder([one.model for one in classes], profiles, self._tracer, self._namer, self._map_fn)
        for one, seeds in zip(classes, seeder.find(self._pool), strict=True):
            one.seeds = seeds
            self._sightings += [own for own in seeds if own.registered]
            if seeds:
                self._fit(one, seeds)
                one.sizes = size_range([own.segment for own in seeds]) if seeds[0].segment.tiled else (0.0, 0.0)
            elif one.examples:
                one.profile, one.detector = None, plain_detector(cells_of(one.examples))

    def is_short(self, one: _Class) -> bool:
        """Whether more objects of a class are wanted, and can be held."""
        objects = self._objects(one)
        wanted = len(objects) < ENOUGH_OBJECTS and len({own.scene for own in objects}) < ENOUGH_PHOTOS
        return wanted and len(self._sightings) < MOST_SIGHTINGS

    def search(self, classes: Sequence[_Class], scenes: Sequence[Scene], again: bool = False) -> set[Scene]:
        """Search scenes, label what is new, and refit the detectors. Returns the scenes that held something new."""
        seeking = [one for one in classes if (one.profile is not None if again else self.is_short(one))]
        if not seeking:
            return set()
        detectors, sizes = np.array([one.detector for one in seeking]), [one.sizes for one in seeking if not again]

        # A detector fitted to the objects passes over their look-alikes, which are the negatives that matter.
        plain = [plain_detector(one.model.presence.coarse_prototype) for one in seeking if one.profile is None]
        detectors = np.vstack([detectors, *plain])

        def search_one(scene: Scene) -> list[Sighting]:
            known = [one.segment.region for one in self._sightings if one.scene is scene]
            tiles = tiles_of(scene, self._tracer, steps_for(scene, sizes))
            return [Sighting.of(scene, one) for one in propose_segments(scene, tiles, detectors, known)]

        new = [one for own in list(self._map_fn(search_one, scenes)) for one in own]
        self._sightings += new
        if any(one.profile is not None for one in classes):
            self._namer.name(new)
        for one in classes if self._sightings else ():
            one.labels = self._labels(one)
            if objects := self._objects(one):
                self._fit(one, [*one.seeds, *objects])
        return {one.scene for one in new}

    def result(self, one: _Class, searched: Sequence[Scene]) -> Survey | None:
        if not (objects := self._objects(one)):
            return self._against(one.profile) if one.profile is not None and one.is_named else None
        labels, embeddings = self._without_parts(one), np.array([own.embedding for own in self._sightings])
        if one.profile is not None and not one.is_named:  # an unfamiliar thing gets another noun in every photo
            labels[(labels <= 0.5) & ((embeddings @ embeddings[labels > 0.5].T).max(axis=1) > SAME_KIND)] = np.nan
        positives, negatives = np.flatnonzero(labels > 0.5), np.flatnonzero(labels <= 0.5)
        positives = positives[:: int(np.ceil(len(positives) / MOST_EXEMPLARS))]
        hardest = np.argsort(-(embeddings[negatives] @ embeddings[positives].T).max(axis=1))[:MOST_EXEMPLARS]
        kept = np.concatenate([positives, negatives[hardest]])
        small = any(own.cells_across < SMALLEST_CELLS for own in objects)
        sizes = size_range([own.segment for own in objects]) if one.sizes[0] and small else (0.0, 0.0)
        exemplars = Exemplars(
            embeddings[kept], labels[kept].astype(np.float32), np.zeros(len(kept), bool), one.detector[None], sizes
        )
        holding = {own.scene for own in compress(self._sightings, ~(one.labels < NOT_OF_CLASS))}
        guides = one.profile is not None or 2 * len({own.scene for own in objects}) < len(objects) or small
        worth = dict(zip(self._sightings, one.labels, strict=True))
        objects.sort(key=lambda own: -worth[own] * own.segment.quality * np.sqrt(own.cells_across))
        return Survey(objects, [scene for scene in searched if scene not in holding], exemplars, guides)

    def _against(self, profile: Floats) -> Survey | None:
        """The drawings clearly show something that no photo does. What is clearly something else counts against it."""
        named = (own for own in self._namer.named if own.nouns @ (1 - profile) > 1 - NOT_OF_CLASS)
        if not (others := [own.embedding for own in named if own.nouns.max() > 0.5][:MOST_EXEMPLARS]):
            return None
        none, detectors = np.zeros(len(others), np.float32), np.zeros((0, len(self._background)), np.float32)
        return Survey([], [], Exemplars(np.array(others), none, none > 0, detectors, (0.0, 0.0)), guides=True)

    def _labels(self, one: _Class) -> Floats:
        if one.profile is not None:
            return labels_by_nouns(np.array([own.nouns @ one.profile for own in self._sightings]))
        embeddings, examples = (np.array([own.embedding for own in group]) for group in (self._sightings, one.examples))
        return labels_by_examples(embeddings, [own.scene.name for own in self._sightings], examples)

    def _without_parts(self, one: _Class) -> Floats:
        """Take the label off each negative that is a part of an object of the class, or a poor outline of one."""
        labels, regions = one.labels.copy(), dict[Scene, AreaIndex]()
        for own in self._objects(one):
            regions.setdefault(own.scene, AreaIndex()).add(own.segment.region)
        for index, own in enumerate(self._sightings):
            if labels[index] <= 0.5 and own.scene in regions:
                shared = regions[own.scene].shared(own.segment.region)[2].sum()
                labels[index] = np.nan if shared > INSIDE * own.segment.region.area else labels[index]
        return labels

    def _objects(self, one: _Class) -> list[Sighting]:
        return list(compress(self._sightings, one.labels > 0.5))

    def _fit(self, one: _Class, objects: Sequence[Sighting]) -> None:
        cells = [own.segment.cells for own in objects if own.segment.cells is not None]
        one.detector = fit_detector(np.mean(cells, axis=0), self._background)
