"""The two phases of learning, as `learn`, `run` and relearning share them. Each keeps what the model was taught."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toonfit.base.arrays import Floats
from toonfit.base.errors import ToonfitError
from toonfit.base.geometry import transform
from toonfit.base.mapping import MapFn
from toonfit.features.extractors import open_extractor
from toonfit.features.maps import Extractor, FeatureKind
from toonfit.features.memoized import memoized
from toonfit.features.output_cache import output_cache
from toonfit.io.inputs import Named
from toonfit.io.paths import StrPath
from toonfit.landmarks.build import build_model
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.keypoints.frames import KeypointSample
from toonfit.landmarks.model import Freedom, Model, NegativeExample
from toonfit.landmarks.shape.inheritance import with_landmarks_of
from toonfit.landmarks.shape.named_points import Marks
from toonfit.parallel import workers
from toonfit.pipeline import photo_examples
from toonfit.pipeline.examples import Annotations, read_examples, tracer_for
from toonfit.pipeline.gathering import PoolRequest, gather
from toonfit.pipeline.negatives import negatives_after, scenes_of, stored_negatives, with_negatives
from toonfit.pipeline.pool import MAX_ADVISED, Pool
from toonfit.pipeline.resources import Resources
from toonfit.progress import Note, Progress, tracked
from toonfit.transfer.exemplars import merged, with_exemplars
from toonfit.transfer.keypoints import guesses_in, with_keypoints
from toonfit.transfer.retrain import Plan, refit, retrain
from toonfit.transfer.survey import Survey


@dataclass(frozen=True)
class Learner:
    extractor: Extractor
    map_fn: MapFn
    resources: Resources

    def trace(self, examples: Named, marked: Annotations) -> list[Figure]:
        """Find the object in each example."""
        return read_examples(examples, marked, self.extractor.spec.kind, self.map_fn, self.resources)

    def finished(self, model: Model, guesses: Sequence[KeypointSample] = ()) -> Model:
        """Add the verified exemplars, and the keypoint stage if the model lacks it. Both follow from its examples."""
        if model.settings.keeps_exemplars and (model.negatives or not model.photos_removed):
            segments = any(not one.outline for one in model.negatives) and not self.resources.fast
            tracer = tracer_for(self.extractor.spec.kind, self.resources) if segments else None
            model = with_exemplars(model, self.extractor, tracer, self.map_fn)
        if model.keypoints is not None:
            return model
        model = with_keypoints(model, self.extractor, guesses, self._watched(f"Learning the points of {model.label}"))
        if errors := model.held_out_errors():
            self.resources.notify(Note(_error_report(model.label, errors)))
        return model

    def from_drawings(
        self, label: str, figures: Sequence[Figure], points: Marks, freedom: Freedom, like: Model | None = None
    ) -> Model:
        """Phase I, with a note on each drawing that is left out or doubtful. See `rebuilt` for `like`."""
        if like:
            model = self.rebuilt(replace(like, label=label, freedom=freedom), figures, points, ())
        else:
            map_fn = self._watched(f"Learning {label} from drawings")
            model = build_model(label, figures, self.extractor, points=points, freedom=freedom, map_fn=map_fn)
        for example in model.drawings:
            if example.figure.note or not example.used:
                self.resources.notify(Note(f"{example.figure.name}: {example.figure.note or 'left out'}"))
        return model

    def from_photos(self, requests: Sequence[PoolRequest]) -> list[Model]:
        """Phase II of some models, which share one survey of the unlabelled photos."""
        map_fn = self._watched("Looking through the photos")
        gathered = gather(requests, self.extractor, map_fn, self.resources)
        return [self._from_pool(request, *own) for request, own in zip(requests, gathered, strict=True)]

    def _from_pool(self, request: PoolRequest, pool: Pool, survey: Survey | None) -> Model:
        """Learn on top of the photos and negatives that the model already holds."""
        model, automatic, reviewed = request.model, request.automatic, request.reviewed
        learned = _ids(one for one in model.negatives if one.used or one.reviewed)
        model = with_negatives(model, request.negatives)
        if survey:
            model = replace(model, exemplars=merged(model.exemplars, survey.exemplars))
        earlier = photo_examples.still_counting(model, pool)
        negatives = negatives_after(model, pool, reviewed)
        stored, against = stored_negatives(negatives, pool, self.extractor)
        verified = sum(1 + len(hint.others) for hint in pool.hints.values() if hint.present)
        plan = Plan(max(Plan().photos, min(verified, MAX_ADVISED)), automatic=automatic)
        map_fn, scenes = self._watched(f"Learning {model.label} from photos"), [*stored, *pool.scenes]
        guide = survey if survey and survey.guides else None
        hints = pool.hints | against
        improved = retrain(model, scenes, hints=hints, plan=plan, earlier=earlier, survey=guide, map_fn=map_fn)
        if improved.examples is model.examples:
            tried = sum(bool(pool.hints[name].present) if name in pool.hints else automatic for name in pool.origins)
            now, improved = _ids(one for one in negatives if one.used), replace(improved, negatives=negatives)
            return self.finished(self._without_new_photos(improved, tried, now != learned))
        if model.is_surveyed and model.photos and not automatic:
            # These were learned against the whole pool's background, which a few corrected photos cannot stand for.
            improved = replace(improved, coarse=model.coarse, presence=model.presence)
        chosen = improved.photos[len(earlier) :]
        added = [photo_examples.described(one, model, pool, reviewed) for one in chosen]
        examples = (*improved.drawings, *earlier, *added, *photo_examples.overridden(model))
        improved = replace(improved, examples=examples, negatives=negatives, photos_removed=False, keypoints=None)
        return self.finished(improved, guesses_in(chosen, pool.scenes, pool.hints))

    def rebuilt(self, like: Model, figures: Sequence[Figure], points: Marks, named: Sequence[str]) -> Model:
        """Phase I again, keeping the meaning of the landmarks of `like`, and all the photos that it holds.

        Of its named points, those in `named` or in `points` stay.
        """
        map_fn = self._watched(f"Learning {like.label} from drawings")
        model = build_model(
            like.label,
            figures,
            self.extractor,
            points=points,
            freedom=like.freedom,
            like=like,
            named=named,
            settings=like.custom_settings,
            map_fn=map_fn,
        )
        photos = [with_landmarks_of(one, like, model) for one in like.photos if model.numbering == like.numbering]
        if used := [one for one in photos if one.used]:
            scenes, hints = scenes_of(like.negatives, self.extractor)
            model = refit(model, used, [scene for scene in scenes if hints[scene.name].absent], self.extractor, map_fn)
        model = replace(model, exemplars=like.exemplars if like.features == model.features else None)
        examples = (*model.drawings, *photos)
        return replace(model, examples=examples, negatives=like.negatives, automatic=like.automatic)

    def carried_over(self, model: Model) -> Model:
        """Learn a model again from its stored examples, if it was learned with other features than these."""
        if model.features == self.extractor.spec:
            return model
        if model.photos_removed:
            self.resources.notify(Note(f"{model.label} was saved without its photos, so only its drawings carry over."))
        return self._from_stored_examples(model)

    def _from_stored_examples(self, model: Model) -> Model:
        figures = [one.figure for one in model.drawings if one.used]
        new = self.rebuilt(model, figures, marks_in(model), model.named_order)
        unused = (with_landmarks_of(one, model, new) for one in model.drawings if not one.used)
        return self.finished(replace(new, examples=(*new.drawings, *unused, *new.photos)))

    def _without_new_photos(self, model: Model, tried: int, other_negatives: bool) -> Model:
        """Finish a phase II that chose no photo. It must still learn other negatives and drop withdrawn photos."""
        kept = photo_examples.not_withdrawn(model)
        if len(kept) < len(model.photos) or (kept and other_negatives):
            examples = (*model.drawings, *kept, *photo_examples.overridden(model))
            return self._from_stored_examples(replace(model, examples=examples))
        if tried or not (kept or other_negatives):
            text = (
                f"None of the {tried} photos tried shows {model.label} clearly, so none was learned from. "
                "If some do, confirm a few of them in review, or name them with --accepted."
            )
            self.resources.notify(Note(text))
        return model

    def _watched(self, stage: str) -> MapFn:
        return watched(self.map_fn, self.resources.progress, stage)


@contextmanager
def open_learner(kind: FeatureKind, resources: Resources) -> Iterator[Learner]:
    extractor = extractor_for(kind, resources.weights)
    with output_cache.recording(), workers(resources.jobs) as map_fn:
        yield Learner(extractor, map_fn, resources)


def extractor_for(kind: FeatureKind, weights: StrPath | None) -> Extractor:
    """Open a memoized extractor, since phase II looks at the drawings again."""
    if kind not in ("deep", "classic"):
        raise ToonfitError(f"features must be deep or classic, not {kind!r}.")
    return memoized(open_extractor(kind, Resources(weights).weights_folder))


def _ids(negatives: Iterable[NegativeExample]) -> set[tuple[str, bytes]]:
    return {(one.content, b"".join(ring.tobytes() for ring in one.outline)) for one in negatives}


def _error_report(label: str, errors: Mapping[str, Floats]) -> str:
    pooled, worst = np.concatenate(list(errors.values())), max(errors, key=lambda name: float(np.median(errors[name])))
    return (
        f"Cross-validated error of {label}'s points: median {np.median(pooled):.1%} of the length, and nine in ten "
        f"under {np.quantile(pooled, 0.9):.1%}. The worst point is {worst}, with a median of "
        f"{np.median(errors[worst]):.1%}."
    )


def marks_in(model: Model) -> dict[str, dict[str, tuple[float, float]]]:
    """The points that a person marked on each of a model's drawings, in the pixels of its file."""
    return {
        one.figure.name: {
            name: tuple(transform(one.figure.to_source, one.landmarks[model.names.index(name)]).tolist())
            for name in one.marked
        }
        for one in model.drawings
    }


def watched(map_fn: MapFn, progress: Progress, stage: str) -> MapFn:
    """Wrap `map_fn` to report progress. The number of passes is unknown, so the total grows as each one starts."""
    done = 0

    def watched_map(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
        nonlocal done
        listed, before = list(items), done
        done += len(listed)
        return tracked(map_fn(function, listed), progress, stage, done, before)

    return watched_map
