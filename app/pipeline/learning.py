"""Learning a model: phase I from drawings, then phase II from photos."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toonfit.base.errors import ToonfitError
from toonfit.features.maps import FeatureKind
from toonfit.io.identity import content_of
from toonfit.io.inputs import Named, Sources, by_subfolder, named, paths_in
from toonfit.io.landmark_files import Marks, read_marks
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.paths import StrPath, as_text
from toonfit.landmarks.model import Freedom, Model
from toonfit.pipeline.annotations import Teaching
from toonfit.pipeline.gathering import PoolRequest
from toonfit.pipeline.learner import open_learner
from toonfit.pipeline.negatives import read_negatives
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Notify, Progress, counted, log_note, silent
from toonfit.store.model_file import MODEL_FILE, ModelSource, as_model, count_photos, save_model, without_photos


def learn(
    drawings: Sources | None = None,
    photos: Sources | None = None,
    output: StrPath | None = None,
    *,
    name: str | None = None,
    landmarks: StrPath | Marks | None = None,
    features: FeatureKind | None = None,
    upright: bool = False,
    mirror: bool = True,
    accepted: StrPath | Sequence[str] | None = None,
    outlines: StrPath | None = None,
    negatives: Sources | None = None,
    start: ModelSource | None = None,
    strip_photos: bool = False,
    fast: bool = False,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Model:
    """Learn a model of one class from examples of it (phase I), and improve it on unlabelled photos (phase II).

    Parameters
    ----------
    drawings : path, array, or a list or dict of them, optional
        The examples: drawings, cut-outs, crops with the object in their middle, or whole photos with `landmarks` or
        `outlines`. One, a folder of them, or several. A dict's keys are their names. Give these or `start`.
    photos : path, array, or a list or dict of them, optional
        Photos, some of which show the object. A large folder is sampled.
    output : path, optional
        The model file to write.
    name : str, optional
        The label. By default it is the drawings' file or folder name, or the label of `start`.
    landmarks : path or dict, optional
        Named points: a file, or ``{drawing: {name: (x, y)}}`` in each drawing's pixels.
    features : {"deep", "classic"}, optional
        By default "deep", or those of `start`.
    upright : bool
        Do not search for turned objects.
    mirror : bool
        Search for objects that face the other way.
    accepted : path or list of str, optional
        The photos to learn from, by name. No others are chosen.
    outlines : path, optional
        True outlines or boxes of some examples or photos, in any format that `evaluate` reads.
    negatives : path, array, or a list or dict of them, optional
        Photos of what the object is not, such as its look-alikes. The model keeps small copies.
    start : Model or path, optional
        A model to go on from. The photos that it learned from still count, unless a new `name` and `photos` make it
        a model of another class.
    strip_photos : bool
        Leave the copies of photos out of the model, as `save_model` does.
    fast : bool
        Learn only from each photo's best match, with no further network. Small objects and relatives are not learned.
    weights : path, optional
        A folder with the network's weights, in place of a download.
    seed : int
        Decides which photos are sampled.
    jobs : int, optional
        Cores to use; all by default.
    progress : callable
        Called as ``progress(stage, done, total)``.
    notify : callable
        Called with each `Note`, such as a drawing that was left out.

    Returns
    -------
    Model
        The learned model.

    Raises
    ------
    ToonfitError
        If an argument is invalid, no drawing can be used, or `output` holds something else than a model.

    Examples
    --------
    >>> import toonfit
    >>> toonfit.learn(start="cup.toonfit", name="mug", output="mug.toonfit").label
    'mug'
    """
    _check_request(
        drawings,
        photos,
        start,
        landmarks,
        output,
        advised=accepted is not None or (outlines is not None and drawings is None),
    )
    resources, model = (
        Resources(weights, seed, jobs, None, progress, notify, bool(fast)),
        None if start is None else as_model(start),
    )
    sheets = named(
        {} if drawings is None else drawings, find_drawings, [*paths_in(photos), *paths_in(negatives)], notify
    )
    pool = named({} if photos is None else photos, find_photos, drawings, notify)
    label = label_for(name, model, drawings, sheets)
    points = {} if landmarks is None else read_marks(landmarks, sheets, notify, label)
    kind = features or (model.features.kind if model else "deep")
    marked, advice = Teaching(points, outlines, accepted, kind, resources).read(label, sheets, pool)
    against = () if negatives is None else read_negatives(named(negatives, find_photos, drawings, notify), resources)
    freedom = model.freedom if model else Freedom()
    freedom = Freedom(turns=freedom.turns and not upright, mirrors=freedom.mirrors and bool(mirror))

    with open_learner(kind, resources) as learner:
        if model is None:
            model = learner.from_drawings(label, learner.trace(sheets, marked), points, freedom)
        else:
            model = _for_another_class(model, label, notify) if photos is not None and label != model.label else model
            model = learner.carried_over(replace(model, label=label, freedom=freedom))
        if photos is not None or against:
            automatic = accepted is None and _may_choose(model, pool, notify)
            [model] = learner.from_photos([PoolRequest(model, pool, advice, automatic, (), against)])
            model = replace(model, automatic=model.automatic and accepted is None)
        elif drawings is not None:
            model = learner.finished(model)
    model = without_photos(model) if strip_photos else model
    if output is not None:
        _save(model, output, notify)
    return model


def label_for(name: str | None, start: Model | None, drawings: object, sheets: Named) -> str:
    """Choose the label: the name given, the starting model's, or that of the drawings' file or folder."""
    if name is None and start:
        return start.label
    if name is None:
        given = paths_in(drawings)
        if len(given) == 1 and len(groups := by_subfolder(sheets.names)) > 1 and "" not in groups:
            raise ToonfitError(
                f"{given[0]} has {len(groups)} subfolders, and a model is of one thing. "
                f"Give one of them, such as {min(groups)}, or --name if they all show the same thing."
            )
        one_file = len(given) == 1 and Path(given[0]).is_file()
        name = Path(given[0]).stem if one_file else (sheets.root and sheets.root.name) or "object"
    return as_label(name)


def as_label(name: object) -> str:
    if not isinstance(name, str):
        raise ToonfitError(f"name must be text, not {type(name).__name__}.")
    if not name.strip():
        raise ToonfitError("The name is empty.")
    return as_text(name.strip())


def _check_request(
    drawings: object, photos: object, start: object, landmarks: object, output: StrPath | None, *, advised: bool
) -> None:
    if (drawings is None) == (start is None):
        raise ToonfitError("Give either drawings or a model to start from.")
    if landmarks is not None and drawings is None:
        raise ToonfitError("Landmarks are marked on drawings, so give the drawings in place of a model.")
    if advised and photos is None:
        raise ToonfitError("Accepted photos and true outlines need the photos too (--photos).")
    if output is not None:
        MODEL_FILE.check_target(output)


def _for_another_class(model: Model, label: str, notify: Notify) -> Model:
    """Make a model a mere starting point: without its photos, and with a numbering that no correction knows."""
    if model.photos or model.negatives:
        notify(
            Note(f"Learning {label} as a new class, without the photos of {model.label}. To keep them, rename first.")
        )
    layout = hashlib.sha256(f"{model.layout} {label}".encode()).hexdigest()[:16]
    stripped = replace(model, examples=model.drawings, negatives=(), photos_removed=model.knows_photos)
    return replace(stripped, layout=layout, automatic=True)


def _may_choose(model: Model, pool: Named, notify: Notify) -> bool:
    """Whether phase II may choose photos itself: not among those from which a list of accepted ones was picked."""
    accepted = {one.figure.name: one.figure.content for one in model.photos if one.verified and not model.automatic}
    if any(content_of(pool.source(name)) == accepted[name] for name in pool.names if name in accepted):
        notify(Note(f"{model.label} keeps to the photos that were accepted among these. --accepted adds others."))
        return False
    return True


def _save(model: Model, output: StrPath, notify: Notify) -> None:
    save_model(model, output)
    if count := count_photos(model):
        holds = f"{output} holds small copies of {counted(count, 'photo')}."
        notify(Note(f"{holds} To share it without them: toonfit learn --from MODEL --strip-photos -o SHARED"))
