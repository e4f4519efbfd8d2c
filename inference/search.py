"""Finding every instance of some models in a photo: propose, score, suppress, and place the landmarks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from toonfit.base.arrays import Mask
from toonfit.base.geometry import compose, rings_of, transform
from toonfit.base.mapping import spread
from toonfit.base.polygons import AreaIndex
from toonfit.inference.candidate import Candidate, examine, examine_coarsely, score_of
from toonfit.inference.detection import INSIDE, WHOLE, ScoredOutline, outline_of, suppress
from toonfit.inference.instance import DEFAULT_MIN_SCORE, DOUBTFUL_SCORE, Finding, Instance
from toonfit.inference.proposal import ResponseMaps, response_maps
from toonfit.inference.pyramid import steps_for, tiles_of
from toonfit.inference.scene import Scene
from toonfit.inference.segment import SURE, Segment, flattened, segment_of
from toonfit.inference.segmenting import PEAK, propose_segments, responses_of, smoothed
from toonfit.landmarks.appearance.exemplars import kind_logit
from toonfit.landmarks.appearance.templates import PARTS
from toonfit.landmarks.model import Exemplars, Model

MISSES = 2  # proposals that come to nothing before the MRF stops proposing
MOST_PROPOSALS = 60  # more objects than this are too small to tell apart in the overview
# A close-up costs a network pass, so the MRF's proposals must reach this score.
PROPOSAL_SCORE = 0.5
DRAWINGS_PROPOSAL_SHARE = 0.78  # of that, for a model that has seen no photo and so resembles none so well
# A leftover, a part or a clump may look like the class. But it fits the MRF poorly, or the tracer is unsure of it.
LEFTOVER_FIT = 0.22  # of a typical fit: scraps beside a found object reach half that in the overview, objects twice
WHOLE_SPREAD = 0.08  # the fit or IoU that adds 1 to the logit
QUALITY_TO_IOU = 0.1  # added to a registration's quality, it is about the IoU to expect of its outline
MISFIT = ((0, 0.65), (0.5, 1))  # from that quality to a factor on the tracer's predicted IoU: it knows no shapes
SECOND_OPINION = 0.7  # the expected IoU of a segment under which the MRF outlines the object too
BEYOND_DOUBT = 6.0  # a logit from the close-up that spares the pass over a patch, from which exemplars are embedded
CLOSE_UP_SIZE = 64  # pixels: a smaller object shows no more in a close-up than in its patch
DOUBTFUL_LOGIT = float(np.log(DOUBTFUL_SCORE / (1 - DOUBTFUL_SCORE)))


def find_instances(
    scene: Scene, models: Sequence[Model], *, min_score: float = DEFAULT_MIN_SCORE, max_instances: int | None = None
) -> Finding:
    """Find every instance of the models in a scene, best first.

    Each object goes to the model with the most evidence. A `min_score` under the default admits a best guess.
    """
    all_maps = [response_maps(scene.overview(), model) for model in models]
    detections, best = list[ScoredOutline](), 0.0
    for rank, index in enumerate(np.argsort([-maps.peak for maps in all_maps]).tolist()):
        model, first = models[index], not any(one.logit >= 0 for one in detections)
        if rank and not _may_be_there(scene, model):
            continue
        forced = first and (min_score < DEFAULT_MIN_SCORE or model.settings.keeps_first_proposal)
        for logit, detection in _registered(scene, index, all_maps[index], forced):
            best = max(best, score_of(logit, 0))
            detections += [detection] if detection else []
    detections += _segmented(scene, models, detections)
    lowest = min(min_score, DOUBTFUL_SCORE)
    kept = suppress([one for one in detections if score_of(one.logit, 1) >= lowest])
    instances = sorted(
        spread(lambda one: _instance(one, models[one.model]), kept), key=lambda instance: -instance.score
    )
    wanted = [instance for instance in instances if instance.score >= min_score]
    doubtful = tuple(instance for instance in instances if DOUBTFUL_SCORE <= instance.score < min_score)
    return Finding(instances[0].score if instances else min(best, lowest), tuple(wanted[:max_instances]), doubtful)


def best_candidate(scene: Scene, model: Model, known: Mask | None = None) -> Candidate:
    """Find the most likely instance, however poor. Given its true mask as `known`, register the landmarks to that."""
    maps = response_maps(scene.overview(), model)
    if known is None or not (rings := rings_of(known)):
        return examine(scene, model, maps.propose(), None)
    reach = max(round(np.sqrt(known.sum()) / 8), 1)
    near = np.asarray(cv2.dilate(known.astype(np.uint8), np.ones((reach, reach), np.uint8)) > 0)
    proposal = maps.within(scene.overview().window.share(near, PARTS) > 0).propose()
    return examine(scene, model, replace(proposal, extent=np.vstack(rings)), near, known)


def _segments_too(scene: Scene, model: Model) -> bool:
    return bool(scene.tracer and model.has_border and model.exemplars and len(model.exemplars.detectors))


def _may_be_there(scene: Scene, model: Model) -> bool:
    """Ask a model's detectors, if it has any. They are much cheaper than the MRF."""
    if not (model.exemplars and len(model.exemplars.detectors)):
        return True
    return bool(smoothed(responses_of(scene.overview().features.semantic, model.exemplars.detectors)).max() > PEAK)


def _registered(
    scene: Scene, index: int, remaining: ResponseMaps, forced: bool
) -> Iterator[tuple[float, ScoredOutline | None]]:
    """Let the MRF propose objects in the overview, greedily. Yields each one's logit, and its detection if examined."""
    model, free, misses, count = remaining.model, None, 0, 0
    threshold = PROPOSAL_SCORE * (1 if model.knows_photos else DRAWINGS_PROPOSAL_SHARE)
    # The tracer finds what the MRF misses, and a crowd of small objects sooner.
    own = model.exemplars if _segments_too(scene, model) else None
    patience, most = (1, 1 if own.sizes[0] else MOST_PROPOSALS) if own else (MISSES, MOST_PROPOSALS)
    for _ in range(most):
        if count and remaining.responses.max(axis=(0, 1)).mean() < LEFTOVER_FIT * model.presence.fit:
            return  # no registration could score more
        proposal = remaining.propose()
        remaining = remaining.within(~proposal.cover)
        if not forced and proposal.score < threshold:
            yield min(proposal.logit, -1), None
            return
        detection = None
        if not count or proposal.hypotheses[0].score >= LEFTOVER_FIT * model.presence.fit:
            found = examine(scene, model, proposal, free)
            detection = _detection(scene, scene, index, model, found, first=not count)
        yield detection.logit if detection else -np.inf, detection
        if detection and (forced or detection.logit >= 0):
            mask, count = detection.found.mask_in(scene), count + 1
            free = ~mask if free is None else free & ~mask
            remaining = remaining.without(scene.overview().window.share(mask, PARTS) > 0.3)
        else:
            misses += 1
        forced = False
        if misses == patience or count == model.settings.most_instances:
            return


def _detection(
    scene: Scene, within: Scene, index: int, model: Model, found: Candidate, first: bool = False
) -> ScoredOutline | None:
    """Score a candidate that was found `within` the scene or a patch of it. None if its mask is empty."""
    if not found.score:
        return None
    outline, logit = outline_of(within, found), found.logit
    if model.exemplars and (logit := kind_logit(model.exemplars, flattened(found.embedding), logit)) < BEYOND_DOUBT:
        own = outline if within is scene else [transform(found.to_image, ring) for ring in rings_of(found.mask)]
        logit = kind_logit(model.exemplars, segment_of(within, own).embedding, found.logit)
    if not first:
        logit = _if_whole(logit, found.fit / model.presence.fit)
    return ScoredOutline(index, logit, outline, found.quality + QUALITY_TO_IOU, within, found)


def _if_whole(logit: float, wholeness: float) -> float:
    return min(logit, (wholeness - WHOLE) / WHOLE_SPREAD)


def _segmented(scene: Scene, models: Sequence[Model], registered: Sequence[ScoredOutline]) -> list[ScoredOutline]:
    """Let the tracer propose what the MRF has not surely found."""
    able = {index: own for index, one in enumerate(models) if (own := one.exemplars) and _segments_too(scene, one)}
    if not (able and scene.tracer):
        return []
    sure = [one for one in registered if one.logit >= 0]
    known = [one.region for one in sure if one.expected_iou >= SURE]
    tiles = tiles_of(scene, scene.tracer, steps_for(scene, [own.sizes for own in able.values()]))
    segments = list(propose_segments(scene, tiles, np.vstack([own.detectors for own in able.values()]), known))
    judged = spread(partial(_judged, models=models, exemplars=able), segments)
    return list(_with_second_opinions(scene, models, filter(None, judged), sure))


def _judged(
    segment: Segment, models: Sequence[Model], exemplars: Mapping[int, Exemplars]
) -> tuple[ScoredOutline, bool] | None:
    """Score a segment for its likeliest model, and say whether it looks like that class. None if it is like none."""
    embedding = segment.embedding
    logit, index = max((kind_logit(own, embedding), index) for index, own in exemplars.items())
    if logit < DOUBTFUL_LOGIT:
        return None
    found = examine_coarsely(segment.patch, models[index], segment.mask)
    expected = segment.quality * float(np.interp(found.quality, *MISFIT))
    whole, tiled = _if_whole(logit, expected), segment.tiled
    return ScoredOutline(index, whole, segment.outline, expected, segment.patch, found, segment, tiled), logit >= 0


def _with_second_opinions(
    scene: Scene, models: Sequence[Model], judged: Iterable[tuple[ScoredOutline, bool]], sure: Sequence[ScoredOutline]
) -> Iterator[ScoredOutline]:
    """Where the tracer is unsure of an object that the MRF has not outlined, let the MRF propose in its patch."""
    outlined = AreaIndex([one.region for one in sure])
    for one, of_class in judged:
        yield one
        wider = one.segment.wider if one.segment and of_class and one.expected_iou < SECOND_OPINION else None
        if wider and outlined.shared(one.region)[2].max(initial=0) <= INSIDE * one.region.area:
            found = best_candidate(wider, models[one.model])
            if detection := _detection(scene, wider, one.model, models[one.model], found):
                if detection.logit >= 0:
                    outlined.add(detection.region)
                yield replace(detection, tiled=one.tiled)


def _instance(detection: ScoredOutline, model: Model) -> Instance:
    """Give a detection its score, and its landmarks in the scene's pixels."""
    found, segment = detection.found, detection.segment
    if segment and segment.size >= CLOSE_UP_SIZE and detection.logit >= 0:
        found = best_candidate(segment.patch, model, segment.mask)
    landmarks = transform(compose(detection.within.to_scene, found.to_image), found.landmarks)
    score, traced = score_of(detection.logit, found.quality), detection.tiled
    return Instance(detection.model, score, found.mirrored, detection.outline, landmarks, found.confidence, traced)
