"""Finding the first objects of classes that have only been drawn.

A drawing's cells resemble a photo's too faintly to find much. But they point at some objects in each photo, the
likeliest of which are then named.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.geometry import unit
from toonfit.base.mapping import MapFn
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.inference.detection import outline_of
from toonfit.inference.proposal import response_maps
from toonfit.inference.pyramid import FINEST_STEP, LEVEL_RATIO, SearchTile, overview_step, tiles_of
from toonfit.inference.scene import Scene
from toonfit.inference.search import best_candidate
from toonfit.inference.segment import segment_of
from toonfit.inference.segmenting import propose_segments
from toonfit.landmarks.model import Model
from toonfit.transfer.labelling import labels_by_nouns
from toonfit.transfer.sightings import Namer, Sighting

GLIMPSES = 5  # objects of a photo or a tile
STANDS_OUT = 1.0  # standard deviations of the photo's responses, for a cell to prompt the tracer
FIRST_PHOTOS = 4  # enough where most photos show the class
SEEDS = 3
ASKED = 5  # objects of each class at a time,
MOST_ASKED = 30  # and in all, before the next photos or a finer level are tried
PROBED_PHOTOS, PROBED_TILES = 3, 3
TOO_SMALL = 2.0  # cells of the overview: if most seeds are smaller, most objects may have been missed


@dataclass(frozen=True)
class Seeder:
    models: Sequence[Model]
    profiles: Sequence[Floats]
    tracer: EdgeTracer
    namer: Namer
    map_fn: MapFn

    def find(self, pool: Sequence[Scene]) -> list[list[Sighting]]:
        """Find a few objects of each class, in the pool's overviews or else in a few finer tiles."""
        seeds: list[list[Sighting]] = [[] for _ in self.models]
        wanting = list(range(len(seeds)))
        for scenes, most in ((pool[:FIRST_PHOTOS], ASKED), (pool[FIRST_PHOTOS:], MOST_ASKED)):
            self._ask(wanting, seeds, self._glimpses(wanting, scenes, 0), most)
            wanting = [index for index in wanting if len(seeds[index]) < SEEDS]
        for index in wanting:
            self._ask([index], seeds, self._best_matches(self.models[index], pool), SEEDS)
        wanting = [index for index, own in enumerate(seeds) if not own or _cells_across(own) < TOO_SMALL]
        probed = list(dict.fromkeys([*(one.scene for index in wanting for one in seeds[index]), *pool]))[:PROBED_PHOTOS]
        level = 1
        while wanting and (scenes := [one for one in probed if _has_level(one, level)]):
            finer: list[list[Sighting]] = [[] for _ in self.models]
            self._ask(wanting, finer, self._glimpses(wanting, scenes, level), 2 * ASKED)
            for index in [index for index in wanting if len(finer[index]) >= SEEDS]:
                seeds[index] = finer[index]
                wanting.remove(index)
            level += 1
        return seeds

    def _best_matches(self, model: Model, pool: Sequence[Scene]) -> list[Sighting]:
        """The MRF's objects in the likeliest photos. Of a large and intricate one, the tracer may offer only parts."""

        def match(scene: Scene) -> Sighting | None:
            if not (found := best_candidate(scene, model)).score:
                return None
            segment, view = segment_of(scene, outline_of(scene, found)), scene.overview()
            cover = view.window.share(found.mask_in(scene), 1)
            cells = np.tensordot(cover / (cover.sum() + 1e-9), view.features.semantic, 2)
            return replace(Sighting.of(scene, replace(segment, quality=found.quality, cells=cells)), registered=True)

        likeliest = sorted(pool, key=lambda scene: -response_maps(scene.overview(), model).peak)
        return list(filter(None, self.map_fn(match, likeliest[:SEEDS])))

    def _glimpses(self, wanting: Sequence[int], scenes: Sequence[Scene], level: int) -> list[Sighting]:
        """Segment what looks most like the drawings, in each scene's overview or likeliest tiles of a finer level."""
        prototypes = np.array([self.models[index].presence.coarse_prototype for index in wanting])

        def tiles(scene: Scene) -> Iterable[SearchTile]:
            steps = [max(overview_step(scene) / LEVEL_RATIO**level, FINEST_STEP)][:level]
            whole, *finer = tiles_of(scene, self.tracer, steps)
            responses = (whole.cells @ prototypes.T).max(axis=2)

            def peak(tile: SearchTile) -> float:
                away = np.abs(whole.centres - tile.centres.mean(axis=(0, 1))).max(axis=2)
                return float(responses[away <= max(np.ptp(tile.centres[..., 0]) / 2, away.min())].max())

            return sorted(finer, key=peak, reverse=True)[:PROBED_TILES] if level else [whole]

        def glimpse(scene: Scene) -> list[Sighting]:
            found: list[Sighting] = []
            for tile in tiles(scene):
                responses = (tile.cells @ prototypes.T).reshape(-1, len(prototypes))
                standard = np.column_stack([prototypes, -responses.mean(axis=0)]) / (
                    responses.std(axis=0)[:, None] + 1e-6
                )
                segments = propose_segments(scene, [tile], standard, peak=STANDS_OUT, most=GLIMPSES)
                found += [Sighting.of(scene, one) for one in segments]
            return found

        return [one for own in self.map_fn(glimpse, scenes if wanting else ()) for one in own]

    def _ask(self, wanting: Sequence[int], seeds: list[list[Sighting]], glimpses: list[Sighting], most: int) -> None:
        """Name the glimpses that most resemble each class's drawings, until it has its seeds."""
        if not glimpses:
            return
        embeddings = np.array([one.embedding for one in glimpses])
        drawn = np.array([model.presence.prototypes.ravel() for model in self.models])
        # What all the photos share, and all the drawings, is their style.
        similarity = unit(embeddings - embeddings.mean(axis=0)) @ (drawn - drawn.mean(axis=0) * (len(drawn) > 2)).T
        order, before = np.argsort(-similarity, axis=0), [list(own) for own in seeds]
        for start in range(0, most, ASKED):
            short = [index for index in wanting if len(seeds[index]) < SEEDS]
            self.namer.name([glimpses[at] for at in np.unique(order[start : start + ASKED, short])])
            for index in wanting:
                named = [*before[index], *(one for one in glimpses if one.nouns.size)]
                labels = labels_by_nouns(np.array([one.nouns @ self.profiles[index] for one in named]))
                seeds[index] = [one for one, label in zip(named, labels, strict=True) if label > 0.5]


def _has_level(scene: Scene, level: int) -> bool:
    return overview_step(scene) / LEVEL_RATIO ** (level - 1) > LEVEL_RATIO * FINEST_STEP


def _cells_across(seeds: Sequence[Sighting]) -> float:
    return float(np.median([one.cells_across for one in seeds]))
