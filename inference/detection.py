"""A possible object from either kind of proposal, with one score, and the suppression of those that overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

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
CLUMP = 0.8  # the share of an outline that two objects within it must fill, for it to be both of them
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

    A fair one that holds a single better one is the whole to that part, and goes before it. One that holds several as
    good, side by side, is a clump and goes after them.
    """
    own = list(map(_rank, detections))
    regions, ranks = AreaIndex([one.region for one in detections]), list(own)
    for index, whole in enumerate(detections):
        indices, areas, shared = regions.shared(whole.region)
        inside = [at for at in indices[shared > INSIDE * areas] if detections[at].model == whole.model]
        smaller = [at for at in inside if detections[at].region.area < INSIDE * whole.region.area]
        better = [own[at] for at in smaller if own[at] > own[index]]
        if pair := clump_of(whole, [detections[at] for at in inside]):
            ranks[index] = min(own[index], *((True, float(np.nextafter(_rank(one)[1], -np.inf))) for one in pair))
        elif len(better) == 1 and whole.logit >= 0 and whole.expected_iou > WHOLE:
            ranks[index] = True, float(np.nextafter(better[0][1], np.inf))
    return ranks


def _rank(one: ScoredOutline) -> tuple[bool, float]:
    return one.logit >= 0, one.expected_iou + LOGIT_TO_IOU * one.logit


def clump_of(whole: ScoredOutline, inside: Sequence[ScoredOutline]) -> tuple[ScoredOutline, ...]:
    """Find two likely objects, outlined as well as a detection, that hardly overlap and make up most of it. Or none."""
    good = [one for one in inside if one.logit >= 0 and one.expected_iou >= whole.expected_iou]
    for one, other in combinations(good, 2):
        small, large = sorted([one.region.area, other.region.area])
        fills = large < CLUMP * whole.region.area < small + large
        if fills and one.region.intersection(other.region).area < (1 - CLUMP) * small:
            return one, other
    return ()
