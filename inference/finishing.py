"""What `--fast` leaves out: tracing each instance's edge, and refining its landmarks, on the photo's own pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toonfit.base.arrays import Floats, Pixels, Points
from toonfit.base.mapping import spread
from toonfit.features.edge_tracer import EdgeTracer
from toonfit.features.views import sample
from toonfit.inference.edges import trace_edges
from toonfit.inference.instance import Instance
from toonfit.inference.keypoints import place_keypoints
from toonfit.inference.scene import Scene
from toonfit.inference.shadows import is_light, without_shadows
from toonfit.inference.snapping import snap, snap_to_nearest
from toonfit.landmarks.appearance.templates import PARTS, respond
from toonfit.landmarks.model import Model

PINNED = 50.0  # a named point's pull when the contour landmarks are snapped, against 1 for a sure numbered one


def finish(
    image: Pixels, scene: Scene, instances: Sequence[Instance], models: Sequence[Model], tracer: EdgeTracer | None
) -> list[Instance]:
    """Trace and refine instances that are given in the pixels of `image`, of which the scene is a reduced copy."""
    overview, scale = scene.overview(), np.divide(image.shape[1::-1], scene.image.shape[1::-1])

    def foreground(instance: Instance, points: Points) -> Floats:
        responses = respond(overview, models[instance.model].coarse)[1]
        return sample(responses, PARTS * overview.window.from_image(points / scale))

    bordered = [instance for instance in instances if models[instance.model].has_border and not instance.traced]
    outlines = iter(trace_edges(image, bordered, foreground, tracer))
    anew = [models[one.model].has_border and not one.traced for one in instances]
    traced = [
        replace(one, outline=tuple(next(outlines))) if own else one for one, own in zip(instances, anew, strict=True)
    ]
    for index, model in enumerate(models):
        small = [at for at, one in enumerate(traced) if one.model == index and one.traced]
        if len(small) > 1 and is_light(model):
            for at, outline in zip(small, without_shadows(image, [traced[at].outline for at in small]), strict=True):
                traced[at] = replace(traced[at], outline=tuple(outline))

    def placed(instance: Instance) -> Instance:
        model = models[instance.model]
        return _on_outline(_refined(image, scene, instance, model), model, image.shape)

    return list(spread(placed, traced))


def _refined(image: Pixels, scene: Scene, instance: Instance, model: Model) -> Instance:
    """Place the named points with the model's keypoint stage, if it has one."""
    if (keypoints := model.keypoints) is None:
        return instance
    points, confidence, indices = instance.landmarks.copy(), instance.confidence.copy(), keypoints.indices
    outline, weight = np.vstack(instance.outline), model.settings.keypoint_pair_weight
    placed = place_keypoints(image, keypoints, scene.extractor, points[indices], instance.mirrored, outline, weight)
    named, within = model.named[indices], ((placed.points >= 0) & (placed.points <= image.shape[1::-1])).all(axis=1)
    points[indices[named]], confidence[indices[named]] = placed.points[named], (placed.confidence * within)[named]
    return replace(instance, landmarks=points, confidence=confidence)


def _on_outline(instance: Instance, model: Model, shape: tuple[int, ...]) -> Instance:
    """Snap the contour landmarks to the outline. Those beyond the photo, which have no confidence, stay."""
    points, contour = instance.landmarks.copy(), model.on_contour
    if not model.has_border:  # then the landmarks are all that says where it ends
        return replace(instance, outline=(points[contour],))
    pinned = model.named & (model.keypoints is not None)
    beyond = ((points < 0) | (points > shape[1::-1])).any(axis=1) & (instance.confidence == 0)
    snapped = points.copy()
    pulls = np.where(pinned, PINNED, instance.confidence)[contour]
    snapped[contour] = snap(points[contour], pulls, instance.outline[0], instance.mirrored)
    snapped[contour & pinned] = snap_to_nearest(points[contour & pinned], instance.outline)
    return replace(instance, landmarks=np.where(beyond[:, None], points, snapped))
