"""The second look: registering and outlining a proposal in a close-up."""

from dataclasses import dataclass

import numpy as np

from toonfit.features.arrays import Affine, Floats, Mask, Points
from toonfit.features.geometry import fill, rings_of, transform
from toonfit.features.maps import CELL
from toonfit.features.views import View
from toonfit.inference.outlining import belief_in, on_landmarks, to_pixels
from toonfit.inference.proposal import UPRIGHT, Guess, Proposal, favour, turn_between
from toonfit.inference.registration import Registration, register
from toonfit.inference.scene import Scene
from toonfit.inference.snapping import snap
from toonfit.inference.voting import vote
from toonfit.landmarks.model import Model
from toonfit.landmarks.pose import squared_distances
from toonfit.landmarks.presence import evidence, look_of
from toonfit.landmarks.templates import respond

LEVEL = np.radians(30)  # a smaller tilt does not trouble the features, so the close-up stays square to the photo
CLOSE_CALL = 0.85  # another angle gets a close-up too if its first score is this share of the best,
SURE = 0.9  # unless the first close-up reached this share of a typical score
SAME_PLACE = 0.8  # radii


@dataclass(frozen=True)
class Candidate:
    """A possible instance, in the pixels of its close-up."""

    view: View
    mask: Mask
    landmarks: Points
    confidence: Floats
    mirrored: bool
    fit: float  # the registration's score
    look: Floats
    odds: float  # the log odds that it is the thing
    quality: float  # 0 to 1: how far the outline can be trusted, if it is

    @property
    def to_image(self) -> Affine:
        return self.view.window.finer(CELL)

    @property
    def score(self) -> float:
        return score_of(self.odds, self.quality) if self.mask.sum() > CELL else 0.0

    def mask_in(self, scene: Scene) -> Mask:
        return fill([transform(self.to_image, ring) for ring in rings_of(self.mask)], scene.image.shape)


def score_of(odds: float, quality: float) -> float:
    """Under 0.5, how likely it is the thing. Above, also how far its outline can be trusted."""
    lean = float(np.tanh(odds / 2))
    return (1 + lean * (quality if lean > 0 else 1)) / 2


def examine(scene: Scene, model: Model, proposal: Proposal, free: Mask | None, known: Mask | None = None) -> Candidate:
    """`free` is the part of the photo where the instance may lie, and `known` its true mask, if there is one."""
    best, *others = proposal.guesses
    view, fit, foreground = _register(scene, model, proposal.extent, best, free)
    angle = best.angle
    for other in others:
        if fit.score > SURE * model.presence.fit:
            break
        if other.score > CLOSE_CALL * best.score and turn_between(_level(other.angle), _level(angle)) > LEVEL:
            size = best.points.std(axis=0).sum()
            near = np.linalg.norm(other.points.mean(axis=0) - best.points.mean(axis=0)) < SAME_PLACE * size
            rival = _register(scene, model, np.vstack([proposal.extent, other.points]) if near else other.points, other, free)
            if rival[1].score * favour(other.angle) > fit.score * favour(angle):
                view, fit, foreground = rival
            break

    allowed = view.window.share(np.ones(scene.image.shape[:2], bool) if free is None else free, CELL) > 0.5
    points, ring = fit.points * CELL, fit.points[model.on_contour]
    belief = belief_in(view, foreground, ring, respond(view, model.near)[0], fit.points)
    if known is None:
        mask = on_landmarks(to_pixels(view.pixels, belief, allowed), points)
    else:
        mask = view.window.share(known, CELL) > 0.5
    confidence = np.clip(fit.responses, 0, 1)
    landmarks = points.copy()
    if rings := rings_of(mask):
        snapped = snap(ring * CELL, 0.2 + confidence[model.on_contour], rings[0], fit.pose.mirrored)
        place = transform(view.window.to_image, ring)
        slack = CELL * np.abs(view.window.finer(CELL)[:, :2]).max()
        in_frame = ((place > -slack) & (place < np.array(scene.image.shape[1::-1]) + slack)).all(axis=1)
        landmarks[model.on_contour] = np.where(in_frame[:, None], snapped, ring * CELL)
    confidence = confidence / (1 + ((landmarks - points) ** 2).sum(axis=1) / (0.3 * CELL * fit.pose.scale) ** 2)
    look = look_of(view, mask)
    polygon = fill([ring * CELL], mask.shape) & allowed
    agreement = (polygon & mask).sum() / max((polygon | mask).sum(), 1)
    quality = float((belief > 0.25).sum() / max((belief > -0.25).sum(), 1))
    return Candidate(
        view, mask, landmarks, confidence, fit.pose.mirrored, fit.score, look, evidence(model.presence, look, fit.score), quality
    )


def _level(angle: float) -> float:
    return angle if abs(angle) > LEVEL else 0.0


def _register(
    scene: Scene, model: Model, extent: Points, guess: Guess, free: Mask | None
) -> tuple[View, Registration, Floats]:
    view = scene.close_up(extent, _level(guess.angle) if model.freedom.turns else 0.0)
    responses, foreground = respond(view, model.near)
    if free is not None:
        responses = responses * view.window.share(free, 1)[..., None]
    fits = [register(responses, model.shape, view.window.from_image(guess.points), guess.mirrored)]
    # The overview is too coarse to be trusted on which way the thing faces.
    votes = vote(responses, model.shape.mean, UPRIGHT, model.mirrors)
    for mirrored in {pose.mirrored for _, pose in votes}:
        _, pose = max((pair for pair in votes if pair[1].mirrored == mirrored), key=lambda pair: pair[0])
        fits.append(register(responses, model.shape, pose.apply(model.shape.mean), mirrored, 3))
    return view, max(fits, key=lambda fit: fit.score), foreground
