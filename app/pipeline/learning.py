"""Learning a model: phase I from drawings, then phase II from photos."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import transform
from toonfit.base.mapping import MapFn
from toonfit.features.extractors import open_extractor
from toonfit.features.maps import Extractor, FeatureKind
from toonfit.features.memoized import memoized
from toonfit.inference.scene import Scene
from toonfit.io.inputs import Named, Sources, by_subfolder, named, paths_in, trace_drawings
from toonfit.io.landmark_files import Marks, read_marks
from toonfit.io.listing import find_drawings, find_photos
from toonfit.io.paths import StrPath, as_text
from toonfit.landmarks.build import build_model
from toonfit.landmarks.model import Freedom, Model
from toonfit.parallel import workers
from toonfit.pipeline.pool import advice_in, read_pool
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.store.model_file import MODEL_FILE, ModelSource, as_model, save_model
from toonfit.transfer.retrain import Hint, Plan, retrain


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
    start: ModelSource | None = None,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> Model:
    """Learn a thing from `drawings` of it (or `start` from a model), improve on `photos`, and save to `output`.

    Drawings and photos are a file, a folder, an array, a list of those, or a dict of them by name. The other
    arguments are the options of `toonfit learn`.
    """
    _check_request(drawings, photos, start, landmarks, advised=accepted is not None or outlines is not None)
    if output is not None:
        MODEL_FILE.check_target(output)
    model = None if start is None else as_model(start)
    sheets = named({} if drawings is None else drawings, find_drawings, apart=photos)
    pool = named({} if photos is None else photos, find_photos, apart=drawings)
    label = label_for(name, model, drawings, sheets)
    points = {} if landmarks is None else read_marks(landmarks, sheets)
    advice = advice_in(accepted, outlines, label, pool, seed, notify)
    extractor = extractor_for(features or (model.features.kind if model else "deep"), weights)
    freedom = model.freedom if model else Freedom()
    freedom = Freedom(turns=freedom.turns and not upright, mirrors=freedom.mirrors and mirror)

    with workers(jobs) as map_fn:
        if model is None:
            model = learn_from_drawings(label, sheets, points, freedom, extractor, map_fn, progress, notify)
        else:
            model = _carried_over(replace(model, label=label, freedom=freedom), extractor, map_fn, progress)
        if photos is not None:
            scenes, hints = read_pool(pool, advice, extractor, seed, map_fn, notify)
            model = learn_from_photos(model, scenes, hints, accepted is None, map_fn, progress, notify)
    if output is not None:
        save_model(model, output)
    return model


def learn_from_drawings(
    label: str,
    sheets: Named,
    points: Marks,
    freedom: Freedom,
    extractor: Extractor,
    map_fn: MapFn,
    progress: Progress,
    notify: Notify,
) -> Model:
    """Phase I. It tells of each drawing that it left out or had doubts about."""
    figures = trace_drawings(sheets, map_fn, progress, notify)
    map_fn = watched(map_fn, progress, f"Learning {label} from drawings")
    model = build_model(label, figures, extractor, points=points, freedom=freedom, map_fn=map_fn)
    for example in model.examples:
        if example.figure.note or not example.used:
            notify(Note(f"{example.figure.name}: {example.figure.note or 'left out'}"))
    return model


def learn_from_photos(
    model: Model,
    scenes: Sequence[Scene],
    hints: Mapping[str, Hint],
    automatic: bool,
    map_fn: MapFn,
    progress: Progress,
    notify: Notify,
) -> Model:
    """Phase II. It gives back the same model, and says so, when no photo shows the thing."""
    plan = Plan(photos=max(Plan().photos, sum(hint.present for hint in hints.values())), automatic=automatic)
    map_fn = watched(map_fn, progress, f"Learning {model.label} from photos")
    improved = retrain(model, scenes, hints=hints, plan=plan, map_fn=map_fn) if scenes else model
    if improved is model:
        notify(Note(f"None of the {len(scenes)} photos tried shows {model.label}, so they left its model unchanged."))
    return improved


def extractor_for(kind: FeatureKind, weights: StrPath | None) -> Extractor:
    """One for both phases, since the second looks at the drawings again."""
    if kind not in ("deep", "classic"):
        raise ToonfitError(f"features must be deep or classic, not {kind!r}.")
    return memoized(open_extractor(kind, None if weights is None else Path(weights)))


def watched(map_fn: MapFn, progress: Progress, stage: str) -> MapFn:
    """The algorithm does not say how many passes it will make, so the total grows as each one starts."""
    done = 0

    def watched_map(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
        nonlocal done
        listed, before = list(items), done
        done += len(listed)
        return tracked(map_fn(function, listed), progress, stage, done, before)

    return watched_map


def _check_request(drawings: object, photos: object, start: object, landmarks: object, *, advised: bool) -> None:
    if (drawings is None) == (start is None):
        raise ToonfitError("Give either drawings or a model to start from.")
    if landmarks is not None and drawings is None:
        raise ToonfitError("Landmarks are marked on drawings, so give the drawings in place of a model.")
    if advised and photos is None:
        raise ToonfitError("Accepted photos and true outlines need the photos too (--photos).")


def label_for(name: str | None, start: Model | None, drawings: object, sheets: Named) -> str:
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


def as_label(name: str) -> str:
    if not name.strip():
        raise ToonfitError("The name is empty.")
    return as_text(name.strip())


def _carried_over(model: Model, extractor: Extractor, map_fn: MapFn, progress: Progress) -> Model:
    """A model keeps its drawings and photos, so it can be learned again with other features."""
    if model.features == extractor.spec:
        return model
    drawings = [example for example in model.examples if example.used and not example.chosen]
    photos = [example.figure for example in model.examples if example.chosen]
    points = {
        example.figure.name: {
            name: (float(x), float(y))
            for name, (x, y), is_named in zip(
                model.names, transform(example.figure.to_source, example.landmarks), model.named, strict=True
            )
            if is_named
        }
        for example in drawings
    }
    map_fn = watched(map_fn, progress, f"Carrying {model.label} over")
    figures = [example.figure for example in drawings]
    rebuilt = build_model(model.label, figures, extractor, points=points, freedom=model.freedom, map_fn=map_fn)
    scenes = [Scene(photo.name, photo.image, extractor) for photo in photos]
    hints = {photo.name: Hint(mask=photo.mask) for photo in photos}
    return learn_from_photos(rebuilt, scenes, hints, False, map_fn, silent, log_note) if photos else rebuilt
