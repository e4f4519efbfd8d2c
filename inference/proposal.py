"""The first look: where in a whole photo the thing may be, and in what pose."""

from dataclasses import dataclass

import numpy as np

from toonfit.features.arrays import Floats, Mask, Points
from toonfit.features.geometry import rings_of, transform
from toonfit.features.views import View
from toonfit.inference.outlining import likelihood, on_landmarks
from toonfit.inference.registration import register
from toonfit.inference.voting import vote
from toonfit.landmarks.model import Model
from toonfit.landmarks.presence import look_of
from toonfit.landmarks.templates import PARTS

ANY_ANGLE = np.linspace(-np.pi, np.pi, 16, endpoint=False)
UPRIGHT = np.radians([-22.5, 0, 22.5])
TURN_COST = 0.1  # the share of its score that an upside-down pose gives up: most things in photos are upright
POSES_REGISTERED = 3
DISTINCT = np.radians(40)  # nearer angles lead to the same registration


@dataclass(frozen=True)
class Guess:
    """A registration in the overview, in the photo's pixels."""

    points: Points
    angle: float
    mirrored: bool
    score: float


@dataclass(frozen=True)
class Proposal:
    guesses: tuple[Guess, ...]  # best first
    cover: Mask  # its rough mask, on the overview's cell parts
    extent: Points  # in the photo: what a close-up must hold
    likeness: float  # of the cells under the mask to the thing's


def propose(overview: View, model: Model, responses: Floats, foreground: Floats) -> Proposal:
    """The best place for the model, given its far templates' responses to the overview."""
    mean, to_image = model.shape.mean, overview.window.to_image
    votes = vote(responses, mean, ANY_ANGLE if model.freedom.turns else UPRIGHT, model.mirrors)
    starts = []
    for _, pose in sorted(votes, key=lambda pair: -pair[0] * favour(pair[1].angle)):
        if not any(pose.mirrored == s.mirrored and turn_between(pose.angle, s.angle) < DISTINCT for s in starts):
            starts.append(pose)
    fits = [register(responses, model.shape, pose.apply(mean), pose.mirrored) for pose in starts[:POSES_REGISTERED]]
    fits.sort(key=lambda fit: -fit.score * favour(fit.pose.angle))
    best = fits[0].points
    cover = on_landmarks(likelihood(overview, foreground, best[model.on_contour]) > 0, best * PARTS)
    extent = np.vstack([best, *(ring / PARTS for ring in rings_of(cover))])
    guesses = tuple(Guess(transform(to_image, f.points), f.pose.angle, f.pose.mirrored, f.score) for f in fits)
    likeness = float(look_of(overview, cover)[1] @ model.presence.look[1])
    return Proposal(guesses, cover, transform(to_image, extent), likeness)


def favour(angle: float) -> float:
    return 1 - TURN_COST * float(1 - np.cos(angle)) / 2


def turn_between(one: float, other: float) -> float:
    return float(np.arccos(np.cos(one - other)))
