"""A possible object from either kind of proposal, with one score, and the suppression of those that overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from toonfit.base.arrays import Points
from toonfit.base.geometry import rings_of, signed_area, transform
from toonfit.base.polygons import Area, AreaIndex, area_of
from toonfit.inference.candidate import Candidate
from toonfit.inference.scene import Scene
from toonfit.inference.segment import Segment

WHOLE = 0.55  # the expected IoU, or share of a typical fit, that is as likely a whole object as not
SHARED = 0.4  # the share of the larger of two outlines that both cover, above which they are one object
INSIDE = 0.6  # and the share of the smaller, above which it is a part of the other, if they are of one class
LOGIT_TO_IOU = 0.02  # in ranking, so that of two classes on one object the likelier wins
SPECK = 0.002  # of the outline's area: smaller rings are noise
SMOOTHING = 0.7  # close-up pixels by which the outline may be simplified


@dataclass(frozen=True)
class ScoredOutline:
    model: int
    logit: float  # that it is a whole object of the model's class
    outline: tuple[Points, ...]  # in the scene's pixels
    expected_iou: float
    within: Scene  # the scene or the patch in which the landmarks were registered
    found: Candidate
    segment: Segment | None = None  # if the tracer outlined it, and not the MRF
    tiled: bool = False  # a tile proposed it, so it is outlined as finely as the photo allows

    @cached_property
    def region(self) -> Area:
        return area_of(self.outline)


def outline_of(scene: Scene, candidate: Candidate) -> tuple[Points, ...]:
    """Convert a candidate's mask to simplified polygons. Those of a patch come in its parent scene's pixels."""
    rings = rings_of(candidate.mask)
    rings = [ring for ring in rings if signed_area(ring) >= SPECK * signed_area(rings[0])]
    simple = [np.asarray(cv2.approxPolyDP(ring.astype(np.float32), SMOOTHING, True), float)[:, 0] for ring in rings]
    rings = [few if len(few) >= 3 else ring for few, ring in zip(simple, rings, strict=True)]
    within = (np.clip(transform(candidate.to_image, ring), 0, scene.image.shape[1::-1]) for ring in rings)
    return tuple(transform(scene.to_scene, ring) for ring in within)


def suppress(detections: Sequence[ScoredOutline]) -> list[ScoredOutline]:
    """Mask non-maximum suppression: keep the likeliest and best outlined of the detections of each object."""
    ranked = sorted(zip(_ranks(detections), detections, strict=True), key=lambda pair: pair[0], reverse=True)
    kept, taken = list[ScoredOutline](), AreaIndex()
    for _, one in ranked:
        indices, areas, shared = taken.shared(one.region)
        rival = shared > SHARED * np.maximum(areas, one.region.area)
        alike = np.array([kept[index].model == one.model for index in indices], bool)
        if not (rival | (alike & (shared > INSIDE * np.minimum(areas, one.region.area)))).any():
            kept.append(one)
            taken.add(one.region)
    return kept


def _ranks(detections: Sequence[ScoredOutline]) -> list[tuple[bool, float]]:
    """Rank the likely ones first, and then by their outlines.

    A fair or likelier one that holds a single better one is the whole to that part, and goes before it.
    With several it is a clump.
    """
    own = [(one.logit >= 0, one.expected_iou + LOGIT_TO_IOU * one.logit) for one in detections]
    regions, ranks = AreaIndex([one.region for one in detections]), list(own)
    for index, whole in enumerate(detections):
        indices, areas, shared = regions.shared(whole.region)
        inside = indices[(shared > INSIDE * areas) & (shared < INSIDE * whole.region.area)]
        better = [at for at in inside if detections[at].model == whole.model and own[at] > own[index]]
        if len(better) == 1 and whole.logit >= 0:
            fair = whole.expected_iou > WHOLE or whole.logit > detections[better[0]].logit
            ranks[index] = (True, float(np.nextafter(own[better[0]][1], np.inf))) if fair else own[index]
    return ranks
