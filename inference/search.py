"""Finding every instance of some models in a photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from toonfit.features.arrays import Floats, Mask, Points
from toonfit.features.geometry import fill, invert, rings_of, transform
from toonfit.features.maps import CELL
from toonfit.features.views import View, unit
from toonfit.inference.instance import DEFAULT_MIN_SCORE, Finding, Instance
from toonfit.inference.outlining import likelihood, on_landmarks, to_pixels
from toonfit.inference.registration import Registration, register
from toonfit.inference.scene import Scene
from toonfit.inference.snapping import snap
from toonfit.inference.voting import vote
from toonfit.landmarks.model import Model
from toonfit.landmarks.templates import PARTS, respond

ANGLES = np.linspace(-np.pi, np.pi, 16, endpoint=False)
TURN_COST = 0.1
LEVEL = np.radians(35)


@dataclass(frozen=True)
class Candidate:
    view: View
    registration: Registration
    mask: Mask
    landmarks: Points
    cues: dict


def best_candidate(scene: Scene, model: Model) -> Candidate:
    overview = scene.overview()
    responses, foreground = respond(overview, model.far)
    mirrorings = (False, True)[: 1 + model.mirrors]
    votes = vote(responses, model.shape.mean, ANGLES, mirrorings)
    ranked = np.argsort(-votes.strengths * [1 - TURN_COST * (1 - np.cos(p.angle)) / 2 for p in votes.poses])
    fits = [register(responses, model.shape, votes.poses[i].apply(model.shape.mean), votes.poses[i].mirrored) for i in ranked[:3]]
    far = max(fits, key=lambda f: f.score * (1 - TURN_COST * (1 - np.cos(f.pose.angle)) / 2))
    rough = on_landmarks(likelihood(overview, foreground, far.points[model.on_contour]) > 0, far.points * PARTS)
    extent = np.vstack([far.points, *(ring / PARTS for ring in rings_of(rough))])
    angle = far.pose.angle if abs(far.pose.angle) > LEVEL else 0
    view = scene.close_up(transform(overview.window.to_image, extent), angle)
    responses, foreground = respond(view, model.near)
    start = view.window.from_image(transform(overview.window.to_image, far.points))
    votes = vote(responses, model.shape.mean, np.radians([-25, 0, 25]), mirrorings)
    fits = [register(responses, model.shape, start, far.pose.mirrored)]
    for mirrored in mirrorings:
        _, pose = max(((s, p) for s, p in zip(votes.strengths, votes.poses) if p.mirrored == mirrored), key=lambda t: t[0])
        fits.append(register(responses, model.shape, pose.apply(model.shape.mean), mirrored, 3))
    near = max(fits, key=lambda f: f.score)
    belief = likelihood(view, foreground, near.points[model.on_contour])
    inside = view.window.inside(view.window.finer(CELL), scene.image.shape, view.pixels.shape[1::-1])
    mask = on_landmarks(to_pixels(view.pixels, belief, inside), near.points * CELL)
    landmarks = near.points * CELL
    if rings := rings_of(mask):
        weights = np.clip(near.responses / (near.responses.mean() + 1e-6), 0.2, 1.5)[model.on_contour]
        landmarks[model.on_contour] = snap(landmarks[model.on_contour], weights, rings[0], near.pose.mirrored)
    cues = dict(far=far.score, near=near.score, resp=near.responses.mean(), summary=float(view.features.summary @ unit(model.presence.summaries.mean(0))), angle=np.degrees(angle))
    return Candidate(view, near, mask, landmarks, cues)


def find_instances(scene, models, *, min_score=DEFAULT_MIN_SCORE, max_instances=None) -> Finding:
    c = best_candidate(scene, models[0])
    to_image = c.view.window.finer(CELL)
    rings = tuple(transform(to_image, ring) for ring in rings_of(c.mask))
    rings = tuple(np.clip(ring, 0, scene.image.shape[1::-1]) for ring in rings)
    found = Instance(0, 1.0, c.registration.pose.mirrored, rings, transform(to_image, c.landmarks), np.clip(c.registration.responses, 0, 1))
    return Finding(1.0, (found,) if rings else ())
