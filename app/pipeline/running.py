"""Learning and localizing in one go."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from toonfit.base.errors import ToonfitError
from toonfit.features.maps import FeatureKind
from toonfit.inference.instance import DEFAULT_MIN_SCORE
from toonfit.io.arguments import path_argument
from toonfit.io.files import check_output_folder
from toonfit.io.identity import identify
from toonfit.io.inputs import MAX_EXAMPLES, by_subfolder, named
from toonfit.io.landmark_files import Marks, read_marks
from toonfit.io.listing import PhotoList, find_drawings, find_photos
from toonfit.io.paths import StrPath, path_of
from toonfit.io.staging import held_folder
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Freedom, Model, NegativeExample
from toonfit.pipeline.annotations import Teaching
from toonfit.pipeline.examples import Annotations
from toonfit.pipeline.feedback import Feedback
from toonfit.pipeline.gathering import PoolRequest
from toonfit.pipeline.learner import Learner, open_learner
from toonfit.pipeline.learning import as_label
from toonfit.pipeline.localizing import inventory_of, list_inputs, write_results
from toonfit.pipeline.locator import Locator, search_settings
from toonfit.pipeline.negatives import read_negatives, with_negatives
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify, Progress, log_note, silent
from toonfit.store.checkpoints import Checkpoints, clear_checkpoints
from toonfit.store.edits import DrawingEdits, drawing_ids
from toonfit.store.inventory import Inventory
from toonfit.store.provenance import Provenance, Review, RunInputs, annotate, read_provenance
from toonfit.store.replacement import results_in
from toonfit.store.results import RESULTS_KIND, Results


def run(
    drawings: StrPath,
    photos: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    name: str | None = None,
    landmarks: StrPath | Marks | None = None,
    features: FeatureKind = "deep",
    upright: bool = False,
    mirror: bool = True,
    accepted: StrPath | Sequence[str] | None = None,
    outlines: StrPath | None = None,
    negatives: StrPath | Iterable[StrPath] | None = None,
    relearn: bool = False,
    min_score: float = DEFAULT_MIN_SCORE,
    max_instances: int | None = None,
    fast: bool = False,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Results:
    """Learn from drawings and photos, as `learn` does, and then `localize` those photos.

    A second call with the same drawings and options for learning keeps the folder's models, and searches only new
    photos. With others it learns again, and the landmarks keep their meaning.

    Parameters
    ----------
    drawings : path
        One drawing, a folder of them, or a folder with a subfolder for each class.
    photos : path or list of paths
        Files, and folders that are searched at any depth.
    output : path
        The results folder: new, empty, or from an earlier run.
    name : str, optional
        The label. With it, all the drawings are of one class.
    landmarks, features, upright, mirror, accepted, outlines, negatives, seed
        As for `learn`. `accepted` cannot be used with several classes, and `negatives` show none of them.
    relearn : bool
        Learn again in any case, from these photos and from all that was said in review.
    min_score, max_instances, fast, weights, jobs, scheduler, progress, notify
        As for `localize`.

    Returns
    -------
    Results
        The finished folder, which also holds the models.

    Raises
    ------
    ToonfitError
        For the reasons that `learn` and `localize` give.

    Examples
    --------
    >>> import toonfit
    >>> results = toonfit.run("drawings/cup", "photos/coffee.png", "cups", features="classic")
    >>> list(results.models())
    ['cup']
    """
    resources = Resources(weights, seed, jobs, scheduler, progress, notify, bool(fast))
    settings, drawings = search_settings(min_score, max_instances, fast), path_argument(drawings, "drawings")
    check_output_folder(output, RESULTS_KIND)
    listed, inputs = list_inputs(photos, [drawings, output], notify)
    unwanted, apart = (None, []) if negatives is None else list_inputs(negatives, [drawings, output], notify)
    sheets = find_drawings(drawings, exclude=[listed.root, output, *apart], notify=notify)
    against = read_negatives(named(unwanted, find_photos), resources) if unwanted else ()
    classes = _classes(drawings, sheets, name, notify)
    if len(classes) > 1 and accepted is not None:
        raise ToonfitError(f"{drawings} has {len(classes)} classes, and a list of accepted photos is for one.")
    points = {} if landmarks is None else read_marks(landmarks, named(sheets, find_drawings), notify)
    with held_folder(output, RESULTS_KIND) as folder:
        pool = named(listed, find_photos)
        teaching = Teaching(points, outlines, accepted, features, resources)
        said = {label: teaching.read(label, named(own, find_drawings), pool, classes) for label, own in classes.items()}
        asked = RunInputs(
            "", {label: annotate(advice, listed) for label, (_, advice) in said.items()}, accepted is None
        )
        marked = {label: own for label, (own, _) in said.items()}
        request = _Request(
            classes, points, marked, features, Freedom(not upright, bool(mirror)), listed, asked, against
        )

        models, provenance = _held_in(folder)
        kept = not relearn and models and provenance.run.digest == request.digest(resources)
        reviewed = not kept and bool(relearn or provenance.review) and bool(results_in(folder))
        inventory = inventory_of(folder, listed, inputs, resources, identify_all=reviewed)
        if kept:
            notify(Note("The drawings and options are the same, so the models are kept. --relearn learns them again."))
        else:
            with open_learner(features, resources) as learner:
                models, provenance = _learn(request, models, provenance, inventory, learner, reviewed=reviewed)
        results = write_results(inventory, Locator.of(list(models.values()), settings, weights), provenance, resources)
        clear_checkpoints(folder)
        return results


@dataclass(frozen=True)
class _Request:
    """What `run` is asked to learn from."""

    classes: dict[str, PhotoList]
    points: Marks
    marked: dict[str, Annotations]
    features: FeatureKind
    freedom: Freedom
    photos: PhotoList
    asked: RunInputs
    negatives: Sequence[NegativeExample]

    def digest(self, resources: Resources) -> str:
        """Hash all that decides the models, except the unlabelled photos."""
        drawings = {
            label: [(name, identify(path_of(own.root, name)).content) for name in own.names[:MAX_EXAMPLES]]
            for label, own in self.classes.items()
        }
        points = {on: {name: list(map(float, at)) for name, at in own.items()} for on, own in self.points.items()}
        advice = {
            label: sorted(msgspec.json.encode([one.content, one.advice]) for one in own)
            for label, own in self.asked.annotations.items()
        }
        counts = [len(own) for own in self.classes.values()]
        shapes = [(own.outlines, own.boxes) for own in self.marked.values()]
        said = points, shapes, advice, sorted(one.content for one in self.negatives)
        how = self.features, resources.fast and self.features == "deep", resources.seed
        parts = drawings, counts, said, self.freedom, self.asked.automatic, how
        return hashlib.sha256(msgspec.json.encode(parts, enc_hook=lambda array: array.tolist())).hexdigest()


def _held_in(folder: Path) -> tuple[dict[str, Model], Provenance]:
    """A folder's models, unless one is missing or damaged, and their provenance."""
    if (earlier := results_in(folder)) is None:
        return {}, Provenance()
    models: dict[str, Model] = {}
    with suppress(ToonfitError):
        models = earlier.models()
    return models, read_provenance(earlier)


def _learn(
    request: _Request,
    old: Mapping[str, Model],
    provenance: Provenance,
    inventory: Inventory,
    learner: Learner,
    *,
    reviewed: bool,
) -> tuple[dict[str, Model], Provenance]:
    """Learn both phases, with the landmarks of the `old` models, and if `reviewed`, from what was said in review."""
    if reviewed:
        learner.resources.notify(Note("Learning from the drawings and from all that you said in review."))
    DrawingEdits(inventory.folder, old).identify_drawings()
    figures = {
        label: learner.trace(named(own, find_drawings), request.marked[label]) for label, own in request.classes.items()
    }
    before = _predecessors(figures, old)
    present = {identity.content for name, identity in inventory.identities.items() if name not in inventory.unreachable}
    like = {label: _to_inherit(model, present if reviewed else None) for label, model in before.items()}
    asked = msgspec.structs.replace(request.asked, digest=request.digest(learner.resources))
    earlier = inventory.earlier and inventory.earlier.manifest.checksums
    saved = Checkpoints(inventory.folder, asked.digest, learner.extractor.spec, earlier, reviewed and sorted(present))

    def from_drawings(label: str) -> list[Model]:
        model = learner.from_drawings(label, figures[label], request.points, request.freedom, like.get(label))
        return [with_negatives(model, request.negatives)]

    def from_photos() -> list[Model]:
        pool = named(request.photos, find_photos)
        said = {label: {one.image: one.advice for one in own} for label, own in asked.annotations.items()}
        return learner.from_photos(
            [PoolRequest(one, pool, said[label], asked.automatic) for label, one in drawn.items()]
        )

    drawn = {label: saved.learned("drawings", [label], partial(from_drawings, label))[0] for label in figures}
    advice = provenance.advice | {new: provenance.advice.get(one.label, []) for new, one in before.items()}
    provenance = Provenance(asked, None, {label: own for label, own in advice.items() if own})
    if reviewed and inventory.earlier:
        feedback = Feedback(inventory.earlier, drawn, msgspec.structs.replace(provenance, review=Review()))
        models, provenance = feedback.learn(inventory, learner)
    else:
        models = list(saved.learned("photos", list(drawn), from_photos))
    return {model.label: dataclasses.replace(model, automatic=asked.automatic) for model in models}, provenance


def _predecessors(figures: Mapping[str, Sequence[Figure]], old: Mapping[str, Model]) -> dict[str, Model]:
    """Pair each class with the old model of its label, or else with the one that had most of its drawings."""
    pairs = {label: old[label] for label in figures if label in old}
    for model in (one for label, one in old.items() if label not in figures):
        ids = {key for one in model.drawings for key in drawing_ids(one.figure)}
        free = (label for label in figures if label not in pairs)
        shared = {label: sum(not ids.isdisjoint(drawing_ids(one)) for one in figures[label]) for label in free}
        if any(shared.values()):
            pairs[max(shared, key=shared.__getitem__)] = model
    return pairs


def _to_inherit(model: Model, present: set[str] | None) -> Model:
    """Keep of a model's photos only those from review that are no longer `present`, and so cannot be read again."""

    def stays(reviewed: bool, content: str) -> bool:
        return reviewed and present is not None and content not in present

    photos = (one for one in model.photos if stays(one.reviewed, one.figure.content))
    negatives = tuple(one for one in model.negatives if stays(one.reviewed, one.content))
    return dataclasses.replace(
        model, examples=(*model.drawings, *photos), negatives=negatives, automatic=True, exemplars=None
    )


def _classes(given: Path, drawings: PhotoList, name: str | None, notify: Notify) -> dict[str, PhotoList]:
    """Make a class of each subfolder, or only one if a name is given or some drawings lie outside every subfolder."""
    groups = by_subfolder(drawings.names)
    if name is None and "" not in groups:
        classes = {as_label(label): PhotoList(drawings.root, names) for label, names in groups.items()}
        if len(classes) < len(groups):
            raise ToonfitError(f"Two subfolders of {given} have names that differ only in spaces. Rename one.")
        return classes
    if name is None and len(groups) > 1:
        notify(Note(f"{groups[''][0]} is in no subfolder, so all of {given} is read as drawings of one thing."))
    return {as_label(name if name is not None else given.stem if given.is_file() else drawings.root.name): drawings}
