"""The fine stage: registering, segmenting and scoring a proposal in a close-up."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from toonfit.base.arrays import Affine, Floats, Mask, Points
from toonfit.base.geometry import fill, iou, rings_of, transform
from toonfit.features.maps import CELL
from toonfit.features.views import View
from toonfit.inference.facing import best_facing
from toonfit.inference.outlining import foreground_logits, on_landmarks, to_pixels
from toonfit.inference.proposal import PoseHypothesis, Proposal, rotation_prior, turn_between
from toonfit.inference.registration import Registration, register, register_vote
from toonfit.inference.scene import Scene
from toonfit.inference.snapping import snap
from toonfit.inference.voting import ANY_ANGLE, UPRIGHT, vote
from toonfit.landmarks.appearance.presence import embed, evidence
from toonfit.landmarks.appearance.templates import PARTS, respond
from toonfit.landmarks.model import Model

LEVEL = np.radians(30)  # a smaller tilt does not trouble the features, so the close-up stays square to the photo
RIVAL_SHARE = 0.85  # another angle gets a close-up too if its first score is this share of the best,
CONFIDENT_SHARE = 0.9  # unless the first close-up reached this share of a typical score
SNAP_RADII = 0.3  # radii: a landmark that the outline moves this far loses half its confidence


@dataclass(frozen=True)
class Candidate:
    """A possible instance, in the pixels of its close-up."""

    view: View
    mask: Mask
    landmarks: Points
    confidence: Floats
    mirrored: bool
    fit: float  # the registration's score
    embedding: Floats
    logit: float  # that it is the object
    quality: float  # 0 to 1: how far the outline can be trusted, if it is

    @property
    def to_image(self) -> Affine:
        return self.view.window.finer(CELL)

    @property
    def score(self) -> float:
        return score_of(self.logit, self.quality) if self.mask.sum() > CELL else 0.0

    def mask_in(self, scene: Scene) -> Mask:
        """The mask in the scene's pixels."""
        return fill([transform(self.to_image, ring) for ring in rings_of(self.mask)], scene.image.shape)


@dataclass(frozen=True)
class _CloseUp:
    view: View
    responses: Floats
    foreground: Floats
    fit: Registration
    posterior: float  # the fit's score times the rotation prior


def score_of(logit: float, quality: float) -> float:
    """Combine the presence logit and the outline's quality into a score from 0 to 1.

    Under 0.5 it is the probability of the object. Above, it also falls with the quality.
    """
    margin = float(np.tanh(logit / 2))
    return (1 + margin * (quality if margin > 0 else 1)) / 2


def examine(scene: Scene, model: Model, proposal: Proposal, free: Mask | None, known: Mask | None = None) -> Candidate:
    """Turn a proposal into a scored candidate: register, segment and snap the landmarks in a close-up.

    `free` is the part of the photo where the instance may lie, and `known` its true mask, if there is one.
    """
    close = _best_close_up(scene, model, proposal, free)
    mask = _segment(scene, model, close, free) if known is None else close.view.window.share(known, CELL) > 0.5
    return _scored(scene, model, close, mask)


def examine_coarsely(scene: Scene, model: Model, known: Mask) -> Candidate:
    """Register the landmarks to a mask in the scene's overview, where a close-up would show no more."""
    view = scene.overview()
    responses, foreground = respond(view, model.coarse)
    responses = responses * (view.window.share(known, 1) > 0)[..., None]
    votes = vote(responses, model, ANY_ANGLE if model.freedom.turns else UPRIGHT)
    fit = register_vote(responses, model, [(strength * rotation_prior(pose.angle), pose) for strength, pose in votes])
    close = _CloseUp(view, responses, foreground, fit, fit.score)
    return _scored(scene, model, close, view.window.share(known, CELL) > 0.5)


def _scored(scene: Scene, model: Model, close: _CloseUp, mask: Mask) -> Candidate:
    view, fit = close.view, close.fit
    landmarks, confidence = _onto_outline(scene, model, close, mask)
    embedding = embed(view, mask)
    logit = evidence(model.presence, embedding, fit.score)
    # An outline is as good as its landmarks are sure, and as they and the foreground template agree with it.
    in_parts = cv2.resize(mask.astype(np.float32), close.foreground.shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
    polygon = fill([fit.points[model.on_contour] * PARTS], in_parts.shape)
    quality = float(np.sqrt(confidence.mean() * iou(polygon, in_parts) * iou(close.foreground > 0, in_parts)))
    return Candidate(view, mask, landmarks, confidence, fit.pose.mirrored, fit.score, embedding, logit, quality)


def _segment(scene: Scene, model: Model, close: _CloseUp, free: Mask | None) -> Mask:
    """Segment the registered instance in the close-up's pixels, within the free part of the photo."""
    view, settings = close.view, model.settings
    # Stiff springs keep each landmark on its part. Loose ones let the shape reach round an unusual pose or viewpoint.
    loose = replace(model.shape, edge_variance=model.shape.edge_variance * settings.outline_variance)
    points = register(close.responses, replace(model, shape=loose), close.fit.points, close.fit.pose.mirrored).points
    allowed = view.window.share(np.ones(scene.image.shape[:2], bool) if free is None else free, CELL) > 0.5
    if settings.refines_outline:
        logits = foreground_logits(model, view, close.responses, close.foreground, points)
        mask = to_pixels(view.pixels, logits, allowed, settings)
    else:
        mask = fill([points[model.on_contour] * CELL], allowed.shape) & allowed
    return on_landmarks(mask, points * CELL)


def _best_close_up(scene: Scene, model: Model, proposal: Proposal, free: Mask | None) -> _CloseUp:
    """Register the best pose hypothesis in a close-up, and its rival too if the angle is in doubt.

    Each close-up costs a network pass.
    """
    best, *others = proposal.hypotheses
    close = _close_up(scene, model, proposal.extent, best, free)
    rivals = [
        other
        for other in others
        if other.score > RIVAL_SHARE * best.score and turn_between(_level(other.angle), _level(best.angle)) > LEVEL
    ]
    if not rivals or close.fit.score > CONFIDENT_SHARE * model.presence.fit:
        return close
    apart = np.linalg.norm(rivals[0].points.mean(axis=0) - best.points.mean(axis=0)) > best.points.std(axis=0).sum()
    extent = rivals[0].points if apart else np.vstack([proposal.extent, rivals[0].points])
    return max(close, _close_up(scene, model, extent, rivals[0], free), key=lambda one: one.posterior)


def _level(angle: float) -> float:
    """Round a small tilt to none."""
    return angle if abs(angle) > LEVEL else 0.0


def _close_up(scene: Scene, model: Model, extent: Points, hypothesis: PoseHypothesis, free: Mask | None) -> _CloseUp:
    """Crop an upright close-up, register the MRF from the hypothesis and from fresh votes, and keep the best."""
    view = scene.close_up(extent, _level(hypothesis.angle) if model.freedom.turns else 0.0)
    responses, foreground = respond(view, model.fine)
    foreground = model.settings.foreground_weight * foreground
    if free is not None:
        responses = responses * view.window.share(free, 1)[..., None]
    fits = [register(responses, model, view.window.from_image(hypothesis.points), hypothesis.mirrored)]
    # The overview is too coarse to be trusted on which way the object faces.
    votes = vote(responses, model, UPRIGHT)
    for mirrored in sorted({pose.mirrored for _, pose in votes}):
        fits.append(register_vote(responses, model, [pair for pair in votes if pair[1].mirrored == mirrored], rounds=3))
    fit = best_facing(fits, model)
    return _CloseUp(view, responses, foreground, fit, fit.score * rotation_prior(hypothesis.angle))


def _onto_outline(scene: Scene, model: Model, close: _CloseUp, mask: Mask) -> tuple[Points, Floats]:
    """Snap the contour landmarks to the mask. Returns all landmarks, in close-up pixels, and their confidence.

    Landmarks outside the photo stay there, with a confidence of 0.
    """
    fit, to_image, contour = close.fit, close.view.window.to_image, model.on_contour
    registered = fit.points * CELL
    in_photo, cell = transform(to_image, fit.points), np.abs(to_image[:, :2]).max()
    in_frame = ((in_photo > -cell) & (in_photo < np.array(scene.image.shape[1::-1]) + cell)).all(axis=1)
    landmarks, confidence = registered.copy(), np.clip(fit.responses, 0, 1) * in_frame
    if model.settings.refines_outline and (rings := rings_of(mask)):
        snapped = snap(registered[contour], confidence[contour], rings[0], fit.pose.mirrored)
        landmarks[contour & in_frame] = snapped[in_frame[contour]]
    moved = ((landmarks - registered) ** 2).sum(axis=1) / (SNAP_RADII * CELL * fit.pose.scale + 1) ** 2
    return landmarks, confidence / (1 + moved)
