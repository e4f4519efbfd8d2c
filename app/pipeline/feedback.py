"""All that a person has said in a results folder, and learning from it."""

from collections.abc import Mapping
from itertools import groupby

from toonfit.base.errors import ToonfitError
from toonfit.io.files import digest_of
from toonfit.io.inputs import named
from toonfit.io.listing import PhotoList, find_photos, sample
from toonfit.landmarks.model import Model
from toonfit.pipeline.drawing_edits import DrawingEdit, Drawings, RenamePoint, choices_in, difference
from toonfit.pipeline.gathering import PoolRequest
from toonfit.pipeline.learner import Learner
from toonfit.pipeline.objects import Outlines
from toonfit.pipeline.photo_examples import under_review
from toonfit.pipeline.pool import MAX_ADVISED
from toonfit.progress import Note
from toonfit.store.advice import Advice, Outline
from toonfit.store.catalogue import Catalogue, UnknownError
from toonfit.store.checksums import read_checksums
from toonfit.store.corrections import CORRECTIONS_FILE, PLACED, Corrections, Reviewed
from toonfit.store.edits import DrawingEdits
from toonfit.store.inventory import Inventory
from toonfit.store.provenance import Provenance, Review, advice_by_content, read_provenance
from toonfit.store.results import Results


class Feedback:
    """A folder's corrections, drawing edits and advice. `provenance` tells how much of it `models` have learned."""

    def __init__(self, results: Results, models: Mapping[str, Model], provenance: Provenance) -> None:
        self._results, self.models, self._provenance = results, models, provenance
        self.review = provenance.review or Review()
        self.edits = DrawingEdits(results.folder, models)
        own = {label: choices_in(model) for label, model in models.items()}
        self._given, self._learned = own | self.review.given, own | self.review.learned

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Feedback":
        return cls(catalogue.results, catalogue.models, read_provenance(catalogue.results))

    def drawings(self, label: str) -> Drawings:
        if label not in self.models:
            raise UnknownError(f"No model of this run is called {label!r}.")
        return Drawings(self.models[label], self._given[label], self.edits.of(label))

    def edit_drawings(self, request: DrawingEdit) -> None:
        """Save an edit of a model's drawings. A point that a person placed on photos cannot be renamed."""
        drawings, edit = self.drawings(request.label), request.edit
        if isinstance(edit, RenamePoint):
            corrections = Corrections(self._results, self.models)
            saved = (one for key in corrections.contents() for one in corrections.saved("", key).result.instances)
            marks = (mark for one in saved if one.label == request.label for mark in one.landmarks)
            if any(mark.name == edit.name and mark.confidence == PLACED for mark in marks):
                raise ToonfitError(f"You have placed {edit.name} on photos, which would lose it under another name.")
        self.edits.save(request.label, drawings.edited(edit))

    def undo_drawings(self, *, redo: bool) -> tuple[str, str] | None:
        """Take back the latest edit of any model's drawings, or `redo` it. Gives the label, and what the edit did."""
        earlier = {label: self.drawings(label).choices for label in self.models}
        if (label := self.edits.undo(redo=redo)) is None:
            return None
        now = self.drawings(label).choices
        return label, difference(earlier[label], now) if redo else difference(now, earlier[label])

    def is_unlearned(self, drawings: Drawings) -> bool:
        return drawings.choices != self._learned[drawings.model.label]

    def digest(self) -> str:
        """A checksum of the corrections, or "" if there are none."""
        return digest_of(self._results.folder / CORRECTIONS_FILE) if Corrections(self._results) else ""

    def learn(self, inventory: Inventory, learner: Learner) -> tuple[list[Model], Provenance]:
        """Relearn every model. The inventory must have identified all its photos."""
        # Taken first, so that what a person says meanwhile still shows as not learned.
        digest, drawings = self.digest(), [self.drawings(label) for label in self.models]
        seed = learner.resources.seed
        models = learner.from_photos(
            [self._request(self._from_drawings(own, learner), inventory, seed) for own in drawings]
        )
        review = Review(self._given, {own.model.label: own.choices for own in drawings}, digest)
        return models, Provenance(self._provenance.run, review, self._provenance.advice)

    def _from_drawings(self, drawings: Drawings, learner: Learner) -> Model:
        if not self.is_unlearned(drawings):
            return learner.carried_over(drawings.model)
        for name in drawings.stranded_points():
            text = f"The point {name} is only on drawings that are left out, so the photos lack it."
            learner.resources.notify(Note(text))
        return drawings.rebuilt(learner)

    def _request(self, model: Model, inventory: Inventory, seed: int) -> PoolRequest:
        photos = inventory.photos
        contents = {
            name: one.content for name, one in inventory.identities.items() if name not in inventory.unreachable
        }
        names = {content: name for name, content in reversed(contents.items())}  # the first of any copies
        results = Results(inventory.folder, self._results.manifest, photos.root)
        corrections = Corrections(results, {**self.models, model.label: model})
        saved = {content: corrections.saved(names.get(content, ""), content) for content in corrections.contents()}
        said = {content: _as_advice(one, model.label) for content, one in saved.items()}
        judged = {
            names[content]: one for content, one in saved.items() if model.label in one.judged and content in names
        }
        useful = {name: one for name in judged if (one := said[contents[name]])}
        advice = _sampled(useful, judged, model.label, seed)
        reviewed = set(advice)

        annotations = (
            *self._provenance.run.annotations.get(model.label, ()),
            *self._provenance.advice.get(model.label, ()),
        )
        others = advice_by_content(annotations, read_checksums(inventory.folder))
        others = {names[content]: one for content, one in others.items() if content in names}
        advice |= {name: others[name] for name in sample(others.keys() - judged, MAX_ADVISED - len(advice), seed)}

        # Phase II must not choose by score a photo that is known to be wrong, or a copy of an advised one.
        wrong = {name for name, one in judged.items() if one.verdict != "accepted" or one.dismissed}
        wrong |= {name for name, one in others.items() if not one.present and name not in judged}
        barred = {contents[name] for name in (*wrong, *advice)}
        pool = [name for name, content in contents.items() if name in advice or content not in barred]
        model = under_review(model, {*judged, *(contents[name] for name in judged)}, said)
        # A survey's exemplars and chosen photos stand, so only what the person said needs reading.
        automatic = self._provenance.run.automatic and model.automatic and not (advice and model.is_surveyed)
        return PoolRequest(model, named(PhotoList(photos.root, pool), find_photos), advice, automatic, reviewed)


def _sampled(advice: Mapping[str, Advice], judged: Mapping[str, Reviewed], label: str, seed: int) -> dict[str, Advice]:
    """Keep as much advice as phase II takes: corrections first, and up to a third on photos without the object."""

    def rank(name: str) -> tuple[bool, ...]:
        dismissed = any(one.label == label for one in judged[name].dismissed)
        return not dismissed, judged[name].verdict == "accepted", not advice[name].present

    ranked = [name for _, own in groupby(sorted(advice, key=rank), rank) for name in sample(own, MAX_ADVISED, seed)]
    present, others = ([name for name in ranked if bool(advice[name].present) == wanted] for wanted in (True, False))
    present = present[: MAX_ADVISED - min(len(others), MAX_ADVISED // 3)]
    return {name: advice[name] for name in [*present, *others][:MAX_ADVISED]}


def _as_advice(saved: Reviewed, label: str) -> Advice | None:
    """What a photo's verdict says of one class, if anything.

    Its mistakes are the objects that were dismissed, and those verified as another class. The class is absent only
    where the person said so: one who confirms a cow may not have looked for dogs.
    """
    if label not in saved.judged:
        return None
    own = sorted(
        (one for one in saved.result.instances if one.label == label), key=lambda one: -one.box[2] * one.box[3]
    )
    wrong: list[Outline] = [one.outline for one in saved.dismissed if one.label == label]
    wrong += Outlines(wrong).apart([one.outline for one in saved.result.instances if one.label != label])
    mistakes = Outlines([one.outline for one in own]).apart(wrong)
    if not own:
        absent = saved.verdict == "absent"
        return Advice(False if absent else None, mistakes=mistakes) if absent or mistakes else None
    placed = [{mark.name: (mark.x, mark.y) for mark in one.landmarks if mark.confidence == PLACED} for one in own]
    return Advice(True, own[0].outline, placed[0], [one.outline for one in own[1:]], mistakes, placed[1:])
