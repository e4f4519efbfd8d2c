"""Finding every instance of some models in a photo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from toonfit.base.arrays import Mask
from toonfit.base.geometry import fill, rings_of, signed_area, transform
from toonfit.base.morphology import grow
from toonfit.inference.candidate import Candidate, examine, score_of
from toonfit.inference.instance import DEFAULT_MIN_SCORE, DOUBTFUL_SCORE, Finding, Instance
from toonfit.inference.proposal import ResponseMaps, response_maps
from toonfit.inference.scene import Scene
from toonfit.landmarks.appearance.templates import PARTS
from toonfit.landmarks.model import Model

MISSES = 2  # proposals that come to nothing before the search ends
MOST_PROPOSALS = 60  # more objects than this are too small to tell apart in the overview
# A close-up costs a network pass, so a proposal must reach this score. Once something has been found,
# missing a further one matters less than the time.
FIRST_PROPOSAL_SCORE = 0.5
FURTHER_PROPOSAL_SCORE = 0.55
DRAWINGS_PROPOSAL_SHARE = 0.78  # of those, for a model that has seen no photo and so resembles none so well
FURTHER_PEAK = 0.25  # and some cell must be this like the object for there to be a proposal at all
LEFTOVER = 0.25  # a proposal that touches an instance needs this share of its area
# Shares of a typical score. The leftovers of an instance look like the object, but do not fit it.
FURTHER_FIT = 0.35
TOUCHING_FIT = 0.55
SHARED = 0.4  # the share of the larger of two outlines that both cover, above which they are one object
SPECK = 0.002  # of the outline's area: smaller rings are noise
SMOOTHING = 0.7  # close-up pixels by which the outline may be simplified


def find_instances(
    scene: Scene, models: Sequence[Model], *, min_score: float = DEFAULT_MIN_SCORE, max_instances: int | None = None
) -> Finding:
    """Find every instance of the models in a scene, best first.

    Each object goes to the model with the most evidence. A `min_score` under the default admits a best guess.
    """
    all_maps = [response_maps(scene.overview(), model) for model in models]
    best, accepted = 0.0, list[tuple[Candidate, int]]()
    for index in sorted(range(len(models)), key=lambda index: -all_maps[index].peak):
        for score, candidate in _search(scene, all_maps[index], min_score, first=not accepted):
            best = max(best, score)
            accepted += [] if candidate is None else [(candidate, index)]
    accepted.sort(key=lambda pair: -pair[0].logit)
    instances = [_instance(scene, index, candidate) for candidate, index in accepted]
    if len({instance.model for instance in instances}) > 1:
        instances = _one_for_each_object(instances, scene.image.shape)
    instances.sort(key=lambda instance: -instance.score)
    wanted = [instance for instance in instances if instance.score >= min_score]
    doubtful = tuple(instance for instance in instances if DOUBTFUL_SCORE <= instance.score < min_score)
    return Finding(instances[0].score if instances else best, tuple(wanted[:max_instances]), doubtful)


def best_candidate(scene: Scene, model: Model, known: Mask | None = None) -> Candidate:
    """Find the most likely instance, however poor. Given its true mask as `known`, register the landmarks to that."""
    maps = response_maps(scene.overview(), model)
    if known is None or not (rings := rings_of(known)):
        return examine(scene, model, maps.propose(), None)
    reach = max(round(np.sqrt(known.sum()) / 8), 1)
    near = np.asarray(cv2.dilate(known.astype(np.uint8), np.ones((reach, reach), np.uint8)) > 0)
    proposal = maps.within(scene.overview().window.share(near, PARTS) > 0).propose()
    return examine(scene, model, replace(proposal, extent=np.vstack(rings)), near, known)


def _search(
    scene: Scene, remaining: ResponseMaps, min_score: float, first: bool
) -> Iterator[tuple[float, Candidate | None]]:
    """Propose, examine and suppress greedily. Yields each proposal's score, with its candidate if accepted."""
    model, free, misses = remaining.model, None, 0
    taken: list[tuple[Mask, int]] = []  # the cell parts that each instance touches, and how many it covers
    for _ in range(MOST_PROPOSALS):
        if misses == MISSES or (not first and remaining.peak < FURTHER_PEAK):
            return
        proposal = remaining.propose()
        remaining = remaining.within(~proposal.cover)
        forced = first and not misses and (min_score < DEFAULT_MIN_SCORE or model.settings.keeps_first_proposal)
        threshold = FIRST_PROPOSAL_SCORE if first and not misses else FURTHER_PROPOSAL_SCORE
        if not forced and proposal.score < threshold * (1 if model.knows_photos else DRAWINGS_PROPOSAL_SHARE):
            yield score_of(min(proposal.logit, -1), 0), None
            return
        neighbour = max((area for cover, area in taken if (cover & proposal.body).any()), default=0)
        if proposal.body.sum() < max(LEFTOVER * neighbour, 0 if first else PARTS**2):
            continue
        found = examine(scene, model, proposal, free)
        fits = not taken or found.fit > (TOUCHING_FIT if neighbour else FURTHER_FIT) * model.presence.fit
        if fits and found.score > 0 and (forced or found.score >= DEFAULT_MIN_SCORE):
            yield found.score, found
            if len(taken) + 1 == model.settings.most_instances:
                return
            mask = found.mask_in(scene)
            first, free = False, ~mask if free is None else free & ~mask
            parts = scene.overview().window.share(mask, PARTS) > 0.3
            taken.append((grow(parts, 2), int(parts.sum())))
            remaining = remaining.without(parts)
        else:
            yield found.score * fits, None
            misses += 1


def _instance(scene: Scene, model: int, candidate: Candidate) -> Instance:
    """Convert a candidate to simplified polygons and landmarks in the scene's pixels."""
    rings = rings_of(candidate.mask)
    rings = [ring for ring in rings if signed_area(ring) >= SPECK * signed_area(rings[0])]
    simple = [np.asarray(cv2.approxPolyDP(ring.astype(np.float32), SMOOTHING, True), float)[:, 0] for ring in rings]
    rings = [few if len(few) >= 3 else ring for few, ring in zip(simple, rings, strict=True)]
    outline = tuple(np.clip(transform(candidate.to_image, ring), 0, scene.image.shape[1::-1]) for ring in rings)
    landmarks = transform(candidate.to_image, candidate.landmarks)
    return Instance(model, candidate.score, candidate.mirrored, outline, landmarks, candidate.confidence)


def _one_for_each_object(instances: Sequence[Instance], shape: tuple[int, ...]) -> list[Instance]:
    """Non-maximum suppression across models: drop each instance that overlaps an earlier one."""
    kept: list[tuple[Instance, Mask]] = []
    for instance in instances:
        mask = fill(instance.outline, shape)
        if all((mask & other).sum() < SHARED * max(mask.sum(), other.sum()) for _, other in kept):
            kept.append((instance, mask))
    return [instance for instance, _ in kept]
