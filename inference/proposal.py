"""The coarse stage: proposals of where in a whole photo the object may be, and in what pose."""

from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.base.arrays import Floats, Mask, Points
from toonfit.base.geometry import rings_of, transform
from toonfit.base.morphology import grow
from toonfit.features.views import View
from toonfit.inference.outlining import ROUGH_PRIOR, on_landmarks
from toonfit.inference.registration import register
from toonfit.inference.shape_prior import shape_prior
from toonfit.inference.voting import ANY_ANGLE, UPRIGHT, vote
from toonfit.landmarks.appearance.presence import embed, evidence
from toonfit.landmarks.appearance.templates import PARTS, by_cell, respond
from toonfit.landmarks.model import Model
from toonfit.landmarks.shape.pose import Pose

TURN_COST = 0.1  # the share of its score that an upside-down pose gives up: most objects in photos are upright
POSES_REGISTERED = 3
RUNNER_UP = 0.75  # of the best pose's votes
SCRAP = 0.25  # of an instance's area
FOREGROUND_FLOOR = -0.25  # the least foreground response of a cell that may be on an object
RIM = 3  # cell parts round an instance that its features spill into
FIT_WEIGHT = 0.4  # the weight of the registration's score, beside the similarity
DISTINCT = np.radians(40)  # nearer angles lead to the same registration


@dataclass(frozen=True)
class PoseHypothesis:
    """A registration in the overview, in the photo's pixels."""

    points: Points
    angle: float
    mirrored: bool
    score: float


@dataclass(frozen=True)
class Proposal:
    hypotheses: tuple[PoseHypothesis, ...]  # best first
    body: Mask  # its rough mask, on the overview's cell parts
    cover: Mask  # that and all within its landmarks
    extent: Points  # in the photo: what a close-up must hold
    score: float  # how much it deserves a close-up
    logit: float  # that it is the object, as far as the overview tells


@dataclass(frozen=True)
class ResponseMaps:
    """The responses of a model's coarse templates to a whole photo."""

    model: Model
    overview: View
    responses: Floats  # (rows, columns, landmarks)
    foreground: Floats  # for each part of each cell
    similarity: Floats  # of each cell to the object

    @property
    def peak(self) -> float:
        """The highest similarity among the cells that may be foreground."""
        return float((self.similarity * (by_cell(self.foreground) > FOREGROUND_FLOOR)).max())

    def within(self, parts: Mask) -> "ResponseMaps":
        """Suppress the responses outside these cell parts."""
        cells = by_cell(parts)
        responses, foreground = self.responses * cells[..., None], np.where(parts, self.foreground, -1)
        return ResponseMaps(self.model, self.overview, responses, foreground, self.similarity * cells)

    def without(self, instance: Mask) -> "ResponseMaps":
        """Suppress the responses on an instance, and on the small foreground fragments that touch it."""
        rest = (self.foreground > FOREGROUND_FLOOR) & ~instance
        _, scraps, stats, _ = cv2.connectedComponentsWithStats(rest.astype(np.uint8), connectivity=4)
        large = stats[:, cv2.CC_STAT_AREA] > SCRAP * instance.sum()
        rim = grow(instance, RIM)
        touching = np.isin(scraps, scraps[rim & rest])
        return self.within(~(rim | touching) | (rest & large[scraps]))

    def propose(self) -> Proposal:
        """Make the best proposal: vote for poses, register the strongest few, and score the best one's rough mask."""
        model, mean, to_image = self.model, self.model.shape.mean, self.overview.window.to_image
        responses = self.responses
        if model.settings.focus:
            # The templates tell one part from another, and answer to any creature's head. Similarity says whose.
            focus = np.clip(self.similarity / max(model.settings.focus * self.similarity.max(), 1e-6), 0, 1)
            responses = responses * focus[..., None] ** 2
        votes = vote(responses, model, ANY_ANGLE if model.freedom.turns else UPRIGHT)
        starts: list[Pose] = []
        votes = sorted(
            ((strength * rotation_prior(pose.angle), pose) for strength, pose in votes), key=lambda pair: -pair[0]
        )
        for strength, pose in votes:
            if len(starts) == POSES_REGISTERED or strength < RUNNER_UP * votes[0][0]:
                break
            if all(pose.mirrored != s.mirrored or turn_between(pose.angle, s.angle) > DISTINCT for s in starts):
                starts.append(pose)
        fits = [register(responses, model, pose.apply(mean), pose.mirrored) for pose in starts]
        best, *_ = fits = sorted(fits, key=lambda fit: -fit.score * rotation_prior(fit.pose.angle))
        prior = shape_prior(model, best.points, responses, self.foreground)
        cover = on_landmarks(self.foreground + ROUGH_PRIOR * prior > 0, best.points * PARTS)
        extent = np.vstack([best.points, *(ring / PARTS for ring in rings_of(cover))])
        hypotheses = tuple(
            PoseHypothesis(transform(to_image, f.points), f.pose.angle, f.pose.mirrored, f.score) for f in fits
        )
        similarity = float(
            embed(self.overview, cover if cover.any() else prior > 0)[1] @ model.presence.coarse_prototype
        )
        logit = evidence(model.presence, model.presence.prototypes * similarity, best.score)
        return Proposal(
            hypotheses,
            cover,
            cover | (prior > 0),
            transform(to_image, extent),
            similarity + FIT_WEIGHT * best.score,
            logit,
        )


def response_maps(overview: View, model: Model) -> ResponseMaps:
    """Apply a model's coarse templates and coarse prototype to the overview."""
    similarity = overview.features.semantic @ model.presence.coarse_prototype * overview.seen
    responses, foreground = respond(overview, model.coarse)
    return ResponseMaps(model, overview, responses, model.settings.foreground_weight * foreground, similarity)


def rotation_prior(angle: float) -> float:
    """The factor on the score of a pose at this angle: 1 when upright, and least when upside down."""
    return 1 - TURN_COST * float(1 - np.cos(angle)) / 2


def turn_between(one: float, other: float) -> float:
    """The absolute difference of two angles, from 0 to pi."""
    return float(np.arccos(np.cos(one - other)))
