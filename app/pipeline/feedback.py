"""What a person has said in a results folder, and the models that come of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from toonfit.features.memoized import memoized
from toonfit.io.files import digest_of
from toonfit.io.inputs import named
from toonfit.io.listing import PhotoList, find_photos, sample
from toonfit.io.paths import StrPath
from toonfit.landmarks.model import Model
from toonfit.parallel import workers
from toonfit.pipeline.drawing_edits import Drawings, choices_in, open_edits
from toonfit.pipeline.learning import learn_from_photos, watched
from toonfit.pipeline.locator import Locator
from toonfit.pipeline.photo_edits import PLACED
from toonfit.pipeline.pool import MAX_ADVISED, read_pool
from toonfit.progress import Note, Notify, Progress
from toonfit.store.advice import Advice
from toonfit.store.catalogue import Catalogue, UnknownError
from toonfit.store.corrections import CORRECTIONS_FILE, Corrections
from toonfit.store.provenance import Choices, Provenance, Review, read_provenance, still_true
from toonfit.store.results import Results


@dataclass(frozen=True)
class Resources:
    """The options that learning takes, whatever it learns from."""

    weights: StrPath | None = None
    seed: int = 0
    jobs: int | None = None


class Feedback:
    """All that was said of a folder's drawings and photos. `provenance` tells how much of it `models` know."""

    def __init__(self, results: Results, models: Mapping[str, Model], provenance: Provenance) -> None:
        self._results, self.models, self._brief = results, models, provenance.brief
        self.review = provenance.review or Review()
        self.edits = open_edits(results.folder)
        own = {label: choices_in(model) for label, model in models.items()}
        self._given, self._learned = own | self.review.given, own | self.review.learned

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Feedback":
        return cls(catalogue.results, catalogue.models, read_provenance(catalogue.results))

    def drawings(self, label: str) -> Drawings:
        if label not in self.models:
            raise UnknownError(f"No model of this run is called {label!r}.")
        return Drawings(self.models[label], self._given[label], self.edits.get(label) or Choices())

    def is_unlearned(self, drawings: Drawings) -> bool:
        return drawings.choices != self._learned[drawings.model.label]

    def digest(self) -> str:
        """Of the corrections, or empty if there are none."""
        return digest_of(self._results.folder / CORRECTIONS_FILE) if Corrections(self._results).images() else ""

    def learn(
        self, photos: PhotoList, resources: Resources, progress: Progress, notify: Notify
    ) -> tuple[list[Model], Provenance]:
        # Taken first, so that what a person says meanwhile still shows as not learned.
        digest, drawings = self.digest(), [self.drawings(label) for label in self.models]
        models = [self._learn_one(own, photos, resources, progress, notify) for own in drawings]
        learned = {own.model.label: own.choices for own in drawings}
        return models, Provenance(self._brief, Review(self._given, learned, digest, self.review.told))

    def _learn_one(
        self, drawings: Drawings, photos: PhotoList, resources: Resources, progress: Progress, notify: Notify
    ) -> Model:
        model = drawings.model
        extractor = memoized(Locator.of(model, self._results.manifest.settings, resources.weights).extractor())
        with workers(resources.jobs) as map_fn:
            if self.is_unlearned(drawings):
                model = drawings.rebuilt(extractor, watched(map_fn, progress, f"Learning {model.label} from drawings"))
                for name in drawings.stranded_points():
                    notify(Note(f"The point {name} is only on drawings that are left out, so the photos lack it."))
            advice, unfit = self._advice(model, photos, resources.seed)
            pool = named(PhotoList(photos.root, [name for name in photos.names if name not in unfit]), find_photos)
            scenes, hints = read_pool(pool, advice, extractor, resources.seed, map_fn, notify)
            return learn_from_photos(model, scenes, hints, self._brief.automatic, map_fn, progress, notify)

    def _advice(self, model: Model, photos: PhotoList, seed: int) -> tuple[dict[str, Advice], set[str]]:
        """As much as phase II takes, corrections first; and the other photos that it must not choose by score."""
        corrections = Corrections(self._results)
        corrections.models = {model.label: model}  # drops the landmarks that it has numbered anew
        saved = (corrections.saved(image) for image in set(corrections.images()).intersection(photos.names))
        verdicts = {one.result.image: one.verdict for one in saved if one.verdict}
        corrected, accepted, absent = (
            sample((image for image, said in verdicts.items() if said == verdict), MAX_ADVISED, seed)
            for verdict in ("corrected", "accepted", "absent")
        )
        present = [*corrected, *accepted][: MAX_ADVISED - min(len(absent), MAX_ADVISED // 3)]
        advice = {image: _as_advice(corrections, image) for image in [*present, *absent][:MAX_ADVISED]}
        unfit = {image for image, verdict in verdicts.items() if verdict != "accepted"}
        for told in (self.review.told, self._brief.told):
            others = still_true(told.get(model.label, {}), photos)
            unsaid = others.keys() - verdicts.keys() - advice.keys()
            advice |= {image: others[image] for image in sample(unsaid, MAX_ADVISED - len(advice), seed)}
            unfit |= {image for image in unsaid if not others[image].present}
        return advice, unfit - advice.keys()


def _as_advice(corrections: Corrections, image: str) -> Advice:
    one = max(corrections.saved(image).result.instances, key=lambda one: one.box[2] * one.box[3], default=None)
    if one is None:
        return Advice(present=False)
    placed = {mark.name: (mark.x, mark.y) for mark in one.landmarks if mark.confidence == PLACED}
    return Advice(True, one.outline, placed)
