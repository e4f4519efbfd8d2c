"""Finding every instance of some models in a photo."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from toonfit.features.arrays import Mask
from toonfit.features.geometry import fill, rings_of, transform
from toonfit.inference.candidate import Candidate, examine, score_of
from toonfit.inference.instance import DEFAULT_MIN_SCORE, Finding, Instance
from toonfit.inference.proposal import propose
from toonfit.inference.scene import Scene
from toonfit.landmarks.model import Model
from toonfit.landmarks.presence import evidence
from toonfit.landmarks.templates import PARTS, respond

FOCUS = 0.6
DEBUG = False
MISSES = 2  # proposals that come to nothing before the search ends
MOST_PROPOSALS = 60  # more things than this are too small to tell apart in the overview
BENEFIT_OF_DOUBT = 2.0  # log odds that a close-up may add to what the overview suggests
FURTHER_FIT = 0.55  # the share of a typical score that a further instance needs in the overview,
FURTHER_FIT_CLOSE = 0.65  # and in its close-up: the leftovers of a found one look like the thing but do not fit it
SHARED = 0.4  # the share of an outline under a better one, above which both are one object
SPECK = 0.002  # of the outline's area: smaller rings are noise
SMOOTHING = 0.8  # close-up pixels by which the outline may be simplified


def find_instances(
    scene: Scene, models: Sequence[Model], *, min_score: float = DEFAULT_MIN_SCORE, max_instances: int | None = None
) -> Finding:
    """Each object goes to the model that fits it best."""
    best, accepted = 0.0, []
    for place, model in enumerate(models):
        kept = 0
        for score, candidate in _search(scene, model, min_score):
            best = max(best, score)
            if candidate is not None:
                accepted.append((candidate.odds, _instance(scene, place, score, candidate)))
    instances = [instance for _, instance in sorted(accepted, key=lambda pair: -pair[0])]
    if len(models) > 1:
        instances = _one_for_each_object(instances, scene.image.shape)
    instances.sort(key=lambda instance: -instance.score)
    return Finding(instances[0].score if instances else best, tuple(instances[:max_instances]))


def best_candidate(scene: Scene, model: Model, known: Mask | None = None) -> Candidate:
    """The likeliest instance, however poor. Given its true mask, the landmarks that go with that."""
    overview = scene.overview()
    responses, foreground = respond(overview, model.far)
    near = None
    if known is not None:
        reach = max(round(np.sqrt(known.sum()) / 8), 1)
        near = np.asarray(cv2.dilate(known.astype(np.uint8), np.ones((reach, reach), np.uint8)) > 0)
        responses = responses * overview.window.share(near, 1)[..., None]
        foreground = overview.window.share(known, PARTS) * 2 - 1
    proposal = propose(overview, model, responses, foreground)
    if known is not None:
        from dataclasses import replace
        proposal = replace(proposal, extent=np.vstack(rings_of(known)))
    return examine(scene, model, proposal, near, known)


def _search(scene: Scene, model: Model, min_score: float) -> Iterator[tuple[float, Candidate | None]]:
    """The score of each place that was tried, with its candidate if that was accepted."""
    overview, presence = scene.overview(), model.presence
    responses, foreground = respond(overview, model.far)
    likeness = overview.features.kinds @ presence.look[1]
    open_parts, free = np.ones(foreground.shape, bool), None
    # A stricter threshold only drops results. It must not change them.
    wanted, misses = min(min_score, DEFAULT_MIN_SCORE), 0
    for _ in range(MOST_PROPOSALS):
        open_cells = open_parts.reshape(len(responses), PARTS, -1, PARTS).mean(axis=(1, 3), dtype=np.float32)
        proposal = propose(overview, model, responses * (open_cells * np.clip(likeness / (FOCUS * (likeness * open_cells).max() + 1e-6), 0, 1) ** 2)[..., None], np.where(open_parts, foreground, -1))
        fit = proposal.guesses[0].score
        if DEBUG: print(scene.name, f"peak {(likeness*open_cells).max():.2f} like {proposal.likeness:.2f} fit {fit:.2f}", round(np.degrees(proposal.guesses[0].angle)))
        if free is not None and fit < FURTHER_FIT * presence.fit:
            return
        odds = evidence(presence, presence.look * proposal.likeness, fit)
        bar = wanted if free is None else DEFAULT_MIN_SCORE
        if score_of(odds + BENEFIT_OF_DOUBT, 1) < bar:
            yield score_of(odds, 0), None
            misses += 1
        else:
            candidate = examine(scene, model, proposal, free)
            score = candidate.score
            if DEBUG: print("      ", (candidate.look*presence.look).sum(1).round(2), round(candidate.fit,2), round(score,2))
            if score > 0 and score >= bar and (free is None or candidate.fit > FURTHER_FIT_CLOSE * presence.fit):
                yield score, candidate if score >= min_score else None
                mask = candidate.mask_in(scene)
                free = ~mask if free is None else free & ~mask
                open_parts &= overview.window.share(free, PARTS) > 0.5
            else:
                yield score if free is None else 0.0, None
                misses += 1
        if misses == MISSES:
            return
        open_parts &= ~proposal.cover


def _instance(scene: Scene, model: int, score: float, candidate: Candidate) -> Instance:
    from toonfit.features.geometry import signed_area
    rings = rings_of(candidate.mask)
    rings = [ring for ring in rings if signed_area(ring) > SPECK * signed_area(rings[0])]
    simple = [cv2.approxPolyDP(ring.astype(np.float32), SMOOTHING, True)[:, 0] for ring in rings]
    rings = [few if len(few) >= 3 else ring for few, ring in zip(simple, rings, strict=True)]
    outline = tuple(np.clip(transform(candidate.to_image, ring), 0, scene.image.shape[1::-1]) for ring in rings)
    landmarks = transform(candidate.to_image, candidate.landmarks)
    return Instance(model, score, candidate.mirrored, outline, landmarks, candidate.confidence)


def _one_for_each_object(instances: Sequence[Instance], shape: tuple[int, ...]) -> list[Instance]:
    kept: list[tuple[Instance, Mask]] = []
    for instance in instances:
        mask = fill(instance.outline, shape)
        if all((mask & other).sum() < SHARED * max(mask.sum(), other.sum()) for _, other in kept):
            kept.append((instance, mask))
    return [instance for instance, _ in kept]
